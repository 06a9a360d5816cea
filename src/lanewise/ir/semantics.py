"""The meaning of each element-wise node, in NumPy. Compiled code gives these bits, a NaN's sign and payload aside."""

from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from lanewise.ir import dtypes
from lanewise.ir.complex_parts import in_parts
from lanewise.ir.dtypes import BFLOAT16, BOOL, FLOAT32, FLOAT64, INT32, Array, DType
from lanewise.ir.function import Application, expansion
from lanewise.ir.node import Node


def compute(node: Node, args: Sequence[Array], fast: bool = False) -> Array:
    """The value of a constant or an element-wise node, given its operands' values."""
    with np.errstate(all="ignore"):
        return _compute(node, args, fast)


def _compute(node: Node, args: Sequence[Array], fast: bool) -> Array:
    if (application := in_parts(node)) is not None:
        return _apply(application, args, fast)
    match node.op:
        case "constant" | "parameter":
            return np.asarray(node.attr)
        case "apply":
            return _apply(node.attr, args, fast)
        case "rarely":
            return np.where(args[0], _apply(node.attr, args[2:], fast), args[1]) if args[0].any() else args[1]
        case "cast" | "convert":
            return np.asarray(_cast(args[0], node.dtype))
        case "real" | "imag":
            return np.asarray(getattr(args[0], node.op))
        case "complex":
            return np.stack(np.broadcast_arrays(*args), -1).copy("C").view(node.dtype)[..., 0]
        case "bitcast":
            return args[0].view(node.dtype)
        case "lookup":
            table = np.frombuffer(node.attr, node.dtype)
            return np.asarray(table[args[0].astype(np.intp) & (len(table) - 1)])
    return np.asarray(OPERATIONS[node.op](*args))


def _apply(application: Application, args: Sequence[Array], fast: bool) -> Array:
    arguments, nodes, result = expansion(application, fast)
    values = dict(zip(arguments, args, strict=True))
    for node in nodes:
        values[node] = _compute(node, [values[arg] for arg in node.args], fast)
    return values[result]


def _cast(x: Array, dtype: DType) -> Array:
    if dtypes.is_half(x.dtype):
        x = x.astype(FLOAT32)
    if x.dtype == BOOL:
        x = x.view(np.uint8) != 0
    if x.dtype.kind == "f" and dtype.kind in "iu":
        wide = dtype if dtype.itemsize >= 4 else INT32
        limits, x = np.iinfo(wide), x.astype(FLOAT64)
        above, below = x >= float(limits.max + 1), x <= limits.min
        inside = np.where(above | below | np.isnan(x), 0, x).astype(wide)
        return np.where(above, wide.type(limits.max), np.where(below, wide.type(limits.min), inside)).astype(dtype)
    if x.dtype == FLOAT64 and dtype == BFLOAT16:
        narrow = x.astype(FLOAT32)
        x = _to_odd(narrow, x - narrow)
    return x.astype(dtype)


def _to_odd(rounded: Array, error: Array) -> Array:
    """`rounded + error` rounded to odd, from which a second rounding to fewer digits is as good as a single one."""
    rounded = np.asarray(rounded)
    is_even = rounded.view(dtypes.signed_like(rounded.dtype)) & 1 == 0
    neighbour = np.nextafter(rounded, np.copysign(np.inf, error).astype(rounded.dtype))
    return np.where(is_even & (np.abs(error) > 0), neighbour, rounded)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _fma(a: Array, b: Array, c: Array) -> Array:
    if a.dtype == FLOAT32:
        return _to_odd(*_two_sum(a.astype(FLOAT64) * b, c.astype(FLOAT64))).astype(FLOAT32)
    # Boldo and Melquiond's emulation, which holds while nothing overflows or underflows. Fractions do the rest.
    a, b, c = np.broadcast_arrays(a, b, c)
    a_high, b_high = (x * (2**27 + 1) - (x * (2**27 + 1) - x) for x in (a, b))
    a_low, b_low, product = a - a_high, b - b_high, a * b
    product_error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total, total_error = _two_sum(c, product)
    result = total + _to_odd(*_two_sum(total_error, product_error))
    is_plain = (a == 0) | (b == 0) | ~np.isfinite(a) | ~np.isfinite(b)
    result = np.where(is_plain, product + c, np.where(np.isfinite(c), result, c))
    is_tame = np.isfinite(result) & (np.minimum(np.minimum(np.abs(a), np.abs(b)), np.abs(product)) > 2.0**-900)
    for position in map(tuple, np.argwhere(~is_plain & np.isfinite(c) & ~is_tame)):
        exact = Fraction(a[position]) * Fraction(b[position]) + Fraction(c[position])
        overflows = abs(exact) >= 2**1024 - 2**970
        result[position] = (np.inf if exact > 0 else -np.inf) if overflows else float(exact)
    return result


def _quotient(a: Array, b: Array) -> Array:
    quotient: Array = (a - np.fmod(a, b)) // b
    return quotient


def _count_ones(x: Array) -> Array:
    ones: Array = np.bitwise_count(x.view(dtypes.unsigned_like(x.dtype))).astype(x.dtype)
    return ones


def _count_leading_zeros(x: Array) -> Array:
    smeared = x.view(dtypes.unsigned_like(x.dtype))
    for power in range(dtypes.bits(x.dtype).bit_length() - 1):
        smeared = smeared | smeared >> (1 << power)
    return _count_ones(~smeared).astype(x.dtype)


_SAME_NAME = """add subtract multiply negative abs divide sqrt copysign floor ceil trunc rint maximum minimum
    equal not_equal less less_equal where"""
OPERATIONS: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "fma": _fma,
    "quotient": _quotient,
    "count_ones": _count_ones,
    "count_leading_zeros": _count_leading_zeros,
}
