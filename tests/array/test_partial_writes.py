"""An argument's memory gets only the stores that the function made."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from lanewise.ir.stage import mask_of
from tests.pages import Watched
from tests.passes.plans import nests, normal


def test_threads_with_disjoint_masks_lose_no_update():
    @lw.jit(strict=True)
    def bump(x, mask):
        x[mask] += 1

    def work(mask):
        for _ in range(30):
            bump(x, mask)

    x = np.zeros(400_000)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, (np.arange(x.size) % 8 == k for k in range(8))))
    assert (x == 30).all()


WRITES = {
    "a mask": "x[m] = 1",
    "a mask, in place": "x[m] += 1",
    "two masks and a slice": "x[m] = 1; x[30, 5:9] = 2; x[x == 1] *= 3",
    "nested masks": "part = x[m]; part[part == 0] = 1; x[m] = part",
    "a mask of a transpose": "x.T[m.T] = 1",
    "a mask of every other column": "x[:, 1::2][m[:, 1::2]] = 1",
    "where=": "np.add(x, 1, out=x, where=m)",
    "copyto": "np.copyto(x, 1, where=m)",
    "putmask": "np.putmask(x, m, 1)",
    "values from pieces": "x[m] = np.roll(x + 1, 1, 0)[m]",
    "indices into a slice": "x[1:, ::-1][np.array([29]), np.array([-8])] = 1",
    "indices into a transpose": "x.T[np.array([7]), np.array([30])] = 1",
    "a copy that Python reads": "x[m] = 1; x.copy().tolist(); x[m] += 1",
    "a copy into another argument": "x[m] = 1; y[...] = x; x[m] += 1",
    "a call that goes on in NumPy": "x[m] = 1\n for k in range(3000): y[0, k % 9] = 1",
}


@pytest.mark.parametrize("dtype", ["f4", "f2", "u1", ">i8"])
@pytest.mark.parametrize("name", WRITES)
def test_one_element_dirties_one_page(name, dtype):
    namespace, zeros = {"np": np}, np.zeros((60, 1024), dtype)
    exec(f"def function(y, x, m):\n {WRITES[name]}", namespace)
    mask, wanted = np.zeros(zeros.shape, bool), zeros.copy()
    mask[30, 7] = True
    namespace["function"](zeros.copy(), wanted, mask)
    compiled = lw.jit(namespace["function"])
    for _ in range(2):
        watched = Watched(zeros)
        compiled(zeros.copy(), watched.array, mask)
        values, pages = watched.finish()
        np.testing.assert_array_equal(values, wanted)
        assert len(pages) == 1


def test_a_mask_of_33_axes():
    def clear(x):
        x[x > 0] = 0

    lw.jit(clear, strict=True)(x := np.ones((3,) * 3 + (1,) * 30))
    assert not x.any()


def masks_of_stores(function, *args):
    return [[mask_of(store) is not None for store in nest.stores] for nest in nests(function, *args)]


def test_masked_writes_to_one_argument_are_one_store():
    def limit(x):
        is_low = x < -1
        x[is_low] = -1
        x[x > 1] = 1
        x[~is_low] *= 2

    assert masks_of_stores(limit, normal(300, 200)) == [[True]]


def test_a_private_array_is_stored_whole():
    def rectified(x):
        y = x * 2
        y[y < 0] = 0
        return y

    assert masks_of_stores(rectified, normal(300, 200).T) == [[False]]
