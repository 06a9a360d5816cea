"""NumPy's functions that `jit` leaves to NumPy, because that is as fast, but that an exported object must have.

Most make an array from numbers, which here depend on sizes. Each takes the trace and the call's own arguments, and is
written on the lowerings. It raises `Unsupported` for a form that it does not know.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.locations import user_line
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Unsupported
from lanewise.array.stand_in import Symbol
from lanewise.graph.tracing.transforms import TRANSFORMS
from lanewise.ir.guarded import is_named
from lanewise.lowerings import products as contractions
from lanewise.lowerings.arguments import as_array, as_element
from lanewise.ops import products

if TYPE_CHECKING:
    from lanewise.graph.tracing.trace import GraphTrace

MAKERS: dict[object, Callable[..., Any]] = dict(TRANSFORMS)
"""The lowering for each such function."""
_LONGEST_FILTER = 256


def makes(*functions: object) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(body: Callable[..., Any]) -> Callable[..., Any]:
        MAKERS.update(dict.fromkeys(functions, body))
        return body

    return register


def _count(trace: GraphTrace, length: Any, dtype: DTypeLike = np.int64) -> Any:
    """0, 1, 2 and so on. A length below 0 counts as 0."""
    size = trace.sized(length)
    if not isinstance(size, int | np.integer):
        raise Unsupported("a length is not an integer")
    return trace.new(ir.cast(ir.iota(size + 0 if size > 0 else 0), np.dtype(dtype)))


@makes(np.array, np.asarray, np.asanyarray)
def array(trace: GraphTrace, numbers: Any, dtype: DTypeLike | None = None) -> Any:
    if not any(type(each) is Symbol for each in leaves(numbers)):
        raise Unsupported("it has an option that no kernel takes")

    def scalar(number: Any) -> Any:
        if type(number) is not Symbol:
            return number
        return trace.new(as_element(trace, number, np.dtype(dtype or number.__class__)), scalar=True)

    return trace.call(np.array, mapped(scalar, numbers), dtype)


@makes(np.arange)
def arange(trace: GraphTrace, start: Any = 0, stop: Any = None, step: Any = 1, dtype: DTypeLike | None = None) -> Any:
    start, stop, step = (0, start, step) if stop is None else (start, stop, step)
    step = 1 if step is None else step
    is_whole = all(isinstance(each, int | np.integer) for each in (start, stop, step))
    model = np.arange(*(each.__class__(1) for each in (start, stop, step)), dtype=dtype)
    start, stop, step = (trace.call(int if is_whole else float, each) for each in (start, stop, step))
    if is_whole:
        length = (stop - start + step - 1) // step if step > 0 else (start - stop - step - 1) // -step
    else:
        length = trace.call(math.ceil, (stop - start) / step)
    # NumPy converts the first two, and goes on by their difference.
    first, second = (trace.call(np.array, each).astype(model.dtype) for each in (start, start + step))
    return first + _count(trace, length, model.dtype) * (second - first)


@makes(np.linspace)
def linspace(
    trace: GraphTrace,
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
) -> Any:
    if retstep or num < 0 or not all(isinstance(each, int | float | np.number) for each in (start, stop)):
        raise Unsupported("it has retstep=, a negative count, or ends that are arrays")
    working = np.linspace(start.__class__(0), stop.__class__(1), 2).dtype
    start, stop = (trace.call(np.array, each).astype(working) for each in (start, stop))
    steps = trace.call(max, trace.call(int, num) - bool(endpoint), 1)
    line = _count(trace, num, working) * ((stop - start) / steps) + start
    line = np.where(_count(trace, num) == steps, stop, line) if endpoint else line
    return line if dtype is None else (np.floor(line) if np.issubdtype(dtype, np.integer) else line).astype(dtype)


def _window(shape: Callable[[Any, Any], Any], trace: GraphTrace, M: Any) -> Any:
    """A window of length `M`. `shape` takes twice each point's distance from the middle, and the greatest of those."""
    if (length := trace.call(int, M)) < 2:
        return trace.call(np.ones, int(length == 1))
    return shape(_count(trace, length, float) * 2 - (length - 1), length - 1)


_WINDOWS: dict[object, Callable[[Any, Any], Any]] = {
    np.hanning: lambda k, last: 0.5 + 0.5 * np.cos(np.pi * k / last),
    np.hamming: lambda k, last: 0.54 + 0.46 * np.cos(np.pi * k / last),
    np.blackman: lambda k, last: 0.42 + 0.5 * np.cos(np.pi * k / last) + 0.08 * np.cos(2 * np.pi * k / last),
    np.bartlett: lambda k, last: 1 - abs(k) / last,
}
MAKERS |= {function: functools.partial(_window, shape) for function, shape in _WINDOWS.items()}


@makes(np.kaiser)
def kaiser(trace: GraphTrace, M: Any, beta: float) -> Any:
    return _window(lambda k, last: np.i0(beta * np.sqrt(1 - (k / last) ** 2)) / trace.call(np.i0, beta), trace, M)


def _diagonals(trace: GraphTrace, rows: Any, columns: Any) -> Any:
    return _count(trace, rows if columns is None else columns) - _count(trace, rows)[:, None]


