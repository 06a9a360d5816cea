"""Lets Python take over in the middle of a compiled loop, and of the functions that it has called.

Each function gets a plain copy that skips ahead to the statement. It then runs as it was written, so it raises Python's
and NumPy's own errors at their lines, and computes with integers of any size.
"""

from __future__ import annotations

import ast
import copy
import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any, TypeAlias

from lanewise.capture import scopes
from lanewise.capture.loops.expressions import Activation
from lanewise.capture.loops.series import rest_of
from lanewise.capture.procedure import LoopSite, Procedure
from lanewise.capture.values import make_function
from lanewise.capture.variables import Variables

_ITEM = ".item"


@dataclass(frozen=True, eq=False)
class Level:
    """Where one of the running functions stands."""

    scope: Variables
    statement: ast.stmt
    call: ast.Call | None
    """The call that it waits for."""


Point: TypeAlias = list[tuple[Level, dict[Hashable, object], list[tuple[object, object]]]]
"""Where Python can take over. For each function from the outermost on: its level, its variables, and its loops.

Each loop is its series and the number of its round.
"""


def calls_of(activation: Activation) -> list[ast.Call | None]:
    """The calls that have led to this function, the outermost first."""
    caller = activation.caller
    return [] if caller is None else [*calls_of(caller), caller.call]


def point_at(activation: Activation, values: dict[Hashable, object], call: ast.Call | None = None) -> Point:
    """The point at which this function stands, with these values."""
    loops = [(each.series, each.number) for each in activation.loops if isinstance(each.node, ast.For)]
    own, caller = (Level(activation.scope, activation.statement, call), values, loops), activation.caller
    if caller is None:
        return [own]
    live = caller.own & caller.scope.procedure.liveness.before[caller.statement]
    saved: dict[Hashable, object] = {name: caller.saved[name] for name in sorted(live) if name in caller.saved}
    return [*point_at(caller, saved, caller.call), own]


def can_wait(caller: Activation) -> bool:
    """Whether the caller's statement could be done again from its start, with the call's result in hand."""
    statement, call = caller.statement, caller.call
    if isinstance(statement, ast.AugAssign) and getattr(statement.target, "id", None) not in caller.own:
        return False
    root = getattr(statement, "test", None) or getattr(statement, "value", None)
    if call is None or root is None or isinstance(statement, ast.Assert):
        return False
    return _leads(caller, root) and not any(isinstance(each, ast.NamedExpr) for each in ast.walk(root))


def _leads(caller: Activation, node: ast.AST) -> bool:
    """Whether the call is in this expression, and all that is evaluated before it would come out the same again."""
    call = caller.call
    if node is call or not isinstance(node, ast.Call | ast.BinOp | ast.UnaryOp | ast.Compare | ast.Tuple):
        return node is call
    parts = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
    for part in parts[:2] if isinstance(node, ast.Compare) else parts:
        if _leads(caller, part):
            return True
        is_simple = not any(isinstance(each, ast.Call | ast.Subscript) for each in ast.walk(part))
        is_callee = is_simple and part is getattr(node, "func", None)
        if not (is_callee or isinstance(part, ast.Constant) or getattr(part, "id", None) in caller.own):
            break
    return False


class Resumption:
    """What a plain copy of a function asks while it skips ahead."""

    def __init__(self, loops: Sequence[tuple[object, int]], inner: Callable[[], object] | None) -> None:
        self.is_on, self.inner, self._loops = True, inner, iter(loops)

    def items(self) -> Iterator[object]:
        """The items of the next loop on the way. The first stands for the round that has begun."""
        series, number = next(self._loops)
        return itertools.chain([None], rest_of(series, number + 1))

    def arrive(self) -> None:
        self.is_on = False

    def call(self) -> object:
        inner, self.inner = self.inner, None
        assert inner is not None
        return inner()


def resumption(loops: Sequence[tuple[object, int]], *inner: Any) -> Resumption:
    """Makes the outermost function's `Resumption`.

    Each of `inner` is a function that was called: its code, its globals, its cells, its variables and its loops.
    """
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
    """A copy of the block that skips ahead to the target, if that is within it."""
    position = next((k for k, each in enumerate(block) if _holds(each, target)), None)
    if position is None:
        return list(block)
    node: Any = copy.copy(block[position])
    if block[position] is target:
        middle: list[Any] = [ast.Expr(_do("arrive")), node if call is None else _with_result(node, call)]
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


def _with_result(node: object, call: ast.Call) -> object:
    """A copy in which the call, the first time, runs the rest of the function that it had begun."""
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
