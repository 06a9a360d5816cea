import pytest

import lanewise as lw
from tests.gpu.fixtures import with_cupy

torch = pytest.importorskip("torch")


def test_both_sides_of_each_workload_do_the_same(simulated):
    from benchmarks.gpu import WORKLOADS, assert_agree

    gpu = with_cupy(simulated)

    def put(tensor):
        return gpu.put(tensor.view(torch.uint8).numpy().view(str(tensor.dtype).removeprefix("torch.")))

    def get(array):
        x = gpu.get(array)
        return torch.frombuffer(bytearray(x.tobytes()), dtype=getattr(torch, x.dtype.name)).reshape(x.shape)

    for workload in WORKLOADS.values():
        inputs = workload.inputs(3, "cpu")
        result = lw.jit(workload.ours)(*map(put, inputs))
        got = tuple(map(get, result)) if isinstance(result, tuple) else get(result)
        assert_agree(got, (workload.theirs or workload.ours)(*inputs))
