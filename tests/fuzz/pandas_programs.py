"""Random functions of Series and DataFrames, with and without `jit`, whose labels change between calls."""

import numpy as np
import pandas as pd

from tests.fuzz import tables
from tests.fuzz.tables import summary  # noqa: F401

QUICK = 6

STATEMENTS = """
    <t> <arithmetic> <o>; <t> <arithmetic> <o>; <o> <arithmetic> <t>; <t> <comparison> <o>; <s> <arithmetic> <x>
    <b> & <b>; <b> | <b>; <t> ^ <t>; ~<t>; -<t>; abs(<t>); <t>.abs(); +<t>; <t> ** 2; <s> <arithmetic> <s>.values
    <t>.<flex>(<o>); <f>.<flex>(<s>, axis=0); <f> <arithmetic> <f>.max(); <f>.sub(<f>.min(axis=1), axis="index")
    np.maximum(<t>, <o>); np.sqrt(<t>); np.floor(<t>); np.sign(<t>); np.add(<o>, <t>); np.floor_divide(<t>, <o>)
    <t>.where(<t> > 0); <t>.where(<b>, <o>); <t>.mask(<b>, <o>); <s>.mask(<b>); <s>.where(<s> > 1, <x>)
    <t>.clip(<o>, <o>); <t>.clip(upper=<o>); <t>.clip(<n>, <n>); np.clip(<t>, <n>, <n>); <s>.clip(<x>, <x>)
    <f>.clip(<f>.min() + 1, axis=1); <t>.fillna(<o>); <f>.fillna(<f>.max()); <t>.replace([np.inf, -np.inf], <n>)
    <t>.isna(); pd.notna(<t>); <s>.between(<o>, <o>); <s>.between(0, 1, "left"); <t>.round(1); <t>.astype(<dtype>)
    <t>.shift(<lag>); <t>.shift(<lag>, fill_value=<n>); <t>.diff(<lag>); <t>.pct_change(<lag>)
    <t>.cumsum(); <t>.cummax(); <t>.cummin(skipna=False); <t>.cumprod(); <s>.rename("z"); <s>.rename(f"z{k}")
    <t>.copy(); frame.sum()
    <t>.<exact>(); <f>.<exact>(axis=1); a.sum(); (b + 1).sum(skipna=False); frame["x"]; frame.y; frame[["x", "y"]]
    <f>.assign(n=<s>, m=<o>); <f>.assign(n=lambda d: d.x * 2, m=lambda d: d.n - 1); <t>.pipe(lambda t: t * 2)
    !<f>["w"] = <s>; !<f>["x"] = <o>; !<s>.iloc[0] = 1; !<s>.name = "q"; !<t>.attrs["unit"] = "s"; !<s>.index.name = "i"
    !<s>[<b>] = 0; !<f>.loc[<b>, "x"] = 1; !<t> += <o>; !<t> *= 2
    pd.Series(np.where(<b>, <s>, <n>), index=<s>.index); np.select([<b>], [<s>], 0); np.nan_to_num(<s>)
    np.asarray(<t>) + 1; <s>.values; <s>.to_numpy()
    pd.DataFrame({"x": <s>, "y": <s>.values * 2, "z": <s>}); pd.Series(<s>.values, name="v"); <s>.index
    <t>.to_numpy() * 2; <t>.to_numpy(float, True); <t>.values.copy(); (<s>.name, <t>.shape, len(<t>), <s>.dtype)
    <t>.dropna(); <t>[1:]; <s>[<b>]; <s>.sort_index(); <s>.astype("Float64"); <t>.ffill(); type(<t>)
"""
ENDINGS = """
    <t>.<rounded>(); <t>.<rounded>(); <f>.<rounded>(axis=1); <t>.std(ddof=0); <t>.var(ddof=2)
    <t>.<rounded>(skipna=False)
    np.std(<s>); np.sum(<s>); np.exp(<t>); np.log1p(<t>); np.hypot(<t>, <o>); <t> ** <o>; <t>.values; np.nanmean(<s>)
"""
CHOICES = {
    "t": lambda x: isinstance(x, pd.Series | pd.DataFrame),
    "s": lambda x: isinstance(x, pd.Series),
    "f": lambda x: isinstance(x, pd.DataFrame),
    "b": lambda x: isinstance(x, pd.Series) and x.dtype == bool,
    "x": lambda x: isinstance(x, np.generic | float),
    "arithmetic": ["+", "-", "*", "/", "//", "%"],
    "comparison": ["<", ">=", "==", "!="],
    "flex": ["add", "rsub", "mul", "div", "floordiv", "rmod", "gt", "eq"],
    "dtype": ["float", "'float32'", "int", "np.int32", "bool", "'u1'"],
    "lag": ["1", "2", "-1", "k", "100"],
    "exact": ["min", "max", "count", "any", "all"],
    "rounded": ["sum", "mean", "std", "var", "prod"],
}

_INDEXES = [
    pd.RangeIndex,
    lambda n: pd.Index(np.arange(n)[::-1] // 2, name="key"),
    lambda n: pd.Index([f"r{k}" for k in range(n)]),
    lambda n: pd.date_range("2020", periods=n, name="day"),
    lambda n: pd.MultiIndex.from_product([["p"], range(n)]),
]


def make(form, content):
    length = content.choice([7] * 7 + [70])
    index = form.choice(_INDEXES)(length)

    def series(dtype):
        renamed = index.set_names(["other"] * index.nlevels)
        (own,) = content.choices([index, index.copy(deep=True), index[::-1], renamed], [16, 4, 1, 1])
        return pd.Series(tables.values(content, length, dtype), own, name=content.choice(["x", "x", "y", 3]))

    dtype = form.choice(tables.DTYPES)
    dtypes = form.choice([[dtype], [dtype], [dtype] * 3 + ["f8"], ["f8", "i8"]])
    columns = {name: tables.values(content, length, form.choice(dtypes)) for name in "xyz"}
    arguments = {"frame": pd.DataFrame(columns, index, copy=form.random() < 0.5), "m": series("?")}
    arguments |= {name: series(form.choice(tables.DTYPES)) for name in "ab"}
    for table in arguments.values():
        table.attrs = {"source": content.choice(["lab", ["field"]])} if form.random() < 0.3 else {}
    return arguments


def check(seed):
    def options(random):
        name = "mode.copy_on_write" if pd.__version__.startswith("2.") else "future.python_scalars"
        return pd.option_context(name, random.random() < 0.1)

    tables.compare(seed, make, options, {"pd": pd}, STATEMENTS, ENDINGS, CHOICES)
