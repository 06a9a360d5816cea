"""A call that changes nothing: it gets copies of its arguments, and of the arrays and objects that it finds by name."""

import collections
import copy
import enum
import functools
import inspect
import random
from collections.abc import Callable, Iterable, Sequence
from types import CellType, CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from lanewise.array import operands
from lanewise.array.layout import address, extent, layout_of
from lanewise.capture.ownership import is_own, package_of
from lanewise.ir import Array
from lanewise.report.isolation import Isolation

_STATEFUL = (np.ndarray, SimpleNamespace, collections.deque, set, bytearray, random.Random, np.random.Generator)
_STATEFUL += (np.random.RandomState, collections.OrderedDict, collections.defaultdict, collections.Counter)  # type: ignore[assignment]


class Copies:
    """Arrays keep their strides, and those that come together overlap as the originals do."""

    def __init__(self, home: frozenset[str]) -> None:
        self._home = home
        self.is_repeated = False
        self._copies: dict[int, Any] = {}
        self._originals: list[object] = []
        self._restorers: list[Callable[[], object]] = []
        self._isolation = Isolation(home, self.copy, self.keep)

    def of_arguments(self, arguments: Sequence[object]) -> list[object]:
        arrays = [x for x in arguments if type(x) in (np.ndarray, np.memmap)]
        for group in _overlapping(x for x in arrays if isinstance(x, np.ndarray) and x.size and not x.dtype.hasobject):
            if any(array.flags.writeable for array in group):
                for array, duplicate in zip(group, _copy_together(group), strict=True):
                    self._remember(array, duplicate)
        return [*map(self.copy, arguments)]

    def copy(self, value: object) -> object:
        if id(value) in self._copies:
            return self._copies[id(value)]
        kind = type(value)
        if kind in (np.ndarray, np.memmap):
            assert isinstance(value, np.ndarray)
            is_plain = value.size and not value.dtype.hasobject
            return (
                self._remember(value, _copy_together([value])[0] if is_plain else value.copy())
                if value.flags.writeable
                else value
            )
        if kind is list or kind is dict:
            container: Any = self._remember(value, copy.copy(value))
            for key, item in list(container.items() if kind is dict else enumerate(container)):
                container[key] = self.copy(item)
            return container
        if issubclass(kind, tuple) and (kind is tuple or hasattr(kind, "_make")):
            return operands.mapped(self.copy, value) if kind is not tuple else self._tuple(value)  # type: ignore[arg-type]
        if isinstance(value, MethodType):
            return MethodType(value.__func__, self.copy(value.__self__))
        if kind is functools.partial:
            assert isinstance(value, functools.partial)
            parts: Any = self.copy((value.func, value.args, value.keywords))
            return functools.partial(parts[0], *parts[1], **parts[2])
        if kind is CellType:  # functions share it, so it stays and gets a copy
            self.isolate([value])
            return value
        if kind is FunctionType and is_own(package_of(value), self._home):
            self._isolation.attribute(value, "__dict__")
        if package_of(kind) in ("pandas", "xarray") and hasattr(kind, "loc"):  # a table, whose columns may be set
            return self._remember(value, copy.deepcopy(value))
        is_users = is_own(package_of(kind), self._home) and not isinstance(value, type | enum.Enum)
        return self._object(value) if is_users or issubclass(kind, _STATEFUL) else value

    def isolate(self, values: Iterable[object]) -> None:
        """Before code that is not traced is given these values."""
        self._isolation.reach(values)

    def isolate_globals(self, namespace: dict[str, object], code: CodeType) -> None:
        self.isolate(self._isolation.named_by(code, namespace))

    def _tuple(self, value: tuple[object, ...]) -> object:
        items = [*map(self.copy, value)]
        return value if all(a is b for a, b in zip(items, value, strict=True)) else self._remember(value, tuple(items))

    def _object(self, value: object) -> object:
        """An object that holds a lock, a file or a module shares those with its copy."""
        if issubclass(type(value), _STATEFUL) and type(value) is not SimpleNamespace:
            return self._remember(value, copy.deepcopy(value, self._copies))
        try:
            duplicate = self._remember(
                value, object.__new__(type(value)) if _delegates(type(value)) else copy.copy(value)
            )
        except TypeError:
            return value
        slots = [
            name
            for base in type(value).__mro__
            for name, member in vars(base).items()
            if type(member) is type(slice.start)
        ]
        for name in [*getattr(value, "__dict__", ()), *slots]:
            if name != "__dict__" and hasattr(value, name):
                object.__setattr__(duplicate, name, self.copy(object.__getattribute__(value, name)))
        return duplicate

    def _remember(self, original: object, duplicate: object) -> object:
        self._originals.append(original)
        self._copies[id(original)] = self._copies[id(duplicate)] = duplicate
        return duplicate

    def keep(self, restore: Callable[[], object]) -> None:
        self._restorers.append(restore)

    def keep_generators(self) -> None:
        """Any code may draw from these two."""
        self.keep(functools.partial(random.setstate, random.getstate()))
        self.keep(functools.partial(np.random.set_state, np.random.get_state(legacy=False)))

    def restore(self) -> None:
        while self._restorers:
            self._restorers.pop()()


def _overlapping(arrays: Iterable[Array]) -> list[list[Array]]:
    groups: list[list[Array]] = []
    end = 0
    for array in sorted(arrays, key=_bounds):
        if _bounds(array)[0] >= end:
            groups.append([])
        groups[-1].append(array)
        end = max(end, _bounds(array)[1])
    return groups


def _delegates(kind: type) -> bool:
    """`copy.copy` would call its `__getattr__` on an empty object, which may recur until the stack overflows."""
    is_plain = inspect.getattr_static(kind, "__new__") is object.__new__ and not hasattr(kind, "__copy__")
    return is_plain and hasattr(kind, "__getattr__") and not hasattr(kind, "__setstate__")


def _copy_together(arrays: list[Array]) -> list[Array]:
    begin = _bounds(arrays[0])[0] // 16 * 16  # which keeps their alignment too
    memory = np.empty(max(_bounds(array)[1] for array in arrays) - begin, np.uint8)
    copies: list[Array] = [np.ndarray(x.shape, x.dtype, memory, address(x) - begin, x.strides) for x in arrays]
    for array, duplicate in zip(arrays, copies, strict=True):
        duplicate[...] = array
        duplicate.flags.writeable = array.flags.writeable
    return copies


def _bounds(array: Array) -> tuple[int, int]:
    before, after = extent(layout_of(array))
    return address(array) - before, address(array) + after
