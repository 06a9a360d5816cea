"""Splits complex numbers into their parts, so that the passes after this one, and the targets, know only real ones.

It works on stages, because up to there a complex number is one element that is stored, moved or overwritten whole. Its
two loads or stores then become neighbouring channels, which vector code takes together.
"""

from collections.abc import Sequence
from dataclasses import replace

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.complex_parts import in_parts
from lanewise.ir.dtypes import is_complex, part_of
from lanewise.ir.function import expansion
from lanewise.ir.rewrite import Interner, rewrite
from lanewise.ir.stage import WRITES, Stage, Step


def split_complex(steps: list[Step]) -> list[Step]:
    return [_split(step) if isinstance(step, Stage) else step for step in steps]


def _split(stage: Stage) -> Stage:
    if not any(is_complex(node.dtype) for node in stage.nodes):
        return stage
    roots = rewrite(stage.nodes, stage.stores, _Splitter().rule)
    return replace(stage, stores=tuple([x for root in roots for x in (root.args if root.op == "complex" else [root])]))


class _Splitter:
    """Each complex node becomes a `complex` node of real ones, which its users then look through."""

    def __init__(self) -> None:
        self._intern = Interner()

    def rule(self, node: Node) -> Node:
        if node.op in ("real", "imag"):
            return node.args[0].args[node.op == "imag"]
        if (application := in_parts(node)) is not None:
            body = expansion(application)
            new = dict(zip(body.arguments, node.args, strict=True))
            for each in body.nodes:
                new[each] = self.rule(each.with_args(tuple([new[arg] for arg in each.args])))
            return new[body.result]
        if is_complex(node.dtype) and node.op != "complex":
            return ir.make_complex(self._intern(_part(node, 0)), self._intern(_part(node, 1)))
        return self._intern(node)


def _part(node: Node, position: int) -> Node:
    """Of a constant or an access to memory."""
    dtype = part_of(node.dtype)
    if node.op == "constant":
        return ir.constant(node.attr.imag if position else node.attr.real, dtype)
    assert node.attr.fold in (None, "add"), "only a sum can be taken a part at a time"
    address = node.attr.address._replace(offset=node.attr.address.offset + position * dtype.itemsize)
    args: Sequence[Node] = (node.args[0].args[position], *node.args[1:]) if node.op in WRITES else node.args
    return Node(node.op, tuple(args), dtype, (), node.attr._replace(address=address, dtype=dtype))
