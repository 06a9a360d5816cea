"""The stand-in for a table whose numbers may not have been computed yet, and what is known of a library."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from lanewise.array.boundary import Origin
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import mapped
from lanewise.array.registry import Method, Unsupported
from lanewise.capture.extensions import Postponed
from lanewise.capture.world import Outside, World
from lanewise.interop.tables.labels import Form, Irregular, Label, Labels, Test
from lanewise.ir import Array
from lanewise.tape import Operand, Register

if TYPE_CHECKING:
    from lanewise.interop.tables.sharing import Family

DTYPES = frozenset(map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()))  # noqa: SIM905

Parts: TypeAlias = tuple[Form, Sequence[Any], Sequence[Any]]
"""A form, labels and arrays. The form's first item is the class."""
Rule: TypeAlias = Callable[..., object]


class Rules(dict[object, Rule]):
    """A library's rules, by the function or method that each stands for."""

    def register(self, *keys: object) -> Callable[[Rule], Rule]:
        """A decorator. A string stands for the method of that name."""

        def decorate(body: Rule) -> Rule:
            self.update({Method(key) if type(key) is str else key: body for key in keys})
            return body

        return decorate


@dataclass(frozen=True, eq=False)
class Library:
    """All that the extension knows of pandas, or of xarray."""

    kinds: Collection[type]
    """The classes of its tables."""
    take_apart: Callable[[Any], Parts]
    """Gives a real table's parts, or raises `Irregular`."""
    put_together: Callable[[Form, Sequence[Any], Sequence[Any]], object]
    are_equal: Test
    """Compares two names, or the values of two attributes."""
    options: Callable[[], object]
    """Reads the settings that can change a result."""
    operation: Callable[..., Any]
    """Its subclass of `Operation`."""
    rules: Mapping[object, Rule]
    """By method, function or operator; `np.ufunc` stands for all other ufuncs. Each takes an `Operation` first."""
    idioms: Mapping[object, Rule]
    """Rules for calls that are made of other calls. Each takes the world first, and may give `NotImplemented`."""
    properties: Mapping[str, Callable[[Table], object]]
    """The attributes that a stand-in can answer itself. Each may give `NotImplemented`."""
    views: Collection[str]
    """The attributes and methods that change nothing and run no code of the user's."""
    indexers: Collection[type]
    """The classes that are only there to be indexed, such as that of `.iloc`."""
    is_declined: Callable[[World, object, Sequence[Any]], bool] = lambda *_: False
    """A quick test of whether the rule for a key would decline these operands. It may miss some."""
    ignores_copy: bool = False
    """Whether NumPy gets a table's own memory even if it asks for a copy."""
    lost_write: Callable[[World, str | None], tuple[str, type[Warning]] | None] = lambda *_: None
    """The warning for a store to a table that nothing keeps, or for that method with `inplace=True`."""
    share: Callable[..., None] | None = None
    """Under copy-on-write, lets the real tables of a `Family` share memory."""


@dataclass(slots=True)
class Owner:
    """Who else has a table's memory."""

    real: Operand = None
    """The real table, if there is one."""
    is_viewed: bool = False
    """Whether the function has taken an array on that memory, as `.values` does."""


def _compared(name: str) -> Callable[[Table, object], Any]:
    return lambda self, other: self._operate(name, other)


