"""What xarray's operations do to the numbers. Each rule has the parameters that it supports."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from lanewise.array.lazy import LazyArray
from lanewise.array.stand_in import type_of
from lanewise.interop.tables.libraries import Chained
from lanewise.interop.tables.operation import require, require_elementwise
from lanewise.interop.tables.table import Rules, Table
from lanewise.interop.tables.xarray.forms import dimensions_of
from lanewise.interop.tables.xarray.operation import OnXarray, Variable, arranged

RULES = Rules()
rule = RULES.register


# Element-wise work

_BINARY = "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()  # noqa: SIM905
_OTHERS = "lt le gt ge eq ne neg pos abs invert".split()  # noqa: SIM905


@rule(*[getattr(operator, f"__{name}__") for name in _BINARY + _OTHERS])
def _operator(op: OnXarray, *operands: object) -> Table:
    return op.elementwise(functools.partial(op.trace.call, op.function), *operands)


@rule(np.ufunc)
def _ufunc(op: OnXarray, *operands: object) -> object:
    require_elementwise(op.function, operands)
    return _operator(op, *operands)


@rule(*[getattr(operator, f"i{name}") for name in _BINARY])
def _in_place(op: OnXarray, table: Any, other: object) -> Table:
    """`table += other` and the like. xarray writes to the array, which views of the table share."""
    require(type(table) is Table and not table.is_real and table.__class__ is xr.DataArray, "other code has the table")
    result = op.each(lambda variable: arranged(*op.part(table, variable), variable.dims))
    (variable,) = op.variables()
    op.trace.call(op.function, result.arrays[0], op.broadcast(other, variable, variable.dims))
    return op.replace(table, result)


def _chosen(op: OnXarray, condition: Callable[[Any], Any], tested: object, first: object, second: object) -> Table:
    """`first` where `condition(tested)` holds, and `second` elsewhere."""

    def compute(variable: Variable) -> Any:
        mask, *sides = (op.broadcast(each, variable, variable.dims) for each in (tested, first, second))
        require(isinstance(mask, LazyArray) and all(side is not None for side in sides), "an operand is no array")
        return np.where(condition(mask), *[op.trace.call(np.asarray, side, variable.dtype) for side in sides])

    return op.each(compute)


@rule("where")
def _where(op: OnXarray, table: Table, cond: object, other: object = np.nan) -> Table:
    return _chosen(op, lambda mask: mask, cond, table, other)


@rule(xr.where)
def _where_of_three(op: OnXarray, cond: object, x: object, y: object, keep_attrs: object = None) -> Table:
    return _chosen(op, lambda mask: mask, cond, x, y)


@rule("fillna")
def _fillna(op: OnXarray, table: Table, value: object) -> Table:
    return _chosen(op, np.isnan, table, value, table)


@rule("clip", np.clip)
def _clip(op: OnXarray, table: Table, min: object = None, max: object = None, *, keep_attrs: object = None) -> Table:
    require(type(table) is Table and not (min is None and max is None), "nothing is clipped")
    require(op.function is not np.clip or len(op.tables) == 1, "NumPy pairs the bounds by position")
    return op.elementwise(np.clip, table, min, max)


@rule("isnull")
def _isnull(op: OnXarray, table: Table, keep_attrs: object = None) -> Table:
    return op.elementwise(np.isnan, table)


@rule("notnull")
def _notnull(op: OnXarray, table: Table, keep_attrs: object = None) -> Table:
    return op.elementwise(lambda x: ~np.isnan(x), table)


@rule("round", np.round)
def _round(op: OnXarray, table: Table, decimals: object = 0) -> Table:
    digits = op.known(decimals)
    require(all(array.dtype.kind == "f" for array in table.arrays), "it is no float")
    return op.elementwise(lambda x: np.round(x, digits), table)


@rule("astype")
def _astype(op: OnXarray, table: Table, dtype: object, *, keep_attrs: object = True) -> Table:
    return op.each(lambda variable: op.broadcast(table, variable, variable.dims).astype(variable.dtype))


# Labels and views, of a table that has not been made


@rule("transpose")
def _transpose(op: OnXarray, table: Table, *dims: object) -> Table:
    return op.elementwise(lambda x: x, table)


@rule("assign_attrs")
def _assign_attrs(op: OnXarray, table: Table, given: Any = None, /, **attributes: object) -> object:
    require(given is None or type(given) is dict, "the attributes are no dict")
    for key, value in {**(given or {}), **attributes}.items():
        require(type(key) is str, "a key is no constant string")
        op.as_label(value)
    return _transpose(op, table)


# Along a dimension


@rule("shift")
def _shift(op: OnXarray, table: Table, shifts: Any = None, fill_value: Any = np.nan, **named: Any) -> Table:
    counts = named if shifts is None else shifts
    require(type(counts) is dict and len(counts) == 1 and not (named and shifts), "it has several dimensions")
    ((dim, count),) = counts.items()
    require(type(dim) is str and type_of(count) is int and count != 0, "it moves nothing")
    require(type_of(fill_value) in (int, float), "the filling is no Python number")

    def compute(variable: Variable) -> Any:
        require(dim in variable.dims, "a variable lacks the dimension")
        require(variable.dtype.kind == "f" or type_of(fill_value) is int, "the filling is rounded")
        x, axis = op.broadcast(table, variable, variable.dims).astype(variable.dtype), variable.dims.index(dim)
        before = (slice(None),) * axis
        kept, rest = (slice(-count), slice(count)) if count > 0 else (slice(-count, None), slice(count, None))
        pieces = [np.full_like(x[(*before, rest)], fill_value), x[(*before, kept)]]
        return np.concatenate(pieces if count > 0 else pieces[::-1], axis)

    return op.each(compute)


@rule("cumsum")
def _cumsum(op: OnXarray, table: Table, dim: object, *, skipna: object = None, keep_attrs: object = None) -> Table:
    along, skips = op.known(dim), op.known(skipna) is not False

    def compute(variable: Variable) -> Any:
        require(along in variable.dims, "a variable lacks the dimension")
        x = op.broadcast(table, variable, variable.dims)
        return np.cumsum(_zeroed(x) if skips else x, variable.dims.index(along))

    return op.each(compute)


def _zeroed(x: Any) -> Any:
    return np.where(np.isnan(x), 0, x) if x.dtype.kind == "f" else x


def _reduced(op: OnXarray, fold: Callable[..., Any], *tables: Table) -> Table:
    """A reduction. `fold` gets the axes that the result lacks, and the arrays."""

    def compute(variable: Variable) -> Any:
        parts = [op.part(table, variable) for table in tables]
        dims = list(dict.fromkeys(dim for own, _ in parts for dim in own))
        axes = tuple([axis for axis, dim in enumerate(dims) if dim not in variable.dims])
        require(axes, "a variable lacks the dimensions")
        result = fold(axes, *[arranged(*part, dims) for part in parts])
        return arranged([dim for dim in dims if dim in variable.dims], result, variable.dims)

    return op.each(compute)


_FOLDS: dict[str, tuple[Any, Any]] = {
    "sum": (np.sum, lambda x, axes: _zeroed(x).sum(axes)),
    "prod": (np.prod, lambda x, axes: np.where(np.isnan(x), 1, x).prod(axes)),
    "mean": (np.mean, np.nanmean),
    "min": (np.min, np.nanmin),
    "max": (np.max, np.nanmax),
    "var": (np.var, np.nanvar),
    "std": (np.std, np.nanstd),
    "any": (np.any, np.any),
    "all": (np.all, np.all),
    "count": (lambda x, axes: np.count_nonzero(~np.isnan(x), axes),) * 2,
}
"""For each reduction: a function over all elements, and one over those that are not NaN."""


def _reduce(
    name: str,
    op: OnXarray,
    table: Table,
    dim: object = None,
    *,
    skipna: object = None,
    keep_attrs: object = None,
    ddof: object = 0,
) -> Table:
    skips, options = op.known(skipna) is not False, {"ddof": op.known(ddof)} if name in ("var", "std") else {}
    require(op.known(skipna) in (None, True, False) and options.get("ddof", 0) in (0, 1), "an option is rare")
    return _reduced(op, lambda axes, x: _FOLDS[name][skips and x.dtype.kind == "f"](x, axes, **options), table)


def _by_numpy(name: str, op: OnXarray, table: Table) -> Table:
    return _reduce(name, op, table)


for _name in _FOLDS:
    rule(_name)(functools.partial(_reduce, _name))
    if _name != "count":
        rule(getattr(np, _name))(functools.partial(_by_numpy, _name))


@rule("weighted")
def _weighted(op: OnXarray, table: Table, weights: Table) -> object:
    require(type(weights) is Table and weights.__class__ is xr.DataArray, "the weights are no DataArray")
    require(
        weights.arrays[0].dtype.kind != "f" or not op.holds(np.isnan(weights.arrays[0]).any()), "a weight is missing"
    )
    return Chained


def _weighted_moment(
    name: str,
    op: OnXarray,
    table: Table,
    weights: Table,
    dim: object = None,
    *,
    skipna: object = None,
    keep_attrs: object = None,
) -> Table:
    """`table.weighted(weights).mean(dim)` and the like. An element that is NaN has no weight."""
    require(op.known(skipna) in (None, True, False) and weights.arrays[0].dtype.kind in "fi", "an option is rare")
    spans = [{*dims} for dims in dimensions_of(table.form).values()]
    require(all(dims.issuperset(dimensions_of(weights.form)[None]) for dims in spans), "xarray sums the weights first")
    skips = op.known(skipna) is not False

    def fold(axes: tuple[int, ...], x: Any, w: Any) -> Any:
        def total(values: Any) -> Any:
            return ((_zeroed(values) if skips else values) * w).sum(axes, keepdims=True)

        result = total(x)
        if name != "sum":
            weight = (~np.isnan(x) * w).sum(axes, keepdims=True)
            weight = np.where(weight != 0, weight, np.nan)
            result = result / weight
        if name in ("var", "std"):
            result = total((x - result) ** 2) / weight
        return np.squeeze(np.sqrt(result) if name == "std" else result, axes)

    return _reduced(op, fold, table, weights)


for _name in ("sum", "mean", "var", "std"):
    rule(("weighted", _name))(functools.partial(_weighted_moment, _name))
