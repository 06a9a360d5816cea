"""Records the statements of a loop's body, along every path that a round may take."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeAlias

from lanewise.array.lazy import LazyArray
from lanewise.body.code import Path, Refusal
from lanewise.body.exits import Exits
from lanewise.body.outlines import kinds_of
from lanewise.capture import scopes
from lanewise.capture.loops import resumption
from lanewise.capture.loops.branches import RESULT, Ended
from lanewise.capture.loops.expressions import Expressions, Running
from lanewise.capture.loops.liveness import Liveness, read_in
from lanewise.capture.rewrite import OPERATORS
from lanewise.ir import Node
from lanewise.ir.caching import cached_property
from lanewise.tape import ABSENT

State: TypeAlias = tuple[Path, dict[Hashable, object]]
"""A path through the body, with the values of the variables on it."""


class Statements(Expressions):
    """Each `_Name` method records that kind of statement. It gives the paths that go on; None means this one."""

    line = ""
    """The file and line of the statement that is being recorded."""
    fixed_exit = ""
    """The line of a test that can end a loop, and whose answer only other code can change."""

    @cached_property
    def exits(self) -> Exits:
        return Exits(self.trace)

    @property
    def liveness(self) -> Liveness:
        return self.activation.scope.procedure.liveness

    @property
    def is_outermost(self) -> bool:
        """Whether the innermost loop around this statement is the one that is being compiled."""
        return self.activation.caller is None and len(self.activation.loops) == 1

    def live(self, names: Iterable[str]) -> dict[Hashable, object]:
        """The values of these variables and of the slots. What the outermost loop only reads stays in its frame."""
        own, is_called = sorted(self.activation.own.intersection(names)), self.activation.caller is not None
        return {x: self.values.get(x, ABSENT) for x in own if is_called or x in self.values} | self.slot_values()

    def block(self, body: Sequence[ast.stmt], states: list[State]) -> list[State]:
        """Records statements on each path, and gives the paths that go on. Work stays pending only if there is one."""
        for node in body:
            following: list[State] = []
            for self.trace.code.path, self.values in states:
                following += self._statement(node)
                if len(states) > 1:
                    self.trace.memory.flush()
            states = following
        return states

    def here(self) -> list[State]:
        return [(self.trace.code.path, self.values)]

    def each(self, states: list[State], action: Callable[[], object]) -> None:
        """Does the action on each of the paths."""
        for self.trace.code.path, self.values in states:
            action()

    def _statement(self, node: ast.stmt) -> list[State]:
        self.mark(node)
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            raise Refusal(f"Lanewise cannot compile a `{type(node).__name__.lower()}` statement in a loop")
        try:
            states: list[State] | None = method(node)
        except Ended:
            return []
        return self.here() if states is None else states

    def mark(self, node: ast.stmt) -> None:
        """Notes the start of a statement, as a place where Python could take over."""
        activation, memory, path = self.activation, self.trace.memory, self.trace.code.path
        activation.statement, self.line = node, f"{activation.scope.procedure.code.co_filename}:{node.lineno}"
        if not activation.is_resumable:
            return
        live = self.liveness.at_head[node] if isinstance(node, ast.While) else self.liveness.before[node]
        point = resumption.point_at(activation, self.live(live))
        path.latest, memory.older = functools.cache(lambda: self.exits.add(point)), memory.storage_count
        if path.anchor is None:
            memory.flush()
        if memory.is_settled:
            path.anchor = path.latest

    # Simple statements

    def _Pass(self, node: ast.stmt) -> None:
        """It does nothing."""

    _Global = _Nonlocal = _Pass

    def _Expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def _Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.bind(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self.bind(node.target, self.value(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        target, name = node.target, f"i{OPERATORS[type(node.op)]}"
        if isinstance(target, ast.Name):
            old = self._Name(target)
            new = self.operate(name, old, self.value(node.value))
            if new is not old or type(old) is not LazyArray:
                self.bind(target, new)
        elif isinstance(target, ast.Attribute):
            holder = self.value(target.value)
            new = self.operate(name, self.attribute(holder, target.attr), self.value(node.value))
            self.set_attribute(holder, target.attr, new)
        else:
            holder, key = self.value(target.value), self.value(target.slice)
            new = self.operate(name, old := self.operate("getitem", holder, key), self.value(node.value))
            if new is not old or type(old) is not LazyArray or holder.__class__ not in (list, dict):
                self.operate("setitem", holder, key, new)

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Name) or target.id not in self.activation.own:
                raise Refusal("it deletes what other code can see")
            self._Name(target)
            self.values[target.id] = ABSENT

    def _Raise(self, node: ast.Raise) -> list[State]:
        self._note_error(node)
        self.leave()
        return []

    def _note_error(self, node: ast.AST | None) -> None:
        """Notes whether an exception is made of more than scalars, since it may then show an array."""
        procedure = self.activation.scope.procedure
        names = read_in(node) & {*procedure.variables, *procedure.code.co_freevars}
        self.trace.code.has_open_exit |= any(x not in self.values or not kinds_of(self.values[x]) for x in names)

    def _Assert(self, node: ast.Assert) -> list[State] | None:
        self._note_error(node.msg)
        if (holds := self.test(node.test)) is False:
            self.leave()
            return []
        if type(holds) is not bool:
            self.trace.forbid(~holds)
        return None

    def _Break(self, node: ast.Break) -> list[State]:
        self.break_from(self.activation.loops[-1], has_run_out=False)
        return []

    def break_from(self, loop: Running, has_run_out: bool) -> None:
        if self.is_outermost and loop.node.orelse:
            loop.breaks.arrive(self.live(self.liveness.at_end(loop.node)) | {RESULT: has_run_out})
        else:
            loop.breaks.arrive(self.live(self.liveness.after[loop.node]))

    def _Continue(self, node: ast.Continue) -> list[State]:
        self.activation.loops[-1].end_round()
        return []

    def _Return(self, node: ast.Return | None) -> list[State]:
        result, activation = self.kept(self.value(None if node is None else node.value)), self.activation
        assert activation.returns is not None
        activation.returns.arrive(self.live(self.liveness.after_return(node)) | {RESULT: result})
        return []

    # Branches

    def _If(self, node: ast.If) -> list[State]:
        holds = self.exit_test(node.test) if self._can_end_loop(node) else self.test(node.test)
        if type(holds) is bool:
            return self.block(node.body if holds else node.orelse, self.here())
        before, live = self.values, self.liveness.after[node]
        join, paths = self.sides(holds)
        for path, body in zip(paths, (node.body, node.orelse), strict=True):
            self.trace.code.path, self.values = path, dict(before)

            def side(body: list[ast.stmt] = body) -> None:
                self.each(self.block(body, self.here()), lambda: join.arrive(self.live(live)))

            self.unless_it_raises(side, bool(body) and self._ends_all(body[-1]))
        return join.close()

    def exit_test(self, node: ast.expr) -> Node | bool:
        """A test that can end a loop. It is noted in `fixed_exit` if only other code can change its answer."""
        reads, holds = len(self.readings), self.test(node)
        is_kept = bool(reads) and any(not self.varies(self.values[name]) for name in read_in(node) & self.values.keys())
        if type(holds) is bool and (len(self.readings) > reads or is_kept):
            self.fixed_exit = self.line
        return holds

    def _can_end_loop(self, node: ast.If) -> bool:
        kinds = (ast.Break, ast.Return) if self.activation.loops else ()
        return any(isinstance(each, kinds) for each in scopes.nodes_of([node]))

    def _ends_all(self, node: ast.stmt) -> bool:
        """Whether the statement ends the loop that is being compiled, and so runs at most once."""
        if isinstance(node, ast.Break):
            return self.is_outermost
        return isinstance(node, ast.Raise) or (isinstance(node, ast.Return) and self.activation.caller is None)
