"""Matrix products that do little arithmetic for each element that they move. BLAS is faster at the others."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.placement import supported
from lanewise.array.registry import Unsupported, lowers
from lanewise.array.tracer import MOST_TERMS_FOR_AN_ELEMENT, Trace
from lanewise.ir import Array, Node, affine
from lanewise.ir.dtypes import BOOL, FLOAT32, FLOAT64, is_complex
from lanewise.lowerings.arguments import (
    Out,
    Result,
    as_array,
    ask,
    deliver,
    has_nothing_to_fuse,
    native,
    order_in,
    require_lazy,
    tiny,
)
from lanewise.ops.products import multiply
from lanewise.ops.promotion import widened

Labels = Sequence[Hashable]
"""A name for each axis. A negative number names an axis that is broadcast, counted from the last such one."""
_LEAST_FOR_BLAS, _LEAST_ROWS_FOR_BLAS = 1 << 12, 1 << 15


def _contract(
    trace: Trace, operands: Sequence[Any], labels: Sequence[Labels], kept: Labels, model: Array, out: Array | None
) -> Result:
    """The product of the operands, summed over each label that is not kept. `model` is NumPy's tiny result."""
    sizes: dict[Hashable, int] = dict.fromkeys(kept, 1)
    for x, names in zip(operands, labels, strict=True):
        for name, size in zip(names, x.shape, strict=True):
            if size != 1 and sizes.get(name, 1) not in (1, size):
                raise Unsupported("the shapes do not match")
            sizes[name] = sizes.get(name, 1) if size == 1 else size
    space, axes = tuple(sizes.values()), list(sizes)
    moved = [math.prod(space[: len(kept)]), *(x.size for x in operands)]
    if not trace.is_worth_contracting(math.prod(space), moved):
        raise Unsupported(f"no side of this matrix product is {MOST_TERMS_FOR_AN_ELEMENT} or shorter")
    dtype = supported(model.dtype)

    for x in operands:
        trace.check_cast(x.dtype, dtype)

    def spread(x: Array, names: Labels) -> Node:
        index = [affine.along(axes.index(name), len(axes), int(n != 1)) for name, n in zip(names, x.shape, strict=True)]
        return ir.view(widened(ir.cast(trace.read(x), dtype)), space, tuple(index))

    terms, *factors = map(spread, operands, labels)
    for factor in factors:
        terms = terms & factor if dtype == BOOL else terms * factor
    node = ir.cast(ir.reduce("or" if dtype == BOOL else "add", terms, range(len(kept), len(axes))), dtype)
    return deliver(trace, "matmul", node, out, order_in(model), native(model.dtype))


def _pair(
    trace: Trace, function: Callable[..., Any], a: ArrayLike, b: ArrayLike, **options: object
) -> tuple[Any, Any, Array]:
    require_lazy(a, b)
    a, b = as_array(trace, a), as_array(trace, b)
    return a, b, ask(function, tiny(a), tiny(b), **options)


def _leave_to_blas(trace: Trace, a: Array, b: Array) -> None:
    """BLAS needs two operations for each part of a complex term where a kernel needs three, and no shuffles."""
    if not trace.may_decline or not is_complex(a.dtype) or a.dtype != b.dtype or max(a.ndim, b.ndim) != 2:
        return
    matrix = a if a.size >= b.size else b
    if not has_nothing_to_fuse(trace, matrix) or not matrix.flags.forc:
        return
    is_long = a.shape[-1] > MOST_TERMS_FOR_AN_ELEMENT and matrix.size >= _LEAST_FOR_BLAS
    if is_long or (b.shape == (MOST_TERMS_FOR_AN_ELEMENT,) * 2 and matrix.size >= _LEAST_ROWS_FOR_BLAS * b.shape[0]):
        raise Unsupported("BLAS is faster at this complex product")


def _stack(rank: int) -> list[Hashable]:
    return list(range(-rank, 0))


def _own(letter: str, rank: int) -> list[Hashable]:
    return [(letter, axis) for axis in range(rank)]


@lowers(np.matmul)
def matmul(trace: Trace, a: ArrayLike, b: ArrayLike, /, out: Out = None, *, dtype: DTypeLike | None = None) -> Result:
    a, b, model = _pair(trace, np.matmul, a, b, dtype=dtype)
    _leave_to_blas(trace, a, b)
    rows, columns = ["row"] * (a.ndim > 1), ["column"] * (b.ndim > 1)
    labels = [[*_stack(a.ndim - 2), *rows, "inner"], [*_stack(b.ndim - 2), "inner", *columns]]
    kept = [*_stack(max(a.ndim, b.ndim) - 2), *rows, *columns]
    out = out[0] if isinstance(out, tuple) else out
    if out is ...:
        raise Unsupported("it has out=...")
    try:
        return _contract(trace, [a, b], labels, kept, model, out)
    except Unsupported as refusal:
        is_on_host = not trace.only_collects and trace.memory.device.target is None and trace.lanes is None
        is_for_blas = a.dtype == b.dtype and a.dtype in (FLOAT32, FLOAT64) and out is None and dtype is None
        if not (is_on_host and is_for_blas and a.ndim > 2 and b.ndim == 2 and a.shape[-1] == b.shape[0]):
            raise
        reason = str(refusal)
    result: Result = trace.fall_back(product_of_a_stack, (a, b), reason, is_steady=True)
    return result


