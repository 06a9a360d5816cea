"""The state of one recording, and the stand-in for an object from outside."""

from __future__ import annotations

import abc
import enum
import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType, NoneType
from typing import Any, NoReturn, Protocol

import numpy as np

from lanewise.array import callees
from lanewise.array.boundary import Origin
from lanewise.array.dispatch import Dispatch, Manner
from lanewise.array.new_classes import Unguarded
from lanewise.array.stand_in import Held, Private
from lanewise.capture import callers
from lanewise.capture.exceptions import Exceptions
from lanewise.capture.ownership import NUMERICAL_PACKAGES, package_of
from lanewise.ops import Operator
from lanewise.runtime._native import Dispatcher, class_member
from lanewise.tape import ABSENT, Operand, Register

INDEXED = (np.r_, np.c_, np.s_, np.index_exp, np.mgrid, np.ogrid)
"""NumPy's objects that are used by indexing them."""


class Traced:
    """A function that exists only in a trace. `record` takes the world, what it `wraps`, and the arguments."""

    def __init__(self, record: Callable[..., object], name: str, wraps: Callable[..., object] | None = None) -> None:
        self._record, self._wraps = record, wraps
        self.__name__ = self.__qualname__ = name
        if wraps is not None:
            self.__wrapped__ = wraps

    def __call__(self, /, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(f"{self.__name__} runs only as compiled code, and has no form that NumPy could run")

    def _call_within(self, world: World, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
        leading = [] if self._wraps is None else [world.hold(self._wraps, self.__name__)]
        return self._record(world, *leading, *args, **kwargs)


TUPLE_FIELD = type(vars(Origin)["path"])
"""Of a named tuple."""
_DESCRIPTORS = (
    TUPLE_FIELD,
    property,
    staticmethod,
    classmethod,
    type(list.append),
    type(list.__add__),
    type(vars(dict)["fromkeys"]),
)
_CONSTANTS: tuple[type, ...] = (
    ModuleType,
    type,
    type(np.sum),
    Operator,
    Dispatcher,
    Traced,
    enum.Enum,
    np.finfo,
    np.iinfo,
    *_DESCRIPTORS,
)
_CONSTANTS += (*map(type, (*INDEXED, np._NoValue, type.__dict__["__name__"], slice.start)),)


class Rehearsal(Protocol):
    """For a call that must change nothing."""

    is_repeated: bool

    def copy(self, value: object) -> object:
        """What to use in place of a value that is found in a namespace."""

    def isolate_globals(self, namespace: dict[str, object], code: CodeType) -> None:
        """Before code that is not traced runs with these globals."""

    def isolate(self, values: Iterable[object]) -> None:
        """Before code that is not traced is given these values."""

    def keep(self, restore: Callable[[], object]) -> None:
        """Takes what undoes a store to a namespace."""


class World(abc.ABC):
    jit_for: Callable[[Hashable], Callable[..., object]]
    """Gives the jitted function that replays the rounds of a loop. The call sets it."""

    def __init__(self, trace: Dispatch, home: frozenset[str], entry: FrameType, rehearsal: Rehearsal | None) -> None:
        """`entry` is the frame that the jitted function's caller has called."""
        self.trace, self.tape, self.boundary = trace, trace.tape, trace.boundary
        self.home, self.entry, self.rehearsal = home, entry, rehearsal
        self.effort = 0
        """How many operators, calls and rounds have been recorded."""
        self.effects = 0
        self.exceptions = Exceptions(trace)
        self._code: dict[Hashable, object] = {}
        self._code_era = 0
        self.boundary.wrap, trace.iterate, trace.callers = self.wrap, self.iterate, self._callers
        trace.before_unknown = None if rehearsal is None else rehearsal.isolate

    def close(self) -> None:
        """Breaks the circles of references, so that the call's arrays are freed at once."""
        del self.boundary.wrap, self.trace.iterate, self.trace.callers, self.entry
        self.boundary.close()
        self._code.clear()

    @abc.abstractmethod
    def call(self, function: object, /, *args: object, **kwargs: object) -> Any: ...

    @abc.abstractmethod
    def attribute(self, holder: object, name: str) -> Any: ...

    @abc.abstractmethod
    def iterate(self, value: object) -> Iterator[Any]: ...

    @abc.abstractmethod
    def generate(self, closure: Any, items: object) -> Iterator[object]:
        """Starts a generator expression under the trace."""

    @abc.abstractmethod
    def operate(self, name: str, *operands: object) -> Any:
        """The function of that name in `operator`."""

    def before_write(self, target: object, method: str | None) -> object:
        """Tells the extensions, and gives the target back."""
        return target

    def is_too_long(self) -> bool:
        """Whether so much has been recorded that helpers and generators are better left to Python."""
        return False

    # Reads

    def wrap(self, register: Operand, kind: type, origin: Origin) -> object:
        """Code, classes and the like stand for themselves, and are guarded by identity. Other objects are held."""
        if type(register) is Register:
            may_be_code = kind in (FunctionType, BuiltinFunctionType, np.ufunc) or issubclass(kind, np.dtype)
            if (
                kind is object
                or issubclass(kind, _CONSTANTS)
                or (may_be_code and self.tape.note(lambda: _is_constant(register.value)))
            ):
                self.trace.assume(f"which object `{origin.path}` is", id(constant := self.tape.same(register)))
                return constant
        if origin.operands:
            self.boundary.share_all(origin.operands)
        if origin.operands is not None or origin.from_data:
            origin = origin._replace(operands=None, from_data=False)
        return Outside(self, register, kind, origin)

    def hold(self, value: object, name: str) -> object:
        """For an object that every call will use."""
        if isinstance(value, _CONSTANTS) or (
            isinstance(value, FunctionType | BuiltinFunctionType | np.ufunc) and _is_constant(value)
        ):
            return value
        return self.wrap(value if self.rehearsal is None else self.rehearsal.copy(value), type(value), Origin(name))

    def read(self, origin: Origin, function: object, *operands: object) -> Any:
        """A step that runs no other code, reads no array's elements and changes nothing."""
        return self.boundary.take(self.tape.call(function, *self.trace.reals(operands, False)), origin)

    def found(self, key: tuple[Hashable, str], fetch: Callable[[], Register], origin: Origin) -> Any:
        """A value in a namespace. Code, and that a name is absent, are read once for as long as nothing can change."""
        if self._code_era != self.boundary.era:
            self._code, self._code_era = {}, self.boundary.era
        if key in self._code:
            return self._code[key]
        value = self.taken(fetch(), origin)
        if value is ABSENT or (type(value) is Outside and value._kind is FunctionType) or _is_code(value):
            self._code[key] = value
        return value

    def taken(self, register: Register, origin: Origin) -> Any:
        """For a value that is reached by a name, and not from the arguments."""
        if self.rehearsal is not None:
            register.value = self.rehearsal.copy(register.value)
        return self.boundary.take(register, origin)

    def member(self, kind: type, name: str) -> Any:
        """What the class or one of its bases has under that name, or `ABSENT`."""
        if all(base.__flags__ & _IMMUTABLE_TYPE for base in kind.__mro__):
            found = class_member(kind, name)
            if found is ABSENT or type(found) is NoneType or hasattr(type(found), "__get__") or _is_code(found):
                return found
        origin = Origin(f"{kind.__name__}.{name}")
        return self.guarded(self.found((kind, name), lambda: self.tape.call(class_member, kind, name), origin))

    def current(self, value: object) -> object:
        """What stands for the value now. Unknown code may have given an object another class."""
        if isinstance(value, Outside) and value._era != self.boundary.era and value._kind is not Unguarded:
            value._era = self.boundary.era
            if type(value._register) is Register and not value._kind.__flags__ & _IMMUTABLE_TYPE:
                value._kind = self.tape.kind(value._register)
        return self.boundary.current(value)

    def guarded(self, value: object) -> object:
        """For what must know the class of a value after all, or a class itself, although that may be new."""
        if not isinstance(value, Outside) or value._kind is not Unguarded or type(value._register) is not Register:
            return value
        return self.wrap(value._register, self.tape.kind(value._register), value._origin)

    def making_class(
        self, function: object, args: Sequence[object], kwargs: Mapping[str, object], reason: str | None
    ) -> Any:
        """An unknown call that makes a class. A graph's steps are not done again, and a loop's body has none."""
        self.boundary.has_new_classes |= type(self.trace) is Dispatch
        return self.unknown(function, args, kwargs, reason)

    def outside(self, value: object) -> object:
        """The real thing, for what the function has made itself."""
        if isinstance(value, Private) or type(value) in (list, dict, set):
            self.trace.reals([value], shares=True)
        return self.boundary.current(value)

    # Effects

    def effect(self, function: object, *args: object, **kwargs: object) -> object:
        """A call that may keep its arguments, but runs none of the user's code and writes to no array."""
        self.effects += 1
        return self.trace.step(function, args, kwargs, Manner.EFFECT)

    def store(self, function: object, holder: object, name: object, *value: object) -> None:
        """An effect on a name, which may have been read as code."""
        self.effect(function, holder, name, *value)
        if type(name) is str:
            self._code = {key: found for key, found in self._code.items() if key[1] != name}  # type: ignore[index]
        elif isinstance(name, str):
            self.forget_code()

    def forget_code(self) -> None:
        self._code.clear()

    def unknown(
        self, function: object, args: Sequence[object], kwargs: Mapping[str, object], reason: str | None = None
    ) -> Any:
        result = self.trace.step(function, args, kwargs, Manner.UNKNOWN, reason)
        self.trace.end_operation()
        return result

    def _callers(self, sees_exception: bool) -> tuple[list[Callable[..., object]], list[Operand]]:
        handling = self.exceptions.handling() if sees_exception and not self.trace.is_busy else []
        frames = callers.outer_frames(self.entry), callers.inner_frames(self.entry)
        return [*map(callers.imitation, frames[0])], [*handling, *map(callers.imitation, frames[1])]


_IMMUTABLE_TYPE = 1 << 8


def _is_constant(value: object) -> bool:
    if isinstance(value, np.dtype):
        return value.isbuiltin == 1 and value is np.dtype(value.type)
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType | np.ufunc | type | NoneType)
    if isinstance(value, FunctionType):
        return package_of(inspect.unwrap(value)) in NUMERICAL_PACKAGES and (
            not value.__closure__ or callees.is_pure(value)
        )
    return callees.is_pure(value)


def _is_code(value: object) -> bool:
    return issubclass(type(value), (*_CONSTANTS, BuiltinFunctionType, FunctionType, np.ufunc)) and not isinstance(
        value, enum.Enum
    )


class Outside(Held):
    """An object that other code can reach. These methods are for Python's own containers, and for the lowerings."""

    __slots__ = ("_era", "_origin", "_seen", "_world")

    def __init__(self, world: World, register: Operand, kind: type, origin: Origin) -> None:
        super().__init__(world.trace, register, kind, is_derived=origin.is_derived)
        self._world, self._origin, self._era = world, origin, world.boundary.era
        self._seen: Any = None
        """What an extension has found in it."""

    @property
    def _name(self) -> str:
        return self._origin.path

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_layout":
            raise AttributeError(name)
        return self._world.attribute(self, name)

    def __call__(self, *args: object, **kwargs: object) -> object:
        return self._world.call(self, *args, **kwargs)

    def __bool__(self) -> bool:
        return bool(self._world.operate("truth", self))

    def __getitem__(self, key: object) -> object:
        return self._world.operate("getitem", self, key)
