"""Python's operators, indexing and tests. Each goes to the trace, to the user's own method, or to a step."""

import collections
import operator
from collections.abc import Callable
from types import MappingProxyType
from typing import Any

import numpy as np

from lanewise.array.dispatch import Dispatch, Manner, is_inert
from lanewise.array.flags import Flags
from lanewise.array.flat import Flat
from lanewise.array.incoming import LONGEST_TUPLE
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.new_classes import is_unguarded
from lanewise.array.operands import leaves
from lanewise.array.registry import Method
from lanewise.array.stand_in import Held, Private, StandIn, Symbol
from lanewise.capture import keys, sets
from lanewise.capture.attributes import is_function
from lanewise.capture.extensions import Postponed
from lanewise.capture.iteration import Along, unrolled
from lanewise.capture.operands import for_numpy, snapshot
from lanewise.capture.values import Made
from lanewise.capture.world import INDEXED, Outside, World
from lanewise.tape import ABSENT

PLAIN_CONTAINERS = frozenset({list, tuple, dict, set, frozenset, range, collections.deque, collections.OrderedDict})
PLAIN_CONTAINERS |= {collections.defaultdict, type({}.keys()), type({}.values()), type({}.items())}
_OWN_CONTAINERS = (list, tuple, dict, set)
_HASHING: tuple[type, ...] = (dict, set, frozenset, collections.OrderedDict, collections.defaultdict, type({}.keys()))
_REFLECTED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_SPARSE = "SciPy multiplies sparse matrices"


def operate(world: World, name: str, *operands: object) -> Any:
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
    if type(first) in _OWN_CONTAINERS and name[0] == "i" and isinstance(operands[-1], np.ndarray | np.generic):
        return world.unknown(function, operands, {})  # NumPy decides whether the list is changed or replaced
    if not any(hasattr(each.__class__, "__array__") for each in operands) and {list, tuple} & {*map(type, operands)}:
        return function(*[world.trace.known(each) if isinstance(each, StandIn) else each for each in operands])
    return world.trace.call(function, *for_numpy(world, operands))


def _is_long_repeat(world: World, operands: tuple[object, ...]) -> bool:
    """Of `[0.0] * count`. A list of the function's own would need a trace for each count."""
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
    """For what makes a string of values, which is never a fallback."""
    values = list(leaves((operands, options)))
    if all(map(is_inert, values)):
        if any(isinstance(each, StandIn) for each in values):
            return world.trace.step(function, operands, options, Manner.PURE)
        return function(*operands, **options)  # type: ignore[operator]
    return world.unknown(function, operands, options)


def _on_objects(world: World, name: str, function: object, operands: tuple[object, ...]) -> object:
    if any(map(is_unguarded, operands)):
        return world.unknown(function, operands, {}, _meaning(operands))
    first, kinds = operands[0], [each.__class__ for each in operands]
    if any(kind.__module__.startswith("scipy.sparse") for kind in kinds) and name in ("matmul", "mul"):
        return sparse_product(world, function, operands)
    if (
        isinstance(first, LazyArray | Symbol)
        or isinstance(operands[-1], LazyArray)
        or any(issubclass(k, np.dtype) for k in kinds)
    ):
        converted = for_numpy(world, operands)
        if not any(isinstance(each, Outside) for each in converted) and not (
            isinstance(first, Outside) and name[0] == "i"
        ):
            return operate(world, name, *converted)
    if set(kinds) <= {list, tuple, int} and not (isinstance(first, Outside) and name[0] == "i"):
        copies = [snapshot(world, each) if isinstance(each, Outside) else each for each in operands]
        if all(each is not None for each in copies):
            return operate(world, name, *copies)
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
            raise TypeError(
                f"unsupported operand type(s) for {plain}: {' and '.join(repr(kind.__name__) for kind in kinds)}"
            )
    return world.unknown(function, operands, {}, _meaning(operands))


def _meaning(operands: tuple[object, ...]) -> str:
    if any(map(is_unguarded, operands)):
        return "its class is made in the call"
    kind = next(each._kind for each in operands if isinstance(each, Outside))
    return f"a `{kind.__name__}` has a meaning of its own"


def sparse_product(world: World, function: object, operands: tuple[object, ...]) -> object:
    result = world.trace.step(function, operands, {}, Manner.READING, _SPARSE)
    world.trace.end_operation()
    return result


def _by_method(world: World, function: Callable[..., object], holder: Outside, *operands: object) -> object:
    method = world.member(holder._kind, f"__{function.__name__}__")
    if is_function(method):
        return world.call(method, holder, *operands)
    return world.unknown(function, (holder, *operands), {}, _meaning((holder,)))


def is_plain_key(key: object) -> bool:
    """Whether to hash it and compare it runs no code of anyone's."""
    return all(is_inert(each) and not isinstance(each, np.ndarray) for each in leaves(key))


def is_plain_container(world: World, holder: Outside, special: str) -> bool:
    kind = holder._kind
    return kind in PLAIN_CONTAINERS or (
        issubclass(kind, tuple) and world.member(kind, special) is getattr(tuple, special, None)
    )


