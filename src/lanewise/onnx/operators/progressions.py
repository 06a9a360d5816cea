"""Finds the indices that are arithmetic progressions. Exporters write `y[..., :2] = v` as a scatter through those."""

import numpy as np

from lanewise.graph.scope import Scope
from lanewise.ir import Affine, Array, IndexMap, Node, Shape, Size, affine, sizes
from lanewise.ir.dtypes import INT64
from lanewise.ops.requirements import is_at_most

_DEEPEST = 64


def progression(scope: Scope, x: Node, size: Size) -> Affine | None:
    """The indices `x` as an affine function of their position, if they are one and stay in an axis of `size`.

    Negative ones are converted to count from the start.
    """
    found = _affine(scope, x, affine.identity(x.ndim), x.ndim, _DEEPEST)
    if found is None or not all(isinstance(step, int) for step in found.steps):
        return None
    found = found.within(x.shape)
    if sizes.provably_le(found.offset, -1):
        found = found._replace(offset=found.offset + size)
    reaches = [(step, step * (extent - 1)) for step, extent in zip(found.steps, x.shape, strict=True)]
    least, greatest = (
        found.offset + sum(reach for step, reach in reaches if sizes.provably_le(1, sign * step)) for sign in (-1, 1)
    )
    return found if is_at_most(0, least) and is_at_most(greatest + 1, size) else None


def is_one_to_one(index: IndexMap, shape: Shape) -> bool:
    """Whether the index map is sure to reach no element twice."""
    moving = [[axis for axis, step in enumerate(each.steps) if step != 0] for each in index]
    return all(size == 1 or [axis] in moving for axis, size in enumerate(shape))


def _affine(scope: Scope, x: Node, at: IndexMap, rank: int, depth: int) -> Affine | None:
    """`x[at(i)]` as a function of `i`. A sum halves the depth that is left, which bounds the work."""
    if x.dtype != INT64 or not depth:
        return None
    if (known := scope.known(x)) is not None:
        return _fitted(known, at, rank)
    match x.op:
        case "iota":
            return at[0]
        case "view":
            return _affine(scope, x.args[0], affine.compose(x.attr, at, rank), rank, depth - 1)
        case "update":
            return _piece(scope, x, at, rank, depth - 1)
        case "add" | "subtract" | "multiply":
            a, b = (_affine(scope, arg, at if arg.shape else (), rank, depth // 2) for arg in x.args)
            if a is None or b is None:
                return None
            if x.op != "multiply":
                return Affine(0, (1, 1 if x.op == "add" else -1)).after((a, b), rank)
            a, b = (a, b) if _is_fixed(b) else (b, a)
            return Affine(0, (b.offset,)).after((a,), rank) if _is_fixed(b) else None
    return None


def _is_fixed(index: Affine) -> bool:
    return all(step == 0 for step in index.steps)


def _piece(scope: Scope, x: Node, at: IndexMap, rank: int, depth: int) -> Affine | None:
    """`_affine` for a concatenation along the last axis, where `at` picks one column."""
    base, value, *mask = x.args
    if mask or not x.shape or value.ndim != x.ndim or value.shape[:-1] != x.shape[:-1] or not _is_fixed(at[-1]):
        return None
    start, width = x.attr[-1].offset, value.shape[-1]
    slab = (*affine.identity(x.ndim)[:-1], affine.along(x.ndim - 1, x.ndim, 1, start))
    column = at[-1].offset - start
    if x.attr != affine.canonical(slab, value.shape) or not isinstance(column, int) or not isinstance(width, int):
        return None
    if 0 <= column < width:
        return _affine(scope, value, (*at[:-1], affine.fixed(column, rank)), rank, depth)
    return _affine(scope, base, at, rank, depth)


def _fitted(known: Array, at: IndexMap, rank: int) -> Affine | None:
    """`_affine` for known values."""
    is_fixed = [_is_fixed(each) and isinstance(each.offset, int) for each in at]
    if not known.size:
        return None
    part = known[(*(each.offset if fixed else slice(None) for each, fixed in zip(at, is_fixed, strict=True)), ...)]  # type: ignore[arg-type]
    first = part.item(0)
    steps = [part.take([1], axis).item(0) - first if size > 1 else 0 for axis, size in enumerate(part.shape)]
    if not all(np.all(np.diff(part, axis=axis) == step) for axis, step in enumerate(steps)):
        return None
    moving = [each for each, fixed in zip(at, is_fixed, strict=True) if not fixed]
    return Affine(first, tuple(steps)).after(moving, rank)
