"""Leaves our own frames out of a traceback, so that it shows the user's as it would without `jit`."""

import os
from types import TracebackType

from lanewise.capture.callers import is_imitation
from lanewise.capture.scopes import LOCALS
from lanewise.runtime.debug import debug_log

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep


def trim(error: BaseException | None, older: BaseException | None) -> None:
    """With the exceptions that led to it, but for an `older` one that the caller is handling."""
    pending, seen = [error], {id(older)}
    while pending and debug_log() is None:
        if id(each := pending.pop()) not in seen and each is not None:
            seen.add(id(each))
            each.__traceback__ = trimmed(each.__traceback__)
            pending += [each.__cause__, each.__context__]


def trimmed(traceback: TracebackType | None) -> TracebackType | None:
    kept: list[TracebackType] = []
    is_round = False
    while traceback is not None:
        code = traceback.tb_frame.f_code
        is_round |= code.co_filename.startswith(_OURS) and code.co_name == "run_rounds"
        if not code.co_filename.startswith(_OURS) and not is_imitation(code):
            is_round = is_round and bool(kept) and kept[-1].tb_frame.f_code.co_name == code.co_name
            if is_round or code.co_varnames[1:2] == (LOCALS,):  # a part of a loop stands for the frame that it is in
                del kept[-1:]
            is_round = False
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback
