"""Lowers the methods of arrays that make views, copies and conversions. The others are NumPy's functions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lanewise import ir
from lanewise.array.layout import common_order, order_of
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.placement import supported
from lanewise.array.registry import Method, Numbers, Unsupported, lowers
from lanewise.array.tracer import Trace
from lanewise.lowerings.arguments import Casting, OrderName, Result, copy_mode, owning


def _view_method(method: Method) -> Callable[..., object]:
    def lowering(trace: Trace, array: LazyArray, *args: object, **kwargs: object) -> Result:
        return _like(array, trace.view(array, method, *args, **kwargs))

    return lowering


for _name in ("transpose", "swapaxes", "squeeze", "diagonal", "view", "getfield", "to_device"):
    lowers(Method(_name), numbers=Numbers.SIZES if _name == "diagonal" else Numbers.VALUES)(_view_method(Method(_name)))


def _like(array: LazyArray, result: LazyArray) -> LazyArray:
    """The result as a scalar if `array` is one: a scalar's methods give a scalar where an array's give a 0-d array."""
    scalar: LazyArray = result[()] if type(array) is LazyScalar and not result.ndim else result
    return scalar


@lowers(getattr)
def attribute(trace: Trace, array: LazyArray, name: str) -> Result:
    if name not in ("real", "imag", "mT"):
        raise Unsupported("Lanewise has no kernel for it")
    if name != "mT" and type(array) is LazyScalar and array.dtype.kind == "c":
        return trace.new((ir.real if name == "real" else ir.imag)(trace.read(array)), scalar=True)
    if name == "mT" or array.dtype.kind == "c":
        return _like(array, trace.view(array, getattr, name))
    if name == "real":
        return array
    zeros = ir.broadcast_to(ir.constant(0, supported(array.dtype)), array.shape)
    result = trace.new(zeros, order_of(array, "A"), dtype=array.dtype)
    result.setflags(write=False)
    return _like(array, result)


@lowers(setattr, numbers=Numbers.ALL)
def set_attribute(trace: Trace, array: LazyArray, name: str, value: object) -> None:
    if type(array) is LazyScalar or not (name == "real" or (name == "imag" and array.dtype.kind == "c")):
        raise Unsupported("Lanewise has no kernel for it")
    if array.dtype.kind in "iu" and not isinstance(value, np.ndarray):
        raise Unsupported("NumPy wraps or refuses a number that does not fit, by its release")
    getattr(array, name)[...] = trace.call(np.asarray, value)


@lowers(Method("copy"), elementwise=True)
def copy(trace: Trace, array: LazyArray, order: str | None = "C") -> LazyArray:
    return trace.new(trace.read(array), order_of(array, order or "C"), type(array) is LazyScalar, array.dtype)


@lowers(Method("astype"), elementwise=True)
def astype(
    trace: Trace,
    array: LazyArray,
    dtype: DTypeLike,
    order: str | None = "K",
    casting: Casting = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> LazyArray:
    dtype = np.dtype(dtype)
    if casting != "unsafe" and (casting == "same_value" or not np.can_cast(array.dtype, dtype, casting)):
        raise Unsupported(f"casting={casting!r} is NumPy's to check")
    if isinstance(copy, np._CopyMode):
        raise Unsupported("copy= is not a truth value")
    if not copy and dtype == array.dtype and _is_laid_out(array, order):
        return array
    trace.check_cast(array.dtype, dtype)
    node = ir.cast(trace.read(array), supported(dtype))
    return trace.new(node, order_of(array, order), type(array) is LazyScalar, dtype)


def _is_laid_out(array: LazyArray, order: str | None) -> bool:
    return order in ("K", None) or bool(array.flags[{"A": "FORC"}.get(str(order).upper(), str(order).upper())])


@lowers(Method("reshape"), numbers=Numbers.SIZES)
def reshape(
    trace: Trace, array: LazyArray, *shape: object, order: OrderName = "C", copy: bool | np._CopyMode | None = None
) -> object:
    copy = copy_mode(copy)
    if not copy:
        try:
            return _like(array, trace.view(array, Method("reshape"), *shape, order=order, copy=False))
        except ValueError:
            if copy is not None:
                raise
    order = "F" if order == "F" or (order == "A" and array.flags.fnc) else "C" if order in ("A", None) else order
    copied = trace.new(trace.read(array), order_of(array, order), dtype=array.dtype)
    return trace.view(copied, Method("reshape"), *shape, order=order, copy=False)


@lowers(Method("ravel"))
def ravel(trace: Trace, array: LazyArray, order: str | None = "C") -> Result:
    ordered = _in_order(trace, array, order)
    return ordered.reshape(-1) if ordered.flags.c_contiguous else flatten(trace, ordered)


@lowers(Method("flatten"))
def flatten(trace: Trace, array: LazyArray, order: str | None = "C") -> Result:
    return owning(trace.new(trace.read(_in_order(trace, array, order)), dtype=array.dtype).reshape(-1))


def _in_order(trace: Trace, array: LazyArray, order: str | None) -> LazyArray:
    """The transpose whose C order is this order."""
    axes = common_order(array) if order == "K" else order_of(array, order or "C")
    return array if axes is None else trace.view(array, Method("transpose"), axes)


@lowers(Method("fill"), elementwise=True)
def fill(trace: Trace, array: LazyArray, value: ArrayLike) -> None:
    if type(array) is LazyScalar or np.ndim(value):
        raise Unsupported("Lanewise has no kernel for it with these arguments")
    array[...] = value


@lowers(Method("conj"), Method("conjugate"), elementwise=True)
def conjugate(trace: Trace, array: LazyArray) -> object:
    return trace.call(np.conjugate, array) if supported(array.dtype).kind == "c" else array


@lowers(Method("clip"), elementwise=True)
def clip(
    trace: Trace,
    array: LazyArray,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    out: Any = None,
    **options: Any,
) -> object:
    return np.clip(array, min, max, out=out, **options)