def product_of_a_stack(a: Array, b: Array) -> Array:
    """NumPy would call BLAS once for each matrix of the stack."""
    if not a.flags.c_contiguous:
        return a @ b
    multiply(a, b, out := np.empty((*a.shape[:-1], b.shape[1]), a.dtype))
    return out


product_of_a_stack.__name__ = "matmul"  # for reports


@lowers(np.vecdot)
def vecdot(trace: Trace, a: ArrayLike, b: ArrayLike, /, *, axis: int = -1) -> Result:
    a, b, model = _pair(trace, np.vecdot, a, b, axis=axis)
    operands = [np.moveaxis(x, axis, -1) for x in (a.conj(), b)]
    return _contract(
        trace, operands, [[*_stack(x.ndim - 1), "inner"] for x in operands], _stack(model.ndim), model, None
    )


@lowers(np.matvec)
def matvec(trace: Trace, a: ArrayLike, b: ArrayLike, /) -> Result:
    a, b, model = _pair(trace, np.matvec, a, b)
    if b.ndim == 1:
        _leave_to_blas(trace, a, b)
    labels = [[*_stack(a.ndim - 2), "row", "inner"], [*_stack(b.ndim - 1), "inner"]]
    return _contract(trace, [a, b], labels, [*_stack(model.ndim - 1), "row"], model, None)


@lowers(np.vecmat)
def vecmat(trace: Trace, a: ArrayLike, b: ArrayLike, /) -> Result:
    a, b, _ = _pair(trace, np.vecmat, a, b)
    return matvec(trace, b.mT, a.conj())


@lowers(np.dot)
def dot(trace: Trace, a: ArrayLike, b: ArrayLike, out: None = None) -> Result:
    a, b, model = _pair(trace, np.dot, a, b)
    if out is not None:
        raise Unsupported("it has out=")
    if 0 in (a.ndim, b.ndim):
        product = trace.read(np.multiply(a, b, dtype=model.dtype))
        return trace.new(product, order_in(model), scalar=True, dtype=native(model.dtype))
    _leave_to_blas(trace, a, b)
    left, right = _own("a", a.ndim - 1), _own("b", b.ndim - 1)
    return _contract(trace, [a, b], [[*left, "inner"], [*right[:-1], "inner", *right[-1:]]], left + right, model, None)


@lowers(np.inner)
def inner(trace: Trace, a: ArrayLike, b: ArrayLike, /) -> Result:
    a, b, _ = _pair(trace, np.inner, a, b)
    return dot(trace, a, b.swapaxes(-1, -2) if a.ndim and b.ndim > 1 else b)


@lowers(np.vdot)
def vdot(trace: Trace, a: ArrayLike, b: ArrayLike, /) -> Result:
    require_lazy(a, b)
    return dot(trace, as_array(trace, a).conj().ravel(), as_array(trace, b).ravel())


@lowers(np.einsum)
def einsum(
    trace: Trace,
    subscripts: object,
    *operands: object,
    out: Array | None = None,
    optimize: bool = False,
    **options: Any,
) -> object:
    require_lazy(subscripts, operands)
    if not isinstance(subscripts, str) or optimize is not False:
        raise Unsupported("the subscripts are lists, or optimize= chooses the layout of the result")
    arrays = [as_array(trace, x) for x in operands]
    models = [tiny(x) for x in arrays]
    model = ask(np.einsum, subscripts, *models, **options)
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not arrow:
        output = "..." + "".join(sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1))
    labels = [_labels(term, x.ndim) for term, x in zip(inputs.split(","), arrays, strict=True)]
    if len(arrays) == 1 and getattr(model, "base", None) is not None and out is None:
        return _relabelled(trace.call(np.asarray, arrays[0]), labels[0], _labels(output, model.ndim))
    return _contract(trace, arrays, labels, _labels(output, model.ndim), model, out)


def _relabelled(array: LazyArray, names: Labels, kept: Labels) -> Result:
    """A transpose, in which the axes that share a label become their diagonal."""
    axes = [[axis for axis, each in enumerate(names) if each == name] for name in kept]
    if any(array.shape[axis] != array.shape[group[0]] for group in axes for axis in group):
        raise Unsupported("the shapes do not match")
    shape, strides = (
        tuple([array.shape[group[0]] for group in axes]),
        tuple([sum(array.strides[k] for k in group) for group in axes]),
    )
    return array.with_layout(array._layout._replace(shape=shape, strides=strides))


def _labels(term: str, rank: int) -> Labels:
    before, _, after = term.partition("...")
    return [*before, *_stack(rank - len(before + after)), *after]
