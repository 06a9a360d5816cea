"""Decides when a selection is packed ahead of its work, because kernels would work on all the lanes of a sparse mask.

Each answer follows from shapes, or from a comparison of the mask's count that a replay can make again.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.tracer import Trace
from lanewise.ir import Node, sizes
from lanewise.ir.dtypes import INT32, INT64

SPARSE = 4
"""A mask is sparse if it selects less than one element in this many."""
_MOST_WORK_FOR_A_LANE = 32
"""In simple operations. Counting the mask costs a few, and would be wasted on less work."""
_LEAST_WORK = 1 << 22
"""In simple operations. Less takes no longer than the few calls of NumPy's that follow once a selection is packed."""
_COSTS = {"apply": 8, "gather": 4, "view": 0, "reshape": 0, "bound": 0, "constant": 0, "parameter": 0, "empty": 0}
"""What one element of a node costs, in simple operations. Any other node costs 1."""


@dataclass(slots=True)
class Cost:
    """The work on whole arrays so far, which a selection shares with those that are made from it."""

    work: int = 0
    is_sparse: bool | None = None
    """None until the mask has been counted."""

    def add(self, results: Iterable[Node], operands: Iterable[Node]) -> None:
        """Counts the nodes that lead from the operands to the results."""
        for node in ir.topological(results, operands):
            shape = node.args[0].shape if node.op == "reduce" else node.shape
            self.work += _COSTS.get(node.op, 1) * sizes.estimate_count(shape)

    def is_wasteful(self, trace: Trace, mask: LazyArray, work: int) -> bool:
        """Whether to pack now: with `work` more, the cost is worth a count of the mask, and the mask is sparse.

        The work on a few packed elements is a fallback, so a strict trace never packs early.
        """
        return not trace.strict and self.is_high(mask, work) and self.finds_sparse(trace, mask)

    def is_high(self, mask: LazyArray, work: int = 0) -> bool:
        return bool(self.work + work >= max(_MOST_WORK_FOR_A_LANE * mask.size, _LEAST_WORK))

    def finds_sparse(self, trace: Trace, mask: LazyArray) -> bool:
        if self.is_sparse is None:
            counter = INT32 if mask.size < 2**31 else INT64
            flags = ir.cast(trace.memory.read(mask._storage, mask._layout), counter)
            count = ir.reduce("add", flags, range(mask.ndim))
            self.is_sparse = bool(trace.new(count < ir.parameter(-(-mask.size // SPARSE), counter)))
        return self.is_sparse
