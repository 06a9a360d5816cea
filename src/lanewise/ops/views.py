"""Views"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, Unpack

import numpy as np

from lanewise import ir
from lanewise.ir import Array, Node, Shape, Size, sizes
from lanewise.ir.dtypes import BOOL
from lanewise.ops.promotion import as_node
from lanewise.ops.record import Facts, Kind, Operator, Out, Signature, Tensor
from lanewise.ops.requirements import require_equal
from lanewise.ops.shapes import Axes, checked_axes, checked_axis, flipped, integer, stretch

Sizes: TypeAlias = Size | Sequence[Size]


class _View(Operator[Signature]):
    """An operator that gives a view. On a plain array there is nothing to compile, and NumPy makes the view."""

    is_view = True

    def _on_arrays(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        (x,), options, out = self.bind(args, kwargs)
        if type(x) is not np.ndarray or out is not None or self.reference is None:
            return super()._on_arrays(args, kwargs)
        self.build(ir.placeholder(BOOL, x.shape), **options)  # for its errors
        return self.reference(x, **options)


def _view(**facts: Unpack[Facts]) -> Callable[[Callable[Signature, Node]], Operator[Signature]]:
    return lambda body: _View(body, Kind.LAYOUT, **facts)


def _shape(name: str, given: Sizes, least: int = 0) -> Shape:
    listed = given if np.iterable(given) else [given]
    shape = tuple(n if isinstance(n, sizes.Expression) else integer(name, "a size", n) for n in listed)
    if any(isinstance(size, int) and size < least for size in shape):
        raise ValueError(f"{name}: the shape {shape} has a negative size")
    return shape


@_view(numpy=np.reshape)
def reshape(x: Tensor, shape: Sizes, *, out: Out = None) -> Node:
    """The same elements in C order, in another shape. One size may be -1, for what the others leave."""
    x, shape = as_node("reshape", x), _shape("reshape", shape, least=-1)
    total, message = sizes.product(x.shape), f"reshape: cannot reshape an array of shape {x.shape} into shape {shape}"
    if -1 in shape:
        known = sizes.product(size for size in shape if size != -1)
        if shape.count(-1) > 1 or known == 0:
            raise ValueError(message)
        shape = tuple(total // known if size == -1 else size for size in shape)
    require_equal(total, sizes.product(shape), message)
    return ir.reshape(x, shape)


def _flat_shape(shape: Shape, axis: int | None) -> Shape:
    if axis is None:
        return (sizes.product(shape),)
    cut = axis if axis == len(shape) else checked_axis("flatten", axis, shape)
    return sizes.product(shape[:cut]), sizes.product(shape[cut:])


def _flatten_array(x: Array, axis: int | None = None) -> Array:
    return x.reshape([sizes.evaluate(size, {}) for size in _flat_shape(x.shape, axis)])


@_view(reference=_flatten_array)
def flatten(x: Tensor, axis: int | None = None, *, out: Out = None) -> Node:
    """The elements in C order along one axis. With `axis`, a matrix whose rows are the axes from that one on."""
    x = as_node("flatten", x)
    return ir.reshape(x, _flat_shape(x.shape, axis))


def _axes_as_tuple(function: Callable[..., Array], default: int | None) -> Callable[..., Array]:
    return lambda x, axis=default: function(x, tuple(axis) if isinstance(axis, Sequence) else axis)


@_view(numpy=np.squeeze, reference=_axes_as_tuple(np.squeeze, None))
def squeeze(x: Tensor, axis: Axes = None, *, out: Out = None) -> Node:
    """Without the given axes of length 1, or without all such axes."""
    x = as_node("squeeze", x)
    axes = [k for k in checked_axes("squeeze", axis, x.shape) if axis is not None or x.shape[k] == 1]
    for k in axes:
        require_equal(x.shape[k], 1, f"squeeze: axis {k} of shape {x.shape} does not have length 1")
    kept = [k for k in range(x.ndim) if k not in axes]
    index = tuple(ir.Affine(0, tuple(int(k == source) for k in kept)) for source in range(x.ndim))
    return ir.view(x, tuple(x.shape[k] for k in kept), index)


@_view(numpy=np.expand_dims, reference=_axes_as_tuple(np.expand_dims, 0))
def expand_dims(x: Tensor, axis: int | Sequence[int] = 0, *, out: Out = None) -> Node:
    """With axes of length 1 at the given positions of the result."""
    x = as_node("expand_dims", x)
    axes = checked_axes("expand_dims", axis, x.shape, added=len(axis) if isinstance(axis, Sequence) else 1)
    old = iter(x.shape)
    return ir.reshape(x, tuple(1 if k in axes else next(old) for k in range(x.ndim + len(axes))))


@_view(numpy=np.transpose)
def permute_dims(x: Tensor, axes: Sequence[int] | None = None, *, out: Out = None) -> Node:
    """Axis `k` of the result is axis `axes[k]` of `x`. By default their order is reversed."""
    x = as_node("permute_dims", x)
    order = range(x.ndim)[::-1] if axes is None else checked_axes("permute_dims", tuple(axes), x.shape)
    if len(order) != x.ndim:
        raise ValueError(f"permute_dims: axes {axes} do not match the shape {x.shape}")
    return ir.permute(x, order)


@_view(numpy=np.broadcast_to)
def broadcast_to(x: Tensor, shape: Sizes, *, out: Out = None) -> Node:
    """`x` repeated along new axes and axes of length 1."""
    return stretch("broadcast_to", "x", as_node("broadcast_to", x), _shape("broadcast_to", shape))


@_view(numpy=np.flip)
def flip(x: Tensor, axis: Axes = None, *, out: Out = None) -> Node:
    """In reverse order along the given axes, or along all."""
    x = as_node("flip", x)
    for k in checked_axes("flip", axis, x.shape):
        x = flipped(x, k)
    return x
