"""Says which calls can be done chunk by chunk, and how their results are chunked."""

import inspect
import itertools
import math
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeGuard

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from lanewise import ir, ops
from lanewise.array.registry import Unsupported
from lanewise.interop.dask.stage import Step
from lanewise.interop.dask.values import Axes, Chunks, Use, Value, uses_of, with_operands
from lanewise.ir import Array, DType, dtypes

LARGEST_CONSTANT_BYTES = 1 << 16
"""A NumPy operand up to this size travels inside the stage. A larger one is a task of its own, and is sent once."""

_OPERATORS = "add sub mul truediv floordiv mod pow and or xor lshift rshift lt le gt ge eq ne neg pos abs invert"
_ELEMENTWISE = {np.astype, np.clip, np.isclose, np.nan_to_num, np.round, np.around, np.where}
_ELEMENTWISE |= {getattr(operator, f"__{name}__") for name in _OPERATORS.split()}
_SCANS = {np.cumsum, np.cumprod}
_REDUCTIONS = {np.all, np.any, np.argmax, np.argmin, np.amax, np.amin, np.max, np.min, np.mean, np.prod, np.std, np.sum}
_REDUCTIONS |= {np.var, np.nanmax, np.nanmin, np.nanmean, np.nanstd, np.nansum, np.nanvar, np.linalg.norm}
_OPTIONS = (type(None), type, np.dtype, np.generic, int, float, str)


class Fuser:
    """Turns a call into a step of a stage, or raises `Unsupported` to leave it to Dask.

    Among the operands, each of Dask's arrays is a `Value`.
    """

    def __init__(self, array_of: Callable[[Value], da.Array]) -> None:
        self._array_of = array_of

    def fuse(self, step: Step) -> Value:
        function = step.function
        if isinstance(function, ops.Operator):
            return self._operator(function, step)
        if not all(map(_is_plain, (*step.args, *step.kwargs.values()))):
            raise Unsupported("its chunks are not plain ndarrays")
        if function is operator.getitem:
            return _sliced(*step.args)
        if isinstance(function, np.ufunc):
            is_elementwise = function.nout == 1 and not function.signature and len(step.args) == function.nin
        else:
            is_elementwise = function in _ELEMENTWISE and (function is not np.where or len(step.args) == 3)
        if step.kwargs.keys() & {"out", "where"}:
            raise Unsupported("it is given `out` or `where`")
        if is_elementwise:
            return self._elementwise(with_operands(step, _as_operand))
        if function in _REDUCTIONS or function in _SCANS:
            return self._reduction(step)
        raise Unsupported("it does not work chunk by chunk")

    def _elementwise(self, step: Step) -> Value:
        chunks = _common_chunks([x for x in (*step.args, *step.kwargs.values()) if _is_array(x)])
        return self._result(step, chunks, _probe(step).dtype)

    def _reduction(self, step: Step) -> Value:
        options = inspect.signature(step.function).bind(*step.args, **step.kwargs).arguments
        x, axis = options.pop(next(iter(options))), options.get("axis")
        if type(x) is not Value or axis is None or not all(isinstance(v, (*_OPTIONS, tuple)) for v in options.values()):
            raise Unsupported("it reduces across chunks")
        axes, probe = normalize_axis_tuple(axis, x.ndim), _probe(step := Step(step.function, (x,), options))
        if any(len(x.chunks[k]) > 1 for k in axes):
            raise Unsupported("it reduces across chunks")
        return self._by_rows(step, x, axes, step.function in _REDUCTIONS, probe)

    def _operator(self, function: ops.Operator[...], step: Step) -> Value:
        if function.kind is ops.Kind.LAYOUT:
            raise Unsupported("it moves elements between chunks")
        given, options, _ = function.bind(step.args, step.kwargs)
        operands = [*map(_as_operators_operand, given)]
        if function.kind is not ops.Kind.ELEMENTWISE and not all(map(_is_plain, operands)):
            if function.reference is not None and function.kind is ops.Kind.REDUCTION:
                raise Unsupported("its chunks are not plain ndarrays")
            raise TypeError(f"{function.name} needs chunks that are plain ndarrays; fill masked ones first")
        with ops.Requirements():
            node = function.build(*map(_placeholder, operands), **options)
        step = Step(function, (), dict(zip(function.operand_names, operands, strict=True)) | options)
        if function.kind is ops.Kind.ELEMENTWISE and options.get("axis") is None:
            return self._result(step, _common_chunks([*filter(_is_array, operands)]), node.dtype)
        x = operands[0] if type(operands[0]) is Value else Value.of(da.asarray(operands[0]))
        if function.kind is ops.Kind.ELEMENTWISE:
            axes = set(normalize_axis_tuple(options["axis"], x.ndim))
        else:
            axes = {axis for each in ir.topological([node]) if each.op == "reduce" for axis in each.attr[1]}
        if any(len(x.chunks[k]) > 1 for k in axes):
            if function.reference is not None and function.kind is ops.Kind.REDUCTION:
                raise Unsupported("it reduces across chunks")
            x = Value.of(self._array_of(x).rechunk({k: -1 if k in axes else "auto" for k in range(x.ndim)}))
        step.kwargs[function.operand_names[0]] = x
        return self._by_rows(step, x, axes, function.kind is ops.Kind.REDUCTION, node)

    def _by_rows(self, step: Step, x: Value, axes: Collection[int], reduces: bool, sample: Array | ir.Node) -> Value:
        """The value of work on `x` that needs the whole of `axes`. `sample` has the result's dtype and rank."""
        kept = [k for k in range(x.ndim) if sample.ndim == x.ndim or k not in axes]
        chunks = tuple((1,) if reduces and k in axes else x.chunks[k] for k in kept)

        def axes_of(operand: Value | Array) -> Axes:
            if operand is not x and operand.ndim == len(axes):  # such a weight or scale runs along those axes
                return (None,) * len(axes)
            return tuple(None if k in axes else kept.index(k) for k in range(x.ndim - operand.ndim, x.ndim))

        return self._result(step, chunks, sample.dtype, axes_of)

    def _result(
        self, step: Step, chunks: Chunks, dtype: DType, axes_of: Callable[[Value | Array], Axes] | None = None
    ) -> Value:
        """The step's value, with its operands rechunked to match. Without `axes_of`, they are broadcast."""

        def use(operand: object) -> object:
            if not _is_array(operand):
                return operand
            axes = axes_of(operand) if axes_of else tuple(range(len(chunks) - operand.ndim, len(chunks)))
            sizes = zip(axes, operand.shape, strict=True)
            wanted = tuple((size,) if axis is None or size == 1 else chunks[axis] for axis, size in sizes)
            if not isinstance(operand, Value):
                if operand.nbytes <= LARGEST_CONSTANT_BYTES and math.prod(map(len, wanted)) == 1:
                    return operand
                operand = Value.of(da.from_array(operand, wanted))
            elif not _are_alike(operand.chunks, wanted):
                operand = Value.of(self._array_of(operand).rechunk(wanted))
            return Use.along(operand, axes)

        return _value(with_operands(step, use), chunks, dtype)


