"""Writes a tape while doing its steps.

A replay may stop at a guard after it has had effects. The function is then traced from its start, and *catches up*: it
asks for the same steps as the stopped tape, and is given their results in place of doing them again. For that, all
that a trace does must follow from what the tape tells it.
"""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from lanewise.runtime._native import Replay
from lanewise.tape.steps import Operand, Operation, Progress, Raised, Record, Register, Step

T = TypeVar("T")

MOST_STEPS = 100_000

_marks = itertools.count()


class Writer:
    """The steps, constants and registers of a tape, and the means of catching up. `Tape` has the kinds of step."""

    before_step: Callable[[], None] = staticmethod(lambda: None)
    """Guards what has been asked of the named sizes since the last step."""

    def __init__(self, arguments: Sequence[object], progress: Progress | None = None) -> None:
        self.abandoned: str | None = None
        """Why the call cannot be replayed."""
        self.has_handlers = False
        self.older = sys.exception()
        """The exception that the function's caller is handling."""
        self.raised: dict[int, Raised] = {}
        """By `id`: the last exception that a step raised, and those that may still be being handled."""
        self.dead: list[int] = []
        """The registers and tokens that the trace has dropped, and that no step has freed yet."""
        self.freed: set[int] = set()
        self.tokens = itertools.count(-1, -1)
        """Numbers for objects that die as registers do, but have no value in a replay. See `roster.py`."""
        self.pinned: list[object] = []
        """What must stay alive until the trace has caught up."""
        self._steps: list[Step] = []
        self._constants: list[object] = []
        self._constant_numbers: dict[int, int] = {}
        self._notes: list[object] = []
        self._first_commit = MOST_STEPS
        self._register_count = self._collections = 0
        self._progress = progress
        self._marks: list[int] = []
        self._bounds: list[tuple[bytes, Sequence[Register]]] = []
        self._passed: set[tuple[object, ...]] = set()
        self._quiet = contextlib.ExitStack()
        self.arguments = [self._register(value) for value in arguments]
        self._argument_count = len(arguments)
        if progress is not None:
            self._take_over(progress)

    def _take_over(self, progress: Progress) -> None:
        record, position = progress.record, progress.position
        # The replay may have stopped under an `np.errstate` that did not hold for the work on constants before it.
        self._quiet.enter_context(np.errstate(all="ignore"))
        self._marks = record.marks[: position + 1]
        operands = (step.operands for step in record.steps[:position] if step.operation is not Operation.FREE)
        self._constants = record.constants[: -min(itertools.chain([0], *operands))]
        self._constant_numbers = {id(value): ~number for number, value in enumerate(self._constants)}
        self._first_commit = record.first_commit if record.first_commit < position else MOST_STEPS

    @property
    def is_catching_up(self) -> bool:
        return self._progress is not None

    @property
    def has_committed(self) -> bool:
        """Whether anything has been done that a new start would do twice."""
        return self._first_commit < MOST_STEPS

    def has_raised(self, error: BaseException) -> bool:
        """Whether the error was raised by a step."""
        return id(error) in self.raised

    def abandon(self, reason: str) -> None:
        """Stops writing the tape. The call goes on, and will have no replay."""
        self.abandoned = self.abandoned or reason

    def _do(
        self,
        operation: Operation,
        operands: Sequence[Operand],
        perform: Callable[[], Sequence[object]],
        count: int,
        commits: bool = False,
        *details: Any,
    ) -> list[Register]:
        """Writes a step and performs it, or follows it while catching up. Gives its `count` registers."""
        self._settle()
        if (progress := self._progress) is not None:
            first = self._register_count
            self._follow(operation, operands)
            self._register_count += count
            self._raise_as_before(progress)
            registers = [Register(k, progress.values[k], self.dead) for k in range(first, first + count)]
            progress.values[first : first + count] = [None] * count
            return registers
        first = self._register_count
        if commits and not self.has_committed:
            self._first_commit = len(self._steps)
        self._append(Step(operation, first, self._numbers(operands), *details))
        context = sys.exception()
        try:
            return [*map(self._register, perform())]
        except BaseException as error:
            self._register_count = first + count
            self._note_caught(error, context)
            raise

    def _raise_as_before(self, progress: Progress) -> None:
        """Raises what the step that was just followed raised in the stopped replay, if anything."""
        if self._progress is None:
            error = progress.exception
        elif progress.record.steps[len(self._steps)].operation is Operation.CAUGHT:
            error = cast(BaseException, progress.values[self._register_count])
        else:
            return
        if error is not None:
            self._note_caught(error, sys.exception())
            raise error

    def _note_caught(self, error: BaseException, context: BaseException | None) -> None:
        self._expect(Operation.CAUGHT, (), lambda: type(error))
        if context is self.older:
            self.raised.clear()
        self.raised[id(error)] = Raised(error, self._register(error), context, error.__traceback__)

    def _settle(self) -> None:
        """Writes the bounds on named sizes that have come up since the last step. While catching up, they wait.

        One that the stopped tape has passed is not written again, or the two tapes could not cross where they part.
        """
        self.before_step()
        while self._bounds and self._progress is None:
            formula, sizes = self._bounds.pop(0)
            if (formula, *[each.number for each in sizes]) not in self._passed:
                self._append(Step(Operation.HOLDS, 0, self._numbers((formula, *sizes))))

    def _guard(self, operation: Operation, operands: Sequence[Register], expected: Callable[[], T]) -> T:
        self._settle()
        return self._expect(operation, operands, expected)

    def _expect(self, operation: Operation, operands: Sequence[Register], expected: Callable[[], T]) -> T:
        if self._progress is not None:
            known: T = self._constants[~self._follow(operation, operands).operands[-1]]  # type: ignore[assignment]
            return known
        value = expected()
        self._append(Step(operation, self._register_count, self._numbers((*operands, value))))
        return value

    def note(self, choose: Callable[[], T]) -> T:
        """Makes a choice that rests on this call's values, or on earlier calls. Catching up gets the earlier choice.

        So the choice must be right for any value, or else the very next step must guard it.
        """
        self._settle()
        progress = self._progress
        self._notes.append(choose() if progress is None else progress.record.notes[len(self._notes)])
        return cast(T, self._notes[-1])

    # Lifetimes

    def collect(self) -> None:
        """Frees the registers that the trace has dropped."""
        self._collections += 1
        if self._progress is not None:
            step = self._progress.record.steps[len(self._steps)]
            if step.operation is Operation.FREE and step.result == self._collections:
                self.freed.update(self._follow(Operation.FREE, ()).operands)
        elif self.dead:
            count = len(self.dead)
            numbers = tuple(sorted(set(self.dead[:count]) - self.freed))
            del self.dead[:count]
            if numbers:
                self._settle()
                self.freed.update(numbers)
                self._append(Step(Operation.FREE, self._collections, numbers))

    # The end

    def finish(self, result: Operand, keywords: tuple[str, ...], raises: bool = False) -> Replay | None:
        """Ends the tape with a result, or an exception if it `raises`. Gives the replay, or None if abandoned."""
        if self.is_catching_up:
            raise _lost()
        self._settle()
        self._append(Step(Operation.RAISE if raises else Operation.RETURN, 0, self._numbers([result])))
        if self.abandoned:
            return None
        steps = self._steps
        marks = [*self._marks, *itertools.islice(_marks, len(steps) - len(self._marks))]
        record = Record(steps, marks, self._constants, self._notes, self._first_commit, self.has_handlers)
        counts = self._argument_count, keywords, self._register_count
        return Replay(*counts, tuple(self._constants), tuple(steps), tuple(marks), self._first_commit, record)

    def close(self) -> None:
        """Lets go of this call's values."""
        self.arguments, self.raised, self.older = [], {}, None
        self._end_catching_up()

    def _end_catching_up(self) -> None:
        self._progress = None
        self.pinned.clear()
        self._quiet.close()

    def _register(self, value: object) -> Register:
        self._register_count += 1
        return Register(self._register_count - 1, value, self.dead)

    def _numbers(self, operands: Sequence[Operand]) -> tuple[int, ...]:
        if self.abandoned:
            return ()
        known = self._constant_numbers.get
        return tuple([x.number if type(x) is Register else known(id(x)) or self._new_constant(x) for x in operands])

    def _new_constant(self, value: object) -> int:
        number = self._constant_numbers[id(value)] = ~len(self._constants)
        self._constants.append(value)
        return number

    def _append(self, step: Step) -> None:
        if len(self._steps) == MOST_STEPS:
            self.abandon(f"it takes more than {MOST_STEPS:,} steps")
        if not self.abandoned:
            self._steps.append(step)

    def _follow(self, operation: Operation, operands: Sequence[Operand]) -> Step:
        """The stopped tape's next step, which must be the one asked for."""
        assert self._progress is not None
        done, steps, position = self._steps, self._progress.record.steps, self._progress.position
        step = steps[len(done)]
        if step.operation is not operation or len(operands) > len(step.operands):
            raise _lost()
        for each, number in zip(operands, step.operands):  # noqa: B905
            if each.number != number if type(each) is Register else number >= 0:
                raise _lost()
        done.append(step)
        while len(done) < position and steps[len(done)].operation is Operation.HOLDS:
            done.append(passed := steps[len(done)])
            self._passed.add((self._constants[~passed.operands[0]], *passed.operands[1:]))
        if len(done) == position:
            self._end_catching_up()
        return step


def _lost() -> RuntimeError:
    return RuntimeError("Lanewise could not follow its own record of this call. Please report it as a fault of ours.")
