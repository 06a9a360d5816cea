"""Lookups in constant tables: by permutes where a table fits in a few registers, and otherwise by loads.

Tables of 8-byte entries that share an index, as the coefficients of a piecewise polynomial do, are loaded in pairs: one
load brings a lane both its entries.
"""

from collections.abc import Iterable

import numpy as np

from lanewise.ir import DType, Node
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.cpu.machine import Machine
from lanewise.targets.cpu.memory import Memory, Span
from lanewise.targets.llvm import Value, element_type

MOST_PERMUTES = 4
LEAST_PAIRED = 4
"""Fewer tables than this do not repay moving each lane's index to a scalar register."""
_PAIR_BYTES = 16


def look_up(frame: Frame, table: bytes, index: Value, dtype: DType) -> Value:
    builder, machine = frame.builder, frame.machine
    capacity = machine.table_bytes(dtype.itemsize)
    if len(table) > MOST_PERMUTES * capacity:
        entry = builder.convert("zext", builder.binary("and", index, len(table) // dtype.itemsize - 1), "i64")
        jumps = builder.binary("mul", entry, dtype.itemsize)
        return Memory(builder, machine, dtype, Span(index.lanes)).gather(builder.module.constant(table), 0, jumps)

    def permuted(register: Value) -> Value:
        found = [
            machine.permute(builder, table[k : k + capacity], register, dtype) for k in range(0, len(table), capacity)
        ]
        bit = capacity // dtype.itemsize
        while len(found) > 1:
            is_set = builder.binary("icmp ne", builder.binary("and", register, bit), 0)
            found = [builder.select(is_set, high, low) for low, high in zip(found[::2], found[1::2], strict=True)]
            bit *= 2
        return found[0]

    return builder.by_pieces(machine.register_bytes // dtype.itemsize, permuted, index)


class Pairs:
    """Lookups with one index, in tables of one length. They come in the order of their use, and neighbours pair up."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes + nodes[-1:] * (len(nodes) % 2)
        self.entries = len(nodes[0].attr) // 8
        tables = np.array([np.frombuffer(node.attr, np.uint64) for node in self.nodes])
        self.data = tables.reshape(-1, 2, self.entries).transpose(0, 2, 1).tobytes()

    def addresses(self, frame: Frame, index: Value) -> list[Value]:
        """The address of each lane's entries in the first pair of tables."""
        builder, start = frame.builder, frame.builder.module.constant(self.data)
        jumps = builder.binary("mul", builder.binary("and", index, self.entries - 1), _PAIR_BYTES)
        return [builder.advance(start, builder.lane(jumps, lane)) for lane in range(index.lanes)]

    def load(self, frame: Frame, node: Node, addresses: list[Value]) -> dict[Node, Value]:
        """The values of this lookup and of its partner."""
        builder, pair, lanes = frame.builder, self.nodes.index(node) // 2, len(addresses)
        places = (builder.advance(address, pair * self.entries * _PAIR_BYTES) for address in addresses)
        loaded = [builder.load(place, element_type(node.dtype), 2) for place in places]
        # With even and odd lanes apart, no entry has to cross from one half of a register to the other.
        even, odd = builder.concatenate(loaded[::2]), builder.concatenate(loaded[1::2])
        return {
            self.nodes[2 * pair + k]: builder.shuffle(even, (n % 2 * lanes + n // 2 * 2 + k for n in range(lanes)), odd)
            for k in (0, 1)
        }


def find_pairs(body: Iterable[Node], machine: Machine) -> dict[Node, Pairs]:
    """The lookups of a vector loop that loads serve better than permutes."""
    # A register's loads grow with its lanes, so a wide one is worth more permutes.
    most_bytes = machine.table_bytes(8) * max(1, machine.register_bytes // 32)
    groups: dict[object, list[Node]] = {}
    for node in body:
        if node.op == "lookup" and node.dtype.itemsize == 8 and len(node.attr) > max(most_bytes, _PAIR_BYTES):
            groups.setdefault((node.args[0], node.dtype, len(node.attr)), []).append(node)
    found = (Pairs(nodes) for nodes in groups.values() if len(nodes) >= LEAST_PAIRED)
    return {node: pairs for pairs in found for node in pairs.nodes}
