"""The function's own sets.

The order of a set follows from the hashes of its members, so a symbol in one would need a trace for each value. Such
a set is a real one in a register. Until other code has it, work on it is a step that no pending work has to wait for.
"""

import operator
from collections.abc import Callable, Sequence

import numpy as np

from lanewise.array.boundary import Origin
from lanewise.array.dispatch import Dispatch, is_inert
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves
from lanewise.array.stand_in import Symbol
from lanewise.capture.world import Outside, World
from lanewise.tape import Register


def is_private(world: World, value: object) -> bool:
    """Whether the value is a real set that no other code has been given."""
    if not world.boundary.private_sets or type(value) is not Outside or type(value._register) is not Register:
        return False
    return value._register.number in world.boundary.private_sets and type(world.trace) is Dispatch


def apply(world: World, function: Callable[..., object], *operands: object, changes: bool = False) -> object:
    """Calls a function on sets and their members. It may give a new set, or if it `changes` one, that is the first."""
    boundary, has_real = world.boundary, any(is_private(world, each) for each in operands)
    members = _members([each for each in operands if not is_private(world, each)])
    is_plain = all(is_inert(each) and not isinstance(each, np.ndarray | LazyArray) for each in members)
    can_step = is_plain and type(world.trace) is Dispatch and world.trace.inner is None
    if has_real and not can_step:
        return world.unknown(function, operands, {})
    if not can_step or not (has_real or Symbol in map(type, members)):
        return boundary.sets.apply(function, *operands, changes=changes)
    if changes and type(operands[0]) is set:
        _keep(world, boundary.real(operands[0], shares=True))
    for member in filter(world.trace.is_active, members):  # so that it is known again when it is read
        boundary.real(member, shares=True)
    register = world.tape.call(function, *[boundary.real(each, shares=False) for each in operands])
    if changes and getattr(function, "__module__", None) == operator.ior.__module__:
        return boundary.current(operands[0])
    result = boundary.take(register, Origin("a set"))
    if type(result) is Outside and result._kind is set:
        _keep(world, register)
    return result


def _keep(world: World, register: object) -> None:
    assert type(register) is Register
    world.boundary.private_sets.add(register.number)


def _members(operands: Sequence[object]) -> list[object]:
    """All the values within the operands. A dict's values count too, since a step would have to make them."""
    return [*leaves([[*x, *x.values()] if type(x) is dict else [*x] if type(x) is set else x for x in operands])]
