"""All that one traced call gets from outside: each value with its stand-in, and a pattern that recognises it again."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Hashable, Mapping
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from lanewise.array.lazy import LazyArray
from lanewise.array.registry import LOWERINGS
from lanewise.array.tracer import Trace
from lanewise.ir import Array
from lanewise.jitted import patterns
from lanewise.jitted.allowed import ArrayFunction, is_plain_record
from lanewise.jitted.bytecode import mentions
from lanewise.jitted.containers import apply_changes, are_identical, items_of, rebuilt
from lanewise.jitted.kinds import FIELDS, Kind, kind_of, package_of
from lanewise.jitted.patterns import Pattern
from lanewise.jitted.stand_ins import Globals, Redirected, Subscripted, Type, module_stand_in
from lanewise.jitted.survey import EMPTY, Survey, contents, describe
from lanewise.lowerings import recognise


class Adapted(NamedTuple):
    value: Any
    pattern: Pattern


class Lent(NamedTuple):
    """A list or a dict, what the function was given for it, and the items that that had at first."""

    real: Any
    stand_in: Any
    items: list[Any]


class Scope:
    def __init__(self, trace: Trace, survey: Survey, private: Callable[[Array], Array] | None = None) -> None:
        """`private` gives what to trace in place of an array that must not be written."""
        self.trace = trace
        self.survey = survey
        self.unrepeatable: str | None = None
        """Why a later call cannot skip the function."""
        self.lookups: list[tuple[object, str | None, Pattern]] = []
        self.registers: dict[int, int] = {}
        """By the `id` of each object that a pattern puts in one."""
        self.array_registers: dict[int, int] = {}
        """By the `id` of each array that the trace was given."""
        self.originals: dict[int, object] = {}
        """By the `id` of each stand-in."""
        self.lent: list[Lent] = []
        self.reads = 0
        self._private = private
        self._wrap = trace.capture
        self._thread: int | None = threading.get_ident()
        self._stand_ins: dict[int, Any] = {}
        self._read: dict[tuple[int, str], tuple[object, object]] = {}
        self._cells: dict[int, tuple[CellType, CellType]] = {}
        self._twins: list[tuple[object, object]] = []
        self._alive: list[object] = []

    @property
    def _is_active(self) -> bool:
        """A clone may be called later, or by another thread. It then sees the real things."""
        return self._thread == threading.get_ident()

    def cannot_repeat(self, reason: str) -> None:
        self.unrepeatable = self.unrepeatable or reason

    def close(self) -> None:
        self._thread = None
        for real, cell in self._cells.values():
            cell.cell_contents = contents(real)
        while self._twins:
            original, twin = self._twins.pop()
            object.__setattr__(twin, "__dict__", vars(original))  # a closure may have kept it
        for table in (self._stand_ins, self._read, self._cells, self._alive, self.lent, self.lookups, self.originals):
            table.clear()
        del self.trace

    def arguments(self, values: Mapping[str, object]) -> list[Adapted]:
        self._wrap = self.trace.argument
        adapted = [self.adapt(value, name) for name, value in values.items()]
        self._wrap = self.trace.capture
        return adapted

    def read(self, namespace: dict[str, Any], name: str) -> Any:
        """The stand-in for a global, or for an attribute of a module."""
        if not self._is_active:
            return namespace[name]
        self.reads += 1
        value, key = namespace.get(name, EMPTY), (id(namespace), name)
        known = self._read.get(key)
        if known is None or known[0] is not value:
            adapted = self.adapt(value, name)
            self.lookups.append((namespace, name, adapted.pattern))
            known = self._read[key] = value, adapted.value
        if value is EMPTY:
            raise KeyError(name)
        return known[1]

    def read_module(self, module: ModuleType) -> Any:
        return self.read(sys.modules, module.__name__) if sys.modules.get(module.__name__) is module else module

    def read_unguarded(self, module: ModuleType, name: str) -> Any:
        """The stand-in for an attribute that no lookup would find again."""
        self.cannot_repeat(f"it reads `{module.__name__}.{name}`, which is computed on demand")
        value = getattr(module, name)
        return self.adapt(value, name).value if self._is_active and not name.endswith("__") else value

    def hold(self, value: object, name: str) -> Any:
        """The stand-in for an object that later calls will use too, whatever may have become of it."""
        adapted = self.adapt(value, name)
        self.lookups.append((value, None, adapted.pattern))
        return adapted.value

    def unwrapped(self, value: Any) -> Any:
        """The original of a stand-in for anything but data."""
        return value if isinstance(value, LazyArray | list | dict) else self.originals.get(id(value), value)

    def adapt(self, value: Any, name: str) -> Adapted:
        """`name` is what the user calls it, for reports."""
        if value is EMPTY:
            return Adapted(value, patterns.ABSENT)
        if id(value) in self.registers:
            return Adapted(self._stand_ins[id(value)], patterns.register(self.registers[id(value)]))
        kind = kind_of(value, self.survey.home)
        if kind is Kind.VALUE:
            return Adapted(value, patterns.equal(value))
        if kind in (Kind.JITTED, Kind.COMPOUND) and self.survey.named_in(getattr(value, "__dict__", {})):
            self.cannot_repeat(f"it may read an attribute of `{name}`")
        if kind is Kind.OBJECT:
            return self._object(value, name)
        if self.survey.must_stay_itself(value, kind) or id(value) in self.originals:
            if kind is Kind.CONTAINER:
                self.survey.watch(value)
            return self._unknown(value, f"other code may use `{name}` during the call")
        match kind:
            case Kind.ARRAY:
                return self._array(value, name)
            case Kind.TUPLE:
                return self._tuple(value, name)
            case Kind.CONTAINER:
                return self._container(value, name)
            case Kind.COMPOUND:
                return self._compound(value, name)
            case Kind.FUNCTION:
                return self._function(value)
            case Kind.JITTED:
                return self._replaced(value, lambda: Redirected(value, functools.partial(self._call_jitted, value)))
            case Kind.MODULE:
                return self._replaced(value, lambda: module_stand_in(self, value))
            case Kind.PURE if value is type:
                return self._replaced(value, lambda: Type)
            case Kind.PURE if value is np.r_ or value is np.c_:
                get = functools.partial(self._call_in_trace, type(value).__getitem__, value)
                return self._replaced(value, lambda: Subscripted(get))
            case Kind.PURE:
                return self._redirected(value) if _needs_redirecting(value) else Adapted(value, patterns.same(value))
            case Kind.NUMERICAL | Kind.FOREIGN:
                recognise(value)
                if not _has_lowering(value):
                    self.cannot_repeat(f"it calls {describe(value)}, which is not known to be pure")
                return self._redirected(value)
        return self._unknown(value, _has_state(value, name))

    def _unknown(self, value: object, reason: str) -> Adapted:
        self.cannot_repeat(reason)
        return Adapted(value, patterns.same(value))

    def _pair(self, real: object, substitute: object) -> None:
        self._alive += real, substitute
        self._stand_ins[id(real)] = substitute
        if substitute is not real:
            self.originals[id(substitute)] = real

    def _register(self, real: object, substitute: object) -> None:
        self.registers[id(real)] = len(self.registers)
        self._pair(real, substitute)

    def _replaced(self, value: object, make: Callable[[], object]) -> Adapted:
        if id(value) not in self._stand_ins:
            self._pair(value, make())
        return Adapted(self._stand_ins[id(value)], patterns.same(value))

    def _redirected(self, function: Callable[..., Any]) -> Adapted:
        return self._replaced(function, lambda: Redirected(function, functools.partial(self._call_in_trace, function)))

    def _array(self, value: Array, name: str) -> Adapted:
        array = np.asarray(value) if isinstance(value, LazyArray) else value
        array = self._private(array) if self._private else array
        lazy = self._wrap(array, exposed=self.survey.exposes(array))
        if isinstance(value, LazyArray) or not isinstance(lazy, LazyArray):
            self.cannot_repeat(f"`{name}` is not an array of numbers")
        elif array.dtype.names:
            self.cannot_repeat(f"`{name}` has fields, which can be renamed in place")
        self.array_registers[id(array)] = len(self.registers)
        self._register(value, lazy)
        return Adapted(lazy, patterns.array(array))

    def _adapt_all(self, values: list[Any], name: str) -> tuple[list[Any], list[Pattern]]:
        adapted = [self.adapt(value, name) for value in values]
        return [item.value for item in adapted], [item.pattern for item in adapted]

    def _tuple(self, value: tuple[Any, ...], name: str) -> Adapted:
        if type(value) is not tuple and not is_plain_record(type(value)):
            self.cannot_repeat(f"`{name}` is a namedtuple with methods")
        items, parts = self._adapt_all(list(value), name)
        copy = rebuilt(value, items)
        self._pair(value, copy)
        return Adapted(copy, patterns.container(type(value), parts))

    def _container(self, value: list[Any] | dict[Any, Any], name: str) -> Adapted:
        """The function gets a copy if any item has a stand-in. It is made first, since an item may lead back to it."""
        copy, before = type(value)(), items_of(value)
        self._register(value, copy)
        items, parts = self._adapt_all(before, name)
        apply_changes(copy, [], items)
        given = value if are_identical(before, items) else copy
        self._pair(value, given)
        self.lent.append(Lent(value, given, items))
        return Adapted(given, patterns.container(type(value), parts))

    def _object(self, value: Any, name: str) -> Adapted:
        """A plain object's stand-in is another instance. Its `__dict__` has stand-ins, also for the class's methods."""
        adapted = self._unknown(value, _has_state(value, name))
        if self.survey.must_stay_itself(value, Kind.OBJECT):
            return adapted
        twin = object.__new__(type(value))
        self._register(value, twin)
        wanted = {key: vars(value)[key] for key in self.survey.named_in(vars(value))}
        for key, member in self.survey.shadowed(value).items():
            is_method = not isinstance(member, staticmethod | np.ndarray)
            wanted[key] = MethodType(member, value) if is_method else getattr(value, key)
        wrap, self._wrap = self._wrap, self.trace.capture
        items = {key: self.adapt(item, key).value for key, item in wanted.items()}
        self._wrap = wrap
        if are_identical(items_of(items), items_of(wanted)):
            self._pair(value, value)
            return adapted
        vars(twin).update(vars(value), **items)
        self._twins.append((value, twin))
        self.lent.append(Lent(vars(value), vars(twin), items_of(vars(twin))))
        return adapted._replace(value=twin)

    def _compound(self, value: Any, name: str) -> Adapted:
        kind = type(value)
        before = [getattr(value, field) for field in FIELDS[kind]]
        items, parts = self._adapt_all(before, name)
        if not are_identical(before, items):
            copy = kind(*items) if kind in (slice, MethodType) else kind(items[0], *items[1], **items[2])
            self._pair(value, copy)
            value = copy
        return Adapted(value, patterns.fields(kind, FIELDS[kind], parts))

    def _function(self, function: FunctionType) -> Adapted:
        code, name = function.__code__, function.__name__
        if obstacle := mentions(code).obstacle:
            return self._unknown(function, f"`{name}` {obstacle}")
        cells = function.__closure__ or ()
        space = function.__globals__
        space = space.real if type(space) is Globals else space
        clone = FunctionType(code, Globals(self, space), name, None, tuple(map(self._cell_for, cells)))
        clone.__qualname__, clone.__doc__ = function.__qualname__, function.__doc__
        self._register(function, clone)

        parts = []
        for field in ("__defaults__", "__kwdefaults__", "__dict__"):
            real = getattr(function, field)
            adapted = self.adapt(real or EMPTY, f"{name}.{field}")
            if real is not None:
                setattr(clone, field, adapted.value if real else real)
            if not real and type(real) is dict:
                self.lent.append(Lent(real, real, []))
            parts.append(adapted.pattern)
        for variable, real, cell in zip(code.co_freevars, cells, clone.__closure__ or (), strict=True):
            adapted = self.adapt(contents(real), variable)
            if cell is not real:
                cell.cell_contents = adapted.value
            parts.append(adapted.pattern)
        return Adapted(clone, patterns.function(function, parts))

    def _cell_for(self, real: CellType) -> CellType:
        """Unknown code may rebind a cell during the call, so then only code gets a cell of its own."""
        value = contents(real)
        is_code = callable(value) or isinstance(value, ModuleType)
        if value is EMPTY or (self.survey.is_open and not is_code):
            return real
        return self._cells.setdefault(id(real), (real, CellType(value)))[1]

    def _call_in_trace(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not self._is_active:
            return function(*args, **kwargs)
        return self.trace.call(function, *args, **kwargs)

    def _call_jitted(self, jitted: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not self._is_active:
            return jitted(*args, **kwargs)
        return jitted.call_inline(self.read(vars(jitted), "__wrapped__"), args, kwargs)


def _has_state(value: object, name: str) -> str:
    what = f"`{name}`" if callable(value) else f"`{name}`, {describe(value)}"
    return f"it uses {what}, which may have state or effects"


def _has_lowering(function: object) -> bool:
    return isinstance(function, Hashable) and function in LOWERINGS


def _needs_redirecting(value: object) -> bool:
    """NumPy's own protocols miss `np.zeros(shape)`, `np.asarray(lazy)` and `np.take(table, lazy)`."""
    is_function = isinstance(value, FunctionType | BuiltinFunctionType) and package_of(value) == "numpy"
    return isinstance(value, ArrayFunction) or (is_function and _has_lowering(value))
