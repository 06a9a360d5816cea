"""The methods that choose, fill, convert or move values. Each rule has the parameters that it supports."""

import functools
import operator
from typing import Any

import numpy as np

from lanewise.array.lazy import LazyArray
from lanewise.array.stand_in import type_of
from lanewise.interop.tables.operation import is_nan, is_number, require
from lanewise.interop.tables.pandas.arithmetic import kind_of
from lanewise.interop.tables.pandas.forms import AXES, values_of
from lanewise.interop.tables.pandas.operation import OnPandas
from lanewise.interop.tables.pandas.versions import IS_PANDAS_2, copies_on_write
from lanewise.interop.tables.sharing import Change
from lanewise.interop.tables.table import Rules, Table

RULES = Rules()
rule = RULES.register


def _require_room(x: Any, value: Any) -> None:
    """Declines unless the dtype of `x` can hold the value.

    Otherwise pandas's dtype depends on the values, and on whether any is replaced.
    """
    kinds, is_python = x.dtype.kind + kind_of(value), type_of(value) in (int, float)
    if is_python and kinds in ("ii", "ui"):
        fits = np.iinfo(x.dtype).min <= value <= np.iinfo(x.dtype).max
    elif is_python:
        fits = kinds[0] == "f"
    else:
        dtype = value.dtype if isinstance(value, LazyArray) else np.dtype(type_of(value))
        fits = dtype == x.dtype or (x.dtype == np.float64 and kinds != "fb") or (kinds == "ii" and dtype < x.dtype)
    require(fits, "the dtype may not hold the value")


# Choices


def _replaced(keeps: bool, op: OnPandas, table: Table, cond: object, other: object = np.nan) -> Any:
    """`where` if it `keeps` the elements that the condition selects, and else `mask`."""
    require(table is op.lead, "a Series meets a frame")
    x, mask, value = op.aligned(table, cond, other)
    require(type(mask) is LazyArray and mask.dtype == bool, "the condition is no array of bools")
    if x.dtype.kind in "iu" and x.ndim == 1 and is_number(value) and is_nan(value):
        require(op.holds((~mask if keeps else mask).any()), "nothing is replaced, so the integers stay")
        x, value = x.astype(op.dtype), np.nan
    _require_room(x, value)
    if keeps:
        return op.replaced(table, np.where(mask, x, value), ~mask)
    return op.replaced(table, np.where(mask, value, x), mask)


rule("where")(functools.partial(_replaced, True))
rule("mask")(functools.partial(_replaced, False))


@rule(operator.setitem)
def _store(op: OnPandas, table: Table, key: object, value: object) -> None:
    """`series[mask] = number`"""
    require(type(table) is Table and not table.is_real and len(op.lead.form[AXES]) == 1, "other code has the table")
    x, mask, number = op.aligned(table, key, value)
    require(type(mask) is LazyArray and mask.dtype == bool and is_number(number), "it is no number through a mask")
    _require_room(x, number)
    if (family := table.family) is not None:
        require(not (family.is_viewed and family.make_real()), "pandas decides whether an earlier view shows it")
        family.note_store(table, Change(mask.any(), False))
    np.copyto(x, number, where=mask)


@rule("clip", np.clip)
def _clip(op: OnPandas, table: Table, lower: Any = None, upper: Any = None, *, axis: object = None) -> Any:
    """As in pandas, a NaN is no bound, and two numbers are put in order.

    An upper bound that is an array is compared with the values as they were.
    """
    require(table is op.lead and not (lower is None and upper is None), "nothing is clipped")
    x, *bounds = op.aligned(table, *[each for each in (lower, upper) if each is not None], axis=axis)
    for bound in bounds:
        _require_room(x, bound)
    low, high = None if lower is None else bounds[0], None if upper is None else bounds[-1]
    if len(bounds) == 2 and all(map(is_number, bounds)):
        if any(isinstance(each, LazyArray) for each in bounds):
            low, high = np.where(upper < lower, upper, lower), np.where(upper <= lower, lower, upper)
        elif upper <= lower:
            low, high = (upper if upper < lower else lower), lower
    result, masks = x, []
    if low is not None:
        masks.append(x < low)
        result = np.where(masks[-1], low, x)
    if high is not None:
        masks.append((result if is_number(upper) else x) > high)
        result = np.where(masks[-1], high, result)
    return op.replaced(table, result, *masks)


@rule("fillna")
def _fillna(op: OnPandas, table: Table, value: object) -> Any:
    if is_number(value) and table.arrays[0].dtype.kind != "f":
        return op.unchanged(table)
    require(table is op.lead and type(value) is not LazyArray, "pandas takes no such value")
    x, filling = op.aligned(table, value, axis="columns")
    if type(value) is Table and x.ndim == 2:
        require(filling.ndim == 1 and table.read(table.form[AXES][1], "", _is_unique), "it goes by the columns' labels")
    _require_room(x, filling)
    is_missing = np.isnan(x)
    return op.replaced(table, np.where(is_missing, filling, x), is_missing, is_by_column=type(value) is Table)


_is_unique = operator.attrgetter("is_unique")


