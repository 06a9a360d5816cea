"""Runs an operator on plain arrays: as a jitted function of one operation, which is always compiled."""

import functools
from typing import Any

import numpy as np

from lanewise.ir import Precision
from lanewise.jitted.adapters import adapter_for
from lanewise.jitted.jit import Jitted, Stopped
from lanewise.jitted.labels import check_aligned
from lanewise.ops import Kind, Operator

_READY = (np.ndarray, np.memmap, bool, int, float, complex, type(None))


class EagerOperator(Jitted[..., Any]):
    """An operator such as `lw.gelu` under `jit`. It ignores `np.errstate`, since NumPy could not run it instead."""

    def __init__(self, operator: Operator[...], precision: Precision = "accurate", strict: bool = True) -> None:
        super().__init__(operator, precision, strict)
        self._operator, self._ignores_errors = operator, True

    def _trace(self, stopped: Stopped | None, /, *args: object, **kwargs: object) -> object:
        if stopped is None and adapter_for(args, kwargs) is None:
            operands, options, out = self._operator.bind(args, kwargs)
            if not all(type(operand) in _READY or isinstance(operand, np.generic) for operand in operands):
                return self._on_other_types(operands, options if out is None else {**options, "out": out})
        with np.errstate(all="ignore"):
            return super()._trace(stopped, *args, **kwargs)

    def _on_other_types(self, operands: tuple[object, ...], options: dict[str, object]) -> object:
        """Converts lists and other libraries' arrays. A mask is kept, or else refused: to ignore it would be wrong."""
        operator = self._operator
        check_aligned(operator, operands, options.get("axis"))
        masks = [np.ma.getmaskarray(x) for x in operands if isinstance(x, np.ndarray) and hasattr(x, "mask")]
        if masks and (operator.kind is not Kind.ELEMENTWISE or "out" in options):
            raise TypeError(f"{operator.name} cannot keep the mask of a masked array; use its `filled` method first")
        arrays = [x if type(x) in _READY else np.asarray(x) for x in operands]
        if operator.takes_sequence:
            return self(arrays, **options)
        named = {name: array for name, array in zip(operator.operand_names, arrays, strict=True) if array is not None}
        result = self(**named, **options)
        if not masks:
            return result
        return np.ma.masked_array(result, functools.reduce(np.logical_or, masks, np.zeros(result.shape, bool)))


@functools.cache
def _eager(operator: Operator[...]) -> EagerOperator:
    return EagerOperator(operator)


def run_at_once(operator: Operator[...], args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    return _eager(operator)(*args, **kwargs)


Operator.run_at_once = staticmethod(run_at_once)
