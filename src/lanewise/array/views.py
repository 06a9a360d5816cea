"""The layouts of NumPy's usual views, by arithmetic, so that their sizes may be named.

Each function takes a layout and then the arguments of NumPy's own. It gives None to leave the call to NumPy, which
knows the rare forms and raises the errors. Where it gives the very layout, NumPy gives the very array.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike

from lanewise.array.layout import Layout, dense, is_contiguous, is_only_fortran
from lanewise.array.registry import Method
from lanewise.ir.guarded import are_same

MOST_AXES = 64
LONGEST_STEP = 1 << 31

_Axis = tuple[int, int]
"""A length and a stride."""


def _with_axes(layout: Layout, axes: Sequence[_Axis], shift: int = 0) -> Layout:
    shape, strides = tuple([size for size, _ in axes]), tuple([stride for _, stride in axes])
    return layout._replace(offset=0 if 0 in shape else layout.offset + shift, shape=shape, strides=strides)


def _axes(layout: Layout) -> list[_Axis]:
    return list(zip(layout.shape, layout.strides, strict=True))


def indexed(layout: Layout, index: Any) -> Layout | None:
    """`array[index]` for a basic index, or for the names of fields."""
    if layout.dtype.names is not None and isinstance(index, str | list):
        return _fields(layout, index)
    entries = index if type(index) is tuple else (index,)
    used = sum(entry is not None and entry is not ... for entry in entries)
    if used > len(layout.shape) or sum(entry is ... for entry in entries) > 1:
        return None
    rest, axes, shift = _axes(layout)[::-1], list[_Axis](), 0
    for entry in entries:
        if entry is None:
            axes.append((1, 0))
        elif entry is ...:
            axes += [rest.pop() for _ in range(len(layout.shape) - used)]
        elif type(entry) is slice and (cut := sliced(entry, rest[-1][0])) is not None:
            (start, length, step), stride = cut, rest.pop()[1]
            axes.append((length, stride * step))
            shift += start * stride
        elif entry.__class__ is int and -rest[-1][0] <= entry < rest[-1][0]:
            size, stride = rest.pop()
            shift += (entry if entry >= 0 else entry + size) * stride
        else:
            return None
    return _with_axes(layout, axes + rest[::-1], shift) if len(axes) + len(rest) <= MOST_AXES else None


def _fields(layout: Layout, names: Any) -> Layout | None:
    fields: Any = layout.dtype.fields or {}
    listed = names if type(names) is list else [names]
    if not listed or not all(type(name) is str and name in fields for name in listed):
        return None
    return layout._replace(dtype=layout.dtype[names]) if listed is names else field(layout, *fields[names][:2])


def field(layout: Layout, dtype: DTypeLike, offset: int = 0) -> Layout | None:
    dtype = np.dtype(dtype)
    if dtype.hasobject or type(offset) is not int or not 0 <= offset <= layout.dtype.itemsize - dtype.itemsize:
        return None
    return _with_axes(layout, _axes(layout) + _axes(dense(dtype.shape, dtype.base)), offset)._replace(dtype=dtype.base)


def sliced(cut: slice, size: int) -> tuple[int, int, int] | None:
    """The start, the length and the step of a slice of an axis with this size."""
    if not all(
        each is None or each.__class__ is int or type(each) in (np.int64, np.int32)
        for each in (cut.start, cut.stop, cut.step)
    ):
        return None
    if (step := 1 if cut.step is None else operator.index(cut.step)) == 0 or abs(step) > LONGEST_STEP:
        return None
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def bounded(bound: int | None, default: int) -> int:
        if bound is None:
            return default
        bound = bound if bound.__class__ is int else int(bound)
        if bound < 0:
            return bound + size if bound + size >= low else low
        return bound if bound <= high else high

    start, stop = bounded(cut.start, low if step > 0 else high), bounded(cut.stop, high if step > 0 else low)
    span = stop - start if step > 0 else start - stop
    return (start, (span + abs(step) - 1) // abs(step), step) if span > 0 else (0, 0, 1)


def transposed(layout: Layout, *order: Any) -> Layout | None:
    rank, order = len(layout.shape), order[0] if len(order) == 1 and order[0].__class__ is not int else order
    if order is not None and (type(order) not in (tuple, list) or any(axis.__class__ is not int for axis in order)):
        return None
    if order is not None and len(order) not in (rank, 0):
        return None
    axes = _axes(layout)
    return _with_axes(layout, [axes[k] for k in normalize_axis_tuple(order, rank)] if order else axes[::-1])


def swapped(layout: Layout, first: int, second: int, /) -> Layout:
    axes = _axes(layout)
    first, second = (normalize_axis_index(axis, len(axes), f"axis{k}") for k, axis in enumerate((first, second), 1))
    axes[first], axes[second] = axes[second], axes[first]
    return _with_axes(layout, axes)


def squeezed(layout: Layout, axis: int | tuple[int, ...] | None = None) -> Layout | None:
    if (not layout.shape and axis is not None) or type(axis) not in (int, tuple, type(None)):
        return None
    axes = _axes(layout)
    dropped = (
        [k for k, (size, _) in enumerate(axes) if size == 1] if axis is None else normalize_axis_tuple(axis, len(axes))
    )
    if any(axes[k][0] != 1 for k in dropped):
        return None
    return _with_axes(layout, [each for k, each in enumerate(axes) if k not in dropped]) if dropped else layout


def diagonal(layout: Layout, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Layout | None:
    axes = _axes(layout)
    if len(axes) < 2 or any(type(axis) is not int or not -len(axes) <= axis < len(axes) for axis in (axis1, axis2)):
        return None
    if offset.__class__ is not int or (axis1 - axis2) % len(axes) == 0:
        return None
    (rows, down), (columns, across) = axes[axis1], axes[axis2]
    length = min(rows, columns - offset) if offset >= 0 else min(rows + offset, columns)
    others = [each for k, each in enumerate(axes) if k not in (axis1 % len(axes), axis2 % len(axes))]
    shift = offset * across if offset >= 0 else -offset * down
    return _with_axes(layout, [*others, (max(length, 0), down + across)], shift)._replace(writeable=False)


def shape_from(given: Any) -> tuple[int, ...] | None:
    """The shape that NumPy would make of this argument, or None if it is no plain one."""
    items = given if type(given) in (tuple, list) else (given,)
    if len(items) > MOST_AXES or not all(each.__class__ is int or type(each) in (np.int64, np.int32) for each in items):
        return None
    return tuple([each if each.__class__ is int else int(each) for each in items])


def reshaped(layout: Layout, *given: object, order: str | None = "C", copy: bool = False) -> Layout | None:
    """`reshape` with `copy=False`. It raises NumPy's kind of error where the elements would have to move."""
    shape = shape_from(given[0] if len(given) == 1 else given) if given else None
    order = "C" if order is None else ("F" if is_only_fortran(layout) else "C") if order == "A" else order
    if shape is None or order not in ("C", "F"):
        return None
    unknown = [k for k, size in enumerate(shape) if size < 0]
    if len(unknown) == 1 and shape[unknown[0]] == -1 and 0 not in shape:
        shape = (*shape[: unknown[0]], layout.size // -math.prod(shape), *shape[unknown[0] + 1 :])
    elif unknown:
        return None
    if math.prod(shape) != layout.size:
        return None
    flip = -1 if order == "F" else 1
    is_new = are_same(layout.strides, dense(layout.shape, layout.dtype).strides)
    if (is_new or not shape or 0 in shape or 1 in shape) and is_contiguous(layout, order):  # it may leave a guard
        return _with_axes(layout, _axes(dense(shape[::flip], layout.dtype))[::flip])
    if (strides := _strides_for(shape[::flip], [axis for axis in _axes(layout)[::flip] if axis[0] != 1])) is None:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    return _with_axes(layout, list(zip(shape, strides[::flip], strict=True)))


def _strides_for(shape: Sequence[int], axes: list[_Axis]) -> list[int] | None:
    """The strides of a reshape, or None if it needs a copy.

    From the fastest axis on, runs of old axes and of new ones must cover the same elements.
    """
    strides, covered, available, step = [], 1, 1, axes[-1][1]
    for size in reversed(shape):
        if size != 1 and covered == available:
            (available, step), covered = axes.pop(), 1
        strides.append(step * covered)
        covered *= size
        while covered > available:
            if axes[-1][1] != step * available:
                return None
            available *= axes.pop()[0]
    return strides[::-1]


def broadcast(layout: Layout, given: object) -> Layout | None:
    shape = shape_from(given)
    if shape is None or len(shape) < len(layout.shape) or any(size < 0 for size in shape):
        return None
    axes = [(1, 0)] * (len(shape) - len(layout.shape)) + _axes(layout)
    if any(size != 1 and size != wanted for (size, _), wanted in zip(axes, shape, strict=True)):
        return None
    spread = [(wanted, 0 if size == 1 else stride) for (size, stride), wanted in zip(axes, shape, strict=True)]
    return _with_axes(layout, spread)._replace(writeable=False)


def restrided(layout: Layout, shape: object = None, strides: object = None, writeable: bool = True) -> Layout | None:
    """`as_strided`."""
    lengths = layout.shape if shape is None else shape_from(shape)
    steps = layout.strides if strides is None else shape_from(strides)
    if lengths is None or steps is None or len(lengths) != len(steps) or any(size < 0 for size in lengths):
        return None
    if strides is None and shape is not None:
        return None
    return _with_axes(layout, list(zip(lengths, steps, strict=True)))._replace(
        writeable=layout.writeable and bool(writeable)
    )


def retyped(layout: Layout, dtype: DTypeLike | None = None) -> Layout | None:
    """`array.view(dtype)`."""
    if dtype is None:
        return layout._replace(offset=layout.offset)
    if isinstance(dtype, type) and issubclass(dtype, np.ndarray):
        return None
    new, old = np.dtype(dtype), layout.dtype
    if new.hasobject or new.shape or not new.itemsize:
        return None
    if new.itemsize == old.itemsize:
        return layout._replace(dtype=new)
    if not layout.shape or layout.strides[-1] != old.itemsize or layout.shape[-1] * old.itemsize % new.itemsize != 0:
        return None
    last = layout.shape[-1] * old.itemsize // new.itemsize, new.itemsize
    return _with_axes(layout, [*_axes(layout)[:-1], last])._replace(dtype=new)


def attribute(layout: Layout, name: str) -> Layout | None:
    """The attribute `mT`, `real` or `imag`."""
    if name == "mT":
        return swapped(layout, -1, -2) if len(layout.shape) > 1 else None
    part = np.empty(0, layout.dtype).real.dtype
    return layout._replace(offset=layout.offset + part.itemsize * (name == "imag" and layout.size > 0), dtype=part)


VIEWS: dict[object, Callable[..., Layout | None]] = {
    operator.getitem: indexed,
    getattr: attribute,
    np.broadcast_to: broadcast,
    as_strided: restrided,
    Method("transpose"): transposed,
    Method("swapaxes"): swapped,
    Method("squeeze"): squeezed,
    Method("diagonal"): diagonal,
    Method("reshape"): reshaped,
    Method("view"): retyped,
    Method("getfield"): field,
    Method("to_device"): lambda layout, device: layout if device == "cpu" else None,
}
SPLITS: tuple[Callable[..., object], ...] = (np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit)
# fmt: off
PYTHON_VIEWS: tuple[Callable[..., object], ...] = (
    np.reshape, np.ravel, np.transpose, np.matrix_transpose, np.moveaxis, np.rollaxis, np.swapaxes, np.squeeze,
    np.expand_dims, np.atleast_1d, np.atleast_2d, np.atleast_3d, np.flip, np.fliplr, np.flipud, np.rot90, np.diagonal,
    *SPLITS, np.unstack, np.lib.stride_tricks.sliding_window_view, np.ix_,
)
"""The functions that NumPy writes in Python in terms of `VIEWS`."""
# fmt: on
