"""One call of a function on lazy arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from lanewise import runtime
from lanewise.array import operands
from lanewise.array.lazy import LazyArray
from lanewise.array.registry import Unsupported, lowers
from lanewise.array.results import Recording, check_out, finish
from lanewise.array.tracer import Trace
from lanewise.ir import Array, Precision
from lanewise.jitted.containers import are_identical, is_container, items_of
from lanewise.jitted.replay import Unrepeatable, constants_of, make_replay
from lanewise.jitted.restore import restore
from lanewise.jitted.scope import Scope
from lanewise.jitted.survey import Survey
from lanewise.lowerings.ufuncs import apply_operator
from lanewise.ops import Operator
from lanewise.runtime._native import Replay

MOST_STEPS = 8
"""The programs that one replay may run, with a branch on data after each but the last."""


class Subject(NamedTuple):
    """A function, and how it is to be traced."""

    function: Callable[..., Any]
    name: str
    precision: Precision
    strict: bool
    adds_out: bool
    """Whether `out=` is ours, and not a parameter of the function's."""
    home: frozenset[str]


class _ForgivingTrace(Trace):
    """Lists every fallback, where a strict function would stop at the first."""

    def check_strict(self) -> None:
        pass


class TracedCall:
    def __init__(
        self, subject: Subject, survey: Survey, private: Callable[[Array], Array] | None = None, may_guess: bool = True
    ) -> None:
        """With `private`, the call is a rehearsal: it works on copies, and leaves lists and dicts as they were."""
        self.subject = subject
        self.survey = survey
        kind = Trace if private is None else _ForgivingTrace
        most_steps = MOST_STEPS if may_guess and survey.may_repeat else 1
        self.trace = kind(subject.precision, subject.strict, survey.may_repeat, subject.name, most_steps)
        self.scope = Scope(self.trace, survey, private)
        self.replay: Replay | None = None
        self.constant_bytes = 0
        """What the replay keeps."""
        self._is_rehearsal = private is not None

    @property
    def unrepeatable(self) -> str | None:
        return self.survey.opening or self.scope.unrepeatable or self.trace.unrepeatable

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        runtime.COUNTERS.traces += 1
        result = None
        try:
            with self.trace:
                result = self._record(args, kwargs)
        finally:
            if not self.trace.memory.is_interrupted:
                result = restore(self.scope, result, self._is_rehearsal)
            self.scope.close()
        return result

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        trace, scope, subject = self.trace, self.scope, self.subject
        outs = check_out(trace, kwargs.get("out")) if subject.adds_out else None
        given = scope.arguments({**{f"argument {k}": value for k, value in enumerate(args, 1)}, **kwargs})
        positional = [argument.value for argument in given[: len(args)]]
        named = {name: argument.value for name, argument in zip(kwargs, given[len(args) :], strict=True)}
        if subject.adds_out:
            named.pop("out", None)
        if isinstance(subject.function, Operator):
            result = trace.call(_apply, subject.function, *positional, **named)
        else:
            result = scope.hold(subject.function, subject.name)(*positional, **named)

        if outs is None:
            leaves = self._lazy_leaves(result)
        else:  # the results must be dropped, or they would be computed beside their copies in `out`
            leaves, remaining = list(operands.leaves(result)), iter(outs)
            result = operands.mapped(lambda leaf: next(remaining, None), result)
        recording = finish(trace, leaves, outs)[1]
        if any(not are_identical(items_of(lent.stand_in), lent.items) for lent in scope.lent):
            scope.cannot_repeat("it changes a list, a dict or an attribute of a function")
        if recording is not None and not self.unrepeatable:
            self._keep(recording, [argument.pattern for argument in given], tuple(kwargs), result, outs or leaves)
        return result

    def _keep(
        self, recording: Recording, arguments: list[Any], keywords: tuple[str, ...], result: Any, leaves: Any
    ) -> None:
        places = dict(zip(map(id, leaves), recording.results, strict=True))
        try:
            self.replay = make_replay(self.scope, recording, arguments, keywords, result, places)
        except Unrepeatable as reason:
            self.scope.cannot_repeat(str(reason))
        self.constant_bytes = sum(constant.nbytes for constant in constants_of(recording))

    def _lazy_leaves(self, result: Any) -> list[LazyArray]:
        seen: dict[int, Any] = {}
        pending = [result]
        while pending:
            value = pending.pop()
            if id(value) not in seen:
                seen[id(value)] = value
                pending += items_of(value) if is_container(value) else ()
        return [value for value in seen.values() if isinstance(value, LazyArray)]


def _apply(operator: Operator[...], /, *args: Any, **kwargs: Any) -> Any:
    """An operator that is called on its own. NumPy has nothing to fall back on."""
    raise AssertionError("the lowering of an operator never declines")


@lowers(_apply)
def _apply_lazily(trace: Trace, operator: Operator[...], /, *args: Any, **kwargs: Any) -> Any:
    try:
        return apply_operator(trace, operator, *args, **kwargs)
    except Unsupported as refusal:
        message = str(refusal)
    raise TypeError(message if message.startswith(operator.name) else f"{operator.name}: {message}")
