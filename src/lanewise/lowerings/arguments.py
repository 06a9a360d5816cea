"""What the lowerings share: looking into arguments, and asking NumPy about a call on tiny arrays."""

from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ir
from lanewise.array.layout import Order, geometry, is_contiguous, miniature, stride_order
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import as_plain, holds_lazy, leaves, mapped
from lanewise.array.placement import supported
from lanewise.array.registry import Unsupported
from lanewise.array.selection import is_open
from lanewise.array.stand_in import Symbol, type_of
from lanewise.array.storage import Access
from lanewise.array.tracer import Trace
from lanewise.ir import Array, DType, Node, dtypes
from lanewise.ir.dtypes import BOOL

Result: TypeAlias = Array | LazyArray
Out: TypeAlias = Array | tuple[Array | None, ...] | EllipsisType | None
"""What a ufunc takes as `out=`."""
Axes: TypeAlias = int | tuple[int, ...] | list[int] | None
ShapeLike: TypeAlias = int | Sequence[int]
OrderName: TypeAlias = Literal["K", "A", "C", "F"] | None
Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "same_value", "unsafe"]

ABSENT: Any = np._NoValue
"""The default that NumPy's own functions pass on for an option that was not given."""
_TWINS = {
    type(twin): (twin, twin.num < usual.num)
    for twin in map(np.dtype, np.typecodes["AllInteger"] + np.typecodes["AllFloat"])
    for usual in dtypes.ALL
    if twin == usual and twin.type is not usual.type
}
"""The classes of dtypes that equal one of ours but have another scalar class: each dtype, and whether NumPy prefers it.

They are `longlong` on Linux and `intc` on Windows, and `longdouble` where it is no wider than `float64`.
"""
_PREFERRED_TWINS = frozenset(twin for twin, is_preferred in _TWINS.values() if is_preferred)


def require_cpu(device: object) -> None:
    if device not in (None, "cpu"):
        raise Unsupported("the device is not the CPU")


def has_nothing_to_fuse(trace: Trace, array: object) -> bool:
    """Whether the array is the caller's, so that a kernel saves no pass over it, and NumPy may have the work.

    The answer goes by whose the memory is and not by what is pending, so that earlier calls cannot change it.
    """
    is_callers = type(array) is LazyArray and array._storage.access is Access.SHARED
    return is_callers and trace.may_decline and trace.memory.follower is None


def is_integer(value: object) -> bool:
    """Whether the value is an integer of Python's or NumPy's, or a symbol for one."""
    return type_of(value) is int or issubclass(type_of(value), np.integer)


def copy_mode(copy: bool | np._CopyMode | None) -> bool | None:
    """The argument `copy=` as always (True), never (False) or if needed (None)."""
    if not isinstance(copy, np._CopyMode):
        return copy
    return None if copy is np._CopyMode.IF_NEEDED else bool(copy)


def where_mask(trace: Trace, where: ArrayLike) -> Node:
    """The node for the argument `where=`."""
    mask = trace.read(where)
    if mask.dtype != BOOL:
        raise Unsupported(f"where= is of {mask.dtype}")
    return mask


def require_lazy(*values: object) -> None:
    """Declines a call on plain data alone. NumPy does that while tracing, and it costs a replay nothing."""
    if not holds_lazy(values):
        raise Unsupported("only its options are lazy")


def require_real(*arrays: Result) -> None:
    if any(array.dtype.kind == "c" for array in arrays):
        raise Unsupported("Lanewise has no kernel for it on complex numbers")


def known(trace: Trace, value: object, role: str) -> Any:
    """An argument that Python has to read, with real arrays in place of lazy constants. Data is declined."""
    if any(isinstance(x, LazyArray) and (is_open(x) or not x._storage.is_constant) for x in leaves(value)):
        raise Unsupported(f"{role} depends on data")
    return mapped(lambda x: trace.peek(x).copy() if isinstance(x, LazyArray) else x, value)


def as_array(trace: Trace, value: Any) -> Array:
    """`np.asarray(value)`, lazy or plain, of a type that kernels handle."""
    if not isinstance(value, LazyArray):
        value = trace.lazy(value) if type(value) is Symbol else trace.assembled(value)
        value = value if isinstance(value, LazyArray) else as_plain(value)
    supported(value.dtype)
    return cast("Array", value)  # a lazy array passes for one


