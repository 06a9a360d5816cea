"""The derivatives of long filters, recursive filters and linear interpolation in images."""

import functools
import itertools
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lanewise.array.registry import Unsupported
from lanewise.array.tracer import Trace
from lanewise.gradient.decompositions import decomposes, floats
from lanewise.gradient.pullbacks import Back, as_arrays, conjugate, pulls_back, scipy
from lanewise.ir import Array
from lanewise.lowerings.filters import MODES


def _filter(is_convolution: bool, back: Back, a: ArrayLike, v: ArrayLike, mode: str | int | None = None) -> Array:
    """The pullback of `np.convolve` or `np.correlate`."""
    (a, v), mode = as_arrays(back, a, v), ("full" if is_convolution else "valid") if mode is None else mode
    if (mode := MODES.get(back.trace.known(mode))) is None:
        raise Unsupported("write the mode in full")
    taps, shorter = v if is_convolution else conjugate(v)[::-1], min(a.size, v.size)
    middle = (shorter - 1) // 2 if is_convolution or v.size <= a.size else shorter // 2
    start = {"full": 0, "same": middle, "valid": shorter - 1}[mode]
    full = back.trace.call(np.zeros, a.size + v.size - 1, back.cotangent.dtype)
    full[start : start + back.cotangent.size] = back.cotangent
    result = np.correlate(full, a if back.position else taps, "valid")
    return result if is_convolution or not back.position else conjugate(result)[::-1]


pulls_back(np.convolve)(functools.partial(_filter, True))
pulls_back(np.correlate)(functools.partial(_filter, False))


@pulls_back("signal.convolve", "signal.fftconvolve", "signal.oaconvolve", "signal.convolve2d")
def _convolve(back: Back, a: Any, b: Any, mode: Any = "full", *, method: object = None) -> Any:
    """The pullback of SciPy's convolutions. Each mode keeps the middle of the full result."""
    (a, b), cotangent = as_arrays(back, a, b), back.cotangent
    shape = [m + n - 1 for m, n in zip(a.shape, b.shape, strict=True)]
    middle = [slice((n - kept) // 2, (n + kept) // 2) for n, kept in zip(shape, cotangent.shape, strict=True)]
    full = back.trace.call(np.zeros, shape, cotangent.dtype)
    full[tuple(middle)] = cotangent
    return back.trace.call(scipy("signal").convolve, full, conjugate(np.flip(a if back.position else b)), "valid")


@pulls_back("signal.lfilter")
def _lfilter(back: Back, b: ArrayLike, a: ArrayLike, x: ArrayLike, axis: int = -1) -> object:
    """The transpose of a filter is the same filter, run from the end."""
    trace, (b, a, x) = back.trace, as_arrays(back, b, a, x)
    numerator = conjugate(b) if back.position == 2 else [1.0]
    filtered = trace.call(scipy("signal").lfilter, numerator, conjugate(a), np.flip(back.cotangent, axis), axis)
    if back.position == 2:
        return np.flip(filtered, axis)
    weights = np.moveaxis(filtered, axis, -1)[..., ::-1]
    signal, count = conjugate(np.moveaxis(-back.result if back.position else x, axis, -1)), (b, a)[back.position].size
    padded = np.pad(weights, [(0, 0)] * (x.ndim - 1) + [(0, count - 1)])
    lagged = np.lib.stride_tricks.sliding_window_view(padded, count, axis=-1) * signal[..., None]
    return lagged.reshape(-1, count).sum(0)


@decomposes("ndimage.map_coordinates")
def _map_coordinates(
    trace: Trace, image: Any, points: Any, *, order: Any = 3, mode: Any = "constant", cval: Any = 0.0
) -> Any:
    (image, points), (order, mode) = floats(trace, image, points), trace.known((order, mode))
    if order != 1 or mode not in ("constant", "nearest"):
        raise Unsupported("it is not linear, or has another mode")
    sides, is_inside = [], True
    for point, length in zip(points, trace.exposed(image.shape), strict=True):
        at = np.where(point < 0, 0, np.where(point > length - 1, length - 1, point))
        below = np.clip(np.floor(at).astype(np.int64), 0, trace.call(max, length - 2, 0))
        sides.append([(below, 1 - (at - below)), (np.minimum(below + 1, length - 1), at - below)])
        is_inside = (at == point) & is_inside
    corners = [zip(*corner, strict=True) for corner in itertools.product(*sides)]
    terms = [functools.reduce(operator.mul, weights, image[index]) for index, weights in corners]
    total = functools.reduce(operator.add, terms)
    return total if mode == "nearest" else np.where(is_inside, total, cval)
