"""Splits complex numbers into their parts, so that the passes after this one, and the targets, know only real ones.

It works on stages, because up to there a complex number is one element that is stored, moved or overwritten whole. Its
two loads or stores then become neighbouring channels, which vector code takes together.
"""

from dataclasses import replace

from lanewise.ir import Node
from lanewise.ir.complex_parts import Splitter
from lanewise.ir.dtypes import is_complex, part_of
from lanewise.ir.rewrite import rewrite
from lanewise.ir.stage import ADDRESSED, WRITES, Stage, Step


def split_complex(steps: list[Step]) -> list[Step]:
    return [_split(step) if isinstance(step, Stage) else step for step in steps]


def _split(stage: Stage) -> Stage:
    if not any(is_complex(node.dtype) for node in stage.nodes):
        return stage
    roots = rewrite(stage.nodes, stage.stores, _StageSplitter().rule)
    return replace(stage, stores=tuple([x for root in roots for x in (root.args if root.op == "complex" else [root])]))


class _StageSplitter(Splitter):
    """Also splits loads, stores and sums."""

    def part(self, node: Node, position: int) -> Node:
        if node.op not in ADDRESSED:
            return super().part(node, position)
        assert node.attr.fold in (None, "add"), "only a sum can be taken a part at a time"
        dtype = part_of(node.dtype)
        address = node.attr.address._replace(offset=node.attr.address.offset + position * dtype.itemsize)
        args = (node.args[0].args[position], *node.args[1:]) if node.op in WRITES else node.args
        return Node(node.op, args, dtype, (), node.attr._replace(address=address, dtype=dtype))
