"""The parts of a trace that differ for a graph, which has no memory and no later call."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from lanewise.array.boundary import Boundary
from lanewise.array.history import History, is_value_type
from lanewise.array.incoming import is_numeric
from lanewise.array.lazy import LazyArray
from lanewise.array.memory import Memory
from lanewise.array.named import NamedSizes
from lanewise.array.origin import Origin
from lanewise.array.registry import Unsupported
from lanewise.array.stand_in import Symbol
from lanewise.array.storage import Storage
from lanewise.ir import Array
from lanewise.ir.guarded import Guarded
from lanewise.tape import Operand, Register

if TYPE_CHECKING:
    from lanewise.graph.tracing.trace import GraphTrace


class NoMemory(Memory):
    """A memory that can run no kernel."""

    def evaluate(self, storages: Iterable[Storage]) -> None:
        raise Unsupported("no index map describes this view")


class AllNamed(NamedSizes):
    """The sizes of a trace in which all are named from the start, by the path."""

    def __bool__(self) -> bool:
        return True


class PassingBoundary(Boundary):
    """A boundary that lets stand-ins go into objects and come out again, since no object outlives the trace."""

    def __init__(self, trace: GraphTrace, meet: Callable[[object], object]) -> None:
        super().__init__(trace, History())
        self._meet = meet
        self._constants: dict[int, tuple[Array, LazyArray]] = {}

    def take(self, register: Register, origin: Origin) -> object:
        value = register.value
        if type(value) in (Symbol, Guarded) or issubclass(type(value), LazyArray):
            return self._trace.exposed(value)
        if is_value_type(type(value)):
            return value
        if (found := self._meet(value)) is not None:
            return found
        if type(value) not in (np.ndarray, np.memmap):
            return super().take(register, origin)
        if not is_numeric(value.dtype):
            return self.wrap(register, np.ndarray, origin)
        if id(value) not in self._constants:
            table = np.array(value) if value.flags.writeable else value
            self._constants[id(value)] = value, self._trace.constant(table)
        return self._constants[id(value)][1]

    def _real(self, value: object, shares: bool) -> Operand:
        if type(value) is Symbol and value._kind is str:
            return self._trace.known(value)
        return value if type(value) is Symbol or isinstance(value, LazyArray) else super()._real(value, shares)
