"""Ends a call: stores into `out=`, computes the results, and describes the call so that it can be replayed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.array import evaluation
from lanewise.array.journal import Step
from lanewise.array.layout import are_alike, geometry
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.operands import check_output, check_writable
from lanewise.array.registry import lowers
from lanewise.array.storage import Place
from lanewise.array.tracer import Trace
from lanewise.ir import dtypes

__all__ = ["Place", "Recording", "Step", "check_out", "check_results", "finish", "store"]


class Recording(NamedTuple):
    """It holds for arrays of the same layouts that coincide in the same way, if its steps find what they expect."""

    steps: tuple[Step, ...]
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
    trace.memory.run(evaluation.batch(trace.memory.waiting(), trace.memory.copy))
    recording = _recording(trace, results)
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


def _recording(trace: Trace, results: Sequence[Any]) -> Recording | None:
    lazies = [x if isinstance(x, LazyArray) and x._trace is trace else None for x in results]
    if any(x is not None and x._storage.place is None for x in lazies):
        trace.cannot_repeat("a result was computed outside the kernels")
    if trace.unrepeatable:
        return None
    places = tuple(None if x is None else _place(trace, x) for x in lazies)
    return Recording(tuple(trace.journal.steps), places, tuple(trace.journal.written), tuple(trace.same))


def _place(trace: Trace, lazy: LazyArray) -> Place:
    storage, is_scalar = lazy._storage, type(lazy) is LazyScalar
    assert storage.place is not None
    for position, array in enumerate(trace.given):
        if array is lazy._real:
            return Place("given", position, None, is_scalar)
    is_new = not storage.is_given and lazy._base is None
    if is_new and are_alike(lazy._layout, storage.frame) and lazy.dtype in dtypes.ALL:
        return storage.place._replace(layout=None, scalar=is_scalar)
    return storage.place._replace(layout=lazy._layout, scalar=is_scalar, is_owner=is_new and not is_scalar)
