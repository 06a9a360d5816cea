import ctypes
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from examples.export.export import preprocessing
from lanewise.graph import ExportError
from tests.emulation import EMULATOR
from tests.graph.exported import BAD_DATA, BAD_MEMORY, BAD_SIZES, OK, Exported
from tests.marks import needs, needs_unix_compiler

EXAMPLE = Path(__file__).parents[2] / "examples" / "export"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
CAN_EMULATE = platform.machine() != "aarch64" and all(map(shutil.which, ["aarch64-linux-gnu-gcc", "qemu-aarch64"]))
TOOLCHAINS = [
    pytest.param(None, ["cc"], EMULATOR, id="host", marks=needs_unix_compiler),
    pytest.param(
        "aarch64",
        ["aarch64-linux-gnu-gcc", "-static"],
        ["qemu-aarch64"],
        id="aarch64",
        marks=pytest.mark.skipif(not CAN_EMULATE, reason="needs an x86-64 host with qemu-user and Arm's gcc"),
    ),
]
FILTER = """
#include <stdio.h>
#include <stdlib.h>
#include "mixed.h"
int main(int argc, char **argv) {
    int64_t rows = atoll(argv[argc - 2]), columns = atoll(argv[argc - 1]), shape[2];
    if (mixed_output_shapes(rows, columns, shape, NULL)) return 1;
    size_t count = rows * columns, results = shape[0] * shape[1];
    int64_t size = mixed_workspace_size(rows, columns);
    float *x = malloc(4 * count), *y = malloc(4 * results), total;
    if (fread(x, 4, count, stdin) != count) return 9;
    int status = mixed_run(rows, columns, x, y, &total, (char *)malloc(size + 1) + 1, size);
    fwrite(y, 4, results, stdout);
    fwrite(&total, 4, 1, stdout);
    return status;
}
"""


def mixed():
    g = lw.Graph()
    x = g.input("x", ("rows", "columns"), "float32")
    y = lw.softmax(lw.layer_norm(lw.gelu(x) - x.mean(axis=0))[:, 1:] * 2.5)
    g.output("y", y)
    g.output("total", lw.sum(x * x))
    return g.compile()


@pytest.mark.parametrize(("target", "compiler", "emulator"), TOOLCHAINS)
def test_c_gets_the_same_bits_as_python(tmp_path, target, compiler, emulator):
    runtime = mixed()
    code, _ = runtime.export(tmp_path, "mixed", target)
    (tmp_path / "main.c").write_text(FILTER)
    subprocess.run([*compiler, *STRICT, "main.c", code, "-o", "main"], cwd=tmp_path, check=True)
    for shape in [(2, 2), (7, 33), (300, 1001)]:
        x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        got = subprocess.check_output([*emulator, tmp_path / "main", *map(str, shape)], input=x.tobytes())
        assert got == b"".join(result.tobytes() for result in runtime.run({"x": x}).values())


