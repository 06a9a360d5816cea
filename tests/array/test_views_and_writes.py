import operator

import numpy as np
import pytest

from tests.array.tracing import Traced, agree, grid

LAYOUTS = {
    "dense": lambda: grid(4, 6),
    "fortran": lambda: np.asfortranarray(grid(4, 6)),
    "gaps": lambda: grid(8, 15)[::2, 1:13:2],
    "reversed": lambda: grid(4, 6)[::-1, ::-1],
    "swapped": lambda: grid(4, 6).astype(">f4"),
    "unaligned": lambda: np.rec.fromarrays([grid(4, 6, dtype="u1"), grid(4, 6)]).view(np.ndarray)["f1"],
}


def scale_corner(x):
    y = x[..., :2]
    y *= 2
    return x + 1, y


def shift_over_itself(x):
    x[1:] = x[:-1]
    x[:, ::-1] += x


def keep_the_old_value(x):
    old, doubled = x.copy(), x * 2
    x[1] = 0
    return old, doubled, x.T


def write_through_a_transpose(x):
    y = x + 1
    y.T[::2] -= x.T[1::2]
    y[...] = y[::-1]
    return y, y[1:, 3]


def write_through_a_reshape(x):
    y = x.copy()
    y.reshape(-1)[::7] = 9
    y.reshape(2, 2, 3, 2)[1, :, 1] *= 3
    return y, y.reshape(8, 3) + 1


def elements(x):
    first = x[0, 0]
    x[0, 0] = x[3, 5]
    x[1, 1] += first
    first += 1
    return first, x[2, 2], x[2, 2, ...]


def orders(x):
    return x.T * 2, x.copy("F"), x.T.astype(np.int16), x.T + x.T[0], np.add(x, x, order="F"), x.T.copy("A")


def flattenings(x):
    return x.flatten(), x.flatten("F"), x.T.ravel("K"), x.reshape(6, 4, order="F") + 0, x.diagonal(1)


def bits(x):
    y = x.astype(np.float32, order="C")
    y.view(np.uint32)[0] ^= 1 << 31
    y.view(np.uint8)[1, 3::4] = 0x40
    return y, y.view(np.int16) >> 1, y.view(np.int64) + 1


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "function",
    [scale_corner, shift_over_itself, keep_the_old_value, write_through_a_transpose, write_through_a_reshape, elements,
     orders, flattenings, bits],
)  # fmt: skip
def test_views_and_writes_are_numpys_and_need_one_program(function, layout):
    traced = agree(function, lambda: (LAYOUTS[layout](),))
    assert traced.evaluations == 1
    assert traced.replay is not None


def test_gaps_between_elements_are_not_written():
    whole = grid(6, 8)
    wanted = whole.copy()
    wanted[::2, ::3] += 1
    Traced(lambda x: operator.iadd(x, 1))(whole[::2, ::3])
    np.testing.assert_array_equal(whole, wanted)


def test_a_returned_argument_is_that_object():
    x = grid(3)
    same, view = Traced(lambda x: (operator.iadd(x, 1), x[1:]))(x)
    assert same is x
    assert view.base is x


def test_views_alone_run_no_program():
    assert agree(lambda x: x[::2].T[None], lambda: (grid(4, 6),)).evaluations == 0


def test_a_view_of_a_value_larger_than_memory():
    x = np.arange(1_000_000.0)
    assert Traced(lambda x: (x[:, None] - x)[5, :3] * 2)(x).tolist() == [10, 8, 6]


def test_a_view_that_no_index_map_describes():
    def merge_rows(x):
        x.reshape(-1, 3)[::5] = 1
        return x.reshape(-1, 3) * 2

    agree(merge_rows, lambda: (grid(4, 6, 4)[..., :3],))


def test_fields_of_records_and_parts_of_complex_numbers():
    def update(records, z):
        records["b"] += records["a"]
        z.imag *= 2
        return records["b"] * 2, z.real + z.imag

    agree(update, lambda: (np.array([(1, 2.5), (3, 4.5)], [("a", "i2"), ("b", "f8")]), grid(5) * (1 + 2j)))


def write_first_read_second(a, b):
    before = b * 2
    a += 1
    return before, a + b


@pytest.mark.parametrize(
    "pair",
    [lambda x: (x, x), lambda x: (x, x[:]), lambda x: (x[1:], x[:-1]), lambda x: (x, x.T), lambda x: (x[:, 0], x[:, 1]),
     lambda x: (x, x[0]), lambda x: (x.view(np.int32), x)],
)  # fmt: skip
def test_arguments_that_overlap(pair):
    agree(write_first_read_second, lambda: pair(grid(5, 5)))


def test_arguments_that_overlap_themselves():
    def windows():
        return (np.lib.stride_tricks.sliding_window_view(grid(9), 4, writeable=True),)

    def clear_first_row(x):
        before = x * 2
        x[0] = 0
        return before, x + 1

    agree(clear_first_row, windows)
    agree(lambda x: operator.iadd(x, 1), windows, strict=False)
    agree(lambda x: x.T * 2, lambda: (np.broadcast_to(grid(3), (4, 3)),))


def test_the_shape_can_be_set():
    def fold(x):
        y = x * 2
        y.shape = (3, -1)
        x.shape = (6, 2)
        return y + 1, x + 1

    agree(fold, lambda: (grid(12),))


@pytest.mark.parametrize("shape", [(4, 3), (5, 5)])
def test_resizing(shape):
    def resize(x):
        y = x * 2
        before = y + 1
        y.resize(shape, refcheck=False)
        return before, y + 1

    agree(resize, lambda: (grid(12),))
    agree(lambda x: x[1:].resize(shape), lambda: (grid(13),))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1, 1)])
def test_arrays_with_no_axes_or_no_elements(shape):
    def work(x):
        x += 1
        return x * 2, x[...], x.reshape(-1), np.add.reduce(x, axis=None), x.copy()

    agree(work, lambda: (np.ones(shape),))


def test_it_passes_for_an_array_or_a_scalar():
    def describe(x):
        element, view = x[0, 0], x.T
        kinds = [isinstance(x, np.ndarray), isinstance(element, np.ndarray), isinstance(element, float)]
        flags = [view.flags.c_contiguous, view.flags["F"], view.flags.owndata, (x + 1).flags.owndata, view.base is x]
        sizes = [x.size, x.nbytes, x.itemsize, x.ndim, len(x), view.strides, np.isscalar(element)]
        return str([kinds, flags, sizes, hasattr(x, "mask"), hasattr(x, "sort"), hasattr(element, "__len__")])

    assert agree(describe, lambda: (grid(2, 3, dtype=float),)).evaluations == 0
