"""`gpu` runs a test on the simulator, and with each library that finds a real GPU. `simulated` is the first alone."""

import contextlib
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

from lanewise.interop.cuda import device
from lanewise.interop.twins import TWINS
from lanewise.ir import dtypes
from lanewise.runtime.cuda import driver, plan


class Gpu(NamedTuple):
    array_type: type
    put: Callable
    get: Callable
    address: Callable


def forget_devices():
    forget_kernels()
    driver.device.cache_clear()
    device.gpu.cache_clear()


def forget_kernels():
    for cached in (plan.bind, plan._load):
        cached.cache_clear()
    TWINS.clear()


@contextlib.contextmanager
def simulation():
    """Gives the fake CuPy, whose `driver` is the fake driver."""
    pytest.importorskip("cuda.bindings.driver")
    from tests.gpu.fake_cupy import FakeCuPy
    from tests.gpu.fake_driver import FakeDriver

    with pytest.MonkeyPatch.context() as monkeypatch:
        forget_devices()
        cupy = FakeCuPy(FakeDriver(monkeypatch))
        monkeypatch.setitem(sys.modules, "cupy", cupy)
        try:
            yield cupy
            cupy.driver.wait_for_all()
        finally:
            cupy.driver.streams.clear()
            forget_devices()
        assert not cupy.driver.contexts


@pytest.fixture
def simulated():
    with simulation() as cupy:
        yield cupy


def with_cupy(cupy):
    return Gpu(cupy.ndarray, cupy.asarray, cupy.asnumpy, lambda array: array.data.ptr)


def with_torch(torch):
    def put(x):
        bits = torch.from_numpy(x.copy().view(dtypes.signed_like(x.dtype)))
        return bits.cuda().view(getattr(torch, x.dtype.name))

    def get(tensor):
        dtype = np.dtype(str(tensor.dtype).removeprefix("torch."))
        return tensor.view(getattr(torch, dtypes.signed_like(dtype).name)).cpu().numpy().view(dtype)

    return Gpu(torch.Tensor, put, get, torch.Tensor.data_ptr)


@pytest.fixture(params=["simulated", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("torch", "cupy"))])
def gpu(request):
    if request.param == "simulated":
        return with_cupy(request.getfixturevalue("simulated"))
    library = pytest.importorskip(request.param)
    if not library.cuda.is_available():
        pytest.skip("needs a GPU")
    return {"torch": with_torch, "cupy": with_cupy}[request.param](library)
