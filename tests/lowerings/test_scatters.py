"""Scatters, histograms, segments and filters: their edges and errors, what fuses, and where else they work."""

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same
from tests.array.tracing import agree, grid
from tests.calls import define, replaying, traces
from tests.graph.compared import compared, compiled
from tests.passes.plans import launches, nests, normal

LONG = 200_003
INDEX = np.random.default_rng(0).integers(0, 50, LONG)


def deposit(table, index, weights):
    np.add.at(table, index, np.exp(weights))
    np.subtract.at(table, index[::-1], weights)


def test_threads_share_a_long_scatter_and_change_no_bit():
    results, before = [], lw.get_num_threads()
    try:
        for count in (1, 2, 5):
            lw.set_num_threads(count)
            lw.jit(deposit, strict=True)(table := np.ones(50), INDEX, normal(LONG, dtype=float))
            results.append(table.tobytes())
    finally:
        lw.set_num_threads(before)
    assert len(set(results)) == 1
    found = launches(deposit, np.ones(50), INDEX, normal(LONG, dtype=float))
    assert [launch.tasks > 4 for launch in found if "exp" in launch.operators] == [True]


def test_scatters_of_one_value_share_a_loop():
    def moments(x):
        cell, weight = (x * 9).astype(int) % 20, np.exp(x)
        return np.bincount(cell, weight, 20), np.bincount(cell, weight * x, 20)

    (nest,) = [nest for nest in nests(moments, normal(LONG, dtype=float)) if any(n.op == "apply" for n in nest.nodes)]
    assert [store.attr.fold for store in nest.stores] == ["add", "add"]


@pytest.mark.parametrize("length", [99, LONG])
@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_numbers_are_added(length, dtype):
    terms = (INDEX[::-1] % 3 - 1j * (INDEX % 5)).astype(dtype)[:length]
    agree(lambda t, i, z: np.subtract.at(t, i, z), lambda: (np.ones(50, dtype), INDEX[:length], terms))


def test_a_long_scatter_keeps_the_signs_of_zeros():
    table = np.full(60, -0.0)
    lw.jit(lambda t, i, w: np.add.at(t, i, w), strict=True)(table, INDEX, np.where(INDEX < 9, 0.0, -0.0))
    assert np.signbit(table).tolist() == [False] * 9 + [True] * 51


@pytest.mark.parametrize("bad", [50, -51])
def test_an_index_out_of_range_raises_with_nothing_written(bad):
    def add(table, index):
        table[0] = 7
        np.add.at(table, index, 1)

    function, table = replaying(add, np.zeros(50), INDEX), np.zeros(50)
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds for axis 0 with size 50"):
        function(table, np.append(INDEX[1:], bad))
    assert table.tolist() == [7] + [0] * 49


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.bincount(x.astype(int)),
        lambda x: np.bincount(abs(x)),
        lambda x: np.bincount(abs(x).astype(int), x[1:]),
        lambda x: np.histogram(x / 0),
        lambda x: np.histogram(x, 0),
        lambda x: np.histogram(x, 3, (x.max(), x.min())),
        lambda x: np.histogram(x, 99, (1, 1 + 1e-6)),
        lambda x: np.histogram(x, [3, 2, 1]),
        lambda x: np.add.reduceat(x, [0, 9]),
        lambda x: np.add.at(x, [0, 1], x),
        lambda x: np.convolve(x, x[:0]),
        lambda x: np.correlate(x, x, "some"),
    ],
)
def test_a_bad_call_raises_numpys_error(function):
    with pytest.raises((ValueError, TypeError, IndexError)), np.errstate(all="ignore"):
        function(grid(9))
    agree(function, lambda: (grid(9),), strict=False)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("count", "ends"), [(10, (0, 1)), (1000, (-0.3, 7.1)), (37, (1e3, 1000.1))])
def test_samples_beside_the_edges_fall_as_in_numpy(count, ends, dtype):
    edges = np.histogram_bin_edges(np.zeros(1, dtype), count, ends)
    x = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
    wild = np.append(x, np.array([np.nan, np.inf, -np.inf], dtype))

    def histograms(x, wild):
        both = np.histogram2d(wild, wild, [count, 2], [ends, ends])
        return np.histogram(x, count), np.histogram(wild, count, ends), np.histogram(wild, edges), both

    agree(histograms, lambda: (x, wild))


