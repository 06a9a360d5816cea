"""Lowers calls of ufuncs, and of Lanewise's own operators."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lanewise import ir, ops
from lanewise.array import partial
from lanewise.array.layout import Order, common_order, geometry, reduced_order
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import broadcasts_to, check_output, mapped
from lanewise.array.placement import supported
from lanewise.array.registry import Unsupported, lowers
from lanewise.array.stand_in import type_of
from lanewise.array.tracer import Trace
from lanewise.array.views import MOST_AXES
from lanewise.ir import DType, Node
from lanewise.ir.dtypes import BOOL
from lanewise.lowerings.arguments import Casting, Out, ask, may_be_twin, where_mask
from lanewise.lowerings.ranges import first_where
from lanewise.ops import Kind, Operator
from lanewise.ops.shapes import broadcast_shapes, checked_axes


@lowers(np.ufunc.__call__, elementwise=True)
def call(
    trace: Trace,
    ufunc: np.ufunc,
    *operands: Any,
    out: Out = None,
    where: ArrayLike = True,
    dtype: Any = None,
    casting: Casting = "same_kind",
    order: str | None = "K",
    subok: bool = True,
) -> object:
    name, inputs = ufunc.__name__, [trace.assembled(x) for x in operands[: ufunc.nin]]
    operators, options = _operators(ufunc)
    wants_array = out is ...
    outs: Sequence[Any] = operands[ufunc.nin :] or (
        out if type(out) is tuple else [None] * ufunc.nout if wants_array or out is None else [out]
    )
    is_out_twice = len(operands) > ufunc.nin and out is not None
    if len(inputs) < ufunc.nin or len(outs) != ufunc.nout or is_out_twice or order not in ("K", "C", "F", None):
        raise Unsupported("Lanewise has no kernel for it with these arguments")
    values = [trace.operand(x) for x in inputs]
    if dtype is not None:
        dtype = dtype.type if type(dtype) is type(np.dtype) else dtype  # such as `np.dtypes.Float32DType`
        options = {**options, "dtype": np.dtype(dtype)}
    if casting != "same_kind":
        loop = _loop(ufunc, inputs, dtype, casting)
        for each, to in zip(inputs, loop, strict=False):
            trace.check_cast(geometry(each).dtype, to)
        values = ask(_cast_operands, trace.known(values), loop)
    mask = None if where is True else where_mask(trace, where)
    with _types_first(ufunc, inputs, dtype, casting, outs):
        nodes = [build(trace, each, values, options, mask) for each in operators]
    kind = _loop(ufunc, inputs, dtype, "unsafe")[-1] if may_be_twin(nodes[-1], options.get("dtype"), *inputs) else None
    if mask is None and len(nodes) == 1 and outs[0] is None:
        return trace.new(nodes[0], _order(order, nodes[0].ndim, inputs), not wants_array, _if_same(kind, nodes[0]))

    others = [x for x in (where, *outs) if x is not None and x is not True]
    with _types_first(ufunc, inputs, dtype, casting, outs):
        shape = broadcast_shapes(name, [nodes[0].shape, *(geometry(x).shape for x in others)])
        for node, target in zip(nodes, outs, strict=True):
            if target is not None:
                check_output(name, target, shape, node.dtype, casting)
                trace.check_cast(node.dtype, target.dtype)
    results = []
    for node, target in zip(nodes, outs, strict=True):
        node = ir.broadcast_to(node, shape)
        if target is None:
            target = trace.new(
                node, _order(order, len(shape), [*inputs, *others]), not wants_array, _if_same(kind, node)
            )
        elif mask is None:
            trace.write(target, node)
        else:
            trace.write(target, partial.masked(ir.cast(node, supported(target.dtype)), mask))
        results.append(target)
    return results[0] if len(results) == 1 else tuple(results)


def build(
    trace: Trace, chosen: Operator[...], values: Sequence[object], options: dict[str, Any], mask: Node | None = None
) -> Node:
    """The operator's node. An error that depends on the data is raised now, for the elements that count."""
    try:
        if not chosen.checks_data:
            return chosen.build(*values, **options)
        with ops.Requirements() as needs:
            node = chosen.build(*values, **options)
    except TypeError as error:
        raise Unsupported(str(error)) from None
    for fault in needs.faults:
        condition = fault.condition
        for lanes in (mask, None if trace.lanes is None else trace.lanes.spread(trace)):
            if lanes is not None:
                shape = broadcast_shapes(chosen.name, [condition.shape, lanes.shape])
                condition = ir.broadcast_to(condition, shape) & ir.broadcast_to(lanes, shape)
        culprit = ir.broadcast_to(fault.culprit, condition.shape)
        if trace.finds_fault(fault._replace(condition=condition, culprit=culprit)):
            raise fault.exception(np.array(True), np.asarray(trace.value_of(first_where(trace, condition, culprit))))
    return node


