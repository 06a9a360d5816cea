"""Times a jitted function beside the plain one."""

import time
from collections.abc import Callable, Mapping, Sequence

from lanewise.capture.call import Subject
from lanewise.report.copies import Copies
from lanewise.report.report import Times

_FEWEST_CALLS, _MOST_CALLS = 4, 200
"""The first calls trace and compile."""
_SECONDS = 0.5


def race(
    subject: Subject, jitted: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> Times:
    """The two take turns, and each is given its best time."""
    sides = [
        (function, Copies(subject.home).of_arguments([*args, *kwargs.values()]))
        for function in (subject.call_plainly, jitted)
    ]
    times: list[list[float]] = [[], []]
    while len(times[0]) < _FEWEST_CALLS or (
        len(times[0]) < _MOST_CALLS and sum(sum(each[1:]) for each in times) < _SECONDS
    ):
        for (function, values), taken in zip(sides, times, strict=True):
            positional, named = values[: len(args)], dict(zip(kwargs, values[len(args) :], strict=True))
            start = time.perf_counter()
            function(*positional, **named)
            taken.append(time.perf_counter() - start)
    return Times(*map(min, times))
