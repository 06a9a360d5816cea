"""Fourier transforms in a graph. NumPy computes them between kernels, and an exported object from nodes.

A complex array is a float array whose last axis has the two parts. The transform runs along the axis before that one.
"""

import functools
from collections.abc import Callable

import numpy as np

from lanewise import ir
from lanewise.ir import Affine, Array, IndexMap, Node, Shape, Size, affine, sizes
from lanewise.ir.marks import marked
from lanewise.ops.fft import Complex, transformed

_LANES = 16


def transform(x: Node, length: Size, is_inverse: bool, is_one_sided: bool, name: str, line: str = "") -> Node:
    """Of a signal of this length, for which `x` is cut or padded. It is called `name` in reports.

    `x` has one part or two. A signal with a one-sided spectrum is real, and has one.
    """
    counts = [length, length // 2 + 1 if is_one_sided else length]
    given, kept = reversed(counts) if is_inverse else counts
    x, is_to_real = _resized(x, given), is_inverse and is_one_sided
    run, in_nodes = _WAYS[is_inverse, is_one_sided]
    call = ir.call(ir.HostFunction(name, run, line, in_nodes), [x], x.dtype, (*x.shape[:-2], kept, 2 - is_to_real))
    return marked(call, [x], functools.partial(_pullback, is_inverse, is_one_sided))


def _resized(x: Node, length: Size) -> Node:
    kept = sizes.minimum(x.shape[-2], length)
    x = ir.slice_axis(x, x.ndim - 2, 0, kept)
    if kept == length:
        return x
    zeros = ir.broadcast_to(ir.constant(0, x.dtype), (*x.shape[:-2], length, x.shape[-1]))
    return ir.update(zeros, x, affine.identity(x.ndim))


def _pullback(is_inverse: bool, is_one_sided: bool, cotangent: Node, result: Node, x: Node) -> list[Node]:
    """But for a factor, the transpose of a transform is the opposite one."""
    length = (result if is_inverse else x).shape[-2]
    count = ir.cast(ir.size_value(length), x.dtype)
    y = transform(cotangent, length, not is_inverse, is_inverse and is_one_sided, "a transform's derivative")
    if is_inverse and is_one_sided:
        y = ir.where(_is_single(ir.coordinate(y.shape, y.ndim - 2), length), y, y * 2)
    return [ir.slice_axis(y / count if is_inverse else y * count, x.ndim - 1, 0, x.shape[-1])]


def _is_single(frequency: Node, length: Size) -> Node:
    """Whether it is its own mirror image, as the first and the middle one are."""
    return ir.equal(frequency, 0) | ir.equal(frequency * 2, ir.size_value(length))


def _numbers(x: Array) -> Array:
    """Real or complex, without the axis of parts."""
    return (x if x.shape[-1] == 1 else np.ascontiguousarray(x).view(f"c{2 * x.itemsize}"))[..., 0]


def _in_numpy(function: Callable[..., object], x: Array, out: Array) -> None:
    if out.size:
        function(_numbers(x), out.shape[-2] if function is np.fft.irfft else None, out=_numbers(out))


def _parts(x: Node) -> Complex:
    """In bundles of transforms, one in each lane of a vector."""
    *lead, length, count = x.shape
    rank, rows = x.ndim - 1, sizes.product(lead)
    lanes = 1 if not isinstance(length, int) or (isinstance(rows, int) and rows < _LANES // 2) else _LANES
    bundles = sizes.ceil_div(rows, lanes)

    def bundled(part: int) -> Node:
        given = ir.view(x, (*lead, length), (*affine.identity(rank), affine.fixed(part, rank)))
        if lanes == 1:
            return ir.reshape(given, (rows, length, 1))
        spare = ir.broadcast_to(ir.constant(0, x.dtype), (bundles * lanes - rows, length))
        whole = ir.update(ir.empty((bundles * lanes, length), x.dtype), given, _as_rows(given.shape))
        whole = ir.update(whole, spare, ir.slab(2, 0, rows))
        return ir.view(whole, (bundles, length, lanes), (Affine(0, (lanes, 0, 1)), affine.along(1, 3)))

    return Complex(bundled(0), None if count == 1 else bundled(1))


def _as_rows(shape: Shape) -> IndexMap:
    return Affine(0, (*sizes.dense_strides(shape[:-1], 1), 0)), affine.along(len(shape) - 1, len(shape))


def _joined(call: Node, *parts: Node | None) -> Node:
    result, shape = ir.empty(call.shape, call.dtype), call.shape[:-1]
    for k, part in enumerate(parts):
        assert part is not None
        bundles, length, lanes = part.shape
        rows = ir.view(ir.reshape(ir.permute(part, (0, 2, 1)), (bundles * lanes, length)), shape, _as_rows(shape))
        result = ir.update(result, rows, (*affine.identity(len(shape)), affine.fixed(k, len(shape))))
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
    """A frequency's mirror image adds as much again to the real part."""
    (real, imaginary), length = _parts(call.args[0]), call.shape[-2]
    is_single = _is_single(ir.coordinate(real.shape, 1), length)
    doubled = None if imaginary is None else ir.where(is_single, 0, imaginary * 2)
    half = Complex(ir.where(is_single, real, real * 2), doubled)
    return _joined(call, _scaled(call, transformed(half.padded(length), 1, length, supplies).real))


_WAYS = {
    (False, False): (functools.partial(_in_numpy, np.fft.fft), _forward_in_nodes),
    (False, True): (functools.partial(_in_numpy, np.fft.rfft), _forward_in_nodes),
    (True, False): (functools.partial(_in_numpy, np.fft.ifft), _inverse_in_nodes),
    (True, True): (functools.partial(_in_numpy, np.fft.irfft), _real_in_nodes),
}
"""In a run and in an object, by whether the transform is inverse and whether it is one-sided."""
