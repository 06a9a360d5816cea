"""A fast Fourier transform written in nodes, along the middle axis of three. The last has neighbouring transforms.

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
"""The stages for a named length. Their radix is the fourth root of the length, and so a named size too."""


class Complex(NamedTuple):
    """An array of complex numbers, as a node for each part."""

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

    def reshape(self, *shape: Size) -> Complex:
        return self.map(lambda part: ir.reshape(part, shape))

    def head(self, length: Size) -> Complex:
        return self.map(lambda part: ir.slice_axis(part, 1, 0, length))

    def padded(self, length: Size) -> Complex:
        outer, _, lanes = self.real.shape
        zeros = ir.broadcast_to(ir.constant(0, self.real.dtype), (outer, length, lanes))
        return self.map(lambda part: ir.update(zeros, part, affine.identity(3)))


def transformed(x: Complex, sign: int, kept: Size, supplies: ir.Supplies) -> Complex:
    """The first `kept` of `sum(x[n] * exp(sign * 2j * pi * k * n / len(x)))`."""
    length = x.real.shape[1]
    if not isinstance(length, int):
        radix = supplies.square_root(supplies.square_root(2 * length)) + 1
        return _convolved(x, sign, kept, sizes.product([radix] * _NAMED_STAGES), functools.partial(_by_sums, radix))
    assert isinstance(kept, int)
    if (radices := _factors(length)) is not None:
        return _by_tables(x, sign, kept, radices, supplies)
    padded = next(n for n in range(2 * length, 4 * length) if 30**64 % n == 0)
    return _convolved(x, sign, kept, padded, lambda each, sign: transformed(each, sign, padded, supplies))


def _factors(length: int) -> list[int] | None:
    """The radices of a length, or None if it has a large prime factor.

    The two largest come first and last, where real input and a one-sided result halve the work.
    """
    found = []
    for radix in _RADICES:
        while length % radix == 0:
            found.append(radix)
            length //= radix
    *others, largest = sorted(found) or [1]
    return [largest, *others] if length == 1 else None


def _by_tables(x: Complex, sign: int, kept: int, radices: list[int], supplies: ir.Supplies) -> Complex:
    """The transform for a fixed length, with a constant table of factors for each stage."""
    (outer, length, lanes), dtype = x.real.shape, x.real.dtype
    done, left = 1, length * lanes
    for radix in radices:
        blocks = min(radix, -(-kept // done))
        x, left = x.reshape(outer, done * left), left // radix
        shape, frequencies = (outer, blocks, done, left), np.arange(blocks * done).reshape(blocks, done)
        turns = np.multiply.outer(np.arange(radix), frequencies) % (radix * done) / (radix * done)
        table = Complex(*(supplies.constant(f(sign * 2 * np.pi * turns).astype(dtype)) for f in (np.cos, np.sin)))
        terms = []
        for p in range(radix):
            term = x.view(shape, affine.along(0, 4), Affine(p * left, (0, 0, radix * left, 1)))
            factor = table.view(shape, affine.fixed(p, 4), affine.along(1, 4), affine.along(2, 4))
            terms.append(term.times(factor) if p else term)
        zero = ir.broadcast_to(ir.constant(0, dtype), shape)
        parts = ([part for part in each if part is not None] or [zero] for each in zip(*terms, strict=True))
        x, done = Complex(*(functools.reduce(operator.add, each) for each in parts)), done * blocks
    return x.reshape(outer, done, lanes).head(kept)


def _by_sums(radix: Size, x: Complex, sign: int) -> Complex:
    """The transform for a named radix.

    The twiddle factors get a pass of their own, which leaves one long axis for the product.
    """
    (outer, length, lanes), dtype = x.real.shape, x.real.dtype
    roots, rest = _unit(ir.iota(length), sign * 2, length, dtype), sizes.product([radix] * (_NAMED_STAGES - 1))
    steps = ir.coordinate((radix, radix), 0) * ir.coordinate((radix, radix), 1)
    matrix = _unit(integers.remainder(steps, ir.size_value(radix), rounding="floor"), sign * 2, radix, dtype)
    for stage in range(_NAMED_STAGES):
        done, apart = sizes.product([radix] * stage), sizes.product([radix] * (_NAMED_STAGES - 1 - stage))
        shape, left = (outer, radix, done, apart * lanes), apart * lanes
        x = x.reshape(outer, length * lanes).view(shape, affine.along(0, 4), Affine(0, (0, left, radix * left, 1)))
        if stage:
            position = ir.coordinate((radix, done), 0) * ir.coordinate((radix, done), 1) * ir.size_value(apart)
            twiddles = roots.map(functools.partial(ir.gather, indices=[position]))
            x = x.times(twiddles.view(shape, affine.along(1, 4), affine.along(2, 4)))
        shape = (outer, radix, radix, rest * lanes)
        x = x.reshape(outer, length * lanes).view(shape, affine.along(0, 4), Affine(0, (0, 0, rest * lanes, 1)))
        terms = x.times(matrix.view(shape, affine.along(1, 4), affine.along(2, 4)))
        x = terms.map(lambda part: ir.reduce("add", part, [2]))
    return x.reshape(outer, length, lanes)


def _unit(steps: Node, half_turns: int, period: Size, dtype: DType) -> Complex:
    """`exp(1j * pi * half_turns * steps / period)`."""
    angle = ir.cast(steps, FLOAT64) * (half_turns * math.pi) / ir.cast(ir.size_value(period), FLOAT64)
    return Complex(*(ir.cast(f.build(angle), dtype) for f in (cos, sin)))


def _convolved(
    x: Complex, sign: int, kept: Size, padded: Size, transform: Callable[[Complex, int], Complex]
) -> Complex:
    """Bluestein's transform.

    Since `2kn = k**2 + n**2 - (k - n)**2`, the transform is a convolution with a chirp, between two more.
    """
    length, dtype = x.real.shape[1], x.real.dtype

    def chirp(n: Node, sign: int) -> Complex:
        steps = integers.remainder(n * n, ir.size_value(2 * length), rounding="floor")
        return _unit(steps, sign, length, dtype).reshape(1, *n.shape, 1)

    def weighted(each: Complex, weights: Complex) -> Complex:
        return each.times(weights.view(each.real.shape, affine.fixed(0, 3), affine.along(1, 3), affine.fixed(0, 3)))

    around, weights = ir.iota(padded), chirp(ir.iota(length), sign)
    response = transform(chirp(ir.minimum(around, ir.size_value(padded) - around), -sign), -1)
    response = response.map(lambda part: part / ir.cast(ir.size_value(padded), dtype))
    spectrum = weighted(transform(weighted(x, weights).padded(padded), -1), response)
    return weighted(transform(spectrum, 1).head(kept), weights)
