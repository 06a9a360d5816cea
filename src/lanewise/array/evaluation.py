"""Computes pending values: chooses which, makes one program of them, and points the remaining work at the results."""

import functools
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, cast

from lanewise import ir
from lanewise.array.storage import Binding, Storage
from lanewise.ir import Node, Program, Size, sizes
from lanewise.ir.inverse import inverse
from lanewise.ir.marks import unmarked
from lanewise.ir.writes import chain_of_stores
from lanewise.tape import Register

_MOVES = frozenset({"view", "reshape"})
_MOST_NODES_LEFT = 500
"""Each evaluation walks the work that stays pending, so a loop must not let it grow without end."""


class Batch(NamedTuple):
    """One program, and what its inputs, parameters and outputs stand for."""

    program: Program
    bindings: list[Binding]
    symbols: dict[Node, Register]
    """The parameters that a replay gets anew."""
    fresh: list[Storage]
    """The storages that have no memory yet, one for each output."""
    written: list[Storage]


def choose(
    asked: Sequence[Storage], waiting: Sequence[Storage], alive: Collection[Storage], is_looping: bool
) -> list[Storage]:
    """The storages to compute: those that are asked for, and other pending ones that are better computed now.

    Most local variables are never used again, so of the values that the work passes through only the last ones, and the
    small ones, are kept. In a loop all are, or each round would repeat the rounds before it.
    """
    chosen = dict.fromkeys(asked)
    others = {_core(storage)[0]: storage for storage in waiting if storage not in chosen}
    if not others:
        return list(chosen)
    work = ir.topological(storage.value for storage in asked)
    largest = _greatest(node.attr.layout.size for node in work if node.op == "bound")
    unshadowed = {storage.value for storage in asked}
    for node in reversed(work):
        storage = others.get(node)
        if storage is not None and not is_free(node):
            size = storage.frame.size
            if is_looping or not storage.frame.shape or 8 * size <= largest:
                chosen[storage] = None
            elif node in unshadowed and size <= 4 * largest:
                chosen[storage] = None
                continue
        if node in unshadowed:
            unshadowed.update(node.args)
    return [*chosen, *_costly_to_keep(chosen, waiting, alive, is_looping)]


def is_orphan(binding: Binding, alive: Collection[Storage]) -> bool:
    """Whether pending work alone keeps this memory from being freed."""
    return binding.is_detached or (not binding.is_constant and binding.owner() not in alive)


def _costly_to_keep(
    chosen: Collection[Storage], waiting: Sequence[Storage], alive: Collection[Storage], is_looping: bool
) -> list[Storage]:
    """Pending values that are about as small as the memory which would have to be copied or kept for them."""
    rest = [storage for storage in waiting if storage not in chosen]
    nodes = reached(rest, chosen)
    if len(nodes) > _MOST_NODES_LEFT:
        return rest
    doomed = {storage.source for storage in chosen if storage.memory is not None}
    kept: dict[Node, int] = {}
    for node in nodes:
        if node.op != "bound":
            kept[node] = _greatest(kept.get(arg, 0) for arg in node.args)
        elif node in doomed or (is_looping and is_orphan(node.attr, alive)):
            kept[node] = node.attr.layout.nbytes
    return [storage for storage in rest if storage.frame.nbytes <= 2 * kept.get(storage.value, -1)]


def _greatest(counts: Iterable[Size]) -> int:
    """The greatest count, or 0. It leaves no guard on which of several named sizes that is."""
    nothing: Size = 0
    greatest = functools.reduce(sizes.maximum, counts, nothing)
    return cast(int, greatest)


def work_of(chosen: Sequence[Storage]) -> list[Node]:
    """The nodes that compute these storages, in topological order. The memory that they write comes first."""
    targets = [storage.source for storage in chosen if storage.memory is not None]
    return ir.topological([*targets, *(storage.value for storage in chosen)])


