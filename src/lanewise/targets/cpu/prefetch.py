"""Which loads prefetch, and how far ahead. The hardware alone stops at each page, and falls behind an outer cache.

A kernel of several nests would wait for memory in the first and the last, and leave it idle in between. So the longest
nest also fetches the results that are yet to be written and, where its own operand is in cache already, the next tile.
"""

from collections.abc import Sequence
from typing import TypeAlias

from lanewise.ir import Node
from lanewise.ir.kernel import Kernel, Nest, Stream
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.llvm import Value, integer

FARTHEST, NEAREST = 4096, 1024
"""The range of a prefetch's distance, in bytes."""
IN_FLIGHT = 16 << 10
"""The bytes fetched ahead for all of a nest's streams. More would push each other out of the first-level cache."""
NARROW_ROW = 1024
"""A block of rows of up to so many bytes is read as one stream."""
LARGEST_TILE = 192 << 10
"""The bytes of one operand's tile. This tile, the next and their results must fit in a second-level cache."""

Prefetches: TypeAlias = dict[Node, list[Value]]
"""For a load, the distances in bytes from its own address."""


def choose_prefetches(frame: Frame, kernel: Kernel, nest: Nest) -> Prefetches:
    loads = _streamed_loads(nest)
    if not loads or nest.is_short or nest.conditions:
        return {}
    usual = integer(max(NEAREST, min(FARTHEST, IN_FLIGHT // len({load.attr.stream for load in loads}))))
    chosen = {load: [usual if nest.block is None else _across(frame, load.attr.stream, usual)] for load in loads}
    nests = [each for each in kernel.nests if not each.conditions]
    if nest is max(nests, key=_length):
        position = nests.index(nest)
        cached = {load.attr.stream.base for each in nests[:position] for load in _streamed_loads(each)}
        chosen |= {x: [_next_tile(frame, x.attr.stream, *chosen[x])] for x in loads if x.attr.stream.base in cached}
        for result in _results_to_come(nests[: position + 1], nests[position + 1 :]):
            for guide in [x for x in loads if x.attr.stream.lane_step == result.attr.stream.lane_step][:1]:
                chosen[guide] += _towards(frame, guide, result)
    return chosen


def _streamed_loads(nest: Nest) -> list[Node]:
    """The loads that move forward through memory that may not be in cache.

    Gathered rows count where they are folded, as by a filter. A row that serves all other rows stays in cache.
    """
    return [
        node
        for node in nest.nodes
        if node.op == "load" and (node.attr.stream.lane_step or 0) > 0 and node.attr.stream.base != "scratch"
        if (nest.block is not None if node.args else len(nest.loops) == 1 or _has_rows(node.attr.stream))
    ]


def _has_rows(stream: Stream) -> bool:
    return any(slot is not None for slot in stream.steps[:-1])


def _length(nest: Nest) -> int:
    """How many of the nest's nodes depend on its streamed loads."""
    work = set(_streamed_loads(nest))
    for node in nest.nodes:
        if not work.isdisjoint(node.args):
            work.add(node)
    return len(work)


def _across(frame: Frame, stream: Stream, usual: Value) -> Value:
    """The distance in a block of rows. Wide rows are each a stream of their own, and so get a short one."""
    if (slot := stream.steps[-2]) is None:
        return usual
    is_narrow = frame.builder.binary("icmp ule", frame.number(slot), NARROW_ROW)
    return frame.builder.select(is_narrow, usual, integer(NEAREST))


def _next_tile(frame: Frame, stream: Stream, usual: Value) -> Value:
    slots = [slot for slot in stream.tile_steps if slot is not None]
    if not slots:
        return usual
    builder, step = frame.builder, frame.number(slots[-1])
    return builder.select(builder.binary("icmp ult", builder.binary("sub", step, usual), LARGEST_TILE), step, usual)


def _results_to_come(done: Sequence[Nest], later: Sequence[Nest]) -> list[Node]:
    written = {store.attr.stream.base for nest in done for store in nest.stores} | {"scratch"}
    return [x for nest in later for x in nest.stores if x.attr.bypass is not None and x.attr.stream.base not in written]


def _towards(frame: Frame, load: Node, store: Node) -> list[Value]:
    """The distance from the load's tile to the store's, unless that is too large for the cache or will bypass it."""
    builder, slots = frame.builder, [slot for slot in store.attr.stream.tile_steps if slot is not None]
    if not slots:
        return []
    source, target = (builder.convert("ptrtoint", frame.start(x.attr.stream), "i64") for x in (load, store))
    is_cached = builder.binary("icmp eq", frame.number(store.attr.bypass), 0)
    is_wanted = builder.binary("and", is_cached, builder.binary("icmp ult", frame.number(slots[-1]), LARGEST_TILE))
    return [builder.select(is_wanted, builder.binary("sub", target, source), integer(0))]
