"""Records a loop: its body once for each version of its values, with a counter that has no value."""

from __future__ import annotations

import ast
import contextlib
import operator
from collections.abc import Hashable

from lanewise.array.boundary import Origin
from lanewise.array.lazy import LazyArray
from lanewise.body.code import Path, Refusal
from lanewise.body.facts import Bounds
from lanewise.body.head import Head
from lanewise.body.joins import Join, dispatched
from lanewise.body.outlines import Kind
from lanewise.capture import scopes
from lanewise.capture.loops import resumption, watching
from lanewise.capture.loops.branches import Ended
from lanewise.capture.loops.expressions import Running
from lanewise.capture.loops.inlining import Inlining
from lanewise.capture.loops.series import Rounds, described, rounds_of
from lanewise.capture.loops.statements import State
from lanewise.capture.loops.world import MOST_UNROLLED
from lanewise.ir import Size
from lanewise.ir.dtypes import INT64
from lanewise.ir.loops import Block, Leave, Repeat, Statement, varies
from lanewise.runtime._native import as_tuple

SHORT_LOOP = 8
"""A loop of no more rounds is unrolled, so that it fuses with what is around it."""


class Loops(Inlining):
    """The complete recorder of a body: it adds `for` and `while` to the statements."""

    length: Size = 0
    """The number of rounds of the outermost loop."""
    _flag: LazyArray | None = None
    """The array in which `watching.py` tells the loop that another thread has changed a number."""
    _can_end_early = _looks_next = False

    def _For(self, node: ast.For) -> list[State]:
        return self.loop(node, self.value(node.iter))

    def _While(self, node: ast.While) -> list[State]:
        return self.loop(node, None)

    def loop(self, node: ast.For | ast.While, series: object) -> list[State]:
        """Records a loop, and gives the paths after it. The `else` of the outermost loop is left to the function."""
        rounds = rounds_of(self, self.trace, series) if isinstance(node, ast.For) else None
        self.activation.loops.append(loop := Running(node, described(series), Join(self.trace)))
        try:
            is_unrolled = rounds is not None and self._is_unrolled(node, rounds)
            states = self._unrolled(loop, rounds) if rounds and is_unrolled else self._repeated(loop, rounds)
            if self.is_outermost:
                self.each(states, lambda: self.break_from(loop, has_run_out=True))
                can_watch = bool(self.readings) and not self.trace.outer.only_collects
                self.findings.must_watch = self._can_end_early and can_watch
                return loop.breaks.close()
        finally:
            self.activation.loops.pop()
            vars(loop).pop("end_round", None)  # the two refer to each other, and would keep the call's arrays
        self.each(self.block(node.orelse, states), lambda: loop.breaks.arrive(self.live(self.liveness.after[node])))
        return loop.breaks.close()

    def _is_unrolled(self, node: ast.For | ast.While, rounds: Rounds) -> bool:
        if not rounds.is_numeric and (self.is_outermost or not self.is_at_most(rounds.length, MOST_UNROLLED)):
            raise Refusal("it goes over a long list or the like; make that an array")
        is_simple = not self.is_outermost and not _has(node, ast.For, ast.While, ast.Break)
        return not rounds.is_numeric or (is_simple and self.is_at_most(rounds.length, SHORT_LOOP))

    def is_at_most(self, length: Size, limit: int) -> bool:
        """Whether the length is fixed and within the limit. A graph's named size is not: each value would need code."""
        is_open = varies(length) or (self.trace.outer.only_collects and not isinstance(length, int))
        return not is_open and bool(self.trace.facts.outside(length) <= limit)

    def _unrolled(self, loop: Running, rounds: Rounds) -> list[State]:
        node, states, live = loop.node, self.here(), self.liveness.at_head[loop.node]
        assert isinstance(node, ast.For)
        for loop.number in range(self.trace.facts.outside(rounds.length)):
            following: list[State] = []
            for self.trace.code.path, self.values in states:
                join = Join(self.trace) if _has(node, ast.Continue) or len(states) > 1 else None
                loop.end_round = lambda join=join: join.arrive(self.live(live))  # type: ignore[misc]
                self.bind(node.target, rounds.item(loop.number))
                ends = self.block(node.body, self.here())
                self.each(ends if join else [], loop.end_round)
                following += join.close() if join else ends
            states = following
        return states

    def _repeated(self, loop: Running, rounds: Rounds | None) -> list[State]:
        """Records a loop that is not unrolled, and gives the paths on which it has run out.

        It starts again until the head has a variable for all that comes back to it.
        """
        trace, node, code, activation = self.trace, loop.node, self.trace.code, self.activation
        before, entry = code.path, self.live(self.liveness.at_head[node])
        first_widths: dict[Hashable, list[Kind]] = {name: [] for name in sorted(scopes.bound_names([node]))}
        widths = self.findings.widths.setdefault((node, *resumption.calls_of(activation)), first_widths)
        joins = [each for each in (activation.returns, *(each.breaks for each in activation.loops)) if each is not None]
        marks = [each.mark() for each in joins]
        while True:
            code.path = start = before.fork([])
            head, counter, label = Head(trace, widths), code.variable(INT64), next(code.labels)
            head.arrive(entry)
            loop.number = trace.integer(trace.facts.define(counter, Bounds() if rounds is None else rounds.last))
            ends = Join(trace)
            bodies = self._versions(loop, rounds, head, label, ends)
            if not head.is_too_narrow:
                break
            for join, mark in zip(joins, marks, strict=True):
                join.undo(mark)

        inside = start.fork([])
        for path, body in zip(dispatched(trace, inside, head.selector, len(bodies)), bodies, strict=True):
            path.statements.append(Block(next(code.labels), body))
        ends.inside.statements.append(Repeat(counter, rounds and rounds.length, [Block(label, inside.statements)]))
        if rounds is not None:
            reached = head.reached if trace.facts.proves(rounds.length - 1) else {0, *head.reached}
            for number, path in enumerate(dispatched(trace, ends.inside, head.selector, len(bodies))):
                if number in reached:
                    code.path, self.values = self._between_rounds(path), head.values[number]
                    ends.arrive(self.live(self.liveness.at_end(node)))
        before.statements.append(Block(next(code.labels), start.statements))
        return ends.close()

    def _between_rounds(self, path: Path) -> Path:
        """Forgets the path's anchor. Python cannot go on from the statement before the loop once rounds have run.

        The anchor stays within a call that Python cannot resume, since that has changed nothing of its caller's.
        """
        if self.activation.is_resumable:
            path.anchor = path.latest = None
        return path

    def _versions(
        self, loop: Running, rounds: Rounds | None, head: Head, label: int, ends: Join
    ) -> list[list[Statement]]:
        """Records the body for each version of the head's values, of which the rounds may bring more."""
        code, bodies = self.trace.code, list[list[Statement]]()

        def end_round() -> None:
            head.arrive(self.live(self.liveness.at_head[loop.node]))
            code.path.statements.append(Leave(label))

        loop.end_round = end_round
        while len(bodies) < len(head.values) and not head.is_too_narrow:
            code.path, self.values = self._between_rounds(ends.inside.fork([])), dict(head.values[len(bodies)])
            bodies.append(code.path.statements)
            self._looks_next = rounds is None or _has(loop.node, ast.Break, ast.Return)
            self._can_end_early |= self._looks_next
            with contextlib.suppress(Ended):
                if isinstance(loop.node, ast.For) and rounds is not None:
                    self.bind(loop.node.target, rounds.item(loop.number))
                elif isinstance(loop.node, ast.While):
                    self._test_of(loop.node, ends)
                self.each(self.block(loop.node.body, self.here()), end_round)
        return bodies

    def _test_of(self, node: ast.While, ends: Join) -> None:
        """Records a `while`'s test. The current path is then the one on which it holds."""
        loop = self.activation.loops.pop()
        try:
            self.mark(node)
            holds = self.exit_test(node.test)
        finally:
            self.activation.loops.append(loop)
        if holds is True:
            return
        trace, paths = self.trace, [self.trace.code.path]
        if type(holds) is not bool:
            flag = trace.new(holds, scalar=True)
            trace.memory.flush()
            paths = dispatched(trace, trace.code.path, trace.read(flag), 2)
        trace.code.path = paths[0]
        ends.arrive(self.live(self.liveness.at_end(node)))
        if len(paths) == 1:
            raise Ended
        trace.code.path = paths[1]

    # Other threads

    def mark(self, node: ast.stmt) -> None:
        """Also checks the flag, at the first statement of each round of a loop that can end early."""
        super().mark(node)
        looks, self._looks_next = self._looks_next, False
        if looks and self.findings.must_watch:
            if self._flag is None:
                flag = self.boundary.take(self.tape.call(watching.new_flag), Origin("a flag", operands=()))
                assert isinstance(flag, LazyArray)
                self._flag = flag
            self.trace.forbid(self.trace.read(self.trace.call(operator.getitem, self._flag, 0)))

    def watch(self) -> None:
        """Starts to watch the numbers that the body has read, just before the loop runs."""
        if self._flag is not None:
            readings = [self.tape.call(as_tuple, *reading) for reading in self.readings]
            self.tape.call(watching.watch, self._flag._real, *readings)


def _has(loop: ast.For | ast.While, *kinds: type[ast.stmt]) -> bool:
    return any(isinstance(each, kinds) for each in scopes.nodes_of(loop.body))
