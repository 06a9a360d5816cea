"""Decompiles a function: finds the statements that its branches and loops stand for.

A path that fits no statement is repeated in each arm that reaches it, which the proof allows.
"""

import ast
import itertools
from functools import partial
from types import CodeType
from typing import NamedTuple

from lanewise.capture.source.block import Block, Slot, located
from lanewise.capture.source.compiling import Definition
from lanewise.capture.source.expressions import negated
from lanewise.capture.source.flow import Flow
from lanewise.capture.source.functions import comprehension, definition, result_of
from lanewise.capture.source.graph import Step
from lanewise.capture.source.tidying import conditional, finished, without_last_jump

_MOST_VISITS_OF_A_STEP = 8  # on average


class _Test(NamedTuple):
    """A condition that is made of one or more branches, and the last of those."""

    value: ast.expr
    last: Step
    branches: set[Step]


def decompile(code: CodeType) -> Definition:
    """A guess at the code's syntax tree. On bytecode that it does not know it may raise any exception."""
    tree = _function(code)
    is_lambda = code.co_name == "<lambda>"
    return finished(ast.copy_location(ast.Lambda(tree.args, result_of(tree.body)), tree) if is_lambda else tree)


def _function(code: CodeType) -> ast.FunctionDef:
    flow = Flow(code)
    body = _Reader(flow).read(flow.entry, None).statements
    return definition(code, [*flow.order], without_last_jump(body, ast.Return))


