"""Routes each operation on a table: to a rule that fuses it, to a step that only reads, or to the library itself."""

from __future__ import annotations

import functools
import inspect
import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.array.device import Host
from lanewise.array.dispatch import Manner
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.list_parameters import Reading
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Method, Unsupported
from lanewise.array.stand_in import Symbol
from lanewise.capture.operands import for_numpy
from lanewise.capture.values import Bound
from lanewise.capture.world import Outside, World
from lanewise.interop.tables.labels import Irregular, Labels
from lanewise.interop.tables.libraries import OLDEST, Chained, is_table, library_in, library_of
from lanewise.interop.tables.operation import Trivial, is_number, require
from lanewise.interop.tables.steps import look, set_column
from lanewise.interop.tables.table import DTYPES, Library, Table, contents, owner_of
from lanewise.runtime._native import class_member
from lanewise.tape import ABSENT, value_of

LEAST_COMPUTED = 64
"""A table with fewer rows is left to its library if its length may depend on data: 0 and 1 would each need a trace."""

_ON_SEQUENCES = (np.select, np.stack, np.column_stack)
_CONVERTING = (np.where, np.interp, np.digitize, np.average, np.dot, np.nan_to_num, np.asarray, np.array)
_CONVERTING += (np.nansum, np.nanmean, np.nanvar, np.nanstd, *_ON_SEQUENCES)  # type: ignore[assignment]
_CONVERTING_IDS = frozenset(map(id, _CONVERTING))
"""NumPy's functions that begin by making arrays of their operands, and drop the labels."""
_REFUSALS = (Unsupported, Irregular, TypeError, ValueError, OverflowError)
"""What a rule raises to decline. The library then makes the call, and raises its own error if there is one."""


def _chain(first: str, second: str, count: int, /, *args: object, **kwargs: object) -> object:
    """Calls method `first` with `count` of the arguments, and method `second` of its result with the rest."""
    return Method(second)(Method(first)(*args[:count]), *args[count:], **kwargs)


