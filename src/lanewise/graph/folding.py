"""Computes small tensors while the graph is built: constants, and the arithmetic that models do on shapes.

An array that depends on named sizes has dtype `object` and holds size expressions. A bool in one is an expression that
is 0 or 1, so comparisons and selects are exact at every size and assume nothing.
"""

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from lanewise import ir
from lanewise.ir import Array, Node, Precision, Size, sizes
from lanewise.ir.dtypes import BOOL, INT32, INT64
from lanewise.ir.interpreter import interpret
from lanewise.math import integers

MOST_NUMBERS = 1 << 14
"""The most elements that an operand or a result of plain numbers may have."""
MOST_TERMS = 128
"""The longest float sum.

NumPy may add one term after another, so a longer one is left to a kernel, which keeps its digits.
"""
MOST_EXPRESSIONS = 128
"""The most elements where any is a size expression."""
_OBJECT = np.dtype(object)


def fold(node: Node, operands: Sequence[Array], precision: Precision) -> Array | None:
    """The value of `node`, given its operands'. None where it is too large, or is no function of sizes."""
    if node.op == "size":
        return _packed(node.attr, node)
    count = sizes.product(size for size in node.shape if size != 0)
    if node.op == "input" or not isinstance(count, int):
        return None
    if node.op in ("view", "update") and any(sizes.names(n) for index in node.attr for n in (index[0], *index[1])):
        return None
    count = max([count, *(operand.size for operand in operands)])
    if all(operand.dtype != _OBJECT for operand in operands):
        most = MOST_TERMS if node.op == "reduce" and node.dtype.kind in "fc" else MOST_NUMBERS
        return _interpreted(node, operands, node.dtype, precision) if count <= most else None
    if count > MOST_EXPRESSIONS or any(x.dtype not in (BOOL, INT32, INT64) for x in (node, *node.args)):
        return None
    result = _symbolic(node, operands, precision)
    return None if result is None else _packed(result, node)


def _interpreted(node: Node, operands: Sequence[Array], dtype: ir.DType, precision: Precision) -> Array:
    inputs = tuple(ir.placeholder(operand.dtype, operand.shape) for operand in operands)
    program = ir.Program(inputs, (Node(node.op, inputs, dtype, node.shape, node.attr),))
    return np.asarray(interpret(program, operands, None, precision)[0], dtype)


def _packed(elements: Array | Size, node: Node) -> Array:
    """An array with the node's shape: of the node's dtype if no name is left, and else of expressions."""
    array = np.broadcast_to(np.asarray(elements, _OBJECT), node.shape)  # type: ignore[arg-type]
    if all(isinstance(element, int) for element in array.flat):
        return np.asarray(np.frompyfunc(_wrapped, 1, 1)(array), INT64).astype(node.dtype)
    return array


def _wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def _symbolic(node: Node, operands: Sequence[Array], precision: Precision) -> Array | Size | None:
    """The node's value on arrays of expressions, or None if its operation has no rule for them."""
    expressions = [x if x.dtype == _OBJECT else x.astype(INT64).astype(_OBJECT) for x in operands]
    rule: Callable[..., Size] | None
    match node.op:
        case "view" | "update" | "reshape" if node.dtype == node.args[0].dtype:
            return _interpreted(node, expressions, _OBJECT, precision)
        case "gather" if all(index.dtype != _OBJECT for index in operands[1:]):
            return _interpreted(node, operands, _OBJECT, precision)
        case "reduce" if expressions[0].size and (rule := _rule(node.attr[0], node.dtype)):
            folded: Array = np.frompyfunc(rule, 2, 1, identity=None).reduce(expressions[0], node.attr[1])
            return folded
        case "cast" | "convert":
            rule = _is_nonzero if node.dtype == BOOL else lambda a: a
        case "apply" if node.attr.function in (integers.quotient, integers.remainder):
            division = _quotient if node.attr.function is integers.quotient else _remainder
            rule = functools.partial(division, **dict(node.attr.options))
        case _:
            rule = _rule(node.op, node.dtype)
    return None if rule is None else np.asarray(np.frompyfunc(rule, len(operands), 1)(*expressions), _OBJECT)


def _rule(op: str, dtype: ir.DType) -> Callable[..., Size] | None:
    return _LOGIC[op] if dtype == BOOL and op in _LOGIC else _INTEGER.get(op)


def _magnitude(a: Size) -> Size:
    return sizes.maximum(a, -a)


def _is_nonzero(a: Size) -> Size:
    return sizes.minimum(_magnitude(a), 1)


def _less(a: Size, b: Size) -> Size:
    return 1 if sizes.provably_le(a + 1, b) else sizes.minimum(sizes.maximum(b - a, 0), 1)


def _quotient(a: Size, b: Size, rounding: integers.Rounding) -> Size:
    exact = sizes.exact_div(a, b)
    if rounding == "trunc" and exact is None:
        return (1 - 2 * _less(a, 0)) * (1 - 2 * _less(b, 0)) * sizes.floor_div(_magnitude(a), _magnitude(b))
    return -sizes.floor_div(-a, b) if rounding == "ceil" else sizes.floor_div(a, b)


def _remainder(a: Size, b: Size, rounding: integers.Rounding) -> Size:
    return _is_nonzero(b) * (a - _quotient(a, b, rounding) * b)


_INTEGER: dict[str, Callable[..., Size]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "abs": _magnitude,
    "maximum": sizes.maximum,
    "minimum": sizes.minimum,
    "equal": lambda a, b: 1 - _is_nonzero(a - b),
    "not_equal": lambda a, b: _is_nonzero(a - b),
    "less": _less,
    "less_equal": lambda a, b: 1 - _less(b, a),
    "where": lambda condition, a, b: b + condition * (a - b),
}
_LOGIC: dict[str, Callable[..., Size]] = {
    "and": sizes.minimum,
    "or": sizes.maximum,
    "xor": lambda a, b: _magnitude(a - b),
    "not": lambda a: 1 - a,
}
