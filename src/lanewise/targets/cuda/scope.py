"""What a thread knows at one depth of a nest: the streams' addresses, and the values computed so far.

A value is computed in the outermost loop that it does not change within. One that changes along the vector loop has a
copy for each of the thread's lanes.
"""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Mapping
from typing import NamedTuple

from lanewise import ir
from lanewise.ir import DType, Node, dtypes
from lanewise.ir.dtypes import BOOL, INT64, UINT8, UINT64
from lanewise.ir.kernel import Nest
from lanewise.ir.stage import ADDRESSED, WRITES, jumps_of, mask_of
from lanewise.targets.cuda.frame import Frame
from lanewise.targets.cuda.simt import Nodes, Space


class Span(NamedTuple):
    """A thread's lanes in one turn of the vector loop."""

    first: Node
    distances: Nodes
    """Each lane's distance from `first`, as uint32. One past the end repeats the one before, and needs no guard."""
    is_inside: Nodes
    is_run: Node | None
    """Whether all lanes are inside and adjacent, so that one wide access serves them. None if that can never be."""


class Scope:
    def __init__(self, frame: Frame, nest: Nest) -> None:
        self.frame, self.writer, self.nest = frame, frame.writer, nest
        self.span: Span | None = None
        self._open_loops: frozenset[int] = frozenset()
        self._values: dict[Node, Nodes] = {}
        self._addresses = {node.attr.stream: frame.start(node.attr) for node in nest.nodes if node.op in ADDRESSED}
        self._compute()

    def at(self, indices: Mapping[int, Node], span: Span | None = None) -> Scope:
        """A scope with the addresses at these indices of loops. Given a span, it is inside the vector loop too."""
        inner = copy.copy(self)
        inner.span, inner._addresses = span or self.span, dict(self._addresses)
        inner._open_loops |= {*indices, len(self.nest.loops) - 1} if span else {*indices}
        for stream in self._addresses:
            for loop, index in indices.items():
                if (slot := stream.steps[loop]) is not None:
                    inner._addresses[stream] += index * self.frame.number(slot)
        return inner

    def inside(self, indices: Mapping[int, Node], span: Span | None = None) -> Scope:
        """Like `at`, and computes all the values that can be computed there."""
        inner = self.at(indices, span)
        inner._values = dict(self._values)
        inner._compute()
        return inner

    def lanes(self, node: Node) -> Nodes:
        values = self._values[node]
        return values if self.span is None or len(values) > 1 else [*values] * len(self.span.distances)

    def addresses(self, node: Node) -> Nodes:
        """The addresses of a load or a store: one for each lane, or a single one if all lanes share it."""
        stream, jumps = node.attr.stream, [self._values[jump] for jump in jumps_of(node)]
        addresses = [self._addresses[stream] + node.attr.member * node.dtype.itemsize]
        if self.span is not None and (slot := stream.steps[-1]) is not None:
            step = self.frame.number(slot) if stream.lane_step is None else stream.lane_step
            first = addresses[0] + self.span.first * step
            addresses = [first, *(first + ir.convert(distance, INT64) * step for distance in self.span.distances[1:])]
        return [functools.reduce(operator.add, terms) for terms in _by_lane([addresses, *jumps])]

    def write_stores(self) -> None:
        self.write({store: self.lanes(store.args[0]) for store in self.nest.stores if store.op == "store"})

    def write(self, values: Mapping[Node, Nodes]) -> None:
        """Gives each store, reduce or scan the values of its lanes."""
        raw = {store: [to_memory(value) for value in lanes] for store, lanes in values.items()}
        masks = {store: self._mask(store) for store in values}

        def by_runs() -> None:
            for store in runs:
                self.writer.store(space_of(store), self.addresses(store)[0], raw[store])

        def by_elements(stores: Nodes) -> None:
            for store in stores:
                for address, value, *mask in _by_lane([self.addresses(store), raw[store], *masks[store]]):
                    write = functools.partial(self.writer.store, space_of(store), address, [value])
                    if mask:
                        self.writer.branch(mask[0], write)
                    else:
                        write()

        runs = [*filter(self._is_contiguous, raw)]
        if runs:
            self.writer.compute(value for store in runs for value in raw[store])
            selected = (lane for store in runs for mask in masks[store] for lane in mask)
            are_whole = functools.reduce(operator.and_, selected, self._are_aligned(runs))
            self.writer.branch(are_whole, by_runs, lambda: by_elements(runs))
        by_elements([store for store in raw if store not in runs])

    def _mask(self, store: Node) -> list[Nodes]:
        """The lanes of a plain store's mask, if it has one. A reduce may write its result either way."""
        return [self._values[mask]] if store.op == "store" and (mask := mask_of(store)) is not None else []

    def _compute(self) -> None:
        self.writer.compute(self._addresses.values())
        ready: dict[Node, None] = {}
        for node in self.nest.nodes:
            steps = node.attr.stream.steps if node.op in ADDRESSED else ()
            if (
                node not in self._values
                and node.op not in WRITES
                and all(arg in self._values or arg in ready for arg in node.args)
                and all(slot is None or loop in self._open_loops for loop, slot in enumerate(steps))
            ):
                ready[node] = None
        # The loads come together, so that they wait for memory at the same time.
        self._load_runs([node for node in ready if node.op == "load" and self._is_contiguous(node)])
        for node in sorted(ready, key=lambda node: node.op != "load" or bool(node.args)):
            if node not in self._values:
                self._values[node] = self._value(node)
        self.writer.compute(value for node in ready for value in self._values[node])

    def _value(self, node: Node) -> Nodes:
        if node.op == "index":
            return [ir.convert(address, node.dtype) for address in self.addresses(node)]
        if node.op == "load":
            return [from_memory(raw, node.dtype) for raw in self._load_elements(node)]
        return [node.with_args(args) for args in _by_lane([self._values[arg] for arg in node.args])]

    def _load_elements(self, load: Node) -> Nodes:
        dtype = _in_memory(load.dtype)
        if not load.attr.is_parameter:
            return [self.writer.load(space_of(load), address, dtype)[0] for address in self.addresses(load)]
        word = ir.bitcast(self.frame.number(load.attr.stream.offset), UINT64)
        shifts = (ir.bitcast(address & 7, UINT64) * 8 for address in self.addresses(load))
        return [ir.bitcast(ir.convert(word >> shift, dtypes.unsigned_like(dtype)), dtype) for shift in shifts]

    def _load_runs(self, loads: Nodes) -> None:
        if not loads or self.span is None:
            return
        count = len(self.span.distances)

        def by_runs() -> Nodes:
            runs = (self.writer.load(space_of(x), self.addresses(x)[0], _in_memory(x.dtype), count) for x in loads)
            return [raw for run in runs for raw in run]

        def by_elements() -> Nodes:
            return [raw for load in loads for raw in self._load_elements(load)]

        raw = iter(self.writer.branch(self._are_aligned(loads), by_runs, by_elements))
        for load in loads:
            self._values[load] = [from_memory(next(raw), load.dtype) for _ in range(count)]

    def _is_contiguous(self, node: Node) -> bool:
        return self.span is not None and self.span.is_run is not None and is_contiguous(node)

    def _are_aligned(self, accesses: Nodes) -> Node:
        assert self.span is not None and self.span.is_run is not None
        count = len(self.span.distances)
        remainders = (self.addresses(node)[0] & (count * node.dtype.itemsize - 1) for node in accesses)
        return self.span.is_run & ir.equal(functools.reduce(operator.or_, remainders), 0)


def is_contiguous(access: Node) -> bool:
    """Whether a load's or store's elements are adjacent in memory along the vector loop."""
    has_jump = bool(jumps_of(access))
    return access.attr.stream.lane_step == access.dtype.itemsize and not has_jump and not access.attr.is_parameter


def space_of(access: Node) -> Space:
    return "generic" if access.attr.stream.base == "scratch" else "global"


def to_memory(value: Node) -> Node:
    return ir.convert(value, _in_memory(value.dtype))


def from_memory(raw: Node, dtype: DType) -> Node:
    return ir.not_equal(raw, 0) if dtype == BOOL else raw


def _in_memory(dtype: DType) -> DType:
    return UINT8 if dtype == BOOL else dtype


def _by_lane(operands: list[Nodes]) -> list[tuple[Node, ...]]:
    """The operands of each lane. An operand with a single value has it in every lane."""
    count = max(map(len, operands), default=1)
    return [tuple(values[lane % len(values)] for values in operands) for lane in range(count)]