class Tables:
    """The `capture.extensions.Extension` for tables. One serves a single recording."""

    def __init__(self) -> None:
        self._labels: dict[Library, Labels] = {}
        self._eras: dict[Library, int] = {}
        """For each library, the boundary's era in which its options were last guarded."""
        self._is_picking = False
        """Whether the item or attribute that was read last came from a table."""

    def before_write(self, world: World, target: object, method: str | None) -> None:
        """Gives pandas's warning for `frame["a"][mask] = 0`.

        pandas finds that case by counting references, and a tape has one of its own.
        """
        library = library_of(target) if self._is_picking and is_table(target) else None
        if library is not None and (warning := library.lost_write(world, method)) is not None:
            world.trace.step(warnings.warn, warning, {}, Manner.REPORT)

    def attribute(self, world: World, holder: Any, name: str) -> object:
        library = library_of(holder := world.current(holder))
        self._is_picking = library is not None
        if library is None or not _can_fuse(world):
            return NotImplemented
        method, kind = Method(name), holder.__class__
        if type(holder) is Chained:
            return Bound(world, method, holder, name) if (holder.name, name) in library.rules else NotImplemented
        if kind not in library.kinds or name.startswith("_"):
            return NotImplemented
        member = world.tape.same(world.tape.call(class_member, kind, name))
        if type(member) is FunctionType:
            is_known = method in library.rules or method in library.idioms or name in library.views
            is_original = member.__module__.partition(".")[0] in OLDEST
            return Bound(world, method, holder, name) if is_known and is_original else NotImplemented
        if name == "values":
            holder = _viewed(world, holder)
        if type(holder) is Table:
            return library.properties[name](holder) if name in library.properties else NotImplemented
        is_view = member is ABSENT or name in library.views
        return look(world, f".{name}", getattr, holder, (name,), {}) if is_view else NotImplemented

    def operate(self, world: World, name: str, operands: tuple[Any, ...]) -> object:
        self._is_picking = name == "getitem" and library_of(operands[0]) is not None
        if not any(map(library_of, operands)) or name == "is_":
            return NotImplemented
        if not _can_fuse(world):
            return _hand_over(world, operands)
        operands = tuple(map(world.current, operands))
        function, (first, *rest) = getattr(operator, name if name == "truth" else f"__{name}__"), operands
        result: object = NotImplemented
        if type(first) is Outside and name == "getitem" and library_of(first):
            result = look(world, f"[{rest[0]!r}]" if type(rest[0]) is str else "[...]", function, first, rest, {})
        elif type(first) is Outside and name == "setitem" and _is_column(first, *rest):
            set_column(world, first, *rest)
            result = None
        elif name in ("getitem", "setitem", "delitem", "contains") and not is_table(first):
            return NotImplemented  # a container keeps or finds it
        elif library := next(filter(None, map(library_of, operands)), None):
            result = self._by_rule(world, library, function, function, operands, {})
        return _hand_over(world, operands) if result is NotImplemented else result

    def call(self, world: World, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, object]) -> object:
        if id(function) in _CONVERTING_IDS:
            return self._converted(world, function, args, kwargs)
        if function is np.piecewise:  # its lowering takes any object
            return _hand_over(world, [*leaves(args)])
        if type(function) is type and (library := library_in(function)) and function in library.idioms:
            return library.idioms[function](world, *args, **kwargs) if _can_fuse(world) else NotImplemented
        if (library := next(filter(None, map(library_of, args)), None)) is None or not _can_fuse(world):
            return NotImplemented
        args = tuple(map(world.current, args))
        if type(function) is Method:
            return self._method(world, function, args, kwargs)
        if type(function) is Outside and function._kind is FunctionType:
            if not world.tape.note(lambda: value_of(function._register) in library.rules):
                return NotImplemented
            function = world.tape.same(function._register)
        if not isinstance(function, _FUNCTIONS) or type(function) is Outside:
            return NotImplemented
        if (function is len or function is float) and len(args) == 1 and not kwargs and is_table(args[0]):
            return _measured(world, library, function, args[0])
        key = np.ufunc if type(function) is np.ufunc and function not in library.rules else function
        return self._by_rule(world, library, key, function, args, kwargs)

    def _method(self, world: World, method: Method, args: tuple[Any, ...], kwargs: Mapping[str, object]) -> object:
        owner, *rest = args
        if (library := library_of(owner)) is None:
            return NotImplemented
        if method.name == "to_numpy" and kwargs.get("copy") is not True:
            args = (owner := _viewed(world, owner), *rest)
        result: object = NotImplemented
        member = None if type(owner) is Chained else getattr(owner.__class__, method.name)
        if type(owner) is Chained:
            function = functools.partial(_chain, owner.name, method.name, len(owner.operands))
            operands = (*owner.operands, *rest)
            result = self._by_rule(world, library, (owner.name, method.name), function, operands, kwargs)
        elif type(owner) is Outside and method.name in library.views:
            result = look(world, f".{method.name}()", member, owner, rest, kwargs)
        elif method in library.idioms:
            result = library.idioms[method](world, *args, **kwargs)
        elif (result := self._by_rule(world, library, method, method, args, kwargs)) is Chained:
            result = Chained(world, library, method.name, args)
        if result is not NotImplemented:
            return result
        return world.unknown(member or method, args, kwargs, "Lanewise has no kernel for it with these operands")

    def _by_rule(
        self,
        world: World,
        library: Library,
        key: object,
        function: Callable[..., object],
        args: Sequence[Any],
        kwargs: Mapping[str, object],
    ) -> object:
        """Does the call by the library's rule for `key`. Gives `NotImplemented` if there is none, or it declines."""
        if (rule := library.rules.get(key)) is None or library.is_declined(world, key, args):
            return NotImplemented
        try:
            inspect.signature(rule).bind(None, *args, **kwargs)  # first, so that a replay takes nothing apart in vain
            require(self._is_worth_it(world, args), "the tables are short")
            take = functools.partial(self._taken, world, library)
            taken, named = mapped(take, for_numpy(world, (args, kwargs), Reading.LIST))
            self._guard_options(world, library)
            operation = library.operation(world, library, self._labels_of(world, library), function, taken, named)
            return rule(operation, *taken, **named)
        except _REFUSALS as refusal:
            is_trivial = isinstance(refusal, Trivial)
        return look(world, "", function, args[0], args[1:], kwargs) if is_trivial else NotImplemented

    def _is_worth_it(self, world: World, args: Sequence[Any]) -> bool:
        """False if floating-point errors are watched, or if all the tables are short and of unsteady length."""
        tables: list[Any] = [each for each in map(world.current, args) if is_table(each)]
        is_steady = any(type(each) is Table or each._origin.lengths is None for each in tables)
        return not world.trace.are_errors_watched() and (
            is_steady or any(world.tape.ask(_is_long, x._register) for x in tables)
        )

    def _guard_options(self, world: World, library: Library) -> None:
        if self._eras.get(library) != world.boundary.era:
            self._eras[library] = world.boundary.era
            world.tape.equal(world.tape.call(library.options))

    def _labels_of(self, world: World, library: Library) -> Labels:
        return self._labels.setdefault(library, Labels(world.tape, library.are_equal))

    def _taken(self, world: World, library: Library, value: Any) -> object:
        """An operand as rules get it, with a real table taken apart. Raises `Unsupported` if no rule takes its kind."""
        value = world.current(value)
        if isinstance(value, LazyArray):
            value = world.trace.current_form(value.settled())
        if type(value) is Outside and value._kind in library.kinds:
            value = contents(world, library, self._labels_of(world, library), value)
            require(value is not None, "it is not a table of NumPy's numbers")
        kind = type(value)
        is_array = kind in (LazyArray, LazyScalar) and value.dtype in DTYPES
        is_option = value is None or value is ... or kind in (type, str) or issubclass(kind, np.dtype)
        is_text = kind is Symbol and value._kind is str
        if not (is_array or is_option or is_text or is_number(value) or (kind is Table and value.library is library)):
            raise Unsupported("an operand has a meaning of its own")
        return value

    def _converted(self, world: World, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, object]) -> object:
        """Calls one of NumPy's converting functions on the tables' lazy arrays."""
        if not any(map(is_table, leaves((args, kwargs)))) or not _can_fuse(world) or not args:
            return NotImplemented
        if function is np.asarray and is_table(world.current(args[0])):
            args = _viewed(world, world.current(args[0])), *args[1:]
        if type(first := world.current(args[0])) is Outside and function in (np.asarray, np.array) and is_table(first):
            return look(world, ".values", function, first, args[1:], kwargs)
        if "out" in kwargs or "copy" in kwargs or len(args) > 3 or (function in _ON_SEQUENCES and is_table(first)):
            return NotImplemented
        if function is np.nan_to_num and len(args) > 1:  # it may write to its operand
            return NotImplemented
        try:
            args, kwargs = mapped(functools.partial(self._values, world, function), (args, kwargs))
        except Unsupported:
            return NotImplemented
        return world.call(function, *args, **kwargs)

    def _values(self, world: World, function: object, value: object) -> object:
        """A table's lazy array, or any other value as it is."""
        if (library := library_of(value := world.current(value))) is None:
            return value
        require(not (library.ignores_copy and function in (np.array, np.nan_to_num)), "it would share the memory")
        table: Any = self._taken(world, library, value) if self._is_worth_it(world, [value]) else None
        if table is None or (values := library.properties["values"](table)) is NotImplemented:
            raise Unsupported("it gives no lazy array")
        return values


