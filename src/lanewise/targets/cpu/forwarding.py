"""Finds the elements that one round of a scalar loop stores and the next loads, such as `y[i]` and `y[i - 1]`.

They stay in a register, since a trip through memory would lengthen the chain on which every round waits.
"""

from collections.abc import Iterator, Set
from typing import NamedTuple

from lanewise.ir import Node, Size, sizes
from lanewise.ir.loops import Repeat, Start, walk
from lanewise.ir.stage import WRITES, jumps_of, mask_of


class Access(NamedTuple):
    start: Start
    node: Node
    variable: str
    offset: Size


def forwarded(repeat: Repeat, scalars: Set[str]) -> Iterator[list[Access]]:
    """Each such store, with the loads that take its value. Every round that has a next one makes the store."""
    accesses = [access for each in walk(repeat.body) if isinstance(each, Start) for access in _accesses(each)]
    stores = [each for each in accesses if each.node.op in WRITES]
    written = [each.variable for each in stores]
    before = {repeat.counter: sizes.named(repeat.counter) - 1}
    for store in stores:
        if store.variable in scalars or written.count(store.variable) > 1:
            continue
        is_sure = any(store.start is each for each in repeat.body) and mask_of(store.node) is None
        if is_sure and not jumps_of(store.node) and sizes.names(store.offset).isdisjoint(written):
            last = store.variable, sizes.substitute(store.offset, before), store.node.args[0].dtype
            earlier = accesses[: next(k for k, each in enumerate(accesses) if each is store)]
            loads = [x for x in earlier if (x.variable, x.offset, x.node.dtype) == last and not jumps_of(x.node)]
            if loads:
                yield [store, *loads]


def _accesses(start: Start) -> Iterator[Access]:
    """In the order in which they are made."""
    for nest in getattr(start.kernel, "nests", ()):
        for node in (*(each for each in nest.nodes if each.op == "load"), *nest.stores):
            if isinstance(base := (stream := node.attr.stream).base, int):
                yield Access(start, node, start.table[start.position(base)], start.numbers[stream.offset])
