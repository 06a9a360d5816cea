"""Pythons from conda-forge, for this machine or another, each in a folder of its own under `build/`."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENTS = ROOT / "build" / "environments"


def environment(name: str, *packages: str, platform: str | None = None) -> Path:
    """Installs the packages with `micromamba`, unless an earlier run did. `platform` is conda's name, such as `win-64`."""
    prefix = ENVIRONMENTS / name
    if not (prefix / "conda-meta").exists():
        elsewhere = ["--platform", platform] if platform else []
        run(
            "micromamba",
            "create",
            "--quiet",
            "--yes",
            "--prefix",
            prefix,
            "--channel=conda-forge",
            *elsewhere,
            *packages,
        )
    return prefix


def run(*command: str | Path) -> None:
    subprocess.run(command, cwd=ROOT, check=True)