@rule("replace")
def _replace(op: OnPandas, table: Table, to_replace: Any, value: Any) -> Any:
    (x,), olds = op.aligned(table), to_replace if type(to_replace) is list else [to_replace]
    require(x.dtype == np.float64 and olds, "the dtype may depend on the values")
    require(all(type_of(each) in (int, float) for each in (*olds, value)), "a value is no number")
    found = functools.reduce(operator.or_, [np.isnan(x) if is_nan(old) else x == old for old in olds])
    return op.replaced(table, np.where(found, value, x), found)


@rule("isna", "isnull")
def _isna(op: OnPandas, table: Table) -> Any:
    return op.result(np.isnan(*op.aligned(table)))


@rule("notna", "notnull")
def _notna(op: OnPandas, table: Table) -> Any:
    return op.result(~np.isnan(*op.aligned(table)))


@rule("between")
def _between(op: OnPandas, table: Table, left: object, right: object, inclusive: object = "both") -> Any:
    (x, low, high), sides = op.aligned(table, left, right), op.known(inclusive)
    return op.result(
        (x >= low if sides in ("both", "left") else x > low) & (x <= high if sides in ("both", "right") else x < high)
    )


# Types and names


@rule("round", np.round, round)
def _round(op: OnPandas, table: Table, decimals: object = 0) -> Any:
    (x,) = op.aligned(table)
    require(x.dtype.kind == "f", "it is no float")
    return op.result(np.round(x, op.known(decimals)))


@rule("astype")
def _astype(op: OnPandas, table: Table, dtype: object) -> Any:
    (x,) = op.aligned(table)
    require(type(op.known(dtype)) is not dict, "each column has its own")
    if op.dtype == x.dtype:
        return op.unchanged(table)
    if x.dtype.kind == "f" and op.dtype.kind in "iu":
        require(op.dtype.kind == "i" and op.holds(np.isfinite(x).all()), "pandas checks the values")
    return op.result(x.astype(op.dtype))


@rule("rename")
def _rename(op: OnPandas, table: Table, index: object = None) -> Any:
    require(len(table.form[AXES]) == 1, "it renames rows")
    op.as_label(index)
    return op.unchanged(table)


@rule("copy")
def _copy(op: OnPandas, table: Table, deep: object = True) -> Any:
    if op.known(deep):
        return op.result(values_of(table))
    require(copies_on_write(op.world), "a write to either table would show in both")
    return op.unchanged(table)


@rule("to_numpy")
def _to_numpy(op: OnPandas, table: Table, dtype: Any = None, copy: object = False) -> Any:
    values: Any = op.library.properties["values"](table)
    return values.astype(values.dtype if dtype is None else op.known(dtype), copy=bool(op.known(copy)))


# Neighbours


def _shifted(periods: Any, x: Any, filling: object = np.nan) -> Any:
    require(type_of(periods) is int and periods != 0, "it moves nothing")
    if periods > 0:
        return np.concatenate([np.full_like(x[:periods], filling), x[:-periods]])
    return np.concatenate([x[-periods:], np.full_like(x[periods:], filling)])


@rule("shift")
def _shift(op: OnPandas, table: Table, periods: object = 1, *, fill_value: object = np.nan) -> Any:
    (x,) = op.aligned(table, converts=True)
    require(is_number(fill_value) and not isinstance(fill_value, LazyArray), "the filling is no plain number")
    x = x.astype(op.dtype, copy=False) if is_nan(fill_value) else x
    _require_room(x, fill_value)
    return op.result(_shifted(periods, x, fill_value))


@rule("diff")
def _diff(op: OnPandas, table: Table, periods: object = 1) -> Any:
    (x,) = op.aligned(table)
    require(x.dtype.kind == "f" or x.dtype == np.int64, "pandas widens it first")
    floats = x.astype(op.dtype, copy=False)
    if x.dtype.kind == "f":
        return op.result(x - _shifted(periods, x))
    differences = (x - _shifted(periods, x, 0)).astype(op.dtype)
    return op.result(np.where(np.isnan(_shifted(periods, floats)), np.nan, differences))


@rule("pct_change")
def _pct_change(op: OnPandas, table: Table, periods: object = 1, *, fill_method: object = ...) -> Any:
    (x,) = op.aligned(table, converts=True)
    require(x.dtype.kind != "b" and (fill_method is None or fill_method is ...), "it fills first")
    if IS_PANDAS_2 and fill_method is ... and x.dtype.kind == "f":
        require(not op.holds(np.isnan(x).any()), "it fills first")
    return op.result(x / _shifted(periods, x.astype(op.dtype, copy=False)) - 1)


def _running(ufunc: np.ufunc, neutral: float, op: OnPandas, table: Table, *, skipna: object = True) -> Any:
    """`cumsum` and the like. A NaN stays where it is, and counts as `neutral` for what follows."""
    (x,) = op.aligned(table)
    if x.dtype.kind != "f" or not op.known(skipna):
        return op.result(ufunc.accumulate(x))
    return op.result(np.where(np.isnan(x), np.nan, ufunc.accumulate(np.where(np.isnan(x), neutral, x))))


for _name, _fold in {
    "cumsum": (np.add, 0.0), "cumprod": (np.multiply, 1.0),
    "cummax": (np.maximum, -np.inf), "cummin": (np.minimum, np.inf),
}.items():  # fmt: skip
    rule(_name)(functools.partial(_running, *_fold))
