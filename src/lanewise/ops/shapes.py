"""Broadcasting and axes, for sizes that may be named. Errors are NumPy's kinds and name the operator."""

from collections.abc import Sequence
from typing import TypeAlias

from numpy.exceptions import AxisError

from lanewise import ir
from lanewise.ir import Node, Shape, Size, affine
from lanewise.ir.guarded import as_integer
from lanewise.ops.requirements import require_equal

Axes: TypeAlias = int | Sequence[int] | None


def broadcast_shapes(name: str, shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    result: list[Size] = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            if result[axis] == 1:
                result[axis] = size
            elif size != 1 and size != result[axis]:
                listed = " ".join(map(str, shapes))
                message = f"{name}: operands could not be broadcast together with shapes {listed}"
                result[axis] = require_equal(result[axis], size, message)
    return tuple(result)


def broadcast(name: str, operands: list[Node]) -> list[Node]:
    """The operands in one shape, but for scalars, which an element-wise node takes as they are."""
    if len({x.shape for x in operands if x.shape}) < 2:
        return operands
    shape = broadcast_shapes(name, [x.shape for x in operands])
    return [ir.broadcast_to(x, shape) if x.shape else x for x in operands]


def stretch(name: str, role: str, x: Node, shape: Shape) -> Node:
    """`x` broadcast one way: to `shape`, which does not grow."""
    if x.shape == shape:
        return x
    message = f"{name}: {role} of shape {x.shape} cannot be broadcast to {shape}"
    if x.ndim > len(shape):
        raise ValueError(message)
    for size, wanted in zip(reversed(x.shape), reversed(shape), strict=False):
        if size != 1:
            require_equal(size, wanted, message)
    return ir.broadcast_to(x, shape)


def along_axis(name: str, role: str, values: Node, shape: Shape, axis: int) -> Node:
    """One value, or one for each position along `axis`, broadcast to `shape`."""
    axis = checked_axis(name, axis, shape)
    if values.ndim > 1:
        raise ValueError(f"{name}: with an axis, {role} must be 1-D, but its shape is {values.shape}")
    if values.shape in ((), (1,)):
        return ir.reshape(values, ())
    message = f"{name}: {role} has {values.shape[0]} values, but axis {axis} of x {shape} has {shape[axis]}"
    require_equal(values.shape[0], shape[axis], message)
    return ir.view(values, shape, (affine.along(axis, len(shape)),))


def flipped(x: Node, axis: int) -> Node:
    """`x` in reverse order along an axis."""
    return ir.slice_axis(x, axis, x.shape[axis] - 1, x.shape[axis], -1)


def integer(name: str, role: str, value: int) -> int:
    try:
        number: int = as_integer(value)
    except TypeError:
        raise TypeError(f"{name}: {role} must be an integer, not {value!r}") from None
    return number


def checked_axis(name: str, axis: int, shape: Shape, added: int = 0) -> int:
    """The axis counted from 0, among the axes of `shape` and `added` new ones."""
    axis, rank = int(integer(name, "an axis", axis)), len(shape) + added
    if not -rank <= axis < rank:
        raise AxisError(axis, rank, f"{name} of shape {shape}")
    return axis % rank


def checked_axes(name: str, axes: Axes, shape: Shape, added: int = 0) -> tuple[int, ...]:
    """The axes counted from 0. None means all of them."""
    if axes is None:
        return tuple(range(len(shape)))
    found = tuple([checked_axis(name, axis, shape, added) for axis in (axes if isinstance(axes, Sequence) else [axes])])
    if len(set(found)) < len(found):
        raise ValueError(f"{name}: repeated axis in {axes} for shape {shape}")
    return found


def check_choice(role: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{role} must be one of {', '.join(choices)}, not {value!r}")
