"""What it means for a result under `jit` to be NumPy's."""

import numpy as np


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, tuple | list) else [value]


def layout(array):
    """The strides that matter: those of axes with more than one element."""
    return [stride for stride, size in zip(array.strides, array.shape, strict=True) if size > 1 and array.size]


def assert_same(got, wanted, tolerance=0):
    """Type, dtype, shape, strides and values. Floats may differ by `tolerance` epsilons of max(|wanted|, 1)."""
    assert type(got) is type(wanted), f"got {type(got)}, wanted {type(wanted)}"
    if isinstance(wanted, dict):
        assert_same(list(got.items()), list(wanted.items()), tolerance)
    elif isinstance(wanted, tuple | list):
        for ours, theirs in zip(got, wanted, strict=True):
            assert_same(ours, theirs, tolerance)
    elif isinstance(wanted, np.ndarray | np.generic | float | complex):
        got, wanted = np.asarray(got), np.asarray(wanted)
        assert got.dtype.type is wanted.dtype.type, f"got {got.dtype.type}, wanted {wanted.dtype.type}"
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), f"got {got!r}, wanted {wanted!r}"
        assert layout(got) == layout(wanted), f"got strides {got.strides}, wanted {wanted.strides}"
        assert got.flags.writeable == wanted.flags.writeable, f"got writeable={got.flags.writeable}"
        if tolerance and wanted.dtype.kind == "f":
            bound = tolerance * float(np.finfo(wanted.dtype).eps)
            np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol=bound, atol=bound)
        elif tolerance and wanted.dtype.kind == "c":
            bound, is_finite = tolerance * float(np.finfo(wanted.dtype).eps), np.isfinite(wanted)
            np.testing.assert_array_equal(np.isfinite(got), is_finite)
            np.testing.assert_allclose(got[is_finite], wanted[is_finite], rtol=bound, atol=bound)
        elif wanted.dtype.kind == "c":
            np.testing.assert_array_equal([got.real, got.imag], [wanted.real, wanted.imag])
        else:
            np.testing.assert_array_equal(got, wanted)
    else:
        assert got == wanted, f"got {got!r}, wanted {wanted!r}"


def sharing(*values):
    """For each array among `values`, the earlier ones whose memory it shares."""
    arrays = [leaf for leaf in leaves(values) if isinstance(leaf, np.ndarray)]
    return [[k for k, other in enumerate(arrays[:n]) if np.shares_memory(x, other)] for n, x in enumerate(arrays)]


def outcome(function, *args):
    """The result and None, or None and the exception."""
    try:
        return function(*args), None
    except Exception as error:
        return None, error


def public_kind(error):
    """NumPy's private subclasses are not part of its interface."""
    return next(base for base in type(error).__mro__ if base.__module__ in ("builtins", "numpy.exceptions"))


def assert_same_outcome(ours, theirs, tolerance=0):
    (got, raised), (wanted, expected) = ours, theirs
    if expected is None and raised is not None:
        raise raised
    if expected is not None and not isinstance(raised, public_kind(expected)):
        raise AssertionError(f"raised {raised!r}, wanted {expected!r}") from raised
    assert_same(got, wanted, tolerance)
    for ours, theirs in zip(leaves(got), leaves(wanted), strict=True):
        if isinstance(theirs, np.ndarray) and theirs.flags.owndata:
            assert ours.flags.owndata and ours.base is None, "got a view, wanted an array that owns its data"
