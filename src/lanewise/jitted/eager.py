"""Runs an operator on plain arrays: as a jitted function of one operation, which is always compiled."""

import functools
from typing import Any

import numpy as np

from lanewise.jitted.adapters import adapter_for
from lanewise.jitted.call import TracedCall
from lanewise.jitted.jit import Jitted
from lanewise.jitted.labels import check_aligned
from lanewise.jitted.survey import Survey
from lanewise.ops import Kind, Operator
from lanewise.runtime._native import errors_are_quiet

_READY = (np.ndarray, np.memmap, bool, int, float, type(None))


class EagerOperator(Jitted):
    _function: Operator[...]

    def _call_traced(self, /, *args: Any, **kwargs: Any) -> Any:
        if not errors_are_quiet():
            with np.errstate(all="ignore"):
                return self(*args, **kwargs)
        if adapter := adapter_for(args, kwargs):
            return adapter.call(self, self._subject, args, kwargs)
        operands, options, out = self._function.bind(args, kwargs)
        if not all(type(operand) in _READY or isinstance(operand, np.generic) for operand in operands):
            return self._on_other_types(operands, options if out is None else {**options, "out": out})
        call = TracedCall(self._subject, Survey([*args, *kwargs.values()], frozenset()))
        result = call.run(args, kwargs)
        self._learn(call, 0)
        return result

    def _on_other_types(self, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """For lists, and arrays of other types. A mask is kept, or else refused: ignoring it would be wrong."""
        operator = self._function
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
    return EagerOperator(operator, strict=True)


def run_at_once(operator: Operator[...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _eager(operator)(*args, **kwargs)


Operator.run_at_once = staticmethod(run_at_once)
