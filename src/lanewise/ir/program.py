"""What a front end hands to the compiler: a graph, and where its values come from and go."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from lanewise.ir.node import Node, topological

Precision: TypeAlias = Literal["accurate", "fast"]


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Node, ...]
    """In the order of the arrays given at run time."""
    outputs: tuple[Node, ...]
    """Each goes to a C-contiguous array of its own, which shares no memory with an input."""
    writes: tuple[tuple[Node, Node], ...] = ()
    """Inputs, each with the value that its memory holds afterwards. Every node reads the input as it was before.

    A written input shares no memory with another input. Where the value is a chain of updates and scatters of that
    input, only their regions are stored. `out=` is a written input that nothing reads.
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
        """Equal for two programs that differ only in their parameters' values, and so can share a plan."""
        number = {node: position for position, node in enumerate(self.nodes)}
        return (
            tuple([(n.op, n.dtype, n.shape, attribute_key(n), *[number[arg] for arg in n.args]) for n in self.nodes]),
            tuple([number[node] for node in self.outputs]),
            tuple([(number[target], number[value]) for target, value in self.writes]),
        )

    def rewritten(self, rule: Callable[[Node], Node]) -> "Program":
        """With each node replaced by what `rule` makes of it, once its operands have been replaced."""
        new: dict[Node, Node] = {}
        for node in self.nodes:
            new[node] = rule(node.with_args(tuple([new[arg] for arg in node.args])))
        return Program(
            tuple(new[node] for node in self.inputs),
            tuple(new[node] for node in self.outputs),
            tuple((new[target], new[value]) for target, value in self.writes),
        )


def attribute_key(node: Node) -> Hashable:
    """What, of a node's attribute, compiled code depends on. Constants go by their bits: -0.0 is not 0.0."""
    key: Hashable = node.attr.tobytes() if node.op == "constant" else None if node.op == "parameter" else node.attr
    return key
