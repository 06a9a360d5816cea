"""One call of a function on Dask's arrays."""

import math

import dask.array as da
import numpy as np

from lanewise.array import operands
from lanewise.array.history import History
from lanewise.capture.call import Subject, TracedCall
from lanewise.interop.dask.device import Chunked
from lanewise.interop.dask.recorder import Recorder
from lanewise.interop.dask.values import Layers, Value
from lanewise.ir import Array
from lanewise.ops import Operator
from lanewise.report import Report
from lanewise.report.copies import Copies
from lanewise.report.explain import title_of
from lanewise.runtime._native import call_exchanged


def run(subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    return _run(Recorder(Layers(subject.precision, subject.strict)), subject, args, kwargs, None)


def explain(subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> Report:
    recorder, copies = Recorder(layers := Layers(subject.precision, subject.strict)), _Copies(subject.home)
    values = copies.of_arguments([*args, *kwargs.values()])
    try:
        _run(recorder, subject, tuple(values[: len(args)]), dict(zip(kwargs, values[len(args) :], strict=True)), copies)
    finally:
        copies.restore()
    reports = [stage.compiled.explain(*[_like_a_chunk(use.value) for use in uses]) for stage, uses in layers.stages]
    executables = [executable for report in reports for executable in report.executables]
    fallbacks = [fallback for report in reports for fallback in report.fallbacks]
    note = [f"On Dask: the kernels run in {len(reports)} stage(s), each of one task a chunk."]
    note += [f"Left to Dask: {text}" for text in recorder.left_to_dask]
    return Report(title_of(subject, args, kwargs), executables, fallbacks, False, "\n".join(note))


def _run(
    recorder: Recorder, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object], copies: Copies | None
) -> object:
    out = kwargs.get("out") if subject.adds_out else None
    if out is not None and not subject.passes_out:
        kwargs = {name: value for name, value in kwargs.items() if name != "out"}

    def compute() -> object:
        if isinstance(subject.function, Operator):
            positional, named = operands.mapped(recorder.deferred, (args, kwargs))
            return recorder.call(subject.function, *positional, **named)
        traced = subject._replace(strict=False, adds_out=False)  # it is the stages that are strict
        return TracedCall(traced, History(), Chunked(recorder), dry_run=copies).run(args, kwargs)

    try:
        outs = operands.mapped(recorder.deferred, out)
        result = compute() if out is None else recorder.deliver(subject.name, outs, compute)
        return call_exchanged(lambda value: value, recorder.finished, lambda: result)
    finally:
        recorder.publish()


class _Copies(Copies):
    """What `explain` works on. An assignment changes a Dask array in place, so those are copied too."""

    def __init__(self, home: frozenset[str]) -> None:
        super().__init__(home)
        self._arrays: dict[int, tuple[da.Array, da.Array]] = {}

    def copy(self, value: object) -> object:
        if not isinstance(value, da.Array):
            return super().copy(value)
        pair = self._arrays.setdefault(id(value), (value, value.copy()))
        return self._arrays.setdefault(id(pair[1]), pair)[1]


def _like_a_chunk(value: Value) -> Array:
    """An array with the dtype and the shape of the value's first chunk."""
    return np.ones([1024 if math.isnan(sizes[0]) else int(sizes[0]) for sizes in value.chunks], value.dtype)
