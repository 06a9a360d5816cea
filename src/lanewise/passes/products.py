"""Keeps the partial products of floats in range, in whatever order lanes and threads take the factors.

The factors' significands are multiplied in float64, in blocks too short to overflow, and their exponents are added.
The blocks' products are factors in turn. Only the result is scaled, so only the result can overflow or underflow.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lanewise import ir
from lanewise.ir import Node, Program, Shape, dtypes, sizes
from lanewise.ir.dtypes import FLOAT64
from lanewise.math import bits
from lanewise.passes.cost import TINY_AXIS
from lanewise.passes.simplify import folded_in_order

GROUP = 6
"""Factors that are multiplied as they are, since taking one apart costs more. So many float32s fit in a float64."""
BLOCK = 960
"""The significands in one product. Each is below 2, so that it stays finite."""
MOST_CUTS = 3
"""How often one axis is cut into blocks. That serves some `BLOCK**4` elements along it, which is terabytes."""
_BEYOND_RANGE = 2000


class Factors(NamedTuple):
    """`significands * 2**exponents`. Zero and infinity have infinite exponents, which together give NaN."""

    significands: Node
    exponents: Node

    @property
    def shape(self) -> Shape:
        return self.significands.shape


def rescale_products(program: Program) -> Program:
    return program.rewritten(_product) if any(map(_is_float_product, program.nodes)) else program


def _is_float_product(node: Node) -> bool:
    return node.op == "reduce" and node.attr[0] == "multiply" and dtypes.is_float(node.dtype)


def _product(node: Node) -> Node:
    if not _is_float_product(node) or 0 in node.args[0].shape:
        return node
    source, axes = node.args[0], node.attr[1]
    lengths = [source.shape[axis] for axis in axes if source.shape[axis] != 1]
    if len(lengths) <= 1 and all(isinstance(length, int) and length <= TINY_AXIS for length in lengths):
        return folded_in_order(node)  # as NumPy does it

    factors, left = _of_groups(source, max(axes, key=lambda axis: sizes.estimate(source.shape[axis]))), list(axes)
    while left:
        # The longest axis goes first, so that what is kept between the steps is small.
        longest, *others = sorted(left, key=lambda axis: -sizes.estimate(factors.shape[axis]))
        for _ in range(MOST_CUTS):
            if not sizes.provably_le(factors.shape[longest], BLOCK):
                factors = _by_blocks(factors, longest)
        taken = [longest]
        for axis in others:
            if sizes.provably_le(sizes.product(factors.shape[k] for k in (*taken, axis)), BLOCK):
                taken.append(axis)
        factors, left = _multiplied(factors, taken), [axis for axis in left if axis not in taken]
    return ir.reshape(ir.cast(_put_together(factors), node.dtype), node.shape)


def _taken_apart(x: Node) -> Factors:
    return Factors(ir.copysign(bits.mantissa(abs(x)), x), bits.exponent(abs(x)))


def _of_groups(x: Node, axis: int) -> Factors:
    """Multiplies each `GROUP` of elements along the axis, and takes the products apart."""
    length, members = x.shape[axis], []
    count = sizes.ceil_div(length, GROUP)
    for wanted in (count * k for k in range(GROUP) if not sizes.provably_le(length, count * k)):
        start = sizes.minimum(wanted, length - count)
        member = ir.slice_axis(x, axis, start, count)
        if start != wanted:  # it overlaps the one before
            member = ir.where(ir.coordinate(member.shape, axis) < ir.size_value(wanted - start), 1, member)
        members.append(ir.cast(member, FLOAT64))
    partials = list(itertools.accumulate(members, Node.__mul__))
    plain = _taken_apart(partials[-1])
    if x.dtype != FLOAT64:
        return plain
    has_underflowed = (abs(partial) < np.finfo(FLOAT64).smallest_normal for partial in partials[1:])
    is_lost = functools.reduce(Node.__or__, has_underflowed, ~(abs(partials[-1]) < np.inf))
    return Factors(*(ir.rarely(is_lost, _of_extremes(*members, part=k), value) for k, value in enumerate(plain)))


@ir.Function
def _of_extremes(*members: Node, part: int) -> Node:
    """One part of the product of a group whose partial products leave the range: each member is taken apart first."""
    significands, exponents = zip(*map(_taken_apart, members), strict=True)
    significand, carry = _taken_apart(functools.reduce(Node.__mul__, significands))
    return Factors(significand, functools.reduce(Node.__add__, exponents, carry))[part]


def _put_together(factors: Factors) -> Node:
    significand, exponent = factors
    scaled = bits.scale(significand, ir.minimum(ir.maximum(exponent, -_BEYOND_RANGE), _BEYOND_RANGE))
    return ir.where(ir.isnan(exponent), np.nan, scaled)


def _multiplied(factors: Factors, axes: Sequence[int]) -> Factors:
    """The product over axes that have `BLOCK` elements at the most. They stay, with length 1."""
    significands, carries = _taken_apart(ir.reduce("multiply", factors.significands, axes, keepdims=True))
    return Factors(significands, ir.reduce("add", factors.exponents, axes, keepdims=True) + carries)


def _by_blocks(factors: Factors, axis: int) -> Factors:
    """The product of each whole block along the axis, and then that of the rest."""
    before, (length, *after) = factors.shape[:axis], factors.shape[axis:]
    count = sizes.floor_div(length, BLOCK)
    whole = (ir.slice_axis(x, axis, 0, count * BLOCK) for x in factors)
    blocks = _multiplied(Factors(*(ir.reshape(x, (*before, count, BLOCK, *after)) for x in whole)), [axis + 1])
    rest = _multiplied(
        Factors(*(ir.slice_axis(x, axis, count * BLOCK, length - count * BLOCK) for x in factors)), [axis]
    )
    pairs = zip((ir.reshape(x, (*before, count, *after)) for x in blocks), rest, strict=True)
    return Factors(*(ir.concatenate(pair, axis) for pair in pairs))
