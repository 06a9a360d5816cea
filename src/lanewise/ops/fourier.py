"""Fourier transforms in a graph. NumPy computes them between kernels, and an exported object from nodes.

A complex array is a float array whose last axis has the two parts. The transform runs along the axis before that one.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from lanewise import ir
from lanewise.ir import Affine, Array, IndexMap, Node, Shape, Size, affine, sizes
from lanewise.ir.marks import marked
from lanewise.ops.fft import Complex, transformed

_LANES = 16
"""The signals of a *bundle*, which are transformed together, one in each lane of a vector."""
_MOST_SINGLES = 5
"""So many transforms take no longer one by one than a bundle takes."""
_LONG = 512
"""With a shorter signal, a bundle that is nearly empty wastes only microseconds."""


def transform(x: Node, length: Size, is_inverse: bool, is_one_sided: bool, name: str, line: str = "") -> Node:
    """The transform of a signal of this length, for which `x` is cut or padded. It is called `name` in reports.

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
    """The transpose of a transform is the opposite transform, but for a factor."""
    length = (result if is_inverse else x).shape[-2]
    count = ir.cast(ir.size_value(length), x.dtype)
    y = transform(cotangent, length, not is_inverse, is_inverse and is_one_sided, "a transform's derivative")
    if is_inverse and is_one_sided:
        y = ir.where(_is_single(ir.coordinate(y.shape, y.ndim - 2), length), y, y * 2)
    return [ir.slice_axis(y / count if is_inverse else y * count, x.ndim - 1, 0, x.shape[-1])]


def _is_single(frequency: Node, length: Size) -> Node:
    """Whether a frequency is its own mirror image, as the first and the middle one are."""
    return ir.equal(frequency, 0) | ir.equal(frequency * 2, ir.size_value(length))


def _numbers(x: Array) -> Array:
    """The array as real or complex numbers, without the axis of parts."""
    return (x if x.shape[-1] == 1 else np.ascontiguousarray(x).view(f"c{2 * x.itemsize}"))[..., 0]


def _in_numpy(function: Callable[..., object], x: Array, out: Array) -> None:
    if out.size:
        function(_numbers(x), out.shape[-2] if function is np.fft.irfft else None, out=_numbers(out))


def _by_rows(call: Node, transform: Callable[[Complex], Sequence[Node | None]]) -> Node:
    """The nodes for a call. `transform` gets bundles of signals, and gives the parts of their results."""
    (x,) = call.args
    *lead, length, count = x.shape
    rows, rank, kept = sizes.product(lead), x.ndim - 1, call.shape[-2]
    bundles, singles = _shares(rows, length)
    room, start = sizes.maximum(bundles * _LANES, rows), bundles * _LANES

    def as_matrix(part: int) -> Node:
        given = ir.view(x, (*lead, length), (*affine.identity(rank), affine.fixed(part, rank)))
        if bundles == 0:
            return ir.reshape(given, (rows, length))
        matrix = ir.update(ir.empty((room, length), x.dtype), given, _as_rows(given.shape))
        return ir.update(matrix, ir.broadcast_to(ir.constant(0, x.dtype), (room - rows, length)), ir.slab(2, 0, rows))

    signals = Complex(as_matrix(0), None if count == 1 else as_matrix(1))
    found = [ir.empty((room, kept), x.dtype) for _ in range(sizes.estimate(call.shape[-1]))]
    for first, number, lanes in [(0, bundles, _LANES), (start, singles, 1)]:
        if number != 0:
            place = Affine(first, (lanes, 0, 1)), affine.along(1, 3)
            parts = transform(signals.view((number, length, lanes), *place))
            found = [
                ir.update(whole, part, place) for whole, part in zip(found, parts, strict=False) if part is not None
            ]
    result, shape = ir.empty(call.shape, call.dtype), call.shape[:-1]
    for k, whole in enumerate(found):
        result = ir.update(
            result, ir.view(whole, shape, _as_rows(shape)), (*affine.identity(rank), affine.fixed(k, rank))
        )
    return result


def _shares(rows: Size, length: Size) -> tuple[Size, Size]:
    """The number of bundles, and that of the last rows, which are too few for another and go one by one."""
    if not isinstance(length, int):
        return 0, rows
    if length < _LONG and not sizes.provably_le(rows, _MOST_SINGLES):
        return sizes.ceil_div(rows, _LANES), 0
    bundles = sizes.ceil_div(rows - _MOST_SINGLES, _LANES)
    return bundles, sizes.maximum(rows - bundles * _LANES, 0)


def _as_rows(shape: Shape) -> IndexMap:
    return Affine(0, (*sizes.dense_strides(shape[:-1], 1), 0)), affine.along(len(shape) - 1, len(shape))


def _forward_in_nodes(call: Node, supplies: ir.Supplies) -> Node:
    return _by_rows(call, lambda x: transformed(x, -1, call.shape[-2], supplies))


def _inverse(x: Complex, length: Size, supplies: ir.Supplies) -> Complex:
    return transformed(x, 1, length, supplies).map(lambda part: part / ir.cast(ir.size_value(length), part.dtype))


def _inverse_in_nodes(call: Node, supplies: ir.Supplies) -> Node:
    return _by_rows(call, lambda x: _inverse(x, call.shape[-2], supplies))


def _real_in_nodes(call: Node, supplies: ir.Supplies) -> Node:
    """The inverse of a one-sided transform. A frequency's mirror image adds as much again to the real part."""
    length = call.shape[-2]

    def signal(x: Complex) -> Complex:
        is_single = _is_single(ir.coordinate(x.real.shape, 1), length)
        doubled = None if x.imaginary is None else ir.where(is_single, 0, x.imaginary * 2)
        return _inverse(Complex(ir.where(is_single, x.real, x.real * 2), doubled).padded(length), length, supplies)

    return _by_rows(call, signal)


_WAYS = {
    (False, False): (functools.partial(_in_numpy, np.fft.fft), _forward_in_nodes),
    (False, True): (functools.partial(_in_numpy, np.fft.rfft), _forward_in_nodes),
    (True, False): (functools.partial(_in_numpy, np.fft.ifft), _inverse_in_nodes),
    (True, True): (functools.partial(_in_numpy, np.fft.irfft), _real_in_nodes),
}
"""How a run and an exported object do a transform, by whether it is inverse and whether it is one-sided."""
