"""A tensor of a graph that is being defined. It takes Python's operators, NumPy's ufuncs and the `lw.` functions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from lanewise import ops
from lanewise.graph.indexing import indexed
from lanewise.graph.matmul import matmul
from lanewise.graph.named_size import exposed
from lanewise.graph.scope import Scope
from lanewise.ir import DType, Node, Shape, Size, sizes
from lanewise.ops.promotion import as_node

if TYPE_CHECKING:
    from lanewise.graph.recorder import Recorder

Method = Callable[..., "Value"]


def _method(operator: ops.Operator[...]) -> Method:
    def method(self: Value, *args: Any, **kwargs: Any) -> Value:
        return self._as_in_numpy(operator, (self, *args), kwargs)

    method.__doc__ = operator.__doc__
    return method


def _both_ways(operator: ops.Operator[...]) -> tuple[Method, Method]:
    return _method(operator), lambda self, other: self.__lanewise_operator__(operator, (other, self), {})


def _product(scope: Scope, operands: list[Any]) -> Node:
    return matmul(as_node("matmul", operands[0]), as_node("matmul", operands[1]))


class Value:
    """Never changed once made: `x += 1` names a new value."""

    def __init__(self, recorder: Recorder, key: Hashable, node: Node) -> None:
        self.recorder = recorder
        self.key = key
        self.node = node

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    @property
    def shape(self) -> Shape:
        """A size that is not an integer takes `+ - * // %`, and serves in shapes, slices and arithmetic."""
        return tuple(map(exposed, self.recorder.observe(self)))

    @property
    def ndim(self) -> int:
        return self.node.ndim

    @property
    def size(self) -> Size:
        return sizes.product(self.shape)

    @property
    def T(self) -> Value:
        return self.transpose()

    def __lanewise_operator__(
        self, operator: ops.Operator[...], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Value:
        operands, options, out = operator.bind(args, kwargs)
        if out is not None:
            raise TypeError(f"{operator.name}: a graph's values take no out=; give it to Runtime.run")
        return self.recorder.apply(operator, operands, options)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **kwargs: Any) -> Value:
        if ufunc is np.matmul and method == "__call__" and not kwargs:
            return self.recorder.define(_product, operands)
        return self._for_numpy(ufunc, method, operands, kwargs)

    def __array_function__(
        self, function: Callable[..., Any], types: object, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Value:
        return self._for_numpy(function, "__call__", args, kwargs)

    def _for_numpy(self, function: Any, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Value:
        operator = ops.lookup(function) or ops.lookup(function.__name__)
        if operator is None or method != "__call__":
            name = function.__name__ if method == "__call__" else f"{function.__name__}.{method}"
            raise TypeError(f"a graph has no operator for {name}; use the lw. functions, or lw.jit")
        return self._as_in_numpy(operator, args, kwargs)

    def _as_in_numpy(self, operator: ops.Operator[...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Value:
        if operator.kind is ops.Kind.REDUCTION and len(args) > 2:  # where NumPy has dtype or out, we have keepdims
            raise TypeError(f"{operator.name}: give the arguments after the axis by keyword")
        return self.__lanewise_operator__(operator, args, kwargs)

    def __getitem__(self, key: Any) -> Value:
        items = key if isinstance(key, tuple) else (key,)
        return self.recorder.define(lambda scope, given: indexed(scope, given[0], given[1:]), (self, *items))

    def __len__(self) -> int:
        shape = self.shape
        if not shape or not isinstance(shape[0], int):
            raise TypeError(f"a value of shape {shape} has no fixed length")
        return shape[0]

    def __iter__(self) -> Iterator[Value]:
        return (self[position] for position in range(len(self)))

    def ravel(self) -> Value:
        return self.reshape(-1)

    def reshape(self, *shape: Any) -> Value:
        """A size may be a name."""
        is_packed = len(shape) == 1 and isinstance(shape[0], tuple | list)
        return self.__lanewise_operator__(ops.reshape, (self, shape[0] if is_packed else shape), {})

    def transpose(self, *axes: Any) -> Value:
        order = axes[0] if len(axes) == 1 and isinstance(axes[0], tuple | list) else axes
        return self.__lanewise_operator__(ops.permute_dims, (self, tuple(order or reversed(range(self.ndim)))), {})

    def __matmul__(self, other: Any) -> Value:
        return self.__array_ufunc__(np.matmul, "__call__", self, other)

    def __rmatmul__(self, other: Any) -> Value:
        return self.__array_ufunc__(np.matmul, "__call__", other, self)

    def _has_no_data(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a graph's value has no data until the graph runs; for a choice, use lw.where")

    def __repr__(self) -> str:
        return f"<Value {self.dtype}{list(self.node.shape)}>"

    __array__ = __bool__ = __float__ = __int__ = _has_no_data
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
    __lt__, __gt__ = _method(ops.less), _method(ops.greater)
    __le__, __ge__ = _method(ops.less_equal), _method(ops.greater_equal)
    __eq__, __ne__ = _method(ops.equal), _method(ops.not_equal)  # type: ignore[assignment]
    __hash__ = object.__hash__
    __neg__, __pos__ = _method(ops.negative), _method(ops.positive)
    __round__ = _method(ops.round)
    __abs__, __invert__ = _method(ops.abs), _method(ops.bitwise_invert)

    astype, clip, round = _method(ops.astype), _method(ops.clip), _method(ops.round)
    flatten, squeeze = _method(ops.flatten), _method(ops.squeeze)
    sum, mean, prod = _method(ops.sum), _method(ops.mean), _method(ops.prod)
    max, min, any, all = _method(ops.max), _method(ops.min), _method(ops.any), _method(ops.all)
    argmax, argmin, var, std = _method(ops.argmax), _method(ops.argmin), _method(ops.var), _method(ops.std)
