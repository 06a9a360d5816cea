"""Functions of a prompt, a notebook and a script: they fuse, reach other processes, and can be reloaded."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same
from tests.calls import X
from tests.jitted.test_jit import Layer, affine
from tests.processes import run_script
from tests.test_documentation import ROOT, examples

FUSED = """
import numpy as np, lanewise as lw

def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)

compiled, x = lw.jit(softmax), np.arange(12.0).reshape(3, 4)
report, counts = compiled.explain(x), [(compiled(x), lw.stats().traces)[1] for _ in range(2)]
print(np.allclose(compiled(x), softmax(x)), len(report.kernels), report.fallbacks, counts[0] == counts[1])
"""
WAYS = {
    "prompt": lambda text: (["-i"], text),
    "stdin": lambda text: (["-"], text),
    "exec": lambda text: (["-c", "import sys; exec(sys.stdin.read(), {})"], text),
    "command": lambda text: (["-c", text], ""),
}


def output_of(way, text):
    options, typed = WAYS[way](text)
    process = subprocess.run([sys.executable, *options], input=typed, capture_output=True, text=True, check=True)
    assert "Error" not in process.stderr, process.stderr
    return process.stdout


@pytest.mark.parametrize("way", WAYS)
def test_a_function_with_no_file_is_fused_and_replayed(way):
    assert output_of(way, FUSED).strip() == "True 1 [] True"


@pytest.mark.parametrize("way", ["prompt", "exec"])
def test_the_readmes_example_fuses(way):
    output = output_of(way, examples(ROOT / "README.md")[0])
    assert "Replayed: " in output
    assert "no fallbacks" in output


def test_pickles():
    assert pickle.loads(pickle.dumps(affine)) is affine
    assert copy.deepcopy(affine) is affine
    assert_same(pickle.loads(pickle.dumps(Layer(3.0).forward))(X), np.maximum(X * 3 + 1, 3))
    with pytest.raises(lw.FallbackError):
        pickle.loads(pickle.dumps(lw.jit(np.sort, strict=True)))(X)


def test_a_scripts_function_reaches_other_processes(tmp_path):
    run_script(
        tmp_path,
        """
        import cloudpickle, multiprocessing, subprocess

        @lw.jit(strict=True)
        def double(x, *, by=2):
            return np.multiply(x, by)

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.apply(double, [np.ones(3)]).sum() == 6
            stranger = "import pickle, sys; assert pickle.load(sys.stdin.buffer)(4) == 8"
            subprocess.run([sys.executable, "-c", stranger], input=cloudpickle.dumps(double), check=True)
        """,
    )


def run_notebook(folder, *cells):
    pytest.importorskip("IPython")
    text = f"""
        from IPython.core.interactiveshell import InteractiveShell

        os.chdir(sys.path[0])
        shell = InteractiveShell.instance()
        for cell in {["import numpy as np, lanewise as lw", *cells]!r}:
            shell.run_cell(cell, store_history=True).raise_error()
        """
    run_script(folder, text, IPYTHONDIR=str(folder), PYTHONDONTWRITEBYTECODE="1")


CELL = """
GAIN = 3

def shift(x):
    return x + 1

@lw.jit(strict=True)
def scale(x, *, rounds=2):
    for _ in range(rounds):
        x = shift(x) * GAIN
    return x

class Model:
    count = 0

    @lw.jit(strict=True)
    def step(self, x):
        self.count += 1
        return scale(x) + self.count
"""
WORKER = """
import pickle, sys, numpy as np, lanewise as lw
scale, model = pickle.load(sys.stdin.buffer)
assert [scale(np.ones(3))[0] for _ in range(3)] == [21] * 3 and lw.stats().traces == 1
assert [model.step(np.ones(3))[0] for _ in range(3)] == [23, 24, 25]
assert len(model.step.explain(np.ones(3)).kernels) == 1
"""


def test_a_notebooks_functions_reach_other_processes(tmp_path):
    run_notebook(
        tmp_path,
        CELL,
        "model = Model(); assert model.step(np.ones(3))[0] == 22",
        "import cloudpickle, subprocess, sys",
        f"subprocess.run([sys.executable, '-c', {WORKER!r}], input=cloudpickle.dumps((scale, model)), check=True)",
    )


MODULE = """
import lanewise as lw

def helper(x):
    return x + {0}

@lw.jit(strict=True)
def f(x):
    return helper(x) * {0}

class Model:
    @lw.jit(strict=True)
    def step(self, x):
        return x - {0}
"""


def test_autoreload_runs_the_new_code(tmp_path):
    def edit(number):
        return f"path.write_text({MODULE.format(number)!r}); os.utime(path, (time.time() + 9 * {number},) * 2)"

    def check(number):
        results = "[g(np.ones(3))[0] for g in (module.f, f, outer, model.step) * 2]"
        return f"assert (got := {results}) == {([(1 + number) * number] * 3 + [1 - number]) * 2}, got"

    run_notebook(
        tmp_path,
        "%load_ext autoreload\n%autoreload 2\nimport os, pathlib, time\npath = pathlib.Path('module.py')",
        edit(2),
        "import module\nfrom module import f\nmodel, outer = module.Model(), lw.jit(lambda x, f=f: f(x))",
        *(cell for number in (2, 3, 4) for cell in (edit(number), check(number))),
    )
