"""One traced call, from its real arguments to its real result and its replay."""

import functools
import inspect
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import FrameType, FunctionType
from typing import Any, NamedTuple, cast

from lanewise import runtime
from lanewise.array.boundary import Origin
from lanewise.array.device import Device, Host, Use
from lanewise.array.dispatch import Dispatch
from lanewise.array.history import History
from lanewise.array.registry import Numbers, Unsupported, lowers
from lanewise.array.tracer import ACTIVE, Trace
from lanewise.capture.loops.replayed import call_first
from lanewise.capture.out import call_with_out, record_with_out
from lanewise.capture.procedure import definition_of
from lanewise.capture.recorder import Recorder
from lanewise.capture.tracebacks import drop_sites
from lanewise.capture.values import Partial
from lanewise.capture.world import DryRun, Outside, World
from lanewise.ir import Precision
from lanewise.lowerings.ufuncs import apply_operator
from lanewise.ops import Operator
from lanewise.runtime._native import Replay
from lanewise.tape import Operand, Progress, Tape, value_of


class Subject(NamedTuple):
    """A function, and how it is to be traced."""

    function: Callable[..., Any]
    name: str
    precision: Precision
    strict: bool
    adds_out: bool
    """Whether `jit` provides `out=`, because the function has no such parameter."""
    home: frozenset[str]
    """The packages whose code is followed even if they are installed."""
    passes_out: bool = False
    """Whether the function takes any keyword, and so gets `out=` too. It need not use it."""
    jit_for: Callable[[Hashable], Callable[..., object]] = lambda site: call_first
    """Gives a jitted `call_first` for each loop whose rounds are replayed as calls of their own."""

    def call_plainly(self, /, *args: object, **kwargs: object) -> object:
        """Calls the function on real values with no trace, and stores its results in `out=` if that is given."""
        if self.adds_out and (out := kwargs.pop("out", None)) is not None:
            function = functools.partial(self.function, out=out) if self.passes_out else self.function
            return call_with_out(self.name, function, *args, out=out, **kwargs)
        return self.function(*args, **kwargs)

    def record(self, world: World, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
        """Calls the function on stand-ins, in its own trace or as a part of another function's."""
        function, kwargs = world.hold(self.function, self.name), dict(kwargs)
        if self.adds_out and (out := kwargs.pop("out", None)) is not None:
            function = Partial(world, function, (), {"out": out}) if self.passes_out else function
            return record_with_out(world, self.name, function, args, kwargs, out)
        return world.call(function, *args, **kwargs)


class TracedCall:
    """A single call under a trace. After `run` it has its `tape`, its `trace` and perhaps a `replay`."""

    def __init__(
        self,
        subject: Subject,
        history: History,
        device: Device | None = None,
        progress: Progress | None = None,
        dry_run: DryRun | None = None,
    ) -> None:
        self.subject = subject
        self.replay: Replay | None = None
        self._history, self._device, self._progress, self._dry_run = history, device or Host(), progress, dry_run

    def run(self, args: Sequence[object], kwargs: Mapping[str, object], entry: FrameType | None = None) -> object:
        """Gives the function's real result. `entry` is the frame that the function's caller has called."""
        subject = self.subject
        runtime.COUNTERS.traces += 1
        for value in self._progress.values if self._progress else ():
            if issubclass(type(value), BaseException):
                drop_sites(cast(BaseException, value))
        self.tape = tape = Tape([*args, *kwargs.values()], self._progress)
        self.trace = trace = Dispatch(tape, self._device, subject.precision, self._history, subject.strict)
        if self._dry_run is not None:
            trace.refuses_fallbacks, trace.assumptions, trace.is_silent = False, [], self._dry_run.is_repeated
        unrolls = subject.strict or self._device.unrolls_loops
        world = Recorder(trace, subject.home, entry or sys._getframe(1), self._dry_run, unrolls)
        world.jit_for, token = subject.jit_for, ACTIVE.set(trace)
        try:
            with trace.sizes.in_use():
                return self._complete(world, len(args), kwargs)
        finally:
            ACTIVE.reset(token)
            world.close()
            trace.sizes.close()
            tape.close()

    def _complete(self, world: World, count: int, kwargs: Mapping[str, object]) -> object:
        """Records the call, and ends the tape with its result or its exception."""
        try:
            (result,) = self._call_as_it_is(kwargs) or self._record(world, count, kwargs)
            self.trace.check_strict()  # the function may have caught the error
            self.replay = self.tape.finish(result, tuple(kwargs))
            return value_of(result)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                raise
            if (failure := self._fail(world, error, tuple(kwargs))) is error:
                raise
        raise failure

    def _fail(self, world: World, error: BaseException, keywords: tuple[str, ...]) -> BaseException:
        """Ends the tape with the exception. Gives it, or the one like it that a stopped replay has made."""
        can_repeat = world.exceptions.can_repeat(error) and not isinstance(error, MemoryError | RecursionError)
        if self.tape.is_catching_up and not can_repeat:
            return error
        self.trace.memory.flush()
        if not can_repeat:
            world.exceptions.expose(error)
            return error
        self.replay = self.tape.finish(operand := world.exceptions.real(error), keywords, raises=True)
        failure: BaseException = value_of(operand)
        return failure

    def _call_as_it_is(self, kwargs: Mapping[str, object]) -> tuple[Operand] | None:
        """Calls a function that cannot be instrumented, as one step. Gives None for any other function.

        The arguments' types are guarded, since they decide whether an adapter should take the call.
        """
        subject, tape = self.subject, self.tape
        function = subject.function
        if type(function) is not FunctionType:
            return None
        code = tape.same(tape.call(getattr, function, "__code__"))
        if not isinstance(reason := definition_of(code).procedure, str):
            return None
        self.trace.fallbacks.append(f"{code.co_filename}:{code.co_firstlineno}: {subject.name}: it {reason}")
        self.trace.check_strict()
        for argument in tape.arguments:
            tape.kind(argument)
        if self._dry_run is not None:
            self._dry_run.isolate([function, *map(value_of, tape.arguments)])
        plain, why = subject.call_plainly if "out" in kwargs else function, f"{subject.name}: it {reason}"
        callee = self._device.outside_kernels(tape, plain, Use.ANYTHING, tape.arguments, why)
        return (tape.call(callee, *tape.arguments, keywords=tuple(kwargs), commits=True),)

    def _record(self, world: World, count: int, kwargs: Mapping[str, object]) -> tuple[Operand]:
        """Traces the function on stand-ins for the arguments, and gives its result as an operand."""
        function = self.subject.function
        names = [*_parameter_names(function, count), *kwargs]
        values = [
            world.boundary.take(each, Origin(name, True)) for each, name in zip(self.tape.arguments, names, strict=True)
        ]
        args, named = values[:count], dict(zip(kwargs, values[count:], strict=True))
        if isinstance(function, Operator):
            args = [
                list(world.iterate(each)) if isinstance(each, Outside) and each._kind in (list, tuple) else each
                for each in args
            ]
            result = world.call(_apply, function, *args, **named)
        else:
            result = self.subject.record(world, args, named)
        del values, args, named
        return (self.trace.reals([result], shares=self._device.makes_arrays)[0],)


def _parameter_names(function: object, count: int) -> list[str]:
    code = getattr(function, "__code__", None)
    names = code.co_varnames[: code.co_argcount] if inspect.iscode(code) else ()
    return [names[k] if k < len(names) else f"argument {k + 1}" for k in range(count)]


def _apply(operator: Operator[...], /, *args: object, **kwargs: object) -> object:
    """Stands for an operator that is called on its own. It runs only if its lowering does not, and then it raises."""
    kinds = " and ".join(dict.fromkeys(str(getattr(each, "dtype", type(each).__name__)) for each in args))
    raise TypeError(f"{operator.name}: Lanewise has no kernels for {kinds}")


@lowers(_apply, numbers=Numbers.ALL, creates=True)
def _apply_lazily(trace: Trace, operator: Operator[...], /, *args: object, **kwargs: object) -> object:
    try:
        return apply_operator(trace, operator, *args, **kwargs)
    except Unsupported as refusal:
        message = str(refusal)
    raise TypeError(message if message.startswith(operator.name) else f"{operator.name}: {message}")
