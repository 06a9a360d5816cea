"""What a front end hands to the compiler: a graph, and where its values come from and go."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Literal, TypeAlias

from lanewise.ir.affine import Affine
from lanewise.ir.caching import cached_property
from lanewise.ir.node import Node, topological
from lanewise.ir.rewrite import rewrite, structure
from lanewise.ir.sizes import Size

Precision: TypeAlias = Literal["accurate", "fast"]


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Node, ...]
    """The `input` nodes, in the order of the arrays given at run time."""
    outputs: tuple[Node, ...]
    """Each goes to a C-contiguous array of its own, which shares no memory with an input."""
    writes: tuple[tuple[Node, Node], ...] = ()
    """Inputs, each with the value that its memory holds afterwards. Every node reads the input as it was before.

    A written input shares no memory with another input. Where the value is a chain of updates and scatters of that
    input (`writes.py`), only the elements that they name and select are stored to. `out=` is a written input that
    nothing reads.
    """

    @property
    def roots(self) -> tuple[Node, ...]:
        return (*self.outputs, *(value for _, value in self.writes))

    @cached_property
    def nodes(self) -> list[Node]:
        return topological((*self.inputs, *self.roots))

    @cached_property
    def parameters(self) -> list[Node]:
        return [node for node in self.nodes if node.op == "parameter"]

    def parameter_block(self) -> bytes:
        """The parameters' values as a plan reads them, eight bytes each."""
        return b"".join([node.attr.tobytes().ljust(8, b"\0") for node in self.parameters])

    def fingerprint(self) -> Hashable:
        """A key that is equal for programs that differ only in their parameters' values, and so can share a plan."""
        return structure(self.nodes, (*self.outputs, *chain(*self.writes))), len(self.outputs)

    def rewritten(self, rule: Callable[[Node], Node]) -> "Program":
        """The program with each node replaced by what `rule` makes of it. The rule must leave inputs as they are."""
        return self.with_nodes(dict(zip(self.roots, rewrite(self.nodes, self.roots, rule), strict=True)))

    def with_sizes(self, change: Callable[[Size], Size]) -> "Program":
        """The program with `change` applied to each size in its shapes, strides and index maps."""
        new: dict[Node, Node] = {}
        for node in self.nodes:
            attr = node.attr
            if node.op in ("view", "update"):
                attr = tuple([Affine(change(offset), tuple(map(change, steps))) for offset, steps in attr])
            elif node.op == "input":
                attr = tuple(map(change, attr))
            elif node.op == "size":
                attr = change(attr)
            elif node.op == "loop":
                attr = attr.with_sizes(change)
            args, shape = tuple([new[arg] for arg in node.args]), tuple(map(change, node.shape))
            new[node] = Node(node.op, args, node.dtype, shape, attr)
        writes = tuple((new[target], new[value]) for target, value in self.writes)
        return Program(tuple(new[node] for node in self.inputs), tuple(new[node] for node in self.outputs), writes)

    def sizes(self) -> Iterator[Size]:
        return chain.from_iterable(map(sizes_of, self.nodes))

    def with_nodes(self, new: Mapping[Node, Node]) -> "Program":
        """The program with its outputs and the values that it writes replaced."""
        writes = tuple((target, new[value]) for target, value in self.writes)
        return Program(self.inputs, tuple(new[node] for node in self.outputs), writes)


def sizes_of(node: Node) -> Iterator[Size]:
    """The sizes in a node's shape and attribute."""
    yield from node.shape
    if node.op in ("view", "update"):
        yield from (size for offset, steps in node.attr for size in (offset, *steps))
    elif node.op == "input":
        yield from node.attr
    elif node.op == "size":
        yield node.attr
    elif node.op == "loop":
        yield from node.attr.values