def packed_array(trace: Trace, value: Any) -> Array:
    """As `as_array`, for a lowering that needs the length of a selection."""
    if isinstance(value, LazyArray) and value.settled() is not value:
        raise Unsupported("a mask selects few elements")
    return as_array(trace, value)


def along(array: Array, axis: int | None) -> tuple[Array, int]:
    """The array and the axis to work along, for the functions that flatten their operand when given no axis."""
    array = array.ravel() if axis is None or array.ndim == 0 else array
    return array, np.lib.array_utils.normalize_axis_index(0 if axis is None else axis, array.ndim)


def deliver(
    trace: Trace, name: str, node: Node, out: Array | None, order: Order = None, dtype: DType | None = None
) -> Result:
    """As `Trace.deliver`, but it declines an `out=` of another type or shape, for which rules differ."""
    if out is not None and (getattr(out, "dtype", None) != node.dtype or out.shape != node.shape):
        raise Unsupported("out= differs from the result in type or shape")
    result: Result = trace.deliver(name, node, out, order, dtype=dtype)
    return result


def owning(view: Any) -> Result:
    """A view of all of a temporary array, as the new array that NumPy would give."""
    if view._storage.memory is None:
        view._storage.layout = view._layout
    return LazyArray(view._trace, view._storage, view._layout)


def native(dtype: DType) -> DType:
    """The dtype in native byte order. Unlike `supported`, it keeps `longlong`."""
    return np.dtype(dtype.type)


def may_be_twin(node: Node, *operands: object) -> bool:
    """Whether NumPy must be asked for the result's type, since it may be a twin of the node's, such as `longlong`."""
    kinds = (type(x if isinstance(x, np.dtype) else getattr(x, "dtype", None)) for x in operands)
    return node.dtype in _PREFERRED_TWINS or not _TWINS.keys().isdisjoint(kinds)


def promoted(node: Node, *operands: object) -> DType | None:
    """The operands' common type, if the result has that and the node's dtype cannot say so. Otherwise None."""
    if not may_be_twin(node, *operands):
        return None
    dtype: DType = np.result_type(*(getattr(x, "dtype", None) or type_of(x)() for x in operands if x is not None))
    return dtype if dtype == node.dtype else None


def tiny(array: object) -> Array:
    """Zeros with the array's dtype, order and contiguity, and at most two elements along each axis."""
    small = miniature(layout := geometry(array))
    order: Any = next((order for order in "CF" if is_contiguous(layout, order)), None)
    return small if order is None else np.zeros_like(small, order=order)


def ask(function: Callable[..., object], *args: object, **kwargs: object) -> Any:
    """NumPy's result for tiny arguments. If NumPy refuses them, the call is declined, so it raises for real ones."""
    try:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)
    except (TypeError, ValueError, OverflowError, IndexError) as error:
        raise Unsupported(str(error)) from error


def require_fit(number: object, dtype: DType) -> None:
    """Declines a changing Python integer that does not fit the dtype, which NumPy wraps or refuses, by its release."""
    if type(number) is Symbol and number.__class__ is int and dtype.kind in "iu":
        if not number.fits(dtype):
            raise Unsupported(f"an integer does not fit {dtype}")
        number.node(native(dtype))  # in a loop, this is what adds the check


def order_in(array: Array) -> Order:
    return stride_order(array.shape, array.strides)


def as_element(trace: Trace, number: object, dtype: DType) -> Node:
    """The node for a scalar, converted as an assignment converts it, with errors of range."""
    if type(number) is Symbol and (number.__class__, dtype.kind) in ((float, "f"), (float, "c"), (complex, "c")):
        return number.node(dtype)
    is_fixed = not isinstance(number, Symbol | LazyArray)
    if dtype.kind in "fc" and trace.is_active(number):
        return ir.cast(trace.read(number), dtype)
    if trace.only_collects and not is_fixed:
        symbol: Symbol = trace.call(int if dtype.kind in "iu" else complex if dtype.kind == "c" else float, number)
        return symbol.node(dtype) if type(symbol) is Symbol else as_element(trace, symbol, dtype)
    return trace.read(_element(number, dtype) if is_fixed else trace.fall_back(_element, (number, dtype), None))


def _element(number: Any, dtype: DType) -> object:
    cell = np.empty((), dtype)
    cell[()] = number
    return cell[()]
