"""Looks back from a node, through cheap element-wise work and views, to the large array that it is computed from."""

import math

from lanewise.ir import Affine, Node, affine, sizes
from lanewise.ir.node import PRIMITIVES

LONGEST_CHAIN = 8
"""So many operations are cheaper to repeat for a few reads than to store."""


def cheap_chain(x: Node) -> list[Node]:
    """The cheap element-wise operations that end in `x`, if they are few and each reads one large array."""
    found: list[Node] = []
    while x.op == "view" or x.op == "cast" or x.op in PRIMITIVES:
        large = [arg for arg in x.args if is_large(arg)] if x.op != "view" else x.args
        if len(large) != 1:
            break
        found += [x] * (x.op != "view")
        (x,) = large
    return found if len(found) <= LONGEST_CHAIN else []


def is_large(x: Node) -> bool:
    """Whether the node is neither a scalar nor broadcast along any axis."""
    if x.op != "view":
        return bool(x.shape)
    return all(size == 1 or any(at.steps[k] != 0 for at in x.attr) for k, size in enumerate(x.shape))


def memory_order(x: Node) -> list[int]:
    """The axes of `x`, from the outermost to the innermost in the array that it is computed from."""
    source, at, chain = x, affine.identity(x.ndim), cheap_chain(x)
    while source.op == "view" or source in chain:
        if source.op == "view":
            source, at = source.args[0], affine.compose(source.attr, at, x.ndim)
        else:
            source = next(filter(is_large, source.args))
    strides = source.attr if source.op == "input" else sizes.dense_strides(source.shape, 1)
    steps = Affine(0, strides).after(at, x.ndim).steps
    return sorted(range(x.ndim), key=lambda k: -abs(sizes.hint(steps[k])) or -math.inf)
