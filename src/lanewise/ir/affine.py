"""Affine functions of an index. A view has one for each axis of its source; an address in a loop is one too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from lanewise.ir.sizes import Shape, Size


class Affine(NamedTuple):
    """`offset + steps[0] * index[0] + steps[1] * index[1] + ...`"""

    offset: Size
    steps: tuple[Size, ...]

    def after(self, inner: Sequence[Affine], rank: int) -> Affine:
        """The composition of this function with `inner`, which computes its index from one of `rank` axes."""
        offset: Size = self.offset
        steps: list[Size] = [0] * rank
        for step, index in zip(self.steps, inner, strict=True):
            if step != 0:
                offset = offset + step * index.offset
                for axis, inner_step in enumerate(index.steps):
                    if inner_step != 0:
                        steps[axis] = steps[axis] + step * inner_step
        return Affine(offset, tuple(steps))

    def within(self, shape: Shape) -> Affine:
        """This function with no step along an axis of length 1, so that two that agree on `shape` compare equal."""
        if 1 not in shape:
            return self
        return Affine(self.offset, tuple(0 if size == 1 else s for s, size in zip(self.steps, shape, strict=True)))

    def __repr__(self) -> str:
        terms = [
            f"i{axis}" if step == 1 else f"{step}*i{axis}" if isinstance(step, int) else f"({step})*i{axis}"
            for axis, step in enumerate(self.steps)
            if step != 0
        ]
        if self.offset != 0 or not terms:
            terms.append(str(self.offset))
        return " + ".join(terms).replace("+ -", "- ")


IndexMap: TypeAlias = tuple[Affine, ...]


def along(axis: int, rank: int, step: Size = 1, offset: Size = 0) -> Affine:
    """`offset + step * index[axis]`"""
    return Affine(offset, (0,) * axis + (step,) + (0,) * (rank - axis - 1))


def fixed(offset: Size, rank: int) -> Affine:
    """The function that is `offset` at every index."""
    return Affine(offset, (0,) * rank)


def identity(rank: int) -> IndexMap:
    return tuple(along(axis, rank) for axis in range(rank))


def canonical(index: IndexMap, shape: Shape) -> IndexMap:
    """The map with no step along an axis of length 1: see `Affine.within`."""
    return tuple(each.within(shape) for each in index) if 1 in shape else index


def compose(outer: IndexMap, inner: IndexMap, rank: int) -> IndexMap:
    """`outer(inner(index))`, for an index of `rank` axes."""
    return tuple(index.after(inner, rank) for index in outer)
