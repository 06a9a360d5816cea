"""Mean, variance and deviation: of all elements, of those that `where=` picks, or of those that are not NaN."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lanewise import ir, ops
from lanewise.array.placement import supported
from lanewise.array.registry import Unsupported, lowers
from lanewise.array.tracer import Trace
from lanewise.ir import Array, Node, dtypes, sizes
from lanewise.ir.dtypes import BOOL, INT64
from lanewise.lowerings.arguments import ABSENT, Axes, Result, as_array, ask, deliver, order_in, require_lazy, tiny
from lanewise.ops import Operator
from lanewise.ops.promotion import inexact, number_node, widened
from lanewise.ops.rows import extent, squared_modulus
from lanewise.ops.shapes import checked_axes, stretch


class _Moment(NamedTuple):
    operator: Operator[...]
    skips_nan: bool


def _mean(
    moment: _Moment,
    trace: Trace,
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = ABSENT,
    *,
    where: ArrayLike = ABSENT,
) -> Result:
    return _lower(moment, trace, a, axis, dtype, out, keepdims, where)


def _spread(
    moment: _Moment,
    trace: Trace,
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = ABSENT,
    *,
    where: ArrayLike = ABSENT,
    correction: float = ABSENT,
) -> Result:
    if correction is not ABSENT and ddof != 0:
        raise Unsupported("it has both ddof= and correction=")
    return _lower(
        moment, trace, a, axis, dtype, out, keepdims, where, ddof=ddof if correction is ABSENT else correction
    )


def _lower(
    moment: _Moment,
    trace: Trace,
    a: ArrayLike,
    axis: Axes,
    dtype: DTypeLike | None,
    out: Array | None,
    keepdims: bool,
    where: ArrayLike,
    **options: float,
) -> Result:
    require_lazy(a)
    a, name, keepdims = as_array(trace, a), moment.operator.name, keepdims is not ABSENT and bool(keepdims)
    x = trace.read(a)
    result = inexact(x.dtype) if dtype is None else supported(np.dtype(dtype))
    if (
        dtype is not None
        and "c" in (x.dtype.kind, result.kind)
        and (moment.operator is not ops.mean or result.kind != "c")
    ):
        raise Unsupported("it has dtype= with complex numbers")
    if result.kind in "biu" or type(axis) is list:
        raise Unsupported("dtype= is not a float, or axis= is a list")
    axes = checked_axes(name, axis, x.shape)
    moment = moment._replace(skips_nan=moment.skips_nan and x.dtype.kind in "fc")
    counted = ~ir.isnan(x) if moment.skips_nan else None
    tiny_mask: Any = True
    if where is not ABSENT and where is not True:
        where = as_array(trace, where)
        mask, tiny_mask = stretch(name, "where", ir.cast(trace.read(where), BOOL), x.shape), tiny(where)
        counted = mask if counted is None else counted & mask
    small = tiny(a).copy("K") if moment.skips_nan else tiny(a)  # NumPy replaces NaN in a copy
    model = ask(np.logical_or.reduce, small, axes, keepdims=keepdims, where=tiny_mask)
    final = result if moment.operator is ops.mean else dtypes.part_of(result)
    if counted is None:
        node = moment.operator.build(x, axis=axes, keepdims=keepdims, dtype=final, **options)
    else:
        node = _of_some(moment, widened(ir.cast(x, result)), counted, axes, **options)
        node = ir.cast(node if keepdims else ops.squeeze.build(node, axis=axes), final)
    return deliver(trace, name, node, out, order_in(model))


def _of_some(moment: _Moment, x: Node, counted: Node, axes: tuple[int, ...], ddof: float = 0) -> Node:
    """The moment of the elements that are `counted`, with the reduced axes kept."""

    def total(values: Node) -> Node:
        return ir.reduce("add", ir.where(counted, values, 0), axes, keepdims=True)

    # A counter as wide as the values fills a vector as they do.
    part = dtypes.part_of(x.dtype)
    counter = dtypes.signed_like(part) if sizes.provably_le(extent(x, axes), 2**31 - 1) else INT64
    count = ir.cast(total(ir.constant(1, counter)), part)
    mean = total(x) / ir.cast(count, x.dtype)
    if moment.operator is ops.mean:
        return mean
    deviation, freedom = x - ir.broadcast_to(mean, x.shape), count - number_node(ddof * 1.0, part)
    # With no degree of freedom, `var` divides by zero and `nanvar` gives NaN.
    variance = total(squared_modulus(deviation)) / ir.where(freedom > 0, freedom, np.nan if moment.skips_nan else 0)
    return variance if moment.operator is ops.var else ir.sqrt(variance)


_FAMILIES: list[tuple[Callable[..., object], Operator[...], Callable[..., object], Callable[..., object]]] = [
    (_mean, ops.mean, np.mean, np.nanmean),
    (_spread, ops.var, np.var, np.nanvar),
    (_spread, ops.std, np.std, np.nanstd),
]
for _body, _operator, _of_all, _of_numbers in _FAMILIES:
    lowers(_of_all)(functools.partial(_body, _Moment(_operator, skips_nan=False)))
    lowers(_of_numbers)(functools.partial(_body, _Moment(_operator, skips_nan=True)))
