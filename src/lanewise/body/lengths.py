"""How short an axis that varies may be for each operation.

The lowerings take its length to be 2 or more. For most of them, what they build is right for less too.
"""

import operator
from collections.abc import Callable, Sequence

import numpy as np

from lanewise.array.registry import Method, find

_ANY = """array asarray astype copy copyto count_nonzero cumprod cumsum dot einsum all any flip fliplr
    flipud fill inner matmul norm outer prod sum swapaxes transpose vdot vecdot where clip concatenate
    take expand_dims"""
_NOT_EMPTY = "amax amin argmax argmin max mean min ptp std var average"
_LEAST = dict.fromkeys(_ANY.split(), 0) | dict.fromkeys(_NOT_EMPTY.split(), 1)


def least_length(function: Callable[..., object], operands: Sequence[object]) -> int:
    """The least length for which the lowering is right. The loop checks each length that varies against it."""
    lowering, _ = find(function, ())
    name = function.name if isinstance(function, Method) else getattr(function, "__name__", "")
    if lowering is None or lowering.is_elementwise or function in (operator.getitem, operator.setitem, getattr):
        return 0
    if isinstance(ufunc := getattr(function, "__self__", None), np.ufunc):
        return 2 if name == "reduceat" else int(ufunc.identity is None and name == "reduce")
    if name == "norm" and len(operands) > 1:  # some are a maximum
        return 1
    return _LEAST.get(name, 2)
