"""Times a jitted function beside the plain one."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias, cast

from lanewise.capture.call import Subject
from lanewise.report.copies import Copies
from lanewise.report.report import Times

_FEWEST_CALLS, _MOST_CALLS = 4, 200
"""The first calls trace and compile, so there must be several."""
_SECONDS = 0.5


Jit: TypeAlias = Callable[[Callable[..., object]], Callable[..., object]]


def race(subject: Subject, jit: Jit, args: Sequence[object], kwargs: Mapping[str, object]) -> Times:
    """Calls the plain and the jitted function in turn, on copies, and gives the best time of each."""
    copies = Copies(subject.home)
    copies.keep_generators()
    try:
        function = cast(Callable[..., object], copies.copy(subject.function))  # it may be bound to an object
        ours, theirs = (each.of_arguments([*args, *kwargs.values()]) for each in (copies, Copies(subject.home)))
        copies.isolate([function, ours, theirs])
        sides = (subject._replace(function=function).call_plainly, theirs), (jit(function), ours)
        return _in_turn(sides, len(args), tuple(kwargs))
    finally:
        copies.restore()


def _in_turn(sides: Sequence[tuple[Callable[..., object], list[object]]], count: int, names: Sequence[str]) -> Times:
    times: list[list[float]] = [[], []]
    while len(times[0]) < _FEWEST_CALLS or (
        len(times[0]) < _MOST_CALLS and sum(sum(each[1:]) for each in times) < _SECONDS
    ):
        for (function, values), taken in zip(sides, times, strict=True):
            positional, named = values[:count], dict(zip(names, values[count:], strict=True))
            start = time.perf_counter()
            function(*positional, **named)
            taken.append(time.perf_counter() - start)
    return Times(*map(min, times))
