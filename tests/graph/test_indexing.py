import itertools

import numpy as np
import pytest

from lanewise import ir
from lanewise.graph.indexing import sliced
from lanewise.graph.scope import Scope
from lanewise.ir import sizes

BOUNDS = [None, 0, 1, 3, -1, -3, 20, -20, 2**31, -(2**63), 2**63 - 1]


def positions(size, start, stop, step, length):
    """The elements that the slice takes from an axis of that length, or None if the lowering does not cover it."""
    scope, named = Scope(), {"n": length}
    x = scope.input("x", ir.dtypes.INT64, (size,))
    node = sliced(scope, x, 0, start, stop, step)
    scope.known(node)
    if not all(condition.holds(named) for condition in scope.conditions):
        return None
    ((offset, (stride,)),) = node.attr if node is not x else ir.affine.identity(1)
    return [sizes.evaluate(offset + stride * k, named) for k in range(sizes.evaluate(node.shape[0], named))]


@pytest.mark.parametrize("step", [1, 2, -1, -3, 2**63 - 1, -(2**63)])
def test_slices_are_pythons(step):
    for start, stop, length in itertools.product(BOUNDS, BOUNDS, [0, 1, 2, 4, 19, 20, 21, 45]):
        wanted = list(range(length))[start:stop:step]
        assert positions(length, start, stop, step, length) == wanted
        general = positions(sizes.named("n"), start, stop, step, length)
        assert general == wanted or general is None, (start, stop, length)


@pytest.mark.parametrize(("start", "stop"), [(None, 100), (100, None), (-100, None), (20, -20), (0, 2**63 - 1)])
def test_a_far_bound_may_lie_outside_a_named_axis(start, stop):
    for length in (0, 1, 39, 100, 101):
        assert positions(sizes.named("n"), start, stop, 1, length) == list(np.arange(length)[start:stop])
