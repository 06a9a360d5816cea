"""What we ask of PyTorch, checked against the real one on its CPU tensors."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.array.layout import Layout
from lanewise.interop import dlpack
from lanewise.interop.cuda.libraries import Torch, home_of
from lanewise.ir import dtypes

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", dtypes.REAL, ids=str)
def test_dlpack_gives_the_layout(dtype):
    tensor = torch.empty(4, 6, dtype=getattr(torch, dtype.name))[1:, ::2].T
    wanted = Layout(0, (3, 3), (2 * dtype.itemsize, 6 * dtype.itemsize), dtype)
    assert dlpack.locate(tensor, -1) == (1, tensor.data_ptr(), wanted)
    assert home_of(tensor) is None


def test_views():
    tensor = torch.arange(12, dtype=torch.int32)[2:]
    assert Torch().view(tensor, Layout(8, (2, 2), (4, 12), dtypes.INT32)).tolist() == [[4, 7], [5, 8]]
    halves = Torch().view(tensor, Layout(4, (3,), (2,), dtypes.INT16))
    assert halves.tolist() == np.int32([3, 4]).view(np.int16)[:3].tolist()
    assert halves.data_ptr() == tensor.data_ptr() + 4


def test_a_gradient_is_never_cut_silently():
    weight = torch.ones(3, requires_grad=True)
    with pytest.raises(TypeError, match="requires a gradient"):
        Torch().exportable(weight)
    with torch.no_grad():
        assert dlpack.locate(Torch().exportable(weight)).address == weight.data_ptr()


def test_autograd_hears_of_a_write():
    saved = torch.ones(3)
    loss = (torch.ones(3, requires_grad=True) * saved).sum()
    Torch().note_write(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_kernel_waits_for_earlier_work_on_the_current_stream():
    x, function = torch.zeros(1 << 24, device="cuda"), lw.jit(lambda x: x + 1)
    function(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(200):
            x += 1
        assert (function(x) == 201).all()
