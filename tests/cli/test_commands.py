import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

from lanewise.cli import app
from tests.marks import needs_file_modes
from tests.onnx.models import model

X = np.float32([[1, -2, 3], [-4, 5, -6]])


def lanewise(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    return result.exit_code, result.output


class Planted:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(model('(float[n, 3] x) => (file, "a/b") { file = Relu(x)  "a/b" = Neg(x) }'), "2-way.onnx")
    np.save("x.npy", X)


@pytest.mark.parametrize("given", ["x=x.npy", "all.npz"])
def test_run(given):
    np.savez("all.npz", x=X)
    status, output = lanewise(f"run 2-way.onnx --input {given} --output out.npz")
    assert (status, output) == (0, "output 'file': float32[2, 3]\noutput 'a/b': float32[2, 3]\n")
    with np.load("out.npz") as saved:
        np.testing.assert_array_equal([saved["file"], saved["a/b"]], [X.clip(0), -X])
    assert Path("out.npz").stat().st_mode == Path("x.npy").stat().st_mode


@needs_file_modes
def test_a_private_output_stays_private():
    Path("out.npz").touch(0o600)
    assert lanewise("run 2-way.onnx -i x=x.npy -o out.npz")[0] == 0
    assert Path("out.npz").stat().st_mode & 0o777 == 0o600


def test_bfloat16_is_read_as_numpy_saves_it_and_written_as_float32():
    onnx.save(model("(bfloat16[n, 3] x) => (y) { y = Neg(x) }"), "half.onnx")
    np.save("x.npy", X.astype(ml_dtypes.bfloat16))
    assert lanewise("run half.onnx -i x=x.npy -o out.npz")[0] == 0
    with np.load("out.npz") as saved:
        np.testing.assert_array_equal(saved["y"], -X, strict=True)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("none.onnx", 1, "none.onnx: No such file"),
        ("x.npy", 1, "not a valid ONNX model"),
        ("2-way.onnx", 1, "missing input 'x'"),
        ("2-way.onnx -i z=x.npy", 1, "unknown input 'z'"),
        ("2-way.onnx -i x=wide.npy", 1, "float64"),
        ("2-way.onnx -i x=short.npy", 1, "cannot read short.npy"),
        ("2-way.onnx -i x=objects.npy", 1, "cannot read objects.npy"),
        ("2-way.onnx -i objects.npz", 1, "cannot read objects.npz"),
        ("2-way.onnx -i all.npz -o all.npz", 1, "would overwrite"),
        ("2-way.onnx -i x=x.npy -o wide.npy", 2, "must end in .npz"),
        ("2-way.onnx -i x=x.npy -o none/out.npz", 1, "no folder"),
        ("2-way.onnx -i x.npy", 2, "NAME=FILE.npy"),
        ("2-way.onnx -i x=x.npy -i x=x.npy", 2, "twice"),
    ],
)
def test_a_failure_is_one_message_and_changes_no_file(arguments, status, message):
    np.savez("all.npz", x=X)
    np.save("wide.npy", X.astype(float))
    np.save("objects.npy", np.array([Planted()]))
    np.savez("objects.npz", x=np.array([Planted()]))
    Path("short.npy").write_bytes(Path("x.npy").read_bytes()[:-4])
    Path("out.npz").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    got_status, output = lanewise(f"run -o out.npz {arguments}")
    assert got_status == status and message in output
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_write_that_fails_halfway_leaves_the_old_file(monkeypatch):
    def fail(file, array):
        file.write(b"part")
        raise OSError("the disk is full")

    Path("out.npz").write_text("earlier")
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    assert lanewise("run 2-way.onnx -i x=x.npy -o out.npz") == (1, "error: the disk is full\n")
    assert Path("out.npz").read_text() == "earlier" and len(list(Path().iterdir())) == 3


def test_explain_and_bench_make_up_inputs():
    status, output = lanewise("explain 2-way.onnx --size n=7 --llvm")
    assert status == 0 and "made-up input 'x': float32[7, 3]" in output and "1 kernel" in output and "define" in output
    status, output = lanewise("bench 2-way.onnx --runs 2")
    assert status == 0 and "median" in output and "GB/s" in output
    assert lanewise("bench 2-way.onnx --size m=7")[0] == lanewise("bench 2-way.onnx --size n=7 -i x=x.npy")[0] == 2


@pytest.mark.parametrize(
    ("system", "magic"),
    [("android", b"\x7fELF"), ("macos", b"\xcf\xfa\xed\xfe"), ("ios", b"\xcf\xfa\xed\xfe"), ("windows", b"\x64\xaa")],
)
def test_export_writes_the_systems_format(system, magic):
    assert lanewise(f"export 2-way.onnx -o build --target aarch64-{system}")[0] == 0
    assert Path("build/model_2_way.o").read_bytes().startswith(magic)


def test_export():
    stem = Path("build", "model_2_way")
    assert lanewise("export 2-way.onnx -o build --target aarch64") == (0, f"{stem}.o\n{stem}.h\n")
    assert "for aarch64" in Path("build/model_2_way.h").read_text()
    assert lanewise("export 2-way.onnx --target z80")[0] == 1


def test_info_and_help():
    output = subprocess.check_output([sys.executable, "-m", "lanewise", "info"], text=True)
    assert [line.partition(":")[0] for line in output.splitlines()] == ["lanewise", "CPU", "target", "threads", "cache"]
    assert lanewise("--version") == (0, f"lanewise {output.split()[1]}\n")
    status, output = lanewise("--help")
    assert status == 0 and all(command in output for command in ("run", "explain", "bench", "export", "info"))
