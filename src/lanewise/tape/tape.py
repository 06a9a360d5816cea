"""The steps and the guards that a trace can ask for."""

from __future__ import annotations

import types
from collections.abc import Callable, Collection, Sequence
from typing import Any

from lanewise.runtime._native import ABSENT, BoundPlan, run_sized
from lanewise.runtime.schedules import Schedules
from lanewise.tape.steps import ANY_SIZE, Operand, Operation, Register, Step, Window, value_of
from lanewise.tape.writer import Writer

LAZY_IMPORT = getattr(types, "LazyImportType", None)
"""The class of what `lazy import` leaves in a module's namespace until the name is first used, from Python 3.15."""
_WRITEABLE = 0x400
"""In `flags.num`. Reading `flags.writeable` warns for the results of `np.broadcast_arrays`."""


class Tape(Writer):
    """Each method does a step now and writes it down, or while catching up gives what the stopped replay got."""

    journal: list[tuple[Operand, ...]] | None = None
    """While this is a list, it gets the result, the function and the operands of each call and lookup."""

    # Steps

    def call(
        self,
        function: Operand,
        *operands: Operand,
        keywords: tuple[str, ...] = (),
        commits: bool = False,
        within: Sequence[object] = (),
    ) -> Register:
        """Calls a function. It `commits` if it has an effect, or is too costly to do twice.

        The last operands go by `keywords`. In this call alone, and not in a replay, the call is passed on through the
        functions of `within`.
        """

        def perform() -> Sequence[object]:
            callee: Any
            callee, *values = [x.value if type(x) is Register else x for x in (*within, function, *operands)]
            if not keywords:
                return (callee(*values),)
            count = len(values) - len(keywords)
            return (callee(*values[:count], **dict(zip(keywords, values[count:], strict=True))),)

        self.collect()
        (result,) = self._do(Operation.CALL, (function, *operands), perform, 1, commits, keywords)
        if self.journal is not None:
            self.journal.append((result, function, *operands))
        return result

    def lookup(self, namespace: dict[str, object], name: str) -> Register:
        """Reads a name in a namespace, which gives `ABSENT` if it has none."""
        (result,) = self._do(Operation.LOOKUP, (namespace, name), lambda: (dict.get(namespace, name, ABSENT),), 1)
        if self.journal is not None:
            self.journal.append((result, dict.get, namespace, name, ABSENT))
        if type(result.value) is LAZY_IMPORT:
            self.kind(result)
            return self.call(eval, name, namespace, commits=True)  # Python imports it, and updates the namespace
        return result

    def run(
        self,
        plan: Callable[[], BoundPlan],
        parameters: Operand,
        arrays: Sequence[Operand],
        inputs: tuple[Window, ...],
        outputs: tuple[Window, ...],
    ) -> list[Register]:
        """Runs a plan, and gives its outputs. `plan` makes it, which is not needed while catching up."""
        self.collect()
        bound = None if self.is_catching_up else plan()

        def perform() -> Sequence[object]:
            assert bound is not None
            return bound.run_within(tuple(map(value_of, arrays)), value_of(parameters), inputs, outputs)

        return self._do(Operation.RUN, (bound, parameters, *arrays), perform, len(outputs), True, (), inputs, outputs)

    def run_sized(
        self,
        schedules: Schedules,
        parameters: Operand,
        arrays: Sequence[Operand],
        sizes: Sequence[Register],
        inputs: tuple[Window, ...],
        outputs: tuple[Window, ...],
    ) -> list[Register]:
        """Runs the plan that holds at these sizes. Of the windows, only the outputs' dtypes and ranks count."""
        self.collect()

        def perform() -> Sequence[object]:
            given = value_of(parameters), tuple(map(value_of, arrays))
            return run_sized(schedules.plans, schedules, *given, outputs, *map(value_of, sizes))

        operands = schedules.plans, parameters, *arrays, schedules, *sizes
        return self._do(Operation.RUN_SIZED, operands, perform, len(outputs), True, (), inputs, outputs)

    # Guards. Each gives what it has made sure of.

    def kind(self, register: Register) -> type:
        return self._guard(Operation.TYPE, (register,), lambda: type(register.value))

    def same(self, operand: Operand) -> Any:
        if type(operand) is not Register:
            return operand
        return self._guard(Operation.SAME, (operand,), lambda: operand.value)

    def equal(self, register: Register) -> Any:
        return self._guard(Operation.EQUAL, (register,), lambda: register.value)

    def same_as(self, register: Register, other: Register) -> None:
        self._settle()
        if self.is_catching_up:
            self._follow(Operation.SAME, (register, other))
        else:
            self._append(Step(Operation.SAME, 0, (register.number, other.number)))

    def geometry(self, register: Register, named: Sequence[bool] = (), free: Collection[int] = ()) -> Window:
        """Guards an array's layout, but for the lengths that are `named` and the strides of the `free` axes."""
        self._settle()
        if self.is_catching_up:
            return self._follow(Operation.ARRAY, (register,)).inputs[0]
        array = register.value
        shape = tuple([ANY_SIZE if named and named[axis] else size for axis, size in enumerate(array.shape)])
        strides = tuple([ANY_SIZE if axis in free else stride for axis, stride in enumerate(array.strides)])
        window = 0, 0, array.dtype, shape, strides, bool(array.flags.num & _WRITEABLE)
        self._append(Step(Operation.ARRAY, 0, (register.number,), (), (window,)))
        return window

    def ask(self, function: Operand, *operands: Operand) -> bool:
        """Calls a function that gives True or False, and guards its answer."""
        return bool(self.same(self.call(function, *operands)))

    def holds(self, formula: bytes, sizes: Sequence[Register]) -> None:
        """Guards the bounds in a formula, before the next step."""
        self._bounds.append((formula, sizes))
