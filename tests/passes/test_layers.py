import numpy as np
import pytest

import lanewise as lw
from tests.passes.plans import launches, normal


def laplacian(u):
    y = -4 * u
    y[1:] += u[:-1]
    y[:-1] += u[1:]
    y[:, 1:] += u[:, :-1]
    y[:, :-1] += u[:, 1:]
    return y


def from_zeros(u):
    y, flux = np.zeros_like(u), np.sqrt(abs(u[1:] - u[:-1]))
    y[1:] += flux
    y[:-1] -= flux
    y[1:-1] = 1 - y[1:-1]
    y[:, 2:] *= u[0, 2:]
    return y


def seen_halfway(u):
    y = u * 2
    y[1:] += u[:-1]
    y[:-1] -= u[1:]
    halfway = y * 3
    y[:, 1:] += y[:, :-1]
    y[1:] *= y[1:]
    y[:, :-1] += u[:, 1:]
    return y + halfway


def written_back(u):
    u[...] = laplacian(u)
    return u[0].copy()


def in_the_argument(u):
    u[1:] += 1
    u[1:, 1:] *= 3
    u[1:, :-1] -= 2
    return u[0].copy()


@pytest.mark.parametrize("function", [laplacian, from_zeros, seen_halfway, written_back, in_the_argument])
def test_changes_to_slices_keep_their_order(function):
    u = normal(370, 361)
    u[:3] = -0.0
    ours, theirs = u.copy(), u.copy()
    assert lw.jit(function, strict=True)(ours).tobytes() == function(theirs).tobytes()
    assert ours.tobytes() == theirs.tobytes()


def test_a_stencil_of_changes_to_slices_is_one_pass():
    u = normal(400, 400)
    (launch,) = [launch for launch in launches(laplacian, u) if launch.traffic > u.nbytes]
    assert len(launch.kernel.nests) == 1


def test_a_stencil_in_a_compiled_loop():
    def diffuse(u, steps):
        for _ in range(steps):
            u = u + 0.1 * laplacian(u)
        return u

    u = normal(370, 361)
    np.testing.assert_array_equal(lw.jit(diffuse, strict=True)(u, 20), diffuse(u, 20))
