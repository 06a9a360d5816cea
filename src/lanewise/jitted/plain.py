"""The function's ordinary path: when it must be taken, and `out=` on it."""

import inspect
from typing import Any

import numpy as np

from lanewise.array import operands
from lanewise.array.locations import user_line
from lanewise.array.overseer import OVERSEER, Overseen
from lanewise.array.registry import FallbackError
from lanewise.array.results import check_results, store
from lanewise.jitted.call import Subject
from lanewise.jitted.survey import Survey
from lanewise.runtime._native import errors_are_quiet


def look_ahead(subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Survey, str | None]:
    """The survey of a call, and the reason if it must not be traced."""
    if not (subject.strict or errors_are_quiet()):
        return Survey((), subject.home), "np.errstate asks for floating-point errors"
    survey = Survey([subject.function, *args, *kwargs.values()], subject.home, is_thorough=subject.strict)
    function = subject.function
    if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
        obstacle = "its body runs only after the call has returned"
    elif survey.foreign_array is not None:
        obstacle = f"a `{survey.foreign_array.__name__}` has a meaning of its own"
    elif survey.hazard is not None:
        obstacle = survey.hazard
    else:
        return survey, None if subject.strict else survey.obstacle
    if subject.strict:
        raise FallbackError(f"{user_line()}: {subject.name}: {obstacle}")
    return survey, obstacle


def call_plainly(subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if (overseer := OVERSEER.get()) is not None:
        return overseer.call_plainly(lambda *args, **kwargs: _call_with_out(subject, args, kwargs), *args, **kwargs)
    return _call_with_out(subject, args, kwargs)


def _call_with_out(subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    out = kwargs.pop("out", None) if subject.adds_out else None
    if out is None:
        return subject.function(*args, **kwargs)
    outs = out if isinstance(out, tuple) else (out,)
    for each in outs:
        operands.check_writable(subject.name, each)
    arrays = [x for x in operands.leaves((args, kwargs)) if type(x) in (np.ndarray, Overseen) and x.flags.writeable]
    originals = [array.copy() for array in arrays]
    result = subject.function(*args, **kwargs)
    leaves = list(operands.leaves(result))
    try:
        check_results(subject.name, leaves, outs)
    except (TypeError, ValueError):
        for array, original in zip(arrays, originals, strict=True):
            array[...] = original
        raise
    store(outs, tuple(leaves))
    remaining = iter(outs)
    return operands.mapped(lambda leaf: next(remaining), result)