class _Reader:
    """Walks a control-flow graph, and turns its branches, loops and handlers into statements."""

    def __init__(self, flow: Flow) -> None:
        self.flow, self.visits = flow, itertools.count()
        self.bare_return = {step for step in flow.order if step.op == "RETURN_NONE"}
        self.jumps = dict[Step, type[ast.stmt]]()  # where `continue` and `break` lead

    def read(self, step: Step | None, end: Step | None, *stack: ast.expr, enters: bool = False) -> Block:
        """Decompiles from `step` up to `end`, starting with these values on the stack.

        If it `enters` a loop, the first step is that loop's header, and is not taken for a `continue` or a new loop.
        """
        block = Block(_function)
        block.stack += stack
        while step and step is not end:
            if step in self.jumps and not enters:
                block.statements.append(self.jumps[step]())
                break
            is_loop = step.op == "FOR_ITER" or (step in self.flow.latches and not enters)
            step, enters = (self._loop if is_loop else self._advance)(block, step, end), False
        return block

    def _advance(self, block: Block, step: Step, end: Step | None) -> Step | None:
        """Adds one step to the block, or the whole statement that it begins. Gives the step after that."""
        if next(self.visits) > _MOST_VISITS_OF_A_STEP * len(self.flow.order):
            raise NotImplementedError("too many paths")
        if statement := {"BRANCH": self._branch, "WITH": self._with, "TRY": self._try}.get(step.op):
            return statement(block, step, end)
        block.run(step)
        return step.next if step.successors else None

    def _join(self, origin: Step, starts: list[Step | None], end: Step | None) -> Step | None:
        return self.flow.join(origin, starts, {*self.jumps, *self.bare_return}, {end} if end else set())

    def _branch(self, block: Block, step: Step, end: Step | None) -> Step | None:
        test, last, _ = self._widen(_Test(block.stack.pop(), step, {step}))
        if any(last.argument):
            join, other = last.successors if last.argument[0] else last.successors[::-1]
            returns = join.op == "RETURN_VALUE"
            rest = result_of(self.read(other, None).statements) if returns else self.read(other, join).stack.pop()
            block.push(_combined(test, ast.Or() if last.argument[0] else ast.And(), rest), last)
            return join
        meeting = self._join(step, [*last.successors], end) or end
        sides = sorted(last.successors, key=lambda side: (side is meeting, self.flow.order[side]))
        then, otherwise = (self.read(side, meeting) for side in sides)
        test = test if sides[0] is last.next else negated(test)
        if then.stack:
            block.push(ast.IfExp(test, then.stack.pop(), otherwise.stack.pop()), step)
        else:
            block.emit(conditional(test, then.statements, otherwise.statements), step)
        return meeting

    def _widen(self, test: _Test) -> _Test:
        """Extends a test by `and` or `or`: by a second test that only this one leads to, and that shares an outcome."""
        for index in () if any(test.last.argument) else (0, 1):
            side, shared = test.last.successors[index], test.last.successors[1 - index]
            others = self.flow.predecessors[shared] | self.flow.latches.get(shared, set())
            may_combine = self.flow.predecessors[side] <= test.branches and others - test.branches
            if may_combine and (second := self._test_at(side)):
                for outcome, op in enumerate((ast.Or(), ast.And())):
                    if second.last.successors[outcome] is shared and not second.last.argument[outcome]:
                        value = _combined(negated(test.value) if index == outcome else test.value, op, second.value)
                        return self._widen(_Test(value, second.last, test.branches | second.branches))
        return test

    def _test_at(self, step: Step | None) -> _Test | None:
        """The test that begins at this step, if only an expression comes before its branch."""
        block = Block(_function)
        while step and not block.statements and step not in self.jumps and step.op not in ("WITH", "TRY"):
            if step.op == "BRANCH" and len(block.stack) == 1:
                return self._widen(_Test(block.stack[0], step, {step}))
            is_comprehension = step.op == "FOR_ITER" and len(block.stack) > 1
            is_loop = step.op == "FOR_ITER" or step in self.flow.latches
            joins = len(step.successors) == 1 and len(self.flow.predecessors[step.next]) > 1
            if joins or (is_loop and not is_comprehension):
                break
            step = (self._loop if is_comprehension else self._advance)(block, step, None)
        return None

    def _loop(self, block: Block, header: Step, end: Step | None) -> Step | None:
        is_comprehension, outer = len(block.stack) > 1, self.jumps
        exits = self.flow.exits(self.flow.loop(header))
        ends = {*outer, *self.bare_return.intersection(header.successors[1:] or exits[:1]), *([end] if end else [])}
        after = exits[0] if is_comprehension else self.flow.join(header, exits, self.bare_return - ends, ends)
        self.jumps = {header: ast.Continue, after: ast.Break} if after else {header: ast.Continue}
        if header.op != "FOR_ITER":
            body, self.jumps = self.read(header, None, enters=True).statements, outer
            match body:
                case [ast.If(test, [ast.Break()], []), *rest]:
                    block.emit(ast.While(negated(test), without_last_jump(rest, ast.Continue), []), header)
                case _:
                    block.emit(ast.While(ast.Constant(True), without_last_jump(body, ast.Continue), []), header)
            return after
        loop = ast.For(Slot(), block.stack.pop(), [], [])
        body, self.jumps = self.read(header.next, None, Slot(partial(setattr, loop, "target"))).statements, outer
        loop.body = without_last_jump(body, ast.Continue)
        loop.orelse = self.read(header.successors[1], after).statements
        if is_comprehension:
            block.push(ast.copy_location(comprehension(display := block.stack.pop(), loop), display), header)
        else:
            block.emit(loop, header)
        return after

    def _with(self, block: Block, step: Step, end: Step | None) -> Step:
        item, (body, after) = ast.withitem(block.stack.pop()), step.successors
        target = [] if body.op == "POP_TOP" else [Slot(partial(setattr, item, "optional_vars"))]
        block.emit(ast.With([item], self.read(body, after, *target).statements), step)
        return after

    def _try(self, block: Block, step: Step, end: Step | None) -> Step | None:
        body, handler = step.successors
        members = (each for each in self.flow.order if step.argument in self.flow.scopes[each])
        success = self._join(step, [*self.flow.exits(members)], end)
        after, clause, handlers = self._join(step, [success, handler], end) or end, handler.next, []
        while clause.op not in ("RERAISE", "POP_TOP"):
            kind = Block(_function)
            while clause.op != "CHECK_EXC_MATCH":
                kind.run(clause)
                clause = clause.next
            match, clause = clause.next.successors
            name = None if match.op == "POP_TOP" else match.argument
            statements = self.read(match.next, after).statements
            handlers.append(located(ast.ExceptHandler(kind.stack[0], name, statements), match))
        if clause.op == "POP_TOP":
            handlers.append(located(ast.ExceptHandler(None, None, self.read(clause, after).statements), clause))
        tried, otherwise = self.read(body, success or after), self.read(success, after)
        block.emit(ast.Try(tried.statements, handlers, otherwise.statements, []), step)
        return after


def _combined(left: ast.expr, op: ast.boolop, right: ast.expr) -> ast.expr:
    rest = right.values if isinstance(right, ast.BoolOp) and type(right.op) is type(op) else [right]
    return ast.copy_location(ast.BoolOp(op, [left, *rest]), left)
