"""The pullbacks of the graph's own operations. Each takes the node and its cotangent, and gives its operands'."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

from lanewise import ir, ops
from lanewise.adjoint.regions import Addition, region_of, zeros
from lanewise.ir import DType, Node, affine, sizes
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT64, is_half
from lanewise.ops.derivatives import Partials, chain_rule, conjugate, over, scaled, shares, times
from lanewise.ops.shapes import flipped

Cotangents: TypeAlias = Sequence[Node | list[Addition] | None]
"""For each operand: a whole cotangent, additions to parts of it, or None for zero."""
RULES: dict[str, Callable[[Node, Node], Cotangents]] = {}


def cotangent_type(dtype: DType) -> DType:
    """The dtype of a cotangent.

    That of a 16-bit float is float32, and is rounded once, at the end. An unsigned integer holds a byte-swapped float.
    """
    if dtype.kind == "u":
        return FLOAT64 if dtype.itemsize == 8 else FLOAT32
    return FLOAT32 if is_half(dtype) else dtype


def _rule(*names: str) -> Callable[[Callable[[Node, Node], Cotangents]], None]:
    return lambda rule: RULES.update(dict.fromkeys(names, rule))


_PARTIALS: dict[str, Partials] = {
    "add": lambda y, a, b: (1, 1),
    "subtract": lambda y, a, b: (1, -1),
    "negative": lambda y, a: -1,
    "multiply": lambda y, a, b: (b, a),
    "fma": lambda y, a, b, c: (b, a, 1),
    "sqrt": lambda y, a: 0.5 / y,
    "abs": lambda y, a: ops.sign(a),
    "copysign": lambda y, a, b: (ops.sign(a) * ir.copysign(1, b), 0),
    "maximum": lambda y, a, b: shares(a >= b, b >= a, y),
    "minimum": lambda y, a, b: shares(a <= b, b <= a, y),
    "where": lambda y, condition, a, b: (0, condition, ~condition),
}


@_rule(*_PARTIALS)
def _primitive(node: Node, cotangent: Node) -> Cotangents:
    return chain_rule(_PARTIALS[node.op], cotangent, node, *node.args)


@_rule("divide")
def _divide(node: Node, cotangent: Node) -> Cotangents:
    quotient = scaled(cotangent, 1 / node.args[1])
    assert quotient is not None
    return quotient, -times(quotient, conjugate(node))


@_rule("cast", "convert")
def _cast(node: Node, cotangent: Node) -> Cotangents:
    return [ir.cast(cotangent, cotangent_type(node.args[0].dtype))]


@_rule("real", "imag")
def _part(node: Node, cotangent: Node) -> Cotangents:
    return [ir.make_complex(cotangent, 0) if node.op == "real" else ir.make_complex(0, cotangent)]


@_rule("complex")
def _complex(node: Node, cotangent: Node) -> Cotangents:
    return ir.real(cotangent), ir.imag(cotangent)


@_rule("reshape")
def _reinterpreted(node: Node, cotangent: Node) -> Cotangents:
    """For a reshape between complex numbers and their parts. The sweep does the others itself."""
    return [ir.reinterpret(cotangent, node.args[0].dtype, node.args[0].shape)]


@_rule("pack")
def _pack(node: Node, cotangent: Node) -> Cotangents:
    mask = node.args[1]
    counts = ir.scan("add", ir.reshape(ir.cast(mask, INT64), (sizes.product(mask.shape),)), 0)
    return [ir.where(mask, ir.gather(cotangent, [ir.reshape(counts, mask.shape) - 1]), 0)]


@_rule("marked")
def _marked(node: Node, cotangent: Node) -> Cotangents:
    return None, *node.attr(cotangent, node, *node.args[1:])


@_rule("update")
def _update(node: Node, cotangent: Node) -> Cotangents:
    _, value, *mask = node.args
    part = region_of(cotangent, value.shape, node.attr)
    rest = ir.update(cotangent, zeros(value.shape, cotangent.dtype), node.attr, *mask)
    return rest, ir.where(mask[0], part, 0) if mask else part


@_rule("gather")
def _gather(node: Node, cotangent: Node) -> Cotangents:
    indices = [ir.broadcast_to(index, node.shape) for index in node.args[1:]]
    return [[lambda total: ir.scatter(total, cotangent, indices, "add")]]


@_rule("scatter")
def _scatter(node: Node, cotangent: Node) -> Cotangents:
    base, value, *given = node.args
    indices = [ir.broadcast_to(index, value.shape) for index in given]

    def picked(whole: Node) -> Node:
        return ir.broadcast_to(ir.gather(whole, indices), value.shape)

    def count(in_base: Node, in_value: Node) -> Node:
        return ir.scatter(ir.cast(in_base, node.dtype), ir.cast(in_value, node.dtype), indices, "add")

    if node.attr == "add":
        return cotangent, picked(cotangent)
    if node.attr == "multiply":
        nonzero = [ir.where(ir.equal(x, 0), 1, x) for x in (base, value)]
        product = times(cotangent, ir.scatter(nonzero[0], nonzero[1], indices, "multiply"))
        zero_count = count(ir.equal(base, 0), ir.equal(value, 0))
        return _of_a_factor(base, product, zero_count), _of_a_factor(value, picked(product), picked(zero_count))
    if node.attr is not None:
        in_base, in_value = ir.equal(base, node), ir.equal(value, picked(node))
        share = cotangent / count(in_base, in_value)
        return ir.where(in_base, share, 0), ir.where(in_value, picked(share), 0)
    rest = ir.scatter(cotangent, zeros(value.shape, cotangent.dtype), indices)
    if not value.shape:
        return rest, picked(cotangent)
    order = ir.reshape(ir.iota(sizes.product(value.shape)), value.shape)
    last = ir.scatter(ir.empty(base.shape, INT64), order, indices)
    return rest, ir.where(ir.equal(picked(last), order), picked(cotangent), 0)


def _of_a_factor(x: Node, product: Node, zero_count: Node) -> Node:
    """The cotangent of one factor. `product` is the result's cotangent times all the factors that are not 0."""
    is_zero = ir.equal(x, 0)
    return ir.where(ir.equal(zero_count, ir.cast(is_zero, x.dtype)), over(product, ir.where(is_zero, 1, x)), 0)


