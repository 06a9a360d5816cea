"""Convolutions and correlations with few taps, as sums of shifted slices, which fuse like any element-wise work."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ir, ops
from lanewise.array.placement import supported
from lanewise.array.registry import Unsupported, lowers
from lanewise.array.tracer import Trace
from lanewise.ir import Affine, DType, Node, affine
from lanewise.ir.dtypes import BOOL
from lanewise.ir.guarded import is_named
from lanewise.lowerings.arguments import Result, ask, native, packed_array, require_lazy, tiny
from lanewise.ops.promotion import widened

MOST_TAPS = 64
_MODES: dict[object, str] = {"valid": "valid", "same": "same", "full": "full", 0: "valid", 1: "same", 2: "full"}


@lowers(np.convolve)
def convolve(trace: Trace, a: ArrayLike, v: ArrayLike, mode: str | int = "full") -> Result:
    signal, taps, dtype = _operands(trace, np.convolve, a, v, mode)
    if taps.shape[0] > signal.shape[0]:  # type: ignore[operator]
        signal, taps = taps, signal
    return trace.new(ir.cast(_filtered(signal, _reversed(taps), _MODES[mode]), supported(dtype)), dtype=dtype)


@lowers(np.correlate)
def correlate(trace: Trace, a: ArrayLike, v: ArrayLike, mode: str | int = "valid") -> Result:
    signal, taps, dtype = _operands(trace, np.correlate, a, v, mode)
    taps = ops.conj.build(taps) if dtype.kind == "c" else taps
    if taps.shape[0] > signal.shape[0]:  # type: ignore[operator]
        result = _reversed(_filtered(taps, signal, _MODES[mode]))
    else:
        result = _filtered(signal, taps, _MODES[mode])
    return trace.new(ir.cast(result, supported(dtype)), dtype=dtype)


def _operands(trace: Trace, function: object, a: ArrayLike, v: ArrayLike, mode: object) -> tuple[Node, Node, DType]:
    """In the type to compute in, and then the result's type."""
    require_lazy(a, v)
    arrays = [packed_array(trace, each) for each in (a, v)]
    dtype = native(ask(function, *map(tiny, arrays), mode).dtype)  # type: ignore[arg-type]
    if type(mode) not in (str, int) or mode not in _MODES or dtype.kind not in "biufc":
        raise Unsupported("Lanewise has no kernel for it with these arguments")
    taps = min(arrays[1].size, arrays[0].size)
    if taps > MOST_TAPS or (trace.only_collects and is_named(taps)):
        raise Unsupported(f"the filter has no fixed length of at most {MOST_TAPS}")
    first, second = (ir.reshape(widened(ir.cast(trace.read(x), supported(dtype))), (x.size,)) for x in arrays)
    return first, second, dtype


def _reversed(line: Node) -> Node:
    return ir.slice_axis(line, 0, line.shape[0] - 1, line.shape[0], -1)


def _filtered(signal: Node, taps: Node, mode: str) -> Node:
    """The correlation, with each sum in the order of the taps."""
    count, (add, multiply) = int(taps.shape[0]), ("or", "and") if signal.dtype == BOOL else ("add", "multiply")  # type: ignore[arg-type]
    length = signal.shape[0] - count + 1
    terms = (
        ir.primitive(multiply, ir.slice_axis(signal, 0, k, length), ir.view(taps, (), (affine.fixed(k, 0),)))
        for k in range(count)
    )
    inner = functools.reduce(functools.partial(ir.primitive, add), terms, ir.constant(0, signal.dtype))
    if mode == "valid" or count == 1:
        return inner

    # Joined in a ring, the signal has windows across its seam. Each is one result's part of the end, and another's of
    # the start. What lies beyond an end is left out, since 0 times an infinite tap would be NaN.
    edge, shape = count - 1, (count - 1, count)
    seam = ir.concatenate([ir.slice_axis(signal, 0, length, edge), ir.slice_axis(signal, 0, 0, edge)], 0)
    sliding = (Affine(0, (1, 1)),)
    products = ir.primitive(multiply, ir.view(seam, shape, sliding), ir.broadcast_to(taps, shape))
    is_of_end = ir.view(ir.iota(2 * edge), shape, sliding) < edge
    start, end = (ir.reduce(add, ir.where(side, products, 0), [1]) for side in (~is_of_end, is_of_end))
    before, after = (edge, edge) if mode == "full" else (count // 2, edge - count // 2)
    parts = [ir.slice_axis(start, 0, edge - before, before), inner, *[ir.slice_axis(end, 0, 0, after)] * (after > 0)]
    return ir.concatenate(parts, 0)
