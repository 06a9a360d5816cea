"""The host's part of NonMaxSuppression: NumPy sorts the candidates, and a compiled loop goes through them."""

import functools

import numpy as np

from lanewise import ir, runtime
from lanewise.ir import Array, Node, affine, loops, sizes
from lanewise.ir.dtypes import BOOL, FLOAT32, INT64
from lanewise.onnx import ranking

SIDES = 5
"""What is kept of a box: its lower ends along two axes, its upper ends, and its area."""
_TRIED_FOR_EACH = 4
"""Among very many candidates, the best few for each place in the result mostly fill it, and the rest need no order."""


def surviving(keys: Array, is_candidate: Array, sides: Array, most: Array, limit: Array) -> Array:
    """The flat positions in `keys` of the boxes that are kept.

    The axes of `keys` are images, classes and boxes, and those of `sides` are `SIDES`, images and boxes.
    """
    images, classes, boxes = keys.shape
    keys, is_candidate = keys.reshape(images * classes, boxes), is_candidate.reshape(images * classes, boxes)

    def kept(group: Array, box: Array) -> Array:
        room = 1 << max(len(box).bit_length(), 8)  # few different sizes, since each is bound anew
        ordered, numbers = np.empty((SIDES, room), FLOAT32), np.full(room, -1)
        ordered[:, : len(box)] = sides.reshape(SIDES, -1).take(group // classes * boxes + box, axis=1)
        numbers[: len(box)] = group
        (is_kept,) = _marking().run((ordered.ravel(), numbers, most, limit), b"", {"n": room})
        positions: Array = (group * boxes + box)[is_kept[: len(box)]]
        return positions

    count, tried = np.count_nonzero(is_candidate), _TRIED_FOR_EACH * int(most)
    if not count or tried <= 0:
        return np.empty(0, INT64)
    if count > 4 * tried * len(keys):
        best = np.empty((len(keys), tried), INT64)
        ranking.least(keys, best)
        group, rank = np.take_along_axis(is_candidate, best, 1).nonzero()
        positions = kept(group, best[group, rank])
        is_full = np.bincount(positions // boxes, minlength=len(keys)) == most
        if (is_full | (np.bincount(group, minlength=len(keys)) == is_candidate.sum(1))).all():
            return positions
    return kept(*ranking.in_order(keys, np.flatnonzero(is_candidate)))


@functools.cache
def _marking() -> runtime.Executable:
    """The compiled loop that marks the boxes to keep.

    It keeps each that overlaps none of those kept in its group by more than the limit. A group of -1 ends it.
    """
    n, k, count = map(sizes.named, ("n", ".k", ".count"))
    arrays = {"sides": (FLOAT32, (SIDES, n)), "groups": (INT64, (n,)), "is_kept": (BOOL, (n,))}
    scalars = {"most": INT64, "limit": FLOAT32, "k": INT64, "count": INT64, "group": INT64, "test": BOOL}
    nodes = {f".{name}": ir.placeholder(*form) for name, form in arrays.items()}
    nodes |= {f".{name}": ir.placeholder(dtype, ()) for name, dtype in scalars.items()}
    sides, groups, is_kept, most, limit, _, held, group, test = nodes.values()

    def assign(target: Node, value: Node) -> loops.Assign:
        used = {name: node for name, node in nodes.items() if node in ir.topological([target, value])}
        return loops.Assign(ir.Program(tuple(used.values()), (), ((target, value),)), tuple(used))

    # The boxes that are kept move to the front, over candidates that are done with.
    old = [ir.view(sides, (count,), (affine.fixed(side, 1), affine.along(0, 1))) for side in range(SIDES)]
    new = [ir.view(sides, (), (affine.fixed(side, 0), affine.fixed(k, 0))) for side in range(SIDES)]
    height, width = (ir.minimum(old[axis + 2], new[axis + 2]) - ir.maximum(old[axis], new[axis]) for axis in (0, 1))
    overlaps = (height > 0) & (width > 0) & (height * width / (old[4] + new[4] - height * width) > limit)
    keep = (
        assign(sides, ir.update(sides, ir.slice_axis(sides, 1, k, 1), ir.slab(2, 1, count))),
        assign(is_kept, ir.update(is_kept, ir.constant(True, BOOL), (affine.fixed(k, 0),))),
        assign(held, held + 1),
    )
    own, done = ir.view(groups, (), (affine.fixed(k, 0),)), loops.Exit(0, ())
    turn = (
        assign(test, own < 0),
        loops.If(".test", (done,)),
        assign(held, ir.where(ir.equal(own, group), held, 0)),
        assign(group, own),
        assign(test, held < most),
        loops.If(".test", (assign(test, ~ir.reduce("or", overlaps, [0])), loops.If(".test", keep))),
    )
    start = assign(group, ir.constant(-1, INT64)), assign(held, ir.constant(0, INT64))
    variables = {name: loops.Variable(x.dtype, sizes.product(x.shape) if x.ndim else None) for name, x in nodes.items()}
    operands = ".sides", ".groups", ".most", ".limit", ".is_kept"
    body = loops.Body((*start, loops.Repeat(".k", n, turn), done), variables, operands, {".k": n - 1, ".count": n})
    inputs = ir.placeholder(FLOAT32, (SIDES * n,)), groups, most, limit
    loop = loops.loop(body, (*inputs, ir.broadcast_to(ir.constant(False, BOOL), (n,))), {"n": n})
    return runtime.prepare(ir.Program(inputs, (loops.after(loop, len(inputs)),)))
