"""The transposes of views and updates. They touch a region alone, so that to read a row costs a row backwards too."""

import functools
import itertools
from collections.abc import Callable
from typing import TypeAlias

from lanewise import ir
from lanewise.ir import Affine, DType, IndexMap, Node, Shape, Size, affine, sizes
from lanewise.ir.guarded import are_same, expression_of
from lanewise.ir.inverse import are_equal, inverse

Addition: TypeAlias = Callable[[Node], Node]
"""Takes a cotangent, and gives it with something added to a part."""
IsAtMost: TypeAlias = Callable[[Size, Size], bool]
"""Whether the first size is at most the second. False means only that no proof was found."""

_LONGEST_UNROLLED_WINDOW = 16


def zeros(shape: Shape, dtype: DType) -> Node:
    return ir.broadcast_to(ir.constant(0, dtype), shape)


def is_zero(node: Node) -> bool:
    number = node.args[0] if node.op == "view" else node
    return number.op == "constant" and not number.attr


def transposed(cotangent: Node, index: IndexMap, shape: Shape, is_at_most: IsAtMost) -> Node | list[Addition]:
    """The cotangent that a view with this map passes on to its source, which has `shape`."""
    moving = [axis for axis in range(cotangent.ndim) if any(at.steps[axis] != 0 for at in index)]
    if len(moving) < cotangent.ndim:
        still = [axis for axis in range(cotangent.ndim) if axis not in moving]
        if all(are_same(cotangent.shape[axis], 1) for axis in still):
            cotangent = ir.reshape(cotangent, tuple([cotangent.shape[axis] for axis in moving]))
        else:
            cotangent = ir.reduce("add", cotangent, still)
        index = tuple([Affine(offset, tuple([steps[axis] for axis in moving])) for offset, steps in index])
    if (back := inverse(index, cotangent.shape, shape)) is not None:
        return ir.view(cotangent, shape, back)
    splitting = ir.tensors.splitting(tuple(map(expression_of, shape)), tuple(map(expression_of, cotangent.shape)))
    if splitting is not None and are_same(affine.canonical(splitting, cotangent.shape), index):
        return ir.reshape(cotangent, shape)
    if len(shape) == 1 and cotangent.ndim > 1 and are_same(index[0].offset, 0):
        wanted = (sizes.product(cotangent.shape), *sizes.dense_strides(cotangent.shape, 1))
        if all(map(are_equal, wanted, (*shape, *index[0].steps))):
            return ir.reshape(cotangent, shape)
    return _additions(cotangent, index, is_at_most)


def _additions(values: Node, index: IndexMap, is_at_most: IsAtMost) -> list[Addition]:
    """Adds `values` through a view. Where its elements overlap, short axes are unrolled, or a scatter adds."""
    if not (doubtful := _colliding_axes(index, values.shape, is_at_most)):
        return [functools.partial(_added, values, index)]
    lengths = {axis: length for axis in doubtful if type(length := values.shape[axis]) is int}
    axis = min(lengths, key=lengths.__getitem__, default=None)
    if axis is None or lengths[axis] > _LONGEST_UNROLLED_WINDOW:
        return [functools.partial(_scattered, values, index)]
    shape = values.shape[:axis] + values.shape[axis + 1 :]
    others = affine.identity(len(shape))
    additions = []
    for position in range(lengths[axis]):
        cut = (*others[:axis], affine.fixed(position, len(shape)), *others[axis:])
        additions += _additions(ir.view(values, shape, cut), affine.compose(index, cut, len(shape)), is_at_most)
    return additions


def _colliding_axes(index: IndexMap, shape: Shape, is_at_most: IsAtMost) -> list[int]:
    """The axes along which two elements of the view may share a place.

    An axis is clear if its step is beyond the reach of the others that are not.
    """

    def size_of(step: Size) -> Size | None:
        return step if is_at_most(0, step) else -step if is_at_most(step, 0) else None

    def stands_out(axis: int, at: Affine) -> bool:
        steps = {k: size_of(at.steps[k]) for k in left if at.steps[k] != 0}
        known = {k: step for k, step in steps.items() if step is not None}
        reach = sum(step * (shape[k] - 1) for k, step in known.items() if k != axis)
        return axis in known and len(known) == len(steps) and is_at_most(reach + 1, known[axis])

    left = list(range(len(shape)))
    while (found := next((k for k, at in itertools.product(left, index) if stands_out(k, at)), None)) is not None:
        left.remove(found)
    return left


def _added(values: Node, index: IndexMap, total: Node) -> Node:
    return ir.update(total, values if is_zero(total) else ir.view(total, values.shape, index) + values, index)


def _scattered(values: Node, index: IndexMap, total: Node) -> Node:
    positions = [ir.view(ir.iota(size), values.shape, (at,)) for size, at in zip(total.shape, index, strict=True)]
    return ir.scatter(total, values, positions, "add")


def region_of(whole: Node, shape: Shape, index: IndexMap) -> Node:
    """A view of a cotangent. It skips updates of other regions, so a concatenation's pieces need no clearing."""
    while whole.op == "update" and any(
        _are_apart(_span(first, whole.args[1].shape), _span(second, shape))
        for first, second in zip(whole.attr, index, strict=True)
    ):
        whole = whole.args[0]
    return ir.view(whole, shape, index)


def _span(at: Affine, shape: Shape) -> tuple[Size, Size] | None:
    """The first position, and the one after the last."""
    if any(type(step) is not int or step < 0 for step in at.steps):
        return None
    last = at.offset + sum(step * (size - 1) for step, size in zip(at.steps, shape, strict=True))
    return expression_of(at.offset), expression_of(last + 1)


def _are_apart(first: tuple[Size, Size] | None, second: tuple[Size, Size] | None) -> bool:
    if first is None or second is None:
        return False
    return sizes.provably_le(first[1], second[0]) or sizes.provably_le(second[1], first[0])
