"""The pullbacks of products and solves with a constant sparse matrix."""

import operator
from typing import Any

import numpy as np

from lanewise.array.dispatch import Manner
from lanewise.array.registry import Unsupported
from lanewise.gradient.pullbacks import SPARSE_PRODUCT, SPARSE_SOLVE, Back, pulls_back, scipy
from lanewise.ir import Array

_ARRAYS = ("data", "indices", "indptr", "offsets", "coords")


def entries_of(matrix: Any) -> object:
    return getattr(matrix, "data", np.empty(0))


def copy_of(matrix: Any, earlier: Any) -> object:
    """A copy of the matrix. The `earlier` one serves if nothing has changed, so that a loop keeps only one."""
    is_same = type(earlier) is type(matrix) and matrix.format not in ("lil", "dok") and earlier.shape == matrix.shape
    if is_same and all(np.array_equal(getattr(matrix, x), getattr(earlier, x)) for x in _ARRAYS if hasattr(matrix, x)):
        return earlier
    return matrix.copy()


def _transposed(matrix: Any) -> object:
    return matrix.conj(copy=False).T


def _adjoint(back: Back, matrix: object) -> object:
    return back.trace.step(_transposed, (matrix,), {}, Manner.READING)


@pulls_back(SPARSE_PRODUCT)
def _product(back: Back, a: Array, b: Array) -> object:
    operands = (back.cotangent, _adjoint(back, b)) if back.position == 0 else (_adjoint(back, a), back.cotangent)
    return back.trace.step(operator.matmul, operands, {}, Manner.READING)


@pulls_back(SPARSE_SOLVE)
def _solve(back: Back, a: Array, b: Array) -> object:
    if back.position == 0:
        raise Unsupported("the matrix must be constant")
    solve = scipy("sparse.linalg").spsolve
    return back.trace.step(solve, (_adjoint(back, a), back.cotangent), {}, Manner.READING).reshape(b.shape)
