"""Copies for a dry run: of the arguments, and of the arrays and objects that the function finds by name."""

import argparse
import array
import collections
import contextlib
import copy
import enum
import functools
import inspect
import random
from collections.abc import Callable, Iterable, Sequence
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from lanewise.array import operands
from lanewise.array.layout import address, extent, layout_of
from lanewise.capture.iteration import PLAIN_ITERATORS
from lanewise.capture.ownership import is_own, package_of
from lanewise.ir import Array
from lanewise.report.isolation import Isolation

_COPIED_DEEPLY = (
    np.ndarray, array.array, bytearray, set, collections.deque, collections.OrderedDict, collections.defaultdict,
    random.Random, np.random.Generator, np.random.RandomState,
)  # fmt: skip
_HOLDERS = (
    SimpleNamespace, argparse.Namespace,
    collections.Counter, collections.ChainMap, collections.UserDict, collections.UserList,
)  # fmt: skip
"""The standard classes that are copied as the user's own are."""

T = TypeVar("T")


class Copies:
    """Makes each copy once, and undoes what a dry run has changed in namespaces.

    Arrays keep their strides, and arguments overlap as the originals do.
    """

    def __init__(self, home: frozenset[str]) -> None:
        self._home = home
        self.is_repeated = False
        self._copies: dict[int, Any] = {}
        self._originals: list[object] = []
        self._restorers: list[Callable[[], object]] = []
        self._isolation = Isolation(home, self.copy, self.keep)

    def of_arguments(self, arguments: Sequence[object]) -> list[object]:
        arrays = [x for x in arguments if (type(x) is np.ndarray or type(x) is np.memmap) and _has_numbers(x)]
        for group in overlapping(arrays, _bounds):
            if any(each.flags.writeable for each in group):
                for original, duplicate in zip(group, _copy_together(group), strict=True):
                    self._remember(original, duplicate)
        return [*map(self.copy, arguments)]

    def copy(self, value: Any) -> object:
        """A copy of a value and of all that it holds, as far as the function could change them."""
        if id(value) in self._copies:
            return self._copies[id(value)]
        kind = type(value)
        if kind in (np.ndarray, np.memmap):
            return self._array(value) if value.flags.writeable else value
        if kind is list or kind is dict:
            return self._with_copied_items(self._remember(value, copy.copy(value)))
        if kind is tuple:
            return self._tuple(value)
        if issubclass(kind, tuple) and hasattr(kind, "_make"):
            return operands.mapped(self.copy, value)
        if kind is memoryview and not value.readonly:
            return self._remember(value, self._array(np.asarray(value)).data)
        if kind in PLAIN_ITERATORS:
            return self._iterator(value)
        if isinstance(value, MethodType):
            return MethodType(value.__func__, self.copy(value.__self__))
        if kind is functools.partial:
            parts: Any = self.copy((value.func, value.args, value.keywords))
            return functools.partial(parts[0], *parts[1], **parts[2])
        if kind is CellType:  # functions share it, so it stays and gets a copy
            self.isolate([value])
            return value
        if kind is FunctionType and is_own(package_of(value), self._home):
            self._isolation.attribute(value, "__dict__")
        if package_of(kind) in ("pandas", "xarray") and hasattr(kind, "loc"):  # a table, whose columns may be set
            return self._remember(value, copy.deepcopy(value))
        if issubclass(kind, _COPIED_DEEPLY):
            return self._remember(value, copy.deepcopy(value, self._copies))
        is_users = is_own(package_of(kind), self._home) and not isinstance(value, type | enum.Enum)
        is_sparse = kind.__module__.startswith("scipy.sparse") and hasattr(kind, "tocsr")
        return self._object(value) if is_users or is_sparse or issubclass(kind, _HOLDERS) else value

    def isolate(self, values: Iterable[object]) -> None:
        """Puts copies in all that untraced code can reach by name from these values."""
        self._isolation.reach(values)

    def isolate_globals(self, namespace: dict[str, object], code: CodeType) -> None:
        self.isolate(self._isolation.named_by(code, namespace))

    def _array(self, value: Array) -> Array:
        duplicate = self._remember(value, _copy_together([value])[0] if _has_numbers(value) else value.copy())
        if value.dtype == object:
            for index, item in np.ndenumerate(value):
                duplicate[index] = self.copy(item)
        return duplicate

    def _iterator(self, value: Any) -> object:
        """An iterator at the same position in a copy of its container."""
        make, args, *position = value.__reduce__()
        duplicate = make(*map(self.copy, args))
        if position and position[0] is not None:
            duplicate.__setstate__(position[0])
        return self._remember(value, duplicate)

    def _with_copied_items(self, container: Any) -> object:
        """Replaces the items of a list or a dict by copies. No method of a subclass is called."""
        base: Any = dict if isinstance(container, dict) else list
        for key, item in list(dict.items(container) if base is dict else enumerate(list.__iter__(container))):
            base.__setitem__(container, key, self.copy(item))
        return container

    def _tuple(self, value: tuple[object, ...]) -> object:
        items = [*map(self.copy, value)]
        return value if all(a is b for a, b in zip(items, value, strict=True)) else self._remember(value, tuple(items))

    def _object(self, value: object) -> object:
        """Copies an instance attribute by attribute, so a lock, a file or a module is shared with the copy."""
        kind = type(value)
        try:
            duplicate = self._remember(value, object.__new__(kind) if _delegates(kind) else copy.copy(value))
        except TypeError:
            return value
        members = [each for base in kind.__mro__ for each in vars(base).items()]
        slots = [name for name, member in members if type(member) is MemberDescriptorType and name != "__dict__"]
        for name in [*getattr(value, "__dict__", ()), *slots]:
            with contextlib.suppress(AttributeError):  # an empty slot
                object.__setattr__(duplicate, name, self.copy(object.__getattribute__(value, name)))
        return self._with_copied_items(duplicate) if issubclass(kind, list | dict) else duplicate

    def _remember(self, original: object, duplicate: T) -> T:
        self._originals.append(original)
        self._copies[id(original)] = self._copies[id(duplicate)] = duplicate
        return duplicate

    def keep(self, restore: Callable[[], object]) -> None:
        self._restorers.append(restore)

    def keep_generators(self) -> None:
        """Saves the states of Python's and NumPy's global random generators, from which any code may draw."""
        self.keep(functools.partial(random.setstate, random.getstate()))
        self.keep(functools.partial(np.random.set_state, np.random.get_state(legacy=False)))

    def restore(self) -> None:
        while self._restorers:
            self._restorers.pop()()


