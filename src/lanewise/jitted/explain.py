"""`f.explain`: rehearses a call on copies of its arrays, and reports what happened."""

from typing import Any

import numpy as np

from lanewise import runtime
from lanewise.array import operands
from lanewise.array.locations import user_line
from lanewise.jitted.call import Subject, TracedCall
from lanewise.jitted.copies import copied
from lanewise.jitted.ledger import verdict_on
from lanewise.jitted.plain import look_ahead
from lanewise.jitted.report import Report


def explain(subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any], verdict: str | None) -> Report:
    """`verdict` says why such calls take the ordinary path by now, if they do."""
    title = title_of(subject, args, kwargs)
    lenient = subject._replace(strict=False)
    args, kwargs = copied((args, kwargs), subject.home)
    survey, obstacle = look_ahead(lenient, args, kwargs)
    if obstacle and not (subject.strict and obstacle == survey.obstacle):
        note = f"Not replayed: calls take the function's ordinary path, because {obstacle}."
        return Report(title, [], [f"{_definition(subject)}: {subject.name}: {obstacle}"], False, note)

    private = {id(leaf) for leaf in operands.leaves((args, kwargs))}
    call = TracedCall(subject, survey, lambda array: array if id(array) in private else copied(array, subject.home))
    call.run(args, kwargs)
    executables = [runtime.prepare(program, subject.precision) for program in call.trace.programs]
    if call.replay is not None:
        note = "Replayed: later calls with such arguments skip Python."
    else:
        note = f"Not replayed: the function runs at every call, because {call.unrepeatable}."
        verdict = verdict or (None if subject.strict else verdict_on(call))
    if verdict:
        calls = "Later calls" if call.replay is None else "But for now, calls with new arguments"
        note += f"\n{calls} take the function's ordinary path, in plain NumPy: {verdict}."
    return Report(title, executables, call.trace.fallbacks, call.replay is not None, note)


def title_of(subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    signature = [*map(_summary, args), *(f"{name}={_summary(value)}" for name, value in kwargs.items())]
    return f"{subject.name}({', '.join(signature)})"


def _summary(value: Any) -> str:
    if isinstance(value, np.ndarray) or hasattr(value, "__dlpack__"):
        return f"{value.dtype}{list(value.shape)}"
    is_short = isinstance(value, int | float | str | np.generic | None) and len(repr(value)) < 30
    return repr(value) if is_short else type(value).__name__


def _definition(subject: Subject) -> str:
    code = getattr(subject.function, "__code__", None)
    return user_line() if code is None else f"{code.co_filename}:{code.co_firstlineno}"
