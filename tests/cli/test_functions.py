import os
import re
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from lanewise.cli import app
from tests.cli.test_commands import lanewise

SOURCE = """\
import numpy as np
import lanewise as lw
from neighbour_of_pre import MEAN

def normalise(x, scale=255):
    return np.moveaxis(x / np.float32(scale) - MEAN, -1, 0)

@lw.jit
def described(x, gain):
    x *= gain
    return {"peak": x.max(), "pair": (len(x), x[:1] + 1)}

def median(x):
    return np.sort(x * 2)[len(x) // 2]

def head(x, count):
    return x[:, : count + 2].sum(axis=1)

def broken(x):
    return x + missing

if __name__ == "__main__":
    raise SystemExit("it ran as a script")
"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pre.py").write_text(SOURCE)
    Path("neighbour_of_pre.py").write_text("import numpy as np\nMEAN = np.float32([0.1, 0.2, 0.3])")
    Path("bad.py").write_text("\nimport no_such_module")


def arrays_in(header):
    return re.findall(r"^ \*   ((?:in|out)_.*)", Path(header).read_text(), re.MULTILINE)


def test_export():
    assert lanewise("export pre.py:normalise --input x:h,w,3:uint8") == (0, "normalise.o\nnormalise.h\n")
    assert arrays_in("normalise.h") == ["in_x: uint8[h, w, 3]", "out_result: float32[3, h, w]"]


def test_results_are_named_and_a_written_input_is_an_output():
    assert lanewise("export pre.py:described -i gain::float32 -i x:n:float32 -o build --name f")[0] == 0
    assert arrays_in("build/f.h") == [
        *("in_gain: float32[]", "in_x: float32[n]"),
        *("out_peak: float32[]", "out_pair_0: int64[]", "out_pair_1: float32[1]", "out_x: float32[n]"),
    ]


def test_a_path_as_windows_may_spell_it(tmp_path):
    folder = tmp_path if tmp_path.drive else Path("C:")
    folder.mkdir(exist_ok=True)
    (folder / "PRE.PY").write_text("def double(x):\n    return x * 2")
    np.save(folder / "x.npy", np.ones(5000))
    result = CliRunner().invoke(app, ["explain", f"{folder / 'PRE.PY'}:double", "-i", f"x={folder / 'x.npy'}"])
    assert result.exit_code == 0 and "float64[5000]" in result.output


def test_a_name_that_the_output_cannot_encode_is_escaped():
    Path("greek.py").write_text("def f(λ):\n    return λ * 2", encoding="utf-8")
    result = CliRunner(charset="cp1252").invoke(app, ["explain", "greek.py:f", "-i", "λ:n:float32"])
    assert result.exit_code == 0 and "input '\\u03bb'" in result.output


def test_a_file_that_exits_is_a_failure():
    Path("script.py").write_text("raise SystemExit(0)")
    status, output = lanewise("export script.py:f -i x:n:float32")
    assert status == 1 and "script.py:1: SystemExit" in output


def test_an_input_with_no_axes_is_a_scalar():
    status, output = lanewise("explain pre.py:head -i x:b,n:float32 -i count::int64")
    assert status == 0 and "no fallbacks" in output


def test_explain_and_bench():
    status, output = lanewise("explain pre.py:normalise -i x:h,w,3:uint8 --size h=300 --size w=200 --llvm")
    assert status == 0 and "uint8[300, 200, 3]" in output and "1 kernel, no fallbacks" in output and "define" in output
    np.save("x.npy", np.arange(5000.0))
    status, output = lanewise("explain pre.py:median -i x=x.npy")
    assert status == 0 and "pre.py:14: sort" in output
    status, output = lanewise("bench pre.py:described -i x=x.npy -i gain::float64 --runs 2")
    assert status == 0 and "2 runs: median" in output and "without Lanewise" in output


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("export pre.py:median -i x:n:float32", 1, "pre.py:14: a graph has no operator for sort"),
        ("export pre.py:broken -i x:n:float32", 1, "pre.py:20: NameError: name 'missing'"),
        ("bench pre.py:broken -i x:n:float32", 1, "pre.py:20: NameError"),
        ("export bad.py:f -i x:n:float32", 1, "bad.py:2: ModuleNotFoundError"),
        ("export none.py:f -i x:n:float32", 1, "none.py: No such file" if os.name == "posix" else "none.py: "),
        ("export pre.py:other -i x:n:float32", 1, "no function named 'other'"),
        ("export pre.py:median -i x:n:timedelta64", 1, "timedelta64"),
        ("export pre.py", 2, "name the function"),
        ("export pre.py:median", 2, "NAME:SHAPE:DTYPE"),
        ("export pre.py:median -i x:n", 2, "NAME:SHAPE:DTYPE"),
        ("export pre.py:median -i x:-1:float32", 2, "each size"),
        ("export pre.py:median -i x:n:real", 2, "not a NumPy dtype"),
        ("export pre.py:median -i x:n:f4 -i x:n:f4", 2, "twice"),
        ("export pre.py:described -i x:n:f4", 2, "gain"),
        ("export model.onnx -i x:n:f4", 2, "declares its own"),
        ("run pre.py:median", 2, "run takes a model"),
    ],
)
def test_a_failure_is_one_message(line, status, message):
    got, output = lanewise(line)
    assert got == status and message in " ".join(output.replace("│", "").split())
    assert not [*Path().glob("*.[oh]")]
