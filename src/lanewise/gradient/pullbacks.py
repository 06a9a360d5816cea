"""The pullbacks of the products, solvers and sorts that NumPy runs. They are NumPy code on lazy arrays, so they nest.

Each takes the `Back` and then the call's own arguments, and gives the cotangent of one of those. That may still have
axes to be summed, where the argument was broadcast.
"""

import functools
import operator
import string
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lanewise.array.dispatch import Dispatch, Manner
from lanewise.array.registry import Method, Unsupported, name_of
from lanewise.array.stand_in import Held
from lanewise.capture.ownership import package_of
from lanewise.ir import Array
from lanewise.lowerings.products import product_of_a_stack


class Back(NamedTuple):
    trace: Dispatch
    cotangent: Any
    result: Any
    output: int
    """Which of the call's results those belong to."""
    position: int
    """Of the argument whose cotangent is wanted."""


Rule: TypeAlias = Callable[..., Any]
_RULES: dict[object, Rule] = {}
"""By the function, or by the name of one of SciPy's."""
_BY_NUMPY = "NumPy runs it on the way back"


def is_sparse_product(function: object, args: Sequence[object]) -> bool:
    has_matrix = any(isinstance(each, Held) and each._kind.__module__.startswith("scipy.sparse") for each in args)
    is_its_own = isinstance(function, Held) or package_of(function) in ("scipy", "_operator")
    return has_matrix and is_its_own and name_of(function).rpartition(".")[2] in ("matmul", "mul", "dot")


def rule_for(function: object, args: Sequence[object]) -> Rule | None:
    if is_sparse_product(function, args):
        return _sparse_product
    if not isinstance(function, Hashable) or isinstance(function, Held):
        return None
    return _RULES.get(
        f"{function.__module__.split('.')[1]}.{name_of(function)}"
        if package_of(function) == "scipy" and "." in function.__module__
        else function
    )


def pulls_back(*functions: object) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(functions, rule))
        return rule

    return register


def _conjugate(x: Any) -> Any:
    return x.conj() if x.dtype.kind == "c" else x


def _adjoint(x: Any) -> Any:
    return _conjugate(x).mT


def _as_arrays(back: Back, *values: object) -> list[Any]:
    return [back.trace.call(np.asarray, each) for each in values]


# Products


def _with_strong_zeros(product: Callable[..., Array], operands: Sequence[Array]) -> Array:
    """A term with a factor of 0 is 0, whatever its other factors are."""
    with np.errstate(all="ignore"):
        result = product(*operands)
        if not result.size or not np.isnan(result.min()):
            return result
        finite = [np.where(np.isfinite(x), x, 0) for x in operands]
        terms, tame = (product(*((x != 0).astype(float) for x in each)) for each in (operands, finite))
        return np.where(terms > tame, result, product(*finite))


def dot(a: Array, b: Array) -> Array:
    return _with_strong_zeros(np.matmul, (a, b))


def einsum(subscripts: str, *operands: Array) -> Array:
    return np.array(
        _with_strong_zeros(functools.partial(np.einsum, subscripts, optimize=True), operands),
        copy=len(operands) == 1 or None,
    )


def _product(back: Back, a: Any, b: Any) -> Any:
    return back.trace.fall_back(dot, (a, b), _BY_NUMPY)


@pulls_back(np.matmul, np.linalg.matmul, operator.matmul, product_of_a_stack, dot)
def _matmul(back: Back, a: Any, b: Any) -> Any:
    (a, b), cotangent = _as_arrays(back, a, b), back.cotangent
    right, cotangent = (b[:, None], cotangent[..., None]) if b.ndim == 1 else (b, cotangent)
    left, cotangent = (a[None], cotangent[..., None, :]) if a.ndim == 1 else (a, cotangent)
    if back.position == 0:
        return _product(back, cotangent, _adjoint(right))
    if right.ndim == 2:  # one tall product, and no stack to be summed
        left, cotangent = (x.reshape(-1, x.shape[-1]) for x in (left, cotangent))
    result = _product(back, _adjoint(left), cotangent)
    return result[..., 0] if b.ndim == 1 else result


