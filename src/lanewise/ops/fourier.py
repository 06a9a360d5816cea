"""Fourier transforms in a graph. NumPy computes them between kernels, and an exported object from nodes.

A complex array is a float array whose last axis has the two parts. The transform runs along the axis before that one.
"""

import functools
from collections.abc import Callable

import numpy as np

from lanewise import ir
from lanewise.ir import Array, Node, Size, affine
from lanewise.ops.fft import Complex, transformed


def forward(x: Node, name: str, is_one_sided: bool = False) -> Node:
    """`x` has one part or two. Only a real one has a one-sided spectrum."""
    *lead, length, _ = x.shape
    run, kept = (real_forward, length // 2 + 1) if is_one_sided else (complex_forward, length)
    return ir.call(ir.HostFunction(name, run, "", _forward_in_nodes), [x], x.dtype, (*lead, kept, 2))


def inverse(x: Node, name: str) -> Node:
    return ir.call(ir.HostFunction(name, complex_inverse, "", _inverse_in_nodes), [x], x.dtype, (*x.shape[:-1], 2))


def inverse_to_real(x: Node, length: Size, name: str) -> Node:
    """Of a one-sided spectrum of `length // 2 + 1` values."""
    return ir.call(ir.HostFunction(name, real_inverse, "", _real_in_nodes), [x], x.dtype, (*x.shape[:-2], length, 1))


def _numbers(x: Array) -> Array:
    """Real or complex, without the axis of parts."""
    return (x if x.shape[-1] == 1 else np.ascontiguousarray(x).view(f"c{2 * x.itemsize}"))[..., 0]


def _in_numpy(function: Callable[..., object], x: Array, out: Array) -> None:
    if out.size:
        function(_numbers(x), out.shape[-2] if function is np.fft.irfft else None, out=_numbers(out))


complex_forward, complex_inverse, real_forward, real_inverse = (
    functools.partial(_in_numpy, function) for function in (np.fft.fft, np.fft.ifft, np.fft.rfft, np.fft.irfft)
)


def _parts(x: Node) -> Complex:
    """With the transform's axis first."""
    rank = x.ndim - 1
    index = [affine.along(axis, rank) for axis in (*range(1, rank), 0)]
    parts = [ir.view(x, (x.shape[-2], *x.shape[:-2]), (*index, affine.fixed(k, rank))) for k in range(2)]
    return Complex(parts[0], None if x.shape[-1] == 1 else parts[1])


def _joined(call: Node, *parts: Node | None) -> Node:
    result, rank = ir.empty(call.shape, call.dtype), call.ndim - 1
    for k, part in enumerate(parts):
        assert part is not None
        moved = ir.permute(part, (*range(1, rank), 0))
        result = ir.update(result, moved, (*affine.identity(rank), affine.fixed(k, rank)))
    return result


def _forward_in_nodes(call: Node, supplies: ir.Supplies) -> Node:
    return _joined(call, *transformed(_parts(call.args[0]), -1, call.shape[-2], supplies))


def _scaled(call: Node, part: Node | None) -> Node:
    assert part is not None
    return part / ir.cast(ir.size_value(call.shape[-2]), call.dtype)


def _inverse_in_nodes(call: Node, supplies: ir.Supplies) -> Node:
    parts = transformed(_parts(call.args[0]), 1, call.shape[-2], supplies)
    return _joined(call, *(_scaled(call, part) for part in parts))


def _real_in_nodes(call: Node, supplies: ir.Supplies) -> Node:
    """A frequency's mirror image adds as much again to the real part. The first and the middle one are their own."""
    (real, imaginary), length = _parts(call.args[0]), call.shape[-2]
    frequency = ir.coordinate(real.shape, 0)
    is_single = ir.equal(frequency, 0) | ir.equal(frequency * 2, ir.size_value(length))
    doubled = None if imaginary is None else ir.where(is_single, 0, imaginary * 2)
    half = Complex(ir.where(is_single, real, real * 2), doubled)
    return _joined(call, _scaled(call, transformed(half.padded(length), 1, length, supplies).real))