_FUNCTIONS = (FunctionType, type(len), type(np.sum), np.ufunc, type)


def _can_fuse(world: World) -> bool:
    """Whether this trace fuses tables at all.

    Under `grad`, once other code has an active value, a real table might hold it and would lose its derivative.
    """
    device, follower = world.trace.memory.device, world.trace.memory.follower
    return type(device) is Host and not world.trace.only_collects and not (follower and follower.is_exposed())


def _viewed(world: World, table: Any) -> Any:
    """Notes that the function takes an array on a table's memory, and gives what stands for the table from now on."""
    if type(table) is Table and table.family is not None and table.family.make_real():
        table = world.current(table)
    (table.owner if type(table) is Table else owner_of(table)).is_viewed = True
    return table


def _is_long(table: Any) -> bool:
    sizes = table.sizes.values() if hasattr(type(table), "sizes") else table.shape[:1]
    return bool(max(sizes, default=0) >= LEAST_COMPUTED)


def _is_column(holder: Outside, name: object, value: object) -> bool:
    """Whether `holder[name] = value` sets a column of a DataFrame, or a variable of a Dataset."""
    is_value = is_table(value) or type(value) is LazyArray or is_number(value)
    return is_table(holder) and hasattr(holder._kind, "assign") and name.__class__ is str and is_value


def _measured(world: World, library: Library, function: Callable[..., object], table: Any) -> object:
    """`len(table)` or `float(table)`."""
    if type(table) is Outside:
        return look(world, ".length", len, table, (), {}) if function is len else NotImplemented
    values = library.properties["values"](table)
    is_usual = isinstance(values, LazyArray) and (values.ndim > 0) == (function is len)
    return world.call(function, values) if is_usual else NotImplemented


def _hand_over(world: World, values: Sequence[object]) -> object:
    """Makes real tables of the stand-ins among the values, and gives `NotImplemented`, so the library is called."""
    if postponed := [each for each in map(world.current, values) if type(each) in (Table, Chained)]:
        world.trace.reals(postponed, shares=True)
    return NotImplemented
