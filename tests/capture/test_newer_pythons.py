"""Syntax and library functions that came after Python 3.11, and behaviour that has changed since.

Each program is text, so that an older Python can read this file. It defines `f`.
"""

import sys
import textwrap
import traceback
import typing
import warnings

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same
from tests.calls import X, agrees

CATCHING = "def f(x):\n    try:\n        {}\n    except TypeError as error:\n        return x + 1, str(error)"
ROUNDS = "def f(x):\n    total = 0.0\n    for i in range(1000):\n        total += {}\n    return x * total"

PROGRAMS = {
    11: {
        "loop in finally": """
            def f(x):
                try:
                    x = x + 1
                finally:
                    for _ in range(2):
                        x = x * 2
                return x""",
        "no context manager": CATCHING.format("with 3: pass"),
        "half a context manager": "class A:\n    __enter__ = print\n" + CATCHING.format("with A(): pass"),
        "sums": "f = lambda x: (x + 1, sum([1e100, True, 1.0, -1e100]), sum([1e100, 1j, 1.0, -1e100]))",
    },
    12: {
        "name within a comprehension": "def f(x): return x + 1, [lambda: k for k in (1,)][0].__qualname__",
        "type parameters": """
            class Scaler[T]:
                __gain = 2
                def scaled[U](self, x: U) -> U:
                    return x * self.__gain
            def f[T: np.ndarray](x: T) -> T:
                y: T = Scaler[int]().scaled(x)
                return y + 1""",
        "f-string": """
            def f(x):
                sizes = {"x": len(x)}
                return x + 1, f"{sizes["x"]=} {
            len(x)  # in the margin
            :>{3}}" """,
        "batched": "import itertools\nf = lambda x: [a * b for a, b in itertools.batched((x, x + 1, x, x), 2)]",
    },
    14: {
        "template string": """
            def f(x):
                text = t"a{x + 1!r:>{3}}b{len(x)}"
                parts = [(each.expression, each.conversion, each.format_spec) for each in text.interpolations]
                return text.strings, text.values, parts""",
        "annotations that name nothing": """
            def f(x: Missing) -> Missing:
                def doubled(y: Missing):
                    return y * 2
                return doubled(x) + 1""",
        "placeholders": """
            from functools import Placeholder, partial
            outer = partial(lambda a, b, c: a - b * c, Placeholder, 3.0)
            f = lambda x: outer(x, 2) + partial(np.subtract, Placeholder, 1)(x)""",
        "unfilled placeholder": "from functools import *\n" + CATCHING.format("partial(max, Placeholder, 1)()"),
        "last placeholder": "from functools import *\n" + CATCHING.format("partial(max, Placeholder)"),
        "strict map": "f = lambda x: list(map(lambda a, b: a * b, (x, x), (1, 2), strict=True))",
    },
    15: {
        "unpacking in a list": "f = lambda x: [*(y * 2, y + 1) for y in (x, x + 1)]",
        "unpacking in a generator": "f = lambda x: sum(*(y * 2, y + 1) for y in (x, x + 1))",
        "unpacking in a set": "f = lambda x: x * len({*(k, k + 1) for k in range(3)})",
        "unpacking in a dict": "f = lambda x: {**{k: x * k, 'last': k} for k in range(3)}",
        "unpacking no mapping": CATCHING.format("{**[(k, 1)] for k in range(3)}"),
        "unpacking no iterable": CATCHING.format("[*k for k in range(3)]"),
        "lazy imports": "lazy import numpy as xp\nlazy from math import pi\nf = lambda x: xp.abs(x) * pi",
        "lazy import that fails": """
            lazy import no_such_module
            def f(x):
                try:
                    return no_such_module.g(x)
                except ImportError as error:
                    return x + 1, str(error)""",
        "frozendict": "gains = frozendict(a=2.0, b=3.0)\nf = lambda x: x * gains['a'] + (lambda a, b: a * b)(**gains)",
    },
}
LOOPS = {
    11: {
        "sum of floats": ROUNDS.format("sum(0.1 * i * k for k in (1.0, 1e17, -1e17, 3.0))"),
        "sum with integers": ROUNDS.format("sum([i, 1e17, i, True, -1e17, 0.5, x[1], 1e17, i / 3, -1e17])"),
        "sum of complex numbers": ROUNDS.format("sum([i / 3, 1e17 + 1e17j, i * 1j, i, -1e17 - 1e17j]) * 1"),
        "sum that overflows": ROUNDS.format("1 / sum([i / 3, 1e308, 1e308, 1.0])"),
    },
    13: {"fma": "import math\n" + ROUNDS.format("math.fma(i / 3, 3, -i)")},
    15: {
        "unpacking": ROUNDS.format("max([*(i * k, 3) for k in range(2)])"),
        "lazy import": "lazy from math import sqrt\n" + ROUNDS.format("sqrt(i)"),
    },
}


