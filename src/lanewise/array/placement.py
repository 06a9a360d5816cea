"""Turns a strided view of a storage into nodes: an index map onto the storage's axes, for a read or for a write."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lanewise import ir
from lanewise.array import partial
from lanewise.array.layout import Layout, dense, extent, stride_order
from lanewise.array.registry import Unsupported
from lanewise.ir import Affine, DType, IndexMap, Node, Shape, affine, dtypes
from lanewise.ir.guarded import are_same, cached, divide
from lanewise.ir.inverse import inverse
from lanewise.ir.marks import identity, marked

_NATIVE: dict[DType, DType] = {either: dtype for dtype in dtypes.ALL for either in (dtype, dtype.newbyteorder())}
RAW: dict[DType, DType] = {
    dtype: native if dtype.isnative or dtypes.is_complex(native) else dtypes.unsigned_like(native)
    for dtype, native in _NATIVE.items()
}
"""For each dtype that we take, the one that a storage's node has: byte-swapped numbers are held as their bits, which
for complex ones lie in the floats of their parts."""


class Placement(NamedTuple):
    """The view is `map` applied to the storage's bytes read as `dtype` in `shape`."""

    dtype: DType
    shape: tuple[int, ...]
    map: IndexMap | None
    """None where the view is all of the elements, in order."""


@cached
def placement(frame: Layout, view: Layout) -> Placement | None:
    """Where a view that is not empty lies in a storage with the layout `frame`, if nodes can say so."""
    if frame.dtype not in RAW:
        return None
    dtype = RAW[view.dtype]
    if are_same(view.offset, 0) and dtype == frame.dtype and (everything := _whole(frame, view)) is not None:
        return everything
    for candidate in _frames(frame, view, dtype):
        index = _decomposed(candidate, view) if candidate.nbytes == frame.nbytes else None
        if index is not None:
            return _placed(candidate, view, index)
    return None


def _frames(frame: Layout, view: Layout, dtype: DType) -> Iterator[Layout]:
    """The shapes in which the storage can be read. Each that is tried leaves guards on named sizes."""
    is_all = are_same(view.nbytes, frame.nbytes) and _is_dense(frame) and _is_dense(view)
    cuts = [*itertools.accumulate(view.shape, operator.mul, initial=1)]
    is_regrouped = is_all and not all(
        any(are_same(n, cut) for cut in cuts) for n in itertools.accumulate(frame.shape, operator.mul)
    )
    if (dtype == frame.dtype and not is_regrouped) or (dtype != frame.dtype and _can_bitcast(frame.dtype, dtype)):
        yield frame
    if _is_dense(frame) and frame.nbytes % dtype.itemsize == 0:
        size = frame.nbytes // dtype.itemsize
        yield dense(view.shape, dtype)
        yield dense(_suggested_shape(view, size), dtype)
        yield dense((size,), dtype)


def _whole(frame: Layout, view: Layout) -> Placement | None:
    """The placement of the very array that the storage was made from, or None for any other view.

    That array may overlap itself, so that an offset tells no index.
    """
    order = stride_order(tuple(map(_length, view.shape, view.strides)), view.strides) or range(len(view.shape))
    axes = tuple([(_length(view.shape[k], view.strides[k]), view.strides[k]) for k in order])
    if not are_same(axes, tuple(zip(*frame[1:3], strict=True))):
        return None
    steps = zip(order, frame.shape, strict=True)
    return _placed(frame, view, tuple(affine.along(axis, len(order), int(size > 1)) for axis, size in steps))


def _length(size: int, stride: int) -> int:
    return size if stride else 1


def _placed(frame: Layout, view: Layout, index: IndexMap) -> Placement:
    is_identity = are_same(index, _identity(view.shape)) and are_same(frame.shape, view.shape)
    return Placement(frame.dtype, frame.shape, None if is_identity else index)


def wholes(frame: Layout, view: Layout) -> list[tuple[Callable[[Node], Node], Layout]]:
    """The complex views of which this one may be the real or the imaginary part, each with what takes that part."""
    if frame.dtype not in dtypes.COMPLEX or view.dtype != dtypes.part_of(frame.dtype):
        return []
    whole = view._replace(dtype=frame.dtype)
    return [(ir.real, whole), (ir.imag, whole._replace(offset=view.offset - view.dtype.itemsize))]


def read(whole: Node, place: Placement, view: Layout) -> Node:
    """The values that `view` shows of a storage whose node is `whole`."""
    node = _framed(whole, place.dtype, place.shape)
    if place.map is not None:
        node = ir.view(node, view.shape, place.map)
    if node.dtype is view.dtype:
        return node
    node = _bitcast(node, RAW[view.dtype])
    if view.dtype.isnative:
        return node
    value = _bitcast(_swapped(node), _NATIVE[view.dtype])
    return marked(value, [node], identity) if value.dtype.kind == "f" else value


