import tracemalloc

import numpy as np
import pytest

import lanewise as lw
from lanewise.array import density, dispatch, packing, selection
from tests.array.tracing import Traced, agree, grid


def assign_a_number(x, y):
    x[y > 0] = -1


def update_in_place(x, y):
    x[x > 0] *= y[x > 0]
    x[~(y > 0)] -= 3


def choose_within(x, y):
    seen = y > 0
    x[seen] = np.where(x[seen] > 0, x[seen] / 2, x[seen] * 2)


def keep_a_selection_over_writes(x, y):
    mask = x > 0
    picked = x[mask]
    x += 100
    picked *= 2
    y[mask] = picked
    mask[0] = False


def nest(x, y):
    outer = x > 0
    part = y[outer]
    inner = part < 0
    part[inner] = -part[inner] + 1
    part[part > 5] = 5
    x[outer] = part


def select_rows(x, y):
    rows = y[:, 0] > 0
    x[rows] = x[rows] * np.arange(6) + y[rows, 1][:, None]
    x[rows, 0] = 7
    part = y[rows]
    part[:, 1:3] = part[:, :2].copy()
    y[rows] = part


def select_columns(x, y):
    columns = y[0] > 0
    x[:, columns] += y[1][columns]
    x[..., columns] = x[..., columns].astype(np.int8) >> 1


def write_with_where(x, y):
    np.multiply(x, y, out=x, where=y > 0)
    np.negative(y[0], out=y, where=x > 0)


def index_by_positions(x, y):
    found = np.nonzero(y > 0)
    x[found] = x[found] * y[found] + found[0] - found[1]
    rows = np.flatnonzero(x[:, 0] > 0)
    y[rows, 1:] = x[rows, :-1]
    y[:, np.nonzero(y[0])[0]] += 1


def work_on_rows(x, y):
    rows = y[:, 0] > 0
    x[rows, :2] = np.column_stack([y[rows] @ np.arange(6), np.linalg.norm(y[rows], 1, axis=1)])
    x[rows, 2:4] = np.stack([y[rows, 0], y[rows].max(axis=1)], axis=-1) * y[rows, 1].reshape(-1, 1)
    y[x > 0] = np.select([x[x > 0] > 5], [x[x > 0] - y[x > 0].sum()], -1)


def use_our_operators(x, y):
    x[y > 0] = lw.relu(x[y > 0])


EACH_USE = pytest.mark.parametrize(
    "function",
    [assign_a_number, update_in_place, choose_within, keep_a_selection_over_writes, nest, select_rows, select_columns,
     write_with_where, index_by_positions, work_on_rows],
)  # fmt: skip


@EACH_USE
@pytest.mark.parametrize("least", [0, 50, 120, 300])
def test_a_selection_can_be_packed_at_any_point(function, least, monkeypatch):
    monkeypatch.setattr(density, "_LEAST_WORK", least)
    monkeypatch.setattr(density, "_MOST_WORK_FOR_A_LANE", 0)
    monkeypatch.setattr(density, "SPARSE", 1)
    agree(function, lambda: (grid(7, 6), grid(6, 7).T[::-1].copy()), strict=False)


@EACH_USE
@pytest.mark.parametrize("order", "CF")
def test_work_on_selections_is_one_program(function, order):
    traced = agree(function, lambda: (grid(7, 6).copy(order), grid(6, 7).T[::-1].copy()))
    assert [len(program.outputs) for program in traced.programs] == [0]


def test_our_operators_take_selections():
    x, y = grid(9), grid(9)[::-1]
    wanted = np.where(y > 0, np.maximum(x, 0), x)
    Traced(use_our_operators)(x, y)
    np.testing.assert_array_equal(x, wanted)


def test_selections_last_over_a_branch():
    def fill(x):
        result, low = x * 0, x < 0
        below = x[low]
        if np.logical_or.reduce(low, axis=None):
            result[low] = below * x[low]
        if np.logical_or.reduce(~low, axis=None):
            result[~low] = x[~low] + x[x >= 0]
        return result

    agree(fill, lambda: (grid(4, 5),))


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "any", "all", "prod"])
@pytest.mark.parametrize("dtype", [np.float64, np.int32])
def test_reductions_of_selections(name, dtype):
    def reduce(x):
        rows = x[x[:, 0] > 0]
        x[x[:, 0] > 0, 1] = getattr(rows, name)(axis=1)
        return getattr(x[x > 9], name)(), getattr(np, name)(rows, axis=0), getattr(rows, name)(0, keepdims=True)

    agree(reduce, lambda: (grid(8, 3, dtype=dtype),), tolerance=2)


def test_reductions_that_skip_nan():
    def reduce(x):
        x[x > 9] = np.nan
        return np.nanmean(x[x != 3]), np.nanmax(x[x != 9]), np.nansum(x[x != 1]), np.ptp(x[x < 5])

    agree(reduce, lambda: (grid(8, 3),), tolerance=2)


