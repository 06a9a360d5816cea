"""Operators that are called by name, `len`, and the functions that make text."""

import functools
import operator
from typing import Any

import numpy as np

from lanewise.array.dispatch import is_inert
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import holds_lazy, leaves
from lanewise.capture import attributes, operators
from lanewise.capture.items import is_plain_container
from lanewise.capture.standard.registry import HANDLERS, handles
from lanewise.capture.values import LazyIterable
from lanewise.capture.world import Outside, World


@handles(len)
def _len(world: World, value: Any) -> object:
    if isinstance(value, LazyArray):
        value = world.trace.current_form(value)
    if isinstance(value, LazyArray) and value.ndim:
        return world.trace.exposed(value.shape[0])
    if isinstance(value, LazyArray):  # NumPy raises
        return len(value.dtype.type() if isinstance(value, np.generic) else value)
    if type(value) is LazyIterable and type(value.operand) is dict:
        return _len(world, world.boundary.current(value.operand))
    if isinstance(value, Outside):
        if is_plain_container(world, value, "__len__"):
            return world.read(value._origin.then(".length"), len, value)
        method = world.member(value._kind, "__len__")
        if attributes.is_function(method):
            return _as_length(world, world.call(method, value))
        return world.unknown(len, (value,), {})
    return len(value) if type(value) in (list, tuple, dict, set) else NotImplemented


def _as_length(world: World, result: object) -> object:
    """What `len` makes of the result of a `__len__`: always Python's int, which promotes weakly."""
    if result.__class__ is not int:
        result = world.call(int, world.call(operator.index, result))
    world.raise_if(world.operate("lt", result, 0), ValueError("__len__() should return >= 0"))
    return result


@handles(bool)
def _bool(world: World, value: object = False) -> bool:
    return bool(value)


def _operator(name: str, world: World, *operands: object) -> object:
    return world.operate(name, *operands)


_NAMES = """add sub mul truediv floordiv mod pow matmul and or xor lshift rshift iadd isub imul itruediv ifloordiv
    imod ipow imatmul iand ior ixor ilshift irshift lt le gt ge eq ne neg pos abs invert getitem
    setitem delitem contains"""
HANDLERS.update({id(getattr(operator, f"__{name}__")): functools.partial(_operator, name) for name in _NAMES.split()})
HANDLERS.update({id(getattr(operator, name)): functools.partial(_operator, name) for name in ("truth", "is_")})
HANDLERS[id(abs)] = functools.partial(_operator, "abs")


@handles(operator.concat, operator.iconcat, operator.call, with_function=True)
def _on_the_operands_themselves(function: object, world: World, /, *args: object, **kwargs: object) -> object:
    """These functions are pure, but may change or call an operand, so they must not get a copy."""
    return world.unknown(function, args, kwargs)


@handles(pow)
def _pow(world: World, base: object, exp: object) -> object:
    return world.operate("pow", base, exp)


@handles(divmod)
def _divmod(world: World, *operands: object) -> object:
    return world.trace.call(np.divmod, *operands) if holds_lazy(operands) else NotImplemented


@handles(str, repr, ascii, format, with_function=True)
def _text(function: object, world: World, *args: object, **kwargs: object) -> object:
    return operators.text(world, function, *args, **kwargs)


@handles(print)
def _print(world: World, *args: object, **kwargs: object) -> object:
    if all(map(is_inert, leaves(args))):
        return world.effect(print, *args, **kwargs)
    return world.unknown(print, args, kwargs)
