"""The pullbacks of solvers and factorisations."""

import functools
from collections.abc import Callable
from typing import Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ops
from lanewise.array.registry import Unsupported
from lanewise.array.tracer import Trace
from lanewise.gradient.decompositions import decomposes, floats
from lanewise.gradient.products import product
from lanewise.gradient.pullbacks import BY_NUMPY, Back, adjoint, as_arrays, conjugate, pulls_back, scipy
from lanewise.ir import Array

_HERMITIAN = ("pos", "positive definite", "her", "hermitian", "sym", "symmetric")


def _solved(back: Back, solve: Callable[[Array], Array], b: ArrayLike) -> Array:
    """The pullback of a linear solve. `solve` solves with the adjoint of the matrix."""
    is_vector = as_arrays(back, b)[0].ndim == 1
    solution, cotangent = (x[..., None] if is_vector else x for x in (back.result, back.cotangent))
    right = solve(cotangent)
    return -product(back, right, adjoint(solution)) if back.position == 0 else right[..., 0] if is_vector else right


@pulls_back(np.linalg.solve, "linalg.solve")
def _solve(
    back: Back, a: ArrayLike, b: Array, lower: bool = False, *, assume_a: str | None = None, check_finite: bool = True
) -> object:
    (a,), structure = as_arrays(back, a), back.trace.known(assume_a)
    if structure in (None, "gen", "general"):
        return _solved(back, functools.partial(np.linalg.solve, adjoint(a)), b)
    if structure not in _HERMITIAN or (a.dtype.kind == "c" and structure.startswith("sym")):
        raise Unsupported(f"the matrix is assumed to be {structure}")
    half = np.tril(a if lower else adjoint(a))
    result = _solved(back, functools.partial(np.linalg.solve, half + adjoint(np.tril(half, -1))), b)
    return result if back.position else _of_one_triangle(result, not lower)


@pulls_back("linalg.solve_triangular")
def _solve_triangular(
    back: Back, a: ArrayLike, b: Array, trans: int | str = 0, lower: bool = False, *, check_finite: bool = True
) -> object:
    (a,), trans, lower = as_arrays(back, a), back.trace.known(trans), bool(lower)
    is_plain, is_conjugated = trans in (0, "N"), trans in (2, "C")
    matrix, solver = a if is_conjugated else conjugate(a), scipy("linalg").solve_triangular
    solve = functools.partial(back.trace.call, solver, matrix, trans=int(is_plain), lower=lower, check_finite=False)
    result = _solved(back, solve, b)
    if back.position:
        return result
    return (np.tril if lower else np.triu)(result if is_plain else adjoint(result) if is_conjugated else result.mT)


@decomposes("linalg.cho_solve")
def _cho_solve(trace: Trace, c_and_lower: tuple[Array, bool], b: Array, *, check_finite: bool = True) -> object:
    factor, lower = c_and_lower
    solve = functools.partial(trace.call, scipy("linalg").solve_triangular, factor, lower=lower, check_finite=False)
    return solve(solve(b, trans=0 if lower else 2), trans=2 if lower else 0)


@pulls_back("linalg.solve_banded")
def _solve_banded(
    back: Back, widths: tuple[int, int], bands: ArrayLike, b: ArrayLike, *, check_finite: bool = True
) -> object:
    trace, (bands, b) = back.trace, as_arrays(back, bands, b)
    below, above = trace.known(widths)
    if bands.ndim != 2 or b.ndim > 2:
        raise Unsupported("it is a stack of systems")
    offsets = range(-above, below + 1)
    flipped = conjugate(np.stack([np.roll(bands[above + k], k) for k in reversed(offsets)]))
    right = trace.call(scipy("linalg").solve_banded, (above, below), flipped, back.cotangent, check_finite=False)
    if back.position == 2:
        return right
    right, solution = (x if x.ndim == 2 else x[:, None] for x in (right, back.result))
    padded, count = np.pad(right, [(above, below), (0, 0)]), right.shape[0]
    return -np.stack([(padded[above + k :][:count] * conjugate(solution)).sum(1) for k in offsets])


@pulls_back(np.linalg.inv, "linalg.inv")
def _inv(back: Back, a: Array, *, check_finite: bool = True) -> object:
    return -product(back, product(back, adjoint(back.result), back.cotangent), adjoint(back.result))


@pulls_back(np.linalg.pinv, "linalg.pinv")
def _pinv(back: Back, a: ArrayLike, rcond: object = None, *, rtol: object = None) -> object:
    """The pullback at a fixed rank. What lies below the cut-off is taken for zero."""
    (a,), p, times = as_arrays(back, a), back.result, functools.partial(product, back)
    left = times(adjoint(back.cotangent), times(p, adjoint(p)))
    right = times(adjoint(p), times(p, adjoint(back.cotangent)))
    inner = times(adjoint(p), times(back.cotangent, adjoint(p)))
    return left - times(a, times(p, left)) + right - times(right, times(p, a)) - inner


