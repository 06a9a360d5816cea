"""Views whose place or length changes from round to round. What cannot be proved about an index is checked."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import mapped
from lanewise.array.registry import Unsupported
from lanewise.body.facts import Bounds
from lanewise.ir import Node, Size
from lanewise.ir.dtypes import INT64, UINT64
from lanewise.ir.guarded import expression_of
from lanewise.ir.loops import varies

if TYPE_CHECKING:
    from lanewise.body.trace import BodyTrace

_FARTHEST = 1 << 62


def is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def resolved(trace: BodyTrace, array: LazyArray, index: object) -> tuple[LazyArray, tuple[object, ...] | None]:
    """Applies the integers and slices of an index, and gives the view with what is left of the index.

    That is None if nothing is left, `()` for a single element, and otherwise an index with arrays in it.
    """
    entries = list(index) if type(index) is tuple else [index]
    is_basic = all(each is None or each is ... or type(each) is slice or is_integer(each) for each in entries)
    counts = [*map(_axes_taken, entries)]
    if sum(counts) > array.ndim or sum(each is ... for each in entries) > 1:
        raise IndexError("too many indices")
    layout = array._layout
    rest = [(expression_of(n), expression_of(step)) for n, step in zip(layout.shape, layout.strides, strict=True)][::-1]
    axes, left, offset = list[tuple[Size, Size]](), list[object](), expression_of(layout.offset)
    for entry, count in zip(entries, counts, strict=True):
        if type(entry) is slice:
            size, stride = rest.pop()
            start, length, step = _sliced(trace, entry, size)
            axes.append((length, stride * step))
            offset, entry = offset + start * stride, slice(None)
        elif is_basic and is_integer(entry):
            size, stride = rest.pop()
            offset += _position(trace, entry, size) * stride
        elif entry is None:
            axes += [(1, 0)] * is_basic
        else:
            axes += [rest.pop() for _ in range(array.ndim - sum(counts) if entry is ... else count)]
        left.append(mapped(trace.as_scalar, entry))
    inside, axes = trace.facts.inside, axes + rest[::-1]
    shape, strides = (tuple([inside(axis[part]) for axis in axes]) for part in (0, 1))
    view = array.with_layout(layout._replace(offset=inside(offset), shape=shape, strides=strides))
    return view, (tuple(left) if not is_basic else None if shape or any(x is ... for x in entries) else ())


def _axes_taken(entry: Any) -> int:
    return 0 if entry is None or entry is ... else entry.ndim if getattr(entry, "dtype", None) == np.bool_ else 1


def as_node(trace: BodyTrace, value: object) -> Node:
    """An integer as an int64. One that is too large for any index is clamped."""
    if not isinstance(value, LazyArray) and (size := trace.size_of(value)) is not None:
        return ir.size_value(_within_reach(size))
    node = trace.read(value)
    return ir.cast(ir.minimum(node, _FARTHEST) if node.dtype == UINT64 else node, INT64)


def _within_reach(size: Size) -> Size:
    return max(-_FARTHEST, min(size, _FARTHEST)) if type(size) is int else size


def _position(trace: BodyTrace, index: object, size: Size) -> Size:
    """An index as a position from 0 on, which is proved or checked to be within the size."""
    code, facts = trace.code, trace.facts
    if not varies(size) and facts.proves(-size):
        raise IndexError("an axis is empty")
    if (known := trace.size_of(index)) is not None:
        for position, sign in ((known, known), (known + size, -1 - known)):
            if facts.proves(sign):
                gap = size - 1 - position if position is known else position
                if not varies(gap) and not facts.proves(gap):
                    raise IndexError("an index is out of bounds")
                code.require(gap)
                return position
    key = "position", id(index) if known is None else known, size
    if key not in code.path.known:
        node, length = trace.early(as_node(trace, index)), ir.size_value(size)
        wrapped = trace.new(ir.where(node < 0, node + length, node), scalar=True)
        trace.forbid(ir.bitcast(length, UINT64) <= ir.bitcast(trace.read(wrapped), UINT64))
        code.path.known[key] = code.named(trace.read(wrapped), Bounds(0, size - 1)), index
    found: Size = code.path.known[key][0]
    return found


def _sliced(trace: BodyTrace, cut: slice, size: Size) -> tuple[Size, Size, int]:
    """The start, the length and the step."""
    if not all(each is None or is_integer(each) for each in (cut.start, cut.stop, cut.step)):
        raise Unsupported("a slice has a bound that is no integer")
    step = 1 if cut.step is None else int(trace.known(cut.step))
    if not 0 < abs(step) < 1 << 31:
        raise Unsupported("a slice has no usual step")
    shift = int(step < 0)  # going down, the bounds are from -1 to the last index, and so one less than is named here
    first, last = (size, 0) if shift else (0, size)
    start = first if cut.start is None else _bounded(trace, cut.start, size, shift)
    stop = last if cut.stop is None else _bounded(trace, cut.stop, size, shift)
    span, facts = start - stop if shift else stop - start, trace.facts
    if not varies(span := facts.plain(span)):
        return (start - shift, (span + abs(step) - 1) // abs(step), step) if facts.proves(span - 1) else (0, 0, 1)
    if abs(step) == 1 and facts.proves(span):
        return start - shift, expression_of(trace.length(span)), step
    if (key := ("length", span, abs(step))) not in trace.code.path.known:
        node = ir.primitive("quotient", ir.maximum(ir.size_value(span + abs(step) - 1), 0), abs(step))
        trace.code.path.known[key] = trace.code.named(node, Bounds(0, size + abs(step) - 1, abs(step), True))
    return start - shift, trace.code.path.known[key], step


def _bounded(trace: BodyTrace, bound: object, size: Size, shift: int) -> Size:
    """A slice's bound as a position from 0 to the size, with a negative one counted from the end."""
    code, proves = trace.code, trace.facts.proves
    if (known := trace.size_of(bound)) is not None:
        position = known + shift if proves(known) else known + size + shift if proves(-1 - known) else None
        if position is not None:
            if proves(position) and proves(size - position):
                return position
            if proves(position - size) or proves(-position):
                return size if proves(position - size) else 0
    if (key := ("bound", id(bound) if known is None else known, size, shift)) not in code.path.known:
        node, length = trace.early(as_node(trace, bound)), ir.size_value(size)
        node = ir.maximum(ir.minimum(ir.where(node < 0, node + length, node), length - shift) + shift, 0)
        code.path.known[key] = code.named(node, Bounds(0, size)), bound
    found: Size = code.path.known[key][0]
    return found