def written(whole: Node, place: Placement, view: Layout, value: Node) -> Node:
    """`whole` after `value`, which has the view's shape and native dtype, is stored through `view`."""
    if value.op in partial.PARTIAL:
        return _framed(_partly_written(whole, place, view, value), whole.dtype, whole.shape)
    value = _bitcast(encoded(value, view.dtype), place.dtype)
    if place.map is not None:
        if view.size < math.prod(place.shape):
            value = ir.update(_framed(whole, place.dtype, place.shape), value, place.map)
        elif (back := inverse(place.map, view.shape, place.shape)) is not None:
            value = ir.view(value, place.shape, back)
        else:
            value = ir.update(ir.empty(place.shape, place.dtype), value, place.map)
    return _framed(value, whole.dtype, whole.shape)


def _partly_written(whole: Node, place: Placement, view: Layout, write: Node) -> Node:
    base, index = _framed(whole, place.dtype, place.shape), _identity(view.shape) if place.map is None else place.map
    values = _bitcast(encoded(write.args[0], view.dtype), place.dtype)
    if write.op == "masked" and (back := inverse(index, view.shape, place.shape)) is not None:
        # In the storage's own order of axes, it is a plain select wherever the memory is private.
        values, mask = (ir.view(x, place.shape, back) for x in (values, write.args[1]))
        return ir.update(base, values, _identity(place.shape), mask)
    return partial.stored(base, write, values, index)


def supported(dtype: DType) -> DType:
    """The dtype in native byte order. It raises `Unsupported` for one that kernels lack."""
    if dtype not in _NATIVE:
        raise Unsupported(f"Lanewise has no kernels for {dtype}")
    return _NATIVE[dtype]


def encoded(value: Node, dtype: DType) -> Node:
    """The node that a storage of `dtype` holds for these values."""
    if dtype.isnative:
        return value
    bits = _swapped(_bitcast(value, RAW[dtype]))
    return marked(bits, [value], identity) if dtype.kind == "f" else bits


def _decomposed(frame: Layout, view: Layout) -> IndexMap | None:
    """The view's offset and strides as steps along the frame's axes, if it never runs off the end of one."""
    start = _coordinates(frame, view.offset)
    if start is None:
        return None
    moves = []
    for size, stride in zip(view.shape, view.strides, strict=True):
        after = _coordinates(frame, view.offset + stride) if size > 1 else start
        if after is None:
            return None
        moves.append([end - begin for begin, end in zip(start, after, strict=True)])
    index = tuple(Affine(offset, tuple(move[axis] for move in moves)) for axis, offset in enumerate(start))
    for axis, (offset, limit) in enumerate(zip(start, frame.shape, strict=True)):
        reaches = [move[axis] * (size - 1) for move, size in zip(moves, view.shape, strict=True)]
        if offset + sum(min(n, 0) for n in reaches) < 0 or offset + sum(max(n, 0) for n in reaches) >= limit:
            return None
    return index


def _coordinates(frame: Layout, offset: int) -> list[int] | None:
    """The index of the element at `offset`. A frame's axes come in the order of falling strides."""
    left, index = offset + extent(frame)[0], []
    for size, stride in zip(frame.shape, frame.strides, strict=True):
        count = min(divide(left, abs(stride))[0], size - 1) if size > 1 else 0
        left -= count * abs(stride)
        index.append(count if stride > 0 else size - 1 - count)
    return index if left == 0 else None


def _suggested_shape(view: Layout, size: int) -> tuple[int, ...]:
    """A shape of about `size` elements that has the view's strides, so that as few axes as possible merge."""
    steps = {abs(stride) // view.dtype.itemsize for n, stride in zip(view.shape, view.strides, strict=True) if n > 1}
    chain = [size]
    for step in sorted(steps - {0, 1}, reverse=True):
        if chain[-1] % step == 0:
            chain.append(step)
    return tuple(outer // inner for outer, inner in itertools.pairwise([*chain, 1]))


def _identity(shape: tuple[int, ...]) -> IndexMap:
    return tuple(affine.along(axis, len(shape), int(size > 1)) for axis, size in enumerate(shape))


def _is_dense(frame: Layout) -> bool:
    wanted = dense(frame.shape, frame.dtype).strides
    return all(size == 1 or a == b for size, a, b in zip(frame.shape, frame.strides, wanted, strict=True))


def _can_bitcast(first: DType, second: DType) -> bool:
    return first.itemsize == second.itemsize and {"b", "c"}.isdisjoint((first.kind, second.kind))


def _bitcast(node: Node, dtype: DType) -> Node:
    return node if node.dtype == dtype else ir.bitcast(node, dtype)


def _framed(node: Node, dtype: DType, shape: Shape) -> Node:
    return node if node.dtype is dtype and node.shape == shape else ir.reinterpret(node, dtype, shape)


def _swapped(bits: Node) -> Node:
    if dtypes.is_complex(bits.dtype):
        part = dtypes.part_of(bits.dtype)
        halves = (ir.bitcast(take(bits), dtypes.unsigned_like(part)) for take in (ir.real, ir.imag))
        return ir.make_complex(*(ir.bitcast(_swapped(half), part) for half in halves))
    top = dtypes.bits(bits.dtype) - 8
    pieces = [((bits >> shift) & 0xFF) << (top - shift) for shift in range(0, top + 1, 8)]
    return functools.reduce(Node.__or__, pieces)
