"""Rewrites a call as an equivalent one: in the form that the rules for stages know, or that Dask knows."""

import inspect
import operator
from collections.abc import Callable

import dask.array as da
import numpy as np

from lanewise import ops
from lanewise.array.registry import Method
from lanewise.capture.ownership import package_of
from lanewise.interop.dask.stage import Step
from lanewise.ir import dtypes

_METHODS = "all any argmax argmin clip cumprod cumsum max mean min prod round std sum var"
_FUNCTIONS: dict[Method, Callable[..., object]] = {Method(name): getattr(np, name) for name in _METHODS.split()}
_IN_PLACE: dict[object, np.ufunc] = {
    operator.iadd: np.add, operator.isub: np.subtract, operator.imul: np.multiply, operator.itruediv: np.divide,
    operator.ifloordiv: np.floor_divide, operator.imod: np.remainder, operator.ipow: np.power,
    operator.imatmul: np.matmul, operator.iand: np.bitwise_and, operator.ior: np.bitwise_or,
    operator.ixor: np.bitwise_xor, operator.ilshift: np.left_shift, operator.irshift: np.right_shift,
}  # fmt: skip


def with_out(call: Step) -> Step:
    """A write to an ndarray, such as `x += y` or `np.add(x, y, x)`, with its target as `out=`."""
    function, args, kwargs = call
    if function in _IN_PLACE:
        return Step(_IN_PLACE[function], args, {"out": args[0]})
    if isinstance(function, np.ufunc) and len(args) > function.nin:
        return Step(function, args[: function.nin], kwargs | {"out": args[function.nin :]})
    return call


def for_stage(call: Step) -> Step:
    """The call with a method as NumPy's function, and SciPy's function as our operator."""
    function, args, kwargs = call
    if function == Method("astype") and len(args) == 2 and kwargs.keys() <= {"copy"}:
        return Step(np.astype, args, {})
    if isinstance(function, Method):
        return _as_function(function, args, kwargs) if function in _FUNCTIONS else call
    is_scipys = inspect.isfunction(function) and package_of(function) == "scipy"
    ours = ops.lookup(function.__name__) if is_scipys else None
    if ours is not None and len(args) <= 2 and kwargs.keys() <= {"axis", "keepdims"}:
        return Step(ours, args, kwargs if len(args) == 2 else {"axis": None} | kwargs)
    return call


def _as_function(method: Method, args: tuple[object, ...], kwargs: dict[str, object]) -> Step:
    """A method of Dask's as NumPy's function.

    Dask orders the parameters in its own way, and some only say how to work across chunks.
    """
    bound = inspect.signature(getattr(da.Array, method.name)).bind(*args, **kwargs)
    options = {name: value for name, value in bound.arguments.items() if name not in ("split_every", "method")}
    x = options.pop("self")
    if method.name == "clip":
        return Step(np.clip, (x, options.get("min"), options.get("max")), {})
    if options.get("out") is None:
        options.pop("out", None)
    return Step(_FUNCTIONS[method], (x,), options)


def for_numpy(call: Step) -> Step:
    """A method of a converted array as NumPy's function, since it has NumPy's parameters and not Dask's."""
    method, args, kwargs = call
    if not isinstance(method, Method) or method not in _FUNCTIONS or method.name == "clip":
        return call
    options = inspect.signature(function := _FUNCTIONS[method]).bind(*args, **kwargs).arguments
    return Step(function, (options.pop("a"),), {name: value for name, value in options.items() if value is not None})


def for_dask(operator: ops.Operator[...], /, *args: object, **kwargs: object) -> object:
    """Does the work of an operator with NumPy's functions, which hand it to Dask."""
    (x, *others), options, _ = operator.bind(args, kwargs)
    reference = operator.reference
    assert reference is not None
    if operator.takes_sequence:
        return reference([x, *others], **options)
    options |= {name: each for name, each in zip(operator.operand_names[1:], others, strict=True) if each is not None}
    if operator is ops.take and options.get("axis") is None:  # Dask would take along the first axis
        return reference(np.ravel(x), **options | {"axis": 0})
    if operator.kind is ops.Kind.REDUCTION and dtypes.is_half(x.dtype) and options.get("dtype") is None:
        result = reference(x.astype(np.float32), **options)
        return result.astype(x.dtype) if result.dtype == np.float32 else result
    return reference(x, **options)
