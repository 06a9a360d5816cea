"""The examples of each page run and print what the page shows, and its links lead somewhere.

A block that starts with a file's name in a comment is saved as that file. A recipe's shell commands run next. Then the
other Python blocks run, in order and in a process of their own. `text` blocks are parts of what they print.
"""

import doctest
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FILE_NAME = re.compile(r"(?:#|//) (\w+\.\w+)\n")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def examples(page):
    return [block for block in blocks(page, "python") if not FILE_NAME.match(block)]


def output_of(command, folder):
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    environment = os.environ | {"PATH": path, "PYTHONIOENCODING": "utf-8"}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    script, text = tmp_path / "example.py", "\n".join(examples(page))
    if "import torch" in text:
        pytest.importorskip("torch")
    commands = blocks(page, "sh") if page.parent.name == "recipes" else []
    if commands and os.name != "posix":
        pytest.skip("needs `cc` and the other tools of Unix")
    for block in blocks(page, "(?:python|c)"):
        if name := FILE_NAME.match(block):
            (tmp_path / name[1]).write_text(block, encoding="utf-8")
    for lines in commands:
        output_of(["sh", "-ec", lines], tmp_path)
    script.write_text(text, encoding="utf-8")
    printed, shown = output_of([sys.executable, script], tmp_path), "...".join(["", *blocks(page, "text"), ""])
    assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_exist(page):
    links = re.findall(r"\]\((?!https?:)([\w./-]+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
