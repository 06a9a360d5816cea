"""`f.explain`: rehearses a call on copies of its arrays, and reports what happened."""

import copy
from typing import Any

import numpy as np

from lanewise import runtime
from lanewise.ir import Array
from lanewise.trace import fallback
from lanewise.trace.function.call import Subject, TracedCall
from lanewise.trace.function.ledger import verdict_on
from lanewise.trace.function.plain import look_ahead
from lanewise.trace.function.report import Report
from lanewise.trace.layout import address, extent, layout_of


def explain(subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any], verdict: str | None) -> Report:
    """`verdict` says why such calls take the ordinary path by now, if they do."""
    signature = [*map(_summary, args), *(f"{name}={_summary(value)}" for name, value in kwargs.items())]
    title = f"{subject.name}({', '.join(signature)})"
    lenient = subject._replace(strict=False)
    args, kwargs = _Copier((args, kwargs)).nested((args, kwargs))
    survey, obstacle = look_ahead(lenient, args, kwargs)
    if obstacle and not (subject.strict and obstacle == survey.obstacle):
        note = f"Not replayed: calls take the function's ordinary path, because {obstacle}."
        return Report(title, [], [f"{_definition(subject)}: {subject.name}: {obstacle}"], False, note)

    copied = {id(leaf) for leaf in fallback.leaves((args, kwargs))}
    call = TracedCall(subject, survey, lambda array: array if id(array) in copied else _Copier(array).nested(array))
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


def _summary(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    is_short = isinstance(value, int | float | str | np.generic | None) and len(repr(value)) < 30
    return repr(value) if is_short else type(value).__name__


def _definition(subject: Subject) -> str:
    code = getattr(subject.function, "__code__", None)
    return fallback.user_line() if code is None else f"{code.co_filename}:{code.co_firstlineno}"


class _Copier:
    """Copies nested arguments. The copies of arrays keep their strides, and overlap as the originals do."""

    def __init__(self, arguments: Any) -> None:
        self._copies: dict[int, Any] = {}
        arrays = [x for x in fallback.leaves(arguments) if type(x) in (np.ndarray, np.memmap) and x.size]
        groups: list[list[Array]] = []
        end = 0
        for array in sorted((x for x in arrays if not x.dtype.hasobject), key=_bounds):
            if _bounds(array)[0] >= end:
                groups.append([])
            groups[-1].append(array)
            end = max(end, _bounds(array)[1])
        for group in groups:
            if any(array.flags.writeable for array in group):
                self._copy_together(group)

    def _copy_together(self, arrays: list[Array]) -> None:
        begin = _bounds(arrays[0])[0] // 64 * 64
        memory = np.empty(max(_bounds(array)[1] for array in arrays) - begin, np.uint8)
        for array in arrays:
            duplicate: Array = np.ndarray(array.shape, array.dtype, memory, address(array) - begin, array.strides)
            duplicate[...] = array
            duplicate.flags.writeable = array.flags.writeable
            self._copies[id(array)] = duplicate

    def nested(self, value: Any) -> Any:
        if id(value) not in self._copies:
            if type(value) in (list, dict):
                self._copies[id(value)] = copy.copy(fallback.mapped(self.nested, value))
            elif isinstance(value, tuple):
                return fallback.mapped(self.nested, value)
            elif isinstance(value, np.ndarray) and value.dtype.hasobject:
                return value.copy()
        return self._copies.get(id(value), value)


def _bounds(array: Array) -> tuple[int, int]:
    before, after = extent(layout_of(array))
    return address(array) - before, address(array) + after
