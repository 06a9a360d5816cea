"""Lets Python take over in the middle of a compiled loop, and of the functions that it has called.

Each function gets a plain copy that skips ahead to the statement. It then runs as it was written, so it raises Python's
and NumPy's own errors at their lines, and computes with integers of any size.
"""

from __future__ import annotations

import ast
import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

from lanewise.capture import scopes
from lanewise.capture.loops.expressions import Activation
from lanewise.capture.loops.series import rest_of
from lanewise.capture.procedure import LoopSite, Procedure
from lanewise.capture.values import make_function
from lanewise.capture.variables import Variables

_ITEM = ".item"


@dataclass(frozen=True, eq=False)
class Level:
    """Where one function stands."""

    scope: Variables
    statement: ast.stmt
    call: ast.Call | None
    """The one that it waits for."""


def calls_of(activation: Activation) -> list[ast.Call | None]:
    caller = activation.caller
    return [] if caller is None else [*calls_of(caller), caller.call]


def point_at(activation: Activation, values: dict[Any, Any], call: ast.Call | None = None) -> list[Any]:
    """For each function from the outermost on: its level, its variables, and how far each of its loops has come."""
    loops = [(each.series, each.number) for each in activation.loops if isinstance(each.node, ast.For)]
    own, caller = (Level(activation.scope, activation.statement, call), values, loops), activation.caller
    if caller is None:
        return [own]
    live = caller.own & caller.scope.procedure.liveness.before[caller.statement]
    return [
        *point_at(caller, {name: caller.saved[name] for name in sorted(live) if name in caller.saved}, caller.call),
        own,
    ]


def can_wait(caller: Activation) -> bool:
    """Whether its statement could be done again from the start with the call's result in hand."""
    statement, call = caller.statement, caller.call
    if isinstance(statement, ast.AugAssign) and getattr(statement.target, "id", None) not in caller.own:
        return False
    root = getattr(statement, "test", None) or getattr(statement, "value", None)
    if call is None or root is None or isinstance(statement, ast.Assert) or caller.has_called:
        return False

    return _leads(caller, root) and not any(isinstance(each, ast.NamedExpr) for each in ast.walk(root))


def _leads(caller: Activation, node: ast.AST) -> bool:
    call = caller.call
    if node is call or not isinstance(node, ast.Call | ast.BinOp | ast.UnaryOp | ast.Compare | ast.Tuple):
        return node is call
    parts = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
    for part in parts[:2] if isinstance(node, ast.Compare) else parts:
        if _leads(caller, part):
            return True
        is_callee = part is getattr(node, "func", None) and not any(
            isinstance(x, ast.Call | ast.Subscript) for x in ast.walk(part)
        )
        if not (is_callee or isinstance(part, ast.Constant) or getattr(part, "id", None) in caller.own):
            break
    return False


class Resumption:
    """What a plain copy asks while it skips ahead."""

    def __init__(self, loops: Sequence[tuple[Any, int]], inner: Callable[[], object] | None) -> None:
        self.is_on, self.inner, self._loops = True, inner, iter(loops)

    def items(self) -> Iterator[object]:
        """Of the next loop on the way. The first stands for the round that has begun."""
        series, number = next(self._loops)
        return itertools.chain([None], rest_of(series, number + 1))

    def arrive(self) -> None:
        self.is_on = False

    def call(self) -> object:
        inner, self.inner = self.inner, None
        assert inner is not None
        return inner()


def resumption(loops: Sequence[tuple[Any, int]], *inner: Any) -> Resumption:
    """Each function that was called has its code, its globals, its cells, its variables and its loops."""
    if not inner:
        return Resumption(loops, None)
    (code, namespace, cells, variables, inner_loops), *rest = inner
    function = make_function(code, namespace(), cells)
    return Resumption(loops, functools.partial(function, dict(variables), resumption(inner_loops, *rest)))


@functools.lru_cache(maxsize=256)
def code_of_loop(site: LoopSite, statement: ast.stmt, call: ast.Call | None) -> CodeType:
    return site.plain_code(_resumed([site.node], statement, call))


@functools.lru_cache(maxsize=256)
def code_of_function(procedure: Procedure, statement: ast.stmt, call: ast.Call | None) -> CodeType:
    code, tree = procedure.code, procedure.tree
    body = [*scopes.taking_variables(sorted(procedure.variables), tree), *_resumed(tree.body, statement, call)]
    definition = scopes.function(code.co_name, scopes.parameters_named([scopes.STATE, scopes.ITERATOR]), body, tree)
    return scopes.compiled(definition, code.co_freevars, code, code.co_qualname)


def _ask(name: str) -> ast.expr:
    return ast.Attribute(scopes.load(scopes.ITERATOR), name, ast.Load())


def _do(name: str) -> ast.expr:
    return ast.Call(_ask(name), [], [])


def _unless_skipping(body: Iterable[ast.stmt], model: ast.AST) -> list[ast.stmt]:
    body = list(body)
    return [scopes.located(ast.If(ast.UnaryOp(ast.Not(), _ask("is_on")), body, []), model)] if body else []


def _holds(tree: ast.AST, target: ast.AST) -> bool:
    return any(each is target for each in ast.walk(tree))


def _resumed(block: Sequence[ast.stmt], target: ast.stmt, call: ast.Call | None) -> list[ast.stmt]:
    position = next((k for k, each in enumerate(block) if _holds(each, target)), None)
    if position is None:
        return list(block)
    node: Any = copy.copy(block[position])
    if block[position] is target:
        middle = [ast.Expr(_do("arrive")), node if call is None else _with_result(node, call)]
    else:
        is_in_body = any(_holds(each, target) for each in node.body)
        node.body, node.orelse = (_resumed(part, target, call) for part in (node.body, node.orelse))
        if isinstance(node, ast.For):
            node.iter = ast.IfExp(_ask("is_on"), _do("items") if is_in_body else ast.Tuple([], ast.Load()), node.iter)
            node.body[:0] = _unless_skipping([ast.Assign([node.target], scopes.load(_ITEM))], node)
            node.target = scopes.store(_ITEM)
        else:
            node.test = ast.IfExp(_ask("is_on"), ast.Constant(is_in_body), node.test)
        middle = [node]
    return [
        *_unless_skipping(block[:position], node),
        *(scopes.located(each, node) for each in middle),
        *block[position + 1 :],
    ]


def _with_result(node: Any, call: ast.Call) -> Any:
    """A copy in which the call, the first time, is the rest of the function that it had begun."""
    if node is call:
        return ast.IfExp(_ask("inner"), _do("call"), call)
    if isinstance(node, list):
        return [_with_result(each, call) for each in node]
    if not isinstance(node, ast.AST) or not _holds(node, call):
        return node
    new = copy.copy(node)
    for name, value in ast.iter_fields(node):
        setattr(new, name, _with_result(value, call))
    return new
