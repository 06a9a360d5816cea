"""The views that NumPy makes from raw strides, and a write through one. All others are in `borrowed`."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike

from lanewise.array.layout import extent
from lanewise.array.lazy import LazyArray
from lanewise.array.registry import Numbers, Unsupported, lowers
from lanewise.array.tracer import Trace
from lanewise.lowerings.arguments import ShapeLike, as_array, require_lazy
from lanewise.ops.shapes import broadcast_shapes


def _array(trace: Trace, value: object) -> LazyArray:
    require_lazy(value)
    array: LazyArray = trace.call(np.asarray, value)
    return array


@lowers(np.broadcast_to, numbers=Numbers.SIZES)
def broadcast_to(trace: Trace, array: ArrayLike, shape: ShapeLike, subok: bool = False) -> object:
    return trace.view(_array(trace, array), np.broadcast_to, shape)


@lowers(np.broadcast_arrays, numbers=Numbers.ALL)
def broadcast_arrays(trace: Trace, *args: object, subok: bool = False) -> object:
    require_lazy(*args)
    arrays = [trace.call(np.asanyarray if subok else np.asarray, arg) for arg in args]
    shape: Any = broadcast_shapes("broadcast_arrays", [x.shape for x in arrays])
    return tuple(
        x if x.shape == shape else trace.call(as_strided, x, shape, np.broadcast_to(x, shape).strides, subok=subok)
        for x in arrays
    )


@lowers(np.fill_diagonal)
def fill_diagonal(trace: Trace, a: ArrayLike, val: ArrayLike, wrap: bool = False) -> None:
    shape = np.shape(trace.assembled(val))
    if not isinstance(a, LazyArray) or a.ndim != 2 or wrap or shape not in ((), (min(a.shape),)):
        raise Unsupported("the array is not a matrix, or the values would be repeated")
    values = as_array(trace, val) if isinstance(val, np.generic) else val  # NumPy checks no range for its own scalars
    trace.view(a, as_strided, (min(a.shape),), (sum(a.strides),))[...] = values


@lowers(as_strided, numbers=Numbers.SIZES)
def strided(
    trace: Trace,
    x: ArrayLike,
    shape: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    subok: bool = False,
    writeable: bool = True,
) -> object:
    array = _array(trace, x)
    view = trace.view(array, as_strided, shape, strides, writeable)
    if view.size and any(map(operator.gt, extent(view._layout), extent(array._layout))):
        raise Unsupported("the view reaches outside the array")
    return view
