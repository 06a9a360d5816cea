"""`lw.jit`, and the callable that it returns."""

from __future__ import annotations

import functools
import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Self,
    TypeAlias,
    TypeVar,
    cast,
    get_args,
    overload,
)

import numpy as np

from lanewise.array.device import Device
from lanewise.array.history import History
from lanewise.array.locations import user_line
from lanewise.array.registry import FallbackError
from lanewise.capture.call import Subject, TracedCall
from lanewise.capture.loops.replayed import call_first
from lanewise.capture.ownership import package_of
from lanewise.capture.tracebacks import trim
from lanewise.capture.world import World
from lanewise.ir import Precision
from lanewise.ir.caching import cached_property
from lanewise.jitted import cache
from lanewise.jitted.adapters import adapter_for
from lanewise.jitted.reloading import teach_autoreload
from lanewise.report import Report
from lanewise.report.explain import explain
from lanewise.runtime._native import Dispatcher, Replay
from lanewise.runtime.error_state import errstate_is_quiet
from lanewise.tape import Progress, Record

if sys.version_info >= (3, 14):
    import annotationlib

Parameters = ParamSpec("Parameters")
Rest = ParamSpec("Rest")
Result = TypeVar("Result")
Owner = TypeVar("Owner")
Stopped: TypeAlias = tuple[Replay, int, list[object], BaseException | None]
"""A replay that has stopped at a guard, and then the other fields of its `Progress`."""


