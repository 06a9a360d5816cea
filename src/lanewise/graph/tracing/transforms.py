"""NumPy's Fourier transforms in a graph. In a run they stay NumPy's, and an exported object has code of its own."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise import ir, ops
from lanewise.array.locations import user_line
from lanewise.array.registry import Unsupported
from lanewise.ir import affine, dtypes
from lanewise.lowerings.arguments import as_array, order_in, tiny
from lanewise.ops import fourier
from lanewise.ops.promotion import widened

if TYPE_CHECKING:
    from lanewise.graph.tracing.trace import GraphTrace

_KINDS = {"fft": (False, False), "ifft": (True, False), "rfft": (False, True), "irfft": (True, True)}
"""Whether each is inverse, and whether its spectrum is one-sided."""


def _along_one(
    name: str, trace: GraphTrace, a: Any, n: Any = None, axis: int = -1, norm: Any = None, out: None = None
) -> Any:
    """`np.fft.fft` and the other transforms along one axis."""
    array, (is_inverse, is_one_sided) = as_array(trace, a), _KINDS[name]
    model = getattr(np.fft, name)(tiny(array), 2, axis, norm)  # it raises NumPy's errors
    usual = 2 * (array.shape[axis] - 1) if name == "irfft" else array.shape[axis]
    length = usual if n is None else trace.sized(n)
    if out is not None or not isinstance(length, int | np.integer):
        raise Unsupported("it has out=, or its length is not an integer that follows from the sizes")
    if length < 1:
        raise ValueError(f"{name}: the length must be positive")
    length = operator.index(length) if isinstance(length, np.integer) else length

    x, real = trace.read(np.moveaxis(array, axis, -1)), np.finfo(model.dtype).dtype
    parts = [ir.real(x), ir.imag(x)] if dtypes.is_complex(x.dtype) else [x]
    pairs = ops.stack.build(*(widened(ir.cast(part, real)) for part in parts), axis=-1)
    y = fourier.transform(pairs, length, is_inverse, is_one_sided, name, user_line())
    if norm not in (None, "backward"):
        factor = ir.cast(ir.size_value(length), y.dtype)
        factor = ir.sqrt(factor) if norm == "ortho" else factor
        y = y * factor if is_inverse else y / factor

    axes = [*range(x.ndim - 1)]
    axes.insert(axis % x.ndim, x.ndim - 1)
    places = [(*affine.identity(x.ndim), affine.fixed(k, x.ndim)) for k in range(1 if name == "irfft" else 2)]
    parts = [ir.permute(ir.view(y, y.shape[:-1], place), axes) for place in places]
    return trace.new(ir.cast(parts[0], real) if name == "irfft" else ir.make_complex(*parts), order_in(model))


def _along_several(
    name: str, trace: GraphTrace, a: Any, s: Any = None, axes: Any = None, norm: Any = None, out: None = None
) -> Any:
    """`np.fft.fftn` and the like. The last axis is the one-sided one, and a length of -1 is the axis's own."""
    a = as_array(trace, a)
    axes = range(-a.ndim if s is None else -len(s), 0) if axes is None else axes
    if s is not None and len(s) != len(axes):
        raise ValueError(f"{name}n: there are {len(s)} lengths for {len(axes)} axes")
    lengths = [None] * len(axes) if s is None else [*s]
    lengths = [a.shape[axis] if type(n) is int and n == -1 else n for n, axis in zip(lengths, axes, strict=True)]
    names = [name.replace("r", "")] * (len(axes) - 1) + [name]
    passes = list(zip(names, lengths, axes, strict=False))
    for each, length, axis in passes if name == "irfft" else reversed(passes):
        a = _along_one(each, trace, a, length, axis, norm, out)
    return a


def _along_two(
    name: str, trace: GraphTrace, a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: None = None
) -> Any:
    return _along_several(name, trace, a, s, axes, norm, out)


TRANSFORMS: dict[object, Callable[..., Any]] = {}
for _name in _KINDS:
    TRANSFORMS[getattr(np.fft, _name)] = functools.partial(_along_one, _name)
    TRANSFORMS[getattr(np.fft, f"{_name}2")] = functools.partial(_along_two, _name)
    TRANSFORMS[getattr(np.fft, f"{_name}n")] = functools.partial(_along_several, _name)
