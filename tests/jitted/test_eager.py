import numpy as np
import pytest

import lanewise as lw
from lanewise.jitted.eager import _eager
from tests.agreement import assert_same
from tests.calls import X, programs, traces


def test_runs_at_once_and_is_replayed():
    assert_same(lw.add(X, 2.5), X + 2.5)
    assert traces(lw.add, X, 2.5) == 0
    assert_same(lw.sum(X.reshape(2, 3), axis=1), np.array([3.0, 12.0]))


def test_out_may_overlap_the_operands():
    for _ in range(2):
        x = np.array([1, 2, 4, 8])
        out = x[1:]
        assert lw.add(x[1:], x[:-1], out=out) is out
        assert x.tolist() == [1, 3, 6, 12]


def test_takes_numbers_lists_and_sequences():
    assert_same([lw.sqrt(4.0), lw.sqrt(np.float32(4)), lw.add(1, 2)], [np.float64(2), np.float32(2), np.int64(3)])
    assert_same(lw.clip([[1, 5]], max=range(2, 4)), np.array([[1, 3]]))
    assert_same(lw.concat([X, [7.0]]), np.append(X, 7))


def test_is_compiled_however_small_and_varied_the_arrays():
    for size in range(1, 50):
        assert_same(lw.squared_difference(np.ones(size), 0.75), np.full(size, 0.0625))
        assert programs(_eager(lw.squared_difference)) == 1


def test_ignores_errstate():
    with np.errstate(all="raise"):
        assert lw.log(X)[0] == -np.inf


@pytest.mark.parametrize("operand", [X.astype(complex), X.astype(object), np.array(["a"]), "a", {}])
def test_names_what_it_cannot_take(operand):
    with pytest.raises(TypeError, match=r"^gelu"):
        lw.gelu(operand)


def test_keeps_or_refuses_a_mask():
    masked = np.ma.masked_greater(X, 3)
    assert lw.add(masked, 1).tolist() == [1, 2, 3, 4, None, None]
    with pytest.raises(TypeError, match="sum cannot keep the mask"):
        lw.sum(masked)
