"""Calls of NumPy's that a replay makes again between its kernels, such as a matrix product or an FFT."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lanewise import ir
from lanewise.array.journal import Journal, Step
from lanewise.array.layout import Layout, dense, layout_of, stride_order, window
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.operands import PLAIN_ARRAYS, holds_lazy
from lanewise.array.registry import Method, name_of
from lanewise.array.storage import Place, Storage
from lanewise.ir import Array, DType, HostFunction, Program, dtypes
from lanewise.runtime._native import errors_are_quiet

_LARGEST_CONSTANT = 1 << 25
_ALONG_ONE_AXIS = [np.fft.fft, np.fft.ifft, np.fft.rfft, np.fft.irfft]
_ALONG_SEVERAL = [getattr(np.fft, f"{kind}fft{axes}") for kind in ("", "i", "r", "ir") for axes in "2n"]
_TAKES_OUT = frozenset({np.matmul, *_ALONG_ONE_AXIS})
_SIGNATURES: dict[object, tuple[int, int]] = {
    **dict.fromkeys([*_ALONG_ONE_AXIS, *_ALONG_SEVERAL, np.sort, np.argsort, np.partition, np.argpartition], (1, 3)),
    **dict.fromkeys([np.median, np.linalg.det, Method("argsort"), Method("astype"), Method("conj")], (1, 2)),
    **dict.fromkeys([np.dot, Method("dot"), np.inner, np.vdot], (2, 2)),
    **dict.fromkeys([operator.matmul, operator.add, operator.sub, operator.mul, operator.truediv], (2, 2)),
    **dict.fromkeys([np.tensordot, np.convolve, np.correlate, np.searchsorted], (2, 3)),
    np.interp: (3, 3),
    np.einsum: (32, 32),
}
"""How many arguments are data, whose values decide no layout and no error, and how many come before `out`."""
_OPTIONS = frozenset({"axis", "axes", "n", "s", "norm", "kind", "stable", "keepdims", "mode", "side", "optimize"})


class _Operand(NamedTuple):
    position: int
    dtype: DType
    is_scalar: bool


class _Call(NamedTuple):
    """`args` has None for each of the operands. The result's axes come in memory order."""

    function: Callable[..., Any]
    args: list[Any]
    kwargs: dict[str, Any]
    operands: list[_Operand]
    result: Layout

    def run(self, *arrays: Array, out: Array) -> None:
        args = list(self.args)
        for (position, dtype, is_scalar), array in zip(self.operands, arrays, strict=True):
            array = array if dtype in dtypes.ALL else array.view(dtype)[..., 0]
            args[position] = array[()] if is_scalar else array
        function: Any = np.matmul if self.function is operator.matmul else self.function
        result = window(out, self.result)
        if function in _TAKES_OUT:
            function(*args, **self.kwargs, out=result)
        else:
            result[...] = function(*args, **self.kwargs)


def is_repeatable(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether the call writes nothing, and is sure to succeed alike on other data of the same layout."""
    count, most = _SIGNATURES.get(function, (0, 0))
    if isinstance(function, np.ufunc) and function.nout == 1 and function is not np.power:
        count = most = function.nin
    if len(args) > most or not _OPTIONS.issuperset(kwargs) or not errors_are_quiet():
        return False
    nested = [x for x in args[:count] if not isinstance(x, LazyArray)]
    return count > 0 and not holds_lazy((nested, args[count:], kwargs))


def record(
    journal: Journal, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], result: Any
) -> None:
    """Adds the call that has just made `result` to the journal."""
    arrays = {k: x for k, x in enumerate(args) if isinstance(x, LazyArray) or type(x) in PLAIN_ARRAYS}
    sources = [_source(x) for x in arrays.values()]
    if not _is_fresh(result) or any(source is None for source in sources):
        journal.abandon(f"{name_of(function)} runs outside the kernels")
        return
    operands = [_Operand(k, x.dtype, type(x) is LazyScalar) for k, x in arrays.items()]
    others = copy.deepcopy(([None if k in arrays else x for k, x in enumerate(args)], kwargs))
    call = _Call(function, *others, operands, result._layout)
    layouts: list[Any] = [source.layout if isinstance(source, Place) else layout_of(source) for source in sources]
    inputs = tuple([ir.placeholder(layout.dtype, layout.shape, layout.strides) for layout in layouts])
    frame = _held(result._storage.frame)
    node = ir.call(HostFunction(name_of(function), call.run), inputs, frame.dtype, frame.shape)
    journal.add_step(Step(Program(inputs, (node,)), tuple(sources)), [result._storage])


def _is_fresh(result: Any) -> bool:
    if not isinstance(result, LazyArray) or result._base is not None or result._storage.place is not None:
        return False
    layout = result._layout
    wanted = dense(layout.shape, layout.dtype, stride_order(layout.shape, layout.strides))
    return all(size == 1 or a == b for size, a, b in zip(layout.shape, layout.strides, wanted.strides, strict=True))


def _held(layout: Layout) -> Layout:
    """As a program can hold it: an element of a dtype that we lack is a row of bytes."""
    if layout.dtype in dtypes.ALL:
        return layout
    return Layout(layout.offset, (*layout.shape, layout.dtype.itemsize), (*layout.strides, 1), dtypes.UINT8)


def _source(array: Any) -> Any:
    """Where a replay finds the operand, if it can."""
    if array.dtype.kind not in "biufc":
        return None
    if isinstance(array, LazyArray):
        storage: Storage = array._storage
        if storage.place is not None:
            return storage.place._replace(layout=_held(array._layout))
        if not storage.is_constant:
            return None
        array = array.real_array()
    if array.nbytes > _LARGEST_CONSTANT:
        return None
    private = np.array(array)
    return window(private, _held(layout_of(private)))
