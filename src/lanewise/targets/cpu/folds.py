"""The arithmetic of reductions and scans.

A float sum is exact enough, and the same on every CPU, because of its fixed order. Element `i` of a block goes to
accumulator `i % lanes`, where the lanes fill `SUM_BYTES` whatever the registers hold; each takes `SUM_DEPTH` terms at
the most; and the blocks' sums meet in a total that carries its own rounding error along (Kahan's).
"""

import functools

from lanewise.ir import Node, dtypes
from lanewise.ir.kernel import SUM_BYTES
from lanewise.ir.tensors import fold_identity
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.cpu.memory import Span, first_lanes
from lanewise.targets.llvm import Value, literal


class Fold:
    """One reduce or scan of a nest."""

    def __init__(self, frame: Frame, store: Node) -> None:
        self.builder, self.store, self.dtype = frame.builder, store, store.dtype
        self.operate = functools.partial(frame.machine.primitive, frame.builder)
        self._machine = frame.machine
        self.op: str = store.attr.fold
        self.is_scan = store.op == "scan"
        rounds = dtypes.is_float(self.dtype) and not self.is_scan
        self.is_compensated = rounds and self.op == "add"
        self.fixed_lanes = SUM_BYTES // self.dtype.itemsize if rounds and self.op in ("add", "multiply") else None
        # Where keeping NaN costs more than the comparison itself, a whole vector is searched for it at once.
        self._seeks_nan = rounds and self.op in ("maximum", "minimum") and not frame.machine.keeps_nan
        self._register = frame.machine.register_bytes // self.dtype.itemsize

    def lanes(self, main: int, tail: int) -> int:
        """The width of the accumulator along a vector loop of these widths."""
        return self.fixed_lanes or (min(tail, self._register) if self._seeks_nan else main or tail)

    def identity(self, lanes: int) -> Value:
        number = fold_identity(self.op, self.dtype)
        keeps_sign = self.is_scan and self.op == "add" and dtypes.is_float(self.dtype)
        return literal(self.dtype.type(-0.0) if keeps_sign else number, lanes)

    def combine(self, a: Value, b: Value) -> Value:
        return self.operate(self.op, self.dtype, a, b)

    def masked(self, x: Value, span: Span) -> Value:
        """`x` with the identity in the lanes that are outside the array."""
        if span.active is None:
            return x
        inside = first_lanes(self.builder, self._machine, span.active, x.lanes)
        return self.builder.select(inside, x, self.identity(x.lanes))

    def accumulate(self, accumulator: Value, x: Value) -> Value:
        builder, pieces = self.builder, self.builder.pieces(x, accumulator.lanes)
        if not self._seeks_nan or len(pieces) == 1:
            return functools.reduce(self.combine, pieces, accumulator)
        flags = (builder.binary("fcmp uno", a, b) for a, b in zip(pieces[::2], pieces[1::2], strict=True))
        has_nan = functools.reduce(functools.partial(builder.binary, "or"), flags)
        return self._nan_where(has_nan, self._pick(accumulator, functools.reduce(self._pick, pieces)))

    def narrowed(self, x: Value, lanes: int) -> Value:
        """An accumulator folded in halves, down to this width."""
        whole, seeks_nan = x, self._seeks_nan and x.lanes > lanes == 1
        while x.lanes > lanes:
            x = (self._pick if seeks_nan else self.combine)(*self.builder.pieces(x, x.lanes // 2))
        return self._nan_where(self.builder.any(self.builder.binary("fcmp uno", whole, whole)), x) if seeks_nan else x

    def _pick(self, a: Value, b: Value) -> Value:
        """The maximum or minimum in one instruction, which keeps a NaN in `a` and loses one in `b`."""
        return self.operate(self.op, self.dtype, a, b, ordered=True)

    def _nan_where(self, has_nan: Value, x: Value) -> Value:
        return self.builder.select(has_nan, literal(self.dtype.type("nan"), x.lanes), x)

    def scanned(self, running: Value, x: Value) -> tuple[Value, Value]:
        """The running fold after the last lane of `x`, and after each."""
        steps = []
        for position in range(x.lanes):
            running = self.combine(running, self.builder.shuffle(x, [position]))
            steps.append(self.builder.lane(running, 0))
        return running, self.builder.vector(steps)

    def add_block(self, total: list[Value], block: Value) -> list[Value]:
        """Folds a block into a total, which is a value and, for a float sum, what that has lost to rounding."""
        if not self.is_compensated:
            return [self.combine(total[0], block)]
        (value, lost), dtype = total, self.dtype
        term = self.combine(block, lost)
        rounded = self.combine(value, term)
        lost = self.operate("subtract", dtype, term, self.operate("subtract", dtype, rounded, value))
        is_finite = self.operate(
            "less", dtype, self.operate("abs", dtype, lost), literal(dtype.type("inf"), lost.lanes)
        )
        return [rounded, self.builder.select(is_finite, lost, self.identity(lost.lanes))]

    def empty_total(self, lanes: int) -> list[Value]:
        return [self.identity(lanes)] * (1 + self.is_compensated)
