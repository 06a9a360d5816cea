"""What a worker runs on each chunk: a list of operations, under `jit`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from lanewise.array.registry import lowers
from lanewise.array.tracer import Trace
from lanewise.ir import Precision
from lanewise.jitted.jit import Jitted
from lanewise.runtime.threads import working_alone


class Slot(NamedTuple):
    """An operand of a step: one of the chunks, or past those, the result of an earlier step."""

    position: int


class Step(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@dataclass(frozen=True)
class Stage:
    steps: tuple[Step, ...]
    precision: Precision
    strict: bool

    def __call__(self, *chunks: Any) -> Any:
        with working_alone():
            return self.compiled(self.steps, *map(_unlisted, chunks))

    @property
    def compiled(self) -> Jitted:
        return _jitted(self.precision, self.strict)


def _unlisted(chunk: Any) -> Any:
    """Dask puts a chunk in a list for each of its axes that the result does not share."""
    while type(chunk) is list:
        (chunk,) = chunk
    return chunk


def _evaluate(steps: tuple[Step, ...], *chunks: Any) -> Any:
    values = list(chunks)

    def found(operand: Any) -> Any:
        return values[operand.position] if type(operand) is Slot else operand

    for function, args, kwargs in steps:
        values.append(function(*map(found, args), **{name: found(value) for name, value in kwargs.items()}))
    return values[-1]


@lowers(_evaluate)
def _evaluate_lazily(trace: Trace, steps: tuple[Step, ...], *chunks: Any) -> Any:
    """With this, `jit` knows that the steps are all that matters, and replays a stage for its other chunks."""
    return _evaluate(steps, *chunks)


@functools.cache
def _jitted(precision: Precision, strict: bool) -> Jitted:
    return Jitted(_evaluate, precision, strict)
