"""Stand-ins for the closures, cells, bound methods and generators that a traced function makes.

Python's own objects of these kinds cannot hold stand-ins, or would run code with no trace. Each has a `recipe`: the
call that makes the real object, when other code needs one.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from lanewise.array.registry import Method
from lanewise.array.stand_in import Held, Private
from lanewise.capture.procedure import Definition
from lanewise.capture.world import World
from lanewise.tape import ABSENT


@dataclass(eq=False, slots=True)
class Cell(Private):
    """A variable of the function's that its closures share."""

    value: object = ABSENT

    def recipe(self) -> tuple[object, ...]:
        return (CellType,)

    def aftermath(self, real: object) -> tuple[object, ...]:
        return () if self.value is ABSENT else (setattr, real, "cell_contents", self.value)


@dataclass(eq=False, slots=True)
class OutsideCell(Private):
    """A cell in the closure of a real function."""

    function: Held
    position: int

    def recipe(self) -> tuple[object, ...]:
        return _cell_of, self.function, self.position


def _cell_of(function: FunctionType, position: int) -> CellType:
    assert function.__closure__ is not None
    return function.__closure__[position]


@dataclass(eq=False, slots=True)
class Own(Private):
    """A stand-in that knows its recording. It hashes as the real object, which other code may give back as a key."""

    world: World

    def __hash__(self) -> int:
        return hash(self.world.outside(self))


@dataclass(eq=False, slots=True)
class Callee(Own):
    """A stand-in that can be called, also by Python's own code, as `list.sort` calls its key."""

    def __call__(self, *args: object, **kwargs: object) -> object:
        return self.world.call(self, *args, **kwargs)


@dataclass(eq=False, slots=True)
class Closure(Callee):
    """A function that is ready to be inlined: its code, globals, cells and defaults."""

    definition: Definition
    namespace: dict[str, object]
    cells: tuple[object, ...]
    defaults: tuple[object, ...] = ()
    keyword_defaults: Mapping[str, object] | None = None
    annotator: Closure | None = None
    """Gives a function with the same annotations. They are evaluated only if other code gets to see them."""

    @property
    def name(self) -> str:
        return self.definition.code.co_name

    def recipe(self) -> tuple[object, ...]:
        make = functools.partial(make_function, self.definition.code, self.namespace)
        return make, self.cells, self.defaults, self.keyword_defaults or None

    def aftermath(self, real: object) -> tuple[object, ...]:
        return () if self.annotator is None else (_annotate, real, self.annotator)


def _annotate(function: FunctionType, annotator: Callable[[], FunctionType]) -> None:
    name = "__annotate__" if sys.version_info >= (3, 14) else "__annotations__"
    setattr(function, name, getattr(annotator(), name))


def make_function(
    code: CodeType,
    namespace: dict[str, object],
    cells: tuple[CellType, ...],
    defaults: tuple[object, ...] = (),
    keyword_defaults: dict[str, object] | None = None,
) -> FunctionType:
    function = FunctionType(code, namespace, None, defaults or None, cells or None)
    function.__kwdefaults__ = keyword_defaults
    return function


@dataclass(eq=False, slots=True)
class Bound(Callee):
    """A bound method."""

    function: object
    owner: object
    name: str | None = None
    """The attribute of the owner that gives it, if one does."""

    __hash__ = Own.__hash__

    def __eq__(self, other: object) -> bool:
        """Compares the real methods, since each reading of a method gives another object."""
        return bool(self.world.operate("eq", self, other)) if type(other) is Bound else NotImplemented

    def recipe(self) -> tuple[object, ...]:
        if type(self.function) is Method:
            return getattr, self.owner, self.name
        return MethodType if self.name is None else Method("__get__"), self.function, self.owner


@dataclass(eq=False, slots=True)
class Partial(Callee):
    """A `functools.partial`."""

    function: object
    args: tuple[object, ...]
    keywords: dict[str, object]

    def recipe(self) -> tuple[object, ...]:
        return _partial, self.function, self.args, tuple(self.keywords.items())


def is_placeholder(value: object) -> bool:
    """Whether it is `functools.Placeholder`, of Python 3.14."""
    return hasattr(functools, "Placeholder") and value.__class__ is type(functools.Placeholder)


def _partial(
    function: Callable[..., object], args: tuple[object, ...], keywords: tuple[tuple[str, object], ...]
) -> object:
    return functools.partial(function, *args, **dict(keywords))


@dataclass(eq=False, slots=True)
class Super(Private):
    """The result of `super(kind, owner)`."""

    kind: type
    owner: object

    def recipe(self) -> tuple[object, ...]:
        return super, self.kind, self.owner


@dataclass(eq=False, slots=True)
class LazyIterable(Own):
    """`function(operand)`, a dict's view or a generator. It is not made for as long as it is only iterated over."""

    function: Callable[[Any], Any]
    operand: object

    def __iter__(self) -> Iterator[object]:
        return self.world.iterate(self)

    def __bool__(self) -> bool:
        return type(self.operand) is not dict or bool(self.world.boundary.current(self.operand))

    def recipe(self) -> tuple[object, ...]:
        return _apply, self.function, self.operand


def _apply(function: Callable[[object], object], operand: object) -> object:
    return function(operand)
