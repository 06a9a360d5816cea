"""Gathers and scatters through tensors of indices. An index out of range raises IndexError."""

from collections.abc import Sequence
from typing import TypeAlias

from lanewise import ir, ops
from lanewise.graph.regions.conditions import Condition
from lanewise.ir import Affine, Node, Shape, affine, dtypes
from lanewise.ir.dtypes import BOOL, FLOAT64, INT64
from lanewise.math import integers
from lanewise.onnx.operators.progressions import is_one_to_one, progression
from lanewise.onnx.registry import Call, lowers
from lanewise.ops.joining import counted_from_start
from lanewise.ops.origins import is_large, memory_order
from lanewise.ops.requirements import require_equal
from lanewise.ops.shapes import check_choice, checked_axis

_Index: TypeAlias = Affine | Node
"""The position along one axis of the data, for each element that is gathered or scattered."""
_FOLDS = {"none": None, "add": "add", "mul": "multiply", "max": "maximum", "min": "minimum", "mean": "add"}
_ON_BOOL: dict[str | None, str] = {"add": "or", "multiply": "and"}


@lowers("GatherElements")
def gather_elements(call: Call, x: Node, indices: Node, *, axis: int) -> Node:
    axis = checked_axis("gather", axis, x.shape)
    index = _of_elements(call, x, indices, axis)
    reached = (*indices.shape[:axis], x.shape[axis], *indices.shape[axis + 1 :])
    return _gathered(ir.view(x, reached, affine.identity(x.ndim)), index, indices.shape)


@lowers("GatherND")
def gather_slices(call: Call, x: Node, indices: Node, *, batch_dims: int = 0) -> Node:
    return _gathered(x, *_of_slices(call, x, indices, batch_dims))


@lowers("ScatterElements", "Scatter")
def scatter_elements(call: Call, x: Node, indices: Node, updates: Node, *, axis: int, reduction: str = "none") -> Node:
    _check_reduction(reduction, x)
    index = _of_elements(call, x, indices, checked_axis("scatter", axis, x.shape))
    return _scattered(x, index, _in_shape(updates, indices.shape), reduction)


@lowers("ScatterND")
def scatter_slices(call: Call, x: Node, indices: Node, updates: Node, *, reduction: str = "none") -> Node:
    _check_reduction(reduction, x)
    index, shape = _of_slices(call, x, indices, 0)
    return _scattered(x, index, _in_shape(updates, shape), reduction)


def _of_elements(call: Call, x: Node, indices: Node, axis: int) -> list[_Index]:
    """The index of GatherElements or ScatterElements, for each axis of `x`."""
    message = f"indices of shape {indices.shape} do not fit data of shape {x.shape} off axis {axis}"
    require_equal(indices.ndim, x.ndim, message)
    for k, (count, size) in enumerate(zip(indices.shape, x.shape, strict=True)):
        if k != axis:
            call.scope.require(Condition(count, "<=", size), message)
    return [_checked(call, x, indices, k) if k == axis else affine.along(k, x.ndim) for k in range(x.ndim)]


def _of_slices(call: Call, x: Node, indices: Node, batch: int) -> tuple[list[_Index], Shape]:
    """The index of GatherND or ScatterND for each axis of `x`, and the shape of what it picks."""
    message = f"indices of shape {indices.shape} do not fit data of shape {x.shape} with {batch} batch axes"
    if not 0 <= batch < min(indices.ndim, x.ndim):
        raise ValueError(message)
    (depth,) = call.integers(ir.size_value(indices.shape[-1]), "the last axis of indices")
    if batch + depth > x.ndim:
        raise ValueError(message)
    for count, size in zip(indices.shape[:batch], x.shape, strict=False):
        require_equal(count, size, message)
    listed = indices.ndim - 1
    shape = (*x.shape[:batch], *indices.shape[batch:-1], *x.shape[batch + depth :])
    axes = affine.identity(len(shape))
    picking: list[_Index] = []
    for k in range(depth):
        column = ir.view(indices, shape[:listed], (*affine.identity(listed), affine.fixed(k, listed)))
        found = _checked(call, x, column, batch + k)
        at = axes[:listed]
        picking.append(ir.view(found, shape, at) if isinstance(found, Node) else found.after(at, len(shape)))
    return [*axes[:batch], *picking, *axes[listed:]], shape


def _checked(call: Call, x: Node, indices: Node, axis: int) -> _Index:
    return progression(call.scope, indices, x.shape[axis]) or counted_from_start("", indices, x.shape[axis], axis)


