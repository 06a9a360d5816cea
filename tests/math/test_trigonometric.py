import struct

import gmpy2
import numpy as np
import pytest

from lanewise import runtime, targets
from lanewise.math.trigonometric import HUGE, cos, sin
from tests.targets.cases import case_of
from tools.sweep.measure import worst_error
from tools.sweep.subjects import SUBJECTS

in_both_types = pytest.mark.parametrize("dtype", HUGE, ids=str)


def around(points, dtype, reach):
    bits = np.array(points, dtype).view(f"i{dtype.itemsize}")
    return (bits[:, None] + np.arange(-reach, reach + 1, dtype=bits.dtype)).view(dtype).ravel()


def closest_to_right_angles(dtype):
    """For each exponent, the float nearest a multiple of pi / 2 that a continued fraction finds."""
    limits = np.finfo(dtype)
    with gmpy2.context(precision=limits.maxexp + 400):
        for power in range(1 - limits.nmant, limits.maxexp - limits.nmant):
            rest, earlier, multiple = gmpy2.frac(gmpy2.exp2(power + 1) / gmpy2.const_pi()), 0, 1
            while (later := earlier + multiple * int(1 / rest)) < 2 ** (limits.nmant + 1):
                rest, earlier, multiple = gmpy2.frac(1 / rest), multiple, later
            yield multiple * 2.0**power


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
@in_both_types
def test_the_angles_that_cancel_most(name, dtype):
    x = np.array(list(closest_to_right_angles(dtype)), dtype)
    x = np.concatenate([x, -x, around([HUGE[dtype]], dtype, 4)])
    assert worst_error(SUBJECTS[name], [x]).error <= SUBJECTS[name].bound.ulp_in(dtype)


@pytest.mark.parametrize("precision", ["accurate", "fast"])
@in_both_types
def test_peaks_reach_one_and_never_pass_it(dtype, precision):
    assert SUBJECTS["sin"].compute([np.array([np.pi / 2, -np.pi / 2], dtype)]).tolist() == [1, -1]
    assert SUBJECTS["cos"].compute([np.array([0, np.pi], dtype)]).tolist() == [1, -1]
    near = np.linspace(-1, 1, 20001, dtype=dtype) * np.finfo(dtype).eps ** 0.5
    assert SUBJECTS["cos"].compute([near], precision).max() == 1


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
@in_both_types
def test_a_huge_neighbour_changes_nothing(name, dtype):
    x = np.linspace(-50, 50, 200, dtype=dtype)
    mixed = np.where(np.arange(200) % 5 == 0, dtype.type(1e30), x)
    kept = mixed == x
    np.testing.assert_array_equal(SUBJECTS[name].compute([mixed])[kept], SUBJECTS[name].compute([x])[kept])


def test_the_sine_and_the_cosine_of_a_float64_share_its_reduction():
    def reductions(*functions):
        case = case_of(lambda x: [(function.name, function(x)) for function in functions], np.ones(999))
        (kernel,) = runtime.prepare(case.program, target=targets.named("x86-64-v3")).kernels
        return kernel.llvm.count(struct.pack(">d", 2 / np.pi).hex().upper())

    assert reductions(sin, cos) == reductions(sin) > 0
