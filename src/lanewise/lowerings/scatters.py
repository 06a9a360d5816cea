"""Lowers `ufunc.at` and `bincount`, to scatters with a fold."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ir
from lanewise.array import packing, partial
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import broadcasts_to
from lanewise.array.placement import supported
from lanewise.array.registry import Numbers, Unsupported, lowers
from lanewise.array.selection import aligned, is_open, lanes_of
from lanewise.array.stand_in import Symbol, type_of
from lanewise.array.tracer import Trace
from lanewise.ir import Array, DType, Node, Shape, dtypes
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT64, UINT64
from lanewise.lowerings.arguments import Result, as_array, ask, packed_array, require_fit, require_lazy, tiny
from lanewise.lowerings.folds import fold_of
from lanewise.lowerings.indices import picked_by
from lanewise.lowerings.ranges import value_range

_ENTRIES_FOR_A_TERM, _FREE_ENTRIES = 8, 1 << 12
"""A kernel goes over the whole table. If that has more entries than these allow, NumPy is faster."""
_MOST_BINS = 1 << 31
_SPARE_BINS = 8
"""Extra bins for the terms that are not counted. With only one, each such term would wait for the last."""


@lowers(np.ufunc.at, numbers=Numbers.ALL)
def at(trace: Trace, ufunc: np.ufunc, a: Any, indices: object, b: ArrayLike, /) -> None:
    if type(a) is not LazyArray or not a.flags.writeable:
        raise Unsupported("the target is not a writeable array")
    if isinstance(b, LazyArray):
        b = packed_array(trace, b)
    elif type(b) is Symbol and b.exceeds_int64():
        b = b.value()
    dtype, given = supported(a.dtype), trace.read(b).dtype
    require_fit(b, dtype)
    ask(ufunc.at, np.zeros(1, dtype), [0], b if type(b) in (bool, int, float) else np.zeros((), given))
    fold = fold_of(np.add if ufunc is np.subtract else ufunc, dtype)
    if not _can_cast_first(trace, b, fold, dtype, ufunc.resolve_dtypes((dtype, given, None))[-1]):
        raise Unsupported(f"each step would have to round to {dtype}")
    picked = picked_by(trace, a, indices)  # type: ignore[arg-type]
    if not broadcasts_to(trace.read(b).shape, picked.shape):
        raise Unsupported("the values do not fit the indices")
    view, is_direct = picked.view, a.dtype == dtype == a._storage.frame.dtype
    if not is_direct and _is_sparse(trace, view.size, ir.sizes.product(picked.shape)):
        raise Unsupported("it changes little of an array that would have to be converted")
    positions = picked.indices(trace)
    if 0 in picked.shape:
        return
    values = ir.cast(trace.read(b), dtype)
    values = ir.broadcast_to(-values if ufunc is np.subtract else values, picked.shape)
    if is_direct:
        trace.write(view, partial.scattered(view.shape, values, positions, fold))
    else:  # the memory has another byte order or type, so the fold is done on a copy
        new = ir.scatter(old := trace.read(view), values, positions, fold)
        trace.write(view, partial.masked(new, ir.differ(new, old)))


def _can_cast_first(trace: Trace, values: Any, fold: str, dtype: DType, loop: DType) -> bool:
    """Whether a fold in `dtype` has NumPy's bits. NumPy does each step in the type `loop`, and casts the result."""
    is_extreme = fold in ("maximum", "minimum")
    if dtype.kind in "iu" and loop.kind in "iu":
        (low, high), limits = value_range(trace.read(values)), np.iinfo(dtype)
        return not is_extreme or loop == dtype or limits.min <= low <= high <= limits.max
    if dtype.kind == "c":
        return dtype == loop and fold == "add"
    if (dtype, loop) != (FLOAT32, FLOAT64):
        return dtype == loop and dtype.kind in "bf" and not dtypes.is_half(dtype)
    if is_extreme:
        return True
    if type(values) is Symbol:
        return values.satisfies(_fits_float32)
    return not isinstance(values, LazyArray) and not np.ndim(values) and _fits_float32(values)


