"""Stages: the form of a program between the tensor graph and its kernels.

A stage is one loop nest, in no order yet. Its body is a graph of scalar nodes, with these operations added:

| op | args | meaning |
|---|---|---|
| load | perhaps a jump | the element at the access's address, plus the jump in bytes |
| index | | the access's address itself, as an integer |
| store | a value, perhaps a jump or a mask | writes the value there; where the mask is false, nothing |
| reduce | a value, perhaps a mask | folds the value over the stage's `folded` axes, and writes the result |
| scan | a value | folds it along the one `folded` axis, and writes every step |

A jump is an offset that is computed from data, as in a gather.

The attribute of each is an `Access`. At each point of the nest, all loads come before all stores. A scatter is a store
whose access has a reach. If that has a fold too, the value is folded into what the element holds. The fold `PACK`
takes a mask and perhaps then a jump, and puts each selected value after the one before.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from lanewise.ir.affine import Affine, IndexMap
from lanewise.ir.caching import cached_property
from lanewise.ir.dtypes import BOOL, DType
from lanewise.ir.node import Node, topological
from lanewise.ir.rewrite import Interner, rewrite
from lanewise.ir.sizes import Shape, Size
from lanewise.ir.tensors import HostFunction

WRITES = frozenset({"store", "reduce", "scan"})
ADDRESSED = WRITES | {"load", "index"}
PACK = "pack"


@dataclass(eq=False)
class Buffer:
    """A block of memory: an input, an output, a temporary or the parameters. Buffers compare by identity."""

    name: str
    position: int | None = None
    """The position in the plan's table. A temporary has none."""
    size: Size = 0
    """The bytes of an output or a temporary. For an input it is 0."""
    holds_parameters: bool = False

    def __repr__(self) -> str:
        return self.name


class Access(NamedTuple):
    """Where an addressed node of a stage reads or writes. An `index` node has no buffer."""

    buffer: Buffer | None
    address: Affine
    """In bytes, as a function of the stage's axes."""
    dtype: DType
    reach: tuple[Size, Size] | None = None
    """The least and the greatest jump, where the node has one."""
    fold: str | None = None


class Footprint(NamedTuple):
    """All the memory that one access touches."""

    access: Access
    extents: Shape
    writes: bool


@dataclass(frozen=True, eq=False)
class Stage:
    """A loop nest over `extents`, whose body ends in `stores`. Reduces and scans run along the `folded` axes."""

    extents: Shape
    stores: tuple[Node, ...]
    folded: frozenset[int] = frozenset()
    chunks: Chunks | None = None

    @cached_property
    def nodes(self) -> list[Node]:
        return topological(self.stores)

    @cached_property
    def addressed(self) -> list[Node]:
        return [node for node in self.nodes if node.op in ADDRESSED]

    @cached_property
    def footprints(self) -> list[Footprint]:
        return [Footprint(n.attr, self.extents, n.op in WRITES) for n in self.addressed if n.op != "index"]

    @property
    def scatters(self) -> bool:
        """Whether two points may write one element, so that the nest must keep its order."""
        return any(store.attr.reach is not None for store in self.stores)

    @property
    def packs(self) -> bool:
        return any(store.attr.fold == PACK for store in self.stores)

    @property
    def scans(self) -> bool:
        return any(store.op == "scan" for store in self.stores)

    def rewritten(self, rule: Callable[[Node], Node]) -> Stage:
        """The stage with each node replaced by what `rule` makes of it, and equal nodes merged."""
        intern = Interner()
        return replace(self, stores=rewrite(self.nodes, self.stores, lambda node: intern(rule(node))))

    def with_accesses(self, change: Callable[[Access], Access]) -> Stage:
        return self.rewritten(lambda node: readdress(node, change(node.attr)) if node.op in ADDRESSED else node)

    def reindexed(self, extents: Shape, index: IndexMap, folded: Iterable[int]) -> Stage:
        """The same work over other axes, from which `index` computes the present ones."""
        moved = self.with_accesses(lambda access: access._replace(address=access.address.after(index, len(extents))))
        return Stage(extents, moved.stores, frozenset(folded))


class Chunks(NamedTuple):
    """An axis cut into chunks of `length`. Each has its own part of `buffers`, `pitch` elements after the last."""

    axis: int
    length: Size
    pitch: Size
    buffers: frozenset[Buffer]


@dataclass(frozen=True, eq=False)
class HostStage:
    """A call of NumPy."""

    function: HostFunction
    footprints: list[Footprint]
    """The operands, then the result."""


@dataclass(frozen=True, eq=False)
class LoopStage:
    """A `loop` node, which is compiled on its own."""

    node: Node
    footprints: list[Footprint]
    """The operands, then those of them that are written, then the result."""


Opaque: TypeAlias = HostStage | LoopStage
"""A step of which the passes know only the memory that it touches."""
Step: TypeAlias = Stage | Opaque


def jumps_of(access: Node) -> tuple[Node, ...]:
    """The jump of an addressed node, as a tuple that is empty if it has none."""
    return tuple([arg for arg in access.args[access.op in WRITES :] if arg.dtype != BOOL])


def mask_of(store: Node) -> Node | None:
    return store.args[1] if store.op in WRITES and store.args[1:] and store.args[1].dtype == BOOL else None


def readdress(node: Node, access: Access) -> Node:
    """An addressed node with another access."""
    return Node(node.op, node.args, node.dtype, (), access)
