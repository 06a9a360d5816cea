"""The arithmetic of reductions and scans, within a thread and between threads.

Each thread keeps a float sum as a total that carries its own rounding error along (Kahan's), so its accuracy does not
depend on its length. Adding up the lanes and the threads then takes 16 roundings at the most.
"""

import functools
import itertools

from lanewise import ir
from lanewise.ir import Node, dtypes
from lanewise.ir.dtypes import BOOL, UINT8, UINT32, UINT64
from lanewise.ir.tensors import fold_identity
from lanewise.targets.cuda.simt import THREAD, VECTOR_BYTES, WARP, WARP_BITS, Nodes, Writer, integer

WHOLE_WARP = ir.constant(2**WARP - 1, UINT32)


class Fold:
    """The arithmetic of one reduction or scan of a nest."""

    def __init__(self, store: Node) -> None:
        self.store, self.term = store, store.args[0]
        self.combine = functools.partial(ir.primitive, store.attr.fold)
        is_float_sum = store.attr.fold == "add" and dtypes.is_float(store.dtype)
        self.is_compensated = is_float_sum and store.op == "reduce"
        keeps_sign = is_float_sum and store.op == "scan"
        self.identity = ir.constant(-0.0 if keeps_sign else fold_identity(store.attr.fold, store.dtype), store.dtype)

    @property
    def empty_total(self) -> Nodes:
        """The total of no terms. A total is a value and, for a float sum, what that value has lost to rounding."""
        return [self.identity] * (1 + self.is_compensated)

    def add(self, total: Nodes, term: Node) -> Nodes:
        if not self.is_compensated:
            return [self.combine(total[0], term)]
        value, lost = total
        term = term + lost
        rounded = value + term
        lost = term - (rounded - value)
        return [rounded, ir.where(abs(lost) < float("inf"), lost, 0)]

    def masked(self, terms: Nodes, is_inside: Nodes) -> Nodes:
        """The lanes' terms, with the identity for those past the end. The first lane is always inside."""
        return [terms[0], *map(ir.where, is_inside[1:], terms[1:], itertools.repeat(self.identity))]

    def of_lanes(self, terms: Nodes) -> Node:
        """Folds one thread's lanes, in a tree."""
        while len(terms) > 1:
            terms = [*map(self.combine, terms[::2], terms[1::2])]
        return terms[0]

    def scanned(self, running: Node, terms: Nodes) -> Nodes:
        """The running value after each of the terms."""
        return [*itertools.accumulate(terms, self.combine, initial=running)][1:]

    def of_threads(self, writer: Writer, values: Nodes, low: Node, high: Node) -> Nodes:
        """Folds each value over the threads whose numbers differ only in the bits from `low` up to `high`.

        The first of those gets the result. The whole block must take part.
        """

        def within_warp(bit: Node, values: Nodes) -> Nodes:
            return [self.combine(x, shuffled(writer, x, THREAD ^ (integer(1) << bit))) for x in values]

        values = writer.loop((low, ir.minimum(high, WARP_BITS), 1), within_warp, values)
        step, stop = integer(1) << ir.maximum(low, WARP_BITS), integer(1) << high
        is_first = ir.equal(THREAD & (stop - (integer(1) << low)), 0)
        return writer.branch(step < stop, lambda: self._of_warps(writer, values, is_first, step, stop), lambda: values)

    def _of_warps(self, writer: Writer, values: Nodes, is_first: Node, step: Node, stop: Node) -> Nodes:
        """Folds the results of several warps, which they exchange through shared memory."""
        raw = UINT8 if self.store.dtype == BOOL else self.store.dtype

        def add_warp(distance: Node, totals: Nodes) -> Nodes:
            others = writer.load("shared", (THREAD + distance) * VECTOR_BYTES, raw, len(values))
            return [self.combine(total, _from_bits(x, total)) for total, x in zip(totals, others, strict=True)]

        writer.store("shared", THREAD * VECTOR_BYTES, [ir.convert(x, raw) for x in values])
        writer.barrier()
        totals = writer.loop((step, ir.where(is_first, stop, 0), step), add_warp, values)
        writer.barrier()
        return totals


def shuffled(writer: Writer, x: Node, thread: Node, members: Node = WHOLE_WARP) -> Node:
    """The `x` of another thread of the warp."""
    lane = ir.convert(thread & (WARP - 1), UINT32)
    bits = ir.convert(x, UINT8) if x.dtype == BOOL else ir.bitcast(x, dtypes.unsigned_like(x.dtype))
    word = ir.convert(writer.shuffle(members, ir.convert(bits, UINT32), lane), bits.dtype)
    if bits.dtype == UINT64:
        word |= ir.convert(writer.shuffle(members, ir.convert(bits >> 32, UINT32), lane), UINT64) << 32
    return _from_bits(word, x)


def _from_bits(bits: Node, like: Node) -> Node:
    return ir.not_equal(bits, 0) if like.dtype == BOOL else ir.bitcast(bits, like.dtype)
