"""While a function is being differentiated, an operator leaves its derivative in the graph, as a `marked` node.

Such a node has the value of its first operand. The derivative skips that operand, and goes to the others. Front ends
take the marks out again before they hand a program over, so no pass knows them.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import TypeAlias

from lanewise.ir.loops import Assign, Statements, walk, with_parts
from lanewise.ir.node import Node

Pullback: TypeAlias = Callable[..., Sequence[Node | None]]
"""Takes the result's cotangent, the result and the operands. Gives the operands' cotangents, with None for zero."""

ARE_LEFT: ContextVar[bool] = ContextVar("lanewise_marks", default=False)
"""Whether operators leave marks now."""


def marked(value: Node, operands: Sequence[Node], pullback: Pullback) -> Node:
    """`value`, with a mark if marks are being left.

    The pullback must use no node but those that it is given, since the graph may be copied.
    """
    return Node("marked", (value, *operands), value.dtype, value.shape, pullback) if ARE_LEFT.get() else value


def identity(cotangent: Node, result: Node, operand: Node) -> list[Node]:
    """The pullback of an operator whose derivative is 1."""
    return [cotangent]


def unmarked(node: Node) -> Node:
    """The node without its mark, or without those in its loop. Its operands must have none. A rule for `rewrite`."""
    if node.op == "marked":
        return node.args[0]
    if node.op != "loop" or not _has_marks(statements := node.attr.body.statements):
        return node
    loop = node.attr._replace(body=replace(node.attr.body, statements=_without_marks(statements)))
    return Node("loop", node.args, node.dtype, node.shape, loop)


def _has_marks(statements: Statements) -> bool:
    return any(node.op == "marked" for each in walk(statements) if type(each) is Assign for node in each.program.nodes)


def _without_marks(statements: Statements) -> Statements:
    return [
        Assign(each.program.rewritten(unmarked), each.variables)
        if type(each) is Assign
        else with_parts(each, _without_marks)
        for each in statements
    ]
