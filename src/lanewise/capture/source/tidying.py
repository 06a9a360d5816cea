"""Rewrites decompiled statements in the form that their author is likely to have used."""

import ast
from typing import TypeVar

from lanewise.capture.source.expressions import negated

Node = TypeVar("Node", bound=ast.AST)


def conditional(test: ast.expr, then: list[ast.stmt], otherwise: list[ast.stmt]) -> ast.stmt:
    """An `if`, or an `assert` where the branch only raises `AssertionError`."""
    match then:
        case [ast.Assert(ast.Constant(False), message)] if not otherwise:
            return ast.Assert(negated(test), message)
    return ast.If(test, then, otherwise)


def without_last_jump(body: list[ast.stmt], kind: type[ast.Continue | ast.Return]) -> list[ast.stmt]:
    """Drops each `continue` or bare `return` that only leads to the end of `body`."""
    for index, statement in enumerate(body):
        match statement:
            case ast.Continue() | ast.Return(None) if isinstance(statement, kind):
                return body[:index]
            case ast.If(_, [*_, ast.Continue() | ast.Return(None) as last]) if isinstance(last, kind):
                statement.orelse += body[index + 1 :]
                break
    else:
        return body
    statement.body, statement.orelse = (
        without_last_jump(statement.body, kind),
        without_last_jump(statement.orelse, kind),
    )
    if not statement.body:
        statement.test, statement.body, statement.orelse = negated(statement.test), statement.orelse, []
    return body[: index + 1]


def finished(tree: Node) -> Node:
    """Puts `pass` in empty blocks, and gives each node that has no position that of its parent."""
    for node in ast.walk(tree):
        if getattr(node, "body", None) == []:
            vars(node)["body"] = [ast.Pass()]
    return ast.fix_missing_locations(tree)
