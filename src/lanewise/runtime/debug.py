"""`LANEWISE_DEBUG`: 1 prints each program after each pass, and 2 adds each kernel's LLVM IR and assembly."""

import os
import sys
from collections.abc import Callable


def debug_log(level: int = 1) -> Callable[[str, str], None] | None:
    """A function that prints a title and a text, or None if `LANEWISE_DEBUG` is below the level."""
    setting = os.environ.get("LANEWISE_DEBUG", "").strip()
    wanted = int(setting) if setting.isdecimal() else int(setting.lower() not in ("", "false", "no", "off"))
    return _print if wanted >= level else None


def _print(title: str, text: str) -> None:
    print(f"--- lanewise: {title}\n{text}", file=sys.stderr)
