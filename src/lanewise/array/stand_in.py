"""What a traced function has in place of a real value. Whatever Python does to one goes to the trace."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from lanewise.array.layout import Layout, dense
from lanewise.array.registry import Unsupported
from lanewise.ir import Array, DType, Node
from lanewise.ir.guarded import Guarded
from lanewise.ops.promotion import Varying
from lanewise.tape import Operand, Register, Tape

UNSTEADY = "the length of an operand depends on data"


class Tracer(Protocol):
    """What stand-ins ask of their trace. `tracer.py` says what each does."""

    tape: Tape
    is_busy: bool
    hashes_unguarded: bool
    inner: Any
    iterate: Callable[[object], Iterator[object]]

    def call(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> Any: ...
    def call_from_numpy(
        self, array: object, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
    ) -> object: ...
    def fall_back(
        self, function: Callable[..., object], args: tuple[object, ...], reason: str | None, is_steady: bool = False
    ) -> Any: ...
    def decide(self, value: StandIn) -> bool: ...
    def known(self, value: object) -> Any: ...
    def peek(self, array: Any) -> Array: ...
    def parameter(self, symbol: Symbol, dtype: DType) -> Node: ...
    def satisfies(self, symbol: Symbol, test: Callable[..., bool], *args: object) -> bool: ...


def _unary(function: Any) -> Callable[[StandIn], Any]:
    return lambda self: self._trace.call(function, self)


def _binary(function: Callable[..., object]) -> Callable[[StandIn, object], Any]:
    return lambda self, other: self._trace.call(function, self, other)


def _arithmetic(name: str) -> tuple[Callable[[StandIn, object], Any], ...]:
    """The operator and its reflection."""
    function = getattr(operator, f"__{name}__")
    return _binary(function), lambda self, other: self._trace.call(function, other, self)


def on_value(function: Any) -> Callable[..., Any]:
    """A special method that Python requires to give a real number or string. That result is guarded."""
    return lambda self, *args: self._trace.known(self._trace.call(function, self, *args))


class StandIn:
    """The base of all stand-ins, which sends Python's operators and NumPy's ufuncs to the trace."""

    __slots__ = ("_trace",)
    _trace: Tracer

    def __bool__(self) -> bool:
        return self._trace.decide(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: object, **kwargs: object) -> object:
        return self._trace.call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **kwargs)

    def __lanewise_operator__(
        self, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
    ) -> object:
        return self._trace.call(function, *args, **kwargs)

    def __getitem__(self, index: object) -> Any:
        return self._trace.call(operator.getitem, self, index)

    def __setitem__(self, index: object, value: object) -> None:
        self._trace.call(operator.setitem, self, index, value)

    __add__, __radd__ = _arithmetic("add")
    __sub__, __rsub__ = _arithmetic("sub")
    __mul__, __rmul__ = _arithmetic("mul")
    __truediv__, __rtruediv__ = _arithmetic("truediv")
    __floordiv__, __rfloordiv__ = _arithmetic("floordiv")
    __mod__, __rmod__ = _arithmetic("mod")
    __pow__, __rpow__ = _arithmetic("pow")
    __matmul__, __rmatmul__ = _arithmetic("matmul")
    __and__, __rand__ = _arithmetic("and")
    __or__, __ror__ = _arithmetic("or")
    __xor__, __rxor__ = _arithmetic("xor")
    __lshift__, __rlshift__ = _arithmetic("lshift")
    __rshift__, __rrshift__ = _arithmetic("rshift")
    __lt__, __le__, __gt__, __ge__ = map(_binary, (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__, __ne__ = map(_binary, (operator.eq, operator.ne))
    __neg__, __pos__, __abs__, __invert__ = map(_unary, (operator.neg, operator.pos, operator.abs, operator.invert))
    __int__, __float__, __complex__, __index__ = map(on_value, (int, float, complex, operator.index))
    __repr__, __str__, __format__ = map(on_value, (repr, str, format))


class Held(StandIn):
    """A value that lies in a register. Only its type is known."""

    __slots__ = ("_from_data", "_is_derived", "_kind", "_register")
    __hash__ = on_value(hash)

    def __init__(
        self, trace: Tracer, register: Operand, kind: type, from_data: bool = False, is_derived: bool = False
    ) -> None:
        self._trace, self._register, self._kind, self._is_derived = trace, register, kind, is_derived
        self._from_data = from_data
        """Whether it was computed from an array, or by code that we do not see."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._kind

    def __iter__(self) -> Iterator[object]:
        return self._trace.iterate(self)


