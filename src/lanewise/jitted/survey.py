"""Looks, before a function runs, at all that it could reach.

Stand-ins show us what a function reads from its arguments, globals and cells, and from the lists, dicts and plain
objects in those. What it reaches in other ways (`Class.buffer`, a property) is hidden from us: it is the real thing,
and may be used at any moment. So an array that shares memory with a hidden one must be read and written at once, and so
must every array if unknown code can run.

The survey errs on the safe side: it follows every attribute whose name appears in any of the code that it has met.
"""

import builtins
import collections
import copy
import dataclasses
import enum
import functools
import inspect
import sys
from collections.abc import Iterable, Mapping
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from lanewise.ir import Array
from lanewise.jitted.allowed import is_plain_record
from lanewise.jitted.bytecode import mentions
from lanewise.jitted.containers import items_of
from lanewise.jitted.kinds import (
    FIELDS,
    LONGEST_TABLE,
    NUMERICAL_PACKAGES,
    Kind,
    are_all_values,
    is_own,
    is_plain_class,
    kind_of,
    package_of,
    slots_of,
)
from lanewise.runtime._native import Dispatcher

MOST_VALUES = 4096
"""A function that reaches more is not traced: the survey would cost more than a few kernels save."""
DEEPEST_NESTING = 64

_NEED_REAL_ARRAYS = frozenset("_queue asyncio concurrent dask joblib multiprocessing queue threading".split())  # noqa: SIM905
"""They would touch lazy arrays from other threads."""
_NEED_REAL_FRAMES = frozenset({"numexpr", "pandas"})
"""They look up names in their caller's frame."""
_WRITTEN_BY_DATACLASS = frozenset({"__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__"})
_REACH_ANY_ATTRIBUTE = frozenset({"getattr", "vars", "__dict__", "attrgetter", "methodcaller"})
_FILL_AN_ARRAY = frozenset({"random", "standard_normal", "standard_exponential", "standard_gamma", "permuted"})
_ACCESSORS = {property: "fget", functools.cached_property: "func", classmethod: "__func__", staticmethod: "__func__"}
_TELL_OBJECTS_APART = frozenset({"id", "hash", "delattr"})
_SHADOWED = (FunctionType, staticmethod, Dispatcher, np.ndarray)
"""The members of a class that an entry in an instance's `__dict__` can stand in for."""


class Route(enum.IntEnum):
    DIRECT = 0
    BOXED = 1
    """Through a list, a dict or a plain object, which has a stand-in only if no unknown code can run."""
    HIDDEN = 2


