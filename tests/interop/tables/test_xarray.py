import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lanewise as lw
from tests.calls import define, programs
from tests.labelled import agrees, assert_identical


def field(year=2000, units="K", name="t", level=500, days=3):
    values = np.arange(days * 4.0).reshape(days, 4) - 2
    values[1, 2] = np.nan
    coords = {"time": pd.date_range(str(year), periods=days), "lat": ("lat", [10.0, 20, 30, 40], {"axis": "Y"})}
    return xr.DataArray(values, coords | {"level": level}, ("time", "lat"), name, {"units": units, "year": year})


A = field()
DATA = xr.Dataset({"a": A, "b": A.T.fillna(0).astype(int)}, attrs={"title": "both"})


@pytest.mark.parametrize(
    "expression",
    [
        "a * a.lat - a.T, -a, (a > 0) & (a.lat < 30), np.exp(a / 9), a.lat + a.isel(lat=0), a - a.sel(lat=20)",
        "a.where(a > 0), a.where(a.lat > 10, 0), xr.where(a < 1, 1, a)",
        "a.fillna(a.lat), a.clip(0, a.lat / 9), a.isnull()",
        "a.mean('time'), a.sum(), a.std('lat', ddof=1), a.max(['lat'], skipna=False), a.count('lat'), float(a.min())",
        "a.weighted(a.lat).mean('lat'), (a * 2).weighted(a.lat / 9).std(), d.weighted(a.lat).sum('lat')",
        "a.shift(time=1), a.cumsum('lat'), (a * 2).diff('time')",
        "(a + 1).isel(lat=0), (a + 1).T.rename('z').assign_attrs(k=1)",
        "d * 2 - a, d - d.mean('time'), np.sqrt(abs(d)), d.where(d > 0), d.a + d['b']",
        "(a * 2).values, a.values + 1, np.where(a > 0, a, 0), (a * 2).dims, (a * 2).name, a.sizes['lat']",
    ],
)
def test_it_fuses(expression):
    agrees(define(f"def f(a, d):\n    return {expression}", xr=xr), (A, DATA))


def test_a_chain_is_one_program():
    compiled, _ = agrees(lambda a: ((a - a.mean("time")).where(a > 0) * np.cos(a.lat)).sum("lat"), (A,))
    assert programs(compiled) == 1


def test_other_labels_are_replayed():
    calls = [(field(year, f"u{year}", f"n{year}", year),) * 2 for year in range(2000, 2004)]
    assert agrees(lambda a, b: (a + b).mean("lat"), *calls)[1] == [1, 0, 0, 0]


def test_what_decides_a_result_is_guarded():
    others = [
        field(),
        field(units="m"),
        field(name="q"),
        field(level=850),
        field(2001),
        field(days=2),
        A.drop_vars("lat"),
    ]
    agrees(lambda a, b: (a + b, a * 2), *[(A, b) for b in others], strict=False)


def test_options_are_guarded():
    def f(a):
        doubled = a * 2
        with xr.set_options(keep_attrs=False):
            bare = doubled + 1
        return doubled + 1, bare

    compiled, _ = agrees(f, (A,), strict=False)
    with xr.set_options(keep_attrs=False):
        assert_identical(compiled(A), f(A))


def test_views_and_writes_in_place():
    def f(a):
        before = a + 1
        a[0] = 7
        a.attrs["units"] = "late"
        view = before.T
        before *= 2
        view.values[0] = 0
        return before, view, a + 1

    agrees(f, (A,), strict=False)


def test_a_coordinate_is_shared_where_xarray_shares_it():
    def f(a):
        doubled = a * 2
        a.lat.attrs["late"] = 1
        total = doubled + a
        return total, xr.where(total > 0, 1, 0), xr.where(a > 0, 1, 0), a * 2

    agrees(f, (A,), strict=False)


def test_a_variable_is_shared_where_xarray_shares_it():
    def f(a, d):
        celsius, doubled = a - 273.15, d.assign(w=d.lat * 1) * 2
        renamed, first = celsius.rename("c"), doubled.isel(time=0)
        renamed.attrs["units"] = first.w.attrs["units"] = "late"
        return celsius, renamed, celsius * 2, doubled, first

    agrees(f, (A, DATA), strict=False)


def test_dask_stays_lazy():
    def f(a):
        return (a - a.mean("time")).weighted(np.cos(a.lat)).mean("lat")

    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("it was computed")):
        result = lw.jit(f)(A.chunk(time=1))
    assert result.chunks is not None
    assert_identical(result.compute(), f(A), 16)


def test_other_indexes_are_left_to_xarray():
    stacked = A.stack(point=("time", "lat"))
    assert lw.jit(lambda a: a * 2 + 1)(stacked).identical(stacked * 2 + 1)


def test_errors_are_xarrays():
    for f in (lambda a: a.weighted(a * 2), lambda a: (a * 2).mean("height"), lambda a: a + np.ones(9)):
        with pytest.raises(ValueError, match=r"missing values|height|broadcast"):
            lw.jit(f)(A)
