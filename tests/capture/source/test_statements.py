import ast
import pickle
import subprocess
import sys
import warnings
from pathlib import Path
from types import CodeType

import pytest

from lanewise.capture.source import tree_of
from lanewise.capture.source.compiling import with_nested
from tests.capture.source.programs import program

ROOT = Path(__file__).parents[3]

# Each comes back as it is written here.
BODIES = [
    "return np.exp(-a * 2.5) @ b.T + a.sum(axis=-1, keepdims=True) ** +b // ~a",
    "return g(a, *b, k=1, **a), g(*a), g(**b), g(a)(b)",
    "g(None, None, None)\nreturn g(None, None, None)",
    "return a[1:], a[:-1, ::2], a[..., None], a[b:b + 1], a[1:2], -0.0, 1j, b'x'",
    "return [1, 2, 3], [a, *b], (*a, b), {a, b}, {'x': a, 'y': b}, {**a, b: 1}, a in {1, 2}",
    "a = a and b or not g\nb = (a or b) and g\nreturn a or None",
    "a = b if a > 0 and b is not None else -b\nreturn g(a, 1 if a not in b else 2) + b",
    "if 0 < a <= b < 1:\n    g(a < b == 1)",
    "return f'{a!r:>{b}} and {b:.3f}'",
    "return [i * j for i in a if i for j in b], {i for i in a}, {i: j for i, j in a}",
    "return sum(i + b for i in a if i > 0), all(i for i in a)",
    "c = [[i * j for j in b]\n    for i in a]\nreturn c",
    "b += a if a and b else [i for i in a if i is None]\ng(b)",
    "return lambda p, /, q=1, *r, s=a, **t: p if q else b",
    "a += 1\na.x -= b\na[b] *= 2\na[1:b] /= 2\na.x.y[0, 1] @= b",
    "a, b = b, a + b\na[0], a[1] = a[1], a[0]\nc, d, e = a, b, g()",
    "(c, d), *e, h = a\nc, _, _ = b\nc = a.x = d = g()",
    "if (c := g(a)) > 0:\n    return c",
    "assert a > 0, 'negative'\nassert b\nraise E(a) from b",
    "del a[0]\ndel a.x\ndel b",
    "import math\nimport os.path\nimport a.b.c as d\nfrom x.y import p, q as r\nfrom . import s",
    "global n\nn += 1",
    "def g(p: int, q=1, *, r=a) -> float:\n    'Says.'\n    nonlocal b\n    b = p\nreturn g",
    "@g(1)\n@h\ndef k():\n    return a\nreturn k",
    "if a:\n    b = 1\nelif b or g():\n    b = 2\nelse:\n    b = 3\nreturn b",
    "if a:\n    g()\nelse:\n    h()",
    "if a < 0:\n    return -a\nreturn a",
    "for i, c in g(a):\n    for j in range(i):\n        if j > b:\n            break\n        c[j] = 0\nreturn a",
    "for i in a:\n    if i:\n        return i\nreturn b",
    "for i in a:\n    if i:\n        break\nelse:\n    raise E\nreturn i",
    "for i in a:\n    if i:\n        if b:\n            continue\n        g()\n    h()",
    "while a > 1 and b < 100:\n    a, b = a / 2, b + 1\nreturn a",
    "while a:\n    a = g(a)",
    "while True:\n    a = g(a)\n    if a < b:\n        break\n    h()\nreturn a",
    "with np.errstate(divide='ignore'):\n    return a / b",
    "for i in a:\n    with g() as (c, d):\n        if c:\n            return d\n    h()\nreturn b",
    "try:\n    a = g()\nexcept E as error:\n    h(error)\nexcept (F, G):\n    raise\nelse:\n    h()\nreturn a",
    "try:\n    return g()\nexcept:\n    h()\nreturn a",
    "for i in a:\n    b = yield i",
]


def without_source(text):
    return next(each for each in compile(text, "<string>", "exec").co_consts if isinstance(each, CodeType))


def function(body):
    return "def f(a, b):\n    " + body.replace("\n", "\n    ")


@pytest.mark.parametrize("header", ["", "import np\n", "from __future__ import annotations\n"])
@pytest.mark.parametrize("body", BODIES)
def test_a_function_comes_back_as_written(header, body):
    assert ast.unparse(tree_of(without_source(header + function(body)))) == ast.unparse(ast.parse(function(body)))


def test_a_slice_whose_bounds_were_folded():
    tree = tree_of(without_source(function("return a[2 * 3:], a[:2 + 2], a[1 + 1:9:2]")))
    assert eval(ast.unparse(tree.body[0].value), {"a": "0123456789"}) == ("6789", "0123", "2468")


def test_nodes_have_their_places():
    tree = tree_of(without_source("\n\ndef f(a):\n    a += 1\n    return g(a) * 2"))
    product = tree.body[1].value
    assert [tree.lineno, *(each.lineno for each in tree.body)] == [3, 4, 5]
    assert (product.lineno, product.col_offset, product.end_col_offset, product.left.end_col_offset) == (5, 11, 19, 15)


def test_a_method_keeps_its_private_names_and_its_class():
    owner = without_source(
        "class A:\n    def f(self, __p):\n        return super().f(self.__x, __p) + super(A, self).y"
    )
    (method,) = (code for code in with_nested(owner) if code.co_name == "f")
    assert ast.unparse(tree_of(method).body) == "return super().f(self._A__x, _A__p) + super(A, self).y"


@pytest.mark.parametrize(
    "body", ["yield from a", "class A:\n    pass", "try:\n    g()\nfinally:\n    h()", "while 1: pass"]
)
def test_what_is_not_understood_has_no_tree(body):
    assert tree_of(without_source(function(body))) is None


def test_a_function_that_was_sent_to_a_worker():
    cloudpickle = pytest.importorskip("cloudpickle")
    exec(compile("import math\nf = lambda x: math.exp(x) + 1", "/no/such/cell.py", "exec"), namespace := {})
    assert ast.unparse(tree_of(pickle.loads(cloudpickle.dumps(namespace["f"])).__code__)) == "lambda x: math.exp(x) + 1"


@pytest.mark.parametrize("way", ["-c", "-", "-i"])
def test_a_function_that_was_typed(way):
    text = "import ast\nfrom lanewise.capture.source import tree_of\ndef f(x):\n    return x + 1\n\n"
    text += "print(ast.unparse(tree_of(f.__code__).body))\n"
    process = subprocess.run([sys.executable, way, *[text] * (way == "-c")], input=text, capture_output=True, text=True)
    assert process.stdout == "return x + 1\n"


def test_every_benchmark_is_rebuilt():
    modules = [compile(path.read_text(), "<string>", "exec") for path in (ROOT / "benchmarks/programs").glob("*.py")]
    functions = [code for module in modules for code in with_nested(module) if code.co_argcount]
    functions = [
        code for code in functions if not code.co_varnames[0].startswith(".") and code.co_name != "__annotate__"
    ]
    assert len(functions) > 50
    assert [code for code in functions if tree_of(code) is None] == []


def test_nearly_every_random_program_is_rebuilt():
    with warnings.catch_warnings(action="ignore"):
        codes = [without_source(program(seed)) for seed in range(200)]
    trees = [tree for tree in map(tree_of, codes) if tree]
    assert len(trees) >= 196
    for tree in trees:
        nodes = [node for node in ast.walk(tree) if isinstance(node, ast.expr | ast.stmt)]
        assert len(set(nodes)) == len(nodes), "a caller that changes one place would change another"
        assert all(type(node) is getattr(ast, type(node).__name__) for node in nodes)