def test_positions_that_are_returned_or_changed():
    def find(x):
        rows, columns = np.nonzero(x > 0)
        columns -= 1
        return x[rows, columns], rows * 2, np.flatnonzero(x[0] > 0)[-1], len(rows)

    agree(find, lambda: (grid(5, 4),), strict=False)


def test_the_maximum_of_an_empty_selection_raises():
    agree(lambda x: x[x > 99].max(), lambda: (grid(8),))


def test_the_length_of_a_selection_is_no_fallback():
    agree(lambda x: (len(x[x > 0]), x[x[:, 0] > 0].shape, x[x > 99].size), lambda: (grid(8, 3),))


def test_unselected_lanes_raise_nothing():
    def look_up(x, k):
        valid = (k >= 0) & (k < 5)
        x[valid] = (x[:5] * 2)[k[valid]]
        k[valid] = k[valid] ** k[valid]

    agree(look_up, lambda: (grid(20), grid(20, dtype=int)))


def test_selected_lanes_raise():
    def look_up(x, k):
        x[k > 0] = x[:5][k[k > 0]]

    def power(x, k):
        k[k < 3] = 2 ** k[k < 3]

    for function in (look_up, power):
        agree(function, lambda: (grid(20), grid(20, dtype=int)))


def other_masks_of_one_count(x):
    x[x > 0] = x[x < 0][: np.count_nonzero(x > 0)]
    return x[x > 2] + x[::-1][x[::-1] > 2]


def packed_values(x):
    part = x[x > 0]
    part += np.arange(len(part))
    column = part[:, None]
    part[0] = 50
    column *= 2
    x[x > 0] = part
    return part, column


@pytest.mark.parametrize("function", [other_masks_of_one_count, packed_values, lambda x: x[x > 0] * 2])
def test_any_other_use_packs_the_selection(function):
    assert agree(function, lambda: (grid(11),), strict=False).trace.fallbacks


@pytest.mark.parametrize("least", [95, 200])
def test_dear_work_on_a_sparse_selection_is_done_after_packing(least, monkeypatch):
    monkeypatch.setattr(packing, "LEAST_MASK", 1)

    def work(x):
        rows = x[..., 0] > least - 30
        return (x[x > least] * 2 + x.max()).astype(int), x[rows] * [1, 2] - x[rows, 1:]

    programs = agree(work, lambda: (grid(10, 10, 2),), strict=False).programs
    assert not any(node.op == "multiply" and len(node.shape) == 3 for program in programs for node in program.nodes)


@pytest.mark.parametrize("size", [12, 5000])
def test_a_plain_mask(size):
    mask = grid(size) > 0

    def update(x):
        x[mask] = x[mask] * 2
        x[~mask] = 0

    assert agree(update, lambda: (grid(size)[::-1],)).evaluations == 1


def test_masks_and_values_that_do_not_fit():
    def assign(x, y):
        x[x > 0] = y

    agree(lambda x, y: x[y > 0], lambda: (grid(5), grid(4)))
    agree(assign, lambda: (grid(9), grid(7)))
    agree(lambda x, y: x[x > 0] + y[y > 2], lambda: (grid(9), grid(9)), strict=False)


def test_masks_and_indices_in_more_than_32_dimensions():
    def write(x):
        x[x > 0] = 0
        x[x < -5] *= 2
        return x[np.zeros((1,) * 33, int), 0, 0].ravel()

    agree(write, lambda: (grid(3, 3, 3, *[1] * 30),))


def _largest_math(trace):
    shapes = [node.shape for program in trace.programs for node in program.nodes if node.op == "apply"]
    return max(map(np.prod, shapes), default=0)


def spread_over_columns(a, w):
    return np.exp(a[a > 0.999][:, None] * w).sum(1)


def spread_over_rows(a, w):
    return np.exp(w[:, None] * a[a > 0.999]).sum()


def spread_by_a_product(a, w):
    return np.exp(a[a > 0.999][:, None] @ w[None]).max(1)


def spread_by_a_table(a, w):
    return np.exp(np.stack([w, -w])[(a[a > 0.999] * 1e5).astype(int) % 2]).sum(0)


def work_on_long_rows(a, w):
    table = np.broadcast_to(w, (len(a), len(w)))
    return np.exp(table[a > 0.999]).sum(1)


@pytest.mark.parametrize(
    "function", [spread_over_columns, spread_over_rows, spread_by_a_product, spread_by_a_table, work_on_long_rows]
)
def test_a_sparse_selection_is_packed_before_it_is_broadcast(function):
    a, w = np.random.default_rng(0).random(20_000), np.linspace(0, 1, 300)
    traced = agree(function, lambda: (a, w), tolerance=64, strict=False)
    assert _largest_math(traced) <= np.count_nonzero(a > 0.999) * len(w)


