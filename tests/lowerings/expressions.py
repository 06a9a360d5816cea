"""Calls of NumPy's functions, one a line, and the check that one does under `jit` what it does without.

`x` and `y` are 3-D arrays of one shape and dtype, `m` is a mask of that shape, `v` is like a row of `x`, `w` is a
square matrix that fits `v`, and `i` holds an index into the last axis for each element of `x[0]`.
"""

import numpy as np
from scipy import special

import lanewise as lw
from tests.agreement import assert_same, assert_same_outcome, outcome, sharing
from tests.fuzz.source import define, quietly


def _lines(text):
    return [line.strip() for line in text.strip().splitlines()]


CONVERSION = _lines("""
    np.asarray(x), np.asanyarray(x), np.asarray(x, dtype=x.dtype), np.array(x, copy=None), np.array(x, copy=False)
    np.array(x), np.copy(x), np.copy(x, order="C"), np.array(x, order="F"), np.array(x, ndmin=5, copy=None)
    np.asarray(x, float), np.asarray(x, order="F"), np.astype(x, np.float32), np.asarray(x, ">f8")
    np.ascontiguousarray(x), np.asfortranarray(x), np.ascontiguousarray(x.max()), np.asarray(x.max())
    np.array(x, copy=np._CopyMode.IF_NEEDED), np.array(x, copy=np._CopyMode.ALWAYS)
    np.array(x, copy=np._CopyMode.NEVER)
    np.asarray(i, "q"), np.array(i, "q"), i.astype("Q"), np.add(i, 1, dtype="q"), i.sum(dtype="q")
    np.arange(5000, dtype="q"), x.flatten(), x.T.ravel(), x.T.flatten("K"), x.flat[1:]
    x.T.copy("K"), x[:0].T.copy("K"), x.astype(">f4"), x.T.reshape(-1)
    np.asarray_chkfinite(i), np.require(x, np.float64, "C")
    np.array([x, y]), np.array((v, v + v), dtype=np.float64), np.asarray([x, m])
    np.array([[v[0], 1], [0.5, v[-1]]]), np.array([v, [1] * len(v)]), np.array([[x.max(), x.min()], i[0, [0, 0]]])
    np.array([4, 5, 6, 7])[i % 4], np.array(range(9), np.uint8)[i]
    np.shape(x), np.ndim(x), np.size(x), np.size(x, 1), np.shape([x, y]), np.isscalar(x), np.isscalar(x.max())
    np.iscomplexobj(x), np.isrealobj(x), np.iterable(x), np.iterable(x.max()), np.real(x), np.imag(x)
    np.result_type(x, 1.0), np.result_type(x, i, np.int8), np.can_cast(x, np.float32), np.common_type(i)
""")
CREATION = _lines("""
    np.zeros(x.shape) + x, np.ones(x.shape, x.dtype, order="F") * x, np.full(x.shape, 2.5, x.dtype) + x
    np.zeros((70, 80), np.int8), np.ones((70, 80), ">f4", "F"), np.full((70, 80), -3), np.full((70, 80), np.nan, "f4")
    np.zeros_like(x), np.ones_like(x, float), np.full_like(x, 7), np.zeros_like(x, order="C"), np.empty_like(x).shape
    np.ones_like(x, shape=(20, 30, 10)), np.full_like(x, v), np.full(x.shape, x.max()), np.full((2, len(v)), v, "f8")
    (z := np.zeros(x.shape, x.dtype), z.__setitem__((slice(1, None), 0), x[1:, 0]))
    (z := np.empty((2, 3000, len(v)), x.dtype), z.__setitem__(0, v), z.__setitem__(1, 1))
    np.arange(5000) * v[0], np.arange(5000, dtype=np.float32), np.arange(0, 1, 0.25)[i % 4], np.arange(3, 9)
    np.eye(40)[i], np.identity(40, int)[i], np.linspace(0, 1, 40)[i], np.tri(len(v)) * w
    np.meshgrid(v, i[0]), np.meshgrid(v, [1, 2], w, indexing="ij"), np.meshgrid(v, v, sparse=True)
    np.full_like(x, 3, device="cpu"), np.zeros(3, device="cpu") + x.max(), np.ones_like(x, device="cpu")
    np.full(2, v[0], device="cpu"), np.asarray(x, device="cpu"), np.arange(stop=40, device="cpu")[i]
    np.indices(x.shape) + x, np.indices((70, 80))
""")
VIEWS = _lines("""
    np.reshape(x, (-1, len(v))), np.reshape(x, -1, order="F"), np.ravel(x), np.ravel(x, "K"), np.ravel([x, y])
    np.transpose(x), np.transpose(x, (1, 0, 2)), np.permute_dims(x, (2, 0, 1)), np.matrix_transpose(x)
    np.moveaxis(x, 0, -1), np.moveaxis(x, (0, 1), (2, 0)), np.rollaxis(x, 2), np.swapaxes(x, 0, 1)
    np.squeeze(x[:1, :, None]), np.squeeze(x[:1], 0), np.expand_dims(x, (0, -1)), np.squeeze(x.max())
    np.atleast_1d(x.max()), np.atleast_1d(x), np.atleast_2d(v, 1), np.atleast_3d(v), np.atleast_3d(w)
    np.flip(x), np.flip(x, (0, 2)), np.fliplr(x), np.flipud(x), np.rot90(x), np.rot90(x, 3, (1, 2))
    np.diagonal(x), np.diagonal(x, 1, 1, 2), np.unstack(x, axis=-1), np.einsum("ijk->kji", x), np.einsum("ii->i", w)
    np.split(x, [1, 2], axis=1), np.array_split(x, 3), np.hsplit(x, [1]), np.vsplit(x, [2]), np.dsplit(x, len(v))
    np.broadcast_to(v, x.shape), np.broadcast_to(x.max(), (2, 3)), [z + 0 for z in np.broadcast_arrays(x, v, 1)]
    np.lib.stride_tricks.sliding_window_view(x, 2, axis=1), np.lib.stride_tricks.sliding_window_view(x, (1, 2, 1)) + 1
    np.lib.stride_tricks.as_strided(x.copy(), (3, 2), (x.itemsize, x.itemsize)) + 1
""")
JOINING = _lines("""
    np.delete(x, 0, -1), np.delete(x, [0, -1], 1), np.delete(v, slice(1)), np.insert(x, 1, 7, 2)
    np.insert(v, 0, y.max()), np.diag(v), np.diag(v, -1), np.diag(w), np.diagflat(w), np.roll(v, i[0, 0])
    np.concatenate([x, y]), np.concatenate((x, m, y), axis=-1), np.concatenate([x, v], axis=None), np.concatenate(x)
    np.concatenate([v, [1, 2]]), np.concatenate([x, y], 1, dtype=float), np.concatenate([v[:0], v])
    np.concatenate([x[1:], x[:1]], out=y)
    np.stack([x, y]), np.stack([x, y], axis=-1), np.stack([x.max(), x.min()]), np.stack([v, v], 1, dtype=float)
    np.hstack([v, 1, v]), np.vstack([w, v]), np.dstack([w, w]), np.column_stack([v, w]), np.block([[w, w], [v, v]])
    np.append(x, 1), np.append(x, y, axis=1), np.append(0, v), np.resize(v, (2, 4)), np.r_[0, v, 1:3], np.c_[v, w]
    np.roll(x[:0], 1, 1) + 1, np.pad(v[:0], 2) + 1
    np.roll(x, 1), np.roll(x, -2, 1), np.roll(x, (1, 7), (0, 2)), np.fft.fftshift(x), np.fft.ifftshift(x, 1)
    np.repeat(x, 2), x.repeat(3, axis=1), np.repeat(v, 0), np.repeat(w, np.arange(len(v)), -1), np.repeat(x.max(), 3)
    np.tile(x, 2), np.tile(v, (2, 3)), np.tile(x, (2, 1, 1, 2)), np.tile(x, 1), np.tile(v, 0)
    np.pad(x, 1), np.pad(x, ((1, 0), (0, 2), (0, 0)), constant_values=3), np.pad(w, 1, constant_values=((1, 2), (3, 4)))
    np.pad(x, 2, "edge"), np.pad(x, (1, 2), "reflect"), np.pad(x, 1, mode="symmetric"), np.pad(x, (2, 0), "wrap")
    np.pad(v, 11, "reflect"), np.pad(w, (7, 9), "symmetric"), np.pad(v, (12, 1), "wrap")
    np.pad(i, 1, "maximum"), np.pad(i, 1, "reflect", reflect_type="odd"), np.pad(v, 2, constant_values=x.max())
""")
CHOICES = _lines("""
    np.where(m, x, y), np.where(x, 1, 0.5), np.where(m, x, np.float32(2)), np.where(m, v, 0), np.where(True, x, [1])
    np.where(x.max() > 0, x.max(), 0), np.where([[[True]]], x, y)
    np.clip(x, 0, 3), np.clip(x, None, 2.5), np.clip(x, min=y), x.clip(max=1), x.clip(v, 4), np.clip(2, x, y)
    np.clip(x, y.min(), np.float32(1)), np.clip(x.max(), 0, 1), np.clip(x, v, y, out=x)
    np.round(i * 0.37, 1), np.around(x), x.round(), np.round(i * 7, -1), np.round(i, 2), np.round(x.max() * 0.5)
    np.round(np.clip(x * np.float32(0.37), -99, 99), 2)
    np.nan_to_num(x), np.nan_to_num(x, nan=-1, posinf=2, neginf=3), np.nan_to_num(x.max()), np.nan_to_num(y, copy=False)
    np.select([m, x > 1], [x, 2], default=y), np.select([x > 1, x > 0], [1.5, 2.5])
    np.choose(i % 3, [x[0], 1, v]), np.choose(i, [v, y[0]], mode="wrap"), np.choose(i, [1.5, 2.5], mode="clip")
    np.choose(i % 2, [200, i.astype(np.uint8)])
    np.piecewise(x, [x < 0, x > 2], [np.negative, lambda t: t * 2, 1])
    np.tril(x), np.triu(x, 1), np.tril(v, -1)
    np.copyto(x, y), np.copyto(y, v, where=m), np.copyto(w, 2.7, casting="unsafe"), np.copyto(x[1:], x[:-1])
    np.putmask(x, m, y), np.putmask(y, x > 1, 0), np.fill_diagonal(w, 7), np.fill_diagonal(x[0], 1)
    x.__setitem__(np.where(m), y[np.where(m)])
    x.__setitem__(m, np.where(x[m] > 1, np.clip(y[m], x[m], None), np.nan_to_num(y[m]) * np.ones_like(x[m])))
""")
TABLES = _lines("""
    x.flat[0], x.flat[i], x.flat[::2], len(x.flat), w[np.ix_(i[0], i[:, 0])], np.blackman(9)[i], np.fft.fftfreq(9)[i]
    (z := x.copy()).flat.__setitem__(slice(None, None, 4), 1), np.put(z, i[0], v), z.put(0, 2), z
    np.unravel_index(x.argmax(), x.shape), [np.array(part) for part in np.unravel_index(abs(i), (3, 4))]
    [np.array(part) for part in np.unravel_index(abs(i).T, (3, 4))]
    np.take(x, i), np.take(x, i, axis=-1), x.take([0, -1], 1), np.take(x, 1, 0), np.take(v, 0), np.take(range(40), i)
    np.take(v, i * 5, mode="wrap"), np.take(x, i * 5, 0, mode="clip"), np.take(x, m[0, 0], 1), np.take(x, [1], 0, y[:1])
    np.take_along_axis(x, i[None], -1), np.take_along_axis(x, x.argmax(1, keepdims=True), 1)
    np.put_along_axis(x, i[None, :, :1], 1, -1)
    np.searchsorted([-2, 0, 0, 1, 5], x), np.searchsorted([-2.5, 0, 1], x, "right"), np.searchsorted([1], x.max())
    np.isin(x, [1, 2.0, -3]), np.isin(x, v, invert=True), np.isin(x.max(), [[1], [2]])
    np.packbits(m), np.packbits(m, 1), np.packbits(i, -1, bitorder="little"), np.packbits(m[:0], 0)
    np.unpackbits(i.astype(np.uint8)), np.unpackbits(m.view(np.uint8) * 37, 1, bitorder="little")
    np.digitize(x, [-3, 0, 1, 4]), np.digitize(x, np.arange(-9, 9), right=True)
""")
ARITHMETIC = _lines("""
    np.diff(x), np.diff(x, 2, axis=0), np.diff(m), np.diff(x, prepend=0, append=y)
    np.gradient(x[..., 0]), np.gradient(x, 0.5, axis=1), np.gradient(x, np.arange(len(x)) ** 2, axis=0, edge_order=2)
    np.outer(v, x), np.kron(w, v), np.cross(x[..., [0, 1, 0]], y[..., [1, 0, 0]]), np.cross([1, 2, 3], x[:3], axis=0)
    np.cross(x[0, 0, [0, 1, 0]], v[[1, 0, 0]]), np.maximum(v[0], v[1], out=...), np.maximum.reduce(v, out=...)
    np.polyval([2, -1, 0.5], x), np.polyval(v, x), np.polynomial.polynomial.polyval(x, [1, 2, 3])
    np.isclose(x, y), np.isclose(x, 1, atol=0.5), np.isclose(x, x, equal_nan=True), np.isposinf(x), np.isneginf(x)
    np.allclose(x, y), np.allclose(i, i + 1e-9), np.array_equal(x, y), np.array_equal(i, i + 0), np.array_equal(x, v)
    np.unwrap(i * 2.0), np.fix(x), np.isreal(x), np.polynomial.chebyshev.chebval(x, [1, 2, 3])
    np.cumsum(x), x.cumsum(1), np.cumprod(x, 0), np.cumsum(x, -1, float), np.cumsum(x.max()), np.nancumsum(x, 1)
    np.cumsum(x, 0, out=y), np.nancumprod(v), np.cumulative_sum(x, axis=1, include_initial=True)
""")
EXTREMES = _lines("""
    np.fmax.accumulate(np.where(m, x, np.nan), 1), np.fmin.accumulate(x)
    np.max(x), x.min(1), np.amax(x, (0, 2), keepdims=True), np.amin(x, initial=1), np.max(x, 0, where=m, initial=0)
    np.max([x, y], axis=0), np.min(x, 0, y[0]), np.ptp(x, 1), np.ptp(x)
    np.any(x), x.all(1), np.any(x > 1, axis=(0, 1), keepdims=True), np.all(x, -1, where=m), np.all([m, x > 0], axis=0)
    np.argmax(x), x.argmin(1), np.argmax(x, 0, keepdims=True), np.argmin(x, keepdims=True), np.argmax(x, 0, out=i)
    np.nanmax(x), np.nanmin(x, 0), np.nanmax(x, (1, 2), keepdims=True), np.nanmax(np.where(m, x, np.nan), -1)
    np.nanargmax(np.where(m, x, np.nan)), np.nanargmin(i, 1), np.nanmax(x, 0, initial=0, where=m)
    np.count_nonzero(x), np.count_nonzero(x, 1), np.count_nonzero(m, (0, 1), keepdims=True)
""")
SCATTERS = _lines("""
    np.maximum.at(v, i, v[-1]), np.minimum.at(x, (0, slice(None), i[0]), y[0, :, 0]), np.logical_or.at(m, [0], x[0])
    np.add.at(i, (0, i[-1]), 3), np.subtract.at(i, [0, 0], i[-1]), np.multiply.at(i, 0, 2), np.bitwise_xor.at(i, ..., 5)
    np.bincount(abs(i).ravel()), np.bincount(i[0] % 3, minlength=3), np.bincount(m.ravel(), minlength=5)
    np.maximum.reduceat(x.ravel(), [0, 1, 1]), np.add.reduceat(i, [0, 1], 1), np.logical_and.reduceat(m, [1], -1)
    np.histogram(i, 4), np.histogram(i * 0.5, 5, (-1, 1.5)), np.histogram(i, [-2, 0, 2], density=True)
    np.histogram2d(i[0], i[-1], (2, 3)), np.histogramdd(i[:, :2], 2, [(-1, 1), None])
    x[m], x[m[:, 0, 0]], x[:, m[0]], np.nonzero(m), np.flatnonzero(x), np.where(v)
    np.compress(m[0, 0], x, 2), x.compress(m[:, 0, 0], 0), np.compress([1, 0], x), np.extract(m, x)
    np.convolve(i.ravel(), [1, -2, 3]), np.correlate(i[0], i.ravel(), "same"), np.convolve(m.ravel(), m[0, 0], "valid")
""")
EXACT = CONVERSION + CREATION + VIEWS + JOINING + CHOICES + TABLES + ARITHMETIC + EXTREMES + SCATTERS