@pytest.mark.parametrize(("target", "compiler", "emulator"), TOOLCHAINS)
def test_the_example(tmp_path, target, compiler, emulator):
    code, _ = preprocessing().export(tmp_path, "preprocess", target)
    subprocess.run([*compiler, *STRICT, EXAMPLE / "main.c", code, "-I.", "-o", "main"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([*emulator, tmp_path / "main", "30", "50"], text=True)
    image = (np.arange(30 * 50 * 3) * 7).astype(np.uint8).reshape(30, 50, 3)
    assert np.float32(printed.split()[1:]).tolist() == preprocessing().run({"image": image})["means"].tolist()


@needs(sys.platform == "linux", "the `nm` and the linker of Linux")
def test_an_object_needs_nothing_and_shows_only_its_functions(tmp_path):
    objects = [mixed().export(tmp_path, name)[0] for name in ("first", "second")]
    symbols = [line.split()[-2:] for line in subprocess.check_output(["nm", "-g", objects[0]], text=True).splitlines()]
    assert symbols == [["T", f"first_{suffix}"] for suffix in ("output_shapes", "run", "workspace_size")]
    link = ["cc", "-shared", "-nostdlib", "-Wl,--no-undefined,--fatal-warnings", *objects, "-o", tmp_path / "both.so"]
    subprocess.run(link, check=True)


@pytest.fixture(scope="module")
def lookup(tmp_path_factory):
    g = lw.Graph()
    table = g.input("table", ("n", "m"), "float32").reshape(-1, 2)
    g.output("y", table[g.input("index", ("k",), "int64")] * np.float32([1, -1]))
    return Exported(g.compile(), tmp_path_factory.mktemp("lookup"))


@pytest.mark.parametrize("sizes", [(3, 3, 1), (-2, -2, 1), (2, 2, -1), (0, 2, 1), (2**32, 2**32, 1), (2, 2, 2**62)])
def test_sizes_that_do_not_fit_get_a_status(lookup, sizes):
    numbers = [*map(ctypes.c_int64, sizes)]
    assert lookup.library.graph_workspace_size(*numbers) == -1
    assert lookup.library.graph_output_shapes(*numbers, None) == BAD_SIZES
    assert lookup.library.graph_run(*numbers, None, None, None, None, ctypes.c_int64(0)) == BAD_SIZES


def test_bad_data_and_bad_memory_get_a_status(lookup):
    table = np.arange(6, dtype="f").reshape(2, 3)
    status, (y,) = lookup.run({"table": table, "index": np.array([-1, 0])})
    assert (status, y.tolist()) == (OK, [[4, -5], [0, -1]])
    assert lookup.run({"table": table, "index": np.array([3])})[0] == BAD_DATA
    assert lookup.run({"table": table, "index": np.array([0])}, shortfall=1)[0] == BAD_MEMORY
    numbers, memory = [ctypes.c_int64(2)] * 3, ctypes.create_string_buffer(4096)
    assert lookup.library.graph_run(*numbers, None, memory, memory, memory, ctypes.c_int64(4096)) == BAD_MEMORY


@needs_unix_compiler
def test_any_names_make_a_valid_header(tmp_path):
    g = lw.Graph()
    names = ["int", "a.b", "a/b", "*/ #error", 'é"\n\\', "0", "??/", "workspace", "t"]
    for name in names:
        x = g.input(name, (name, "{n}"), "float16")
        g.output(name, x[1:] if name in names[3:5] else -x)
    _, header = g.compile().export(tmp_path, "names")
    subprocess.run(["cc", "-std=c99", *STRICT, "-fsyntax-only", header], check=True)
    assert header.read_bytes().isascii()


@needs_unix_compiler
@pytest.mark.parametrize("before", ["", "#include <unistd.h>"])
def test_a_function_named_f_does_not_clash_with_the_systems_f_ok(tmp_path, before):
    g = lw.Graph()
    g.output("y", -g.input("x", (3,), "float32"))
    g.compile().export(tmp_path, "f")
    (tmp_path / "main.c").write_text(f'{before}\n#include "f.h"\nchar check[F_OK == 0 && F_BAD_SIZES == 1 ? 1 : -1];\n')
    subprocess.run(["cc", "-std=c99", *STRICT, "-fsyntax-only", "main.c"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    "product",
    [
        lambda x, w: x @ w,
        lambda x, w: np.inner(x, w.T),
        lambda x, w: np.tensordot(x, w, 1),
        lambda x, w: np.einsum("ij,jk", x, w),
        lambda x, w: np.dot(x, w.reshape(3, 21, 6)),
    ],
)
def test_matrix_products_export(product, tmp_path):
    weights, g = np.arange(21 * 18, dtype=np.float32).reshape(21, 18) % 7, lw.Graph()
    g.output("y", lw.jit(lambda x: product(x, weights))(g.input("x", ("n", 21), "float32")))
    exported = Exported(g.compile(), tmp_path)
    for rows in (0, 1, 4, 5, 39):
        x = np.arange(rows * 21, dtype=np.float32).reshape(rows, 21) % 11
        status, (y,) = exported.run({"x": x})
        assert status == OK
        np.testing.assert_array_equal(y, product(x, weights), strict=True)


@pytest.mark.parametrize("mode", ["edge", "reflect"])
def test_an_empty_axis_may_be_padded_by_a_computed_width_of_zero(mode, tmp_path):
    g = lw.Graph()
    x = g.input("x", ("n", "m"), "float32")
    g.output("y", lw.pad(x, ((0, -x.shape[0] % 4), (0, 1)), mode))
    exported = Exported(g.compile(), tmp_path)
    for rows in (0, 4, 5):
        x = np.arange(rows * 3, dtype=np.float32).reshape(rows, 3)
        status, (y,) = exported.run({"x": x})
        assert status == OK
        np.testing.assert_array_equal(y, np.pad(x, ((0, -rows % 4), (0, 1)), mode), strict=True)
    assert exported.run({"x": np.ones((4, 0), np.float32)})[0] == BAD_SIZES


def test_refusals_name_their_cause_and_write_nothing(tmp_path):
    with pytest.raises(ExportError, match=r"'\.\./up'"):
        mixed().export(tmp_path, "../up")
    with pytest.raises(ValueError, match="riscv"):
        mixed().export(tmp_path, "mixed", "riscv")
    (tmp_path / "mixed.h").mkdir()
    with pytest.raises(OSError, match=r"mixed\.h"):
        mixed().export(tmp_path, "mixed")
    assert [path.name for path in tmp_path.iterdir()] == ["mixed.h"]
