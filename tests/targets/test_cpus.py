"""Every CPU target gives the host's bits, sums included, from objects that need no library."""

import functools
from dataclasses import dataclass

import pytest

from lanewise import targets
from lanewise.ir import dtypes
from lanewise.targets.cpu import Cpu
from tests.targets.cases import FAMILIES, family_case, random_case, schedule_cases
from tests.targets.standalone import Standalone

QUICK_TYPES = {"aarch64": ("float32", "float64", "float16", "int8")}
"""The rest are slow. The other tests run every type on the host's own target."""


@functools.cache
def operator_cases(dtype):
    cases = [family_case(*key) for key in FAMILIES if key[1] == dtype]
    return cases, [case.run() for case in cases]


def assert_as_on_host(name, cases, wanted, folder):
    program = Standalone(cases, targets.named(name), folder)
    assert program.undefined_symbols() == []
    if name == "x86-64-v4" and name not in targets.runnable():
        pytest.skip("QEMU has no AVX-512")
    for case, got, expected in zip(cases, program.run(), wanted, strict=True):
        case.assert_same_bits(got, expected)


def every_target_and_type():
    for name in targets.NAMES:
        for dtype in dtypes.ALL:
            is_quick = dtype.name in QUICK_TYPES.get(name, ["float32"])
            yield pytest.param(name, dtype, id=f"{name}-{dtype}", marks=() if is_quick else pytest.mark.slow)


@pytest.mark.parametrize(("name", "dtype"), list(every_target_and_type()))
def test_every_operator(name, dtype, tmp_path):
    assert_as_on_host(name, *operator_cases(dtype), tmp_path)


@pytest.mark.parametrize("name", targets.NAMES)
def test_every_schedule(name, tmp_path):
    cases = schedule_cases().values()
    assert_as_on_host(name, cases, [case.run() for case in cases], tmp_path)


@pytest.mark.parametrize("seeds", [range(30), pytest.param(range(30, 600), marks=pytest.mark.slow)], ids=str)
def test_random_programs_on_the_other_architecture(seeds, tmp_path):
    cases = [random_case(seed) for seed in seeds]
    name = "x86-64-v3" if "aarch64" in targets.runnable() else "aarch64"
    assert_as_on_host(name, cases, [case.run() for case in cases], tmp_path)


@dataclass(frozen=True)
class SixteenLanes(Cpu):
    """The loops and masks of AVX-512, in generic IR that LLVM compiles for any CPU."""

    instructions = frozenset()
    has_mask_registers = True
    free_registers = 32

    @property
    def has_fma(self):
        return targets.host().has_fma

    def can_mask(self, itemsize):
        return True


def test_the_schedules_of_avx512_on_this_cpu():
    host = targets.host()
    wide = SixteenLanes("sixteen lanes", host.triple, host.cpu, host.features, 64, host.attributes, host.support)
    for case in schedule_cases().values():
        case.assert_same_bits(case.run(wide), case.run())


def test_a_target_that_this_cpu_cannot_run_is_refused(monkeypatch):
    name = next(name for name in targets.NAMES if name not in targets.runnable())
    monkeypatch.setenv("LANEWISE_TARGET", name)
    with pytest.raises(RuntimeError, match=f"LANEWISE_TARGET is {name}, but this CPU runs only"):
        schedule_cases()["element-wise"].run()


def test_an_unknown_target_is_refused(monkeypatch):
    monkeypatch.setenv("LANEWISE_TARGET", "x86-64-v9")
    with pytest.raises(ValueError, match=r"unknown target 'x86-64-v9'; the targets are .*aarch64"):
        schedule_cases()["element-wise"].run()


@pytest.mark.parametrize("name", targets.runnable())
def test_the_environment_selects_a_target(name, monkeypatch):
    monkeypatch.setenv("LANEWISE_TARGET", name)
    assert targets.host().name == name
