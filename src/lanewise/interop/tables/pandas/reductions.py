"""Sums, means, extremes and deviations, which skip NaN. Each rule has the parameters that it supports."""

import functools
import math
from typing import Any

import numpy as np

from lanewise.interop.tables.operation import require
from lanewise.interop.tables.pandas.forms import AXES, is_mixed
from lanewise.interop.tables.pandas.operation import OnPandas
from lanewise.interop.tables.table import Rule, Rules, Table

RULES = Rules()
rule = RULES.register

_FOLDS: dict[str, tuple[Any, Any]] = {
    "sum": (np.sum, lambda x, axis: np.where(np.isnan(x), 0, x).sum(axis)),
    "prod": (np.prod, lambda x, axis: np.where(np.isnan(x), 1, x).prod(axis)),
    "mean": (np.mean, np.nanmean),
    "min": (np.min, np.nanmin),
    "max": (np.max, np.nanmax),
    "any": (np.any, lambda x, axis: np.where(np.isnan(x), 0, x).any(axis)),
    "all": (np.all, np.all),
}
"""For each reduction: a function over all elements, and one over those that are not NaN."""


def _reduce(name: str, op: OnPandas, table: Table, axis: object = 0, *, skipna: object = True) -> Any:
    (x,), along = op.aligned(table, converts=name in ("sum", "mean", "min", "max")), op.axis(axis)
    skips = bool(op.known(skipna)) and x.dtype.kind == "f"
    fold = _FOLDS[name][skips]
    if name == "sum" and along == 0 and is_mixed(table):  # the integers are added as integers
        return op.result(np.stack([fold(each, 0) if each.dtype.kind == "f" else each.sum() for each in table.arrays]))
    result = op.result(data := fold(x, along))
    if name == "mean" and skips and x.ndim == 1 and _is_all_nan(op, table, data):
        return np.nan  # that very object, for which programs test
    return result


def _is_all_nan(op: OnPandas, series: Table, mean: Any) -> bool:
    """Guards whether the Series has only NaNs. A real one is looked at by a step, which ends no kernel."""
    if series.is_real:
        return op.trace.tape.ask(_has_no_number, *op.trace.reals(series.arrays, shares=False))
    return op.holds(np.isnan(mean)) and op.holds(np.isnan(series.arrays[0]).all())


def _has_no_number(x: Any) -> bool:
    """Whether all elements are NaN. A few samples settle the usual case."""
    return bool(math.isnan(x[-1]) and math.isnan(x[len(x) // 2]) and np.isnan(x[::64]).all() and np.isnan(x).all())


def _spread(name: str, op: OnPandas, table: Table, axis: object = 0, *, skipna: object = True, ddof: object = 1) -> Any:
    """`var` or `std`. pandas sums in float64, and rounds the variance before it takes the root."""
    (x,), along, lost = op.aligned(table, converts=True), op.axis(axis), op.known(ddof)
    require(x.shape[along] > lost, "no degree of freedom is left")
    is_float = x.dtype.kind == "f"
    variance: Any = (np.nanvar if is_float and op.known(skipna) else np.var)(x.astype(np.float64), along, ddof=lost)
    variance = variance.astype(x.dtype) if is_float else variance
    return op.result(variance if name == "var" else np.sqrt(variance))


def _of_series(body: Rule, options: dict[str, object], op: OnPandas, table: Table) -> object:
    """The rule for NumPy's function of the same name, which calls the method."""
    require(len(table.form[AXES]) == 1, "it reduces both axes")
    return body(op, table, **options)


@rule("count")
def _count(op: OnPandas, table: Table, axis: object = 0) -> Any:
    return op.result(np.count_nonzero(~np.isnan(*op.aligned(table, converts=True)), op.axis(axis)))


for _name in (*_FOLDS, "var", "std"):
    _body = rule(_name)(functools.partial(_reduce if _name in _FOLDS else _spread, _name))
    rule(getattr(np, _name))(functools.partial(_of_series, _body, {} if _name in _FOLDS else {"ddof": 0}))
