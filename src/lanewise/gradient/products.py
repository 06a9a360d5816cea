"""The pullbacks of matrix products and `einsum`."""

import functools
import operator
import string
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lanewise.array.registry import Method, Unsupported
from lanewise.gradient.pullbacks import BY_NUMPY, Back, adjoint, as_arrays, conjugate, pulls_back
from lanewise.ir import Array
from lanewise.lowerings.products import product_of_a_stack


def _with_strong_zeros(multiply: Callable[..., Array], operands: Sequence[Array]) -> Array:
    """A product in which a term with a factor of 0 is 0, even if another factor is infinite or NaN."""
    with np.errstate(all="ignore"):
        result = multiply(*operands)
        if not result.size or not np.isnan(result.min()):
            return result
        finite = [np.where(np.isfinite(x), x, 0) for x in operands]
        terms, tame = (multiply(*((x != 0).astype(float) for x in each)) for each in (operands, finite))
        return np.where(terms > tame, result, multiply(*finite))


def dot(a: Array, b: Array) -> Array:
    return _with_strong_zeros(np.matmul, (a, b))


def einsum(subscripts: str, *operands: Array) -> Array:
    result = _with_strong_zeros(functools.partial(np.einsum, subscripts, optimize=True), operands)
    return np.array(result, copy=len(operands) == 1 or None)  # of one operand, it may be a view


def product(back: Back, a: Array, b: Array) -> Array:
    """`a @ b` for a pullback, with that rule for zeros."""
    result: Array = back.trace.fall_back(dot, (a, b), BY_NUMPY)
    return result


@pulls_back(np.matmul, np.linalg.matmul, operator.matmul, product_of_a_stack, dot)
def _matmul(back: Back, a: ArrayLike, b: ArrayLike) -> object:
    (a, b), cotangent = as_arrays(back, a, b), back.cotangent
    right, cotangent = (b[:, None], cotangent[..., None]) if b.ndim == 1 else (b, cotangent)
    left, cotangent = (a[None], cotangent[..., None, :]) if a.ndim == 1 else (a, cotangent)
    if back.position == 0:
        return product(back, cotangent, adjoint(right))
    if right.ndim == 2:  # one tall product, and no stack to be summed
        left, cotangent = (x.reshape(-1, x.shape[-1]) for x in (left, cotangent))
    result = product(back, adjoint(left), cotangent)
    return result[..., 0] if b.ndim == 1 else result


@pulls_back(np.dot, Method("dot"))
def _dot(back: Back, a: ArrayLike, b: ArrayLike) -> object:
    a, b = as_arrays(back, a, b)
    if a.ndim and b.ndim in (1, 2):
        return _matmul(back, a, b)
    return _summed_along(back, a, b, b.ndim - 2)


@pulls_back(np.inner)
def _inner(back: Back, a: ArrayLike, b: ArrayLike) -> object:
    a, b = as_arrays(back, a, b)
    return _summed_along(back, a, b, b.ndim - 1)


def _summed_along(back: Back, a: Array, b: Array, axis: int) -> object:
    """The pullback of a product along the last axis of `a` and this axis of `b`."""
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
def _einsum(
    back: Back, subscripts: object, *operands: ArrayLike, optimize: object = False, dtype: object = None
) -> object:
    if not isinstance(subscripts, str):
        raise Unsupported("give the subscripts as a string")
    trace, arrays = back.trace, as_arrays(back, *operands)
    terms, output = _spelled_out(trace.known(subscripts), [x.ndim for x in arrays])
    own, x = terms.pop(back.position - 1), arrays.pop(back.position - 1)
    letters = "".join(dict.fromkeys(own))
    present = "".join(each for each in letters if each in "".join([output, *terms]))
    others = (f"{','.join([output, *terms])}->{present}", back.cotangent, *map(conjugate, arrays))
    result = trace.call(np.asarray, trace.fall_back(einsum, others, BY_NUMPY))
    result = result[tuple([slice(None) if each in present else None for each in letters])]
    if letters == own:
        return result
    whole = trace.call(np.zeros, x.shape, result.dtype)
    np.einsum(f"{own}->{letters}", whole)[...] = result
    return whole
