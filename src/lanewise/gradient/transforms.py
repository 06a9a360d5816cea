"""The pullbacks of the Fourier transforms. Each is the transform the other way, with the other scale."""

import functools
from typing import Any

import numpy as np

from lanewise import ir
from lanewise.gradient.pullbacks import Back, pulls_back

_OTHER_SCALE = {None: "forward", "backward": "forward", "forward": "backward", "ortho": "ortho"}


def _along_one(
    name: str, back: Back, x: Any, n: Any = None, axis: int = -1, norm: Any = None, *, workers: Any = None
) -> Any:
    return _transposed(name, back, x, None if n is None else [n], [axis], norm)


def _along_two(
    name: str, back: Back, x: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, *, workers: Any = None
) -> Any:
    return _transposed(name, back, x, s, axes, norm)


def _along_any(
    name: str, back: Back, x: Any, s: Any = None, axes: Any = None, norm: Any = None, *, workers: Any = None
) -> Any:
    return _transposed(name, back, x, s, range(-(x.ndim if s is None else len(s)), 0) if axes is None else axes, norm)


def _transposed(name: str, back: Back, x: Any, lengths: Any, axes: Any, norm: Any) -> Any:
    trace, cotangent = back.trace, back.cotangent
    axes, norm = trace.known(tuple(axes)), _OTHER_SCALE[trace.known(norm)]
    last = axes[-1]
    result: Any

    def copies(half: Any, length: Any) -> Any:
        """How many bins of the whole spectrum each of this half stands for."""
        bins = ir.coordinate(half.shape, last % half.ndim)
        is_mirrored = (bins > 0) & (bins * 2 < ir.size_value(length))
        return trace.new(ir.where(is_mirrored, ir.constant(2, np.finfo(half.dtype).dtype), 1))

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
