"""Leaves our own frames out of a traceback, so that it shows the user's as it would without `jit`.

A replay has no frames of the user's, so frames that never run stand at the same places.
"""

import ast
import functools
import itertools
import os
from collections.abc import Sequence
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import NamedTuple

from lanewise.capture.callers import is_imitation, is_instrumented
from lanewise.capture.scopes import as_part, is_part
from lanewise.runtime.debug import debug_log

OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_MARK = ".site"


def trim(error: BaseException | None, older: BaseException | None) -> None:
    """Trims the tracebacks of an error and its causes, but for an `older` one that the caller is handling."""
    pending, seen = [error], {id(older)}
    while pending and debug_log() is None:
        if id(each := pending.pop()) not in seen and each is not None:
            seen.add(id(each))
            each.__traceback__ = trimmed(each.__traceback__)
            pending += [each.__cause__, each.__context__]


def trimmed(traceback: TracebackType | None) -> TracebackType | None:
    """A copy of the traceback with only the user's frames, one for each of their calls."""
    kept: list[TracebackType] = []
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if not code.co_filename.startswith(OURS) and not is_imitation(code):
            if is_part(code) and kept and kept[-1].tb_frame.f_code.co_name == code.co_name:
                del kept[-1:]
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback


def instrumented_entries(traceback: TracebackType | None) -> list[TracebackType]:
    entries = []
    while traceback is not None:
        if is_instrumented(traceback.tb_frame.f_code):
            entries.append(traceback)
        traceback = traceback.tb_next
    return entries


class Site(NamedTuple):
    """An entry of a traceback that keeps nothing of its call alive."""

    frame: FrameType
    offset: int
    line: int


def site_of(entry: TracebackType) -> Site:
    """A `Site` with the entry's file, function, globals and position."""
    code, line = entry.tb_frame.f_code, entry.tb_lineno
    _, last, start, end = next(itertools.islice(code.co_positions(), entry.tb_lasti // 2, None))
    there, offset = _code_at(code.co_filename, code.co_name, (line, last or line, start or 0, end or 0))
    function = FunctionType(as_part(there) if is_part(code) else there, entry.tb_frame.f_globals)
    return Site(function(None).gi_frame, offset, line)


@functools.lru_cache(maxsize=4096)
def _code_at(filename: str, name: str, position: tuple[int, int, int, int]) -> tuple[CodeType, int]:
    """Code with an instruction at that position, and its offset. It is a generator's, whose frame has no caller."""
    tree = ast.parse("lambda site: (yield)", mode="eval")
    for node in ast.walk(tree):
        vars(node).update(zip(("lineno", "end_lineno", "col_offset", "end_col_offset"), position, strict=True))
    code = next(each for each in compile(tree, filename, "eval").co_consts if isinstance(each, CodeType))
    offset = next((2 * k for k, each in enumerate(code.co_positions()) if each == position), 0)
    return code.replace(co_name=name, co_qualname=name, co_varnames=(_MARK,)), offset


def with_sites(sites: Sequence[Site], traceback: TracebackType | None) -> TracebackType | None:
    for site in reversed(sites):
        traceback = TracebackType(traceback, *site)
    return traceback


def drop_sites(error: BaseException) -> None:
    """Takes the made-up frames off a stopped replay's exception, since the trace will raise it again in real ones."""
    while (entry := error.__traceback__) is not None and entry.tb_frame.f_code.co_varnames == (_MARK,):
        error.__traceback__ = entry.tb_next
