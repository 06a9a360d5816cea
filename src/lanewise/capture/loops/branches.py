"""Branches in a loop's body. Where a test or the type of a value depends on the round, each side is recorded."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType

import numpy as np

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Unsupported
from lanewise.body.code import Path, Refusal
from lanewise.body.joins import TOO_MANY_VERSIONS, Join, dispatched
from lanewise.body.outlines import Either, selected
from lanewise.capture.loops.world import BodyWorld
from lanewise.capture.values import Bound, Closure
from lanewise.capture.world import Outside
from lanewise.ir import Node
from lanewise.tape import ABSENT

RESULT = ".result"
"""The key under which a path brings the value of an expression or a call to a join."""


class Ended(BaseException):
    """No path goes on from here."""


class Branches(BodyWorld):
    """Parts the current path, records each side, and joins them again."""

    choices = 0
    """How many tests within the current expression the path has passed."""

    def defined(self, value: object) -> object:
        """The value of a variable that may be unbound on some paths. On those, Python takes over and raises."""
        if type(value) is not Either or not any(each is ABSENT for each in value.options):
            return value
        position = next(k for k, each in enumerate(value.options) if each is ABSENT)
        self.trace.forbid(ir.equal(self.trace.read(value.tag), position))
        rest = [each for each in value.options if each is not ABSENT]
        return rest[0] if len(rest) == 1 else Either(value.tag, [rest[0] if x is ABSENT else x for x in value.options])

    def sides(self, condition: Node) -> tuple[Join, list[Path]]:
        """The block of a branch, and its paths for true and for false."""
        flag = self.trace.new(condition, scalar=True)
        join = Join(self.trace)
        return join, dispatched(self.trace, join.inside, self.trace.read(flag), 2)[::-1]

    def choose(self, condition: Node | bool, then: Callable[[], object], otherwise: Callable[[], object]) -> object:
        """`then() if condition else otherwise()`, with both sides recorded if the condition varies."""
        if type(condition) is bool:
            return then() if condition else otherwise()
        return self._merged(*self.sides(condition), [then, otherwise], [False, False])

    def for_each_kind(self, function: Callable[..., object], *operands: object) -> object:
        """Calls the function, with a branch for each type that an `Either` among the operands may have."""
        either = next((each for each in leaves(operands) if type(each) is Either), None)
        if either is None or _takes_any(function, operands):
            return function(*operands)

        def with_option(option: object) -> object:
            return self.for_each_kind(function, *mapped(lambda each: option if each is either else each, operands))

        if (common := self._as_one(either, operands)) is not None:
            return with_option(common)
        join = Join(self.trace)
        paths = dispatched(self.trace, join.inside, self.trace.read(either.tag), len(either.options))
        sides = [functools.partial(with_option, option) for option in either.options]
        return self._merged(join, paths, sides, [option is None for option in either.options])

    def _as_one(self, either: Either, operands: Sequence[object]) -> object:
        """An `Either` as one scalar, if arithmetic with NumPy's floats brings each option to the same type."""
        others = [each for each in operands[1:] if each is not either]
        is_arithmetic = len(operands) == 3 and operands[0] in _ARITHMETIC
        if not is_arithmetic or len(others) != 1 or not isinstance(others[0], LazyArray):
            return None
        kinds: list[type] = [each.__class__ for each in either.options]
        if not all(kind in (int, float, complex, bool) or issubclass(kind, np.number) for kind in kinds):
            return None
        dtype, *rest = {np.result_type(kind(0), others[0].dtype) for kind in kinds}
        if rest or dtype.kind not in "fc" or (complex in kinds and others[0].dtype.kind != "c"):
            return None
        tag, nodes = self.trace.read(either.tag), [ir.cast(self.trace.read(each), dtype) for each in either.options]
        return self.trace.new(selected(tag, nodes), scalar=True)

    def _merged(
        self, join: Join, paths: Sequence[Path], sides: Sequence[Callable[[], object]], are_rare: Sequence[bool]
    ) -> object:
        """Records each side on its path, and joins their results.

        A side that works on None is rare, since a test that came before has usually ruled it out.
        """
        before = self.values
        self.choices += 1
        try:
            for path, side, is_rare in zip(paths, sides, are_rare, strict=True):
                self.trace.code.path, self.values = path, dict(before)
                self.unless_it_raises(lambda side=side: self._arrive_with(join, side()), is_rare)  # type: ignore[misc]
        finally:
            self.choices -= 1
        return self.go_on(join, before)

    def _arrive_with(self, join: Join, result: object) -> None:
        join.arrive(self.slot_values() | {RESULT: result})

    def go_on(self, join: Join, before: dict[Hashable, object]) -> object:
        """Closes a join in the middle of an expression, and gives the expression's value."""
        if len(versions := join.close()) != 1:
            raise Refusal(TOO_MANY_VERSIONS) if versions else Ended
        ((self.trace.code.path, values),) = versions
        result = values.pop(RESULT)
        self.values = before | values
        return result

    def unless_it_raises(self, side: Callable[[], object], is_rare: bool) -> None:
        """Records a side of a branch. It is left to Python if it raises, or if it `is_rare` and cannot be recorded."""
        path = self.trace.code.path
        anchor, count = path.anchor, len(path.statements)
        try:
            side()
        except Ended:
            pass
        except (Exception, Refusal) as error:
            if isinstance(error, Refusal | Unsupported) and not is_rare:
                raise
            del path.statements[count:]
            self.trace.code.path, path.anchor, self.trace.code.has_open_exit = path, anchor, True
            self.leave()

    def leave(self) -> None:
        """Ends the current path with an exit to Python."""
        self.trace.memory.forget()
        self.trace.code.path.statements.append(self.trace.code.leave())


_ARITHMETIC = ("add", "sub", "mul", "truediv", "iadd", "isub", "imul", "itruediv", "lt", "le", "gt", "ge")


def _takes_any(function: Callable[..., object], operands: Sequence[object]) -> bool:
    """Whether the call is of the user's own function, which is inlined with its `Either` arguments as they are."""
    callee = operands[0] if getattr(function, "__name__", "") == "_call" else None
    callee = callee.function if type(callee) is Bound else callee
    return type(callee) is Closure or (isinstance(callee, Outside) and callee._kind is FunctionType)