@makes(np.eye)
def eye(trace: GraphTrace, N: Any, M: Any = None, k: Any = 0, dtype: DTypeLike = float) -> Any:
    return (_diagonals(trace, N, M) == k).astype(dtype)


@makes(np.identity)
def identity(trace: GraphTrace, n: Any, dtype: DTypeLike = float) -> Any:
    return eye(trace, n, dtype=dtype)


@makes(np.tri)
def tri(trace: GraphTrace, N: Any, M: Any = None, k: Any = 0, dtype: DTypeLike = float) -> Any:
    return (_diagonals(trace, N, M) <= k).astype(dtype)


@makes(np.indices)
def indices(trace: GraphTrace, dimensions: Any, dtype: DTypeLike = int, sparse: bool = False) -> Any:
    grids = np.meshgrid(*(_count(trace, length, dtype) for length in dimensions), indexing="ij", sparse=sparse)
    return grids if sparse else np.stack(grids)


@makes(np.fft.fftfreq)
def fftfreq(trace: GraphTrace, n: Any, d: Any = 1.0) -> Any:
    count = _count(trace, n)
    return np.where(count < (n + 1) // 2, count, count - n) * (1.0 / (n * d))


@makes(np.fft.rfftfreq)
def rfftfreq(trace: GraphTrace, n: Any, d: Any = 1.0) -> Any:
    return _count(trace, n // 2 + 1) * (1.0 / (n * d))


@makes(type(np.mgrid).__getitem__)
def grid(trace: GraphTrace, kind: Any, key: Any) -> Any:
    cuts = key if type(key) is tuple else (key,)
    if not all(type(cut) is slice for cut in cuts):
        raise Unsupported("an entry is not a slice")
    dtype = np.result_type(*(float if isinstance(n, float | complex) else int for n in leaves(cuts)))
    lines = [
        linspace(trace, cut.start or 0, cut.stop, int(abs(cut.step)))
        if type(cut.step) is complex
        else arange(trace, 0 if cut.start is None else cut.start, cut.stop, cut.step, dtype)
        for cut in cuts
    ]
    if key is not cuts:
        return lines[0]
    grids = np.meshgrid(*lines, indexing="ij", sparse=kind.sparse)
    return grids if kind.sparse else np.stack(grids)


@makes(np.matmul)
def product(trace: GraphTrace, a: Any, b: Any) -> Any:
    """A large matrix product. In a run, NumPy computes it between kernels."""
    left, right = (trace.read(as_array(trace, each)) for each in (a, b))
    dtype = np.matmul.resolve_dtypes((left.dtype, right.dtype, None))[-1]
    return trace.new(products.matmul(ir.cast(left, dtype), ir.cast(right, dtype), line=user_line()), scalar=True)


@makes(np.dot)
def dot(trace: GraphTrace, a: Any, b: Any) -> Any:
    if not np.ndim(a) or np.ndim(b) not in (1, 2):
        return _contracted(contractions.dot, trace, a, b)
    return product(trace, a, b).astype(np.result_type(as_array(trace, a), as_array(trace, b)), copy=False)


@makes(np.inner)
def inner(trace: GraphTrace, a: Any, b: Any) -> Any:
    return dot(trace, a, np.swapaxes(b, -1, -2) if np.ndim(a) and np.ndim(b) > 1 else b)


def _contracted(lowering: Callable[..., Any], trace: GraphTrace, *args: Any, **kwargs: Any) -> Any:
    """Lowers a product to a sum in a kernel, whatever its size.

    It is for those that NumPy does not hand to BLAS as one.
    """
    trace.contracts_all = True
    try:
        return lowering(trace, *args, **kwargs)
    finally:
        trace.contracts_all = False


MAKERS[np.einsum] = functools.partial(_contracted, contractions.einsum)


def _filtered(flips: bool, trace: GraphTrace, a: Any, v: Any, mode: str | None = None) -> Any:
    """`convolve` if it `flips`, or `correlate`, as a product with sliding windows.

    It serves filters with more taps than a stencil has, or than the signal.
    """
    signal, taps = (trace.call(np.asarray, each) for each in (a, v))
    mode = mode or ("full" if flips else "valid")
    if not all(isinstance(x, LazyArray) and x.ndim == 1 for x in (signal, taps)):
        raise Unsupported("an operand is not a vector")
    length, count = signal.shape[0], taps.shape[0]
    if mode not in ("full", "same", "valid") or is_named(count) or not 0 < count <= _LONGEST_FILTER or length == 0:
        raise Unsupported(f"the filter must have a fixed length of at most {_LONGEST_FILTER}")
    padded = np.pad(signal, count - 1)
    full = (sliding_window_view(padded, count) * (taps[::-1] if flips else taps.conj())).sum(
        -1, np.result_type(signal, taps)
    )
    shorter, longer = (count, length) if count <= length else (length, count)
    if mode == "same":
        start = (shorter - 1) // 2 if flips or count <= length else shorter // 2
        return full[start : start + longer].copy()
    return full if mode == "full" else full[shorter - 1 : longer].copy()


MAKERS |= {np.convolve: functools.partial(_filtered, True), np.correlate: functools.partial(_filtered, False)}
