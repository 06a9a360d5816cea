"""Bounds of slices that may well lie outside a named axis, as in `x[:1000]`.

A slice of a graph's value keeps `min(n, 1000)` as its length, so that one plan, and one `shape`, serves all sizes. A
bound near an end is taken to be inside, which keeps `x[:1]` and `x[1:-1]` simple sizes.
"""

from typing import Any

from lanewise.array.views import LONGEST_STEP
from lanewise.ir import sizes
from lanewise.ir.guarded import is_named

NEAR = 16
ENDLESS = 2**31 - 1
"""From here on, a bound is how exporters write "to the end"."""


def within(cut: slice, size: Any) -> slice:
    """The same slice, with its far bounds and a vast step brought inside an axis of this size."""
    shift = int(type(cut.step) is int and cut.step < 0)

    def inside(bound: Any) -> Any:
        if type(bound) is not int or not NEAR < abs(bound) < ENDLESS or not is_named(size):
            return bound
        return sizes.minimum(bound, size - shift) if bound > 0 else -sizes.minimum(-bound, size + shift)

    is_vast = type(cut.step) is int and abs(cut.step) > LONGEST_STEP and size <= LONGEST_STEP
    return slice(inside(cut.start), inside(cut.stop), (1 - 2 * shift) * LONGEST_STEP if is_vast else cut.step)
