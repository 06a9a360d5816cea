"""Which variables may still be read at each statement of a function. Only those need a value where paths meet."""

import ast
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from lanewise.capture import scopes

Names: TypeAlias = frozenset[str]


class _Jumps(NamedTuple):
    """The variables that are live where a jump from this block lands."""

    after_break: Names
    after_continue: Names
    always: Names
    """The variables that a handler around the block may read."""


class Liveness:
    """The live variables before and after each statement. Those in `always` are live everywhere."""

    def __init__(self, body: Sequence[ast.stmt], always: Names) -> None:
        self.before: dict[ast.stmt, Names] = {}
        self.after: dict[ast.stmt, Names] = {}
        self.at_head: dict[ast.stmt, Names] = {}
        """For each loop, those that are live between its rounds."""
        self._at_returns: dict[ast.stmt | None, Names] = {}
        self._block(body, always, _Jumps(frozenset(), frozenset(), always))

    def at_end(self, loop: ast.For | ast.While) -> Names:
        """The variables that are live once the loop has run out, before its `else`."""
        return self.after[loop] | (self.before[loop.orelse[0]] if loop.orelse else frozenset())

    def after_return(self, node: ast.Return | None) -> Names:
        return self._at_returns.get(node, frozenset())

    def _block(self, body: Sequence[ast.stmt], live: Names, jumps: _Jumps) -> Names:
        for statement in reversed(body):
            self.after[statement] = live
            live = self.before[statement] = self._statement(statement, live, jumps) | jumps.always
        return live

    def _statement(self, node: ast.stmt, live: Names, jumps: _Jumps) -> Names:
        match node:
            case ast.Break() | ast.Continue():
                return jumps.after_break if isinstance(node, ast.Break) else jumps.after_continue
            case ast.Return() | ast.Raise():
                self._at_returns[node] = jumps.always
                return read_in(node)
            case ast.If():
                return read_in(node.test) | self._block(node.body, live, jumps) | self._block(node.orelse, live, jumps)
            case ast.For() | ast.While():
                target, test = getattr(node, "target", None), getattr(node, "test", None)
                head = self.at_head.get(node, frozenset()) | self._block(node.orelse, live, jumps)
                head |= read_in(target) | read_in(test)
                while new := self._block(node.body, head, _Jumps(live, head, jumps.always)) - _bound(target) - head:
                    head |= new
                self.at_head[node] = head | jumps.always
                return head | read_in(getattr(node, "iter", None))
            case ast.Assign():
                return live.difference(*map(_bound, node.targets)) | read_in(node)
        blocks = [
            getattr(each, part, None)
            for each in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ()))
            for part in ("body", "orelse", "finalbody")
        ]
        live |= read_in(node)
        if not isinstance(node, ast.FunctionDef):
            live |= jumps.after_break | jumps.after_continue if any(blocks) else frozenset()
            always = jumps.always | _read_by_handlers(node) | self.after[node]
            for block in filter(None, blocks):
                self._block(block, live, jumps._replace(always=always))
        return live


def _read_by_handlers(node: ast.stmt) -> Names:
    return frozenset[str]().union(*map(read_in, (*getattr(node, "handlers", ()), *getattr(node, "finalbody", ()))))


def _bound(target: ast.expr | None) -> set[str]:
    return set() if target is None else scopes.bound_names([target])


def read_in(tree: ast.AST | None) -> Names:
    nodes = [] if tree is None else list(ast.walk(tree))
    changed = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    return frozenset(
        x.id for x in nodes if isinstance(x, ast.Name) and (not isinstance(x.ctx, ast.Store) or x in changed)
    )
