from types import CodeType

import pytest

from lanewise.capture.source.graph import IS_KNOWN_BYTECODE
from lanewise.capture.source.proof import is_equivalent, is_identical


def code_of(body, parameters="a, b"):
    module = compile(f"def f({parameters}):\n " + body.replace("\n", "\n "), "<string>", "exec")
    return next(each for each in module.co_consts if isinstance(each, CodeType))


def test_this_pythons_bytecode_is_known():
    """For a new release, check `graph.py` against its instructions: above all, flags packed beside an index."""
    assert IS_KNOWN_BYTECODE


@pytest.mark.parametrize("proof", [is_identical, is_equivalent])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("return 1", "return 1.0"),
        ("return 1", "return True"),
        ("return 0.0", "return -0.0"),
        ("return 0j", "return -0j"),
        ("return (1, (0.0,))", "return (1, (-0.0,))"),
        ("return a in {1, 2}", "return a in {1.0, 2}"),
        ("return a[1:2]", "return a[1.0:2]"),
        ("return a - b", "return b - a"),
        ("a += b", "a = a + b"),
        ("return a.x", "return a.y"),
        ("return g(a, k=b)", "return g(a, j=b)"),
        ("return a is b", "return a is not b"),
        ("return a < b", "return not not a < b"),
        ("return a", "return not not a"),
        ("return a and b", "return a or b"),
        ("return a and b", "return b if a else a.x"),
        ("return not a or b", "return a and b"),
        ("if a is None: g()", "if a is not None: g()"),
        ("if a: g()", "if not a: g()"),
        ("if a: g()", "while a: g()"),
        ("for a in b:\n if a: break\n g()", "for a in b:\n if a: continue\n g()"),
        ("with a:\n g()\n h()", "with a:\n g()\nh()"),
        ("try:\n g()\n h()\nexcept E: pass", "try:\n g()\nexcept E: pass\nelse:\n h()"),
        ("return lambda: a + 1", "return lambda: a + 2"),
        ("return lambda p, q: p", "return lambda p, *, q: p"),
        ("return lambda p: 1", "return lambda q: 1"),
        ("def g(): 'one'", "def g(): 'other'"),
        ("return", "return\nyield"),
        ("return f'{a!r}'", "return f'{a!s}'"),
    ],
)
def test_a_small_difference_is_seen(proof, one, other):
    assert proof(code_of(one), code_of(one))
    assert not proof(code_of(one), code_of(other))
    assert not proof(code_of(other), code_of(one))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a = b; return a", "a = b\npass\nreturn a"),
        ("while a: g()", "while True:\n if not a: break\n g()"),
        ("if a: g()\nelse: h()", "if not a:\n h()\n return\ng()"),
        ("if a and b: g()", "if a:\n if b: g()"),
    ],
)
def test_layout_is_no_difference(one, other):
    assert is_equivalent(code_of(one), code_of(other))
