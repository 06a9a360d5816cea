import gc
import operator
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lanewise.array.registry import FallbackError
from tests.array.tracing import Traced, agree, grid

LARGE = 200_000


def total(x):
    return np.add.reduce(x, axis=None)


def test_work_pending_over_a_write_and_a_branch_sees_the_old_values():
    def work(x):
        old, wide, doubled = x.copy(), x[:, None] * x, x * 2
        x += 1
        if total(x) > -99:
            x[0] = 5
        return old, wide, doubled, x * 1

    assert agree(work, lambda: (grid(9),)).evaluations == 2


def test_dead_and_shadowed_values_are_not_stored():
    def work(x):
        a = x * 2
        b = a + 1
        c = b * b
        unused = x - 1  # noqa: F841
        return c + 1 if total(c) > 0 else c

    traced = agree(work, lambda: (grid(64),))
    assert [len(program.outputs) for program in traced.programs] == [2, 1]


def test_a_loop_with_a_branch_repeats_no_work_and_keeps_no_old_arrays():
    def work(x):
        u, v, history = x * 1, x * 0, x * 0
        for _ in "twelve times":
            v = v + u
            u = v - u
            history = history + u
            if total(u) > 1e30:
                break
        return u, history

    programs = agree(work, lambda: (grid(64, dtype=float),)).programs
    assert max(len(program.nodes) for program in programs[5:]) <= 12


@pytest.mark.parametrize("size", [1, 8, LARGE])
def test_a_plain_operand_is_read_as_it_was(size):
    def work(x):
        plain = np.ones(size, np.float32)
        y = x + plain
        plain[:] = 5
        plain += y
        seen = plain[0]
        plain[:] = 0
        return y, seen, x * plain

    agree(work, lambda: (grid(size),))


@pytest.mark.parametrize("size", [8, LARGE])
def test_memory_that_was_handed_over_is_read_and_written_at_once(size):
    def work(x):
        y = x * 2
        before = y + 1
        raw = np.asarray(y)
        raw[0] = 77
        after = y + 1
        y[1:] += y[:-1]
        seen = raw[1]
        raw[:] = 0
        return before, after, seen, y

    agree(work, lambda: (grid(size),), strict=False)


@pytest.mark.parametrize("size", [8, LARGE])
def test_an_argument_that_a_list_also_holds_sees_each_write(size):
    def work(x, holder):
        before = x * 2
        holder[0][:] += 1
        x[x > 0] *= 3
        return before, holder[0][3], x + 0

    assert agree(work, lambda: (x := grid(size), [x])).programs


def test_a_fallback_has_a_file_a_line_and_a_reason():
    def work(x):
        return np.cumprod(np.fft.fft(x * 2) * 0, 0).real + 1

    traced = agree(work, lambda: (grid(8),), strict=False)
    line = work.__code__.co_firstlineno + 1
    assert traced.trace.fallbacks[0] == f"{__file__}:{line}: fft: Lanewise has no kernel for it"
    assert traced.trace.fallbacks[1].endswith("multiply.accumulate: Lanewise has no kernel for it on complex numbers")
    assert len(traced.trace.fallbacks) == 2
    with pytest.raises(FallbackError, match=f":{line}: fft"):
        Traced(work)(grid(8))


def test_fallbacks_that_write_or_give_views():
    def work(x):
        y = x * 2
        before = y + 1
        y.sort()
        np.negative.at(x, [0, 1])
        middle = np.trim_zeros(y)[1:]
        middle += 1
        return before, y, middle, np.linalg.svd(x.reshape(2, 4)).S

    agree(work, lambda: (grid(8),), strict=False)


def test_a_callback_may_keep_what_it_is_given():
    def work(x):
        kept, y = [], x * 2
        np.apply_over_axes(lambda a, axis: kept.append(a) or a, y, 0)
        before = y + 1
        kept[0][0] = 99
        y += 1
        return before, y, kept[0][1]

    agree(work, lambda: (grid(8),), strict=False)


