"""Libraries that need nothing of ours but a function that pickles and takes any NumPy array."""

import joblib
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lanewise as lw
from tests.agreement import assert_same
from tests.labelled import assert_identical
from tests.processes import run_script

X = np.random.default_rng(0).standard_normal((6, 40))


@lw.jit(strict=True)
def centred(x):
    return x - x.max(axis=-1, keepdims=True)


WANTED = centred.__wrapped__(X)


@pytest.mark.parametrize("dask", ["forbidden", "parallelized", "allowed"])
def test_apply_ufunc(dask):
    array = xr.DataArray(X.T, dims=("time", "place"), coords={"place": list("abcdef")})
    array = array if dask == "forbidden" else array.chunk(place=2)
    options = {"input_core_dims": [["time"]], "output_core_dims": [["time"]], "dask": dask}
    for function, wanted in ((centred, WANTED), (lw.abs, abs(X))):
        result = xr.apply_ufunc(function, array, **options)
        assert (result.chunks is None) == (dask == "forbidden")
        xr.testing.assert_identical(result, array.T.copy(data=wanted))


def test_a_data_array_keeps_its_labels():
    array = xr.DataArray(X, dims=("place", "time"))
    assert_identical(lw.jit(lambda x: x - x.mean("time"))(array), array - array.mean("time"), tolerance=4)


SERIES, FRAME = pd.Series(X[0]), pd.DataFrame(X[:, :6], columns=list("abcdef"))
FIELD = xr.DataArray(X[:, :6], dims=("y", "x"), coords={"x": range(6)})


@pytest.mark.parametrize(
    "operands",
    [
        (SERIES[2:], SERIES[:-2]),
        (SERIES, SERIES[::-1]),
        (FRAME, FRAME[list("fedcba")]),
        (FRAME, FRAME["a"]),
        (FIELD, FIELD.T),
        (FIELD, FIELD[:, 0]),
        (FIELD[:, 1:], FIELD[:, :-1]),
        (FIELD.variable, FIELD.T.variable),
    ],
)
def test_an_operator_refuses_labels_that_differ(operands):
    for function in (lw.subtract, lw.jit(lambda a, b: lw.where(True, a, b))):
        with pytest.raises(TypeError, match="pairs elements by position"):
            function(*operands)


@pytest.mark.parametrize(
    "operands", [(SERIES, SERIES * 3), (SERIES[::-1], X[1]), (FRAME, FRAME.mean()), (FIELD, FIELD.mean("y"))]
)
def test_an_operator_takes_labels_that_agree(operands):
    assert_same(lw.subtract(*operands), np.array(operands[0] - operands[1]))


def test_labels_are_compared_along_the_axis_that_a_slope_runs_along():
    assert_same(lw.prelu(FIELD, FIELD[:, 0], axis=0), lw.prelu(FIELD.values, X[:, 0], axis=0))
    with pytest.raises(TypeError, match="along axis 0"):
        lw.prelu(FIELD, FIELD[0], axis=0)
    assert_same(lw.concat([SERIES[:2], SERIES[2:]]), X[0])


@pytest.mark.parametrize("order", "<>")
def test_files_are_read_and_written_through_memmaps(tmp_path, order):
    np.save(tmp_path / "x.npy", X.astype(f"{order}f8"))
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    out = np.memmap(tmp_path / "out", f"{order}f8", "w+", offset=3, shape=X.shape)
    for function, wanted in ((centred, WANTED), (lw.abs, abs(X))):
        assert function(x, out=out) is out
        out.flush()
        np.testing.assert_array_equal(np.fromfile(tmp_path / "out", out.dtype, offset=3), wanted.ravel())
        with pytest.raises(ValueError, match="read-only"):
            function(out, out=x)


@pytest.mark.parametrize("kind", ["i2", "u4", "i8", "f2", "f4", "f8"])
def test_byte_swapped_arrays_after_native_ones(kind):
    def bump(x):
        x[::2] += 1
        return x * 2, x.max(axis=0)

    jitted, native = lw.jit(bump, strict=True), abs(X * 10).astype(kind)
    for x in (native, native.astype(native.dtype.newbyteorder())):
        ours, theirs = x.copy(), x.copy()
        assert_same((jitted(ours), ours), (bump(theirs), theirs))
        np.testing.assert_array_equal(lw.square(x), np.square(native))


def test_joblibs_threads():
    rows = joblib.Parallel(n_jobs=2, prefer="threads")(map(joblib.delayed(centred), X))
    assert_same(np.array(rows), WANTED)


def test_pools_of_processes_after_the_parent_has_used_its_threads(tmp_path):
    script = """
        import joblib, multiprocessing

        @lw.jit
        def energy(x):
            return np.square(x).sum()

        if __name__ == "__main__":
            parts, wanted = [np.full(1 << 18, k, float) for k in range(3)], [0, 1 << 18, 1 << 20]
            assert [*map(energy, parts)] == wanted
            with multiprocessing.get_context("fork" if hasattr(os, "fork") else "spawn").Pool(2) as pool:
                assert pool.map(energy, parts) == wanted and pool.map(lw.max, parts) == [0, 1, 2]
            with joblib.parallel_config("loky", inner_max_num_threads=1), joblib.Parallel(n_jobs=2) as parallel:
                assert parallel(map(joblib.delayed(energy), parts)) == wanted  # they arrive as read-only memmaps
                assert parallel([joblib.delayed(lw.get_num_threads)()]) == [1]
    """
    run_script(tmp_path, script)
