"""Booleans packed eight to a byte, and unpacked again."""

import numpy as np
from numpy.typing import ArrayLike

from lanewise.array.layout import order_of
from lanewise.array.registry import Unsupported, lowers
from lanewise.array.tracer import Trace
from lanewise.ir import Array
from lanewise.lowerings.arguments import Result, along, as_array, ask, require_lazy, tiny


def _shifts(bitorder: str, trailing: int) -> Array:
    """The place of each of a byte's bits, along an axis that has `trailing` others after it."""
    shifts = np.arange(8, dtype=np.uint8).reshape(8, *[1] * trailing)
    return shifts if bitorder.startswith("l") else shifts[::-1]


@lowers(np.unpackbits)
def unpackbits(
    trace: Trace, a: ArrayLike, /, axis: int | None = None, count: None = None, bitorder: str = "big"
) -> Result:
    require_lazy(a)
    a = as_array(trace, a)
    ask(np.unpackbits, tiny(a), axis, bitorder=bitorder)
    if count is not None:
        raise Unsupported("it has count=")
    a, axis = along(a, axis)
    bits = (np.expand_dims(a, axis + 1) >> _shifts(bitorder, a.ndim - axis - 1)) & 1
    shape = (*a.shape[:axis], 8 * a.shape[axis], *a.shape[axis + 1 :])
    return trace.new(trace.read(bits.reshape(shape)), order_of(a, "A"))


@lowers(np.packbits)
def packbits(trace: Trace, a: ArrayLike, /, axis: int | None = None, bitorder: str = "big") -> Result:
    require_lazy(a)
    a = as_array(trace, a)
    ask(np.packbits, tiny(a), axis, bitorder=bitorder)
    a, axis = along(a, axis)
    bits, spare = (a != 0).astype(np.uint8), -a.shape[axis] % 8
    if spare:
        bits = np.pad(bits, [(0, spare * (k == axis)) for k in range(a.ndim)])
    octets = bits.reshape(*a.shape[:axis], bits.shape[axis] // 8, 8, *a.shape[axis + 1 :])
    packed = np.bitwise_or.reduce(octets << _shifts(bitorder, a.ndim - axis - 1), axis + 1)
    return trace.new(trace.read(packed), order_of(a, "A"))
