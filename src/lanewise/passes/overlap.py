"""Which accesses can touch the same bytes. Every answer errs on the side of "they can"."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from lanewise.ir import Affine, Size, sizes
from lanewise.ir.guarded import cached
from lanewise.ir.stage import Access, Footprint


def conflicts(earlier: Iterable[Footprint], later: Iterable[Footprint]) -> Iterator[tuple[Footprint, Footprint]]:
    """The pairs of footprints whose order matters: they may overlap, and at least one writes."""
    by_kind: dict[tuple[object, bool], list[Footprint]] = {}
    for first in earlier:
        by_kind.setdefault((first.access.buffer, first.writes), []).append(first)
    for second in later:
        for writes in (True, False) if second.writes else (True,):
            for first in by_kind.get((second.access.buffer, writes), ()):
                if not are_disjoint(first, second):
                    yield first, second


def is_same_element(a: Footprint, b: Footprint) -> bool:
    """Whether both touch one element at each point of one nest, so that only the order within a point matters."""
    return a.access == b.access and a.extents == b.extents and a.access.reach is None and a.access.fold is None


def are_disjoint(a: Footprint, b: Footprint) -> bool:
    """Whether two footprints in one buffer have no byte in common.

    The proof is by their ranges, or by their ranges modulo a step: `x[:, 0]` and `x[:, 1]` interleave but never meet.
    """
    distance = b.access.address.offset - a.access.address.offset
    return distance != 0 and _are_disjoint_at(distance, *_outline(a), *_outline(b))


def _outline(footprint: Footprint) -> tuple[Hashable, ...]:
    (_, (_, steps), dtype, reach, _), extents, _ = footprint
    return steps, dtype, reach, extents


@cached
def _are_disjoint_at(distance: Size, *outlines: Any) -> bool:
    """`are_disjoint` by the distance alone, since a loop that writes row after row repeats the same few questions."""
    a, b = (
        Footprint(Access(None, Affine(offset, steps), dtype, reach), extents, False)
        for offset, (steps, dtype, reach, extents) in ((0, outlines[:4]), (distance, outlines[4:]))
    )
    first, second = window(a), window(b)
    if first and second and (sizes.provably_le(first[1], second[0]) or sizes.provably_le(second[1], first[0])):
        return True
    for modulus in {abs(step) for x in (a, b) for step in x.access.address.steps if isinstance(step, int) and step}:
        first, second = window(a, modulus), window(b, modulus)
        if first and second:
            gap = (second[0] - first[0]) % modulus
            if sizes.provably_le(first[1] - first[0], gap) and sizes.provably_le(gap + second[1] - second[0], modulus):
                return True
    return False


def are_separated(a: Footprint, a_axis: int, b: Footprint, b_axis: int) -> bool:
    """Whether `a` at one index of its axis never meets `b` at another index of its own. The extents are equal."""
    step = a.access.address.steps[a_axis]
    if step != b.access.address.steps[b_axis] or step == 0:
        return False
    if a_axis == b_axis and is_same_element(a, b):
        return True
    width = magnitude(step, a)
    if width is None:
        return False
    # Axes outside this one move by whole periods, and are left out.
    span = width * a.extents[a_axis]
    outer = [m for x in (a, b) for s in x.access.address.steps if (m := magnitude(s, x)) and sizes.provably_le(span, m)]
    period = min(outer, key=sizes.estimate, default=None)
    first, second = window(a, period, a_axis), window(b, period, b_axis)
    if first is None or second is None:
        return False
    shift = second[0] - first[0]
    if period is not None and (isinstance(shift, int) == isinstance(period, int) or isinstance(period, int)):
        shift = (shift + width) % period - width if shift != 0 else 0
    overhangs = shift + second[1] - second[0], first[1] - first[0] - shift
    return all(sizes.provably_le(each, width) for each in overhangs)


def window(footprint: Footprint, period: Size | None = None, skipped: int | None = None) -> tuple[Size, Size] | None:
    """The first byte that a footprint touches and the one past its last, or None if a step's sign is unknown.

    The axis `skipped` is left out, and so are those that move by whole periods.
    """
    access = footprint.access
    least, greatest = (access.address.offset + jump for jump in access.reach or (0, 0))
    for axis, (step, extent) in enumerate(zip(access.address.steps, footprint.extents, strict=True)):
        if step == 0 or axis == skipped or (period is not None and sizes.exact_div(step, period) is not None):
            continue
        size = magnitude(step, footprint)
        if size is None:
            return None
        if size == step:
            greatest = greatest + step * (extent - 1)
        else:
            least = least + step * (extent - 1)
    return least, greatest + access.dtype.itemsize


def magnitude(step: Size, footprint: Footprint) -> Size | None:
    """`abs(step)`, or None if its sign is unknown. A factor that is one of the extents cannot be negative."""
    if isinstance(step, int):
        return abs(step)
    rest: Size = step
    for extent in footprint.extents:
        if not sizes.provably_le(0, extent):
            rest = sizes.exact_div(rest, extent) or rest
    return step if sizes.provably_le(0, rest) else -step if sizes.provably_le(rest, 0) else None
