import gc
import itertools
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest

import lanewise as lw
from lanewise.capture.ownership import is_own
from tests.calls import define, programs
from tests.labelled import agrees, assert_identical

INDEX = pd.Index([5, 3, 3, 9, 1], name="key")
X = pd.Series([1.5, np.nan, -2.0, 0.0, 4.0], INDEX, name="x")
N = pd.Series([3, 0, -7, 2, 5], INDEX, name="n")
FRAME = pd.DataFrame({"x": X, "y": X * 2 + 1})

pandas_3 = pytest.mark.skipif(pd.__version__.startswith("2."), reason="pandas 2 differs")


@pytest.mark.parametrize(
    "expression",
    [
        "x * n + 1, x - x, -(x > 0), (x > 0) & (n < 3), x.rsub(1), np.arctan2(x, n), n // 2, x // n",
        "x.astype('f4') * np.float64(0.1), x.astype('f4') - x.mean(), n.astype('i4') + n.max()",
        "x.where(n > 0), n.where(n > 0), n.mask(x < 0, 9), x.fillna(n), x.replace([0, np.nan], 1.0), x.between(0, n)",
        "x.clip(3, -1), x.clip(np.nan, 1), x.clip(x.min() + 1, x.mean()), n.clip(0, 4), x.clip(upper=n)",
        "x.clip(n, 1), x.clip(1, n), x.clip(n, n - 1)",
        "x.shift(), n.shift(-2), n.shift(9, fill_value=0)",
        "x.diff(2), n.diff(-1), n.pct_change(), x.cumsum(), x.cummax()",
        "x.sum(), x.mean(), x.std(), np.std(x), n.var(ddof=2), x.min(), x.max(skipna=False), x.count(), (n > 0).mean()",
        "(f - f.mean()) / f.std(), f.div(f.sum(axis=1), axis=0)",
        pytest.param("f.fillna(f.min()), f.diff(), f.assign(z=x)[['x', 'z']] * 2", marks=pandas_3),
        "np.where(x > 0, x, n), (x * 2).to_numpy()",
        "f.x.values + 1, np.asarray(n * 2), len(x * 2), (x * 2).name, (x + 1).index",
    ],
)
def test_it_fuses(expression):
    agrees(define(f"def f(x, n, f):\n    return {expression}"), (X, N, FRAME))


def test_constructors_and_stores_fuse():
    def f(x):
        doubled = x * 2
        doubled[doubled < 0] = 0
        frame = pd.DataFrame({"a": doubled, "b": x, "c": np.where(x > 0, 1, 0)})
        return frame, doubled, pd.Series(np.sign(x.values), index=x.index, name="sign")

    agrees(f, (X,))


def test_numpy_gets_a_copy_where_pandas_gives_one():
    agrees(lambda s: (s + 1, np.nan_to_num(s), s * 2), (X,), strict=False)


def test_a_chain_is_one_program():
    compiled, _ = agrees(lambda f: ((f.x - f.x.mean()) / f["y"].std()).clip(-1, 1).rename("z"), (FRAME,))
    assert programs(compiled) == 1


def test_other_labels_are_replayed():
    def labelled(k):
        series = X.set_axis(pd.date_range(f"200{k}", periods=5)).rename(f"name {k}")
        series.attrs = {"source": [k]}
        return series, series * 2

    assert agrees(lambda a, b: (a + b, np.exp(a)), *map(labelled, range(4)))[1] == [1, 0, 0, 0]


def test_other_lengths_are_replayed():
    calls = [(pd.Series(np.arange(n) / 2),) for n in (100, 110, 120, 130)]
    assert agrees(lambda s: s.diff() / s.std(), *calls)[1] == [1, 1, 0, 0]


def test_what_decides_a_result_is_guarded():
    a, other = X.reset_index(drop=True), pd.RangeIndex(1, 6)
    seconds = [
        a,
        a.rename("y"),
        a.rename(None),
        a.set_axis(other),
        a.rename_axis("i"),
        a.astype("Float64"),
        a.astype("f4"),
    ]
    agrees(lambda a, b: (a + b, a * 2), *[(a, b) for b in seconds], strict=False)


def test_changed_columns_are_seen():
    frames = [FRAME, FRAME[["y", "x"]], FRAME.assign(x=N), FRAME.set_axis(["x", "x"], axis=1), FRAME]
    agrees(lambda f: f["x"] * 2 + 1, *[(each,) for each in frames], strict=False)


@pandas_3
def test_an_option_is_guarded():
    compiled = lw.jit(lambda s: (s * 2).sum())
    assert type(compiled(X)) is np.float64
    with pd.option_context("future.python_scalars", True):
        assert type(compiled(X)) is float


def test_a_column_with_no_number():
    agrees(lambda s: (s.mean(), s.sum(), s.std(), s.min(), s.count()), (X,), (X * np.nan,), strict=False)