@pulls_back(np.dot, Method("dot"))
def _dot(back: Back, a: Any, b: Any) -> Any:
    a, b = _as_arrays(back, a, b)
    if a.ndim and b.ndim in (1, 2):
        return _matmul(back, a, b)
    return _summed_along(back, a, b, b.ndim - 2)


@pulls_back(np.inner)
def _inner(back: Back, a: Any, b: Any) -> Any:
    a, b = _as_arrays(back, a, b)
    return _summed_along(back, a, b, b.ndim - 1)


def _summed_along(back: Back, a: Any, b: Any, axis: int) -> Any:
    """For a product along the last axis of `a` and this one of `b`."""
    first, second = string.ascii_lowercase[: a.ndim], string.ascii_uppercase[: b.ndim]
    inner = first[-1] if first and second else "."
    second = second.replace(second[axis], inner) if inner != "." else second
    subscripts = f"{first},{second}->{(first + second).replace(inner, '')}"
    return _einsum(back._replace(position=back.position + 1), subscripts, a, b)


def _spelled_out(subscripts: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """The operands' letters and the result's, with no ellipsis."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not arrow:
        output = "..." + "".join(sorted(each for each in inputs if each.isalpha() and inputs.count(each) == 1))
    terms = inputs.split(",")
    counts = [rank - len(term.replace(".", "")) for term, rank in zip(terms, ranks, strict=True)]
    spare = "".join(each for each in string.ascii_letters if each not in subscripts)[: max(counts)]
    terms = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, counts, strict=True)]
    return terms, output.replace("...", spare)


@pulls_back(np.einsum, einsum)
def _einsum(back: Back, subscripts: Any, *operands: Any, optimize: object = False, dtype: object = None) -> Any:
    if not isinstance(subscripts, str):
        raise Unsupported("give the subscripts as a string")
    trace, arrays = back.trace, _as_arrays(back, *operands)
    terms, output = _spelled_out(trace.known(subscripts), [x.ndim for x in arrays])
    own, x = terms.pop(back.position - 1), arrays.pop(back.position - 1)
    letters = "".join(dict.fromkeys(own))
    present = "".join(each for each in letters if each in "".join([output, *terms]))
    others = (f"{','.join([output, *terms])}->{present}", back.cotangent, *map(_conjugate, arrays))
    result = trace.call(np.asarray, trace.fall_back(einsum, others, _BY_NUMPY))
    result = result[tuple([slice(None) if each in present else None for each in letters])]
    if letters == own:
        return result
    whole = trace.call(np.zeros, x.shape, result.dtype)
    np.einsum(f"{own}->{letters}", whole)[...] = result
    return whole


def _transposed(matrix: Any) -> object:
    return matrix.conj(copy=False).T


def _sparse_product(back: Back, a: Any, b: Any) -> Any:
    step = functools.partial(back.trace.step, kwargs={}, manner=Manner.READING)
    matrix = step(_transposed, (b if back.position == 0 else a,))
    return step(operator.matmul, (back.cotangent, matrix) if back.position == 0 else (matrix, back.cotangent))


def _filter(is_convolution: bool, back: Back, a: Any, v: Any, mode: str | None = None) -> Any:
    (a, v), mode = _as_arrays(back, a, v), mode or ("full" if is_convolution else "valid")
    taps, shorter = v if is_convolution else _conjugate(v)[::-1], min(a.size, v.size)
    middle = (shorter - 1) // 2 if is_convolution or v.size <= a.size else shorter // 2
    start = {"full": 0, "same": middle, "valid": shorter - 1}[back.trace.known(mode)]
    full = back.trace.call(np.zeros, a.size + v.size - 1, back.cotangent.dtype)
    full[start : start + back.cotangent.size] = back.cotangent
    result = np.correlate(full, a if back.position else taps, "valid")
    return result if is_convolution or not back.position else _conjugate(result)[::-1]


_RULES |= {np.convolve: functools.partial(_filter, True), np.correlate: functools.partial(_filter, False)}


# Solvers and factorisations


def _solved(back: Back, solve: Callable[[Any], Any], b: Any) -> Any:
    """`solve` is by the adjoint of the matrix."""
    is_vector = _as_arrays(back, b)[0].ndim == 1
    solution, cotangent = (x[..., None] if is_vector else x for x in (back.result, back.cotangent))
    right = solve(cotangent)
    return -_product(back, right, _adjoint(solution)) if back.position == 0 else right[..., 0] if is_vector else right


@pulls_back(np.linalg.solve, "linalg.solve")
def _solve(back: Back, a: Any, b: Any) -> Any:
    return _solved(back, functools.partial(np.linalg.solve, _adjoint(*_as_arrays(back, a))), b)


@pulls_back("linalg.solve_triangular")
def _solve_triangular(back: Back, a: Any, b: Any, *, lower: bool = False, check_finite: bool = True) -> Any:
    triangle = np.tril if lower else np.triu
    result = _solve(back, triangle(*_as_arrays(back, a)), b)
    return result if back.position else triangle(result)


@pulls_back(np.linalg.inv, "linalg.inv")
def _inv(back: Back, a: Any) -> Any:
    return -_product(back, _product(back, _adjoint(back.result), back.cotangent), _adjoint(back.result))


@pulls_back(np.linalg.det, "linalg.det")
def _det(back: Back, a: Any) -> Any:
    """The cofactors. Those of a singular matrix come from its singular values."""
    if np.all(back.result != 0):
        cofactors = _conjugate(back.result)[..., None, None] * _adjoint(np.linalg.inv(a))
    else:
        cofactors = back.trace.fall_back(_cofactors, (a,), _BY_NUMPY)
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
    return factor[..., None, None] * _adjoint(np.linalg.inv(a))


def _of_one_triangle(cotangent: Any, is_upper: bool) -> Any:
    """For a function that reads one triangle of a Hermitian matrix."""
    both = cotangent + _adjoint(cotangent)
    return (np.triu(both, 1) if is_upper else np.tril(both, -1)) + np.triu(np.tril(both)) / 2


@pulls_back(np.linalg.cholesky)
def _cholesky(back: Back, a: Any, *, upper: bool = False) -> Any:
    factor, cotangent = (_adjoint(x) if upper else x for x in (back.result, back.cotangent))
    inner = _product(back, _adjoint(factor), np.tril(cotangent))
    left = np.linalg.solve(_adjoint(factor), np.tril(inner) - np.triu(np.tril(inner)) / 2)
    return _of_one_triangle(np.linalg.solve(_adjoint(factor), _adjoint(left)), upper)


@pulls_back(np.linalg.eigh, np.linalg.eigvalsh)
def _eigh(back: Back, a: Any, UPLO: str = "L") -> Any:
    values, vectors = back.trace.iterate(np.linalg.eigh(a, UPLO))
    if back.output == 0:
        left = vectors * back.cotangent[..., None, :]
    else:
        gaps, mixed = values[..., None, :] - values[..., :, None], _product(back, _adjoint(vectors), back.cotangent)
        mixed = np.triu(mixed, 1) + np.tril(mixed, -1)
        left = _product(back, vectors, np.where(mixed != 0, mixed / gaps, 0))
    return _of_one_triangle(_product(back, left, _adjoint(vectors)), back.trace.known(UPLO).upper() == "U")


@pulls_back(np.linalg.svd, np.linalg.svdvals)
def _singular_values(back: Back, a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if back.result.ndim == a.ndim:
        raise Unsupported("only the singular values have a derivative")
    u, _, vh = back.trace.iterate(np.linalg.svd(a, full_matrices=False))
    return _product(back, u * back.cotangent[..., None, :], vh)


# Sorts


@pulls_back(np.sort)
def _sort(back: Back, a: Any, axis: Any = -1, kind: object = None, *, stable: object = None) -> Any:
    return _unsorted(back, a, axis, back.cotangent)


@pulls_back(np.partition)
def _partition(back: Back, a: Any, kth: object, axis: Any = -1) -> Any:
    along = -1 if axis is None else axis
    return _unsorted(back, a, axis, np.take_along_axis(back.cotangent, np.argsort(back.result, along), along))


def _unsorted(back: Back, a: Any, axis: Any, cotangent: Any) -> Any:
    result, along = back.trace.call(np.zeros, cotangent.shape, cotangent.dtype), -1 if axis is None else axis
    np.put_along_axis(result, np.argsort(a, axis, kind="stable"), cotangent, along)
    return result.reshape(a.shape)
