"""Computes pending values: chooses which, makes one program of them, and points the remaining work at the results."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from lanewise import ir
from lanewise.array.layout import overlap
from lanewise.array.placement import inverse
from lanewise.array.storage import Binding, Copier, Storage
from lanewise.ir import Array, Node, Program, sizes
from lanewise.ir.writes import chain_of_stores

_MOVES = frozenset({"view", "reshape"})
_MOST_NODES_LEFT = 500
"""Each evaluation walks the work that stays pending, so a loop must not let it grow without end."""


class Batch(NamedTuple):
    """One program, and what its inputs and outputs stand for."""

    program: Program
    bindings: list[Binding]
    fresh: list[Storage]
    """Those that have no memory yet, one for each output."""
    written: list[Storage]

    @property
    def elements(self) -> int:
        """Of the largest value that it works on. That is 1 for an element of a large input."""
        return max((sizes.estimate_count(node.shape) for node in self.program.nodes if node.args), default=0)


def choose(asked: Sequence[Storage], waiting: Sequence[Storage], is_looping: bool) -> list[Storage]:
    """What is asked for, and those of the other pending values that are better computed now.

    Most local variables are never used again, so of the values that the work passes through only the last ones, and
    the small ones, are kept. In a loop all are, or each round would repeat the rounds before it.
    """
    chosen = dict.fromkeys(asked)
    others = {_core(storage)[0]: storage for storage in waiting if storage not in chosen}
    if not others:
        return list(chosen)
    work = ir.topological(storage.value for storage in asked)
    largest = max((node.attr.array.size for node in work if node.op == "bound"), default=0)
    unshadowed = {storage.value for storage in asked}
    for node in reversed(work):
        storage = others.get(node)
        if storage is not None and not _is_free(node):
            size = storage.frame.size
            if is_looping or 8 * size <= largest:
                chosen[storage] = None
            elif node in unshadowed and size <= 4 * largest:
                chosen[storage] = None
                continue
        if node in unshadowed:
            unshadowed.update(node.args)
    return [*chosen, *_costly_to_keep(chosen, waiting, is_looping)]


def _costly_to_keep(chosen: Collection[Storage], waiting: Sequence[Storage], is_looping: bool) -> list[Storage]:
    """Pending values that are about as small as the memory which would have to be copied or kept for them."""
    rest = [storage for storage in waiting if storage not in chosen]
    nodes = _reached(rest, chosen)
    if len(nodes) > _MOST_NODES_LEFT:
        return rest
    doomed = {storage.source for storage in chosen if storage.memory is not None}
    kept: dict[Node, int] = {}
    for node in nodes:
        if node.op != "bound":
            kept[node] = max([kept.get(arg, 0) for arg in node.args], default=0)
        elif node in doomed or (is_looping and node.attr.is_orphan):
            kept[node] = node.attr.array.nbytes
    return [storage for storage in rest if storage.frame.nbytes <= 2 * kept.get(storage.value, -1)]


def batch(chosen: Sequence[Storage], copy: Copier) -> Batch:
    fresh = [storage for storage in chosen if storage.memory is None]
    written = [storage for storage in chosen if storage.memory is not None]
    targets = [storage.source for storage in written]
    nodes = ir.topological([*targets, *(storage.value for storage in chosen)])
    leaves = [node for node in nodes if node.op == "bound"]
    for target in targets:
        detach([leaf for leaf in leaves if leaf is not target], [target.attr.array], copy)
    new = {leaf: ir.placeholder(leaf.dtype, leaf.shape, leaf.attr.array.strides) for leaf in leaves}
    _substitute(nodes, new)
    program = Program(
        tuple([new[leaf] for leaf in leaves]),
        tuple([new[storage.value] for storage in fresh]),
        tuple([(new[target], new[storage.value]) for target, storage in zip(targets, written, strict=True)]),
    )
    return Batch(program, [leaf.attr for leaf in leaves], fresh, written)


def safeguard(work: Batch, rest: Sequence[Storage], held: Sequence[Node], copy: Copier) -> list[Array]:
    """Copies the memory that `work` overwrites for whatever still needs its old values. Gives the program's arrays."""
    arrays = [binding.array for binding in work.bindings]
    if work.written:
        nodes = [*_reached(rest, [*work.fresh, *work.written]), *ir.topological(held)]
        detach(nodes, [storage.memory for storage in work.written if storage.memory is not None], copy)
    return arrays


def commit(work: Batch, outputs: Sequence[Array], rest: Sequence[Storage]) -> None:
    """Gives the computed storages their memory, and makes the rest read it in place of computing it again."""
    done = [*work.fresh, *work.written]
    nodes = _reached(rest, done)
    cores = _cores(done, rest) if rest else {}
    for storage, output in zip(work.fresh, outputs, strict=True):
        storage.owner, storage.memory = output, output.view()
    for storage in done:
        storage.settle()
    new = {
        node: storage.source if back is None else ir.view(storage.source, node.shape, back)
        for node, (storage, back) in cores.items()
    }
    _substitute(nodes, new)
    for storage in rest:
        storage.pending = new[storage.value]


def detach(nodes: Iterable[Node], memories: Sequence[Array], copy: Copier) -> None:
    """Gives each of `nodes` that reads any of `memories` a copy to read."""
    for node in nodes:
        if node.op == "bound" and any(overlap(node.attr.array, memory) for memory in memories):
            node.attr.detach(copy)


def readers(waiting: Sequence[Storage], leaves: Iterable[Node]) -> list[Storage]:
    """Those whose pending value depends on any of `leaves`."""
    tainted = set(leaves)
    for node in ir.topological(storage.value for storage in waiting):
        if not tainted.isdisjoint(node.args):
            tainted.add(node)
    return [storage for storage in waiting if storage.value in tainted]


def _substitute(nodes: Iterable[Node], new: dict[Node, Node]) -> None:
    """Extends `new` to all of `nodes`, which are in topological order."""
    for node in nodes:
        if node not in new:
            new[node] = node.with_args(tuple([new[arg] for arg in node.args])) if node.args else node


def _core(storage: Storage) -> tuple[Node, ir.IndexMap | None]:
    """The node that readers of a pending storage use, which is in their order of axes, and its view of the memory."""
    node = storage.value
    if node.op == "view" and (back := inverse(node.attr, node.shape, node.args[0].shape)) is not None:
        return node.args[0], back
    return node, None


def _cores(done: Iterable[Storage], rest: Sequence[Storage]) -> dict[Node, tuple[Storage, ir.IndexMap | None]]:
    """The nodes that can be read from memory once these are computed."""
    cores = [(storage, *_core(storage)) for storage in done if not storage.is_exposed]
    # Stores that memory still waits for stay stores. Read from a copy, they would be written back whole.
    owed = {node for each in rest if each.memory is not None for node in chain_of_stores(each.source, each.value)}
    return {node: (storage, back) for storage, node, back in cores if not _is_free(node) and node not in owed}


def _reached(rest: Sequence[Storage], done: Iterable[Storage]) -> list[Node]:
    """The nodes that `rest` will still need once `done` are computed, in topological order."""
    return ir.topological((storage.value for storage in rest), _cores(done, rest)) if rest else []


def _is_free(node: Node) -> bool:
    """Whether reading the node costs no more than reading a stored copy would."""
    while node.op in _MOVES:
        node = node.args[0]
    return not node.args
