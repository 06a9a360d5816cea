import math

import numpy as np
import pytest

import lanewise as lw
from lanewise import ir, targets
from lanewise.passes import compile_program
from lanewise.passes.split import LARGEST_CHUNK
from tests.passes.plans import count, launches, nests, normal


def streams(nest):
    return {node.attr.stream for node in nest.nodes if node.op in ("load", "store") and not node.attr.is_parameter}


def test_colour_channels_are_unrolled_and_share_their_loads():
    (nest,) = nests(lambda image: (image * np.float32([1, 2, 3])).sum(-1), normal(100, 100, 3))
    assert len(nest.loops) == 1
    assert [stream.lane_step for stream in streams(nest)].count(12) == 1


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(300, 200), (37, 1001), (5000, 10)])
def test_a_transposed_operand_goes_through_blocks(shape, dtype):
    (nest,) = nests(lambda x: x.T.copy(), normal(*shape, dtype=dtype))
    assert [stream.is_transposed for stream in streams(nest)].count(True) == 1


def test_a_tile_of_rows_stays_near_the_size_of_a_cache():
    (launch,) = launches(lambda x: x / x.sum(-1, keepdims=True), np.abs(normal(1024, 4096)))
    assert launch.traffic / launch.tasks <= 256 << 10


def test_a_full_reduction_is_shared_out():
    partial, final = launches(lambda x: x.max(), normal(1 << 20))
    assert (partial.tasks > 8, final.tasks) == (True, 1)


SUMS = [
    ((3_000_000,), None),
    ((1_000_000, 3), 0),
    ((300_000, 20), 0),
    ((40, 70_000), 1),
    ((2000, 30, 50), (0, 2)),
    ((2000, 30, 50), (0, 1)),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("shape", "axis"), SUMS)
def test_a_sum_is_accurate_at_any_length(shape, axis, dtype):
    """Adding 0.1 again and again rounds the same way each time, so errors pile up instead of cancelling."""
    got = lw.sum(np.full(shape, 0.1, dtype), axis)
    exact = np.longdouble(dtype(0.1)) * (math.prod(shape) // np.size(got))
    assert np.abs(got - exact).max() <= 32 * np.finfo(dtype).eps / 2 * exact


@pytest.mark.parametrize(("shape", "axis"), SUMS)
def test_a_sum_has_the_same_bits_on_any_number_of_threads(shape, axis):
    x, before, results = normal(*shape), lw.get_num_threads(), set()
    try:
        for threads in (1, 2, 5):
            lw.set_num_threads(threads)
            results.add(lw.sum(x, axis).tobytes())
    finally:
        lw.set_num_threads(before)
    assert len(results) == 1


@pytest.mark.parametrize("axis", [0, 1])
def test_a_compensated_sum_keeps_infinities(axis):
    x = np.ones((3000, 3000), np.float32)
    x[1, 1], x[2, 2], x[2, 2999], x[2999, 2] = np.inf, np.inf, -np.inf, -np.inf
    np.testing.assert_array_equal(lw.sum(x, axis)[:3], [3000, np.inf, np.nan])


def test_only_fast_precision_contracts_and_takes_reciprocals():
    def function(x, y):
        return (x * y + x) / 3

    for precision in ("accurate", "fast"):
        (kernel,) = lw.jit(function, precision=precision).explain(normal(999), normal(999)).kernels
        assert ("llvm.fma" in kernel.llvm) == (precision == "fast" and kernel.target.has_fma)
    assert count("divide", nests(function, normal(999), normal(999), precision="fast")) == 1


@pytest.mark.parametrize("divisor", [1e-42, 3e38, 0.0, np.inf, 7.0])
def test_fast_division_by_an_extreme_number(divisor):
    x = np.float32([0, 1e-41, 1, 3e38, -np.inf, np.nan] * 20)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            lw.jit(lambda x: x / divisor, precision="fast")(x), x / divisor, rtol=3e-7, atol=1e-44
        )


@pytest.mark.parametrize("share", [0, 0.002, 0.5, 1])
def test_costly_work_on_a_selection_is_skipped_where_nothing_is_selected(share):
    def patch(x, chosen):
        x[chosen] = np.tanh(np.exp(x[chosen])) ** 1.7

    args = normal(5000), np.random.default_rng(0).random(5000) < share
    assert launches(patch, *args)

    def skips(function, *args):
        """The tests of a whole vector, but for those that lead to a math function's rare path."""
        text = lw.jit(function).explain(*args).kernels[0].llvm
        return text.count("call i1 @llvm.vector.reduce.or") - text.count('"branch_weights", i32 1,')

    assert skips(patch, *args) > 0
    assert skips(lambda x: x**1.7, args[0]) == 0


def test_a_scatter_of_rows_or_columns_takes_whole_vectors():
    def columns(x):
        x[:, [4, 1, 4]] = x[:, :3] * 2

    def rows(x, chosen):
        x[chosen] = x[:100] * 2

    chosen = np.random.default_rng(0).integers(0, 3000, 100)
    for function, args, step in ((columns, [normal(3000, 6)], None), (rows, [normal(3000, 40), chosen], 4)):
        (scatter,) = (nest for nest in nests(function, *args) if nest.scatters)
        assert (scatter.stores[0].attr.stream.lane_step, scatter.is_short) == (step, False)


def test_a_huge_reduction_has_tasks_short_enough_for_ctrl_c():
    x = ir.placeholder(np.dtype("f4"), (10**6, 10**6), (4, 4))
    plan = compile_program(ir.Program((x,), (ir.reduce("add", x, (0, 1)),)), targets.host(), "accurate")
    assert plan.steps[0].tasks >= 10**12 // LARGEST_CHUNK


def test_a_vector_gathers_from_one_row_and_not_from_many():
    *_, last = nests(lambda x: lw.resize(x, (224, 224), mode="cubic"), normal(3, 480, 640))
    gathers = [node for node in last.nodes if node.op == "load" and node.args]
    assert [node.attr.stream.lane_step for node in gathers] == [0] * 4


def test_a_gather_from_a_large_temporary_keeps_its_tiles():
    *_, last = launches(lambda x: lw.resize(x, (256, 512)).max(1), normal(32, 4, 16, 32))
    assert last.tasks > 32
