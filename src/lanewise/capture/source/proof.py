"""Compares two code objects, to prove that a tree which compiled to one is the source of the other."""

import inspect
import struct
import sys
from types import CodeType

from lanewise.capture.source.graph import decode

_FLAGS = (
    inspect.CO_OPTIMIZED
    | inspect.CO_NEWLOCALS
    | inspect.CO_VARARGS
    | inspect.CO_VARKEYWORDS
    | inspect.CO_GENERATOR
    | inspect.CO_COROUTINE
    | inspect.CO_ITERABLE_COROUTINE
    | inspect.CO_ASYNC_GENERATOR
)
_HAS_DOCSTRING = 1 << 26  # a flag of code objects from Python 3.14


def is_identical(candidate: CodeType | None, code: CodeType) -> bool:
    """Whether they are equal in all but their own names and their positions."""
    return candidate is not None and _exact(candidate) == _exact(code)


def is_equivalent(candidate: CodeType | None, code: CodeType) -> bool:
    """Whether every path through one takes the same steps as through the other, however the paths are laid out."""
    if candidate is None or _scope(candidate) != _scope(code):
        return False
    if {*code.co_freevars} & {*code.co_varnames, *code.co_cellvars}:  # steps could not tell the two variables apart
        return False
    pending, seen = [(decode(candidate)[0], decode(code)[0])], set()
    while pending:
        ours, theirs = pair = tuple(step.first for step in pending.pop())
        if pair in seen:
            continue
        seen.add(pair)
        if (ours.op, ours.flags, ours.unwinding) != (theirs.op, theirs.flags, theirs.unwinding):
            return False
        if isinstance(ours.argument, CodeType) and isinstance(theirs.argument, CodeType):
            if not is_equivalent(ours.argument, theirs.argument):
                return False
        elif _constant(ours.argument) != _constant(theirs.argument):
            return False
        pending += zip(ours.successors, theirs.successors, strict=True)
        pending += [(ours.handler, theirs.handler)] if ours.handler and theirs.handler else []
    return True


def parameters_of(code: CodeType) -> tuple[str, ...]:
    stars = (code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + stars]


def docstring_of(code: CodeType) -> str | None:
    may_have_one = code.co_flags & _HAS_DOCSTRING if sys.version_info >= (3, 14) else code.co_name[0] != "<"
    return code.co_consts[0] if may_have_one and code.co_consts and isinstance(code.co_consts[0], str) else None


def _scope(code: CodeType) -> object:
    return _signature(code), parameters_of(code), code.co_freevars, set(code.co_cellvars), docstring_of(code)


def _exact(code: CodeType) -> object:
    constants = tuple(_exact(each) if isinstance(each, CodeType) else _constant(each) for each in code.co_consts)
    names = code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars
    return _signature(code), code.co_code, code.co_exceptiontable, names, constants


def _signature(code: CodeType) -> object:
    return code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags & _FLAGS


def _constant(value: object) -> object:
    """A key that is equal only for the same constant. `==` takes 1 for 1.0, 0.0 for -0.0, and no NaN for itself."""
    if type(value) is float or type(value) is complex:
        return type(value), struct.pack("dd", value.real, value.imag)
    if type(value) is tuple:
        return tuple, *map(_constant, value)
    if type(value) is frozenset:
        return frozenset, len(value), frozenset(map(_constant, value))
    if type(value) is slice:
        return slice, *map(_constant, (value.start, value.stop, value.step))
    return type(value), value
