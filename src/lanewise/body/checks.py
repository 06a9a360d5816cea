"""A body's state, and the checks that stand for what an operation asks of its operands."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from lanewise import ir
from lanewise.array.dispatch import Dispatch
from lanewise.array.history import History
from lanewise.array.lazy import LazyArray
from lanewise.array.selection import is_open
from lanewise.array.stand_in import StandIn
from lanewise.array.tracer import ACTIVE
from lanewise.body.code import Code, Refusal
from lanewise.body.facts import Facts
from lanewise.body.lengths import least_length
from lanewise.body.memory import BodyMemory
from lanewise.ir import Node, Size
from lanewise.ir.dtypes import BOOL
from lanewise.ir.guarded import expression_of
from lanewise.ir.loops import varies
from lanewise.ops.requirements import Fault

T = TypeVar("T")

_MOST_DOUBTS = 8


class _Again(BaseException):
    """Restarts an operation: the pending work has been done, so the nodes that it has read are stale."""


class CheckedTrace(Dispatch):
    """The lowest layer of a body's trace. It has no values, so it turns a lowering's questions into checks."""

    only_collects = True
    memory: BodyMemory

    def __init__(self, outer: Dispatch) -> None:
        hook = outer.tape.before_step
        super().__init__(outer.tape, outer.memory.device, outer.memory.precision, History(), strict=True)
        outer.tape.before_step = hook
        self.outer, self.facts = outer, Facts(outer.guards)
        self.code = Code(self.facts)
        self.memory, self.boundary, self.sizes = BodyMemory(outer, self.code), outer.boundary, self.facts  # type: ignore[assignment]
        self._doubts: list[Size] = []
        self._granted: list[Size] = []
        self._tests, self._may_restart, self._is_operating = 0, False, False
        self.facts.on_doubt = self._doubt

    def close(self) -> None:
        """Breaks the reference cycles, so that the call's arrays are freed at once."""
        for each in (self.memory, self.code, self.facts, self):
            vars(each).clear()

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Sends the operations on all stand-ins to this trace, also those on the outer trace's."""
        token, self.outer.inner = ACTIVE.set(self), self
        try:
            with self.facts.in_use():
                yield
        finally:
            ACTIVE.reset(token)
            self.outer.inner = None

    @contextlib.contextmanager
    def hoisting(self) -> Iterator[None]:
        """Sends operations to the trace around the loop again, for work that is done once."""
        token, self.outer.inner = ACTIVE.set(self.outer), None
        try:
            yield
        finally:
            ACTIVE.reset(token)
            self.outer.inner = self

    def early(self, node: Node) -> Node:
        """Prepares to compute a scalar ahead of the pending work. If it needs that work, the operation restarts."""
        if self._may_restart and self.memory.is_heavy(node):
            self._may_restart = False
            self.memory.flush()
            raise _Again
        return node

    def forbid(self, condition: Node) -> None:
        """Adds a check: Python takes over if the condition holds."""
        flag = self.new(self.early(condition), scalar=True)
        self.memory.flush_scalars()
        self.code.forbid(self.read(flag))

    def finds_fault(self, fault: Fault) -> bool:
        if 0 not in fault.condition.shape:
            axes = range(fault.condition.ndim)
            self.forbid(ir.reduce("or", fault.condition, axes) if axes else fault.condition)
        return False

    def _doubt(self, question: Size) -> bool:
        """Answers whether two lengths are equal, or whether the operation's test of this number holds.

        An operation is first tried as if lengths differed and tests failed, and the other way if that raises.
        """
        if question in self._granted:
            if not isinstance(question, int):
                self.code.forbid(ir.not_equal(ir.size_value(question), 0))
                self.facts.equate(question)
            return True
        self._doubts.append(question)
        return False

    def decide(self, value: StandIn) -> bool:
        if not self.is_busy:
            raise Refusal("code that is not traced tests a value that changes from round to round")
        condition = self.truth(value)
        self._tests += 1
        answer = self._doubt(self._tests)
        self.forbid(~condition if answer else condition)
        return answer

    def truth(self, value: object) -> Node:
        node = self.read(value)
        if any(size != 1 for size in node.shape):
            raise ValueError("The truth value of an array with more than one element is ambiguous")
        return ir.cast(ir.reshape(node, ()), BOOL)

    def _attempted(self, operation: Callable[[], T], function: Callable[..., object], operands: Sequence[object]) -> T:
        """Does an operation. If it raises, it is tried again with its last doubt answered the other way."""
        if least := least_length(function, operands):
            for array in [x for x in operands if isinstance(x, LazyArray) and not is_open(x)]:
                for size in filter(varies, map(expression_of, array._layout.shape)):
                    self.code.require(size - least)
        self._is_operating, self._may_restart, self._granted = True, True, []
        try:
            while True:
                path = self.code.path
                self._doubts, self._tests = [], 0
                known, equal, count = dict(path.known), path.equal, len(path.statements)
                try:
                    return operation()
                except _Again:
                    continue
                except (Exception, Refusal):
                    if not self._doubts or len(self._granted) == _MOST_DOUBTS:
                        raise
                self._granted.append(self._doubts[-1])
                path.statements[count:] = [each for each in path.statements[count:] if not self.code.is_check(each)]
                path.known, self.facts.equal = known, equal
        finally:
            self._is_operating = self._may_restart = False
            self._granted = []
