"""Makes a callee find the user's frames above it, in a replay as in a trace.

`logging` and `warnings` look there for a file and a line, and numexpr for variables. Each frame is played by a function
of one line that has the user's file, name, line and globals, and passes the call on.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType

from lanewise.capture.rewrite import FRAME

_MOST_OUTER_FRAMES = 3
_PASSING_ON: CodeType = (lambda callee, /, *args, **kwargs: callee(*args, **kwargs)).__code__.replace(
    co_varnames=(".callee", ".args", ".kwargs")
)


def is_imitation(code: CodeType) -> bool:
    """Whether it is the code of a frame that only passes a call on: one of this module's, or a set display's."""
    return code.co_varnames[:1] in ((".callee",), (".item0",)) or ".call" in code.co_consts


def is_instrumented(code: CodeType) -> bool:
    return code.co_varnames[:1] == (FRAME,)


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


def inner_frames(entry: FrameType) -> list[FrameType]:
    """The frames of instrumented code that run under `entry`, the outermost first."""
    found = []
    for frame in _frames():
        if frame is entry:
            break
        if is_instrumented(frame.f_code):
            found.append(frame)
    return found[::-1]


def outer_frames(entry: FrameType) -> list[FrameType]:
    """The nearest frames that called `entry`, the outermost first. A replay has them right above it."""
    found, frame = list[FrameType](), entry.f_back
    while frame is not None and len(found) < _MOST_OUTER_FRAMES:
        found.append(frame)
        frame = frame.f_back
    return found[::-1]


def imitation(frame: FrameType) -> Callable[..., object]:
    """`f(callee, *args, **kwargs)`, which makes the call from a frame that looks like this one."""
    code = frame.f_code
    return FunctionType(_passing_on(code.co_filename, code.co_name, frame.f_lineno or 0), frame.f_globals)


@functools.lru_cache(maxsize=4096)
def _passing_on(filename: str, name: str, line: int) -> CodeType:
    return _PASSING_ON.replace(co_filename=filename, co_name=name, co_qualname=name, co_firstlineno=line)


def with_variables(frame: FrameType, names: tuple[str, ...]) -> Callable[..., object]:
    """`f(values, callee, *args, **kwargs)`, which makes the call from a frame with these variables alone."""
    template = compile(f"lambda {', '.join(names)}: '.callee'.__call__()", "", "eval").co_consts[0]
    code, namespace = frame.f_code, frame.f_globals
    template = template.replace(co_filename=code.co_filename, co_name=code.co_name, co_firstlineno=frame.f_lineno)

    def call(values: tuple[object, ...], callee: Callable[..., object], /, *args: object, **kwargs: object) -> object:
        bound = functools.partial(callee, *args, **kwargs)
        constants = [bound if each == ".callee" else each for each in template.co_consts]
        return FunctionType(template.replace(co_consts=(*constants, ".call")), namespace)(*values)

    return call
