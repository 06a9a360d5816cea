"""The calls of the driver: their statuses, their form, and what they leave loaded."""

import gc
import sys

import numpy as np
import pytest

import lanewise as lw
from lanewise import ir
from lanewise.runtime import cuda
from tests.gpu.fixtures import forget_devices, forget_kernels, with_cupy
from tests.gpu.plans import run_on_gpu
from tests.targets.cases import case_of, schedule_cases

real = pytest.importorskip("cuda.bindings.driver")

CALLS = """cuInit cuDeviceGet cuDeviceGetAttribute cuDevicePrimaryCtxRetain cuCtxPushCurrent cuModuleLoadData
    cuModuleGetFunction cuCtxPopCurrent cuMemcpyHtoDAsync cuLaunchKernel cuMemcpyDtoHAsync cuStreamSynchronize"""


def run(simulated):
    return run_on_gpu(schedule_cases()["gather"], with_cupy(simulated))


def test_these_are_all_the_calls(simulated):
    run(simulated)
    assert {name for name, _ in simulated.driver.calls} == set(CALLS.split())


@pytest.mark.parametrize("name", CALLS.split())
def test_every_status_is_checked(simulated, name):
    simulated.driver.failures[name] = real.CUresult.CUDA_ERROR_UNKNOWN
    with pytest.raises(cuda.CudaError, match=f"{name} failed with CUDA_ERROR_UNKNOWN"):
        run(simulated)
    if name == "cuCtxPopCurrent":  # after any other failure, the fixture finds the caller's context restored
        simulated.driver.contexts.pop()


@pytest.mark.parametrize(
    ("status", "kind", "message"),
    [
        ("OUT_OF_MEMORY", MemoryError, "cuModuleLoadData"),
        ("UNSUPPORTED_PTX_VERSION", RuntimeError, r"CUDA 12\.1 or later"),
    ],
)
def test_failures_that_a_user_can_mend(simulated, status, kind, message):
    simulated.driver.failures["cuModuleLoadData"] = getattr(real.CUresult, f"CUDA_ERROR_{status}")
    with pytest.raises(kind, match=message):
        lw.exp(simulated.asarray(np.ones(3)))
    assert simulated.asnumpy(lw.exp(simulated.asarray(np.zeros(3)))).tolist() == [1, 1, 1]


def test_nvidias_bindings_take_our_arguments(simulated):
    """They convert the arguments before they look for the driver, so with none a wrong one raises another error."""
    not_found = pytest.importorskip("cuda.pathfinder").DynamicLibNotFoundError
    try:
        real.cuDriverGetVersion()
        pytest.skip("a real driver would follow the fake one's handles")
    except not_found:
        run(simulated)
    forget_kernels()
    gc.collect()
    lw.exp(simulated.asarray(np.ones(3)))
    for name, args in dict(simulated.driver.calls).items():
        with pytest.raises(not_found):
            getattr(real, name)(*args)
    with pytest.raises(TypeError):
        real.cuMemcpyHtoDAsync(0, "no buffer", 1, 1)


def test_a_kernel_is_loaded_once_for_all_sizes_and_unloaded_at_last(simulated):
    for size in (100, 5000):
        lw.tanh(simulated.asarray(np.ones(size)))
    assert len(simulated.driver.modules) == 1
    forget_kernels()
    gc.collect()
    assert not simulated.driver.made("cuCtxSynchronize"), "the collector may run while a graph is captured"
    lw.exp(simulated.asarray(np.ones(3)))
    assert [module is None for module in simulated.driver.modules] == [True, False]


def test_ptx_is_kept_on_disk(simulated):
    run(simulated)
    forget_devices()
    before = lw.stats()
    run(simulated)
    assert (lw.stats().kernels_compiled, lw.stats().kernels_loaded) == (
        before.kernels_compiled,
        before.kernels_loaded + 1,
    )


def test_the_ptx_suits_the_gpu(simulated):
    simulated.driver.capability = (7, 5)
    run(simulated)
    assert b".target sm_75" in simulated.driver.modules[0][1]


def test_elements_that_are_not_aligned_are_refused_before_any_launch(simulated):
    x = simulated.asarray(np.zeros(41, np.uint8))
    for function, array in ((lambda x: x[1:].view(np.float32) + 1, x), (lambda x: x.view(np.float32) + 1, x[1:])):
        with pytest.raises(ValueError, match="elements of 4 bytes must lie at multiples of 4 bytes"):
            lw.jit(function)(array)
    assert not simulated.driver.made("cuLaunchKernel")


def test_a_plan_with_a_call_of_numpys_is_refused(simulated):
    case = case_of(lambda x: [("", ir.call(ir.HostFunction("sort", np.sort), [x], x.dtype, x.shape))], np.ones(3))
    with pytest.raises(NotImplementedError, match="sort runs in NumPy"):
        run_on_gpu(case, with_cupy(simulated))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with pytest.raises(ImportError, match=r"lanewise\[cuda\]"):
        cuda.Device(0)
