"""Rounding to a number of decimal places, half to even. The power of ten is a parameter: a new one compiles nothing."""

import math

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.math.bits import fraction_bits
from lanewise.math.integers import magnitude, quotient

_BEYOND_ALL_TYPES = 400


def round_float(x: Node, decimals: int) -> Node:
    """Scale, round and unscale, which gives NumPy's bits wherever NumPy does not overflow or invent a fraction."""
    # Past 1e22 the products round, and NumPy's power is this running product.
    power = math.prod([10.0] * min(abs(decimals), _BEYOND_ALL_TYPES))
    if power > float(np.finfo(x.dtype).max):
        return x if decimals > 0 else ir.where(abs(x) < np.inf, x * 0, x)
    return _round_scaled(x, ir.parameter(power, x.dtype), scales_up=decimals > 0)


@ir.Function
def _round_scaled(x: Node, power: Node, *, scales_up: bool) -> Node:
    scaled = x * power if scales_up else x / power
    whole = ir.rint(scaled)
    return ir.where(abs(scaled) < 2.0 ** fraction_bits(x), whole / power if scales_up else whole * power, x)


def round_integer(x: Node, decimals: int) -> Node:
    """Rounds exactly, to a negative number of decimals. A result out of range wraps."""
    if decimals >= 0:
        return x
    size, power = magnitude(x), 10 ** min(-decimals, _BEYOND_ALL_TYPES)
    largest = np.iinfo(size.dtype).max
    half, step = ir.parameter(min(power // 2, largest), size.dtype), ir.parameter(power & largest, size.dtype)
    rounded = _to_multiple(size, step, half) if power <= largest else ir.where(size > half, step, 0)
    return ir.bitcast(ir.where(x < 0, -rounded, rounded), x.dtype)


@ir.Function
def _to_multiple(size: Node, step: Node, half: Node) -> Node:
    count = quotient(size, step, rounding="trunc")
    below = count * step
    # An odd count also goes up at the tie.
    return ir.where(size - below + (count & 1) > half, below + step, below)