def _fits_float32(number: Any) -> bool:
    return bool(abs(float(number)) < 2.0**127 and float(np.float32(number)) == float(number))


def _is_sparse(trace: Trace, entries: Any, terms: Any) -> bool:
    return trace.may_decline and bool(entries > _ENTRIES_FOR_A_TERM * terms + _FREE_ENTRIES)


@lowers(np.bincount, numbers=Numbers.SIZES)
def bincount(trace: Trace, x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Result:
    require_lazy(x, weights)
    has_one_axis = all(as_array(trace, each).ndim == 1 for each in (x, weights) if each is not None)
    length: Any = trace.plain_integers(minlength)
    if not has_one_axis or type_of(length) is not int or length < 0:
        raise Unsupported("an operand has more axes than one, or minlength is no size")
    (x, weights), mask = samples(trace, x, weights)
    model = ask(np.bincount, *(None if each is None else tiny(each).ravel()[:1] for each in (x, weights)))
    if x.dtype.kind not in "biu" or (weights is not None and weights.shape != x.shape):
        raise Unsupported("the values are no integers, or the weights differ from them in length")

    def index() -> Node:
        node = ir.cast(trace.read(x), INT64)
        return node if mask is None else ir.where(trace.read(mask), node, 0)

    low, high = value_range(index())
    if x.size and not 0 <= low <= high < length:
        length = _length(trace, index(), length)
    if _is_sparse(trace, length, x.size):
        raise Unsupported("most bins stay empty")
    terms = ir.constant(1, model.dtype) if weights is None else ir.cast(trace.read(weights), model.dtype)
    return trace.new(binned(index(), terms, length, None if mask is None else trace.read(mask)))


def _length(trace: Trace, index: Node, least: int) -> int:
    """The length of `bincount`'s result: one more than the greatest index, and at least `least`."""
    if trace.only_collects and least == 0:
        raise Unsupported("the length of the result depends on data; give a minlength that no value reaches")
    greatest: Any = trace.new(ir.reduce("maximum", ir.bitcast(index, UINT64), range(index.ndim)), scalar=True)
    if least != 0 and not trace.new(trace.read(greatest) >= ir.parameter(least, UINT64), scalar=True):
        return least
    if trace.only_collects:
        raise Unsupported("a value is negative, or not below minlength")
    symbol = trace.fall_back(int, (greatest,), None)
    if not trace.satisfies(symbol, _is_a_bin):
        raise Unsupported("a value is negative or huge")
    return 1 + (trace.length_from_data(symbol) if packing.can_pack(trace) else int(trace.value_of(greatest)))


def _is_a_bin(value: int) -> bool:
    return value < _MOST_BINS


def samples(trace: Trace, *operands: Any) -> tuple[list[Any], Array | None]:
    """The operands as arrays. Selections that cannot be packed give their whole arrays, and then their mask too."""
    given = [each for each in operands if each is not None]
    if packing.can_pack(trace) or not all(map(is_open, given)):
        return [None if each is None else packed_array(trace, each) for each in operands], None
    lanes = lanes_of(given[0])
    mask: Any = trace.new(ir.broadcast_to(lanes.spread(trace), lanes.whole.shape))
    return [None if each is None else aligned(trace, lanes, each) for each in operands], mask


def binned(index: Node, terms: Node, length: int, is_counted: Node | None = None) -> Node:
    """For each bin, the sum of the terms with that index."""
    shape: Shape = index.shape
    if is_counted is not None:
        spare = ir.coordinate(shape, len(shape) - 1) & _SPARE_BINS - 1
        index = ir.where(is_counted, index, spare + ir.size_value(length))
    zeros = ir.broadcast_to(ir.constant(0, terms.dtype), (length + _SPARE_BINS * (is_counted is not None),))
    sums = zeros if 0 in shape else ir.scatter(zeros, ir.broadcast_to(terms, shape), [index], "add")
    return ir.slice_axis(sums, 0, 0, length)