ROUNDED = _lines("""
    np.linspace(x.min(), x.max(), 7), np.linspace(0, v, 4, endpoint=False), np.pad(x, 2, "linear_ramp")
    np.linspace(1, x.max(), 5), np.linspace([1, 2], v[0], 3, retstep=True), np.pad(v, 4, "linear_ramp", end_values=3)
    np.linspace(0, v.astype(">f4"), 4), np.nanvar(np.broadcast_to(x[:, :1], x.shape), 0)
    np.vander(v, 3), np.ediff1d(x, to_begin=v), np.array_equiv(x, v), np.iscomplex(x), np.real_if_close(x), np.i0(v)
    np.sum(x), x.sum(1), np.sum(x, (0, 2), float, keepdims=True), np.sum(x, where=m, initial=2), np.sum([x, y], axis=0)
    np.sum(x, 0, out=y[0]), np.prod(x[:2], 0), np.prod(v, dtype=float), np.trace(w), x.trace(1, 1, 2)
    np.mean(x), x.mean(1), np.mean(x, (0, 2), np.float32, keepdims=True), np.mean(x, 0, where=m), np.mean([x, y], 0)
    np.var(x), x.std(1), np.var(x, 0, ddof=1, keepdims=True), np.std(x, -1, correction=1), np.var(x, 1, where=m)
    np.mean(x, 0, out=np.zeros_like(x[0].mean((), keepdims=True))), np.var(v, ddof=99), np.mean(x[:0, 0], 0)
    np.nansum(x, 1), np.nanprod(v), np.nanmean(x), np.nanmean(np.where(m, x, np.nan), 0), np.nanmean(x, 1, where=m)
    np.nanvar(x, 0), np.nanstd(np.where(m, x, np.nan), -1, ddof=1, keepdims=True)
    np.average(x, 1), np.average(x, -1, np.arange(1, len(v) + 1), True), np.average(x, weights=m + 1.0)
    np.trapezoid(x), np.trapezoid(x, dx=0.5, axis=0), np.trapezoid(x, y, axis=1)
    np.linalg.norm(x), np.linalg.norm(x, axis=-1, keepdims=True), np.linalg.norm(v, 1), np.linalg.norm(x, np.inf, 0)
    np.linalg.norm(x, 3, 1), np.linalg.norm(w, "fro"), np.linalg.vector_norm(x, axis=(0, 1)), np.linalg.matrix_norm(x)
    np.sinc(x), np.angle(x)
    np.convolve(x.ravel(), v, "same"), np.correlate(v, y.ravel(), "full"), np.add.reduceat(x, [0, 1], -1)
    np.bincount(i.ravel() + len(v), x[0].ravel()), np.histogram(x, 3, weights=y), np.add.at(v, i, x[0])
    np.interp(x, [-3, 0, 0, 2], [1, 2, 4, -1]), np.interp(x, [0, 1], v[:2], -1, 9), np.interp(v[0], [0, 1], [1, 3])
    x @ w, x @ v, v @ w, v @ v, w @ x.mT, np.matmul(x, np.ones((len(v), 2), np.float32)), np.matmul(x, w, out=y)
    np.dot(x, w), x.dot(v), np.dot(v, x.mT), np.dot(w, x.mT), np.inner(x, w), np.vdot(x, y), np.dot(x, [0.5] * len(v))
    np.dot(x, 2), np.dot(0.5, w), np.inner(2, x), np.matvec(w, x), np.vecmat(x, w)
    np.vecdot(x, y), np.vecdot(x, y, axis=0), np.tensordot(x, w, 1), np.tensordot(x, y, 3)
    np.einsum("ijk,ijk->ij", x, y), np.einsum("...k,lk", x, w), np.einsum("ii", w), np.einsum("k,ijk,ijk->ki", v, x, y)
""")
ON_FLOATS = _lines("""
    special.logsumexp(x + 30, 1, b=abs(y) * m), special.logsumexp(x + 30, b=0.5)
    special.logsumexp(x + 30, 2, [1, 0, 2])
    special.softmax(x), special.softmax(x, axis=-1), special.log_softmax(x, 1), special.log_softmax(x, axis=(0, 2))
    special.logsumexp(x), special.logsumexp(x, axis=1), special.logsumexp(x, (0, 2), keepdims=True)
    special.softmax(i, -1), special.logsumexp(i, 0)
    special.gammaln(x), special.gammaln(x / 4), special.digamma(x / 4), special.psi(i)
    special.betaln(x / 4, y), special.betaln(abs(v), 0.5)
    special.erfinv(x / 8), special.ndtri(x / 8), special.erfcx(x / 2), special.log_ndtr(x)
    special.i0e(x), special.i1e(x), special.j0(x * 3), special.j1(x * 3)
""")


def function_of(expression):
    return define(f"def function(x, y, m, v, w, i):\n    return {expression}\n", {"np": np, "special": special})


def check(expression, make_arguments, tolerance=0, strict=True):
    """The result or exception, the arguments afterwards, and which of them all share memory."""
    function = function_of(expression)
    jitted = lw.jit(function, strict=strict)
    for _ in range(2):  # a trace, and its replay
        ours, theirs = make_arguments(), make_arguments()
        with quietly():
            got, wanted = outcome(jitted, *ours), outcome(function, *theirs)
        assert_same_outcome(got, wanted, tolerance)
        assert_same(ours, theirs, tolerance)
        assert sharing(ours, got[0]) == sharing(theirs, wanted[0]), "memory is shared differently"
    return wanted[1]
