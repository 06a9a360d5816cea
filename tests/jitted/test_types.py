"""A type checker sees a jitted function's signature."""

import re
import subprocess
import sys

import pytest

from tests.test_documentation import ROOT

PROGRAM = """
from typing import assert_type

import lanewise as lw

@lw.jit
def bare(x: list[float], *, gain: float = 1.0) -> str: return ""

@lw.jit(precision="fast")
def with_options(x: int) -> bytes: return b""

class Model:
    @lw.jit
    def step(self, x: int) -> float: return 0.0

    @staticmethod
    @lw.jit
    def free(x: int) -> float: return 0.0

assert_type(bare([1.0], gain=2.0), str)
assert_type(bare([1.0], out=[]), str)
assert_type(with_options(1), bytes)
assert_type(Model().step(1), float)
assert_type(Model.step(Model(), 1), float)
assert_type(Model.free(1), float)
assert_type(Model().step.explain(1).replayed, bool)
bare("text")  # wrong
bare([1.0], rate=2.0)  # wrong
with_options()  # wrong
Model().step("text")  # wrong
Model().step.explain()  # wrong
lw.jit(precision="quick")  # wrong
"""


def test_mypy_finds_the_wrong_calls_and_no_others(tmp_path, monkeypatch):
    """In a process of its own, since it raises the recursion limit."""
    pytest.importorskip("mypy")
    monkeypatch.setenv("MYPYPATH", str(ROOT / "src"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "program.py").write_text(PROGRAM)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    wrong = {number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"program.py:(\d+): error", output))) == wrong, output