def test_array_types_with_a_meaning_of_their_own():
    masked = np.ma.masked_less(grid(6), 0)
    result = Traced(lambda x: (x + 1) * masked, strict=False)(grid(6))
    assert result.tolist() == ((grid(6) + 1) * masked).tolist()


def test_work_on_constants_is_numpys_and_no_fallback():
    def work(x):
        matrix = np.eye(3)
        before = x * matrix[0]
        matrix[0, 0] = 2
        inverse = np.linalg.inv(matrix)
        if inverse[0, 0] < 1:
            inverse[1] = x
        return before, inverse, matrix

    traced = Traced(work)
    before, inverse, matrix = traced(np.array([3.0, 4, 5]))
    assert (before.tolist(), inverse[:2].tolist(), matrix[0, 0]) == ([3, 0, 0], [[0.5, 0, 0], [3, 4, 5]], 2)
    assert traced.evaluations == 1
    assert not traced.programs[0].writes


def test_an_empty_write_leaves_a_constant_as_it_is():
    def work(x):
        zeros = np.zeros(3)
        zeros[1:1] = x
        return zeros + 1

    assert Traced(work)(np.zeros(0)).tolist() == [1, 1, 1]


def test_errstate_that_raises_runs_in_numpy():
    def work(x):
        y = 1 / x
        x += 1
        with np.errstate(divide="raise"):
            y[0] = 1 / x[x == 0][0]

    agree(work, lambda: (grid(8),), strict=False)


def test_earlier_writes_are_completed_when_the_function_raises():
    def work(x):
        x[1:] = x[:-1] * 2
        raise KeyError

    agree(work, lambda: (grid(8),))


def test_a_finished_call_holds_no_array():
    gc.disable()
    try:
        x = grid(8)
        result = Traced(lambda x: x[1:] * 2)(x)
        references = [weakref.ref(x), weakref.ref(result)]
        del x, result
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_threads_that_the_function_starts_get_real_arrays():
    def work(x):
        with ThreadPoolExecutor(4) as pool:
            return tuple(pool.map(lambda row: row * float(total(row)), x + 1))

    assert agree(work, lambda: (grid(8, 5),), strict=False).programs


class TestOut:
    def test_the_result_goes_straight_into_it(self):
        traced, out = Traced(lambda x: x * 2), np.zeros((4, 3)).T
        assert traced(grid(3, 4), out=out) is out
        np.testing.assert_array_equal(out, grid(3, 4) * 2)
        assert [len(program.outputs) for program in traced.programs] == [0]

    def test_it_behaves_as_if_the_inputs_were_copied(self):
        x, y = grid(6), grid(6) * 10
        Traced(lambda a, b: (b, a[::-1]))(x, y, out=(x, y))
        assert (x.tolist(), y.tolist()) == ((grid(6) * 10).tolist(), grid(6)[::-1].tolist())
        z = np.array([1, 2, 4, 8])
        Traced(operator.add)(z[1:], z[:-1], out=z[1:])
        assert z.tolist() == [1, 3, 6, 12]

    @pytest.mark.parametrize("strict", [False, True])
    @pytest.mark.parametrize(
        ("out", "kind"),
        [(np.zeros(5), ValueError), (np.zeros(6, int), TypeError), (np.broadcast_to(0.0, 6), ValueError),
         ([0] * 6, TypeError), ((np.zeros(6), np.zeros(6)), ValueError)],
    )  # fmt: skip
    def test_a_bad_one_is_refused_with_nothing_written(self, out, kind, strict):
        def step(x):
            x += 1
            if total(x) > -99:
                x += 1
            return x * 2

        x = grid(6)
        with pytest.raises(kind, match="step: "):
            Traced(step, strict=strict)(x, out=out)
        np.testing.assert_array_equal(x, grid(6))
        assert not np.any(out)
