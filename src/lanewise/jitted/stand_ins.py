"""What a clone finds in place of its globals, of modules, and of callables that must not be given lazy arrays."""

from __future__ import annotations

import builtins
import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.array.lazy import LazyArray
from lanewise.array.tracer import Trace
from lanewise.jitted.bytecode import uses
from lanewise.lowerings.borrowed import TracedUfunc

if TYPE_CHECKING:
    from lanewise.jitted.scope import Scope

_READ_BY_THE_INTERPRETER = ("__name__", "__package__", "__spec__", "__loader__", "__file__")


class Globals(dict[str, Any]):
    """Nearly empty, so that each read goes to the live module."""

    __slots__ = ("real", "scope")

    def __init__(self, scope: Scope, real: dict[str, Any]) -> None:
        super().__init__({name: real[name] for name in _READ_BY_THE_INTERPRETER if name in real})
        self["__builtins__"] = _BUILTINS
        self.scope, self.real = scope, real

    def __missing__(self, name: str) -> Any:
        try:
            return _as_used(self.scope.read(self.real, name))
        except KeyError:
            return self.scope.read(vars(builtins), name)


def _import(
    name: str, space: Any = None, local: Mapping[str, object] | None = None, wanted: Sequence[str] = (), level: int = 0
) -> Any:
    """An import statement in a clone gives a stand-in. Compiled code that imports meanwhile passes a list."""
    module = builtins.__import__(name, space, local, wanted, level)
    return space.scope.read_module(module) if type(space) is Globals and type(wanted) is not list else module


_BUILTINS = {**vars(builtins), "__import__": _import}


def module_stand_in(scope: Scope, real: ModuleType) -> ModuleType:
    stand_in = _Module(real.__name__)
    ModuleType.__getattribute__(stand_in, "__dict__").update(scope=scope, real=real)
    return stand_in


class _Module(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        scope, real = _parts(self)
        space = vars(real)
        if name not in space:
            is_there = hasattr(real, name)  # which may load a submodule
            if name not in space and (is_there or ("__getattr__" in space and real is not np)):
                return scope.read_unguarded(real, name)
        try:
            return _as_used(scope.read(space, name))
        except KeyError:
            return getattr(real, name)  # for its own error

    def __setattr__(self, name: str, value: object) -> None:
        scope, real = _parts(self)
        scope.cannot_repeat(f"it assigns to `{real.__name__}.{name}`")
        scope.survey.watch(vars(real))
        setattr(real, name, scope.unwrapped(value))

    def __delattr__(self, name: str) -> None:
        scope, real = _parts(self)
        scope.cannot_repeat(f"it deletes `{real.__name__}.{name}`")
        delattr(real, name)


def _as_used(value: Any) -> Any:
    """One of NumPy's types gets a stand-in only where it is called or dotted. Elsewhere it must be the very type."""
    if type(value) is np.ufunc and ... in (reader := sys._getframe(2)).f_code.co_consts:  # it may pass `out=...`
        return TracedUfunc(value) if uses(reader.f_code).get(reader.f_lasti) in ("call", "attribute") else value
    if type(value) is not type or not (value is np.ndarray or issubclass(value, np.number | np.bool_)):
        return value
    reader = sys._getframe(2)
    match uses(reader.f_code).get(reader.f_lasti):
        case "call":
            return _new_array if value is np.ndarray else functools.partial(_convert, value)
        case "attribute" if value is np.ndarray:
            return _UnboundMethods()
    return value


def _new_array(*args: Any, **kwargs: Any) -> Any:
    trace = Trace.current()
    is_empty = len(args) <= 2 and kwargs.keys() <= {"shape", "dtype"}
    return trace.call(np.empty, *args, **kwargs) if trace is not None and is_empty else np.ndarray(*args, **kwargs)


class _UnboundMethods:
    """`np.ndarray.sum(x)` would refuse a lazy array."""

    def __getattribute__(self, name: str) -> Any:
        real = getattr(np.ndarray, name)
        if not inspect.ismethoddescriptor(real):
            return real

        def call(x: Any, /, *args: Any, **kwargs: Any) -> Any:
            return getattr(x, name)(*args, **kwargs) if isinstance(x, LazyArray) else real(x, *args, **kwargs)

        return Redirected(real, call)


def _convert(kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`np.uint8(image)` is a cast, and no protocol of NumPy's tells us of it."""
    if len(args) != 1 or kwargs or not isinstance(x := args[0], LazyArray):
        return kind(*args, **kwargs)
    cast = x._trace.call(np.asarray, x, kind)
    return cast if x.ndim else cast[()]


def _parts(module: _Module) -> tuple[Scope, ModuleType]:
    space = ModuleType.__getattribute__(module, "__dict__")
    return space["scope"], space["real"]


class Redirected:
    """A callable in all but what a call does."""

    __slots__ = ("_call", "_real")

    def __init__(self, real: object, call: Callable[..., Any]) -> None:
        object.__setattr__(self, "_real", real)
        object.__setattr__(self, "_call", call)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._real, name, value)

    def __eq__(self, other: object) -> bool:
        return other is self or bool(self._real == other)

    def __hash__(self) -> int:
        return hash(self._real)


class Subscripted:
    """For `np.r_` and `np.c_`, which are used by indexing them."""

    def __init__(self, get: Callable[[Any], Any]) -> None:
        self._get = get

    def __getitem__(self, key: Any) -> Any:
        return self._get(key)


class _LikeType(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return args[0].__class__ if len(args) == 1 and isinstance(args[0], LazyArray) else type(*args, **kwargs)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, type)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(subclass, type)


class Type(type, metaclass=_LikeType):
    """For `type`, so that `type(x) is np.ndarray` holds for a lazy array."""