def test_a_new_range_count_or_greatest_value_traces_nothing():
    def summary(x, count, top):
        return np.histogram(x, count, (0, top)), np.bincount((abs(x) * top).astype(int))

    function, counts = lw.jit(summary, strict=True), []
    for k in range(5):
        args = normal(500, seed=k), 40 + k, 20.5 + k
        counts.append(traces(function, *args))
        assert_same(function(*args), summary(*args))
    assert counts[2:] == [0, 0, 0]


@pytest.mark.parametrize("mean", [1, 6, 40, 700, 9000])
def test_segments_of_any_length(mean):
    starts = np.sort(np.random.default_rng(mean).integers(3, 20_001, 20_001 // mean))
    agree(lambda x, s: np.add.reduceat(x * 2, s), lambda: (grid(20_001, dtype=float), starts))


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_an_infinite_tap_meets_nothing_beyond_the_ends(mode):
    def filters(x, taps):
        return np.convolve(x, taps, mode), np.correlate(taps, x, mode)

    agree(filters, lambda: (np.arange(1.0, 12), np.array([np.inf, 1, 2, 3])))


def test_a_filter_fuses_with_its_neighbours():
    (launch,) = launches(lambda x: np.sqrt(np.convolve(x * x, np.ones(15) / 15, "valid")), normal(LONG))
    assert "sqrt" in launch.operators


def statistics(x, labels):
    total = np.zeros(10, x.dtype)
    np.add.at(total, labels, x)
    counts = np.bincount(labels[x > 0], minlength=10)
    smooth = np.convolve(x, [1, 2, 1], "same")
    return total, counts, np.histogram(x[x > -0.5], 4, (-1, 1))[0], smooth, np.add.reduceat(x, [0, 2])


def test_in_a_graph(tmp_path):
    compared(statistics, [(("n",), "f4"), (("n",), "i8")], [(40,), (3,), (2,), (700,)], tmp_path)


def test_a_graph_refuses_counts_of_unknown_length():
    with pytest.raises(lw.graph.ExportError, match="give a minlength"):
        compiled(np.bincount, (("n",), "i8"))


def test_in_a_compiled_loop():
    def rounds(x, labels):
        total = np.zeros(10)
        for row in range(len(x)):
            parts = statistics(x[row], labels)
            np.maximum.at(total, labels[row], parts[3][0] + parts[4][1])
            total += parts[0] + parts[1] + parts[2].max()
        return total

    args, loops = (grid(30, 40, dtype=float) / 512, INDEX[:40] % 10), lw.stats().loops
    assert_same(lw.jit(rounds, strict=True)(*args), rounds(*args))
    assert lw.stats().loops == loops + 1


@pytest.mark.parametrize(
    "term",
    [
        "np.add.at(total, labels[:k], x[:k])",
        "total += np.bincount(labels[:k], x[:k], 10)",
        "total += np.histogram(x[:k], 10, (-9, 9))[0]",
        "total += np.convolve(x[: k + 1], [1, 2, 3]).sum()",
        "total += np.add.reduceat(x[: k + 1], labels[:k] * 0).sum()",
    ],
)
def test_on_slices_that_grow_in_a_loop(term):
    lines = ["def f(x, labels):", "total = np.zeros(10)", "for k in range(len(x)):", f"    {term}", "return total"]
    function, args = define("\n    ".join(lines)), (grid(40, dtype=float), INDEX[:40] % 10)
    assert_same(lw.jit(function)(*args), function(*args))


@pytest.mark.parametrize(
    ("dtype", "number", "fuses"),
    [("f4", 0.1, False), ("f4", 1, True), (">f4", 1e9, True), ("u1", 300, True), ("i4", 0.6, False)],
)
def test_each_step_rounds_as_in_numpy(dtype, number, fuses):
    traced = agree(lambda x: np.add.at(x, INDEX[:999], number), lambda: (grid(99, dtype=dtype),), strict=False)
    assert bool(traced.trace.fallbacks) != fuses


def test_a_range_whose_ends_have_no_common_type_raises_as_in_numpy():
    def counts(x):
        return np.histogram(x, 10, (-4, x.max()))

    for function in (counts, lw.jit(counts)):
        with pytest.raises(OverflowError, match="-4"):
            function(np.arange(200, dtype=np.uint8))
