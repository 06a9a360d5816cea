"""Whether the rounds of a loop keep to their own parts of an array."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from lanewise.ir import Affine, Node, Shape, Size, sizes
from lanewise.ir.dtypes import UINT8
from lanewise.ir.loops import is_variable
from lanewise.ir.stage import Access, Footprint
from lanewise.passes import overlap


class Region(NamedTuple):
    """The elements of a flat array that a statement touches."""

    place: Affine
    shape: Shape
    writes: bool


def region_of(node: Node) -> Region:
    """The region of a view of a flat array, or of an update of one."""
    return Region(node.attr[0], node.args[1].shape if node.op == "update" else node.shape, node.op == "update")


def linear(size: Size, name: str) -> tuple[Size, Size] | None:
    """The `start` and `step` of a size that is `start + step * name`, and None for any other."""
    start = sizes.substitute(size, {name: 0})
    step = sizes.exact_div(size - start, sizes.named(name))
    return None if step is None or name in sizes.names(step) else (start, step)


def are_independent(regions: Sequence[Region], counter: str, count: Size, inner: Mapping[str, Size | None]) -> bool:
    """Whether no round touches what another writes. `inner` has the names that a round sets, each with its limit."""
    footprints = [_footprint(region, counter, count, inner) for region in dict.fromkeys(regions)]
    return all(
        a is not None and b is not None and (overlap.are_separated(a, 0, b, 0) or overlap.are_disjoint(a, b))
        for a in footprints
        if a is None or a.writes
        for b in footprints
    )


def _footprint(region: Region, counter: str, count: Size, inner: Mapping[str, Size | None]) -> Footprint | None:
    """A region over all rounds, which are its first axis. Each inner name is one more. None if it is not affine."""
    (offset, steps), shape, writes = region
    if _mentions(steps, {counter, *inner}) or _mentions(shape, [counter, *(x for x in inner if inner[x] is None)]):
        return None
    limits = {name: limit for name, limit in inner.items() if limit is not None}
    axes = [(step, sizes.substitute(size, limits)) for step, size in zip(steps, shape, strict=True)]
    for name in [*sorted(filter(is_variable, sizes.names(offset) & inner.keys())), counter]:
        if (parts := linear(offset, name)) is None or _mentions(parts[1:], {counter, *inner}):
            return None
        if name != counter and name not in limits:
            return None
        offset = parts[0]
        axes.insert(0, (parts[1], count if name == counter else limits[name] + 1))
    address = Affine(offset, tuple([step for step, _ in axes]))
    return Footprint(Access(None, address, UINT8, reach=(0, 0)), tuple([size for _, size in axes]), writes)


def _mentions(numbers: Iterable[Size], names: Iterable[str]) -> bool:
    return not set(names).isdisjoint(name for size in numbers for name in sizes.names(size))