class Jitted(Dispatcher, Generic[Parameters, Result]):
    """A function under `jit`. The base class takes each call, and comes here only if no replay holds."""

    __name__: str
    __qualname__: str
    __wrapped__: Callable[Parameters, Result]

    def __init__(
        self, function: Callable[Parameters, Result], precision: Precision = "accurate", strict: bool = False
    ) -> None:
        self.__name__ = self.__qualname__ = type(function).__name__
        functools.update_wrapper(self, function, updated=() if not inspect.isfunction(function) else ("__dict__",))
        if sys.version_info >= (3, 14):  # `update_wrapper` no longer copies them
            self.__annotations__ = annotationlib.get_annotations(function, format=annotationlib.Format.FORWARDREF)
        subject = _subject_of(function, self.__name__, precision, strict)
        jit_for = functools.cache(functools.partial(_for_rounds, precision, subject.home))
        self._subject = subject._replace(jit_for=jit_for)
        self._history = History()
        self._device: Device | None = None
        self._adapted: dict[object, Any] = {}
        teach_autoreload()

    if TYPE_CHECKING:

        @overload  # type: ignore[no-overload-impl]
        def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result: ...
        @overload
        def __call__(self, *args: object, out: object, **kwargs: object) -> Result: ...

    def explain(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Report:
        """What later calls with these arguments do: whether they replay, their kernels, and what is left to NumPy.

        It runs the function on copies of its arguments.
        """
        if adapter := adapter_for(args, kwargs):
            return adapter.explain(self._subject, args, kwargs)
        again = functools.partial(Jitted, precision=self._subject.precision, strict=self._subject.strict)
        return explain(self._subject, args, kwargs, jit=again)

    def on_device(self, device: Device) -> Self:
        """A copy of this function with replays of its own, for an adapter to call on that device's arrays."""
        subject, is_remote = self._subject, device.target is not None
        other = type(self)(subject.function, subject.precision, subject.strict or is_remote)
        other._device, other._ignores_errors = device, self._ignores_errors or is_remote
        return other

    def _trace(self, stopped: Stopped | None, /, *args: object, **kwargs: object) -> object:
        """Traces a call for which no replay holds, and keeps the new one. `stopped` is one that has had effects."""
        older = sys.exception()
        try:
            if stopped is None and self._device is None and (adapter := adapter_for(args, kwargs)):
                return adapter.call(self, self._subject, args, kwargs)
            progress = stopped and Progress(cast(Record, stopped[0].record), *stopped[1:])
            if progress and isinstance(progress.exception, KeyboardInterrupt) and not progress.record.has_handlers:
                raise progress.exception
            call = TracedCall(self._subject, self._history, self._device, progress)
            try:
                return call.run(args, kwargs, sys._getframe())
            finally:
                if call.replay is not None:
                    cache.keep(self, call.replay, call.trace.memory.constant_bytes)
        except BaseException as error:
            trim(error, older)
            raise
        finally:
            progress = stopped = None

    def _call_plainly(self, /, *args: object, **kwargs: object) -> object:
        """Runs the function with no trace. The base class calls this while floating-point errors are being watched."""
        if self._device is None and (adapter := adapter_for(args, kwargs)):
            return adapter.call(self, self._subject, args, kwargs)
        if self._subject.strict and not errstate_is_quiet():
            reason = "np.errstate asks for errors, which kernels do not report"
            raise FallbackError(f"{user_line()}: {self.__name__}: {reason}")
        return self._subject.call_plainly(*args, **kwargs)

    def _call_within(self, world: World, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
        """Inlines the function in another's trace. The subject is guarded, since IPython's autoreload replaces it."""
        world.tape.same(world.tape.call(getattr, self, "_subject"))
        return self._subject.record(world, args, kwargs)

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Jitted[Concatenate[Owner, Rest], Result], instance: Owner, owner: type | None = None
    ) -> JittedMethod[Rest, Result]: ...
    def __get__(self, instance: object, owner: type | None = None) -> object:
        return self if instance is None else JittedMethod(self, instance)

    def __reduce__(self) -> str | tuple[object, ...]:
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
        """A copy of the function under a name that `pickle` can follow, since its own name now leads to this object.

        It is for a script's functions, which `cloudpickle` has to send whole: Dask's workers have another `__main__`.
        """
        function = self._subject.function
        assert isinstance(function, FunctionType)
        twin = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
        twin.__kwdefaults__, twin.__qualname__ = function.__kwdefaults__, f"{self.__qualname__}._twin"
        twin.__doc__, twin.__name__ = function.__doc__, function.__name__
        vars(twin).update(vars(function))
        return twin

    def __repr__(self) -> str:
        return f"<jit of {self._subject.function!r}>"


class JittedMethod(functools.partial[Result], Generic[Parameters, Result]):
    """A jitted function with its first argument bound."""

    if TYPE_CHECKING:

        @overload  # type: ignore[no-overload-impl]
        def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result: ...
        @overload
        def __call__(self, *args: object, out: object, **kwargs: object) -> Result: ...

    def explain(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Report:
        assert isinstance(self.func, Jitted)
        return self.func.explain(*self.args, *args, **kwargs)

    @property
    def __self__(self) -> object:
        return self.args[0]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JittedMethod) and self.func is other.func and self.__self__ is other.__self__

    def __hash__(self) -> int:
        return hash((self.func, id(self.__self__)))

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        return self.func.__doc__

    def __getattr__(self, name: str) -> object:
        if name not in ("__name__", "__qualname__"):
            raise AttributeError(name)
        return getattr(self.func, name)


@overload
def jit(
    function: Callable[Parameters, Result], /, *, precision: Precision = ..., strict: bool = ...
) -> Jitted[Parameters, Result]: ...
@overload
def jit(
    *, precision: Precision = ..., strict: bool = ...
) -> Callable[[Callable[Parameters, Result]], Jitted[Parameters, Result]]: ...
def jit(function: object = None, /, *, precision: Precision = "accurate", strict: bool = False) -> object:
    """Compiles a NumPy function into fused, vectorised, threaded machine code. It changes the speed, not the meaning.

    The result takes the function's arguments, and `out=` unless the function has a parameter of that name.
    `precision="fast"` allows math functions larger errors, and arithmetic to round otherwise than NumPy's. With
    `strict=True`, an operation on the arguments' data that would be left to NumPy raises `FallbackError`.
    """
    if precision not in get_args(Precision):
        raise ValueError(f"jit: precision must be 'accurate' or 'fast', not {precision!r}")
    if function is None:
        return functools.partial(jit, precision=precision, strict=strict)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(jit(function.__func__, precision=precision, strict=strict))
    if not callable(function):
        raise TypeError(f"jit takes a function, not {type(function).__name__}")
    if isinstance(function, Jitted):
        return type(function)(function.__wrapped__, precision, bool(strict))
    return Jitted(function, precision, bool(strict))


def _for_rounds(precision: Precision, home: frozenset[str], site: object) -> Callable[..., object]:
    """The jitted function that replays the rounds of one loop. The `site` is only the key under which it is cached."""
    jitted = Jitted(call_first, precision)
    jitted._subject = jitted._subject._replace(home=home)
    return jitted


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """From Python 3.14 annotations are evaluated on demand, and may name what is not defined."""
    if sys.version_info >= (3, 14):
        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(function)


def _subject_of(function: Callable[..., object], name: str, precision: Precision, strict: bool) -> Subject:
    try:
        parameters = signature_of(function).parameters
    except ValueError:  # compiled code that does not say
        return Subject(function, name, precision, strict, not isinstance(function, np.ufunc), home_of(function))
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return Subject(function, name, precision, strict, "out" not in parameters, home_of(function), takes_any)


def home_of(function: Callable[..., object]) -> frozenset[str]:
    """The packages of the function and of what it wraps."""
    inner = function.func if isinstance(function, functools.partial) else getattr(function, "__func__", None)
    if inner is not None:
        return home_of(inner)
    inner = inspect.unwrap(function)
    return frozenset({package_of(function)}) | (frozenset() if inner is function else home_of(inner))