def _in_shape(updates: Node, shape: Shape) -> Node:
    message = f"updates must have the shape {shape}, not {updates.shape}"
    for left, right in [(updates.ndim, len(shape)), *zip(updates.shape, shape, strict=False)]:
        require_equal(left, right, message)
    return ir.view(updates, shape, affine.identity(len(shape)))


def _nodes(index: Sequence[_Index], shape: Shape) -> list[Node]:
    def node(each: Affine) -> Node:
        steps = [(ir.coordinate(shape, k), step) for k, step in enumerate(each.steps) if step != 0]
        terms = [along if step == 1 else along * ir.size_value(step) for along, step in steps]
        terms += [ir.size_value(each.offset)] * (each.offset != 0 or not terms)
        return ir.broadcast_to(sum(terms[1:], terms[0]), shape)

    return [each if isinstance(each, Node) else node(each) for each in index]


def _gathered(x: Node, index: Sequence[_Index], shape: Shape) -> Node:
    if 0 in shape:
        return ir.empty(shape, x.dtype)
    regular = tuple(each for each in index if isinstance(each, Affine))
    return ir.view(x, shape, regular) if len(regular) == x.ndim else ir.gather(x, _nodes(index, shape))


def _check_reduction(reduction: str, x: Node) -> None:
    """Refuses a bad reduction.

    This comes before any question about sizes, after which an error would wait for a run.
    """
    check_choice("reduction", reduction, list(_FOLDS))
    if reduction == "mean" and x.dtype == BOOL:
        raise TypeError("the reduction 'mean' does not take bool")


def _scattered(x: Node, index: Sequence[_Index], updates: Node, reduction: str) -> Node:
    if 0 in updates.shape:
        return x
    # Exporters transpose an axis to the front, scatter, and transpose back. In the first order, nothing needs to move.
    order = _first_order(x, updates)
    x, index, fold = ir.permute(x, order), [index[axis] for axis in order], _FOLDS[reduction]
    fold = _ON_BOOL.get(fold, fold) if x.dtype == BOOL else fold
    y = _mean(x, index, updates) if reduction == "mean" else _stored(x, index, updates, fold)
    return ir.permute(y, [order.index(axis) for axis in range(x.ndim)])


def _stored(x: Node, index: Sequence[_Index], updates: Node, fold: str | None) -> Node:
    regular = tuple(each for each in index if isinstance(each, Affine))
    if len(regular) < x.ndim or not is_one_to_one(regular, updates.shape):
        return ir.scatter(x, updates, _nodes(index, updates.shape), fold)
    value = updates if fold is None else ir.primitive(fold, ir.view(x, updates.shape, regular), updates)
    return ir.update(x, value, regular)


def _first_order(x: Node, updates: Node) -> list[int]:
    """The axes of `x` as they were before it was transposed. If it is a broadcast, the updates tell."""
    if x.op != "view":
        return list(range(x.ndim))
    if not is_large(x):
        return memory_order(updates) if updates.ndim == x.ndim and is_large(updates) else list(range(x.ndim))
    order, source = memory_order(x), x.args[0]
    ones, others = ([axis for axis in order if (x.shape[axis] == 1) == is_one] for is_one in (True, False))
    if (source.ndim, source.shape.count(1)) != (x.ndim, len(ones)):
        return order
    return [(ones if size == 1 else others).pop(0) for size in source.shape]


def _mean(x: Node, index: Sequence[_Index], updates: Node) -> Node:
    """The mean of each element and its updates, with no sum that can overflow."""
    one = ir.constant(1, INT64)
    count = _stored(ir.broadcast_to(one, x.shape), index, ir.broadcast_to(one, updates.shape), "add")
    if dtypes.is_float(x.dtype):
        wide, divisor = [ir.cast(each, FLOAT64) for each in (x, updates)], ir.cast(count, FLOAT64)
        mean = _stored(wide[0], index, wide[1], "add") / divisor
        if x.dtype != FLOAT64:
            return mean
        shrunk = _stored(x * 2.0**-64, index, updates * 2.0**-64, "add")
        return ir.where(ops.isfinite.build(mean), mean, shrunk / divisor * 2.0**64)
    wide = [each if each.dtype.itemsize == 8 else ir.cast(each, INT64) for each in (x, updates)]
    halves = [[ir.cast(each >> 32, INT64) for each in wide], [ir.cast(each & 0xFFFFFFFF, INT64) for each in wide]]
    high, low = (_stored(base, index, values, "add") for base, values in halves)
    whole = integers.quotient(high, count, rounding="floor")
    return (whole << 32) + integers.quotient((high - whole * count << 32) + low, count, rounding="floor")
