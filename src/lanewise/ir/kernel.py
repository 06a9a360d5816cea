"""A kernel: scheduled loop nests with every size taken out, so that one piece of machine code serves all shapes.

The kernel's grid is cut into tiles, and a task runs each nest in turn over one tile. Wherever a size, a stride or an
offset would stand there is a `Slot`: a position in the `numbers` of the launch.

A nest's body is that of a stage (see `stage.py`), with a `Site` in place of each `Access`.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from lanewise.ir.caching import Keyed, cached_property
from lanewise.ir.node import Node, topological
from lanewise.ir.program import Precision
from lanewise.ir.rewrite import structure
from lanewise.ir.stage import mask_of

Slot: TypeAlias = int

SUM_BYTES = 64
"""The bytes that the accumulators of a float sum along the vector loop fill, whatever the registers hold."""
SUM_DEPTH = 64
"""How many terms an accumulator takes before it is added to the compensated total."""
MAY_SKIP = "may skip"
"""The attribute of a `where` that may become a branch: the user's own, and the few that math functions mark."""


class GridAxis(NamedTuple):
    """An axis that is cut into tiles: its length, the length of a tile, and the number of tiles."""

    extent: Slot
    tile: Slot
    tiles: Slot


class Loop(NamedTuple):
    extent: Slot
    """The number of turns. With a `grid` axis, the number for each point of the tile along that axis."""
    grid: int | None
    folded: bool
    """Whether a reduce or a scan runs along this loop."""


class Stream(NamedTuple):
    """An address that moves with the loops. A step that is None is zero."""

    base: Slot | Literal["scratch"] | None
    """The slot of a position in the table. An index has none."""
    offset: Slot
    tile_steps: tuple[Slot | None, ...]
    steps: tuple[Slot | None, ...]
    lane_step: int | None
    """The vector loop's step in bytes, where it is small enough to be worth code of its own."""
    is_transposed: bool = False
    """Whether the stream goes through a transposed block of rows, being contiguous along the next loop out."""


class Site(NamedTuple):
    """Where an addressed node of a kernel reads or writes."""

    stream: Stream
    member: int = 0
    """The distance from the stream's address, in elements. Interleaved channels share a stream."""
    is_parameter: bool = False
    """Whether a parameter is loaded here, which is never NaN."""
    fold: str | None = None
    carry: Stream | None = None
    """Where a fold that runs across the vector loop keeps a row of state between blocks."""
    bypass: Slot | None = None
    """The slot of a number that is not zero when the store should be non-temporal."""


class Routine(NamedTuple):
    """What a `rarely` node calls, once it has been expanded."""

    name: str
    arguments: tuple[Node, ...]
    result: Node
    is_general: bool = False
    """Whether the routine is right in every lane, so that its result need not be blended with the usual value."""


@dataclass(frozen=True, eq=False)
class Nest:
    """One stage's loops over a tile, and its body."""

    loops: tuple[Loop, ...]
    """Outermost first: those that are not folded, those that are, and last the vector loop, which may be either."""
    stores: tuple[Node, ...]
    block: Slot | None = None
    """For folds across the vector loop, and for transposed streams: how many rows are taken at a time."""
    is_short: bool = False
    """Whether the vector loop is started often, and is over within a few registers."""
    scatters: bool = False
    """Whether two points may write one element. The later must then win."""

    @cached_property
    def nodes(self) -> list[Node]:
        return topological(self.stores)

    @cached_property
    def conditions(self) -> list[Node]:
        """The masks of a nest that has masked reduces and no other work. It need not run where they are all false."""
        masks = [mask for store in self.stores if store.op == "reduce" and (mask := mask_of(store)) is not None]
        return masks if len(masks) == len(self.stores) else []


@dataclass(frozen=True, eq=False)
class Kernel(Keyed):
    """Kernels compare by structure, so that equal ones share their machine code."""

    grid: tuple[GridAxis, ...]
    nests: tuple[Nest, ...]
    precision: Precision

    @cached_property
    def _key(self) -> Hashable:
        nests = ((n.loops, n.block, n.is_short, n.scatters, structure(n.nodes, n.stores)) for n in self.nests)
        return self.grid, self.precision, *nests
