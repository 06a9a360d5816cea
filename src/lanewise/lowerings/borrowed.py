"""Functions that NumPy writes in Python, in terms of others. Their own code is run on the lazy arrays.

That gives the installed version's checks, types, layouts and order of arithmetic. The code gets globals in which
`asarray`, `empty` and the like go to the trace, since NumPy's protocols do not reach those.
"""

import builtins
import functools
import importlib
import inspect
import operator
from collections.abc import Callable, Iterator, Sequence, Sized
from types import FunctionType, ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lanewise.array.lazy import LazyArray
from lanewise.array.operands import holds_lazy, leaves
from lanewise.array.placement import RAW, supported
from lanewise.array.registry import LOWERINGS, Numbers, Unsupported, lowers
from lanewise.array.selection import is_open
from lanewise.array.stand_in import Symbol, type_of
from lanewise.array.tracer import Trace
from lanewise.array.views import PYTHON_VIEWS, SPLITS
from lanewise.ir import DType
from lanewise.ir.guarded import Guarded, as_integer
from lanewise.lowerings.arguments import require_lazy
from lanewise.ops.shapes import broadcast_shapes

_Functions: TypeAlias = tuple[Callable[..., object], ...]

# fmt: off
QUERIES: _Functions = (
    np.shape, np.ndim, np.size, np.isscalar, np.iterable, np.iscomplexobj, np.isrealobj, np.common_type, np.real,
    np.imag, np.iscomplex, np.real_if_close,
)
COPIES: _Functions = (
    np.copy, np.astype, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack, np.block, np.resize,
    np.fft.fftshift, np.fft.ifftshift, np.take_along_axis, np.put_along_axis, np.tril, np.triu, np.select,
    np.meshgrid, np.nan_to_num, np.require, type(np.r_).__getitem__, np.delete, np.insert, np.diag, np.diagflat,
)
ARITHMETIC: _Functions = (
    np.diff, np.gradient, np.unwrap, np.outer, np.kron, np.cross, np.tensordot, np.polyval,
    np.polynomial.polynomial.polyval, np.polynomial.chebyshev.chebval, np.polynomial.legendre.legval,
    np.angle, np.fix, np.isreal, np.isposinf, np.isneginf, np.allclose, np.array_equal,
    np.linalg.cross, np.linalg.outer, np.linalg.matmul, np.linalg.vecdot, np.array_equiv, np.ediff1d, np.vander,
)
REDUCTIONS: _Functions = (
    np.ptp, np.average, np.trapezoid, np.cumulative_sum, np.cumulative_prod, np.nansum, np.nanprod, np.nancumsum,
    np.nancumprod, np.nanargmax, np.nanargmin, np.linalg.norm, np.linalg.vector_norm, np.linalg.matrix_norm,
)
# fmt: on


def run(function: Callable[..., object], *args: object, **kwargs: object) -> Any:
    """Runs NumPy's source of the function."""
    return _copy(inspect.unwrap(function))(*args, **kwargs)


def lower(function: Callable[..., object], trace: Trace, *args: object, **kwargs: object) -> Any:
    """The lowering of each function that is listed above."""
    values = list(leaves((args, kwargs)))
    require_lazy(values)
    if trace.may_decline and _follows_data(trace, function, [*args, *kwargs.values()]):
        raise Unsupported("the places to cut at depend on data")
    for value in values:
        if isinstance(value, LazyArray):
            if function not in QUERIES + PYTHON_VIEWS:
                supported(value.dtype)
        elif hasattr(type(value), "__array__") and not (
            type(value) in (np.ndarray, Symbol, Guarded) or isinstance(value, np.generic)
        ):
            raise Unsupported(f"{type(value).__name__} has a meaning of its own")
    return run(function, *args, **kwargs)


def _follows_data(trace: Trace, function: object, args: Sequence[object]) -> bool:
    """Whether NumPy's code would need the very numbers that data decide, so that each call took a trace."""
    if function in SPLITS:
        places = args[1] if len(args) > 1 else None
        return (
            isinstance(places, LazyArray) and places.ndim > 0 and (is_open(places) or not places._storage.is_constant)
        )
    has_such_lengths = bool(trace.sizes.of_data) or any(map(is_open, args))
    return function in (np.delete, np.insert) and slice in map(type, args) and has_such_lengths


for _function in QUERIES + PYTHON_VIEWS + COPIES + ARITHMETIC + REDUCTIONS:
    _numbers = Numbers.SIZES if _function in (*PYTHON_VIEWS, np.resize, np.tril, np.triu) else Numbers.VALUES
    lowers(_function, numbers=_numbers)(functools.update_wrapper(functools.partial(lower, _function), _function))


