"""Gives each stored node its memory.

A result is computed where it must end up, and an update happens in its base's memory, so that writing one row costs one
row. Whoever still needs the old value gets a copy of the part that it reads: `timeline.py` sees to that.
"""

from typing import NamedTuple

from lanewise.ir import Affine, Node, Program, Shape, Size, sizes
from lanewise.ir.stage import Buffer
from lanewise.ir.tensors import splitting
from lanewise.ir.writes import STORING, chain_of_stores, is_regrouping

_NEEDS_OWN_MEMORY = frozenset({"reduce", "scan", "pack", "call", "loop"})
"""Operations that write while they still read, so that they cannot go straight into an input."""


class Place(NamedTuple):
    buffer: Buffer
    address: Affine
    """In bytes, as a function of the node's axes."""


class Placement:
    """The `places` of the stored nodes, and in `results` those at which the outputs and the writes must end up."""

    def __init__(self, program: Program, stored: set[Node]) -> None:
        self._stored = stored
        self._temporaries = 0
        self.places = {
            node: Place(Buffer(f"input{position}", position), Affine(0, node.attr))
            for position, node in enumerate(program.inputs)
        }
        self._inputs = {place.buffer for place in self.places.values()}
        self.results = [(value, self.places[target]) for target, value in program.writes]
        for position, node in enumerate(program.outputs):
            self.results.append((node, _dense(f"output{position}", len(program.inputs) + position, node)))
        for target, value in program.writes:
            if chain_of_stores(target, value):  # first, since from anywhere else it would have to be copied back whole
                self._claim(value, self.places[target])
        for node, place in self.results:
            self._claim(node, place)
        for node in reversed(program.nodes):
            if node in stored and node.op != "reshape" and node not in self.places:
                self._claim(node, self.temporary(node))

    def temporary(self, like: Node) -> Place:
        self._temporaries += 1
        return _dense(f"temporary{self._temporaries}", None, like)

    def _claim(self, node: Node, place: Place) -> None:
        """Gives `node` this place if it has none yet, and then likewise the value that it updates or reshapes."""
        while (node in self._stored or is_regrouping(node)) and node not in self.places:
            if node.op in _NEEDS_OWN_MEMORY and place.buffer in self._inputs:
                return
            if node.op == "reshape" or node not in self._stored:
                address = restride(place.address, node, node.args[0])
                if address is None:
                    return
                place = Place(place.buffer, address)
            else:
                self.places[node] = place
                if node.op not in STORING:
                    return
            node = node.args[0]


def _dense(name: str, position: int | None, like: Node) -> Place:
    buffer = Buffer(name, position, sizes.product(like.shape) * like.dtype.itemsize)
    return Place(buffer, Affine(0, sizes.dense_strides(like.shape, like.dtype.itemsize)))


def restride(address: Affine, source: Node, result: Node) -> Affine | None:
    """The address of `result`, a reshape of `source`, if the strides allow one without a copy."""
    runs: list[tuple[Size, Size]] = []
    for extent, step in zip(_in_bytes(source), (*address.steps, 1), strict=True):
        if runs and runs[-1][1] == step * extent:
            runs[-1] = runs[-1][0] * extent, step
        elif extent != 1:
            runs.append((extent, step))
    if len(runs) == 1 and runs[0][1] == 1:  # also where named sizes hide that the counts are equal
        return Affine(address.offset, sizes.dense_strides(result.shape, result.dtype.itemsize))
    index = splitting(tuple(extent for extent, _ in runs), _in_bytes(result))
    if index is None:
        return None
    *steps, byte_step = Affine(0, tuple(step for _, step in runs)).after(index, result.ndim + 1).steps
    return Affine(address.offset, tuple(steps)) if byte_step == 1 or result.dtype.itemsize == 1 else None


def _in_bytes(node: Node) -> Shape:
    return (*node.shape, node.dtype.itemsize)
