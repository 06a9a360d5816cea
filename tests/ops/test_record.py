"""What follows from an operator's record: its public function, lowering, requirements and row in the docs."""

import inspect
import pickle

import numpy as np
import pytest

import lanewise as lw
from lanewise import ir, ops
from lanewise.ir import sizes
from lanewise.ir.dtypes import FLOAT32
from lanewise.ir.interpreter import interpret
from tests.ops.support import assert_identical, evaluate
from tools import operator_table

N, M = sizes.named("n"), sizes.named("m")


def test_every_operator_is_a_public_documented_function():
    for name, operator in ops.OPERATORS.items():
        assert getattr(lw, name) is operator is pickle.loads(pickle.dumps(operator))
        assert inspect.signature(operator).parameters["out"].kind is inspect.Parameter.KEYWORD_ONLY
        assert operator.__doc__


def test_the_page_of_operators_is_current():
    page = operator_table.PAGE.read_text(encoding="utf-8")
    assert page == operator_table.updated(page), "run `python -m tools.operator_table`"


def test_lookup():
    assert [ops.lookup(key) for key in (np.arctan2, np.mod, "expit", np.sort)] == [
        lw.atan2,
        lw.remainder,
        lw.sigmoid,
        None,
    ]


@pytest.mark.parametrize("ufunc", ops.PARTS)
def test_ufuncs_with_two_results(ufunc):
    operands = [np.array([7, -7], np.int16), np.array([2, 3], np.int8)][: ufunc.nin]
    got = evaluate(lambda *nodes: [part.build(*nodes) for part in ops.PARTS[ufunc]], *operands)
    assert_identical(got, ufunc(*operands))


def test_operands_as_users_hold_them():
    x, wanted = np.array([1, 4, 9], np.float32), np.array([1, 2, 3], np.float32)
    assert_identical(lw.sqrt(x.astype(">f4")), wanted)
    assert_identical(lw.sqrt([1, 4, 9]), wanted.astype(float))
    assert_identical(lw.clip(x, max=[2, 2, 20]), np.array([1.0, 2, 9]))
    assert type(lw.sqrt(4)) is np.float64
    assert type(lw.sum(x)) is np.float32
    assert lw.sqrt(x, out=x) is x
    assert_identical(x, wanted)


def test_a_result_is_never_its_operand():
    x = np.arange(3)
    for got in (lw.positive(x), lw.floor(x), lw.astype(x, x.dtype), lw.clip(x), lw.pad(x, 0), lw.concat([x])):
        assert_identical(got, x)
        assert not np.shares_memory(got, x)


def test_python_integers_beyond_the_type():
    x = np.array([0, 7, 255], np.uint8)
    assert_identical(lw.clip(x, -5, 300), x)
    assert_identical(lw.divide(x, 300), x / 300)


@pytest.mark.parametrize(
    "function", [lw.add, lw.divide, lw.pow, lw.leaky_relu, lw.quantize, lambda x, n: lw.round(x, int(n))]
)
def test_a_new_number_is_the_same_program(function):
    x = ir.placeholder(FLOAT32, (8,))
    first, second = (ir.Program((x,), (function(x, number),)).fingerprint() for number in (5.0, 7.0))
    assert first == second


def test_broadcasting_names_collects_equalities():
    x, y = ir.placeholder(FLOAT32, (N, M, 1)), ir.placeholder(FLOAT32, (M, 4, N))
    with ops.Requirements() as needs:
        assert lw.add(x, y).shape == (N, 4, N)
    assert [equality[:2] for equality in needs.equalities] == [(N, M), (M, 4)]
    with pytest.raises(ValueError, match=r"add: .* \(n, m, 1\) \(m, 4, n\)"):
        lw.add(x, y)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: lw.var(x, 0, ddof=1),
        lambda x: lw.argmax(x),
        lambda x: lw.logsumexp(x, 1),
        lambda x: lw.layer_norm(x, lw.max(x, 0)),
        lambda x: lw.reshape(lw.flip(x), (-1, 2)),
        lambda x: lw.stack([lw.pad(x, 2, mode) for mode in ("constant", "edge", "reflect", "wrap")], 1),
        lambda x: lw.take(x, lw.argmin(x, 0), 0),
        lambda x: lw.quantize(x, 0.5, 1, axis=1, block_size=4),
    ],
)
def test_named_sizes(function):
    values, x = np.random.default_rng(0).random((5, 6), np.float32), ir.placeholder(FLOAT32, (N, M))
    known = ir.placeholder(FLOAT32, values.shape)
    with ops.Requirements():
        (got,) = interpret(ir.Program((x,), (function(x),)), [values], {"n": 5, "m": 6})
    assert_identical(got, interpret(ir.Program((known,), (function(known),)), [values])[0])
