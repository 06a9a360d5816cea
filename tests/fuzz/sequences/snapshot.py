"""A graph of objects as plain data. It tells types, values, and which objects and memory are shared."""

import collections
import enum
import functools
from random import Random
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType

import numpy as np

from lanewise.array.layout import address
from tests.agreement import layout, outcome, public_kind
from tests.fuzz.sequences.things import Refusal

_BY_TEXT = {int, float, complex, bool, str, range, type(None)}
_VIEWS = {type({}.keys()), type({}.values()), type({}.items())}


class Snapshot:
    def __init__(self):
        self._objects, self._memories = {}, {}

    def of(self, value):
        if (kind := type(value)) in _BY_TEXT:
            return repr(value)
        name, parts = _reader(kind)
        if name is None:
            return parts(self, value)
        if (key := id(value)) in (objects := self._objects):
            return f"object {objects[key][0]} again"
        objects[key] = len(objects), value
        return name, parts(self, value)

    def each(self, values):
        return [repr(value) if type(value) in _BY_TEXT else self.of(value) for value in values]

    def array(self, value):
        owner = value
        while isinstance(base := owner.base, np.ndarray):
            owner = base
        number, first = self._memories.setdefault(id(owner), (len(self._memories), value))
        place = (number, 0 if first is value else address(value) - address(first)) if value.size else None
        flags = value.flags
        strides = None if flags.c_contiguous else layout(value)
        return repr(value.tolist()), value.dtype, value.shape, strides, flags.writeable, place

    def mapping(self, value):
        return self.each(value), self.each(value.values())

    def function(self, value):
        parts = value.__defaults__, value.__kwdefaults__, value.__closure__, dict(value.__annotations__)
        return value.__qualname__, value.__doc__, self.each(parts)

    def exception(self, value):
        """The words of errors other than the program's own are ours."""
        before = value.__cause__ if value.__suppress_context__ else value.__context__
        args = value.args if type(value) is Refusal else None
        return self.each((args, value.__suppress_context__ and bool(before), before))

    def instance(self, value):
        slots = {name: getattr(value, name, None) for name in getattr(type(value), "__slots__", ())}
        return self.mapping(slots | getattr(value, "__dict__", {}))


_PARTS = {
    np.ndarray: Snapshot.array,
    list: Snapshot.each,
    collections.deque: Snapshot.each,
    set: Snapshot.each,
    FunctionType: Snapshot.function,
    CellType: lambda graph, value: graph.of(outcome(getattr, value, "cell_contents")[0]),
    functools.partial: lambda graph, value: graph.each((value.func, value.args, value.keywords)),
    np.random.Generator: lambda _, value: value.bit_generator.state,
    Random: lambda _, value: hash(value.getstate()[1]),
}


@functools.lru_cache(maxsize=256)
def _reader(kind):
    """The name of a type whose objects are told apart, or else None; and what gives the parts of one."""
    if issubclass(kind, np.generic | np.dtype | enum.Enum):
        return None, lambda _, value: repr(value)
    assert not kind.__module__.startswith("lanewise"), f"a {kind.__name__} of ours has left the trace"
    if issubclass(kind, tuple) or kind in _VIEWS:
        return None, lambda graph, value: (kind.__name__, graph.each(value))
    if kind is frozenset:
        return None, lambda graph, value: ("frozenset", sorted(graph.each(value)))
    if kind is slice:
        return None, lambda graph, value: ("slice", graph.each((value.start, value.stop, value.step)))
    if kind in (MethodType, BuiltinMethodType):
        return None, lambda graph, value: (value.__name__, graph.of(value.__self__))
    if issubclass(kind, type | ModuleType):
        return None, lambda _, value: value.__name__
    if issubclass(kind, Exception):
        return public_kind(kind.__new__(kind)).__name__, Snapshot.exception
    return kind.__name__, _PARTS.get(kind) or (Snapshot.mapping if issubclass(kind, dict) else Snapshot.instance)


def snapshot(roots):
    return dict(zip(roots, Snapshot().each(roots.values()), strict=True))
