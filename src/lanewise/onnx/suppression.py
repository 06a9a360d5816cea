"""The host's part of NonMaxSuppression: NumPy sorts the candidates, and a compiled loop goes through them."""

import numpy as np

from lanewise.ir import Array
from lanewise.jitted import jit


def surviving(keys: Array, is_candidate: Array, sides: Array, most: Array, limit: Array) -> Array:
    """Flat positions in `keys`, whose axes are images, classes and boxes. `sides` has five rows for each image's boxes:
    the lower ends along two axes, the upper ends, and the area."""
    _, classes, boxes = keys.shape
    flat = np.flatnonzero(is_candidate)
    if not len(flat) or most <= 0:
        return flat[:0]
    # One sort orders them by class, then by score, then by position.
    groups = flat // boxes
    packed = ((groups << 32) + keys.take(flat)) * boxes + (flat - groups * boxes)
    packed.sort()
    box = packed % boxes
    ordered = sides.reshape(5, -1).take(groups // classes * boxes + box, axis=1)
    edges = groups.searchsorted(np.arange(keys.size // boxes + 1))
    is_kept = np.zeros(len(flat), bool)
    _mark(ordered, edges, most.reshape(1), limit.reshape(1), np.empty_like(ordered), is_kept)
    positions: Array = (groups * boxes + box)[is_kept]
    return positions


@jit
def _mark(sides: Array, edges: Array, most: Array, limit: Array, kept: Array, is_kept: Array) -> None:
    for group in range(len(edges) - 1):
        count = 0
        for k in range(edges[group], edges[group + 1]):
            height = np.minimum(kept[2, :count], sides[2, k]) - np.maximum(kept[0, :count], sides[0, k])
            width = np.minimum(kept[3, :count], sides[3, k]) - np.maximum(kept[1, :count], sides[1, k])
            shared = height * width
            ratio = shared / (kept[4, :count] + sides[4, k] - shared)
            if not np.any((height > 0) & (width > 0) & (ratio > limit[0])):
                kept[:, count] = sides[:, k]
                is_kept[k] = True
                count += 1
                if count == most[0]:
                    break