@decomposes(np.linalg.lstsq)
def _lstsq(trace: Trace, a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> object:
    a, b = floats(trace, a, b)
    epsilon = float(np.finfo(a.dtype).eps)
    cutoff = epsilon * trace.exposed(max(a.shape)) if rcond is None else epsilon if rcond < 0 else rcond
    solution = trace.call(np.linalg.pinv, a, cutoff) @ b
    return solution, np.sum(abs(b - a @ solution) ** 2, axis=0).reshape(-1), None, np.linalg.svdvals(a)


@decomposes(np.polyfit)
def _polyfit(trace: Trace, x: ArrayLike, y: ArrayLike, deg: int) -> object:
    x, y = floats(trace, x, y)
    powers = np.vander(x, trace.known(deg) + 1)
    scale = ops.stop_gradient(np.linalg.norm(powers, axis=0))
    return (np.linalg.pinv(powers / scale) / scale[:, None]) @ y


@pulls_back("linalg.expm")
def _expm(back: Back, a: ArrayLike) -> object:
    """The derivative of the exponential is a corner of the exponential of a matrix twice the size."""
    a, cotangent = adjoint(*as_arrays(back, a)), back.cotangent
    size = ops.stop_gradient(abs(cotangent).max((-2, -1), keepdims=True))
    size, n = np.where(size > 0, size, 1), a.shape[-1]
    rows = [np.concatenate([a, cotangent / size], -1), np.concatenate([np.zeros_like(a), a], -1)]
    return back.trace.call(scipy("linalg").expm, np.concatenate(rows, -2))[..., :n, n:] * size


@pulls_back(np.linalg.det, "linalg.det")
def _det(back: Back, a: Array) -> object:
    """The derivative is the matrix of cofactors. Those of a singular matrix come from its singular values."""
    if np.all(back.result != 0):
        cofactors = conjugate(back.result)[..., None, None] * adjoint(np.linalg.inv(a))
    else:
        cofactors = back.trace.fall_back(_cofactors, (a,), BY_NUMPY)
    return back.cotangent[..., None, None] * cofactors


def _cofactors(a: Array) -> Array:
    u, values, vh = np.linalg.svd(a)
    others = np.where(np.eye(a.shape[-1], dtype=bool), 1, values[..., None, :]).prod(axis=-1)
    cofactors: Array = np.conj(np.linalg.det(u @ vh))[..., None, None] * (u * others[..., None, :]) @ vh
    return cofactors


@pulls_back(np.linalg.slogdet)
def _slogdet(back: Back, a: Array) -> object:
    factor = back.cotangent
    if back.output == 0:  # the sign of a real matrix is constant
        factor = 1j * (back.result.conj() * factor).imag if a.dtype.kind == "c" else factor * 0
    return factor[..., None, None] * adjoint(np.linalg.inv(a))


def _parts(back: Back, factors: object) -> list[Array]:
    return cast(list[Array], list(back.trace.iterate(factors)))


def _of_one_triangle(cotangent: Array, is_upper: bool) -> Array:
    """The cotangent of a Hermitian matrix, as that of the one triangle that the function reads."""
    both = cotangent + adjoint(cotangent)
    triangle: Array = (np.triu(both, 1) if is_upper else np.tril(both, -1)) + np.triu(np.tril(both)) / 2
    return triangle


@pulls_back(np.linalg.cholesky)
def _cholesky(back: Back, a: Array, *, upper: bool = False) -> Array:
    factor, cotangent = (adjoint(x) if upper else x for x in (back.result, back.cotangent))
    inner = product(back, adjoint(factor), np.tril(cotangent))
    left = np.linalg.solve(adjoint(factor), np.tril(inner) - np.triu(np.tril(inner)) / 2)
    return _of_one_triangle(np.linalg.solve(adjoint(factor), adjoint(left)), upper)


@pulls_back("linalg.cholesky", "linalg.cho_factor")
def _cho_factor(back: Back, a: Array, lower: bool = False, *, check_finite: bool = True) -> object:
    """The other triangle of the factor may hold anything, and counts as 0."""
    return _cholesky(back._replace(result=(np.tril if lower else np.triu)(back.result)), a, upper=not lower)


@pulls_back(np.linalg.eigh, np.linalg.eigvalsh)
def _eigh(back: Back, a: Array, UPLO: Literal["L", "U"] = "L") -> object:
    (values, vectors), is_upper = _parts(back, np.linalg.eigh(a, UPLO)), back.trace.known(UPLO).upper() == "U"
    if back.output == 0:
        left = vectors * back.cotangent[..., None, :]
    else:
        cotangent = back.cotangent
        if vectors.dtype.kind == "c":
            cotangent = _with_fixed_phases(cotangent, vectors, -1 if is_upper else 0)
        gaps, mixed = values[..., None, :] - values[..., :, None], product(back, adjoint(vectors), cotangent)
        mixed = np.triu(mixed, 1) + np.tril(mixed, -1)
        left = product(back, vectors, np.where(mixed != 0, mixed / gaps, 0))
    return _of_one_triangle(product(back, left, adjoint(vectors)), is_upper)


def _with_fixed_phases(cotangent: Array, vectors: Array, row: int) -> Array:
    """Adds what comes of the phases of complex eigenvectors, which LAPACK turns so that one row is real.

    Most functions ignore the phases. Their rounding errors must not be divided by a tiny element of that row.
    """
    epsilon, pivots = float(np.finfo(vectors.dtype).eps), vectors[..., row, :].real
    by_phase = (vectors.conj() * cotangent).imag.sum(-2)
    matters = (abs(by_phase) > 16 * epsilon * abs(cotangent).sum(-2)) & (abs(pivots) > epsilon**0.5)
    total = cotangent.copy()
    total[..., row, :] -= 1j * np.where(matters, by_phase / pivots, 0)
    return total


@pulls_back(np.linalg.svd, np.linalg.svdvals)
def _singular_values(back: Back, a: Array, full_matrices: bool = True, compute_uv: bool = True) -> object:
    if back.result.ndim == a.ndim:
        raise Unsupported("only the singular values have a derivative")
    u, _, vh = _parts(back, np.linalg.svd(a, full_matrices=False))
    return product(back, u * back.cotangent[..., None, :], vh)
