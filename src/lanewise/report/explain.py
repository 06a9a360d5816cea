"""`f.explain`: does a dry run of a call on copies, and reports what later calls will do."""

import collections
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lanewise import runtime
from lanewise.array.device import Device
from lanewise.array.history import History
from lanewise.capture.call import Subject, TracedCall
from lanewise.ir import sizes
from lanewise.report.copies import Copies
from lanewise.report.race import Jit, race
from lanewise.report.report import Report
from lanewise.runtime._native import errors_are_quiet

_LOUD = (
    "the program asks for floating-point errors, through np.errstate or a warnings filter, and kernels report none; "
    "ignore them around the call"
)


def explain(
    subject: Subject,
    args: Sequence[object],
    kwargs: Mapping[str, object],
    device: Device | None = None,
    jit: Jit | None = None,
    copies: Copies | None = None,
) -> Report:
    """The report on a call. With `jit`, which makes a new jitted function, the report can also time it."""
    title = title_of(subject, args, kwargs)
    target = None if device is None else device.target
    if target is None and not errors_are_quiet():
        verdict = "Not replayed: calls run as they would without jit."
        return Report(title, [], [f"{subject.name}: {_LOUD}"], False, verdict)
    copies, history = copies or Copies(subject.home), History()
    values = copies.of_arguments([*args, *kwargs.values()])
    copies.keep_generators()
    calls: list[TracedCall] = []
    try:
        while _needs_another(calls):
            calls.append(TracedCall(subject, history, device, dry_run=copies))
            calls[-1].run(values[: len(args)], dict(zip(kwargs, values[len(args) :], strict=True)))
            copies.is_repeated = True
    except Exception:
        if len(calls) == 1:
            raise
        calls.pop()  # these arguments do not last for so many calls
    finally:
        copies.restore()
    trace = calls[0].trace
    executables = [
        runtime.prepare(program.with_sizes(sizes.hint), subject.precision, target) for program in trace.memory.programs
    ]
    if (reason := calls[-1].tape.abandoned or _unsteadiness(calls)) is not None:
        verdict = f"Not replayed: later calls are traced again.\n  {reason}"
    elif not executables:
        verdict = "Replayed, but nothing is compiled: later calls take as long as they would without jit."
    else:
        verdict = "Replayed: later calls with such arguments skip the function's Python."
    timer = jit and functools.partial(race, subject, jit, args, kwargs)
    return Report(title, executables, trace.fallbacks, reason is None, verdict, timer)


def _needs_another(calls: Sequence[TracedCall]) -> bool:
    """Whether to run the function once more.

    A call that changes state is followed by a second. If that relies on something new, a third shows whether it lasts.
    """
    if len(calls) != 2:
        return not calls or (len(calls) == 1 and calls[0].trace.has_stirred)
    first, second = ({(each.place, each.what) for each in call.trace.assumptions or []} for call in calls)
    return not second <= first


def _unsteadiness(calls: Sequence[TracedCall]) -> str | None:
    """Why a replay would not last: something that it relies on changes or depends on data. None if nothing does."""
    earlier_ones, last = (call.trace.assumptions or [] for call in (calls[max(len(calls) - 2, 0)], calls[-1]))
    before = collections.defaultdict(list)
    for each in earlier_ones:
        before[each.place, each.what].append(each.value)
    for each in last:
        if each.is_of_data:
            return f"{each.place}: {each.what} depends on data; keep shapes fixed, as `np.where(mask, x, 0)` does"
        earlier = before[each.place, each.what]
        if len(calls) > 1 and (each.value not in earlier if earlier else each.is_changing):
            advice = "move that out of the function, or keep it fixed"
            return f"{each.place}: {each.what} changes from call to call; {advice}"
    return None


def title_of(subject: Subject, args: Sequence[object], kwargs: Mapping[str, object]) -> str:
    signature = [*map(_summary, args), *(f"{name}={_summary(value)}" for name, value in kwargs.items())]
    return f"{subject.name}({', '.join(signature)})"


def _summary(value: Any) -> str:
    if hasattr(type(value), "__dlpack__") and hasattr(value, "dtype") and hasattr(value, "shape"):
        return f"{value.dtype}{list(value.shape)}"
    is_short = isinstance(value, int | float | str | np.generic | None) and len(repr(value)) < 30
    return repr(value) if is_short else type(value).__name__
