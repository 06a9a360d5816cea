"""The pullbacks of the Fourier transforms. Each is the transform the other way, with the other scale."""

import functools
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from lanewise import ir
from lanewise.array.registry import Unsupported
from lanewise.gradient.pullbacks import Back, pulls_back
from lanewise.ir import Array
from lanewise.lowerings.arguments import as_array

_Several: TypeAlias = int | Sequence[int] | None
"""Lengths or axes. SciPy takes a number for a list of one."""
_Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
_OTHER_SCALE: dict[_Norm, _Norm] = {None: "forward", "backward": "forward", "forward": "backward", "ortho": "ortho"}


def _along_one(
    name: str,
    back: Back,
    x: Array,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
    *,
    workers: int | None = None,
) -> object:
    return _transposed(name, back, x, None if n is None else [n], [axis], norm)


def _along_two(
    name: str,
    back: Back,
    x: Array,
    s: _Several = None,
    axes: _Several = (-2, -1),
    norm: _Norm = None,
    *,
    workers: int | None = None,
) -> object:
    return _along_any(name, back, x, s, axes, norm)


def _along_any(
    name: str,
    back: Back,
    x: Array,
    s: _Several = None,
    axes: _Several = None,
    norm: _Norm = None,
    *,
    workers: int | None = None,
) -> object:
    lengths, listed = ([each] if isinstance(each, int | np.integer) else each for each in (s, axes))
    last = range(-(x.ndim if lengths is None else len(lengths)), 0)
    return _transposed(name, back, x, lengths, last if listed is None else listed, norm)


def _transposed(
    name: str, back: Back, x: Array, lengths: Sequence[int] | None, axes: Sequence[int], norm: _Norm
) -> object:
    trace, cotangent = back.trace, back.cotangent
    axes, norm = trace.known(tuple(axes)), _OTHER_SCALE[trace.known(norm)]
    if len({axis % x.ndim for axis in axes}) < len(axes):
        raise Unsupported("it takes an axis twice")
    last = axes[-1]
    result: Array

    def copies(half: Array, length: int) -> Array:
        """How many bins of the whole spectrum each of this half stands for."""
        bins = ir.coordinate(half.shape, last % half.ndim)
        is_mirrored = (bins > 0) & (bins * 2 < ir.size_value(length))
        return as_array(trace, trace.new(ir.where(is_mirrored, ir.constant(2, np.finfo(half.dtype).dtype), 1)))

    if name == "rfft":
        given = None if lengths is None else trace.sized(lengths[-1])
        length = x.shape[last] if given is None or given == -1 else given
        shape = [*(cotangent.shape[axis] for axis in axes[:-1]), length]
        result = np.fft.irfftn(cotangent / copies(cotangent, length), shape, axes, norm)
    elif name == "irfft":
        result = np.fft.rfftn(cotangent, None, axes, norm)
        result = result * copies(result, cotangent.shape[last])
    else:
        result = (np.fft.ifftn if name == "fft" else np.fft.fftn)(cotangent, None, axes, norm)
    if result.shape == x.shape:
        return result
    whole, common = trace.call(np.zeros, x.shape, result.dtype), tuple(map(slice, map(min, x.shape, result.shape)))
    whole[common] = result[common]
    return whole


for _name in ("fft", "ifft", "rfft", "irfft"):
    for _suffix, _rule in {"": _along_one, "2": _along_two, "n": _along_any}.items():
        pulls_back(getattr(np.fft, _name + _suffix), f"fft.{_name}{_suffix}")(functools.partial(_rule, _name))
