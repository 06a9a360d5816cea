"""A fast Fourier transform along the first axis, written in nodes. Vectors run along the other axes.

It is Stockham's. After some stages, `x[k, s]` is frequency `k` of the subsequence that starts at `s`. A stage of radix
`r` joins `r` subsequences by a small matrix product, whose table includes the twiddle factors. A length with a large
prime factor, or one that is named, goes through Bluestein's convolution at a length that has only small factors.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lanewise import ir
from lanewise.ir import Affine, DType, Node, Shape, Size, affine, sizes
from lanewise.ir.dtypes import FLOAT64
from lanewise.math import integers
from lanewise.ops.trigonometry import cos, sin

_RADICES = (4, 2, 3, 5, 7, 11, 13, 17, 19, 23)
_NAMED_STAGES = 4
"""Their radix is the fourth root of the length, and so a size too."""


class Complex(NamedTuple):
    real: Node
    imaginary: Node | None
    """None is 0."""

    def map(self, change: Callable[[Node], Node]) -> Complex:
        return Complex(change(self.real), None if self.imaginary is None else change(self.imaginary))

    def times(self, factor: Complex) -> Complex:
        (a, b), (c, d) = self, factor
        assert d is not None
        return Complex(a * c, a * d) if b is None else Complex(a * c - b * d, a * d + b * c)

    def view(self, shape: Shape, *index: Affine) -> Complex:
        return self.map(lambda part: ir.view(part, shape, index))

    def head(self, length: Size) -> Complex:
        return self.map(lambda part: ir.slice_axis(part, 0, 0, length))

    def padded(self, length: Size) -> Complex:
        zeros = ir.broadcast_to(ir.constant(0, self.real.dtype), (length, *self.real.shape[1:]))
        return self.map(lambda part: ir.update(zeros, part, affine.identity(part.ndim)))


def transformed(x: Complex, sign: int, kept: Size, supplies: ir.Supplies) -> Complex:
    """The first `kept` of `sum(x[n] * exp(sign * 2j * pi * k * n / len(x)))`."""
    length = x.real.shape[0]
    if not isinstance(length, int):
        radix = supplies.square_root(supplies.square_root(2 * length)) + 1
        return _convolved(x, sign, kept, sizes.product([radix] * _NAMED_STAGES), functools.partial(_by_sums, radix))
    assert isinstance(kept, int)
    if (radices := _factors(length)) is not None:
        return _by_tables(x, sign, kept, radices, supplies)
    padded = next(n for n in range(2 * length, 4 * length) if 30**64 % n == 0)
    return _convolved(x, sign, kept, padded, lambda each, sign: transformed(each, sign, padded, supplies))


def _factors(length: int) -> list[int] | None:
    """The two largest come first and last, where real input and a one-sided result halve the work."""
    found = []
    for radix in _RADICES:
        while length % radix == 0:
            found.append(radix)
            length //= radix
    *others, largest = sorted(found) or [1]
    return [largest, *others] if length == 1 else None


def _by_tables(x: Complex, sign: int, kept: int, radices: list[int], supplies: ir.Supplies) -> Complex:
    lead, dtype = x.real.shape[1:], x.real.dtype
    rank, done, left = len(lead) + 3, 1, math.prod(radices)
    others = [affine.along(axis, rank) for axis in range(3, rank)]
    for radix in radices:
        left //= radix
        blocks = radix if left > 1 else -(-kept // done)
        shape, frequencies = (blocks, done, left, *lead), np.arange(blocks * done).reshape(blocks, done)
        turns = np.multiply.outer(np.arange(radix), frequencies) % (radix * done) / (radix * done)
        table = Complex(*(supplies.constant(f(sign * 2 * np.pi * turns).astype(dtype)) for f in (np.cos, np.sin)))
        terms = []
        for p in range(radix):
            term = x.view(shape, Affine(p * left, (0, radix * left, 1, *[0] * len(lead))), *others)
            factor = table.view(shape, affine.fixed(p, rank), affine.along(0, rank), affine.along(1, rank))
            terms.append(term.times(factor) if p else term)
        zero = ir.broadcast_to(ir.constant(0, dtype), shape)
        parts = ([part for part in each if part is not None] or [zero] for each in zip(*terms, strict=True))
        x = Complex(*(_flat(functools.reduce(operator.add, each)) for each in parts))
        done *= radix
    return x.head(kept)


def _flat(x: Node) -> Node:
    """With one axis for the first three."""
    return ir.reshape(x, (sizes.product(x.shape[:3]), *x.shape[3:]))


def _by_sums(radix: Size, x: Complex, sign: int) -> Complex:
    """The same stages for a named radix."""
    (length, *lead), dtype = x.real.shape, x.real.dtype
    roots, rank = _unit(ir.iota(length), sign * 2, length, dtype), len(lead) + 4
    others = [affine.along(axis, rank) for axis in range(4, rank)]
    for stage in range(_NAMED_STAGES):
        done, left = sizes.product([radix] * stage), sizes.product([radix] * (_NAMED_STAGES - 1 - stage))
        p, q, k = (ir.coordinate((radix, radix, done), axis) for axis in range(3))
        position = p * (q * ir.size_value(done) + k) * ir.size_value(left)
        position = integers.remainder(position, ir.size_value(length), rounding="floor")
        table, shape = roots.map(functools.partial(ir.gather, indices=[position])), (radix, radix, done, left, *lead)
        terms = x.view(shape, Affine(0, (left, 0, radix * left, 1, *[0] * len(lead))), *others)
        terms = terms.times(table.view(shape, *affine.identity(rank)[:3]))
        x = terms.map(lambda part: _flat(ir.reduce("add", part, [0])))
    return x


def _unit(steps: Node, half_turns: int, period: Size, dtype: DType) -> Complex:
    """`exp(1j * pi * half_turns * steps / period)`."""
    angle = ir.cast(steps, FLOAT64) * (half_turns * math.pi) / ir.cast(ir.size_value(period), FLOAT64)
    return Complex(*(ir.cast(f.build(angle), dtype) for f in (cos, sin)))


def _convolved(
    x: Complex, sign: int, kept: Size, padded: Size, transform: Callable[[Complex, int], Complex]
) -> Complex:
    """Since `2kn = k**2 + n**2 - (k - n)**2`, the transform is a convolution with a chirp, between two more."""
    length, dtype = x.real.shape[0], x.real.dtype

    def chirp(n: Node, sign: int) -> Complex:
        return _unit(integers.remainder(n * n, ir.size_value(2 * length), rounding="floor"), sign, length, dtype)

    def weighted(each: Complex, weights: Complex) -> Complex:
        return each.times(weights.view(each.real.shape, affine.along(0, each.real.ndim)))

    around, weights = ir.iota(padded), chirp(ir.iota(length), sign)
    response = transform(chirp(ir.minimum(around, ir.size_value(padded) - around), -sign), -1)
    response = response.map(lambda part: part / ir.cast(ir.size_value(padded), dtype))
    spectrum = weighted(transform(weighted(x, weights).padded(padded), -1), response)
    return weighted(transform(spectrum, 1).head(kept), weights)
