"""The pullbacks of solvers and factorisations."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.array.registry import Unsupported
from lanewise.gradient.products import product
from lanewise.gradient.pullbacks import BY_NUMPY, Back, adjoint, as_arrays, conjugate, pulls_back
from lanewise.ir import Array


def _solved(back: Back, solve: Callable[[Any], Any], b: Any) -> Any:
    """`solve` is by the adjoint of the matrix."""
    is_vector = as_arrays(back, b)[0].ndim == 1
    solution, cotangent = (x[..., None] if is_vector else x for x in (back.result, back.cotangent))
    right = solve(cotangent)
    return -product(back, right, adjoint(solution)) if back.position == 0 else right[..., 0] if is_vector else right


@pulls_back(np.linalg.solve, "linalg.solve")
def _solve(back: Back, a: Any, b: Any) -> Any:
    return _solved(back, functools.partial(np.linalg.solve, adjoint(*as_arrays(back, a))), b)


@pulls_back("linalg.solve_triangular")
def _solve_triangular(back: Back, a: Any, b: Any, *, lower: bool = False, check_finite: bool = True) -> Any:
    triangle = np.tril if lower else np.triu
    result = _solve(back, triangle(*as_arrays(back, a)), b)
    return result if back.position else triangle(result)


@pulls_back(np.linalg.inv, "linalg.inv")
def _inv(back: Back, a: Any) -> Any:
    return -product(back, product(back, adjoint(back.result), back.cotangent), adjoint(back.result))


@pulls_back(np.linalg.det, "linalg.det")
def _det(back: Back, a: Any) -> Any:
    """The cofactors. Those of a singular matrix come from its singular values."""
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
def _slogdet(back: Back, a: Any) -> Any:
    factor = back.cotangent
    if back.output == 0:  # the sign of a real matrix is constant
        factor = 1j * (back.result.conj() * factor).imag if a.dtype.kind == "c" else factor * 0
    return factor[..., None, None] * adjoint(np.linalg.inv(a))


def _parts(back: Back, factors: object) -> list[Any]:
    return list(back.trace.iterate(factors))


def _of_one_triangle(cotangent: Any, is_upper: bool) -> Any:
    """For a function that reads one triangle of a Hermitian matrix."""
    both = cotangent + adjoint(cotangent)
    return (np.triu(both, 1) if is_upper else np.tril(both, -1)) + np.triu(np.tril(both)) / 2


@pulls_back(np.linalg.cholesky)
def _cholesky(back: Back, a: Any, *, upper: bool = False) -> Any:
    factor, cotangent = (adjoint(x) if upper else x for x in (back.result, back.cotangent))
    inner = product(back, adjoint(factor), np.tril(cotangent))
    left = np.linalg.solve(adjoint(factor), np.tril(inner) - np.triu(np.tril(inner)) / 2)
    return _of_one_triangle(np.linalg.solve(adjoint(factor), adjoint(left)), upper)


@pulls_back(np.linalg.eigh, np.linalg.eigvalsh)
def _eigh(back: Back, a: Any, UPLO: Any = "L") -> Any:
    values, vectors = _parts(back, np.linalg.eigh(a, UPLO))
    if back.output == 0:
        left = vectors * back.cotangent[..., None, :]
    else:
        gaps, mixed = values[..., None, :] - values[..., :, None], product(back, adjoint(vectors), back.cotangent)
        mixed = np.triu(mixed, 1) + np.tril(mixed, -1)
        left = product(back, vectors, np.where(mixed != 0, mixed / gaps, 0))
    return _of_one_triangle(product(back, left, adjoint(vectors)), back.trace.known(UPLO).upper() == "U")


@pulls_back(np.linalg.svd, np.linalg.svdvals)
def _singular_values(back: Back, a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if back.result.ndim == a.ndim:
        raise Unsupported("only the singular values have a derivative")
    u, _, vh = _parts(back, np.linalg.svd(a, full_matrices=False))
    return product(back, u * back.cotangent[..., None, :], vh)
