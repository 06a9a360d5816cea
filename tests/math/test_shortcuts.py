"""A target may take a shortcut, or load a table where another permutes it. The bits are the interpreter's."""

import numpy as np
import pytest

from lanewise import ir, targets
from lanewise.ir import semantics
from lanewise.math import exponential, logarithm, special
from tests.math.evaluation import assert_identical, in_both_types, sizes, uniform
from tests.targets.cases import case_of

FUNCTIONS = (exponential.exp, logarithm.log, logarithm.log2, special.erf)


def around(point, dtype):
    """A run long enough that some whole vectors lie on each side of the point."""
    return dtype(point) + np.arange(-200, 200, dtype=dtype) * np.spacing(dtype(point))


def usual_then_mixed(dtype):
    limits = np.finfo(dtype)
    edge = (limits.maxexp - 3) * np.log(2)
    seams = [around(point, dtype) for point in (edge, -edge, 0.5**0.5, 2**0.5, limits.smallest_normal)]
    normal = np.clip(sizes(dtype, 500), limits.smallest_normal, limits.max)
    mixed = uniform(dtype, 0.1, 6, 1000)
    mixed[::100] = [0, -0.0, np.inf, -np.inf, np.nan, limits.smallest_subnormal, limits.max, -1e4, -1, -edge - 9]
    return np.concatenate([uniform(dtype, -edge, edge, 500), normal, *seams, mixed])


@in_both_types
@pytest.mark.parametrize("precision", ["accurate", "fast"])
@pytest.mark.parametrize("target", [name for name, target in targets.runnable().items() if target.has_fma])
def test_the_bits_are_those_of_the_general_way(target, precision, dtype):
    x = usual_then_mixed(dtype)
    case = case_of(lambda x: [(function.name, function(x)) for function in FUNCTIONS], x)
    for function, got in zip(FUNCTIONS, case.run(targets.runnable()[target], precision), strict=False):
        assert_identical(got, semantics.compute(function(ir.placeholder(x.dtype, x.shape)), [x], precision == "fast"))