@lowers(np.isclose)
def isclose(trace: Trace, a: ArrayLike, b: ArrayLike, *args: object, **kwargs: object) -> object:
    """NumPy's code calls `float` on an integer, which would need the very number."""
    return lower(np.isclose, trace, a, trace.call(float, b) if type_of(b) is int else b, *args, **kwargs)


class _Globals(dict[str, object]):
    """The names of one of NumPy's modules, as borrowed code sees them."""

    def __init__(self, module: ModuleType) -> None:
        super().__init__(__name__=module.__name__, __builtins__=builtins, type=type_of, len=_length)
        self._module = module

    def __missing__(self, name: str) -> object:
        return self.setdefault(name, _adapted(vars(self._module)[name]))


class _Module:
    """A module, as borrowed code sees it."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> object:
        return vars(self).setdefault(name, _adapted(getattr(self._module, name)))


@functools.cache
def _copy(function: FunctionType) -> FunctionType:
    """The function with globals that lead to the trace."""
    names = _Globals(importlib.import_module(function.__globals__["__name__"]))
    copy = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _length(value: Sized) -> object:
    return value.shape[0] if isinstance(value, LazyArray) and value.ndim else len(value)


def _adapted(value: object) -> object:
    """What borrowed code gets in place of one of its globals, or of a module's attribute."""
    if isinstance(value, ModuleType):
        return _Module(value) if value.__name__.partition(".")[0] in ("numpy", "operator") else value
    if value is operator.index:
        return as_integer
    if value is np.tri:
        return functools.partial(_traced, value)
    if value is np.broadcast:
        return _Broadcast
    if isinstance(value, type) and value.__name__ == "_array_converter":
        return functools.partial(_Converter, value)
    if isinstance(value, np.ufunc) and value.__name__ == "_unwrap":
        return _decline
    if isinstance(value, np.ufunc):
        return TracedUfunc(value)
    if value is inspect.unwrap(np.concatenate):  # `block` goes round the dispatcher
        value = np.concatenate
    if callable(value) and value in LOWERINGS and getattr(value, "__module__", None) != "_operator":
        return functools.partial(_traced, value)
    is_helper = isinstance(value, FunctionType) and value.__name__.startswith("_")
    return _copy(value) if is_helper else value


def _decline(*args: object, **kwargs: object) -> None:
    """Stands for a compiled loop. On this error NumPy goes on to the same loop in Python."""
    raise TypeError


def _traced(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    trace = Trace.current()
    if trace is None:
        return function(*args, **kwargs)
    result = trace.call(function, *args, **kwargs)
    is_new = type(result) is np.ndarray and result.base is None and all(result is not x for x in leaves((args, kwargs)))
    # Lazy values may be written into it. A plain array would take them out of turn, and no replay could follow.
    return trace.constant(result) if is_new and result.dtype in RAW else result


class TracedUfunc:
    """A ufunc that tells the trace of `out=...`, which NumPy leaves out when it calls `__array_ufunc__`."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    def __call__(self, /, *args: Any, **kwargs: object) -> object:
        if kwargs.get("out") is ... and holds_lazy(args):
            return _traced(self._function, *args, **kwargs)
        if (
            self._function is np.multiply
            and not kwargs
            and {*map(type, args)} == {tuple}
            and Guarded in map(type, leaves(args))
        ):
            return tuple(map(operator.mul, *args))  # two shapes, as in `kron`
        return self._function(*args, **kwargs)

    def __getattr__(self, name: str) -> object:
        value = getattr(self._function, name)
        return TracedUfunc(value) if name in ("reduce", "outer") else value


class _Converter(list[Any]):
    """NumPy's helper for array subclasses, of which borrowed code is given none."""

    def __init__(self, real: type, *operands: ArrayLike) -> None:
        super().__init__(x if type_of(x) in (int, float, complex) else _traced(np.asarray, x) for x in operands)
        self._real = real

    def as_arrays(self, subok: bool = True) -> list[object]:
        return list(self) if holds_lazy(list(self)) else [np.asarray(x) for x in self]

    def result_type(self, ensure_inexact: bool = False) -> DType:
        models = [type_of(x)() if type_of(x) in (int, float, complex) else np.empty(0, x.dtype) for x in self]
        dtype: DType = self._real(*models).result_type(ensure_inexact=ensure_inexact)
        return dtype

    def wrap(self, result: object, to_scalar: bool = False) -> object:
        return result


class _Broadcast:
    """`np.broadcast`, but its shape needs no values."""

    def __init__(self, *operands: ArrayLike) -> None:
        self._operands = operands
        self.shape = broadcast_shapes("broadcast", [np.shape(x) for x in operands])
        self.ndim = len(self.shape)

    def __iter__(self) -> Iterator[object]:
        return np.broadcast(*self._operands)
