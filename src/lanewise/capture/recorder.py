"""Runs a callable on stand-ins, and follows the user's functions that it meets."""

from collections.abc import Iterator
from types import FrameType, FunctionType
from typing import Any

from lanewise.array.dispatch import Dispatch
from lanewise.capture import attributes, calls, iteration, operators
from lanewise.capture.calls import Arguments, Keywords, bound_arguments
from lanewise.capture.extensions import EXTENSIONS
from lanewise.capture.frame import Frame
from lanewise.capture.loops.unrolled import Budget
from lanewise.capture.procedure import Procedure
from lanewise.capture.values import Closure, LazyIterable
from lanewise.capture.world import DryRun, Outside, World

DEEPEST_CALL = 32


class Recorder(World):
    """The world of a traced call. It offers each operation to the extensions, and then records it in the usual way."""

    def __init__(
        self, trace: Dispatch, home: frozenset[str], entry: FrameType, dry_run: DryRun | None, unrolls: bool
    ) -> None:
        """With `unrolls`, every loop is traced, whether or not that pays."""
        super().__init__(trace, home, entry, dry_run)
        self._always_unrolls = unrolls
        self._budget = Budget()
        self._frames: list[Frame] = []
        self._extensions = [make() for make in EXTENSIONS]

    @property
    def _unrolls(self) -> bool:
        """Whether no loop may be left to Python. That holds under a gradient too, which cannot follow Python."""
        return self._always_unrolls or self.trace.memory.follower is not None

    def call(self, function: object, /, *args: object, **kwargs: object) -> Any:
        self.effort += 1
        for extension in self._extensions:
            if (result := extension.call(self, function, args, kwargs)) is not NotImplemented:
                return result
        if self.boundary.escapes or self.boundary.era:
            function, args = self.current(function), tuple(map(self.current, args))
        return calls.call(self, function, args, kwargs)

    def attribute(self, holder: object, name: str) -> Any:
        for extension in self._extensions:
            if (result := extension.attribute(self, holder, name)) is not NotImplemented:
                return result
        return attributes.get(self, self.current(holder), name)

    def iterate(self, value: object) -> Iterator[Any]:
        return iteration.iterate(self, value)

    def operate(self, name: str, *operands: object) -> Any:
        self.effort += 1
        for extension in self._extensions:
            if (result := extension.operate(self, name, operands)) is not NotImplemented:
                return result
        return operators.operate(self, name, *map(self.current, operands))

    def before_write(self, target: object, method: str | None) -> object:
        for extension in self._extensions:
            extension.before_write(self, target, method)
        return target

    def is_too_long(self) -> bool:
        return bool(self._frames) and not self._unrolls and self._budget.is_spent(self, times=2)

    def generate(self, closure: Closure, items: object) -> Iterator[object]:
        procedure = closure.definition.procedure
        assert isinstance(procedure, Procedure)
        frame = Frame(self, procedure, closure, (items,), self._budget, self._unrolls)
        generator: Iterator[object] = FunctionType(procedure.instrumented, closure.namespace)(frame)
        return generator

    def inline(self, closure: Closure, source: Outside | None, args: Arguments, kwargs: Keywords) -> object:
        procedure, callee = closure.definition.procedure, closure if source is None else source
        if isinstance(procedure, str):
            call = self.making_class if closure.definition.defines_class else self.unknown
            return call(callee, args, kwargs, f"it {procedure}")
        if self.is_too_long():
            return self.unknown(callee, args, kwargs, "the call is too long to be traced")
        is_recursive = any(frame.procedure is procedure for frame in self._frames)
        if len(self._frames) >= DEEPEST_CALL or (is_recursive and not self._unrolls and self._budget.is_spent(self)):
            return self.unknown(callee, args, kwargs, "it recurs too often to be traced")
        args = tuple([self.outside(each) if _is_nested_generator(each) else each for each in args])
        self.tape.has_handlers |= procedure.has_handlers
        args = bound_arguments(self, procedure, closure, source, args, kwargs)
        self._frames.append(Frame(self, procedure, closure, args, self._budget, self._unrolls))
        try:
            return self.boundary.current(FunctionType(procedure.instrumented, closure.namespace)(self._frames[-1]))
        finally:
            self._frames.pop().values.clear()


def _is_nested_generator(value: object) -> bool:
    """Whether it is a generator expression with several `for` clauses.

    An inlined function may draw from it twice, and only a real one remembers how far its inner loops have come.
    """
    if type(value) is not LazyIterable or type(value.function) is not Closure:
        return False
    procedure = value.function.definition.procedure
    return isinstance(procedure, Procedure) and len(procedure.loops) > 1
