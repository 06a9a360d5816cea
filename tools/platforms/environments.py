"""Pythons from conda-forge, for this machine or another, each in a folder of its own under `build/`."""

import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENTS = ROOT / "build" / "environments"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def environment(name: str, *packages: str, platform: str | None = None) -> Path:
    """Installs the packages with `micromamba`, unless an earlier run did. `platform` is conda's, such as `win-64`."""
    prefix = ENVIRONMENTS / name
    if not (prefix / "conda-meta").exists():
        elsewhere = ["--platform", platform] if platform else []
        flags = "--quiet", "--yes", "--channel=conda-forge"
        run("micromamba", "create", *flags, "--prefix", prefix, *elsewhere, *packages)
    return prefix


def requirements_of(extra: str) -> Iterator[str]:
    """What the extra needs, with the extras that it includes. CUDA's bindings, for Linux only, are left out."""
    for requirement in PROJECT["optional-dependencies"][extra]:
        if included := re.fullmatch(r"lanewise\[(.*)\]", requirement):
            for name in included[1].split(","):
                yield from requirements_of(name)
        elif "sys_platform == 'linux'" not in requirement:
            yield requirement


def install(folder: Path, requirements: list[str], *options: str) -> None:
    """Installs wheels into the folder, unless an earlier run installed the same."""
    record = folder / "requirements.txt"
    if not record.exists() or record.read_text().splitlines() != requirements:
        shutil.rmtree(folder, ignore_errors=True)
        flags = "--quiet", "--no-compile", "--no-warn-conflicts", "--only-binary=:all:"
        run(sys.executable, "-m", "pip", "install", *flags, "--target", folder, *options, *requirements)
        record.write_text("\n".join(requirements))


def copy_package(packages: Path) -> Path:
    """Copies this checkout's Lanewise into another Python's packages, without what was built for this machine."""
    shutil.rmtree(packages / "lanewise", ignore_errors=True)
    ignored = shutil.ignore_patterns("__pycache__", "*.so", "*.pyd")
    return shutil.copytree(ROOT / "src" / "lanewise", packages / "lanewise", ignore=ignored)


def run(*command: str | Path) -> None:
    subprocess.run(command, cwd=ROOT, check=True)