def since(minor):
    return pytest.mark.skipif(sys.version_info < (3, minor), reason=f"needs Python 3.{minor}")


def cases(programs):
    return [
        pytest.param(text, id=name, marks=since(minor)) for minor in programs for name, text in programs[minor].items()
    ]


@pytest.fixture
def load(tmp_path):
    """Gives `f` of a new module, whose source is in a file."""

    def function_of(text):
        (path := tmp_path / "example.py").write_text(text := textwrap.dedent(text))
        namespace = {"np": np, "__name__": "example", "__file__": str(path)}
        exec(compile(text, path, "exec"), namespace)
        return namespace["f"]

    with warnings.catch_warnings(action="error", category=SyntaxWarning):
        yield function_of


@pytest.mark.parametrize("text", cases(PROGRAMS))
def test_a_program_fuses_and_replays(text, load):
    assert_same(lw.jit(load(text))(X), load(text)(X))  # its lazy imports are still to be done
    agrees(load(text))


@pytest.mark.parametrize("text", cases(LOOPS))
def test_a_loop_is_compiled(text, load):
    loops = lw.stats().loops
    assert_same(lw.jit(load(text), strict=True)(X), load(text)(X))
    assert lw.stats().loops > loops


@pytest.mark.parametrize(
    "text",
    cases(
        {
            11: {"sum": "f = lambda x: x * sum([len(x) / 7, 1e17, len(x), float(x[1]), -1e17, 0.25])"},
            15: {"lazy import": "lazy from math import pi\nf = lambda x: x * pi"},
        }
    ),
)
def test_a_graph_gives_pythons_result(text, load):
    graph = lw.Graph()
    graph.output("y", lw.jit(load(text))(graph.input("x", ("n",), "float64")))
    assert_same(graph.compile().run({"x": X})["y"], load(text)(X))


@pytest.mark.parametrize(
    "text",
    cases(
        {
            12: {"sumprod": "import math\nf = lambda x: math.sumprod(x, x)"},
            13: {"fma": "import math\nf = lambda x: sum(math.fma(each, each, 1.0) for each in x)"},
            15: {"fmax": "import math\nf = lambda x: sum(math.fmax(each * each, -1.0) for each in x)"},
        }
    ),
)
def test_a_new_function_of_math_keeps_the_derivative(text, load):
    assert_same(lw.grad(load(text))(X), 2 * X)


def test_a_jitted_function_has_the_annotations(load):
    assert typing.get_type_hints(lw.jit(load("def f(x: np.ndarray) -> int: pass"))) == {"x": np.ndarray, "return": int}


def test_a_comprehension_has_a_frame_only_if_python_gives_it_one(load):
    def frames(function):
        with pytest.raises(ZeroDivisionError) as caught:
            function(X)
        return [(each.name, each.lineno) for each in traceback.extract_tb(caught.tb)[1:]]

    function = load("def f(x):\n    return [x[1 // k] for k in (1, 0)]")
    jitted = lw.jit(function)
    assert [frames(jitted) for _ in range(3)] == [frames(function)] * 3
