"""Convolutions and correlations with few taps, as sums of shifted slices, which fuse like any element-wise work."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ir, ops
from lanewise.array.placement import supported
from lanewise.array.registry import Unsupported, lowers
from lanewise.array.tracer import Trace
from lanewise.ir import Affine, Array, DType, Node, affine
from lanewise.ir.dtypes import BOOL, is_complex, part_of
from lanewise.ir.guarded import is_named
from lanewise.lowerings.arguments import Result, ask, native, packed_array, require_lazy, tiny
from lanewise.ops.promotion import widened
from lanewise.ops.shapes import flipped

MOST_TAPS = 64
_MOST_COMPLEX_TERMS = 8
"""More are summed in a loop. Both parts of the sum need each term's operands, which would not stay in registers."""
_SLIDING = (Affine(0, (1, 1)),)
MODES: dict[object, str] = {"valid": "valid", "same": "same", "full": "full", 0: "valid", 1: "same", 2: "full"}
"""The name of each mode that NumPy takes."""


@lowers(np.convolve)
def convolve(trace: Trace, a: ArrayLike, v: ArrayLike, mode: str | int = "full") -> Result:
    signal, taps, dtype = _operands(trace, np.convolve, a, v, mode)
    if taps.shape[0] > signal.shape[0]:  # type: ignore[operator]
        signal, taps = taps, signal
    return trace.new(ir.cast(_filtered(signal, flipped(taps, 0), MODES[mode]), supported(dtype)), dtype=dtype)


@lowers(np.correlate)
def correlate(trace: Trace, a: ArrayLike, v: ArrayLike, mode: str | int = "valid") -> Result:
    signal, taps, dtype = _operands(trace, np.correlate, a, v, mode)
    taps = ops.conj.build(taps) if is_complex(taps.dtype) else taps
    if taps.shape[0] > signal.shape[0]:  # type: ignore[operator]
        result = flipped(_filtered(taps, signal, MODES[mode]), 0)
    else:
        result = _filtered(signal, taps, MODES[mode])
    return trace.new(ir.cast(result, supported(dtype)), dtype=dtype)


def _operands(
    trace: Trace, function: Callable[..., object], a: ArrayLike, v: ArrayLike, mode: object
) -> tuple[Node, Node, DType]:
    """Both operands in the type to compute in, and the result's type. A real one stays real beside a complex one."""
    require_lazy(a, v)
    arrays = [packed_array(trace, each) for each in (a, v)]
    dtype = native(ask(function, *map(tiny, arrays), mode).dtype)
    if type(mode) not in (str, int) or mode not in MODES or dtype.kind not in "biufc":
        raise Unsupported("Lanewise has no kernel for it with these arguments")
    taps = min(arrays[1].size, arrays[0].size)
    if taps > MOST_TAPS or (trace.only_collects and is_named(taps)):
        raise Unsupported(f"the filter has no fixed length of at most {MOST_TAPS}")

    def line(x: Array) -> Node:
        kind = part_of(dtype) if is_complex(dtype) and x.dtype.kind != "c" else supported(dtype)
        return ir.reshape(widened(ir.cast(trace.read(x), kind)), (x.size,))

    return line(arrays[0]), line(arrays[1]), dtype


def _filtered(signal: Node, taps: Node, mode: str) -> Node:
    """The correlation of the signal with taps that are no longer than it."""
    inner, count = _valid(signal, taps), int(taps.shape[0])  # type: ignore[arg-type]
    if mode == "valid" or count == 1:
        return inner

    # Joined in a ring, the signal has windows across its seam. Each is one result's part of the end, and another's of
    # the start. What lies beyond an end is left out, since 0 times an infinite tap would be NaN.
    edge, shape = count - 1, (count - 1, count)
    seam = ir.concatenate([ir.slice_axis(signal, 0, inner.shape[0], edge), ir.slice_axis(signal, 0, 0, edge)], 0)
    products = _product(ir.view(seam, shape, _SLIDING), ir.broadcast_to(taps, shape))
    is_of_end = ir.view(ir.iota(2 * edge), shape, _SLIDING) < edge
    start, end = (ir.reduce(_fold(taps), ir.where(side, products, 0), [1]) for side in (~is_of_end, is_of_end))
    before, after = (edge, edge) if mode == "full" else (count // 2, edge - count // 2)
    parts = [ir.slice_axis(start, 0, edge - before, before), inner, *[ir.slice_axis(end, 0, 0, after)] * (after > 0)]
    return ir.concatenate(parts, 0)


def _valid(signal: Node, taps: Node) -> Node:
    """The results whose windows lie inside the signal."""
    count = int(taps.shape[0])  # type: ignore[arg-type]
    length = signal.shape[0] - count + 1
    if count > _MOST_COMPLEX_TERMS and (is_complex(signal.dtype) or is_complex(taps.dtype)):
        shape = (count, length)
        terms = _product(ir.view(signal, shape, _SLIDING), ir.view(taps, shape, (affine.along(0, 2),)))
        return ir.reduce("add", terms, [0])
    products = [
        _product(ir.slice_axis(signal, 0, k, length), ir.view(taps, (), (affine.fixed(k, 0),))) for k in range(count)
    ]
    return functools.reduce(functools.partial(ir.primitive, _fold(taps)), products, ir.constant(0, products[0].dtype))


def _fold(x: Node) -> str:
    return "or" if x.dtype == BOOL else "add"


def _product(x: Node, y: Node) -> Node:
    if x.dtype == y.dtype:
        return x & y if x.dtype == BOOL else x * y
    z, factor = (x, y) if is_complex(x.dtype) else (y, x)
    return ir.make_complex(ir.real(z) * factor, ir.imag(z) * factor)
