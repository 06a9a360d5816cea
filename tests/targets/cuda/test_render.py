"""The LLVM IR for a GPU means what the simulator takes the thread's program to mean: it is run on this CPU."""

import ctypes
import mmap
import re
from pathlib import Path

import numpy as np
import pytest

from lanewise import runtime, targets
from lanewise.ir import dtypes
from lanewise.targets.cuda.render import render
from tests.gpu.fixtures import with_cupy
from tests.gpu.plans import run_on_gpu
from tests.gpu.simulated_memory import SimulatedMemory
from tests.targets.cases import every_family, family_case, schedule_cases
from tests.targets.standalone import tool

QUICK = [("trigonometry", dtypes.FLOAT32), ("conversions", dtypes.FLOAT16)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fibers")
    if not targets.host().has_fma:
        pytest.skip("the IR uses FMA and float16 instructions")
    tool("cc", "-O1", "-fPIC", "-c", Path(__file__).with_name("fibers.c"), folder=folder)
    return folder


def for_this_cpu(program):
    text = re.sub(r"@llvm\.nvvm\.([\w.]+)", lambda name: "@" + name[1].replace(".", "_"), render(program, "kernel"))
    text = re.sub(r"ptx_kernel | addrspace\(\d\)", "", text).replace("addrspacecast", "bitcast")
    positions = range(program.argument_count)
    loads = "\n".join(f"%p{k} = getelementptr i64, ptr %all, i64 {k}\n%a{k} = load i64, ptr %p{k}" for k in positions)
    call = f"call void @kernel({', '.join(f'i64 %a{k}' for k in positions)})"
    return f"{text}define void @enter(ptr %all) {{\n{loads}\n{call}\nret void\n}}"


def assert_as_simulated(case, simulated, folder):
    def run(program, arguments, blocks, shared_bytes, memory):
        name = f"kernel{len(list(folder.iterdir()))}"
        (folder / f"{name}.o").write_bytes(runtime.emit_object(for_this_cpu(program), targets.host()))
        tool("cc", "-shared", f"{name}.o", "fibers.o", "-o", f"{name}.so", folder=folder)
        ctypes.CDLL(str(folder / f"{name}.so")).launch((ctypes.c_int64 * len(arguments))(*arguments), blocks)

    driver, contents = simulated.driver, np.frombuffer(mmap.mmap(-1, 1 << 26), np.uint8)
    driver.memory = SimulatedMemory(contents, contents.ctypes.data)
    wanted = run_on_gpu(case, with_cupy(simulated))
    driver.run = run
    case.assert_same_bits(run_on_gpu(case, with_cupy(simulated)), wanted)


@pytest.mark.parametrize("name", schedule_cases())
def test_every_schedule(name, simulated, folder):
    assert_as_simulated(schedule_cases()[name], simulated, folder)


@pytest.mark.parametrize(("family", "dtype"), every_family(QUICK))
def test_every_operator(family, dtype, simulated, folder):
    assert_as_simulated(family_case(family, dtype), simulated, folder)
