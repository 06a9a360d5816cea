"""The `lanewise` command. It exits with 0 on success, 1 when the work fails, and 2 when it is called wrongly."""

from lanewise.cli.commands import app

__all__ = ["app"]
