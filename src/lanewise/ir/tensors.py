"""Builders of the nodes that are not element-wise. They trust their caller: front ends check what users give."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from lanewise.ir import affine, sizes
from lanewise.ir.affine import Affine, IndexMap
from lanewise.ir.dtypes import BOOL, FLOAT32, INT64, Array, DType, is_complex, is_half, part_of
from lanewise.ir.elementwise import imag, make_complex, real
from lanewise.ir.guarded import are_same, is_named
from lanewise.ir.node import Node, Number, cast, common_shape, constant
from lanewise.ir.sizes import Shape, Size


class Supplies(Protocol):
    """What a host function's `in_nodes` may need beside nodes: constant arrays, and square roots of sizes."""

    def constant(self, array: Array) -> Node: ...

    def square_root(self, size: Size) -> Size:
        """The square root of a size, rounded down."""


class HostFunction(NamedTuple):
    """Work that NumPy does between kernels: `run(*operands, out=result)`, with `result` C-contiguous."""

    name: str
    run: Callable[..., object]
    line: str = ""
    """The line of the user's code, if it is known."""
    in_nodes: Callable[[Node, Supplies], Node] | None = None
    """Given the call, the same value without NumPy, but for the order of sums. An exported object needs it."""

    def __repr__(self) -> str:
        return self.name


def placeholder(dtype: DType, shape: Shape, strides: Shape | None = None) -> Node:
    """An input. Its strides are in bytes and may be anything; by default it is C-contiguous."""
    return Node("input", (), dtype, shape, sizes.dense_strides(shape, dtype.itemsize) if strides is None else strides)


def parameter(value: Number, dtype: DType) -> Node:
    """A user's number. Each call makes a parameter of its own, which no pass merges with an equal one."""
    if isinstance(value, int) and is_named(value):
        return cast(size_value(value), dtype)
    number = dtype.type(value)
    if is_complex(dtype):
        return make_complex(parameter(number.real, part_of(dtype)), parameter(number.imag, part_of(dtype)))
    return Node("parameter", (), dtype, (), number) if number == number else constant(number, dtype)


def size_value(size: Size) -> Node:
    return Node("size", (), INT64, (), size)


def iota(length: Size) -> Node:
    return Node("iota", (), INT64, (length,))


def empty(shape: Shape, dtype: DType) -> Node:
    return Node("empty", (), dtype, shape)


def view(source: Node, shape: Shape, index: IndexMap) -> Node:
    """`result[i] = source[index(i)]`, which must stay inside the source."""
    if source.op == "view":
        source, index = source.args[0], affine.compose(source.attr, index, len(shape))
    index = affine.canonical(index, shape)
    if (
        len(shape) == source.ndim
        and are_same(index, affine.canonical(affine.identity(len(shape)), shape))
        and shape == source.shape
    ):
        return source
    return Node("view", (source,), source.dtype, shape, index)


def broadcast_to(x: Node, shape: Shape) -> Node:
    if x.ndim == len(shape) and x.shape == shape:
        return x
    rank, added = len(shape), len(shape) - x.ndim
    return view(x, shape, tuple(affine.along(added + axis, rank, int(n != 1)) for axis, n in enumerate(x.shape)))


def permute(x: Node, order: Sequence[int]) -> Node:
    """Axis `k` of the result is axis `order[k]` of `x`."""
    index = tuple(affine.along(order.index(axis), x.ndim) for axis in range(x.ndim))
    return view(x, tuple(x.shape[axis] for axis in order), index)


def slab(rank: int, axis: int, start: Size, step: Size = 1) -> IndexMap:
    """The map of a slice along one axis, for `view` or `update`."""
    return tuple(affine.along(k, rank, step, start) if k == axis else affine.along(k, rank) for k in range(rank))


def slice_axis(x: Node, axis: int, start: Size, length: Size, step: Size = 1) -> Node:
    return view(x, (*x.shape[:axis], length, *x.shape[axis + 1 :]), slab(x.ndim, axis, start, step))


def reshape(x: Node, shape: Shape) -> Node:
    """`x` in another shape, in C order. It is a view where it only splits axes, or adds and drops those of length 1."""
    if x.op == "reshape" and x.args[0].dtype == x.dtype:
        x = x.args[0]
    if x.shape == shape:
        return x
    index = splitting(x.shape, shape)
    return Node("reshape", (x,), x.dtype, shape) if index is None else view(x, shape, index)


def splitting(coarse: Shape, fine: Shape) -> IndexMap | None:
    """The map from `fine` to `coarse`, if each axis of `coarse` is a run of axes of `fine`."""
    index, end = [], len(fine)
    for size in reversed(coarse):
        steps: list[Size] = [0] * len(fine)
        covered: Size = 1
        while covered != size:
            if end == 0:
                return None
            end -= 1
            steps[end], covered = covered, covered * fine[end]
        index.append(Affine(0, tuple(steps)))
    return tuple(reversed(index)) if all(size == 1 for size in fine[:end]) else None


