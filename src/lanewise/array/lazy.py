"""The array that a traced function sees. It passes for an ndarray, and sends all that is done to it to its trace."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.array.flags import Flags
from lanewise.array.flat import Flat
from lanewise.array.layout import Layout
from lanewise.array.registry import Method, Unsupported
from lanewise.array.stand_in import StandIn, Tracer, on_value
from lanewise.array.storage import Storage
from lanewise.ir import Array, DType
from lanewise.tape import Register


def _in_place(name: str) -> Callable[[LazyArray, object], object]:
    function, plain = getattr(operator, f"i{name}"), getattr(operator, f"__{name}__")
    return lambda self, other: self._trace.call(plain if type(self) is LazyScalar else function, self, other)


class LazyArray(StandIn):
    """A view of a storage. It is no subclass of ndarray, whose placeholder data C code would read with no warning."""

    __slots__ = ("__weakref__", "_base", "_era", "_layout", "_real", "_storage")
    __hash__: Any = None

    def __init__(self, trace: Tracer, storage: Storage, layout: Layout, base: LazyArray | None = None) -> None:
        self._trace = trace
        self._storage = storage
        self._layout = layout
        self._base = base
        self._real: Register | None = None
        """The very array that it stands for, once there is one."""
        self._era = 0
        """How many calls of unknown code had been made when that array's geometry was last guarded."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._storage.kind

    def with_layout(self, layout: Layout) -> LazyArray:
        """Another view of the same storage."""
        return LazyArray(self._trace, self._storage, layout, self if self._base is None else self._base)

    def relayout(self, layout: Layout, function: Callable[..., object], *args: object) -> None:
        """Takes this layout in place. `function(array, *args)` does the same to a real array."""
        if self._real is not None:
            self._trace.tape.call(function, self._real, *args, commits=True)
        self._layout = layout

    def reshape_in_place(self, shape: object) -> None:
        """Sets `shape`, as NumPy's own code does to arrays that it has just made."""
        view = self.reshape(shape, copy=False)
        if self._real is not None or type(view) is not LazyArray:
            raise Unsupported("it changes the shape of an array in place")
        self._layout = view._layout

    def settled(self) -> StandIn:
        """What stands for this array once its elements must lie side by side. A selection packs itself here."""
        return self

    # NumPy's protocols

    def __array_function__(
        self, function: Callable[..., object], types: object, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> object:
        return self._trace.call_from_numpy(self, function, args, kwargs)

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        return np.array(self._trace.peek(self), dtype)

    # Geometry

    shape = property(operator.attrgetter("_layout.shape"), lambda self, shape: self.reshape_in_place(shape))
    dtype = property(operator.attrgetter("_layout.dtype"))
    strides = property(operator.attrgetter("_layout.strides"))
    size = property(operator.attrgetter("_layout.size"))
    nbytes = property(lambda self: self.size * self.itemsize)
    itemsize = property(lambda self: self.dtype.itemsize)
    ndim = property(lambda self: len(self._layout.shape))
    device = "cpu"
    __array_priority__ = 0.0
    __array_namespace__ = np.zeros(()).__array_namespace__

    @property
    def flags(self) -> Flags:
        return Flags(self)

    @property
    def base(self) -> Any:
        root = self if self._base is None else self._base
        return self._base if root._real is None else self._trace.fall_back(getattr, (self, "base"), None)

    def setflags(self, write: bool | None = None, align: bool | None = None, uic: bool | None = None) -> None:
        if write is None:
            return
        if write and not self._layout.writeable and self._base is not None:  # NumPy knows whether the base allows it
            self._trace.fall_back(len, (self,), None)
        self.relayout(self._layout._replace(writeable=bool(write)), Method("setflags"), bool(write))

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, itertools.takewhile(lambda k: k < self.shape[0], itertools.count()))

    # Operations

    def __delitem__(self, index: object) -> None:
        raise ValueError("cannot delete array elements")

    def __contains__(self, value: object) -> bool:
        return bool(np.any(self == value))

    def __copy__(self) -> object:
        return self.copy(order="K")

    def __deepcopy__(self, memo: object) -> object:
        return self.copy(order="K")

    def __divmod__(self, other: object) -> object:
        return self._trace.call(np.divmod, self, other)

    def __rdivmod__(self, other: object) -> object:
        return self._trace.call(np.divmod, other, self)

    __iadd__, __isub__, __imul__, __itruediv__ = map(_in_place, ("add", "sub", "mul", "truediv"))
    __ifloordiv__, __imod__, __ipow__, __imatmul__ = map(_in_place, ("floordiv", "mod", "pow", "matmul"))
    __iand__, __ior__, __ixor__, __ilshift__, __irshift__ = map(_in_place, ("and", "or", "xor", "lshift", "rshift"))

    T = property(lambda self: self.transpose())
    mT = property(lambda self: self._trace.call(getattr, self, "mT"))
    real = property(lambda self: self._trace.call(getattr, self, "real"), lambda self, x: self._set("real", x))
    imag = property(lambda self: self._trace.call(getattr, self, "imag"), lambda self, x: self._set("imag", x))
    flat = property(lambda self: Flat(self), lambda self, x: self._set("flat", x))

    def _set(self, name: str, value: object) -> None:
        self._trace.call(setattr, self, name, value)

    def __getattr__(self, name: str) -> Any:
        """The rest of an ndarray's methods."""
        if name.startswith("_") or not callable(getattr(self.__class__, name, None)):
            raise AttributeError(f"'numpy.{self.__class__.__name__}' object has no attribute '{name}'")
        return functools.partial(self._trace.call, Method(name), self)


class LazyScalar(LazyArray):
    """Stands for a NumPy scalar, which is immutable and has no views."""

    __slots__ = ()
    __hash__, __round__ = map(on_value, (hash, round))
    base = None
    flags = property(lambda self: np.zeros((), self.dtype)[()].flags)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        kind: type = self._layout.dtype.type
        return kind

    def __setitem__(self, index: object, value: object) -> None:
        raise TypeError(f"'numpy.{self.__class__.__name__}' object does not support item assignment")

    def __getattribute__(self, name: str) -> Any:
        """Hides `__len__` and `__iter__`, since code tells scalars from arrays with `hasattr`."""
        if name in ("__len__", "__iter__"):
            raise AttributeError(name)
        return object.__getattribute__(self, name)

    __len__ = __iter__ = __contains__ = None  # type: ignore[assignment]
    __floor__, __ceil__, __trunc__ = map(on_value, (math.floor, math.ceil, math.trunc))
