import numpy as np

import lanewise as lw
from tests.processes import resident_bytes


def test_each_call_gets_new_arrays_of_its_own():
    make = lw.jit(lambda x: (np.zeros(3), np.zeros(5000), np.arange(3), np.array([0, 1]), x + 1), strict=True)
    for _ in range(3):
        for result in make(np.zeros(4))[:4]:
            assert result[0] == 0
            result[0] = 9


def test_work_on_small_new_arrays_is_done_once():
    @lw.jit(strict=True)
    def transform(points):
        matrix = np.eye(3)
        matrix[0, 1] = 0.5
        return points @ np.linalg.inv(matrix)

    points = np.arange(3000.0).reshape(-1, 3)
    np.testing.assert_array_equal(transform(points), points @ [[1, -0.5, 0], [0, 1, 0], [0, 0, 1]])
    assert transform.explain(points).replayed


def test_a_vast_array_of_zeros_takes_memory_only_where_it_is_written():
    @lw.jit(strict=True)
    def embed(row):
        canvas = np.zeros((1 << 16, len(row)))
        canvas[5] = 2 * row
        return canvas

    before = resident_bytes()
    first, second = embed(np.ones(2048)), embed(np.full(2048, 3.0))
    assert (first[4:7, 0].tolist(), second[4:7, 0].tolist()) == ([0, 2, 0], [0, 6, 0])
    assert resident_bytes() - before < first.nbytes / 4
