"""Random functions of DataArrays and Datasets, with and without `jit`, whose labels change between calls."""

import numpy as np
import pandas as pd
import xarray as xr

from tests.fuzz import tables
from tests.fuzz.tables import summary  # noqa: F401

QUICK = 6

STATEMENTS = """
    <t> <arithmetic> <o>; <t> <arithmetic> <t>; <o> <arithmetic> <t>; <t> <comparison> <o>; <a> <arithmetic> <a>.values
    <b> & <b>; <b> | <b>; ~<t>; -<t>; abs(<t>); <t> ** 2; <a> * <a>.y; <t> + a["x"]; <t> - <t>.isel(t=0)
    <t> + <a>.coords["area"]
    np.maximum(<t>, <o>); np.sqrt(<t>); np.floor(<t>); np.add(<o>, <t>); np.isnan(<t>)
    <t>.where(<t> > 0); <t>.where(<b>, <o>); <t>.where(<b>); xr.where(<b>, <o>, <o>)
    xr.where(<t> > 1, <o>, <n>, keep_attrs=True)
    <t>.clip(<o>, <o>); <t>.clip(max=<o>); np.clip(<t>, <n>, <o>); <t>.fillna(<o>); <t>.isnull(); <t>.notnull()
    <t>.round(1); <t>.astype(<dtype>); <a>.T; <t>.transpose(..., "x"); <a>.rename("z"); <a>.rename(f"z{k}")
    <t>.assign_attrs(units="s", scale=r); <t>.assign_attrs({"units": "K"}); <t>.pipe(lambda t: t * 2)
    <t>.shift(<dim>=<lag>); <t>.shift({"<dim>": <lag>}, fill_value=<n>); <t>.cumsum("<dim>"); (<t> * 1.0).diff("<dim>")
    (<t> + 1).isel(<dim>=<index>); <t>.isel({"<dim>": <index>}, drop=True); <t>.<exact>(<dims>); (a + 1).sum(<dims>)
    data.u; data["v"]; <d>.assign(w=<a>); !<d>["w"] = <a>; xr.Dataset({"p": <a>, "q": <a>})
    !<a>.name = "q"; !<t>.attrs["units"] = "s"; !<a>[...] = 1; !<a>.values[...] = 0; !<t> += <o>; !<a> *= 2
    np.where(<b>, 1, 0); np.asarray(<a>) + 1; <a>.data; <a>.to_numpy() * 2; (<a>.name, <a>.shape, <a>.dims, <a>.dtype)
    float(<a>.max()); <t>.dropna("x"); <t>.sortby("x"); <t>.roll(x=1); <t>.copy(); type(<t>)
"""
ENDINGS = """
    <t>.<rounded>(<dims>); <t>.<rounded>(<dims>); <t>.std(<dims>, ddof=1); <t>.<rounded>(<dims>, skipna=False)
    <t>.mean(<dims>, keep_attrs=False); np.mean(<a>); np.exp(<t>); np.hypot(<t>, <o>); <t> ** <o>
    <t>.weighted(w).<moment>(<dims>); (<t> + 1).weighted(w * 2).<moment>(<dims>); <t>.weighted(w).sum(skipna=False)
"""
CHOICES = {
    "t": lambda x: isinstance(x, xr.DataArray | xr.Dataset),
    "a": lambda x: isinstance(x, xr.DataArray),
    "d": lambda x: isinstance(x, xr.Dataset),
    "b": lambda x: isinstance(x, xr.DataArray) and x.dtype == bool,
    "arithmetic": ["+", "-", "*", "/", "//", "%"],
    "comparison": ["<", ">=", "==", "!="],
    "dtype": ["float", "'float32'", "bool"],
    "dim": ["t", "x", "y"],
    "dims": ["None", "...", "'<dim>'", "'<dim>'", "['x', 'y']", "dim=('t', 'x')"],
    "lag": ["1", "2", "-1", "k", "100"],
    "index": ["0", "k", "slice(1, None)", "slice(k)", "slice(None, None, -1)"],
    "exact": ["min", "max", "count", "any", "all"],
    "rounded": ["sum", "mean", "std", "var", "prod"],
    "moment": ["sum", "mean", "mean", "std", "var"],
}


def make(form, content):
    sizes = {"t": content.choice([3, 3, 3, 5]), "y": 4, "x": 6}
    axes = {"t": pd.date_range(str(content.randint(2000, 2020)), periods=sizes["t"]), "y": np.arange(4) / 2 + 1}
    axes |= {"x": np.arange(6) + content.choice([0, 10])} if form.random() < 0.8 else {}
    area = tables.values(content, (4, 6), "f8")

    def attributes():
        offered = {"units": content.choice(["K", "K", "m"]), "range": np.array([0, content.choice([1, 1, 2])])}
        return {key: value for key, value in offered.items() if form.random() < 0.4}

    def field(dtype):
        dims = form.sample(list(sizes), form.choice([1, 2, 3, 3]))
        coords = {dim: (dim, axes[dim], attributes()) for dim in dims if dim in axes and form.random() < 0.9}
        if "x" in coords and content.random() < 0.05:
            coords["x"] = axes["x"] + 1
        if {"x", "y"} <= set(dims) and form.random() < 0.4:
            coords["area"] = ("y", "x"), area + content.choice([0, 0, 0, 1])
        if form.random() < 0.3:
            coords["level"] = content.choice([500, 500, 850])
        values = tables.values(content, [sizes[dim] for dim in dims], dtype)
        array = xr.DataArray(values, coords, dims, content.choice(["p", "p", "q"]), attributes())
        array.encoding = {"zlib": content.random() < 0.5} if form.random() < 0.3 else {}
        return array

    def dataset():
        fields = {name: field(form.choice(tables.DTYPES)).reset_coords(drop=True) for name in "uv"}
        return xr.Dataset({name: each.variable for name, each in fields.items()}, attrs=attributes())

    data = dataset()
    weights = xr.DataArray(np.array([1, 0, 2, 0.5]), {"y": axes["y"]}, attrs=attributes())
    arguments = {"w": weights, "data": data.assign_coords({dim: axes[dim] for dim in data.dims if dim in axes})}
    return arguments | {"m": field("?"), "a": field(form.choice(tables.DTYPES)), "b": field(form.choice(tables.DTYPES))}


def check(seed):
    def options(random):
        rare = [{"keep_attrs": False}, {"arithmetic_join": "outer"}, {"arithmetic_broadcast": False}]
        return xr.set_options(**random.choice([{}] * 12 + rare))

    tables.compare(seed, make, options, {"xr": xr}, STATEMENTS, ENDINGS, CHOICES)
