"""The state of one recording, and the stand-in for an object from outside."""

from __future__ import annotations

import abc
import enum
import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    CodeType,
    FrameType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
    NoneType,
    WrapperDescriptorType,
)
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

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

if TYPE_CHECKING:
    from lanewise.capture.values import Closure

INDEXED = (np.r_, np.c_, np.s_, np.index_exp, np.mgrid, np.ogrid)
"""NumPy's objects that are used by indexing them."""


class Traced:
    """A function that exists only in a trace, such as a gradient.

    `record` takes the world, the function that it `wraps` if there is one, and the call's arguments.
    """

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
"""The class of a named tuple's field descriptors."""
COMPILED_METHODS = (MethodDescriptorType, WrapperDescriptorType)
IMMUTABLE_TYPE = 1 << 8
"""In a class's `__flags__`."""
_CONSTANTS: tuple[type, ...] = (
    ModuleType, type, enum.Enum, Operator, Dispatcher, Traced,
    np.finfo, np.iinfo, *map(type, (np.sum, np._NoValue, *INDEXED)),
    property, staticmethod, classmethod, TUPLE_FIELD, *COMPILED_METHODS,
    ClassMethodDescriptorType, GetSetDescriptorType, MemberDescriptorType,
)  # fmt: skip
"""The classes whose instances are guarded by identity, and then used as they are."""


class DryRun(Protocol):
    """What keeps a traced call from changing anything, as `explain` needs."""

    is_repeated: bool
    """Whether the function has run once already, and so must not print or log again."""

    def copy(self, value: object) -> object:
        """The copy to use in place of a value that is found in a namespace."""

    def isolate_globals(self, namespace: dict[str, object], code: CodeType) -> None:
        """Puts copies in the globals that this code names, before it runs with no trace."""

    def isolate(self, values: Iterable[object]) -> None:
        """Puts copies in all that untraced code can reach by name from these values."""

    def keep(self, restore: Callable[[], object]) -> None:
        """Takes a function that undoes a store to a namespace, and calls it when the dry run ends."""


