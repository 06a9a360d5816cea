"""`lw.jit`, and the callable that it returns."""

from __future__ import annotations

import collections
import functools
import inspect
import pkgutil
import weakref
from collections.abc import Callable
from types import FunctionType
from typing import Any, Self, get_args, overload

import numpy as np

from lanewise.array.tracer import Trace
from lanewise.ir import Precision
from lanewise.ir.caching import cached_property
from lanewise.jitted.adapters import FOREIGN_SIZE, adapter_for
from lanewise.jitted.call import Subject, TracedCall
from lanewise.jitted.explain import explain
from lanewise.jitted.kinds import package_of
from lanewise.jitted.ledger import Ledger
from lanewise.jitted.plain import call_plainly, look_ahead
from lanewise.jitted.report import Report
from lanewise.runtime._native import Dispatcher, call_size

MOST_REPLAYS = 64
"""Of one function. The least recently used goes first."""
MOST_LARGE_REPLAYS = 8
LARGE_CONSTANT_BYTES = 1 << 20
MOST_REPLAYS_IN_ALL = 2048
"""Replays keep their kernels loaded, so there is a bound on those of all functions together."""

_replay_owners: collections.deque[weakref.ref[Jitted]] = collections.deque()


class Jitted(Dispatcher):
    """A function under `jit`. The base class takes each call, and comes here only if no replay holds."""

    __name__: str
    __qualname__: str
    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], precision: Precision = "accurate", strict: bool = False) -> None:
        self.__name__ = self.__qualname__ = type(function).__name__
        functools.update_wrapper(self, function, updated=() if not inspect.isfunction(function) else ("__dict__",))
        self._function = function
        self._subject = Subject(function, self.__name__, precision, strict, not _has_out(function), _home(function))
        self._ledger = Ledger()

    def explain(self, /, *args: Any, **kwargs: Any) -> Report:
        """What a call with these arguments does: its kernels, what is left to NumPy, and whether it is replayed.

        It runs the function on copies of the arrays.
        """
        if adapter := adapter_for(args, kwargs):
            return adapter.explain(self._subject, args, kwargs)
        is_plain = self._plain_calls > 0 and call_size(args, kwargs) <= self._plain_size
        return explain(self._subject, args, kwargs, self._ledger.verdict if is_plain else None)

    def call_inline(self, clone: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """As a part of another function's trace."""
        return call_plainly(self._subject._replace(function=clone), args, kwargs)

    def _call_plainly(self, /, *args: Any, **kwargs: Any) -> Any:
        return call_plainly(self._subject, args, kwargs)

    def _call_traced(self, /, *args: Any, **kwargs: Any) -> Any:
        subject = self._subject
        if Trace.current() is not None:
            return call_plainly(subject, args, kwargs)
        if adapter := adapter_for(args, kwargs):
            return adapter.call(self, subject, args, kwargs)
        survey, obstacle = look_ahead(subject, args, kwargs)
        if obstacle:
            if survey.is_open and (size := call_size(args, kwargs)) < FOREIGN_SIZE:
                self._go_plainly(self._ledger.enter_obstacle(obstacle), size)
            return call_plainly(subject, args, kwargs)
        call = TracedCall(subject, survey, may_guess=self._credit >= 0)
        result = call.run(args, kwargs)
        self._learn(call, call_size(args, kwargs))
        return result

    def _learn(self, call: TracedCall, size: int) -> None:
        if call.replay is not None:
            self._replays.insert(0, call.replay)
            del self._replays[MOST_REPLAYS if call.constant_bytes < LARGE_CONSTANT_BYTES else MOST_LARGE_REPLAYS :]
            _replay_owners.append(weakref.ref(self))
            if len(_replay_owners) > MOST_REPLAYS_IN_ALL and (oldest := _replay_owners.popleft()()) is not None:
                del oldest._replays[-1:]
        replays, self._hits = self._hits, 0
        if not self._subject.strict:
            self._go_plainly(self._ledger.enter(call, replays), size)

    def _go_plainly(self, calls: int, size: int) -> None:
        if calls:
            self._plain_calls, self._plain_size = calls, max(self._plain_size, min(2 * size, FOREIGN_SIZE))

    def __get__(self, instance: object, owner: type | None = None) -> Self | JittedMethod:
        return self if instance is None else JittedMethod(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        subject = self._subject
        if not self._is_found_by_name():
            return Jitted, (subject.function, subject.precision, subject.strict)
        if self.__module__ != "__main__" or not inspect.isfunction(subject.function):
            return self.__qualname__
        return Jitted, (self._twin, subject.precision, subject.strict)

    def _is_found_by_name(self) -> bool:
        try:
            return pkgutil.resolve_name(f"{self.__module__}:{self.__qualname__}") is self
        except (ValueError, ImportError, AttributeError):
            return False

    @cached_property
    def _twin(self) -> FunctionType:
        """The function under a name that `pickle` can follow, since its own name now leads here.

        It is for a script's functions, which `cloudpickle` has to send whole: Dask's workers have another `__main__`.
        """
        function: Any = self._function
        twin = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
        twin.__kwdefaults__, twin.__qualname__ = function.__kwdefaults__, f"{self.__qualname__}._twin"
        twin.__doc__, twin.__name__ = function.__doc__, function.__name__
        vars(twin).update(vars(function))
        return twin

    def __repr__(self) -> str:
        return f"<jit of {self._function!r}>"


class JittedMethod(functools.partial[Any]):
    """A jitted function with its first argument bound."""

    def explain(self, /, *args: Any, **kwargs: Any) -> Report:
        assert isinstance(self.func, Jitted)
        return self.func.explain(*self.args, *args, **kwargs)

    @property
    def __self__(self) -> object:
        return self.args[0]

    def __getattr__(self, name: str) -> Any:
        if name not in ("__name__", "__qualname__"):
            raise AttributeError(name)
        return getattr(self.func, name)


@overload
def jit(function: Callable[..., Any], /, *, precision: Precision = ..., strict: bool = ...) -> Jitted: ...
@overload
def jit(*, precision: Precision = ..., strict: bool = ...) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(function: Any = None, /, *, precision: Precision = "accurate", strict: bool = False) -> Any:
    """Compiles a NumPy function into fused, vectorised, threaded machine code. It changes the speed, not the meaning.

    The result takes the function's arguments, and `out=` unless the function has a parameter of that name.
    `precision="fast"` allows FMA and shorter approximations. With `strict=True`, an operation on the arguments' data
    that has to be left to NumPy raises `FallbackError`, and the function is traced even where that does not pay.
    """
    if precision not in get_args(Precision):
        raise ValueError(f"jit: precision must be 'accurate' or 'fast', not {precision!r}")
    if function is None:
        return functools.partial(jit, precision=precision, strict=strict)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(jit(function.__func__, precision=precision, strict=strict))
    if not callable(function):
        raise TypeError(f"jit takes a function, not {type(function).__name__}")
    return Jitted(function.__wrapped__ if isinstance(function, Jitted) else function, precision, bool(strict))


def _has_out(function: Callable[..., Any]) -> bool:
    try:
        return "out" in inspect.signature(function).parameters
    except ValueError:  # compiled code that does not say
        return isinstance(function, np.ufunc)


def _home(function: Any) -> frozenset[str]:
    """The packages of the function and of what it wraps."""
    while isinstance(function, functools.partial):
        function = function.func
    function = getattr(function, "__func__", function)
    return frozenset({package_of(function), package_of(inspect.unwrap(function))})
