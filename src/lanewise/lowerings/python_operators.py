"""Lowers Python's operators on arrays and NumPy scalars, such as `+` and `*=`, to their ufuncs."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise import ops
from lanewise.array.lazy import LazyScalar
from lanewise.array.registry import LOWERINGS, Unsupported, lowers
from lanewise.array.stand_in import Symbol, type_of
from lanewise.array.tracer import Trace
from lanewise.ir.dtypes import BOOL, COMPLEX128
from lanewise.lowerings.ufuncs import call
from lanewise.math.complex_power import plain_product

_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "floordiv": np.floor_divide,
    "mod": np.remainder, "pow": np.power, "matmul": np.matmul, "and": np.bitwise_and, "or": np.bitwise_or,
    "xor": np.bitwise_xor, "lshift": np.left_shift, "rshift": np.right_shift,
    "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal, "eq": np.equal, "ne": np.not_equal,
    "neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert,
}  # fmt: skip


def _on_complex_scalars(trace: Trace, function: Callable[..., object], first: object, last: object) -> object:
    """The result for the complex scalars whose operators do not give what the ufunc does. Otherwise None."""
    are_scalars = all(isinstance(x, int | float | complex | np.number) for x in (first, last))
    if not are_scalars or not any(isinstance(x, complex | np.complexfloating) for x in (first, last)):
        return None
    if first.__class__ is complex and last.__class__ is np.float64:  # to Python it is a float like any other
        return trace.call(function, first, trace.call(float, last))
    is_special = ops.pow.depends_on if function is operator.pow else None
    if is_special and type(last) is Symbol and last.satisfies(is_special, COMPLEX128):
        last = last.value()
    is_square = function is operator.pow and type(last) is int and last == 2
    if function is not operator.mul and not is_square:
        return None
    node = ops.multiply.build(trace.operand(first), trace.operand(first if is_square else last))
    return trace.new(plain_product(*node.args), scalar=True)


def _python_operator(function: Callable[..., object], ufunc: np.ufunc, is_in_place: bool) -> Callable[..., object]:
    def lowering(trace: Trace, *operands: object) -> object:
        first, last = operands[0], operands[-1]
        options: dict[str, Any] = {"out": (first,)} if is_in_place else {}
        if LazyScalar in (type(first), type(last)) and not {list, tuple}.isdisjoint(map(type, operands)):
            raise Unsupported("a scalar meets a Python sequence")
        if len(operands) == 2 and (result := _on_complex_scalars(trace, function, first, last)) is not None:
            return result
        if ufunc is np.power and type_of(last) is int and getattr(first, "dtype", None) == BOOL:
            last = trace.known(last)
        if ufunc is np.power and type(last) is int and last == 2 and type(first) is not LazyScalar:
            return call(trace, np.square, first, **options)
        if ufunc in LOWERINGS:
            return trace.lower(LOWERINGS[ufunc], operands, options)
        return call(trace, ufunc, *operands, **options)

    return lowering


for _name, _ufunc in _UFUNCS.items():
    for _prefix in ("", "i"):
        if _function := getattr(operator, f"__{_prefix}{_name}__", None):
            lowers(_function, elementwise=_ufunc.signature is None)(_python_operator(_function, _ufunc, bool(_prefix)))
