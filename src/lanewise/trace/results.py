"""Ends a call: stores into `out=`, computes the results, and describes the call so that it can be replayed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.ir import Array, Program
from lanewise.trace import evaluation
from lanewise.trace.layout import Layout, geometry
from lanewise.trace.lazy import LazyArray, LazyScalar
from lanewise.trace.operands import check_output, check_writable
from lanewise.trace.registry import lowers
from lanewise.trace.storage import Binding, Place, Storage
from lanewise.trace.tracer import Trace

__all__ = ["Place", "Recording", "check_out", "check_results", "finish", "store"]


class Recording(NamedTuple):
    """A call that was one program. It holds for arrays of the same layouts that coincide in the same way."""

    program: Program
    inputs: tuple[Place | Array, ...]
    """An array is a constant."""
    results: tuple[Place | None, ...]
    """None for a result that was not a lazy array."""
    written: tuple[int, ...]
    """The given arrays that are written. They must overlap no others but those that they are the same as."""
    same: tuple[tuple[int, int], ...]
    """The pairs of given arrays that had one address and layout."""


def check_out(trace: Trace, out: Any) -> tuple[Any, ...] | None:
    """Refuses what is wrong with `out=` whatever the results may be."""
    if out is None:
        return None
    outs = out if isinstance(out, tuple) else (out,)
    for each in outs:
        check_writable(trace.name, each)
    trace.memory.originals = {}
    return tuple(trace.capture(each) for each in outs)


def finish(trace: Trace, leaves: list[Any], outs: tuple[Any, ...] | None = None) -> tuple[list[Any], Recording | None]:
    """The results as real arrays, and the recording if there is one.

    With `outs` it empties `leaves`: a result that nothing else refers to is then computed straight into its `out`.
    """
    trace.check_strict()  # the function may have caught the error
    if outs is not None:
        try:
            check_results(trace.name, leaves, outs)
        except (TypeError, ValueError):
            trace.memory.undo()
            raise
        trace.memory.originals = None
        trace.call(store, outs, tuple(leaves))
        leaves.clear()
    results = leaves if outs is None else outs
    lazies = [x for x in results if isinstance(x, LazyArray) and x._trace is trace]
    for storage in [lazy._storage for lazy in lazies]:
        if storage.is_constant and not storage.is_exposed and trace.is_recording:
            storage.assign(storage.source)
    if trace.counts.evaluations:
        trace.cannot_repeat("a part of the work must be done before the rest")
    work = evaluation.batch(trace.memory.waiting())
    recording = None if trace.unrepeatable else _recording(trace, work, results)
    if work.fresh or work.written:
        trace.memory.run(work)
    trace.is_recording = False
    return [x.real_value() if isinstance(x, LazyArray) and x._trace is trace else x for x in results], recording


def check_results(name: str, leaves: Sequence[Any], outs: Sequence[Any]) -> None:
    if len(leaves) != len(outs):
        raise ValueError(f"{name}: out has {len(outs)} arrays, but there are {len(leaves)} results")
    for leaf, out in zip(leaves, outs, strict=True):
        dtype = np.result_type(leaf, out.dtype) if type(leaf) in (int, float) else geometry(leaf).dtype
        check_output(name, out, geometry(leaf).shape, dtype)


def store(outs: Sequence[Any], values: Sequence[Any]) -> None:
    """As if all the values were copied first."""
    for out, copy in zip(outs, [np.array(value) for value in values] if len(outs) > 1 else values, strict=True):
        out[...] = copy


@lowers(store)
def _store_lazily(trace: Trace, outs: tuple[Any, ...], values: tuple[Any, ...]) -> None:
    for out, node in zip(outs, [trace.read(value) for value in values], strict=True):
        trace.write(out, node)


def _recording(trace: Trace, work: evaluation.Batch, results: Any) -> Recording | None:
    outputs = {storage: position for position, storage in enumerate(work.fresh)}
    lazies = [x if isinstance(x, LazyArray) and x._trace is trace else None for x in results]
    if any(binding.place is None and not binding.is_constant for binding in work.bindings):
        trace.cannot_repeat("an array that is written overlaps one that is read")
    elif any(x is not None and x._storage.place is None and x._storage not in outputs for x in lazies):
        trace.cannot_repeat("a result was computed outside the kernels")
    if trace.unrepeatable:
        return None
    return Recording(
        work.program,
        tuple(map(_input, work.bindings)),
        tuple(None if x is None else _result(trace, x, outputs) for x in lazies),
        tuple(storage.place.position for storage in work.written if storage.place is not None),
        tuple(trace.same),
    )


def _input(binding: Binding) -> Place | Array:
    place, array = binding.place, binding.array
    if place is None:
        return array
    offset = 0 if place.layout is None else place.layout.offset
    return place._replace(layout=Layout(offset, array.shape, array.strides, array.dtype))


def _result(trace: Trace, lazy: LazyArray, outputs: dict[Storage, int]) -> Place:
    storage, is_scalar = lazy._storage, type(lazy) is LazyScalar
    if storage.place is None:
        is_whole = lazy._base is None and lazy._layout == storage.frame
        return Place("output", outputs[storage], None if is_whole else lazy._layout, is_scalar)
    for position, array in enumerate(trace.given):
        if array is lazy._real:
            return Place("given", position, None, is_scalar)
    return Place("given", storage.place.position, lazy._layout, is_scalar)


_store = store  # until function/plain.py imports the public name
