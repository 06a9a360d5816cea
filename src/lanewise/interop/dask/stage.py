"""What a worker runs on each chunk: a list of operations, under `jit`."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.array.registry import Numbers, lowers
from lanewise.array.stand_in import Held
from lanewise.array.tracer import Trace
from lanewise.ir import Precision
from lanewise.jitted.jit import Jitted, JittedMethod
from lanewise.runtime.threads import working_alone

_RECENT_STAGES = 256


class Slot(NamedTuple):
    """An operand of a step: one of the chunks, or past those, the result of an earlier step."""

    position: int


class Step(NamedTuple):
    """A call: a function and its arguments."""

    function: Callable[..., object]
    args: tuple[object, ...]
    kwargs: dict[str, object]


@dataclass(frozen=True)
class Stage:
    """The function of a task. It takes one chunk of each source, and gives the result of its last step."""

    steps: tuple[Step, ...] = field(compare=False)
    token: str
    """Dask's hash of the steps. A worker gets a new copy of the stage with each task, and knows it by this."""
    precision: Precision
    strict: bool

    def __call__(self, *chunks: object) -> object:
        with working_alone():
            return self.compiled(*map(_unlisted, chunks))

    @property
    def compiled(self) -> JittedMethod[..., object]:
        return _compiled(self)


def _unlisted(chunk: object) -> object:
    """The chunk itself. Dask puts it in a list for each of its axes that the result does not share."""
    while type(chunk) is list:
        (chunk,) = chunk
    return chunk


def _results(stage: Stage, chunks: Sequence[object], call: Callable[..., object]) -> object:
    """Runs the steps through `call`, and gives the last one's result."""
    values = list(chunks)

    def found(operand: object) -> object:
        return values[operand.position] if type(operand) is Slot else operand

    for function, args, kwargs in stage.steps:
        values.append(call(function, *map(found, args), **{name: found(value) for name, value in kwargs.items()}))
    return values[-1]


def _evaluate(stage: Stage, *chunks: object) -> object:
    return _results(stage, chunks, operator.call)


@lowers(_evaluate, numbers=Numbers.ALL, creates=True, calls_back=True)
def _evaluate_lazily(trace: Trace, stage: Held, *chunks: object) -> object:
    """Traces a stage's steps. A stage never changes, so a replay only guards that it is the same one."""
    with trace.paused():
        return _results(trace.tape.same(stage._register), chunks, trace.call)


@functools.lru_cache(maxsize=_RECENT_STAGES)
def _compiled(stage: Stage) -> JittedMethod[..., object]:
    return JittedMethod(Jitted(_evaluate, stage.precision, stage.strict), stage)