def iterate(a):
    part = a[a > 0.999]
    for _ in range(40):
        part = np.sin(part)
    a[a > 0.999] = part


def iterate_in_place(a):
    part = a[a > 0.999]
    for _ in range(40):
        np.sin(part, out=part)
    a[a > 0.999] = part


def reduce_again_and_again(a):
    part = a[a > 0.999]
    return sum(np.sin(k * part).sum() for k in range(40))


@pytest.mark.parametrize("function", [iterate, iterate_in_place, reduce_again_and_again])
def test_long_work_on_a_sparse_selection_is_done_on_few_lanes(function):
    a = np.random.default_rng(0).random(1 << 18)
    programs = agree(function, lambda: (a.copy(),), tolerance=1000, strict=False).programs
    assert sum(node.op == "apply" and node.shape == a.shape for program in programs for node in program.nodes) <= 4


def test_a_store_into_few_long_rows_is_numpys():
    def clear(x, keys):
        x[keys > 0.99] = 1

    keys = np.random.default_rng(0).random(5000)
    programs = agree(clear, lambda: (np.zeros((5000, 1000), np.int8), keys), strict=False).programs
    assert not any(len(node.shape) == 2 for program in programs for node in program.nodes)


def test_a_dense_selection_is_replayed_until_it_turns_sparse():
    def total(a, w):
        return np.exp(a[a > 0.5][:, None] * w).sum(0)

    a, w, jitted = np.random.default_rng(0).random(20_000), np.linspace(0, 1, 300), lw.jit(total)
    traces = []
    for scale in (1, 1.1, 0.501, 1.2):
        before = lw.stats().traces
        np.testing.assert_allclose(jitted(a * scale, w), total(a * scale, w), rtol=1e-12)
        traces.append(lw.stats().traces - before)
    assert traces == [1, 0, 1, 0]


def test_a_strict_function_keeps_a_sparse_selection_in_its_kernels():
    a, w = np.random.default_rng(0).random(20_000), np.linspace(0, 1, 300)
    assert agree(lambda a, w: (a[a > 0.999][:, None] * w).sum(0), lambda: (a, w), tolerance=64).evaluations == 1


def test_work_on_selected_columns_gives_a_new_array():
    agree(lambda x: x[:, x[0] > 0] * 2, lambda: (grid(5, 9),), strict=False)


@EACH_USE
def test_old_selections_can_be_packed_to_save_memory(function, monkeypatch):
    for module in (dispatch, selection):
        monkeypatch.setattr(module, "MOST_ORPHANED_BYTES", -1)
    monkeypatch.setattr(selection, "_NEWEST", 1)

    def with_all_computed(trace):
        trace.memory.evaluate(trace.memory.waiting())
        selection.pack_old_selections(trace)

    monkeypatch.setattr(dispatch, "pack_old_selections", with_all_computed)
    agree(function, lambda: (grid(7, 6), grid(6, 7).T[::-1].copy()), strict=False)


@pytest.mark.parametrize(
    "function",
    [
        lambda table, m: table[m],
        lambda table, m: table.T[::2, m].mean(1),
        lambda table, m: np.broadcast_to(table[0], table.shape)[m] * 2,
        lambda table, m: np.lib.stride_tricks.sliding_window_view(table.ravel(), 1000)[: len(m)][m],
    ],
)
def test_picking_a_few_rows_copies_no_others(function):
    table, m = np.arange(5e6).reshape(5000, -1), np.arange(5000) % 1000 == 7
    compiled = lw.jit(function)
    np.testing.assert_allclose(compiled(table, m), function(table, m))
    tracemalloc.start()
    try:
        np.testing.assert_allclose(compiled(table, m), function(table, m))
        assert tracemalloc.get_traced_memory()[1] < table.nbytes / 20
    finally:
        tracemalloc.stop()


def test_a_selection_that_is_packed_late_has_the_values_of_its_time():
    def function(x, y):
        made = np.sort(y) * 2
        made.tolist()
        picks = [x[y > 0], x[y < 0], x[y > 1], made[y > 0]]
        picks[1] += 1
        early = [picks[1].tolist(), picks[2].tolist()]
        x += 1
        return picks, early, made, made.flags.owndata

    agree(function, lambda: (grid(7, 6), grid(6, 7).T[::-1].copy()), strict=False)


def _joined_with_nothing(x, y):
    nothing = x[:0]
    return x[np.concatenate([x, nothing]) > 0] + x[np.concatenate([y, nothing]) > 0]


def test_masks_that_both_read_an_empty_array_may_still_differ():
    x = np.array([2.0, -1, 3, -4])
    np.testing.assert_array_equal(lw.jit(_joined_with_nothing)(x, -x), [1, -1])
