"""Python's operators and tests. Each goes to the trace, to the user's own method, or to a step."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.array.dispatch import Dispatch, Manner, is_inert
from lanewise.array.incoming import LONGEST_TUPLE
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.list_parameters import Reading
from lanewise.array.new_classes import is_unguarded
from lanewise.array.operands import leaves
from lanewise.array.stand_in import Held, Private, StandIn, Symbol
from lanewise.capture import keys, sets
from lanewise.capture.attributes import is_function
from lanewise.capture.extensions import Postponed
from lanewise.capture.items import (
    OWN_CONTAINERS,
    PLAIN_CONTAINERS,
    contains,
    delete_item,
    get_item,
    set_item,
    why_not_fused,
)
from lanewise.capture.iteration import OverIterator
from lanewise.capture.operands import for_numpy, snapshot
from lanewise.capture.world import Outside, World
from lanewise.tape import ABSENT

_SIGNS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**", "matmul": "@",
    "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip
_REFLECTED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_SPARSE = "SciPy multiplies sparse matrices"


def operate(world: World, name: str, *operands: object) -> Any:
    """Applies the function of that name in `operator`."""
    if name in _ON_CONTAINERS:
        return _ON_CONTAINERS[name](world, *operands)
    if name in _ON_DICTS and any(keys.is_open(world, each) for each in operands) and {*map(type, operands)} == {dict}:
        return _ON_DICTS[name](world, *operands)
    if not any(isinstance(each, Outside) for each in operands):  # or else a step or the user's method gets them
        keys.close_within(world, operands)
    function, first = getattr(operator, f"__{name}__"), operands[0]
    if name[0] == "i" and name != "invert" and not _is_mutable(first):
        name, function = name[1:], getattr(operator, f"__{name[1:]}__")
    if name == "mod" and issubclass(first.__class__, str | bytes):
        return text(world, function, *operands)
    if world.boundary.private_sets and any(sets.is_private(world, each) for each in operands):
        is_of_sets = all(type(each) in (set, frozenset) or sets.is_private(world, each) for each in operands)
        if is_of_sets and len(operands) == 2:
            return sets.apply(world, function, *operands, changes=name[0] == "i")
    if any(isinstance(each, Outside) for each in operands):
        return _on_objects(world, name, function, operands)
    if name == "mul" and _is_long_repeat(world, operands):
        return world.trace.step(function, operands, {}, Manner.PURE)
    if any(isinstance(each, Private) for each in operands):
        return world.unknown(function, operands, {})
    if not any(isinstance(each, StandIn) for each in operands):
        if type(first) is set and name not in _REFLECTED and type(operands[-1]) in (set, frozenset):
            return world.boundary.sets.apply(function, *operands, changes=name[0] == "i" and name != "invert")
        if name in _REFLECTED:
            operands = world.boundary.settled_all(operands)
        heeds_errstate = any(isinstance(each, np.number) for each in operands)
        is_arithmetic = all(isinstance(each, int | float | complex | np.number) for each in operands)
        return world.trace.call(function, *operands) if heeds_errstate and is_arithmetic else function(*operands)
    if type(first) in OWN_CONTAINERS and name[0] == "i" and isinstance(operands[-1], np.ndarray | np.generic):
        return world.unknown(function, operands, {})  # NumPy decides whether the list is changed or replaced
    if not any(hasattr(each.__class__, "__array__") for each in operands) and {list, tuple} & {*map(type, operands)}:
        return function(*[world.trace.known(each) if isinstance(each, StandIn) else each for each in operands])
    return world.trace.call(function, *for_numpy(world, operands, _reading(name, operands)))


def _reading(name: str, operands: tuple[object, ...]) -> Reading:
    """What an operator makes of a list. Python's numbers make no array of it, and NumPy's repeat it in a product."""
    converting = np.ndarray if name.endswith("mul") else np.ndarray | np.number | np.bool_
    return Reading.ARRAY if any(issubclass(each.__class__, converting) for each in operands) else Reading.LIST


def _is_long_repeat(world: World, operands: tuple[object, ...]) -> bool:
    """Whether it is a long `[0.0] * count`. As a list of the function's own, that would need a trace for each count."""
    items, count = operands if type(operands[0]) is list else operands[::-1]
    if type(items) is not list or not items or count.__class__ is not int or type(world.trace) is not Dispatch:
        return False
    are_plain = all(each is None or each.__class__ in (bool, int, float, str) for each in items)
    return are_plain and not world.trace.strict and bool(world.operate("gt", count, LONGEST_TUPLE // len(items)))


def _is_mutable(value: object) -> bool:
    if isinstance(value, StandIn):
        return isinstance(value, Outside | np.ndarray)
    return type(value) in (list, dict, set)


def text(world: World, function: object, *operands: object, **options: object) -> object:
    """Records a call that makes a string of values. That never counts as a fallback."""
    values = list(leaves((operands, options)))
    if all(map(is_inert, values)):
        if any(isinstance(each, StandIn) for each in values):
            return world.trace.step(function, operands, options, Manner.PURE)
        return function(*operands, **options)  # type: ignore[operator]
    return world.unknown(function, operands, options)


def _on_objects(world: World, name: str, function: object, operands: tuple[object, ...]) -> object:
    """Applies an operator when an operand is an object from outside."""
    if any(map(is_unguarded, operands)):
        return world.unknown(function, operands, {}, why_not_fused(operands))
    first, kinds = operands[0], [each.__class__ for each in operands]
    if any(kind.__module__.startswith("scipy.sparse") for kind in kinds) and name in ("matmul", "mul"):
        return sparse_product(world, function, operands)
    can_copy = not (isinstance(first, Outside) and name[0] == "i")
    has_array = isinstance(first, LazyArray | Symbol) or isinstance(operands[-1], LazyArray)
    if has_array or any(issubclass(kind, np.dtype) for kind in kinds):
        converted = for_numpy(world, operands, _reading(name, operands))
        if can_copy and not any(isinstance(each, Outside) for each in converted):
            return operate(world, name, *converted)
    if can_copy and set(kinds) <= {list, tuple, int}:
        copies = [snapshot(world, each) if isinstance(each, Outside) else each for each in operands]
        if all(each is not None for each in copies):
            return operate(world, name, *copies)
    return _by_special_methods(world, name, function, operands)


def _by_special_methods(world: World, name: str, function: object, operands: tuple[object, ...]) -> object:
    """Tries the operands' methods in Python's order. It is left to Python from the first one that cannot be inlined."""
    first, kinds = operands[0], [each.__class__ for each in operands]
    is_in_place = name[0] == "i" and name != "invert"
    plain = name[1:] if is_in_place else name
    attempts = [(first, f"__{name}__", operands[1:])] + [(first, f"__{plain}__", operands[1:])] * is_in_place
    if len(operands) == 2:
        if kinds[0] is not kinds[1] and issubclass(kinds[1], kinds[0]):
            return world.unknown(function, operands, {})
        if kinds[0] is not kinds[1] or plain in _REFLECTED:
            attempts.append((operands[1], f"__{_REFLECTED.get(plain, f'r{plain}')}__", (first,)))
    methods = [
        ABSENT if each.__class__ in (int, float, bool) else world.member(each.__class__, special)
        for each, special, _ in attempts
    ]
    for k, ((each, _, others), method) in enumerate(zip(attempts, methods, strict=True)):
        if method is not ABSENT and not is_function(method):
            break
        if method is not ABSENT and (result := world.call(method, each, *others)) is not NotImplemented:
            return result
        if k == len(attempts) - 1 and any(map(is_function, methods)):
            if plain in ("eq", "ne"):
                return identical(world, *operands) == (plain == "eq")
            raise _unsupported(plain, is_in_place, kinds)
    return world.unknown(function, operands, {}, why_not_fused(operands))


def _unsupported(name: str, is_in_place: bool, kinds: list[type]) -> TypeError:
    """Python's error for an operator that the operands' methods have all declined."""
    sign, classes = _SIGNS.get(name, name) + "=" * is_in_place, " and ".join(repr(kind.__name__) for kind in kinds)
    if name in _REFLECTED:
        return TypeError(f"'{sign}' not supported between instances of {classes}")
    return TypeError(f"unsupported operand type(s) for {'** or pow()' if sign == '**' else sign}: {classes}")


def sparse_product(world: World, function: object, operands: tuple[object, ...]) -> object:
    result = world.trace.step(function, operands, {}, Manner.READING, _SPARSE)
    world.trace.end_operation()
    return result


def truth(world: World, value: object) -> bool:
    """`bool(value)`"""
    value = world.outside(value) if isinstance(value, Postponed) else value
    if not isinstance(value, Outside):
        return bool(value)
    if value._kind in PLAIN_CONTAINERS:
        return bool(world.read(value._origin, operator.truth, value))
    for special in ("__bool__", "__len__"):
        if (method := world.member(value._kind, special)) is not ABSENT:
            if not is_function(method):
                return bool(world.unknown(operator.truth, (value,), {}))
            return bool(world.call(method, value) if special == "__bool__" else world.call(len, value))
    return True


def identical(world: World, first: object, second: object) -> bool:
    """`first is second`"""
    first, second = (
        each.iterator if type(each) is OverIterator else world.boundary.current(each) for each in (first, second)
    )
    if first is second:
        return True
    if first.__class__ is not second.__class__ and not (is_unguarded(first) or is_unguarded(second)):
        return False
    pair = [world.trace.current_form(each) for each in (first, second)]
    if any(type(each) is not LazyScalar and isinstance(each, LazyArray) and each._real is None for each in pair):
        return False  # no other code has seen it
    if any(isinstance(each, Private) or type(each) in (list, dict, set) for each in pair):
        return False
    known = [each if isinstance(each, StandIn) else world.boundary.register_of(each) for each in pair]
    if known[0] is None and known[1] is None:
        return False
    operands = world.trace.reals(pair, False) if LazyScalar in map(type, pair) else map(_operand, pair, known)
    return world.tape.ask(operator.is_, *operands)


def _operand(value: object, register: object) -> object:
    if isinstance(value, LazyArray):
        return value._real
    return value._register if isinstance(value, Held) else value if register is None else register


_ON_DICTS: dict[str, Callable[..., object]] = {
    "eq": keys.are_equal,
    "ne": lambda world, first, second: not keys.are_equal(world, first, second),
    "or": lambda world, first, second: keys.update(world, keys.copy(world, first), second),
    "ior": keys.update,
}
"""The operators on two dicts of which one is open. See `keys.py`."""
_ON_CONTAINERS: dict[str, Callable[..., object]] = {
    "getitem": get_item, "setitem": set_item, "delitem": delete_item, "contains": contains, "truth": truth,
    "is_": identical,
}  # fmt: skip