class Table(Postponed):
    """A table as a form and lazy arrays. Its special methods are for Python's own containers and statements."""

    def __init__(
        self, world: World, library: Library, form: Form, arrays: Sequence[Any], owner: Owner | None = None
    ) -> None:
        self.world, self.library, self.form, self.arrays = world, library, form, tuple(arrays)
        self.owner = owner or Owner()
        self.family: Family | None = None

    @property
    def is_real(self) -> bool:
        """Whether it only shows a rule what a real table holds. The function never gets such a stand-in."""
        return self.owner.real is not None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        kind: type = self.form[0]
        return kind

    def recipe(self) -> tuple[object, ...]:
        make, sources = self.maker()
        if (follower := self.world.trace.memory.follower) is not None:
            follower.has_lent |= any(map(follower.is_active, self.arrays))
        return make, *self.arrays, *sources

    def aftermath(self, real: object) -> tuple[object, ...]:
        if type(real) is Outside and self.owner.is_viewed:
            owner_of(real).is_viewed = True
        return () if self.family is None else self.family.sharing_call(self, real)

    def maker(self) -> tuple[Callable[..., Any], list[Operand]]:
        """A function of real arrays and then of these operands, which gives the real table."""
        sources: dict[int, Operand] = {}
        places: list[tuple[int, int]] = []

        def position(label: object) -> object:
            if type(label) is not Label:
                return label
            sources.setdefault(id(label.source), label.source)
            places.append((len(self.arrays) + list(sources).index(id(label.source)), label.position))
            return len(places) - 1

        form = mapped(position, self.form)
        return functools.partial(_make, self.library.put_together, form, places, len(self.arrays)), [*sources.values()]

    def read(self, label: Label | None, path: str, change: Callable[[Any], object] | None = None) -> object:
        """A label's value, after `change` if there is one, as the traced function gets it."""
        if label is None:
            return None
        tape = self.world.tape
        value = tape.call(operator.getitem, label.source, label.position)
        origin = Origin(f"a {self.__class__.__name__}{path}", is_derived=True)
        return self.world.boundary.take(value if change is None else tape.call(change, value), origin)

    def _operate(self, name: str, *others: object) -> Any:
        if self.world.trace.inner is not None:
            raise Unsupported(f"a `{self.__class__.__name__}` has a meaning of its own")
        return self.world.operate(name, self, *others)

    def __bool__(self) -> bool:
        return bool(self._operate("truth"))

    def __iter__(self) -> Iterator[object]:
        return self.world.iterate(self)

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_compared, ("eq", "ne", "lt", "le", "gt", "ge"))
    __hash__ = Postponed.__hash__


def of_array(name: str) -> Callable[[Table], object]:
    """A property that the table takes from its array, such as `shape`."""
    return lambda table: table.world.attribute(table.arrays[0], name)


def only_of(kind: type, get: Callable[[Table], object]) -> Callable[[Table], object]:
    """A property that only one class of tables has."""
    return lambda table: get(table) if table.__class__ is kind else NotImplemented


def _make(put_together: Rule, form: Form, places: list[tuple[int, int]], count: int, *operands: Any) -> object:
    return put_together(form, [operands[source][position] for source, position in places], operands[:count])


def parts_of(take_apart: Callable[[Any], Parts], table: object) -> Parts | tuple[None]:
    """The step that takes a table apart. An irregular one has the form None."""
    try:
        return take_apart(table)
    except Irregular:
        return (None,)


def form_in(parts: Register, labels: Labels) -> Form | None:
    """Guards the form in a result of `parts_of`, and gives it with its labels."""
    tape = labels.tape
    form = tape.equal(tape.call(operator.getitem, parts, 0))
    return None if form is None else labels.within(form, tape.call(operator.getitem, parts, 1))


def contents(world: World, library: Library, labels: Labels, real: Outside) -> Table | None:
    """What a real table holds now, or None if it is irregular. It is taken apart again after each effect."""
    moment, seen = (world.boundary.era, world.effects), _seen_of(real)
    if seen.moment != moment:
        seen.moment, seen.table = moment, _taken_apart(world, library, labels, real)
    return seen.table


def owner_of(real: Outside) -> Owner:
    return _seen_of(real).owner


@dataclass(slots=True)
class _Seen:
    """What is known of a real table: its contents, and when it had them."""

    owner: Owner
    moment: tuple[int, int] | None = None
    table: Table | None = None


def _seen_of(real: Outside) -> _Seen:
    real._seen = seen = real._seen or _Seen(Owner(real._register))
    return seen


def _taken_apart(world: World, library: Library, labels: Labels, real: Outside) -> Table | None:
    tape = world.tape
    parts = tape.call(parts_of, library.take_apart, real._register)
    if (form := form_in(parts, labels)) is None:
        return None
    arrays, origin = tape.call(operator.getitem, parts, 2), Origin(f"{real._name}.values", real._is_derived)
    count = tape.equal(tape.call(len, arrays))
    lazies = [world.boundary.take(tape.call(operator.getitem, arrays, k), origin) for k in range(count)]
    return Table(world, library, form, lazies, owner_of(real)) if {*map(type, lazies)} == {LazyArray} else None


def checked(array: object) -> Array:
    """The array, if it can be a table's. Empty tables have rules of their own, so they are irregular too."""
    if type(array) is not np.ndarray or array.dtype not in DTYPES or not array.size:
        raise Irregular
    return array
