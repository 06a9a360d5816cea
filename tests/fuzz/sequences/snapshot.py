"""A graph of objects as plain data. It tells types, values, and which objects and memory are shared."""

import collections
import enum
import functools
from random import Random
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType

import numpy as np

from tests.agreement import layout, outcome, public_kind
from tests.fuzz.sequences.things import Refusal

_BY_TEXT = {int, float, complex, bool, str, range, type(None)}
_VIEWS = {type({}.keys()), type({}.values()), type({}.items())}


class Snapshot:
    def __init__(self):
        self._objects, self._memories = {}, {}

    def of(self, value):
        kind = type(value)
        if kind in _BY_TEXT or issubclass(kind, np.generic | np.dtype | enum.Enum):
            return repr(value)
        assert not kind.__module__.startswith("lanewise"), f"a {kind.__name__} of ours has left the trace"
        if issubclass(kind, tuple) or kind in _VIEWS:
            return kind.__name__, *map(self.of, value)
        if kind is frozenset:
            return "frozenset", sorted(map(self.of, value))
        if kind is slice:
            return "slice", self.of((value.start, value.stop, value.step))
        if kind in (MethodType, BuiltinMethodType):
            return value.__name__, self.of(value.__self__)
        if issubclass(kind, type | ModuleType):
            return value.__name__
        if id(value) in self._objects:
            return f"object {self._objects[id(value)][0]} again"
        self._objects[id(value)] = len(self._objects), value
        return public_kind(value).__name__ if isinstance(value, Exception) else kind.__name__, self._parts(value, kind)

    def _parts(self, value, kind):
        if kind is np.ndarray:
            owner = value
            while isinstance(owner.base, np.ndarray):
                owner = owner.base
            start = value.__array_interface__["data"][0]
            number, first, _ = self._memories.setdefault(id(owner), (len(self._memories), start, owner))
            place = (number, start - first) if value.size else None
            return repr(value.tolist()), value.dtype.str, value.shape, layout(value), value.flags.writeable, place
        if kind in (list, collections.deque):
            return [*map(self.of, value)]
        if issubclass(kind, dict):
            return [(self.of(key), self.of(item)) for key, item in value.items()]
        if kind is set:
            return sorted(map(self.of, value))
        if kind is FunctionType:
            return value.__qualname__, self.of((value.__defaults__, value.__closure__))
        if kind is CellType:
            return self.of(outcome(getattr, value, "cell_contents")[0])
        if kind is functools.partial:
            return self.of((value.func, value.args, value.keywords))
        if kind is np.random.Generator:
            return value.bit_generator.state
        if kind is Random:
            return hash(value.getstate()[1])
        if issubclass(kind, Exception):  # the words of other errors are ours
            before = value.__cause__ if value.__suppress_context__ else value.__context__
            return self.of(
                (value.args if kind is Refusal else None, value.__suppress_context__ and bool(before), before)
            )
        slots = [(name, getattr(value, name, None)) for name in getattr(kind, "__slots__", ())]
        return [(name, self.of(item)) for name, item in [*slots, *getattr(value, "__dict__", {}).items()]]


def snapshot(roots):
    graph = Snapshot()
    return {name: graph.of(value) for name, value in roots.items()}
