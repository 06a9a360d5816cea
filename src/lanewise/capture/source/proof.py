"""Whether two code objects do the same."""

import inspect
import struct
from types import CodeType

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


def is_identical(candidate: CodeType | None, code: CodeType) -> bool:
    """Equal in all but their own names and their positions."""
    return candidate is not None and _exact(candidate) == _exact(code)


def _exact(code: CodeType) -> object:
    constants = tuple(_exact(each) if isinstance(each, CodeType) else _constant(each) for each in code.co_consts)
    names = code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars
    return _signature(code), code.co_code, code.co_exceptiontable, names, constants


def _signature(code: CodeType) -> object:
    return code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags & _FLAGS


def _constant(value: object) -> object:
    """`==` takes 1 for 1.0 and 0.0 for -0.0, and no NaN for itself."""
    if type(value) is float or type(value) is complex:
        return type(value), struct.pack("dd", value.real, value.imag)
    if type(value) is tuple:
        return tuple, *map(_constant, value)
    if type(value) is frozenset:
        return frozenset, len(value), frozenset(map(_constant, value))
    if type(value) is slice:
        return slice, *map(_constant, (value.start, value.stop, value.step))
    return type(value), value