class World(abc.ABC):
    """All that a traced function can read, write and call. `Recorder` is that of a call, `BodyWorld` of a loop."""

    jit_for: Callable[[Hashable], Callable[..., object]]
    """Gives the jitted function that replays the rounds of a loop. The call sets it."""

    def __init__(self, trace: Dispatch, home: frozenset[str], entry: FrameType, dry_run: DryRun | None) -> None:
        """`entry` is the frame that the jitted function's caller has called."""
        self.trace, self.tape, self.boundary = trace, trace.tape, trace.boundary
        self.home, self.entry, self.dry_run = home, entry, dry_run
        self.effort = 0
        """How many operators, calls and rounds have been recorded."""
        self.effects = 0
        """How many known effects have been recorded."""
        self.exceptions = Exceptions(trace)
        self._code: dict[tuple[Hashable, str], object] = {}
        """What `found` need not read again, by namespace and name."""
        self._code_era = 0
        self.boundary.wrap, trace.iterate, trace.callers = self.wrap, self.iterate, self._callers
        trace.before_unknown = None if dry_run is None else dry_run.isolate

    def close(self) -> None:
        """Breaks the reference cycles, so that the call's arrays are freed at once."""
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
    def inline(
        self, closure: Closure, source: Outside | None, args: tuple[object, ...], kwargs: Mapping[str, object]
    ) -> object:
        """Runs one of the user's functions under the trace. `source` is the real function, if there is one."""

    @abc.abstractmethod
    def generate(self, closure: Closure, items: object) -> Iterator[object]:
        """Starts a generator expression under the trace."""

    @abc.abstractmethod
    def operate(self, name: str, *operands: object) -> Any:
        """Applies the function of that name in `operator`."""

    def raise_if(self, condition: object, error: Exception) -> None:
        """Makes one of Python's own checks. In a loop's body, the condition may change from round to round."""
        if condition:
            raise error

    def before_write(self, target: object, method: str | None) -> object:
        """Tells the extensions that the target is about to be written, and gives it back."""
        return target

    def is_too_long(self) -> bool:
        """Whether so much has been recorded that helpers and generators are better left to Python."""
        return False

    # Reads

    def wrap(self, register: Operand, kind: type, origin: Origin) -> object:
        """The stand-in for an object in a register.

        Code, classes and the like stand for themselves, and are guarded by identity. Any other object is an `Outside`.
        """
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
        """The stand-in for an object that every call will use, and that therefore needs no register."""
        is_function = isinstance(value, FunctionType | BuiltinFunctionType | np.ufunc)
        if isinstance(value, _CONSTANTS) or (is_function and _is_constant(value)):
            return value
        return self.wrap(value if self.dry_run is None else self.dry_run.copy(value), type(value), Origin(name))

    def read(self, origin: Origin, function: object, *operands: object) -> Any:
        """Records a step that runs no other code, reads no array's elements and changes nothing."""
        return self.boundary.take(self.tape.call(function, *self.trace.reals(operands, False)), origin)

    def found(self, key: tuple[Hashable, str], fetch: Callable[[], Register], origin: Origin) -> Any:
        """Reads a name in a namespace. Code, and that a name is absent, are read once while nothing can change them."""
        if self._code_era != self.boundary.era:
            self._code, self._code_era = {}, self.boundary.era
        if key in self._code:
            return self._code[key]
        value = self.taken(fetch(), origin)
        if value is ABSENT or (type(value) is Outside and value._kind is FunctionType) or _is_code(value):
            self._code[key] = value
        return value

    def taken(self, register: Register, origin: Origin) -> Any:
        """The stand-in for a value that is reached by a name, and not from the arguments. A dry run gets a copy."""
        if self.dry_run is not None:
            register.value = self.dry_run.copy(register.value)
        return self.boundary.take(register, origin)

    def member(self, kind: type, name: str) -> Any:
        """What the class or one of its bases has under that name, or `ABSENT`."""
        if all(base.__flags__ & IMMUTABLE_TYPE for base in kind.__mro__):
            found = class_member(kind, name)
            if found is ABSENT or type(found) is NoneType or hasattr(type(found), "__get__") or _is_code(found):
                return found
        origin = Origin(f"{kind.__name__}.{name}")
        return self.guarded(self.found((kind, name), lambda: self.tape.call(class_member, kind, name), origin))

    def current(self, value: object) -> object:
        """What stands for the value now. Unknown code may have given an object another class."""
        if isinstance(value, Outside) and value._era != self.boundary.era and value._kind is not Unguarded:
            value._era = self.boundary.era
            if type(value._register) is Register and not value._kind.__flags__ & IMMUTABLE_TYPE:
                value._kind = self.tape.kind(value._register)
        return self.boundary.current(value)

    def guarded(self, value: object) -> object:
        """Guards the class of an `Unguarded` value after all, for an operation that must know it."""
        if not isinstance(value, Outside) or value._kind is not Unguarded or type(value._register) is not Register:
            return value
        return self.wrap(value._register, self.tape.kind(value._register), value._origin)

    def making_class(
        self, function: object, args: Sequence[object], kwargs: Mapping[str, object], reason: str | None
    ) -> Any:
        """Records an unknown call that makes a class.

        Only a trace that is replayed needs to know: a graph's steps are not done again, and a loop's body has none.
        """
        self.boundary.has_new_classes |= type(self.trace) is Dispatch
        return self.unknown(function, args, kwargs, reason)

    def outside(self, value: object) -> object:
        """The stand-in for the real object, if the value is one of the function's own. Any other stays as it is."""
        if isinstance(value, Private) or type(value) in (list, dict, set):
            self.trace.reals([value], shares=True)
        return self.boundary.current(value)

    # Effects

    def effect(self, function: object, *args: object, **kwargs: object) -> object:
        """Records a call that may keep its arguments, but runs none of the user's code and writes to no array."""
        self.effects += 1
        return self.trace.step(function, args, kwargs, Manner.EFFECT)

    def store(self, function: object, holder: object, name: object, *value: object) -> None:
        """Records an effect that sets or deletes a name, and forgets any code that was read under that name."""
        self.effect(function, holder, name, *value)
        if type(name) is str:
            self._code = {key: found for key, found in self._code.items() if key[1] != name}
        elif isinstance(name, str):
            self.forget_code()

    def forget_code(self) -> None:
        self._code.clear()

    def unknown(
        self, function: object, args: Sequence[object], kwargs: Mapping[str, object], reason: str | None = None
    ) -> Any:
        """Records a call that may do anything. `reason` is what `explain` says if arrays go through it."""
        result = self.trace.step(function, args, kwargs, Manner.UNKNOWN, reason)
        self.trace.end_operation()
        return result

    def _callers(self, sees_exception: bool) -> tuple[list[Callable[..., object]], list[Operand]]:
        """The functions that imitate the frames above the jitted function, and those within it. See `callers.py`."""
        handling = self.exceptions.handling() if sees_exception and not self.trace.is_busy else []
        frames = callers.outer_frames(self.entry), callers.inner_frames(self.entry)
        return [*map(callers.imitation, frames[0])], [*handling, *map(callers.imitation, frames[1])]


def _is_constant(value: object) -> bool:
    """Whether a dtype or a function has no state that a guard on its identity would miss."""
    if isinstance(value, np.dtype):
        return value.isbuiltin == 1 and value is np.dtype(value.type)
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType | np.ufunc | type | NoneType)
    if isinstance(value, FunctionType):
        is_numerical = package_of(inspect.unwrap(value)) in NUMERICAL_PACKAGES
        return is_numerical and (not value.__closure__ or callees.is_pure(value))
    return callees.is_pure(value)


def _is_code(value: object) -> bool:
    kinds = (*_CONSTANTS, BuiltinFunctionType, FunctionType, np.ufunc)
    return issubclass(type(value), kinds) and not isinstance(value, enum.Enum)


class Outside(Held):
    """The stand-in for an object that other code can reach.

    Its methods serve Python's own containers and the lowerings. Instrumented code goes to the world directly.
    """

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