def reinterpret(x: Node, dtype: DType, shape: Shape) -> Node:
    """The bytes of `x` in C order, read as another dtype."""
    return reshape(x, shape) if dtype == x.dtype else Node("reshape", (x,), dtype, shape)


def reduce(op: str, x: Node, axes: Sequence[int], keepdims: bool = False, mask: Node | None = None) -> Node:
    """Folds `axes` with one of `FOLDS`, in the dtype of `x`; 16-bit floats accumulate in float32 and round once.

    `mask` is for results that are seldom needed, and has length 1 along the axes. Where it is false the result may be
    anything, so that kernels can skip the work.
    """
    if is_half(x.dtype):
        return cast(reduce(op, cast(x, FLOAT32), axes, keepdims, mask), x.dtype)
    kept = tuple(size for axis, size in enumerate(x.shape) if axis not in axes)
    args = (x,) if mask is None else (x, broadcast_to(mask, x.shape))
    result = Node("reduce", args, x.dtype, kept, (op, tuple(sorted(axes))))
    if not keepdims:
        return result
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    return view(result, shape, tuple(affine.along(axis, x.ndim) for axis in range(x.ndim) if axis not in axes))


def scan(op: str, x: Node, axis: int) -> Node:
    """The running fold with one of `FOLDS`, rounded at each step as in NumPy. It takes no 16-bit floats."""
    return Node("scan", (x,), x.dtype, x.shape, (op, axis))


def fold_identity(op: str, dtype: DType) -> np.generic:
    """What a reduce gives for no elements."""
    number: Number
    if op in ("maximum", "minimum") and dtype == BOOL:
        number = op == "minimum"
    elif op in ("maximum", "minimum"):
        least, greatest = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        number = least if op == "maximum" else greatest
    else:
        number = ~dtype.type(0) if op == "and" else int(op == "multiply")
    scalar: np.generic = dtype.type(number)
    return scalar


def neutral(op: str, dtype: DType) -> Node:
    """The constant that a fold can take with no change to any value. For a float sum that is -0.0."""
    if op == "add" and is_complex(dtype):
        return constant(complex(-0.0, -0.0), dtype)
    return constant(-0.0 if op == "add" and dtype.kind == "f" else fold_identity(op, dtype), dtype)


def update(base: Node, value: Node, index: IndexMap, mask: Node | None = None) -> Node:
    """`base`, with `value[i]` at `index(i)`, unless `mask[i]` is false. No two elements may land in one place."""
    args = (base, value) if mask is None else (base, value, mask)
    return Node("update", args, base.dtype, base.shape, affine.canonical(index, value.shape))


def concatenate(parts: Sequence[Node], axis: int) -> Node:
    first = parts[0]
    length: Size = sum(part.shape[axis] for part in parts)
    result = empty((*first.shape[:axis], length, *first.shape[axis + 1 :]), first.dtype)
    start: Size = 0
    for part in parts:
        result = update(result, part, slab(first.ndim, axis, start))
        start = start + part.shape[axis]
    return result


def coordinate(shape: Shape, axis: int) -> Node:
    """Each element's index along `axis`. As an index of a gather or a scatter it costs nothing."""
    return view(iota(shape[axis]), shape, (affine.along(axis, len(shape)),))


def gather(source: Node, indices: Sequence[Node]) -> Node:
    """`source[*indices]`, for int64 indices. Clamping keeps the read inside a source that is not empty.

    Counting from the end and reporting an index out of range are the front end's, with nodes of their own.
    """
    return Node("gather", (source, *indices), source.dtype, common_shape(indices))


def scatter(base: Node, value: Node, indices: Sequence[Node], fold: str | None = None) -> Node:
    """`base`, with `base[*indices] = value` done in C order. Indices are as in `gather`, in the shape of `value`.

    With one of `FOLDS`, each step is `base[*indices] = fold(base[*indices], value)`. As in `reduce`, 16-bit floats
    then accumulate in float32 and round once, and a long sum may be added in parts.
    """
    if fold is not None and is_half(base.dtype):
        return cast(scatter(cast(base, FLOAT32), cast(value, FLOAT32), indices, fold), base.dtype)
    return Node("scatter", (base, value, *indices), base.dtype, base.shape, fold)


def pack(value: Node, mask: Node, length: Size) -> Node:
    """`value[mask]`, and then anything up to `length`. The caller makes sure that the mask selects no more."""
    if is_complex(value.dtype):
        return make_complex(pack(real(value), mask, length), pack(imag(value), mask, length))
    return Node("pack", (value, mask), value.dtype, (length,))


def call(function: HostFunction, args: Sequence[Node], dtype: DType, shape: Shape) -> Node:
    return Node("call", tuple(args), dtype, shape, function)