@functools.lru_cache(maxsize=1024)
def _operators(ufunc: np.ufunc) -> tuple[tuple[Operator[...], ...], dict[str, Any]]:
    """The operator for each of the ufunc's results, and the options that make them promote as it does."""
    if ufunc in ops.PARTS:
        return ops.PARTS[ufunc], {}
    if isinstance(found := ops.lookup(ufunc), ops.Elementwise):
        return (found,), {}
    is_scipys = getattr(sys.modules.get("scipy.special"), ufunc.__name__, None) is ufunc
    if is_scipys and isinstance(found := ops.lookup(ufunc.__name__), ops.Elementwise):
        return (found,), {"like": ufunc}
    raise Unsupported("Lanewise has no kernel for it")


def _if_same(dtype: DType | None, node: Node) -> DType | None:
    return dtype if dtype is not None and dtype == node.dtype else None


@contextlib.contextmanager
def _types_first(
    ufunc: np.ufunc, operands: list[Any], dtype: DTypeLike | None, casting: Casting, outs: Sequence[Any]
) -> Iterator[None]:
    """Leaves a call to NumPy if both its shapes and its types are wrong, since NumPy looks at the types first."""
    try:
        yield
    except ValueError:
        try:
            _loop(ufunc, operands, dtype, casting, outs)
        except TypeError as error:
            raise Unsupported(str(error)) from None
        raise


def _loop(
    ufunc: np.ufunc, operands: list[Any], dtype: DTypeLike | None, casting: Casting, outs: Sequence[Any] = ()
) -> tuple[DType, ...]:
    """The dtypes of the operands and results of the loop that NumPy would choose."""
    kinds = [type_of(x) if type_of(x) in (int, float, complex) else geometry(x).dtype for x in operands]
    signature = (*[None] * ufunc.nin, *[None if dtype is None else np.dtype(dtype)] * ufunc.nout)
    results = [getattr(out, "dtype", None) for out in outs or [None] * ufunc.nout]
    return ufunc.resolve_dtypes((*kinds, *results), signature=signature, casting=casting)


def _cast_operands(values: list[object], loop: tuple[DType, ...]) -> list[object]:
    kinds = list(map(supported, loop))
    return [ir.cast(x, to) if type(x) is Node else to.type(x) for x, to in zip(values, kinds, strict=False)]


def _order(order: str | None, rank: int, operands: Sequence[object]) -> Order:
    if rank < 2 or order == "C":
        return None
    return tuple(reversed(range(rank))) if order == "F" else common_order(*operands)


@lowers(np.ufunc.outer)
def outer(trace: Trace, ufunc: np.ufunc, first: ArrayLike, second: ArrayLike, **options: object) -> object:
    if {type_of(first), type_of(second)} & {int, float, complex} and np.add.outer(0, np.int8(0)).dtype == np.int8:
        return trace.call(ufunc, first, second, **options)  # newer versions of NumPy keep a Python number weak
    first, second = (x if isinstance(x, LazyArray) else trace.lazy(x) for x in (first, second))
    if first.ndim + second.ndim > MOST_AXES:
        raise Unsupported("the result would have too many axes")
    return trace.call(ufunc, first[(..., *[None] * second.ndim)], second, **options)


@lowers(Operator.__call__, elementwise=True)
def apply_operator(trace: Trace, chosen: Operator[...], *args: object, **kwargs: object) -> object:
    operands, options, out = chosen.bind(args, kwargs)
    fix = trace.sized if chosen.kind is Kind.LAYOUT else trace.known
    options = mapped(lambda x: x if isinstance(x, float | complex | np.inexact) else fix(x), options)
    if not isinstance(chosen, ops.Elementwise) and chosen not in (ops.clip, ops.where):
        operands = mapped(lambda x: x if isinstance(x, float | complex | np.inexact) else trace.known(x), operands)
    if trace.lanes is not None and (chosen.kind is not Kind.ELEMENTWISE or options.get("axis") is not None):
        raise Unsupported("it needs the length of a selection")
    if chosen.is_view and chosen.reference is not None and out is None and isinstance(operands[0], LazyArray):
        chosen.build(ir.empty(operands[0].shape, BOOL), **options)  # for its errors, which name the operator
        return chosen.reference(*operands, **options)
    node = build(trace, chosen, [None if x is None else trace.operand(x) for x in operands], options)
    order = _operator_order(chosen, operands, options, node)
    out = out[0] if type(out) is tuple and len(out) == 1 else out
    if out is not None and chosen.kind is Kind.ELEMENTWISE and broadcasts_to(node.shape, geometry(out).shape):
        node = ir.broadcast_to(node, geometry(out).shape)
    return trace.deliver(chosen.name, node, out, order)


def _operator_order(chosen: Operator[...], operands: Sequence[object], options: dict[str, Any], result: Node) -> Order:
    if chosen.kind is Kind.LAYOUT or result.ndim < 2:
        return None
    if chosen.kind is not Kind.REDUCTION:
        return common_order(*(x for x in operands if x is not None and geometry(x).shape == result.shape))
    if (axis := options.get("axis")) is None:
        return None
    shape = geometry(operands[0]).shape
    return reduced_order(operands[0], checked_axes(chosen.name, axis, shape), keepdims=result.ndim == len(shape))