class Survey:
    def __init__(self, roots: Iterable[object], home: frozenset[str], is_thorough: bool = True) -> None:
        """Unless it is thorough, it stops at the first sign that the call should not be traced."""
        self.home = home
        self.opening: str | None = None
        """How unknown code could run."""
        self.obstacle: str | None = None
        """Why lazy arrays could go wrong here."""
        self.hazard: str | None = None
        """An obstacle that `strict` must not ignore, since lazy arrays would give wrong results with no error."""
        self.foreign_array: type | None = None
        """The type of an array that has a meaning of its own."""
        self.mutable: list[tuple[Any, dict[int, object]]] = []
        """Hidden lists and dicts in which the function may leave lazy arrays, each with its present items by `id`."""
        self.effort = 0
        """In values looked at."""
        self._arrays: list[Array] = []
        self._words: set[str] = set()
        self._namespaces: list[tuple[Mapping[str, Any], Route]] = []
        self._seen: dict[tuple[int, Route], object] = {}
        self._pending: list[tuple[Any, Kind, Route, int]] = []
        self._classes: set[tuple[type, bool, Route]] = set()
        self._plain_objects: dict[int, object] = {}
        self._may_keep_objects = False
        """Whether the function has a way to store or copy an object that would preserve its stand-in."""
        self._depth = 0

        self._meet(roots, Route.DIRECT)
        while self._pending:
            while self._pending:
                value, kind, route, self._depth = self._pending.pop()
                self._visit(value, kind, route)
                if not is_thorough and (self.obstacle or self.foreign_array):
                    return
            self._depth = 0
            self.effort += len(self._namespaces)
            for namespace, route in self._namespaces:
                self._meet([namespace[word] for word in namespace.keys() & self._words], route)
            self._weigh_words()
        self.effort += len(self._seen)

    @property
    def is_open(self) -> bool:
        return self.opening is not None

    @property
    def may_repeat(self) -> bool:
        """False where it is plain already that the call will not be replayed."""
        return not self.is_open and not self.mutable

    def exposes(self, array: Array) -> bool:
        """Whether the array's memory may be touched without our knowing."""
        return self.is_open or any(np.may_share_memory(array, other) for other in self._arrays)

    def watch(self, place: list[Any] | dict[Any, Any]) -> None:
        if all(place is not known for known, _ in self.mutable):
            items = items_of(place)
            self.mutable.append((place, dict(zip(map(id, items), items, strict=True))))
            self.effort += len(items) // 16

    def must_stay_itself(self, value: Any, kind: Kind) -> bool:
        """Whether the function could tell a stand-in from the value, by meeting both."""
        is_hidden = (id(value), Route.HIDDEN) in self._seen
        if kind is Kind.CONTAINER:
            return is_hidden or self.is_open
        if kind is Kind.OBJECT:
            return is_hidden or id(value) not in self._plain_objects
        if kind in (Kind.ARRAY, Kind.PURE):
            return is_hidden and "is" in self._words and (kind is Kind.ARRAY or inspect.isroutine(value))
        return is_hidden and kind is Kind.FUNCTION

    def named_in(self, namespace: Mapping[str, object]) -> list[str]:
        """The attributes that the function may ask for."""
        return [name for name in namespace if name in self._words]

    def shadowed(self, value: object) -> dict[str, Any]:
        """The methods and arrays of a plain object's class that the function may ask for and cannot rebind."""
        bases, members = type(value).__mro__, dict[str, Any]()
        if not any((id(base), Route.HIDDEN) in self._seen for base in bases):
            members = {name: vars(base)[name] for base in reversed(bases) for name in self.named_in(vars(base))}
        return {name: v for name, v in members.items() if isinstance(v, _SHADOWED) and name not in vars(value)}

    def _weigh_words(self) -> None:
        words = self._words
        if words & _REACH_ANY_ATTRIBUTE and any(route is Route.HIDDEN for _, route in self._namespaces):
            self._open("it may reach any attribute of an object")
        if words & {"tofile", "dump"}:
            self._open("it may write a file")
        if "out" in words and words & _FILL_AN_ARRAY:
            self._refuse("it has a random generator write into an array")
        if "shuffle" in words:
            self.hazard = "it has a random generator shuffle an array"
        if "is" in words and words & {"True_", "False_"}:
            self.hazard = "it compares with `np.True_` or `np.False_` by identity"
        if self.hazard:
            self._refuse(self.hazard)
        objects = list(self._plain_objects.values())
        is_copying = any((id(f), route) in self._seen for f in (copy.copy, copy.deepcopy) for route in Route)
        if self.is_open or self._may_keep_objects or is_copying or words & _TELL_OBJECTS_APART:
            self._meet(objects, Route.HIDDEN)
        elif "__class__" in words:
            self._meet(map(type, objects), Route.HIDDEN)

    def _meet(self, values: Iterable[object], route: Route) -> None:
        for value in values:
            if len(self._seen) >= MOST_VALUES or self._depth > DEEPEST_NESTING:
                self._refuse("it reaches too many Python objects, or they are nested too deeply")
                return
            if (id(value), route) not in self._seen:
                self._seen[id(value), route] = value
                if (kind := kind_of(value, self.home)) not in (Kind.VALUE, Kind.PURE):
                    self._pending.append((value, kind, route, self._depth + 1))

    def _open(self, reason: str) -> None:
        self.opening = self.opening or reason

    def _refuse(self, reason: str) -> None:
        self._open(reason)
        self.obstacle = self.obstacle or reason

    def _visit(self, value: Any, kind: Kind, route: Route) -> None:
        match kind:
            case Kind.ARRAY if route is Route.HIDDEN:
                self._arrays.append(np.asarray(value))
            case Kind.TUPLE:
                self._visit_items(value, route)
                if type(value) is not tuple and not is_plain_record(type(value)):
                    self._visit_class(type(value), Route.HIDDEN)
            case Kind.CONTAINER:
                self._visit_items(value, max(route, Route.BOXED))
            case Kind.COMPOUND:
                self._meet([getattr(value, field) for field in FIELDS[type(value)]], route)
            case Kind.FUNCTION:
                self._visit_function(value, route)
            case Kind.JITTED:
                self._meet([value.__wrapped__], route)
            case Kind.MODULE:
                self._visit_module(value, route)
            case Kind.OBJECT:
                self._visit_object(value, route)
            case Kind.FOREIGN_ARRAY:
                self.foreign_array = type(value)
                self._open(f"it uses {describe(value)}")
            case Kind.NUMERICAL | Kind.FOREIGN | Kind.OPAQUE:
                self._visit_unknown(value, kind, route)

    def _visit_items(self, container: Any, route: Route) -> None:
        items = items_of(container)
        if len(container) > LONGEST_TABLE and are_all_values(items):
            route = Route.HIDDEN
            self._seen[id(container), route] = container
            self.effort += len(items) // 64
        else:
            self._meet(items, route)
        if route is Route.HIDDEN and isinstance(container, list | dict):
            self.watch(container)

    def _visit_function(self, function: FunctionType, route: Route) -> None:
        code = mentions(function.__code__)
        self._words |= code.words
        if code.obstacle:
            route = Route.HIDDEN
            self._open(f"`{function.__name__}` {code.obstacle}")
            self.watch(function.__globals__)
        if route is Route.HIDDEN and "type()" in code.words:
            self._refuse(f"`{function.__name__}` is not traced, and might see the type of a lazy array")
        space = function.__globals__
        self._meet([space[name] if name in space else vars(builtins).get(name) for name in code.globals], route)
        self._meet([*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()], route)
        self._meet([contents(cell) for cell in function.__closure__ or ()], route)
        if function.__dict__:
            self._namespaces.append((function.__dict__, max(route, Route.BOXED)))
        for name in code.imports:
            if name in sys.modules:
                self._meet([sys.modules[name]], route)
            else:
                self._visit_package(name.partition(".")[0])

    def _visit_module(self, module: ModuleType, route: Route) -> None:
        package = package_of(module)
        if package not in NUMERICAL_PACKAGES:
            self._namespaces.append((vars(module), route))
            if package not in sys.stdlib_module_names and not is_own(package, self.home):
                self._visit_package(package)

    def _visit_package(self, package: str) -> None:
        if package not in NUMERICAL_PACKAGES:
            self._open(f"it uses `{package}`, which is not known to be pure")
        if package in _NEED_REAL_ARRAYS or package in _NEED_REAL_FRAMES:
            self._refuse(f"it uses {package}")

    def _visit_object(self, value: Any, route: Route) -> None:
        if isinstance(value, type):
            self._seen[id(value), Route.HIDDEN] = value
            self._visit_class(value, Route.HIDDEN, is_called=True)
            return
        is_plain = is_plain_class(type(value), self.home) and len(self._plain_objects) < DEEPEST_NESTING
        route = max(route, Route.BOXED) if is_plain else Route.HIDDEN
        if route is Route.BOXED:
            self._plain_objects[id(value)] = value
        self._may_keep_objects |= isinstance(value, set | collections.deque)
        self._visit_class(type(value), route)
        if isinstance(value, dict | list | tuple | set | frozenset | collections.deque):
            self._visit_items(value, Route.HIDDEN)
        if type(value).__dictoffset__:
            self._namespaces.append((vars(value), route))
            self.watch(vars(value))
        self._namespaces.append(({name: getattr(value, name, None) for name in slots_of(type(value))}, Route.HIDDEN))

    def _visit_class(self, kind: type, route: Route, is_called: bool = False) -> None:
        """`route` is that of an instance."""
        for base in kind.__mro__:
            if package_of(base) in sys.stdlib_module_names or (base, is_called, route) in self._classes:
                continue
            self._classes.add((base, is_called, route))
            self.effort += len(vars(base)) // 4
            members = {name: getattr(v, _ACCESSORS.get(type(v), ""), v) for name, v in vars(base).items()}
            shadowed = {name: members[name] for name, v in vars(base).items() if isinstance(v, _SHADOWED)}
            given_the_class = {name: kind for name, v in vars(base).items() if type(v) is classmethod}
            others = {name: member for name, member in members.items() if name not in shadowed}
            self._namespaces += (shadowed, route), (others | ({} if is_called else given_the_class), Route.HIDDEN)
            unused = _WRITTEN_BY_DATACLASS if dataclasses.is_dataclass(base) else () if is_called else ("__init__",)
            special = [v for name, v in members.items() if name.startswith("__") and name not in unused]
            functions = [v for v in special if type(v) is FunctionType]
            self._meet(
                [f for f in functions if f.__name__ == "__call__" or is_own(package_of(f), self.home)], Route.HIDDEN
            )

    def _visit_unknown(self, value: Any, kind: Kind, route: Route) -> None:
        if type(value) is MemberDescriptorType:
            return
        owner = getattr(value, "__self__", None) if kind in (Kind.NUMERICAL, Kind.FOREIGN) else None
        if owner is not None and not isinstance(owner, ModuleType):
            self._meet([owner], Route.HIDDEN)
        if isinstance(value, functools.partial):  # a jitted method
            self._meet([value.func, *value.args], Route.HIDDEN)
        if kind is Kind.NUMERICAL:
            return
        package = package_of(value)
        self._open(f"it uses {describe(value)}, which is not known to be pure")
        self._visit_package(package)
        is_shielded = (kind is Kind.FOREIGN and route is Route.DIRECT) or isinstance(value, type)
        if not (is_shielded or package in sys.stdlib_module_names):
            self._refuse(f"it uses {describe(value)}, which may need real arrays")


EMPTY = object()


def contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return EMPTY


def describe(value: object) -> str:
    name = getattr(value, "__name__", None) if callable(value) else None
    return f"`{name}`" if isinstance(name, str) else f"an object of type `{type(value).__name__}`"
