"""Rewrites of the tensor graph that change no bit of any result, and the merging of equal subexpressions."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import cast

from lanewise import ir
from lanewise.ir import Node, Program, affine, sizes
from lanewise.ir.rewrite import Interner
from lanewise.ir.tensors import fold_identity
from lanewise.passes.cost import TINY_AXIS, is_slight


def simplify(program: Program) -> Program:
    intern = Interner()

    def apply_rules(node: Node) -> Node:
        rule = _RULES.get(node.op)
        node = node if rule is None else rule(node)
        return node if any(map(_is_number, node.args)) else intern(node)

    return program.rewritten(apply_rules)


def _is_number(node: Node) -> bool:
    """Whether a node is a user's number, or a size that serves as one. Equal nodes that use it are not merged here.

    Until the number has been seen to change, each use has a parameter of its own. To merge them afterwards would change
    what is stored, and with that the order of sums. They still merge where they meet in one stage.
    """
    return node.op == "parameter" or (node.op == "cast" and node.args[0].op == "size")


def _view(node: Node) -> Node:
    """Views compose, and reading back the region just written gives the value written."""
    node = ir.view(node.args[0], node.shape, node.attr)
    if node.op == "view" and (source := node.args[0]).op == "update":
        _, value, *mask = source.args
        if not mask and (source.attr, value.shape) == (node.attr, node.shape):
            return value
    return node


def _reshape(node: Node) -> Node:
    return ir.reinterpret(node.args[0], node.dtype, node.shape)


def _update(node: Node) -> Node:
    """An update of nothing is the base, as is one that puts back what was there. An update of all is the value."""
    base, value, *mask = node.args
    if 0 in value.shape or (value.op == "view" and value.args[0] is base and value.attr == node.attr):
        return base
    return value if not mask and ir.view(base, value.shape, node.attr) is base else node


def _reduce(node: Node) -> Node:
    """A few neighbours are folded by element-wise nodes, which fuse with everything."""
    source, (op, axes) = node.args[0], node.attr
    extents = [n for axis in axes if isinstance(n := source.shape[axis], int)]
    if 0 in extents:
        return ir.broadcast_to(ir.constant(fold_identity(op, node.dtype), node.dtype), node.shape)
    if len(extents) < len(axes) or (count := math.prod(extents)) > TINY_AXIS:
        return node
    if count > 1 and (is_slight(source.shape) or sizes.estimate_count(source.shape[axes[-1] + 1 :]) > TINY_AXIS):
        return node
    return folded_in_order(node)


def folded_in_order(node: Node) -> Node:
    """A reduce over axes of known lengths, as element-wise nodes."""
    source, (op, axes) = node.args[0], node.attr
    terms = []
    for position in itertools.product(*(range(cast(int, source.shape[axis])) for axis in axes)):
        fixed, kept = dict(zip(axes, position, strict=True)), iter(affine.identity(node.ndim))
        index = tuple(affine.fixed(fixed[k], node.ndim) if k in fixed else next(kept) for k in range(source.ndim))
        terms.append(ir.view(source, node.shape, index))
    return fold_terms(op, terms)


def fold_terms(op: str, terms: list[Node]) -> Node:
    """The terms folded in order by element-wise nodes."""
    result = functools.reduce(functools.partial(ir.primitive, op), terms)
    return result + 0.0 if op == "add" and result.dtype.kind not in "biu" else result  # as in NumPy, no sum is -0.0


_RULES: dict[str, Callable[[Node], Node]] = {"view": _view, "reshape": _reshape, "update": _update, "reduce": _reduce}