def test_integers_stay_or_become_floats_as_the_values_say():
    agrees(lambda a, b: (a // b, a % b, a.where(b != 0), a + 1), (N, N + 1), (N, N), (N, N + 1), strict=False)


def test_results_share_no_memory_that_pandas_does_not_know_of():
    def f(frame):
        doubled = frame.x * 2
        return frame.x.rename("a"), frame.y.fillna(0), doubled, doubled.rename("b"), doubled.astype(float)

    frame = FRAME.copy()
    results, wanted = lw.jit(f)(frame), f(FRAME)
    for k, result in enumerate(results):
        result.iloc[0] = 99
        assert_identical([frame, results[k + 1 :]], [FRAME, wanted[k + 1 :]])


@pandas_3
@pytest.mark.parametrize(
    "statements",
    [
        "t = s.fillna(0); v = t.values; t[t > 1] = 9; return v, s, t",
        "v = s.values; t = s.fillna(0); s[s > 1] = 9; return v, s, t * 2",
        "y = s * 2; v = y.values; t = y.clip(-9, 9).fillna(0); y[y > 1] = 9; return v, y, t",
        "y = s * 2; v = y.to_numpy(); y = y.where(y > -9, 0); y[y > 1] = 9; return v, y",
        "r = s.ffill(limit=1) + 0; v = r.values; r = r.replace(np.nan, 0); r[r > 1] = 9; return v, r",
        "y = s * 2; t = y.fillna(0); u = y.rename('u'); del y; v = np.asarray(u); u.iloc[0] = 9; return v, t, u",
        "t = s.fillna(0); t[t > 3] = 9; v = s.values; s.iloc[0] = 7; return v, t",
        "y = s * 2; t = y.fillna(0); y += 1; v = t.values; t.iloc[0] = 9; return v, y",
        "m = s.fillna(0).rolling(2).sum(); v = s.values; s.iloc[0] = 9; return v, m",
        "a = np.array(s); t = pd.Series(a, copy=False).fillna(0); a[0] = 9; return t * 2",
    ],
)
def test_an_earlier_view_shows_a_write_where_pandass_does(statements):
    f = define(f"def f(s):\n    {statements}", pd=pd)
    compiled, gaps = lw.jit(f), pd.Series([1.5, np.nan, np.nan, 0.0, 4.0] * 16)
    for series in (gaps.fillna(2), gaps, gaps.fillna(5), gaps.fillna(2).clip(0, 2)):
        assert_identical(compiled(series.copy()), f(series.copy()))


@pandas_3
@pytest.mark.parametrize(
    "expression",
    [
        "x.fillna(0)",
        "x.fillna(x.min())",
        "x.clip(-9, 9).mask(x < -1, 0)",
        "x.replace([4], 1)",
        "x.astype(float).copy()",
    ],
)
def test_a_result_shares_memory_where_pandass_does(expression):
    def shared(tables):
        columns = [[column.values for _, column in pd.DataFrame(table).items()] for table in tables]
        return [[*map(np.shares_memory, *pair)] for pair in itertools.combinations(columns, 2)]

    f = define(
        f"def f(x):\n    first = {expression}\n    given, x = x, x * 1\n    return given, first, x, {expression}"
    )
    compiled, full = lw.jit(f), X.fillna(1).abs().clip(0, 3)
    partly = pd.DataFrame({"x": X, "y": full}, copy=False)
    for table in (X, full, partly, partly.copy(), pd.DataFrame({"x": full, "y": full})):
        got, wanted = compiled(table), f(table)
        assert_identical([got, shared(got)], [wanted, shared(wanted)])


def test_a_result_that_may_be_a_view_fuses_and_replays_whatever_the_data():
    def f(s):
        filled = s.fillna(0).clip(-3, 3)
        filled[filled < 0] = 0
        return filled

    compiled, counts = agrees(f, (X,), (X.fillna(1).clip(0, 1),))
    assert counts == [1, 0] and programs(compiled) == 1


@pandas_3
def test_the_values_of_a_frame_can_be_written_to_where_pandass_can():
    apart = pd.DataFrame({"x": X, "y": X + 1, "z": X + 2}, copy=False)
    compiled, _ = agrees(lambda f: ((f * 2).values, f.clip(f.min() + 1, axis=1).values), (FRAME,))
    assert compiled(apart)[0].flags.writeable and lw.jit(lambda f: f * 2)(apart).values.flags.writeable
    assert lw.jit(lambda f: f * 2)(apart).iloc[:, 1:].values.flags.writeable


def test_a_new_frame_has_one_block():
    agrees(lambda x: pd.DataFrame({"a": x * 2, "b": x}).values, (X,))


@pandas_3
def test_floats_and_integers_in_one_frame():
    frame = pd.DataFrame({"x": X, "n": N, "large": N + 2**61})
    agrees(lambda f: ((f - f.mean()) / f.max(), f / f.sum(), np.log1p(f), f.pct_change()), (frame,))
    agrees(lambda f: (f[["x", "n"]].std(), f.count(), f.shift()), (frame,))
    agrees(lambda f: (f * 2, f == 2**61, f.diff(), f.fillna(0), -f, f / 2), (frame,), strict=False, tolerance=0)


def test_the_mean_of_no_number_is_the_nan_that_programs_test_for():
    def f(s):
        mean = (s * 2).mean()
        return mean, mean is np.nan, s.mean() is np.nan

    agrees(f, (X,), (X * np.nan,), (X * np.inf,))


@pandas_3
@pytest.mark.parametrize(
    "statement",
    [
        "f['x'].fillna(0, inplace=True); f.x.dropna(inplace=True); f.fillna(0, inplace=True)",
        "f.x[f.y > 0] = 0; f[f.y > 0]['x'] = 0; f.loc[f.y > 0]['x'] = 0; f['x'].iloc[0] = 0; f['x'][5] += 1",
        "s = f['x']; s.iloc[0] = 0; s[5] = 1; kept = [f.y]; kept[0][5] = 1; kept[0].iloc[0] = 1; f.loc[5, 'x'] = 1",
    ],
)
def test_a_lost_write_is_warned_of(statement):
    def heard(function):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            function(FRAME.copy())
        return [(each.category, str(each.message), each.lineno) for each in caught]

    f = define(f"def f(f):\n    {statement}")
    compiled = lw.jit(f)
    assert heard(compiled) == heard(compiled) == heard(f)


def test_an_index_is_shared_where_pandas_shares_it():
    def f(s):
        doubled, steps = s * 2, s.diff()
        s.index.name = "changed"
        return doubled.index is s.index, doubled.diff(), steps

    assert_identical(*(each(X.set_axis(INDEX.copy())) for each in (lw.jit(f), f)))


def test_pending_work_reads_what_was_there():
    def f(frame):
        before = frame.x + 1
        frame.iloc[0, 0] = 50
        frame.attrs["late"] = True
        frame["y"] = before * 2
        alias = before
        before += frame.y
        return alias, frame.x + 1

    agrees(f, (FRAME,), strict=False)


def test_other_code_gets_real_objects():
    class Box:
        def __add__(self, other):
            return NotImplemented

    def f(s):
        doubled, box = s * 2, Box()
        box.kept, items = doubled, [s + 1]
        with pytest.raises(ValueError, match="ambiguous"):
            bool(s > 0)
        pieces = np.piecewise(s.values, [s.values > 0, s < 0], [1, 2])
        return vars(box), box.kept is doubled, pd.concat(items), [*(s * 3)], dict(**(FRAME * 2)), f"{s / 2}", pieces

    agrees(f, (X,), strict=False)


def test_the_rest_fuses_around_a_fallback():
    def f(s):
        return np.sqrt(abs((s * 2).rolling(2).mean() + 1))

    series = pd.Series(np.arange(100.0))
    compiled, _ = agrees(f, (series,), strict=False)
    assert programs(compiled) == 2
    with pytest.raises(lw.FallbackError, match="rolling"):
        lw.jit(f, strict=True)(series)


def test_errors_are_pandass():
    for f, error in [
        (lambda s: (s * 2).astype(int), pd.errors.IntCastingNaNError),
        (lambda s: s + np.ones(3), ValueError),
        (lambda s: (s * 2).missing, AttributeError),
        (lambda s: (s > 0) / (s > 1), NotImplementedError),
    ]:
        with pytest.raises(error):
            lw.jit(f)(X)


def test_a_subclass_keeps_its_meaning():
    class Doubling(pd.Series):
        def __add__(self, other):
            return "its own"

    assert lw.jit(lambda s: s + 1)(Doubling(X)) == "its own"


def test_a_loop_on_a_table():
    def f(s):
        level = s * 1.0
        for _ in range(40):
            level = level * 0.5 + s
        return level

    agrees(f, (X,), strict=False)


def test_a_loop_over_columns_is_unrolled_despite_its_checks():
    def f(frame):
        results = []
        for name in list("abcdefgh"):
            doubled = frame[name] * 2
            results.append((doubled - doubled.mean()).astype(int))
        return results

    frame = pd.DataFrame(np.arange(800.0).reshape(100, 8), columns=list("abcdefgh"))
    assert not lw.jit(f).explain(frame).fallbacks


def test_no_argument_is_kept():
    series, compiled = X.copy(deep=True).set_axis(list("abcde")), lw.jit(lambda s: (s * 2).fillna(0))
    references = [weakref.ref(each) for each in (series, series.index, series._values)]
    compiled(series)
    del series
    gc.collect()
    assert not any(reference() is not None for reference in references)


def test_a_table_loses_no_derivative():
    series = X.dropna()
    assert lw.grad(lambda w: (w * series.to_numpy()).sum())(2.0) == series.sum()
    assert lw.grad(lambda w: (series * w).sum())(2.0) == pytest.approx(series.sum())
    with pytest.raises(lw.FallbackError):
        lw.grad(lambda w: (series * w).rolling(2).mean().sum())(2.0)


def test_explain_changes_no_frame():
    def f(frame):
        frame["z"] = frame.x * 2

    frame = FRAME.copy()
    assert lw.jit(f).explain(frame).kernels and "z" not in frame


def test_pandas_is_not_traced_wherever_it_is_installed(monkeypatch):
    monkeypatch.setattr(pd, "__path__", ["/opt/layer/pandas"])
    assert not is_own.__wrapped__("pandas", frozenset())
