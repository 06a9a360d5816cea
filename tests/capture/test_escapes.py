"""No lazy value reaches code that is not traced, and every way to an array sees the writes to it."""

import collections
import dataclasses
import pickle

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same
from tests.calls import X, agrees, replaying


def test_a_deque_is_left_with_real_arrays():
    agrees(lambda x, queue: queue.append(x * 2) or queue, lambda: (X, collections.deque()), seen=list)


def test_a_set_is_left_with_real_scalars():
    agrees(lambda x: {x.max(), x.min()}, seen=sorted)


def test_a_closure_is_left_with_real_arrays():
    def delayed(x):
        y = x * 2
        return lambda: y

    agrees(delayed, seen=lambda get: get())


def test_an_exception_carries_real_arrays():
    @lw.jit
    def refuse(x):
        raise ValueError(x * 2, [x.sum()])

    for _ in range(3):
        with pytest.raises(ValueError, match="array") as caught:
            refuse(X)
        assert_same(caught.value.args, (X * 2, [X.sum()]))


def test_a_data_array_holds_a_real_array():
    xarray = pytest.importorskip("xarray")
    agrees(lambda x: xarray.DataArray(x * 2, dims="t"), seen=lambda labelled: labelled.data)


def test_what_outlives_the_call_is_real_and_views_stay_views():
    kept, x = [], X.copy()
    lw.jit(lambda x: kept.extend([x * 2, x[2:], x[x > 3], x.sum()]))(x)
    x += 1
    assert_same(pickle.loads(pickle.dumps(kept)), [X * 2, x[2:], X[4:].copy(), X.sum()])


@dataclasses.dataclass
class Holder:
    held: np.ndarray


def matched(holder):
    match holder:
        case Holder(held):
            return held * 2


@pytest.mark.parametrize("look", [matched, repr, lambda holder: f"{holder}", dataclasses.astuple])
def test_an_object_shows_the_write(look):
    def bump(x, holder):
        x += 1
        return look(holder)

    agrees(bump, lambda: (x := X.copy(), Holder(x)))


def test_augmenting_a_class_array_binds_it_on_the_instance():
    class Totals:
        pass

    def make():
        Totals.TOTAL = np.zeros(6)
        return Totals(), X

    def add(self, x):
        self.TOTAL += x
        return self

    agrees(add, make, seen=lambda each: (type(each).TOTAL, vars(each)["TOTAL"] is type(each).TOTAL))


def test_one_column_is_written_from_another():
    def accumulate(a, b):
        a += b * 2

    matrix = np.ones((6, 2))
    replaying(accumulate, matrix[:, 0], matrix[:, 1])
    assert matrix.tolist() == [[5, 1]] * 6