def _sliced(x: Any, index: Any) -> Value:
    """`x[index]`, where the index takes the whole of each axis that is split."""
    items = list(index) if type(index) is tuple else [index]
    if not all(item is None or item is ... or type(item) in (int, slice) for item in items):
        raise Unsupported("its index is not made of numbers and slices")
    if type(x) is not Value or any(map(math.isnan, x.shape)):
        raise Unsupported("the sizes of the chunks are not known")
    shape = np.broadcast_to(False, [*map(int, x.shape)])[index].shape
    rest = [slice(None)] * (x.ndim - sum(type(item) in (int, slice) for item in items))
    place = items.index(...) if ... in items else len(items)
    items[place : place + 1] = rest
    chunks: list[tuple[float, ...]] = []
    axes: list[int | None] = []
    for item in items:
        is_split = item is not None and len(x.chunks[len(axes)]) > 1
        if is_split and item != slice(None):
            raise Unsupported("it slices across chunks")
        axes += [] if item is None else [len(chunks) if is_split else None]
        chunks += [] if type(item) is int else [x.chunks[len(axes) - 1] if is_split else (shape[len(chunks)],)]
    return _value(Step(operator.getitem, (Use(x, tuple(axes)), index), {}), tuple(chunks), x.dtype)


def _value(step: Step, chunks: Chunks, dtype: DType) -> Value:
    operands = [use.value for use in uses_of(step)]
    meta = next((value.meta for value in operands if not value.is_plain), None)
    return Value(chunks, dtype, step, depth=1 + max(value.depth for value in operands), meta=meta)


def _is_plain(operand: object) -> bool:
    return type(operand) is not Value or operand.is_plain


def _as_operators_operand(value: object) -> object:
    if isinstance(value, np.ma.MaskedArray):
        return Value.of(da.from_array(value.copy(), -1, asarray=False))
    return np.array(value) if isinstance(value, list | tuple | np.ndarray) else value


def _is_array(operand: object) -> TypeGuard[Value | Array]:
    return type(operand) in (Value, np.ndarray)


def _as_operand(value: object) -> object:
    """An operand that a stage can keep. Plain data is copied, since Python may change it before the stage runs."""
    if type(value) in (list, tuple, np.ndarray, np.memmap):
        return np.array(value)
    if type(value) is not Value and not isinstance(value, _OPTIONS):
        raise Unsupported(f"an operand is a {type(value).__name__}")
    return value


def _placeholder(operand: object) -> object:
    if not _is_array(operand):
        return operand
    shape = tuple(1 if math.isnan(size) else int(size) for size in operand.shape)
    return ir.placeholder(operand.dtype.newbyteorder("="), shape)


def _probe(step: Step) -> Array:
    """What NumPy makes of the step on tiny arrays."""

    def tiny(operand: object) -> object:
        if _is_array(operand) and operand.dtype.newbyteorder("=") not in dtypes.ALL:
            raise Unsupported(f"there are no kernels for {operand.dtype}")
        return np.ones((2,) * operand.ndim, operand.dtype) if _is_array(operand) else operand

    function, args, kwargs = with_operands(step, tiny)
    with np.errstate(all="ignore"):
        return np.asarray(function(*args, **kwargs))


def _common_chunks(arrays: Sequence[Value | Array]) -> Chunks:
    """Along each axis of the broadcast shape, the finest chunks that an operand has."""
    backwards = [reversed(x.chunks if type(x) is Value else [(size,) for size in x.shape]) for x in arrays]
    common = []
    for choices in itertools.zip_longest(*backwards, fillvalue=(1,)):
        long = [sizes for sizes in choices if sum(sizes) != 1] or [(1,)]
        finest = max(long, key=len)
        if not all(sum(sizes) == sum(finest) or _are_alike([sizes], [finest]) for sizes in long):
            raise Unsupported("its operands' shapes are not known to broadcast")
        common.append(finest)
    return tuple(reversed(common))


def _are_alike(first: Sequence[Sequence[float]], second: Sequence[Sequence[float]]) -> bool:
    return all(a == b or np.array_equal(a, b, equal_nan=True) for a, b in zip(first, second, strict=True))
