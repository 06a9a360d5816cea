"""Programs on pandas's and xarray's objects, timed with and without `jit`.

python -m benchmarks.tables [--rows N] [NAME ...]
"""

import argparse
import time

import numpy as np
import pandas as pd
import xarray as xr

import lanewise as lw

PROGRAMS = {}


def program(make):
    """`make(rng, rows)` gives the arguments."""
    return lambda function: PROGRAMS.setdefault(function.__name__, (function, make))[0]


def with_gaps(rng, values):
    return np.where(rng.random(values.shape) < 0.02, np.nan, values)


def orders(rng, rows):
    columns = {name: with_gaps(rng, rng.uniform(1, 100, rows)) for name in ("price", "cost", "weight")}
    return (pd.DataFrame(columns | {"count": rng.integers(1, 20, rows), "shop": "a"}),)


def prices(rng, rows):
    walk = 100 * np.exp(np.cumsum(rng.normal(0, 1e-3, rows)))
    return (pd.Series(walk, pd.date_range("2020", periods=rows, freq="min"), name="close"),)


def panel(rng, rows):
    return (pd.DataFrame(with_gaps(rng, rng.uniform(90, 110, (rows // 4, 16))), columns=[f"s{k}" for k in range(16)]),)


def weather(rng, rows):
    axes = {"time": pd.date_range("2020", periods=max(rows // 8000, 3)), "lat": np.linspace(-89, 89, 90)}
    axes["lon"] = np.arange(0.0, 360, 2)
    shape, ranges = [*map(len, axes.values())], {"t": (250, 310), "u": (-20, 20), "v": (-20, 20), "q": (1e-4, 0.02)}
    fields = {
        name: (list(axes), with_gaps(rng, rng.uniform(*span, shape)), {"units": name}) for name, span in ranges.items()
    }
    return (xr.Dataset(fields, axes, {"source": "model"}),)


@program(orders)
def order_features(df):
    margin = (df.price - df.cost) / df.price
    return df.assign(
        margin=margin.clip(-1, 1).fillna(0),
        value=np.log1p(df.price * df["count"]),
        dense=lambda d: (d.value / np.sqrt(d.weight)).where(d.margin > 0, 0),
    )


@program(orders)
def standard_scores(df):
    scores = df[["shop"]].copy()
    for name in ("price", "cost", "weight"):
        logarithm = np.log(df[name].fillna(df[name].mean()))
        scores[name] = ((logarithm - logarithm.mean()) / logarithm.std()).clip(-3, 3)
    return scores


@program(orders)
def discount_rules(df):
    is_bulk = (df["count"] >= 10) & df.weight.between(5, 60)
    rate = np.select([is_bulk & (df.price > 50), is_bulk], [0.2, 0.1], 0.0)
    return (df.price * (1 - rate) * df["count"] - df.cost * df["count"]).round(2).sum()


@program(prices)
def sharpe_ratio(close):
    returns = np.log(close / close.shift(1)).clip(-0.05, 0.05)
    return returns.mean() / returns.std() * np.sqrt(252)


@program(prices)
def momentum(close):
    change = close.diff()
    gain, loss = change.clip(lower=0), -change.clip(upper=0)
    signal = np.tanh(50 * close.pct_change(10)) * (gain - loss) / (gain + loss)
    return (signal.shift(1) * close.pct_change()).fillna(0).rename("profit")


@program(prices)
def drawdown(close):
    wealth = (1 + close.pct_change().fillna(0)).cumprod()
    return (wealth / wealth.cummax() - 1).min()


@program(panel)
def cross_section(table):
    returns = table.pct_change()
    return returns.sub(returns.mean(axis=1), axis=0).div(returns.std(axis=1), axis=0).clip(-3, 3)


@program(weather)
def anomaly(ds):
    return ((ds.t - ds.t.mean("time")) / ds.t.std("time")).assign_attrs(units="1")


@program(weather)
def global_mean(ds):
    celsius = ds.t - 273.15
    return celsius.where(celsius > -10).weighted(np.cos(np.deg2rad(ds.lat))).mean(("lat", "lon"))


@program(weather)
def wind_chill(ds):
    speed, celsius = np.hypot(ds.u, ds.v) * 3.6, ds.t - 273.15
    chill = 13.12 + 0.6215 * celsius + (0.3965 * celsius - 11.37) * speed**0.16
    return xr.where((celsius < 10) & (speed > 4.8), chill, celsius).rename("chill")


@program(weather)
def derived_fields(ds):
    pressure = ds.q * 1000 / (0.622 + 0.378 * ds.q)
    dew_point = 243.5 / (17.67 / np.log(pressure / 6.112) - 1)
    direction = (270 - np.rad2deg(np.arctan2(ds.v, ds.u))) % 360
    return xr.Dataset({"dew_point": dew_point, "direction": direction, "fahrenheit": ds.t * 1.8 - 459.67})


@program(weather)
def scaled_dataset(ds):
    return ((ds - ds.mean()) / ds.std()).fillna(0)


def seconds(function, args):
    times = []
    for _ in range(7):
        start = time.perf_counter()
        function(*args)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--rows", type=int, default=500_000)
    options = parser.parse_args()
    for name in options.names:
        function, make = PROGRAMS[name]
        args = make(np.random.default_rng(0), options.rows)
        plain, ours = seconds(function, args), seconds(lw.jit(function), args)
        print(f"{name:18} {plain * 1e3:8.2f} ms, with jit {ours * 1e3:8.2f} ms {plain / ours:6.1f}x", flush=True)


if __name__ == "__main__":
    main()
