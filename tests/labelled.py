"""What it means for a result under `jit` to be pandas's or xarray's."""

import copy

import numpy as np
import pandas as pd
import xarray as xr

import lanewise as lw
from tests.calls import programs


def assert_identical(got, wanted, tolerance=0):
    """Types, labels and dtypes exactly. Floats may differ by `tolerance` epsilons of max(|wanted|, 1)."""
    assert type(got) is type(wanted), f"got {type(got)}, wanted {type(wanted)}"
    if isinstance(wanted, dict):
        assert_identical(list(got.items()), list(wanted.items()), tolerance)
    elif isinstance(wanted, tuple | list):
        for pair in zip(got, wanted, strict=True):
            assert_identical(*pair, tolerance)
    elif isinstance(wanted, pd.Series | pd.DataFrame):
        _assert_same_table(got, wanted, tolerance)
    elif isinstance(wanted, xr.DataArray | xr.Dataset):
        _assert_same_field(got, wanted, tolerance)
    elif isinstance(wanted, pd.Index):
        pd.testing.assert_index_equal(got, wanted, exact=True)
        assert getattr(got, "freq", None) == getattr(wanted, "freq", None)
    elif isinstance(wanted, np.ndarray | np.generic | float):
        _assert_same_values(np.asarray(got), np.asarray(wanted), tolerance)
        if isinstance(wanted, np.ndarray):
            assert got.flags.writeable == wanted.flags.writeable
    elif isinstance(wanted, pd.api.extensions.ExtensionArray):
        pd.testing.assert_extension_array_equal(got, wanted)
    else:
        assert got is wanted or got == wanted, f"got {got!r}, wanted {wanted!r}"


def _assert_same_values(got, wanted, tolerance):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), f"got {got!r}, wanted {wanted!r}"
    if wanted.dtype.kind == "f":
        bound = tolerance * float(np.finfo(wanted.dtype).eps)
        np.testing.assert_allclose(got, wanted, rtol=bound, atol=bound)
    else:
        np.testing.assert_equal(got.tolist(), wanted.tolist())


def _assert_same_table(got, wanted, tolerance):
    assert_identical([got.axes, got.attrs, got.flags], [wanted.axes, wanted.attrs, wanted.flags])
    if wanted.ndim == 2:
        assert_identical(*([column for _, column in each.items()] for each in (got, wanted)), tolerance)
    else:
        assert_identical([got.name, got.dtype], [wanted.name, wanted.dtype])
        _assert_same_values(got.to_numpy(), wanted.to_numpy(), tolerance)


def _assert_same_field(got, wanted, tolerance):
    def labels(x):
        return [getattr(x, "name", None), dict(x.sizes), x.attrs, x.encoding, list(x.coords), dict(x.indexes)]

    def variables(x):
        return {None: x.variable, **x.coords.variables} if isinstance(x, xr.DataArray) else dict(x.variables)

    assert_identical(labels(got), labels(wanted))
    assert list(variables(got)) == list(variables(wanted))
    for ours, theirs in zip(variables(got).values(), variables(wanted).values(), strict=True):
        assert_identical(*([type(x), type(x.data), x.dims, x.attrs, x.encoding] for x in (ours, theirs)))
        _assert_same_values(ours.values, theirs.values, tolerance)


def agrees(function, *calls, strict=True, tolerance=64):
    """Makes each call twice with `jit` and once without, on copies. The second is a replay that runs a kernel.

    Gives the jitted function, and how many traces each call's first time made.
    """
    compiled, counts = lw.jit(function, strict=strict), []
    for args in calls:
        wanted = function(*(theirs := copy.deepcopy(args)))
        for _ in range(2):
            before = lw.stats().traces
            assert_identical([compiled(*(ours := copy.deepcopy(args))), ours], [wanted, theirs], tolerance)
            counts.append(lw.stats().traces - before)
        assert not counts.pop(), compiled.explain(*args)
    assert programs(compiled), compiled.explain(*args)
    return compiled, counts
