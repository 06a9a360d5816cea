import numpy as np
import pytest

from lanewise.ir import Affine, dtypes
from lanewise.ir.stage import Access, Footprint
from lanewise.passes.overlap import are_disjoint, are_separated
from tests.passes.plans import launches, nests, normal


def test_writing_a_row_costs_a_row():
    def swap(x):
        first = x[0].copy()
        x[0] = x[7] * 2
        x[7] = first

    x = normal(1000, 500)
    assert sum(launch.traffic for launch in launches(swap, x)) <= 6 * x[0].nbytes + 8


def test_columns_that_trade_places_need_no_copy():
    def swap(boxes):
        boxes[:, 0], boxes[:, 2] = boxes[:, 2] + 1, boxes[:, 0] + 1

    assert len(nests(swap, normal(5000, 4))) == 1


@pytest.mark.parametrize("length", [50, 400_000])
def test_an_update_that_overlaps_what_it_reads(length):
    def shift(x):
        x[1:-1] = x[2:] - x[:-2]
        x[::-1] += x

    assert launches(shift, normal(length))


def bytes_touched(footprint):
    (offset, steps), itemsize = footprint.access.address, footprint.access.dtype.itemsize
    starts = offset + np.tensordot(steps, np.indices(footprint.extents), 1)
    return starts[..., None] + np.arange(itemsize)


def random_footprint(rng, extent):
    steps = rng.choice([0, 1, 2, 4, 8, -8, 12, 24, 48, 96], 3).tolist()
    extents = (extent, *rng.integers(1, 4, 2).tolist())
    access = Access(None, Affine(int(rng.integers(0, 30)), tuple(steps)), rng.choice([dtypes.INT8, dtypes.INT32]))
    return Footprint(access, extents, False)


def test_what_overlap_analysis_rules_out_never_happens():
    rng, disjoint, separated = np.random.default_rng(0), 0, 0
    for _ in range(20_000):
        a, b = (random_footprint(rng, 3) for _ in range(2))
        if are_disjoint(a, b):
            disjoint += 1
            assert not np.intersect1d(bytes_touched(a), bytes_touched(b)).size, (a, b)
        if a != b and are_separated(a, 0, b, 0):
            separated += 1
            for row in range(3):
                assert not np.intersect1d(bytes_touched(a)[row], np.delete(bytes_touched(b), row, 0)).size, (a, b)
    assert min(disjoint, separated) > 100
