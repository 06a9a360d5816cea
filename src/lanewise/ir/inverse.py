"""Inverts an index map that only permutes and flips axes, so that a write or a cotangent can go back through a view."""

from lanewise.ir import affine
from lanewise.ir.affine import IndexMap
from lanewise.ir.guarded import Guarded, are_same, cached
from lanewise.ir.sizes import Shape, Size


@cached
def inverse(index: IndexMap, shape: Shape, source: Shape) -> IndexMap | None:
    """The map that undoes `index`, a view with `shape` of an array with `source`. None if it is no such map."""
    back = [affine.fixed(0, len(source))] * len(shape)
    left = {axis for axis, size in enumerate(shape) if not are_equal(size, 1)}
    for source_axis, (offset, steps) in enumerate(index):
        if are_equal(source[source_axis], 1):
            continue
        moving = [axis for axis, step in enumerate(steps) if step != 0]
        if len(moving) != 1 or moving[0] not in left or not are_equal(shape[moving[0]], source[source_axis]):
            return None
        left.remove(moving[0])
        back[moving[0]] = affine.along(source_axis, len(source), steps[moving[0]], offset)
    return None if left else tuple(back)


def are_equal(first: Size, second: Size) -> bool:
    """Whether two sizes are equal in this call. Unlike `are_same`, it leaves a guard on named sizes.

    That is needed where the answer sets the order of a sum, whose bits must not depend on which sizes have names.
    """
    return bool(first == second) if {type(first), type(second)} <= {int, Guarded} else are_same(first, second)
