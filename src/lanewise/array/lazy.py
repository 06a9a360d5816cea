"""The array that a traced function sees. It passes for an ndarray, and sends all that is done to it to its trace."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.array.flags import Flags
from lanewise.array.flat import Flat
from lanewise.array.layout import Layout, are_alike, dummy, layout_of
from lanewise.array.registry import Method
from lanewise.ir import Array, DType
from lanewise.runtime._native import Exporter, take_over

if TYPE_CHECKING:
    from lanewise.array.storage import Storage
    from lanewise.array.tracer import Trace
    from lanewise.ops import Operator


def _unary(function: Any) -> Callable[[LazyArray], Any]:
    return lambda self: self._trace.call(function, self)


def _binary(function: Any) -> Callable[[LazyArray, Any], Any]:
    return lambda self, other: self._trace.call(function, self, other)


def _arithmetic(name: str) -> tuple[Callable[[LazyArray, Any], Any], ...]:
    """The operator, its reflection, and its in-place form."""
    function = getattr(operator, f"__{name}__")

    def in_place(self: LazyArray, other: Any) -> Any:
        return self._trace.call(function if type(self) is LazyScalar else getattr(operator, f"i{name}"), self, other)

    return _binary(function), lambda self, other: self._trace.call(function, other, self), in_place


def _on_value(function: Any) -> Callable[..., Any]:
    """For what turns the values into something else, and keeps no hold on them."""
    return lambda self, *args, **kwargs: function(self._peek(), *args, **kwargs)


def _from_geometry(name: str) -> property:
    """An attribute that needs no values. Setting it changes this array's geometry in place."""

    def assign(self: LazyArray, value: Any) -> None:
        probe = self.dummy()
        setattr(probe, name, value)
        if self._real is not None:
            self._trace.cannot_repeat(f"the {name} of an array is set")
            setattr(self._real, name, value)
        self._layout = layout_of(probe, self._layout.offset)

    return property(operator.attrgetter(f"_layout.{name}"), assign)