class Terms(NamedTuple):
    """How an integer was computed from others."""

    function: Callable[..., object]
    operands: tuple[object, ...]
    length: int
    """The number of operations in the whole expression."""


class Symbol(Held, Varying):
    """A number or a string that changes from call to call, or an array whose shape does.

    Python or NumPy computes with it, in a step of the tape, so it keeps its meaning. In a kernel, a number is a
    parameter.
    """

    __slots__ = ("_nodes", "_size", "_terms")
    __divmod__ = _binary(divmod)
    _register: Register

    def __init__(
        self, trace: Tracer, register: Register, kind: type, from_data: bool, is_derived: bool = False
    ) -> None:
        super().__init__(trace, register, kind, from_data, is_derived)
        self._nodes: dict[DType, Node] = {}
        self._size: Any = None
        """For an integer: the named size that it is, once it has been used as one."""
        self._terms: Terms | None = None

    @classmethod
    def of_size(cls, trace: Tracer, size: Guarded) -> Symbol:
        """The symbol for a named size. It gets its register when a step first needs it."""
        symbol = cls(trace, cast(Register, None), int, False)
        symbol._size = size
        del symbol._register
        return symbol

    def __eq__(self, other: object) -> Any:
        """Compares as a container does, to which a NaN equals the very same object.

        The program's own `==` does not come here.
        """
        trace, are_equal = self._trace, super().__eq__(other)
        is_pair = other is not self and other.__class__ is self._kind and type(other) in (Symbol, self._kind)
        if (
            not is_pair
            or not issubclass(self._kind, float | complex | np.inexact)
            or trace.is_busy
            or type(self._register) is not Register
        ):
            return are_equal
        return bool(are_equal) or trace.tape.ask(operator.is_, self._register, getattr(other, "_register", other))

    def __hash__(self) -> int:
        trace = self._trace
        return hash(self._register.value) if trace.hashes_unguarded else int(trace.known(trace.call(hash, self)))

    @property
    def is_array(self) -> bool:
        return issubclass(self._kind, np.ndarray)

    def __array_function__(
        self, function: Callable[..., object], types: object, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> object:
        return self._trace.call_from_numpy(self, function, args, kwargs)

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        return np.array(self.value(), dtype)

    def __getattr__(self, name: str) -> Any:
        if name == "_register":
            self._register = self._size.guards.register_of(self._size)
            return self._register
        if name.startswith("_") or not hasattr(self._kind, name):
            raise AttributeError(name)
        is_fixed = name in ("dtype", "shape", "ndim", "size") and issubclass(self._kind, np.number)
        return getattr(self._kind(0) if is_fixed else self.value(), name)

    @property
    def _layout(self) -> Layout:
        if self.is_array:
            raise Unsupported(UNSTEADY)
        return dense((), np.dtype(self._kind))

    def value(self) -> Any:
        return self._trace.known(self)

    def node(self, dtype: DType) -> Node:
        node: Node = self._nodes[dtype] if dtype in self._nodes else self._trace.parameter(self, dtype)
        return node if self._trace.inner is None else self._trace.inner.code.as_operand(node)

    def satisfies(self, test: Callable[..., bool], *args: object) -> bool:
        return self._trace.satisfies(self, test, *args)

    def exceeds_int64(self) -> bool:
        """Whether it is a Python integer of which NumPy would make an array of another dtype. The answer is guarded."""
        return self._kind is int and self._size is None and not self.fits(np.dtype(np.int64))


def type_of(value: object) -> type:
    """`type(value)`, and for a symbol or a named size that of its number."""
    return (
        value._kind if type(value) is Symbol and not value.is_array else int if type(value) is Guarded else type(value)
    )


class Private:
    """An object of ours that stands for one of Python's, such as a closure. Other code gets the real thing."""

    __slots__ = ()

    def recipe(self) -> tuple[object, ...]:
        """A function and its arguments, which make the real thing."""
        raise NotImplementedError

    def aftermath(self, real: object) -> tuple[object, ...]:
        """A call that completes the real thing, and whose arguments may lead back to it."""
        return ()
