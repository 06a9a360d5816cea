"""How the threads of a block share out a nest. A thread's number is three fields of bits:

    | row | part | column |

`column` is its place along the vector loop, `part` along the other folded loops, and `row` along the remaining ones.
Their widths are worked out at run time, so one kernel gives a short row a few threads, a longer one a warp, and a lone
one the whole block. They follow from shapes and strides alone, and so does the order of sums.
"""

import functools
import operator

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import BOOL, UINT32
from lanewise.ir.kernel import Nest
from lanewise.ir.stage import ADDRESSED
from lanewise.targets.cuda.frame import Frame, unravel
from lanewise.targets.cuda.scope import Span, is_contiguous
from lanewise.targets.cuda.simt import BLOCK_BITS, THREAD, VECTOR_BYTES, WARP_BITS, Nodes, integer

LONGEST_BODY = 2000
"""The most nodes of a loop's body over all lanes. More lanes cost registers, and such a body is not bound by memory."""


class Loops:
    """Several loops of a nest, flattened into one."""

    def __init__(self, frame: Frame, nest: Nest, positions: list[int]) -> None:
        self.positions = positions
        self.extents = [frame.extent(nest.loops[k]) for k in positions]
        self.count = _product(self.extents)
        self.full_count = _product([frame.full_extent(nest.loops[k]) for k in positions])
        frame.writer.compute([self.count])

    def indices(self, turn: Node) -> dict[int, Node]:
        return dict(zip(self.positions, unravel(turn, self.extents), strict=True))


class Layout:
    """The calling thread's row, part and column in a nest, and how many elements (lanes) it takes at a time."""

    def __init__(self, frame: Frame, nest: Nest) -> None:
        *outer, vector = range(len(nest.loops))
        self.rows = Loops(frame, nest, [k for k in outer if not nest.loops[k].folded])
        self.parts = Loops(frame, nest, [k for k in outer if nest.loops[k].folded])
        self.elements = Loops(frame, nest, [vector])
        accesses = [n for n in nest.nodes if n.op in ADDRESSED - {"index"} and n.attr.stream.steps[-1] is not None]
        runs = [*filter(is_contiguous, accesses)]
        has_runs = bool(runs) and all(node in runs for node in accesses if node.op != "load")
        self.lanes = VECTOR_BYTES // max([1 if has_runs else 4, *(node.dtype.itemsize for node in accesses)])
        while self.lanes > 1 and self.lanes * len(nest.nodes) > LONGEST_BODY:
            self.lanes //= 2
        self._has_runs = has_runs and self.lanes > 1

        scans = any(store.op == "scan" for store in nest.stores)
        scans_along = scans and nest.loops[-1].folded
        spare = ir.maximum(BLOCK_BITS + 1 - _bit_length(ir.maximum(self.rows.full_count, 1)), 0)
        # A whole warp reads side by side, if the row is long enough. But threads take turns at a scan, in one warp.
        most = ir.minimum(spare, WARP_BITS) if scans_along else ir.maximum(spare, WARP_BITS)
        needed = _bits_for(self.elements.full_count) - (self.lanes.bit_length() - 1)
        self.column_bits = ir.maximum(ir.minimum(needed, most), 0)
        part_bits = ir.maximum(ir.minimum(_bits_for(self.parts.full_count), spare - self.column_bits), 0)
        self.row_shift = self.column_bits if scans or not self.parts.positions else self.column_bits + part_bits

        self.columns, self.team = integer(1) << self.column_bits, integer(1) << self.row_shift
        """The number of threads along the vector loop, and that of a team: the threads that share a row."""
        self.column, self.part = THREAD & (self.columns - 1), (THREAD & (self.team - 1)) >> self.column_bits
        self.row = THREAD >> self.row_shift

        self._is_packed = ir.constant(scans_along, BOOL)
        """Whether a thread's lanes lie side by side, for one wide access. If not, neighbouring threads' lanes do."""
        if self._has_runs and not scans_along:
            self._is_packed = self._rows_align(frame, runs)
        self._gap = ir.convert(ir.where(self._is_packed, integer(1), self.columns), UINT32)
        self.first = ir.where(self._is_packed, self.column * self.lanes, self.column)
        """The position of the thread's first lane in the first turn of the vector loop."""
        self.stride = self.columns * self.lanes
        frame.writer.compute([self.part, self.row, self._gap, self.first, self.stride])

    def span(self, first: Node) -> Span:
        """The thread's lanes in the turn of the vector loop that begins at the element `first`."""
        left = ir.convert(ir.minimum(self.elements.count - first, self.stride), UINT32)
        distances, is_inside = [ir.constant(0, UINT32)], [ir.constant(True, BOOL)]
        for lane in range(1, self.lanes):
            is_inside.append((distance := self._gap * lane) < left)
            distances.append(ir.where(is_inside[-1], distance, distances[-1]))
        return Span(first, distances, is_inside, self._is_packed & is_inside[-1] if self._has_runs else None)

    def _rows_align(self, frame: Frame, runs: Nodes) -> Node:
        """Whether the strides between rows of these contiguous accesses are multiples of a wide access."""
        remainders = (
            frame.number(slot) & (self.lanes * node.dtype.itemsize - 1)
            for node in runs
            for slot in node.attr.stream.steps[:-1]
            if slot is not None
        )
        return ir.equal(functools.reduce(operator.or_, remainders, integer(0)), 0)


def _product(factors: Nodes) -> Node:
    return functools.reduce(operator.mul, factors) if factors else integer(1)


def _bit_length(x: Node) -> Node:
    return 64 - ir.primitive("count_leading_zeros", x)


def _bits_for(count: Node) -> Node:
    return _bit_length(ir.maximum(count, 1) - 1)
