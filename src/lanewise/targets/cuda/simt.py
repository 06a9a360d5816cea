"""The program of one GPU thread: nested statements over graphs of scalar nodes.

The nodes are element-wise ones and constants, over these leaves:

| op | value |
|---|---|
| thread, block, blocks | this thread's position in its block, the block's in the launch, and how many there are |
| argument | the 64-bit argument of the kernel at position `attr` |
| shared | the generic address of the block's shared memory |
| register | what the one statement that names it has put there |

A node is computed by the first statement that needs it, and is known until the end of that statement's block.
Memory holds no bool: it is read and written as uint8.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from lanewise.ir import DType, Node, constant
from lanewise.ir.dtypes import INT64, UINT32

WARP_BITS, BLOCK_BITS = 5, 8
WARP, THREADS = 1 << WARP_BITS, 1 << BLOCK_BITS
VECTOR_BYTES = 16
"""The widest load or store."""

THREAD, BLOCK, BLOCKS, SHARED = (Node(op, (), INT64) for op in ("thread", "block", "blocks", "shared"))

Space: TypeAlias = Literal["global", "shared", "generic"]
"""An address space. A shared address counts from the start of shared memory, and a generic one may be in either."""
Nodes: TypeAlias = Sequence[Node]


class Compute(NamedTuple):
    """Computes the nodes here, so that the loops that follow do not repeat that work."""

    nodes: Nodes


class Load(NamedTuple):
    """Reads consecutive elements. The address must be aligned to their total size."""

    space: Space
    address: Node
    results: Nodes


class Store(NamedTuple):
    space: Space
    address: Node
    values: Nodes


class Shuffle(NamedTuple):
    """Gives the uint32 `value` of the warp's lane `source`. Every lane in the mask `members` must take part."""

    members: Node
    value: Node
    source: Node
    result: Node


class Match(NamedTuple):
    """Gives the mask of the warp's lanes that have the same int64 `value`. All must take part."""

    value: Node
    result: Node


class Barrier(NamedTuple):
    """Waits for the whole block, whose writes are then visible to all of it."""


class Loop(NamedTuple):
    """`for index in range(*bounds): carried = body`, from `initial` to `results`."""

    bounds: Nodes
    initial: Nodes
    counter: Node
    carried: Nodes
    body: Block
    results: Nodes


class Branch(NamedTuple):
    condition: Node
    then: Block
    otherwise: Block
    results: Nodes


Statement: TypeAlias = Compute | Load | Store | Shuffle | Match | Barrier | Loop | Branch


class Block(NamedTuple):
    statements: Sequence[Statement]
    results: Nodes


class ThreadProgram(NamedTuple):
    argument_count: int
    body: Block


def integer(number: Node | int) -> Node:
    return number if isinstance(number, Node) else constant(number, INT64)


class Writer:
    """Collects statements in order."""

    def __init__(self) -> None:
        self._statements: list[Statement] = []
        self._arguments: dict[int, Node] = {}

    def finish(self) -> ThreadProgram:
        return ThreadProgram(max(self._arguments) + 1, Block(self._statements, ()))

    def argument(self, position: int) -> Node:
        return self._arguments.setdefault(position, Node("argument", (), INT64, (), position))

    def compute(self, nodes: Iterable[Node]) -> None:
        self._statements.append(Compute(tuple(nodes)))

    def load(self, space: Space, address: Node, dtype: DType, count: int = 1) -> Nodes:
        results = [_register(dtype) for _ in range(count)]
        self._statements.append(Load(space, address, results))
        return results

    def store(self, space: Space, address: Node, values: Nodes) -> None:
        self._statements.append(Store(space, address, values))

    def shuffle(self, members: Node, value: Node, source: Node) -> Node:
        self._statements.append(Shuffle(members, value, source, result := _register(UINT32)))
        return result

    def match(self, value: Node) -> Node:
        self._statements.append(Match(value, result := _register(UINT32)))
        return result

    def barrier(self) -> None:
        self._statements.append(Barrier())

    def loop(
        self,
        bounds: tuple[Node | int, Node | int, Node | int],
        body: Callable[[Node, Nodes], Nodes | None],
        initial: Nodes = (),
    ) -> Nodes:
        counter, carried, results = _register(INT64), _registers_like(initial), _registers_like(initial)
        block = self._block(lambda: body(counter, carried))
        self._statements.append(Loop([*map(integer, bounds)], initial, counter, carried, block, results))
        return results

    def branch(
        self, condition: Node, then: Callable[[], Nodes | None], otherwise: Callable[[], Nodes | None] = tuple
    ) -> Nodes:
        arms = self._block(then), self._block(otherwise)
        self._statements.append(Branch(condition, *arms, results := _registers_like(arms[0].results)))
        return results

    def _block(self, write: Callable[[], Nodes | None]) -> Block:
        outer, self._statements = self._statements, []
        results = write() or ()
        inner, self._statements = self._statements, outer
        return Block(inner, results)


def _register(dtype: DType) -> Node:
    return Node("register", (), dtype)


def _registers_like(nodes: Nodes) -> Nodes:
    return [_register(node.dtype) for node in nodes]