@_rule("reduce")
def _reduce(node: Node, cotangent: Node) -> Cotangents:
    x, (fold, axes) = node.args[0], node.attr
    index = tuple([affine.along(axis, x.ndim) for axis in range(x.ndim) if axis not in axes])
    spread = functools.partial(ir.view, shape=x.shape, index=index)
    if fold == "add":
        return [spread(cotangent)]
    if fold == "multiply":
        return [times(spread(cotangent), _products_of_the_others(x, axes))]
    is_extreme = ir.equal(x, spread(node))
    return [ir.where(is_extreme, spread(cotangent / ir.reduce("add", ir.cast(is_extreme, x.dtype), axes)), 0)]


def _products_of_the_others(x: Node, axes: Sequence[int]) -> Node:
    """For each element, the product of the rest of its row: those before times those after, with no division."""
    if not axes:
        return ir.constant(1, x.dtype)
    axis, *rest = axes
    before, after = _products_before(x, axis), flipped(_products_before(flipped(x, axis), axis), axis)
    others = _products_of_the_others(ir.reduce("multiply", x, [axis], keepdims=True), rest)
    return times(times(before, after), ir.broadcast_to(others, x.shape))


def _products_before(x: Node, axis: int) -> Node:
    length = x.shape[axis]
    ones = ir.broadcast_to(ir.constant(1, x.dtype), (*x.shape[:axis], length + 1, *x.shape[axis + 1 :]))
    return ir.slice_axis(ir.update(ones, ir.scan("multiply", x, axis), ir.slab(x.ndim, axis, 1)), axis, 0, length)


def _sums_from_here_on(x: Node, axis: int) -> Node:
    return flipped(ir.scan("add", flipped(x, axis), axis), axis)


@_rule("scan")
def _scan(node: Node, cotangent: Node) -> Cotangents:
    x, (fold, axis) = node.args[0], node.attr
    if fold == "add":
        return [_sums_from_here_on(cotangent, axis)]
    if fold == "multiply":
        is_zero = ir.equal(x, 0)
        zero_count = ir.scan("add", ir.cast(is_zero, INT64), axis)
        is_first_zero = is_zero & ir.equal(zero_count, 1)
        without_it = ir.scan("multiply", ir.where(is_first_zero, 1, x), axis)
        before_it = over(_sums_from_here_on(times(cotangent, node), axis), x)
        at_it = ir.where(is_first_zero, _sums_from_here_on(times(cotangent, without_it), axis), 0)
        return [ir.where(ir.equal(zero_count, 0), before_it, at_it)]
    indices = [ir.coordinate(x.shape, k) for k in range(x.ndim)]
    indices[axis] = ir.scan("maximum", ir.where(ir.equal(x, node), indices[axis], 0), axis)
    return [[lambda total: ir.scatter(total, cotangent, indices, "add")]]