class LazyArray(Exporter):
    """A view of a storage. It is no subclass of ndarray, whose placeholder data C code would read with no warning."""

    __slots__ = ("__weakref__", "_base", "_layout", "_real", "_storage", "_trace")
    __hash__: Any = None

    def __init__(
        self, trace: Trace, storage: Storage, layout: Layout, base: LazyArray | None = None, real: Array | None = None
    ) -> None:
        self._trace = trace
        self._storage = storage
        self._layout = layout
        self._base = base
        self._real = real

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    def dummy(self) -> Array:
        """An array of zeros with this one's shape, strides and dtype."""
        return dummy(self._layout)

    def with_layout(self, layout: Layout) -> LazyArray:
        """Another view of the same storage."""
        return LazyArray(self._trace, self._storage, layout, self if self._base is None else self._base)

    def real_array(self) -> Array:
        """The array in real memory, brought up to date. `Trace.peek` and `Trace.hand_over` also keep the books."""
        storage, memory, is_final = self._storage, self._trace.memory, not self._trace.is_recording
        if storage.pending is not None:
            memory.evaluate([storage])
        if (real := self._real) is None:
            owner = storage.owner if self._base is None else None
            is_whole = owner is not None and are_alike(self._layout, storage.frame)
            real = owner if owner is not None and is_whole else storage.window(self._layout)
            if owner is not None and not is_whole and owner.base is None:
                take_over(real)
        real = memory.visible(real, is_final)
        if is_final or ((storage.is_exposed or not storage.is_constant) and not memory.is_remote):
            self._real = real
        return real

    def real_value(self) -> Any:
        """What NumPy would have in this one's place."""
        return self.real_array()

    def _peek(self) -> Any:
        self._trace.peek(self)
        return self.real_value()

    # NumPy's protocols

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        return self._trace.call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **kwargs)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        return self._trace.call_from_numpy(self, function, args, kwargs)

    def __lanewise_operator__(self, operator: Operator[...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._trace.call(operator, *args, **kwargs)

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        is_copy = copy or type(self) is LazyScalar or (dtype is not None and dtype != self.dtype)
        real = self._trace.peek(self) if is_copy else self._trace.hand_over(self)
        if self.ndim and self._storage.is_derived:
            self._trace.note_fallback("conversion to ndarray", "code that is not traced asked for the data")
        return np.array(real, dtype, copy=True if type(self) is LazyScalar else copy)

    # Geometry

    shape = _from_geometry("shape")
    dtype = _from_geometry("dtype")
    strides = _from_geometry("strides")
    nbytes = property(lambda self: self.size * self.itemsize)
    itemsize = property(lambda self: self.dtype.itemsize)
    ndim = property(lambda self: len(self._layout.shape))
    device = "cpu"
    __array_priority__ = 0.0
    __array_namespace__ = np.zeros(()).__array_namespace__

    @property
    def size(self) -> Any:
        return self._checked("size", self._layout.size)

    @property
    def flags(self) -> Flags:
        return Flags(self)

    @property
    def base(self) -> Any:
        root = self if self._base is None else self._base
        root._note_unguarded("base")
        if root._storage.is_given and root._real is not None and root._real.base is not None:
            return self._trace.hand_over(root).base
        return self._base

    def _note_unguarded(self, name: str) -> None:
        if self._storage.is_given:
            self._trace.cannot_repeat(f"the function asks for `{name}`, which may differ from call to call")

    def setflags(self, write: bool | None = None, align: bool | None = None, uic: bool | None = None) -> None:
        if write is None:
            return
        if self._real is not None or (write and not self._layout.writeable):
            self._trace.peek(self).setflags(write=write)
        self._layout = self._layout._replace(writeable=bool(write))

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        length: int = self.shape[0]
        return length

    def __iter__(self) -> Iterator[Any]:
        if not self.ndim or not (self._trace.is_recording or self._trace.overseer):
            rows: Iterator[Any] = iter(self.real_value())
            return rows
        return map(self.__getitem__, range(len(self)))

    # Operations

    def __getitem__(self, index: Any) -> Any:
        if self._real is not None and not self._trace.is_recording and self._trace.overseer is None:
            return self._real[index]  # as fast as can be, since a loop over elements ends up here
        return self._trace.call(operator.getitem, self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        if self._real is not None and not self._trace.is_recording:
            self._real[index] = value
        else:
            self._trace.call(operator.setitem, self, index, value)

    def __delitem__(self, index: Any) -> None:
        raise ValueError("cannot delete array elements")

    def __contains__(self, value: Any) -> bool:
        return bool(np.any(self == value))

    def __copy__(self) -> Any:
        return self.copy(order="K")

    def __deepcopy__(self, memo: object) -> Any:
        return self.copy(order="K")

    def __divmod__(self, other: Any) -> Any:
        return np.divmod(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return np.divmod(other, self)

    __add__, __radd__, __iadd__ = _arithmetic("add")
    __sub__, __rsub__, __isub__ = _arithmetic("sub")
    __mul__, __rmul__, __imul__ = _arithmetic("mul")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floordiv")
    __mod__, __rmod__, __imod__ = _arithmetic("mod")
    __pow__, __rpow__, __ipow__ = _arithmetic("pow")
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic("matmul")
    __and__, __rand__, __iand__ = _arithmetic("and")
    __or__, __ror__, __ior__ = _arithmetic("or")
    __xor__, __rxor__, __ixor__ = _arithmetic("xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("lshift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("rshift")
    __lt__, __le__, __gt__, __ge__ = map(_binary, (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__, __ne__ = map(_binary, (operator.eq, operator.ne))
    __neg__, __pos__, __abs__, __invert__ = map(_unary, (operator.neg, operator.pos, operator.abs, operator.invert))

    T = property(lambda self: self.transpose())
    mT = property(lambda self: self._trace.call(getattr, self, "mT"))
    real = property(lambda self: self._trace.call(getattr, self, "real"), lambda self, x: self._set("real", x))
    imag = property(lambda self: self._trace.call(getattr, self, "imag"), lambda self, x: self._set("imag", x))
    flat = property(lambda self: Flat(self), lambda self, x: self._set("flat", x))

    def _set(self, name: str, value: Any) -> None:
        self._trace.call(setattr, self, name, value)

    # Values

    def __bool__(self) -> bool:
        return self._trace.decide(self)

    __int__, __float__, __complex__ = map(_on_value, (int, float, complex))
    __index__, __repr__, __str__, __format__ = map(_on_value, (operator.index, repr, str, format))
    item, tolist, tobytes = (_on_value(Method(name)) for name in ("item", "tolist", "tobytes"))
    tofile, dump, dumps = (_on_value(Method(name)) for name in ("tofile", "dump", "dumps"))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._peek().copy("K").__reduce_ex__(protocol)

    def __getattr__(self, name: str) -> Any:
        """The rest of an ndarray's methods, and its ways to the raw memory."""
        if name in _RAW_ACCESS or (name == "__array_interface__" and self.ndim and self.dtype.kind in "biufc"):
            return self._checked(name, getattr(self._peek() if type(self) is LazyScalar else self.__array__(), name))
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(f"'numpy.{self.__class__.__name__}' object has no attribute '{name}'")
        if not callable(getattr(self.__class__, name)):
            return getattr(self._peek(), name)
        return self._checked(name, lambda *args, **kwargs: self._trace.call(Method(name), self, *args, **kwargs))

    def _checked(self, name: str, value: Any) -> Any:
        return value if (overseer := self._trace.overseer) is None else overseer.checked(self, name, value)


_RAW_ACCESS = frozenset({"ctypes", "data", "__dlpack__", "__dlpack_device__", "__array_wrap__"})


class LazyScalar(LazyArray):
    """Stands for a NumPy scalar, which is immutable and has no views."""

    __slots__ = ()
    __hash__, __round__ = map(_on_value, (hash, round))
    base = None
    flags = property(lambda self: self.dummy()[()].flags)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        kind: type = self._layout.dtype.type
        return kind

    def real_value(self) -> Any:
        return self.real_array()[()]

    def __setitem__(self, index: Any, value: Any) -> None:
        raise TypeError(f"'numpy.{self.__class__.__name__}' object does not support item assignment")

    def __getattribute__(self, name: str) -> Any:
        """Code tells scalars from arrays with `hasattr`."""
        if name in ("__len__", "__iter__"):
            raise AttributeError(name)
        return object.__getattribute__(self, name)

    __len__ = __iter__ = __contains__ = None  # type: ignore[assignment]
    __floor__, __ceil__, __trunc__ = (_on_value(getattr(math, name)) for name in ("floor", "ceil", "trunc"))
