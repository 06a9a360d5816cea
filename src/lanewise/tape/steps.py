"""What a tape is made of. `runtime/native/replay.c` runs it.

| operation | operands | what it does |
|---|---|---|
| CALL | a function, its arguments | fills a register with the result |
| LOOKUP | a dict, a key | fills a register with the item, or with `ABSENT` |
| RUN | a plan, its parameters, its arrays | fills a register with each output |
| RUN_SIZED | plans, parameters, arrays, a planner, sizes | the same, by the plan that holds at those sizes |
| FREE | registers | lets go of their values |
| SAME, EQUAL | two values | guards that they are one object, or equal in type and bits |
| TYPE | a value, a type | guards the value's exact type |
| ARRAY | an array | guards its dtype, shape, strides and writability |
| HOLDS | a formula, sizes | guards the bounds in the formula |
| CAUGHT | a type | guards that the step before raised this, and fills a register with the exception |
| RETURN | a value | ends the call |
| RAISE | an exception | ends the call with it |
"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from types import TracebackType
from typing import Any, NamedTuple, TypeAlias

from lanewise.ir import DType

Window: TypeAlias = tuple[int, int, DType, tuple[int, ...], tuple[int, ...], bool]
"""An array's layout: a position that tapes leave 0, the offset, dtype, shape and strides, and whether it is writable.
"""


ANY_SIZE = -(2**63)
"""In the window of an ARRAY guard: any length above 1, or any stride."""


class Operation(enum.IntEnum):
    CALL, LOOKUP, RUN, RUN_SIZED, FREE, SAME, EQUAL, TYPE, ARRAY, HOLDS, CAUGHT, RETURN, RAISE = range(13)


class Step(NamedTuple):
    operation: Operation
    result: int
    """The first register that it fills. For FREE, how many times the tape had looked for dead registers."""
    operands: tuple[int, ...]
    """Each is a register's number, or below zero the complement of a constant's. For FREE, the latter are tokens."""
    keywords: tuple[str, ...] = ()
    inputs: tuple[Window, ...] = ()
    outputs: tuple[Window, ...] = ()


_LIGHT = frozenset({bool, int, float, type, type(None), object, type(len), type(enum), type(lambda: 0)})
"""The types of the values that are not worth a step to free."""


class Register:
    """A value that a replay gets anew. When the trace has dropped the register, so does a replay, at the same step."""

    __slots__ = ("__weakref__", "_dead", "number", "value")

    def __init__(self, number: int, value: object, dead: list[int]) -> None:
        self.number = number
        self.value: Any = value
        """The value in this call. Nothing may be decided by it without a guard, and while catching up it may be gone.
        """
        self._dead = dead

    def __del__(self) -> None:
        if type(self.value) not in _LIGHT and not isinstance(self.value, BaseException):
            self._dead.append(self.number)


Operand: TypeAlias = object
"""A register, or else a constant."""


def value_of(operand: Operand) -> Any:
    return operand.value if type(operand) is Register else operand


@dataclass(eq=False, slots=True)
class Raised:
    """An exception of the traced call that a replay has too."""

    error: BaseException
    register: Register
    context: BaseException | None
    """What was being handled when it was raised."""
    traceback: TracebackType | None
    """The traceback as the step left it."""
    entries: int | None = None
    """How many of the function's frames its traceback has in a replay, once that has been asked."""
    is_seen: bool = False
    """Whether the function or other code has been given it."""


@dataclass(frozen=True, slots=True)
class Record:
    """A finished tape, as a later trace needs it to catch up."""

    steps: list[Step]
    marks: list[int]
    """A number for each step, which tapes have in common for as long as they share their steps."""
    constants: list[object]
    notes: list[object]
    """The choices that `Writer.note` made."""
    first_commit: int
    """The position of the first step that must not be done twice."""
    has_handlers: bool
    """Whether the code has a `try` or a `with`, which must hear of an interrupt."""


class Progress(NamedTuple):
    """How far a replay came."""

    record: Record
    position: int
    """The position of the first step that did not hold."""
    values: list[object]
    """The values in the registers."""
    exception: BaseException | None
    """What the step before raised."""
