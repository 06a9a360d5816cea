"""The disk cache and the linker."""

import ctypes
import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from llvmlite import binding

import lanewise as lw
from lanewise import runtime, targets
from lanewise.runtime import disk_cache, loader
from lanewise.runtime._native import cpu_features
from lanewise.targets import x86
from tests.marks import needs, needs_file_modes, needs_file_size_limit
from tests.runtime.handwritten import Host, module


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def load(factor=5, target=Host):
    """How many kernels are compiled, and how many come from disk. The code is dropped at once."""
    before = lw.stats()
    loader.load_module(module(factor), target)
    return lw.stats().kernels_compiled - before.kernels_compiled, lw.stats().kernels_loaded - before.kernels_loaded


def test_code_comes_from_memory_then_disk_then_llvm(cache):
    assert [load(), load(), load(6)] == [(1, 0), (0, 1), (1, 0)]
    held = loader.load_module(module(5), Host)
    assert load() == (0, 0)
    del held
    assert load(target=targets.host()) == (1, 0)


@needs_file_size_limit
def test_a_full_disk_leaves_nothing(cache):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        disk_cache.write(disk_cache.key_of("kernel"), bytes(1000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((cache / "kernels").iterdir())


def test_a_failed_rename_leaves_nothing(cache):
    key = disk_cache.key_of("kernel")
    (obstacle := cache / "kernels" / f"{key}.kernel").mkdir(parents=True)
    disk_cache.write(key, bytes(1000))
    assert list((cache / "kernels").iterdir()) == [obstacle]


@needs_file_modes
def test_the_cache_is_private(cache):
    load()
    assert [path.stat().st_mode & 0o077 for path in (cache, *cache.rglob("*"))] == [0, 0, 0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda path, other: path.write_bytes(b""),
        lambda path, other: path.write_bytes(path.read_bytes()[:-9]),
        lambda path, other: path.write_bytes(path.read_bytes().replace(b"ELF", b"ELG")),
        lambda path, other: path.write_bytes(other.read_bytes()),
        pytest.param(lambda path, other: path.chmod(0o666), marks=needs_file_modes),
    ],
    ids=["empty", "cut", "changed", "another kernel's", "writable by others"],
)
def test_a_damaged_entry_costs_one_compile(cache, damage):
    load(6)
    (other,) = cache.rglob("*.kernel")
    load()
    (path,) = set(cache.rglob("*.kernel")) - {other}
    damage(path, other)
    assert [load(), load()] == [(1, 0), (0, 1)]


def test_a_cache_that_cannot_be_made_costs_compiles(cache):
    cache.write_text("a file in the folder's place")
    assert [load(), load()] == [(1, 0), (1, 0)]


def test_a_read_only_cache_is_still_read(cache, monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError

    load()
    for name in ("mkdir", "open", "utime", "replace"):  # permissions would not stop the superuser
        monkeypatch.setattr(os, name, refuse)
    assert [load(), load(6), load(6)] == [(0, 1), (1, 0), (1, 0)]


def test_readers_never_see_half_an_entry(cache):
    key, versions = disk_cache.key_of("contended"), [bytes([k]) * 100_000 for k in range(4)]
    disk_cache.write(key, versions[0])

    def write_and_read(code):
        disk_cache.write(key, code)
        return disk_cache.read(key)

    misses = {None} if sys.platform == "win32" else set()  # Windows does not open a file that is being renamed
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, versions * 50)) - misses <= set(versions)
    assert disk_cache.read(key) in versions
    assert len(list(cache.rglob("*.kernel"))) == 1


def test_the_least_recently_used_entries_go_first(cache, monkeypatch):
    keys = [f"{k:064x}" for k in range(1, 6)]
    for age, key in enumerate(keys):
        disk_cache.write(key, bytes(968))
        os.utime(cache / "kernels" / f"{key}.kernel", (age, age))
    disk_cache.read(keys[0])
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 3000)
    disk_cache.write(f"{64:064x}", bytes(968))
    assert [disk_cache.read(key) is not None for key in keys] == [True, False, False, False, True]


def test_too_many_live_kernels_raise(cache, monkeypatch):
    gc.collect()
    monkeypatch.setattr(loader, "MOST_LIVE_KERNELS", len(loader._live) + 1)
    held = loader.load_module(module(7), Host)
    with pytest.raises(MemoryError, match="kernels are in use"):
        load()
    del held
    assert load() == (1, 0)


@pytest.mark.parametrize("text", ["not IR", module().replace("[%begin, %entry], ", "")])
def test_bad_ir_raises(text):
    with pytest.raises(RuntimeError):
        runtime.emit_object(text, Host)


@pytest.mark.parametrize(("name", "machine"), [("aarch64", 183), ("x86-64-v2", 62)])
def test_emits_objects_for_other_targets(name, machine):
    assert runtime.emit_object(module(), targets.named(name))[18] == machine


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (module().replace("private constant i64 3", "private global i64 3"), "has a variable"),
        ("declare void @other()\ndefine void @kernel() nounwind { call void @other() ret void }", "uses `other`"),
    ],
)
def test_a_kernel_that_is_not_whole_is_refused(cache, text, message):
    with pytest.raises(RuntimeError, match=message):
        loader.load_module(text, Host)


def test_a_kernel_may_call_the_c_library(cache):
    text = """
        define ptr @kernel(ptr %to, i64 %count) nounwind {
          call void @llvm.memset.p0.i64(ptr %to, i8 7, i64 %count, i1 false)
          ret ptr %to
        }"""
    code, memory = loader.load_module(text, Host), ctypes.create_string_buffer(5)
    ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(code.address)(memory, 3)
    assert list(memory.raw) == [7, 7, 7, 0, 0]


@needs(targets.host().architecture == "x86_64", "an x86-64 CPU, since on Arm there are no features to detect")
def test_the_cpu_has_the_features_that_llvm_finds():
    ours, theirs = cpu_features(), binding.get_host_cpu_features()
    assert ours == {name: theirs[name] for name in ours}
    assert x86.supported(ours) == x86.supported(theirs)