def batch(chosen: Sequence[Storage], nodes: Sequence[Node], targets: Sequence[Node]) -> Batch:
    """Makes a program of the nodes, with inputs and parameters in place of the trace's own leaves."""
    fresh = [storage for storage in chosen if storage.memory is None]
    written = [storage for storage in chosen if storage.memory is not None]
    leaves = [node for node in nodes if node.op == "bound"]
    new = {leaf: ir.placeholder(leaf.dtype, leaf.shape, leaf.attr.layout.strides) for leaf in leaves}
    symbols = [node for node in nodes if node.op == "symbol"]
    new |= {node: ir.parameter(0, node.dtype) for node in symbols}
    for node in nodes:
        if node not in new:
            new[node] = unmarked(node.with_args(tuple([new[arg] for arg in node.args])))
    program = Program(
        tuple([new[leaf] for leaf in leaves]),
        tuple([new[storage.value] for storage in fresh]),
        tuple([(new[target], new[storage.value]) for target, storage in zip(targets, written, strict=True)]),
    )
    return Batch(program, [leaf.attr for leaf in leaves], {new[node]: node.attr for node in symbols}, fresh, written)


def commit(work: Batch, outputs: Sequence[Register], rest: Sequence[Storage]) -> None:
    """Gives the computed storages their memory, and makes the rest read it in place of computing it again."""
    done = [*work.fresh, *work.written]
    nodes = reached(rest, done)
    cores = _cores(done, rest) if rest else {}
    for storage, output in zip(work.fresh, outputs, strict=True):
        storage.settle(output)
    for storage in work.written:
        storage.settle()
    new = {
        node: storage.source if back is None else ir.view(storage.source, node.shape, back)
        for node, (storage, back) in cores.items()
    }
    _substitute(nodes, new)
    for storage in rest:
        storage.pending = new[storage.value]


def readers(waiting: Sequence[Storage], nodes: Sequence[Node], leaves: Iterable[Node]) -> list[Storage]:
    """The waiting storages that depend on any of `leaves`. `nodes` are all their work, in topological order."""
    tainted = set(leaves)
    for node in nodes if tainted else ():
        if not tainted.isdisjoint(node.args):
            tainted.add(node)
    return [storage for storage in waiting if storage.value in tainted]


def reached(rest: Sequence[Storage], done: Iterable[Storage] = ()) -> list[Node]:
    """The nodes that `rest` will still need once `done` are computed, in topological order."""
    return ir.topological((storage.value for storage in rest), _cores(done, rest)) if rest else []


def _substitute(nodes: Iterable[Node], new: dict[Node, Node]) -> None:
    """Extends `new` to all of `nodes`, which are in topological order."""
    for node in nodes:
        if node not in new:
            new[node] = node.with_args(tuple([new[arg] for arg in node.args])) if node.args else node


def _core(storage: Storage) -> tuple[Node, ir.IndexMap | None]:
    """The node that readers of a pending storage use, and the view of the storage's memory that equals it.

    The two differ where the readers have the axes in another order than memory has.
    """
    node = storage.value
    if node.op == "view" and (back := inverse(node.attr, node.shape, node.args[0].shape)) is not None:
        return node.args[0], back
    return node, None


def _cores(done: Iterable[Storage], rest: Sequence[Storage]) -> dict[Node, tuple[Storage, ir.IndexMap | None]]:
    """The nodes that can be read from memory once the storages in `done` are computed."""
    cores = [(storage, *_core(storage)) for storage in done]
    # Stores that memory still waits for stay stores. Read from a copy, they would be written back whole.
    owed = (
        {node for each in rest if each.memory is not None for node in chain_of_stores(each.source, each.value)}
        if cores
        else ()
    )
    return {node: (storage, back) for storage, node, back in cores if not is_free(node) and node not in owed}


def is_free(node: Node) -> bool:
    """Whether reading the node costs no more than reading a stored copy would."""
    while node.op in _MOVES:
        node = node.args[0]
    return not node.args