def overlapping(arrays: Iterable[T], bounds: Callable[[T], tuple[int, int]]) -> list[list[T]]:
    """The arrays in groups whose ranges of addresses overlap, each group in the order of memory."""
    groups: list[list[T]] = []
    end = 0
    for each in sorted(arrays, key=bounds):
        if bounds(each)[0] >= end:
            groups.append([])
        groups[-1].append(each)
        end = max(end, bounds(each)[1])
    return groups


def _has_numbers(value: Array) -> bool:
    return bool(value.size) and not value.dtype.hasobject


def _delegates(kind: type) -> bool:
    """Whether `copy.copy` would call the class's `__getattr__` on an empty object, which may recur without end."""
    is_plain = inspect.getattr_static(kind, "__new__") is object.__new__ and not hasattr(kind, "__copy__")
    return is_plain and hasattr(kind, "__getattr__") and not hasattr(kind, "__setstate__")


def _copy_together(arrays: list[Array]) -> list[Array]:
    begin = _bounds(arrays[0])[0] // 16 * 16  # which keeps their alignment too
    memory = np.empty(max(_bounds(x)[1] for x in arrays) - begin, np.uint8)
    copies: list[Array] = [np.ndarray(x.shape, x.dtype, memory, address(x) - begin, x.strides) for x in arrays]
    for original, duplicate in zip(arrays, copies, strict=True):
        duplicate[...] = original
        duplicate.flags.writeable = original.flags.writeable
    return copies


def _bounds(value: Array) -> tuple[int, int]:
    before, after = extent(layout_of(value))
    return address(value) - before, address(value) + after
