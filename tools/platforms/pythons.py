"""Runs the tests on each Python that pyproject.toml declares. `oldest` is the first, with the oldest dependencies.

python -m tools.platforms.pythons [--only 3.12,3.14t,oldest] [pytest's arguments]
"""

import argparse
import os
import re
import subprocess
import sys

from tools.platforms.environments import ENVIRONMENTS, PROJECT, ROOT, environment

RELEASES = re.findall(r"Python :: (3\.\d+)", "\n".join(PROJECT["classifiers"]))
OLDEST_DEPENDENCIES = [each.partition(",")[0].replace(">=", "==") for each in PROJECT["dependencies"]]


def requirements_of(name: str) -> tuple[str, list[str]]:
    """The conda package of that Python, and the versions that pip must install. A `t` means a free-threaded build."""
    if name == "oldest":
        return f"python={RELEASES[0]}", OLDEST_DEPENDENCIES
    return f"python-freethreading={name[:-1]}" if name.endswith("t") else f"python={name}", []


def passes_on(name: str, arguments: list[str]) -> bool:
    """Installs the checkout in an environment of its own, and runs pytest there."""
    package, pins = requirements_of(name)
    python = environment(f"python-{name}", package, "pip") / "bin" / "python"
    install = [python, "-m", "pip", "install", "-q", "--no-compile", "--prefer-binary", "--editable", ".[test]", *pins]
    versions = [python, "-c", "import sys, numpy; print('Python', sys.version, 'with NumPy', numpy.__version__)"]
    tests = [python, "-m", "pytest", "-q", "-rfEs", "--numprocesses=auto", *arguments]
    # Kernels are the same for every Python. Without bytecode, each process that a test starts would compile NumPy.
    variables = os.environ | {"LANEWISE_TEST_CACHE_DIR": str(ENVIRONMENTS / "kernels"), "PYTHONDONTWRITEBYTECODE": ""}
    return all(subprocess.run(each, cwd=ROOT, env=variables).returncode == 0 for each in (install, versions, tests))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", default=",".join(["oldest", *RELEASES[1:]]), help="%(default)s, or newest")
    options, arguments = parser.parse_known_args()
    names = [RELEASES[-1] if name == "newest" else name for name in options.only.split(",")]
    outcomes = {name: passes_on(name, arguments) for name in names}
    for name, has_passed in outcomes.items():
        print(f"{name}: {'passed' if has_passed else 'FAILED'}")
    sys.exit(not all(outcomes.values()))


if __name__ == "__main__":
    main()
