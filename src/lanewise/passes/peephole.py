"""Local rewrites of a kernel's scalar graph, before its functions are expanded."""

from collections import Counter

import numpy as np

from lanewise import ir
from lanewise.ir import DType, Node, dtypes
from lanewise.ir.dtypes import FLOAT32, INT32, INT64
from lanewise.ir.kernel import MAY_SKIP, Nest
from lanewise.math.conversion import saturate, truncate_or_least

_PICKS_AN_OPERAND = frozenset({"maximum", "minimum", "negative", "abs", "copysign", "floor", "ceil", "trunc", "rint"})
_LOOK_BACK = 3


def exact_peephole(node: Node) -> Node:
    """Drops conversions that cannot change a value, and marks the user's selects."""
    if node.op == "where":
        return Node(node.op, node.args, node.dtype, (), MAY_SKIP)
    if node.op == "store" and (value := node.args[0]).op == "cast" and dtypes.is_half(value.dtype):
        return node.with_args((value.with_args((_before_rounding(value.args[0], value.dtype),)), *node.args[1:]))
    if node.op != "cast":
        return node
    (source,) = node.args
    if source.op == "index" and source.dtype == INT64 and node.dtype == INT32:
        return Node("index", (), INT32, (), source.attr)  # it wraps the same, in twice the lanes
    if source.op == "cast" and dtypes.is_half(source.dtype) and source.args[0].dtype == node.dtype == FLOAT32:
        return source.args[0] if _fits(source.args[0], source.dtype, _LOOK_BACK) else node
    if source.op == "minimum" and source.dtype == FLOAT32 and node.dtype.kind in "iu" and node.dtype.itemsize < 4:
        return _clipped_to_integer(node)
    if source.dtype.kind in "iu" and source.dtype.itemsize < 4 and node.dtype in (FLOAT32, dtypes.FLOAT64):
        return ir.convert(ir.convert(source, INT32), node.dtype)  # only signed conversions are native everywhere
    return node


def _clipped_to_integer(cast: Node) -> Node:
    """`clip(x, 0, 255).astype(uint8)` needs no test of each lane for saturation, unless the bound is huge."""
    (x,) = cast.args
    if not _is_row_constant(bound := x.args[1]):
        return cast
    return ir.rarely(bound >= 2.0**31, saturate(x, dtype=cast.dtype), ir.convert(truncate_or_least(x), cast.dtype))


def _is_row_constant(x: Node) -> bool:
    """Whether a node is loaded once for all lanes of the vector loop."""
    return x.op == "load" and not x.args and x.attr.stream.lane_step == 0


def _before_rounding(x: Node, half: DType, depth: int = _LOOK_BACK) -> Node:
    """`x`, which is about to be rounded to 16 bits, without earlier roundings that cannot change the result.

    Rounding keeps order, so the operands of a maximum or a minimum need none.
    """
    if depth and x.op in ("maximum", "minimum"):
        return x.with_args(tuple([_before_rounding(arg, half, depth - 1) for arg in x.args]))
    is_rounded = x.op == "cast" and x.args[0].op == "cast" and x.args[0].dtype == half
    return x.args[0].args[0] if is_rounded and x.args[0].args[0].dtype == x.dtype else x


def _fits(x: Node, half: DType, depth: int) -> bool:
    """Whether a float32 is sure to be a value of the 16-bit type."""
    if x.op == "constant":
        with np.errstate(over="ignore"):
            return bool(x.attr.astype(half) == x.attr)
    if x.op == "cast":
        return x.args[0].dtype == half
    return depth > 0 and x.op in _PICKS_AN_OPERAND and all(_fits(arg, half, depth - 1) for arg in x.args)


def divide_samples(node: Node) -> Node:
    """Divides an integer of up to 16 bits by a number, as in `image / 255`, with a reciprocal and one correction.

    That is Markstein's method. It has the bits of the division for every such integer and every significand, and leaves
    the divider free.
    """
    if node.op != "divide" or node.dtype != FLOAT32:
        return node
    x, divisor = node.args
    is_sample = x.op == "cast" and x.args[0].dtype.kind in "iu" and x.args[0].dtype.itemsize <= 2
    if not is_sample or not _is_row_constant(divisor) or x.args[0].op != "load" or x.args[0].attr.stream.lane_step == 0:
        return node
    reciprocal, is_moderate = 1.0 / divisor, (abs(divisor) > 2.0**-60) & (abs(divisor) < 2.0**60)
    guess = x * reciprocal
    return ir.rarely(~is_moderate, _divide(x, divisor), ir.fma(ir.fma(-guess, divisor, x), reciprocal, guess))


def fast_peephole(nest: Nest) -> tuple[Node, ...]:
    """The rewrites of `precision="fast"`: FMA, reciprocals of what a loop divides by, and no rounding to 16 bits."""
    users = Counter(arg for node in nest.nodes for arg in node.args)
    new: dict[Node, Node] = {}
    varying: set[Node] = set()
    products: set[Node] = set()
    for old in nest.nodes:
        node = old.rebuilt(new)
        if (old.op in ("load", "index") and old.attr.stream.lane_step != 0) or not varying.isdisjoint(old.args):
            varying.add(old)
        if node.op == "cast" and node.dtype == FLOAT32:
            source = node.args[0]
            if source.op == "cast" and dtypes.is_half(source.dtype) and source.args[0].dtype == FLOAT32:
                node = source.args[0]
        elif node.op == "divide" and old in varying and old.args[1] not in varying:
            node = _divided_by_reciprocal(*node.args)
        elif node.op in ("add", "subtract") and dtypes.is_float(node.dtype):
            node = _contracted(node, products)
        if node.op == "multiply" and users[old] == 1 and old in varying:
            products.add(node)
        new[old] = node
    return tuple(new[store] for store in nest.stores)


def _divided_by_reciprocal(x: Node, divisor: Node) -> Node:
    """`x * (1 / divisor)`, but a true division where the reciprocal would overflow or lose digits."""
    limits, size = np.finfo(x.dtype), abs(divisor)
    is_extreme = (size < limits.smallest_normal) | (size > 1 / limits.smallest_normal)
    return ir.rarely(is_extreme, _divide(x, divisor), x * (1.0 / divisor))


@ir.Function
def _divide(x: Node, y: Node) -> Node:
    return x / y


def _contracted(node: Node, products: set[Node]) -> Node:
    """An addition or a subtraction as an `fma`, if an operand is one of these products."""
    left, right = node.args
    if left in products:
        return ir.fma(left.args[0], left.args[1], right if node.op == "add" else -right)
    if right in products:
        return ir.fma(right.args[0] if node.op == "add" else -right.args[0], right.args[1], left)
    return node