def get_item(world: World, holder: Any, key: object) -> Any:
    if isinstance(holder, LazyArray | Symbol):
        return world.trace.call(operator.getitem, holder, for_numpy(world, key))
    if isinstance(holder, Outside):
        origin = holder._origin.then(f"[{key!r}]" if type(key) in (int, str) else "[...]")
        is_plain = is_plain_container(world, holder, "__getitem__") or holder._kind is MappingProxyType
        if (
            is_plain
            and is_plain_key(key)
            and (holder._kind is not collections.defaultdict or contains(world, holder, key))
        ):
            return world.read(origin, operator.getitem, holder, key)
        return _by_method(world, operator.getitem, holder, key)
    if any(holder is each for each in INDEXED):
        if holder is np.s_ or holder is np.index_exp:
            return holder[key]
        return world.trace.call(type(holder).__getitem__, holder, for_numpy(world, key))
    if keys.concerns(world, holder, key):
        if (item := keys.get(world, holder, key)) is ABSENT:
            raise KeyError(key)
        return world.boundary.current(item)
    if type(holder) in (*_OWN_CONTAINERS, str, bytes, range):
        return world.boundary.current(holder[_own_key(world, key)])
    if type(holder) in (Flat, Flags) or isinstance(holder, np.dtype | np.generic):
        return holder[for_numpy(world, key)]
    return world.unknown(operator.getitem, (holder, key), {})


def _own_key(world: World, key: object) -> object:
    return (
        world.trace.known(key)
        if all(type(each) is Symbol or not isinstance(each, Held) for each in leaves(key))
        else key
    )


def set_item(world: World, holder: Any, key: object, value: object) -> None:
    if type(holder) is Symbol and (isinstance(value, Outside) or type(value) in _OWN_CONTAINERS):
        world.unknown(operator.setitem, (holder, key, value), {})  # an array of objects keeps the value itself
    elif isinstance(holder, LazyArray | Symbol):
        world.trace.call(operator.setitem, holder, *for_numpy(world, (key, value)))
    elif type(holder) in (Flat, Flags):
        holder[for_numpy(world, key)] = for_numpy(world, value)
    elif type(holder) is list and type(key) is slice and isinstance(value, Held | Private | LazyArray):
        if (items := unrolled(world, value)) is None:
            world.unknown(operator.setitem, (holder, key, value), {})
        else:  # to draw the items may give the list to other code
            world.operate("setitem", holder, key, tuple(items))
    elif keys.concerns(world, holder, key):
        keys.put(world, holder, key, value)
    elif type(holder) in _OWN_CONTAINERS:
        holder[_own_key(world, key)] = value
    elif not isinstance(holder, Outside):
        world.unknown(operator.setitem, (holder, key, value), {})
    elif holder._kind in PLAIN_CONTAINERS and is_plain_key(key) and type(key) is not slice:
        world.store(operator.setitem, holder, key, value)
    else:
        _by_method(world, operator.setitem, holder, key, value)


def delete_item(world: World, holder: Any, key: object) -> None:
    if keys.concerns(world, holder, key):
        if keys.remove(world, holder, key) is ABSENT:
            raise KeyError(key)
    elif type(holder) in _OWN_CONTAINERS:
        del holder[_own_key(world, key)]
    elif isinstance(holder, Outside) and holder._kind in PLAIN_CONTAINERS and is_plain_key(key):
        world.store(operator.delitem, holder, key)
    else:
        world.unknown(operator.delitem, (holder, key), {})


def contains(world: World, container: Any, item: object) -> bool:
    if type(container) is Made and container.function == Method("keys"):
        container = world.boundary.current(container.operand)
    if isinstance(container, Outside):
        if container._kind in _HASHING and is_plain_key(item):
            return bool(world.read(container._origin, operator.contains, container, item))
        return bool(_by_method(world, operator.contains, container, item))
    if keys.concerns(world, container, item):
        return keys.get(world, container, item) is not ABSENT
    keys.close_within(world, (container, item))
    if isinstance(container, LazyArray):
        return item in container
    if type(container) in (*_OWN_CONTAINERS, str, bytes, range, frozenset) and not isinstance(item, Symbol):
        container, item = world.boundary.settled_all((container, item))
        return (for_numpy(world, item) if isinstance(item, np.dtype) else item) in container
    return bool(world.trace.call(operator.contains, container, item))


def truth(world: World, value: object) -> bool:
    value = world.outside(value) if isinstance(value, Postponed) else value
    if not isinstance(value, Outside):
        return bool(value)
    if value._kind in PLAIN_CONTAINERS:
        return bool(world.read(value._origin, operator.truth, value))
    for special in ("__bool__", "__len__"):
        if (method := world.member(value._kind, special)) is not ABSENT:
            return bool(
                world.call(method, value) if is_function(method) else world.unknown(operator.truth, (value,), {})
            )
    return True


def identical(world: World, first: object, second: object) -> bool:
    first, second = (each.iterator if type(each) is Along else world.boundary.current(each) for each in (first, second))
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
    is_scalar = LazyScalar in map(type, pair)
    operands = (
        world.trace.reals(pair, False)
        if is_scalar
        else [_operand(each, found) for each, found in zip(pair, known, strict=True)]
    )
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
"""For when one of the two is open."""
_ON_CONTAINERS: dict[str, Callable[..., object]] = {
    "getitem": get_item, "setitem": set_item, "delitem": delete_item, "contains": contains, "truth": truth,
    "is_": identical,
}  # fmt: skip
