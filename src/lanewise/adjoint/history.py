"""The log of a loop that is to be run backwards: what each statement overwrote, and which way each branch went.

There is a stack for each dtype. A write to a part of an array logs that part alone.
"""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple, TypeAlias

from lanewise import ir
from lanewise.adjoint.structure import Names
from lanewise.ir import Affine, DType, Node, Size, sizes
from lanewise.ir.loops import Assign, Statement
from lanewise.ir.writes import chain_of_stores
from lanewise.passes.loops.tidy import assignment

Usage: TypeAlias = dict[DType, Size]
"""A number of elements for each stack."""


class Entry(NamedTuple):
    """What is logged for one store."""

    target: Node
    values: list[Node]
    undo: Callable[..., Node]
    """Takes the target's present value and those that were logged, and gives its old one."""


def entries_of(assign: Assign, needed: Container[str]) -> list[list[Entry]]:
    """What to log for the assignment's writes to the `needed` variables, in groups that are pushed in turn.

    The variables that its sizes name are in the last group, since the others' places depend on them.
    """
    groups: list[list[Entry]] = [[], []]
    names = dict(zip(assign.program.inputs, assign.variables, strict=True))
    for target, value in assign.program.writes:
        if names[target] in needed:
            groups[names[target] in assign.names] += _entries(target, value)
    return [group for group in groups if group]


def _entries(target: Node, value: Node) -> list[Entry]:
    stores = [node for node in chain_of_stores(target, value) if node.op in ("update", "scatter")]
    if not stores or any(store.dtype != target.dtype for store in stores):
        return [_whole(target)]
    return [_entry(target, store) for store in stores]


def _whole(target: Node) -> Entry:
    return Entry(target, [target], lambda now, old: old)


def _entry(target: Node, store: Node) -> Entry:
    before, shape = ir.reshape(target, store.shape), store.args[1].shape

    def undo(now: Node, old: Node, *indices: Node) -> Node:
        now = ir.reshape(now, store.shape)
        return ir.reshape(ir.scatter(now, old, indices) if indices else ir.update(now, old, store.attr), target.shape)

    if store.op == "update":
        return Entry(target, [ir.view(before, shape, store.attr)], undo)
    indices = [ir.broadcast_to(index, shape) for index in store.args[2:]]
    return Entry(target, [ir.gather(before, indices), *indices], undo)


def usage_of(values: Sequence[Node]) -> Usage:
    usage: Usage = {}
    for value in values:
        usage[value.dtype] = usage.get(value.dtype, 0) + sizes.product(value.shape)
    return usage


class Log:
    """Writes the statements that push values on the stacks, and pop them."""

    def __init__(self, names: Names, capacities: Usage, is_dry: bool = False) -> None:
        """A log that `is_dry` stores nothing, and only counts."""
        self._names, self.is_dry = names, is_dry
        self._stacks = {dtype: names.new(dtype, capacity) for dtype, capacity in capacities.items() if not is_dry}
        self.tops = {dtype: names.new() for dtype in capacities}

    def start(self) -> list[Statement]:
        return [self._names.set(top, ir.size_value(0)) for top in self.tops.values()]

    def push(self, values: Sequence[Node], inputs: dict[Node, str]) -> list[Statement]:
        if self.is_dry:
            return self._moved(values, 1)
        stacks, places = self._places(values)
        writes = {stack: stack for stack in stacks}
        for value, (stack, place) in zip(values, places, strict=True):
            writes[stack] = ir.update(writes[stack], value, (place,))
        return [*self._moved(values, 1), assignment(inputs | stacks, writes)]

    def pop(self, entries: Sequence[Entry], inputs: dict[Node, str]) -> tuple[Assign, list[Statement]]:
        """The assignment that undoes the stores, and the statements that then take their values off the stacks."""
        values = [value for entry in entries for value in entry.values]
        stacks, places = self._places(values)
        logged = iter([ir.view(stack, x.shape, (at,)) for x, (stack, at) in zip(values, places, strict=True)])
        writes: dict[Node, Node] = {}
        for target, parts, undo in entries:
            writes[target] = undo(writes.get(target, target), *[next(logged) for _ in parts])
        return assignment(inputs | stacks, writes), self._moved(values, -1)

    def pop_into(self, name: str) -> list[Statement]:
        target = self._names.whole(name)
        restore, drop = self.pop([_whole(target)], {target: name})
        return [restore, *drop]

    def _moved(self, values: Sequence[Node], sign: int) -> list[Statement]:
        moves: list[Statement] = []
        for dtype, count in usage_of(values).items():
            top = self._names.whole(self.tops[dtype])
            moves.append(assignment({top: self.tops[dtype]}, {top: top + ir.size_value(sign * count)}))
        return moves

    def _places(self, values: Sequence[Node]) -> tuple[dict[Node, str], list[tuple[Node, Affine]]]:
        """The inputs for the stacks, and where each value lies just below their tops."""
        stacks = {dtype: self._names.whole(self._stacks[dtype]) for dtype in usage_of(values)}
        ends: Usage = {dtype: sizes.named(self.tops[dtype]) for dtype in stacks}
        places = []
        for value in values:
            ends[value.dtype] -= sizes.product(value.shape)
            places.append((stacks[value.dtype], Affine(ends[value.dtype], sizes.dense_strides(value.shape, 1))))
        return {stack: self._stacks[dtype] for dtype, stack in stacks.items()}, places
