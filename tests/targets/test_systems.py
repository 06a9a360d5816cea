"""Exported objects and the JIT's kernels follow each operating system's conventions."""

import dataclasses
import functools
import re
import subprocess

import numpy as np
import pytest

import lanewise as lw
from lanewise import runtime, targets
from lanewise.runtime import elf
from lanewise.targets import systems
from tests.marks import needs_linux
from tests.targets import foreign
from tests.targets.cases import schedule_cases
from tests.targets.standalone import Standalone

CPUS = {"x86_64": "x86-64-v3", "aarch64": "aarch64"}
OBJECTS = [(CPUS[architecture], system) for system, abis in systems.OBJECTS.items() for architecture in abis]
KERNELS = [(CPUS[architecture], system) for system, abis in systems.KERNELS.items() for architecture in abis]
PART = 1 << 16
"""The bytes of the C program's memory that each array has."""
START = f"""
#include "mixed.h"
#define PART(number) (void *)(memory + number * {PART})
int start(char *memory) {{
    int64_t size = mixed_workspace_size(37, 50);
    return size > {PART} || mixed_run(37, 50, PART(0), PART(1), PART(2), PART(3), PART(4), PART(5), PART(6), size);
}}
"""


def mixed(x, halves):
    """Has tables, a rare branch, float16, a loop, a scatter, and more arguments than any system has registers for."""
    y = np.exp(np.sin(x * 1e6)) - x.mean(axis=0)
    for _ in range(x.shape[1]):
        y = y * 0.5 + x
    return y, (halves * x).astype(np.float16), np.zeros_like(x), np.bincount(np.argmax(x, axis=0) % 4, minlength=4)


@functools.cache
def mixed_graph():
    graph = lw.Graph()
    x, halves = graph.input("x", ("n", "m"), "float64"), graph.input("halves", ("m",), "float16")
    for number, result in enumerate(lw.jit(mixed)(x, halves)):
        graph.output(f"y{number}", result)
    return graph.compile()


@needs_linux
@pytest.mark.parametrize(("cpu", "system"), [*OBJECTS, ("x86-64-v2", "windows")])
def test_an_object_links_with_no_library_and_gives_the_bits_of_python(cpu, system, tmp_path):
    target = targets.for_export(f"{cpu}-{system}")
    code, _ = mixed_graph().export(tmp_path, "mixed", target.name)
    (tmp_path / "start.c").write_text(START)
    compiler = "cc", "-target", foreign.zig_target(target.architecture, system), "-ffreestanding", "-nostdlib", "-O1"
    options = "-fno-stack-protector", "-Wall", "-Wextra", "-c", "start.c", "-o", "start.o"
    foreign.zig(*compiler, *options, folder=tmp_path)
    image, entry = foreign.link(target.architecture, system, ["start.o", code], tmp_path)

    x = np.random.default_rng(0).normal(size=(37, 50))
    inputs = {"x": x, "halves": x[0].astype(np.float16)}
    memory = b"".join(array.tobytes().ljust(PART) for array in inputs.values()).ljust(7 * PART)
    parts = foreign.run(target, image, entry, memory, tmp_path).reshape(-1, PART)
    for part, wanted in zip(parts[2:6], mixed_graph().run(inputs).values(), strict=True):
        assert part[: wanted.nbytes].tobytes() == wanted.tobytes()


def large_frame(target):
    """A function that writes only to the far end of its frame."""
    return f"""
define i32 @start(ptr %memory) #0 {{
  %frame = alloca [300000 x i8], align 64
  store volatile i8 7, ptr %frame
  %kept = load volatile i8, ptr %frame
  store i8 %kept, ptr %memory
  ret i32 0
}}
{target.support}
attributes #0 = {{ nounwind {target.attributes} }}"""


def run_large_kernel(target, folder):
    image, entry = elf.image_of(runtime.emit_object(large_frame(target), target), "start")
    return foreign.run(target, image, entry, b"\0", folder).tolist()


@pytest.mark.parametrize(("cpu", "system"), KERNELS)
def test_a_kernel_probes_each_page_of_a_large_frame(cpu, system, tmp_path):
    assert run_large_kernel(targets.named(cpu, system), tmp_path) == [7]


def test_a_frame_without_probes_would_be_noticed(tmp_path):
    with pytest.raises(subprocess.CalledProcessError, match="exit status 99"):
        run_large_kernel(dataclasses.replace(targets.named("aarch64", "linux"), attributes=""), tmp_path)


@pytest.mark.parametrize(("cpu", "system"), OBJECTS)
def test_an_object_probes_each_page_of_a_large_frame(cpu, system, tmp_path):
    target = targets.for_export(f"{cpu}-{system}")
    (tmp_path / "large.o").write_bytes(runtime.emit_object(runtime.link([large_frame(target)], ["start"]), target))
    image, entry = foreign.link(target.architecture, system, ["large.o"], tmp_path)
    assert foreign.run(target, image, entry, b"\0", tmp_path).tolist() == [7]


@pytest.mark.parametrize("system", systems.OBJECTS)
def test_only_linux_leaves_x18_and_x29_to_us(system):
    loads = [f"%x{k} = load volatile i64, ptr %memory" for k in range(40)]
    stores = [f"store volatile i64 %x{k}, ptr %memory" for k in range(40)]
    function = "\n".join(["define void @crowded(ptr %memory) #0 {", *loads, *stores, "ret void", "}"])
    kernels = [targets.named("aarch64", system)] if system in systems.KERNELS else []
    for target in (targets.for_export(f"aarch64-{system}"), *kernels):
        assembly = runtime.emit_assembly(f"{function}\nattributes #0 = {{ nounwind {target.attributes} }}", target)
        assert {*re.findall(r"ldr\s+(x18|x29), \[x0\]", assembly)} == ({"x18", "x29"} if system == "linux" else set())


@pytest.mark.parametrize(("cpu", "system"), [("aarch64", "macos"), ("x86-64-v3", "windows")])
def test_kernels_of_other_systems_pass_through_our_linker_and_run(cpu, system, tmp_path):
    """The other systems' kernels are those of Linux, or those of macOS on Arm."""
    cases = schedule_cases().values()
    for case, got in zip(cases, Standalone(cases, targets.named(cpu, system), tmp_path).run(), strict=True):
        case.assert_same_bits(got, case.run())


@pytest.mark.parametrize(("name", "version"), [("aarch64-macos", "macos, 11, 0"), ("aarch64-ios", "ios, 12, 0")])
def test_apples_objects_state_the_oldest_system(name, version):
    assert f".build_version {version}" in runtime.emit_assembly("", targets.for_export(name))


def test_a_cpu_alone_means_this_system():
    assert targets.for_export("aarch64") == targets.for_export(f"aarch64-{systems.HOST}")
    assert targets.for_export(None).name == f"{targets.host().name}-{systems.HOST}"


@pytest.mark.parametrize("name", ["x86-64-v3-ios", "arm64-macos", "windows", ""])
def test_an_unknown_name_gets_the_list(name):
    with pytest.raises(ValueError, match=rf"unknown target {name!r}.* aarch64-android.* x86-64-v3-windows"):
        targets.for_export(name)
