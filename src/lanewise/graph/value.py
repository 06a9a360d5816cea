"""A tensor of a graph that is being defined.

Python's operators and the `lw.` functions build its operators. Indexing, methods and NumPy's functions are traced.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise import ops
from lanewise.array.operands import leaves
from lanewise.array.registry import Method, name_of
from lanewise.capture.call import Subject
from lanewise.graph.far_bounds import getitem
from lanewise.graph.named_size import exposed
from lanewise.graph.refusal import Refusal
from lanewise.ir import Array, DType, Node, Shape, Size, sizes
from lanewise.ir.dtypes import BOOL
from lanewise.jitted.adapters import Function
from lanewise.report import Report

if TYPE_CHECKING:
    from lanewise.graph.recorder import Recorder

_TAKING_A_SHAPE = (np.reshape, np.broadcast_to, Method("reshape"))


def _operator(chosen: ops.Operator[...]) -> Callable[..., Value]:
    return lambda self, *others: self.__lanewise_operator__(chosen, (self, *others), {})


def _both_ways(chosen: ops.Operator[...]) -> tuple[Callable[..., Value], ...]:
    return _operator(chosen), lambda self, other: self.__lanewise_operator__(chosen, (other, self), {})


class Value:
    """An array of a graph that is being defined. It has a dtype and a shape, but no data.

    `x += 1` names a new value. Only a jitted function that writes to its argument changes one.
    """

    def __init__(self, recorder: Recorder, key: Hashable, node: Node) -> None:
        self.recorder = recorder
        self.key = key
        self.node = node
        """Its node in the lowering that checked it when it was defined."""
        self.memories = {object()}
        """Tokens for the memory that it would have in NumPy. Values that might be views of each other share one."""
        self.writes_seen = len(recorder.writes)
        """How many of the recorder's writes came before its present contents."""

    def fault_in(self, recorder: Recorder) -> Exception | None:
        """The error that says why that graph cannot use this value, or None if it can."""
        if self.recorder is not recorder:
            return ValueError(f"{self} belongs to another graph")
        if (line := recorder.write_to(self, self.writes_seen)) is not None:
            return Refusal(
                f"{line}: a jitted function wrote to another view of {self} here, which a graph's value cannot see; "
                "pass the whole and slice it inside, or pass a copy"
            )
        return None

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    @property
    def shape(self) -> Shape:
        """The sizes. A named one takes `+ - * // %`, and serves in shapes, slices and arithmetic."""
        return tuple(map(exposed, self.recorder.observe(self)))

    @property
    def ndim(self) -> int:
        return self.node.ndim

    @property
    def size(self) -> Size:
        return sizes.product(self.shape)

    @property
    def fixed_ones(self) -> tuple[int, ...]:
        """The axes that `squeeze` drops. A named size stays, even in a run where it is 1."""
        return tuple(axis for axis, size in enumerate(self.node.shape) if size == 1)

    def __lanewise_operator__(self, chosen: ops.Operator[...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Value:
        operands, options, out = chosen.bind(args, kwargs)
        if out is not None:
            raise TypeError(f"{chosen.name}: a graph's values take no out=; give it to Runtime.run")
        return self.recorder.apply(chosen, operands, options)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **kwargs: Any) -> Any:
        if method == "__call__" and not kwargs and isinstance(chosen := ops.lookup(ufunc), ops.Elementwise):
            return self.__lanewise_operator__(chosen, operands, {})  # as for `array + value`, which comes here
        return self._traced(ufunc if method == "__call__" else getattr(ufunc, method), *operands, **kwargs)

    def __array_function__(
        self, function: Callable[..., Any], types: object, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        return self._traced(function, *args, **kwargs)

    def _traced(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if function is np.shape or function is np.ndim:
            return getattr(self, function.__name__)
        if kwargs.get("out") is not None:
            raise TypeError(f"{name_of(function)}: a graph's values take no out=; give it to Runtime.run")
        if function in (np.squeeze, Method("squeeze")) and len(args) == 1 and kwargs.get("axis") is None:
            kwargs = {"axis": self.fixed_ones}
        if function in _TAKING_A_SHAPE:
            end = len(args) if type(function) is Method else 2
            args = (args[0], *map(_with_sizes, args[1:end]), *args[end:])
            kwargs = {name: _with_sizes(each) if name == "shape" else each for name, each in kwargs.items()}
        subject = Subject(function, name_of(function), "accurate", True, False, frozenset())
        return self.recorder.call(subject, args, kwargs, is_users=False)

    def __getattr__(self, name: str) -> Any:
        """The methods of an ndarray, which are traced."""
        if name.startswith("_") or not callable(getattr(np.ndarray, name, None)):
            raise AttributeError(f"a graph's value has no attribute {name!r}")
        if name in ("item", "tolist") and self.recorder.has_data(self):
            return getattr(self.recorder.data_of(self), name)
        return functools.partial(self._traced, Method(name), self)

    def __getitem__(self, key: Any) -> Any:
        if any(isinstance(each, Value) and each.dtype == BOOL for each in leaves(key)):
            raise IndexError("the length of what a mask selects depends on data; use lw.where, or a jitted function")
        return self._traced(getitem, self, key)

    def __len__(self) -> int:
        shape = self.shape
        if not shape or not isinstance(shape[0], int):
            raise TypeError(f"a value of shape {shape} has no fixed length")
        return shape[0]

    def __iter__(self) -> Iterator[Value]:
        return (self[position] for position in range(len(self)))

    def __matmul__(self, other: Any) -> Any:
        return self._traced(np.matmul, self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return self._traced(np.matmul, other, self)

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        return np.array(self.recorder.data_of(self), dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self.recorder.data_of(self))

    def __float__(self) -> float:
        return float(self.recorder.data_of(self).item())

    def __int__(self) -> int:
        return int(self.recorder.data_of(self).item())

    def __repr__(self) -> str:
        return f"<Value {self.dtype}{list(self.node.shape)}>"

    T = property(lambda self: self.transpose())
    real, imag = property(np.real), property(np.imag)
    mT = property(np.matrix_transpose)
    __add__, __radd__ = _both_ways(ops.add)
    __sub__, __rsub__ = _both_ways(ops.subtract)
    __mul__, __rmul__ = _both_ways(ops.multiply)
    __truediv__, __rtruediv__ = _both_ways(ops.divide)
    __floordiv__, __rfloordiv__ = _both_ways(ops.floor_divide)
    __mod__, __rmod__ = _both_ways(ops.remainder)
    __pow__, __rpow__ = _both_ways(ops.pow)
    __and__, __rand__ = _both_ways(ops.bitwise_and)
    __or__, __ror__ = _both_ways(ops.bitwise_or)
    __xor__, __rxor__ = _both_ways(ops.bitwise_xor)
    __lshift__, __rlshift__ = _both_ways(ops.bitwise_left_shift)
    __rshift__, __rrshift__ = _both_ways(ops.bitwise_right_shift)
    __lt__, __gt__, __le__, __ge__ = map(_operator, (ops.less, ops.greater, ops.less_equal, ops.greater_equal))
    __eq__, __ne__ = map(_operator, (ops.equal, ops.not_equal))  # type: ignore[assignment]
    __neg__, __pos__, __abs__, __invert__ = map(_operator, (ops.negative, ops.positive, ops.abs, ops.bitwise_invert))
    __round__ = _operator(ops.round)
    __hash__ = object.__hash__


def _with_sizes(shape: Any) -> Any:
    """The shape, with a named size in place of each string."""
    if type(shape) in (tuple, list):
        return tuple(map(_with_sizes, shape))
    return sizes.named(shape) if isinstance(shape, str) else shape


class OnGraph:
    """The adapter for a jitted function that is called on values."""

    def takes(self, value: object) -> bool:
        return isinstance(value, Value)

    def call(self, jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        value = next(each for each in leaves((args, kwargs)) if isinstance(each, Value))
        return value.recorder.call(subject, args, kwargs, is_users=True)

    def explain(self, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> Report:
        raise TypeError(f"{subject.name}: a graph's values have no data to explain a call on; use Runtime.explain")
