"""Element-wise functions that are not ufuncs: each element is chosen, limited or rounded."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ir, ops
from lanewise.array import partial
from lanewise.array.layout import common_order
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves
from lanewise.array.placement import supported
from lanewise.array.registry import Numbers, Unsupported, lowers
from lanewise.array.stand_in import Held, Symbol, type_of
from lanewise.array.tracer import Trace
from lanewise.ir import Array, DType
from lanewise.ir.dtypes import BFLOAT16
from lanewise.lowerings import borrowed
from lanewise.lowerings.arguments import (
    ABSENT,
    Casting,
    Result,
    as_array,
    as_element,
    ask,
    deliver,
    native,
    order_in,
    promoted,
    require_fit,
    require_lazy,
    tiny,
    where_mask,
)
from lanewise.ops.shapes import stretch


def _operand(trace: Trace, value: object) -> Any:
    """The operand as an array, but a number stays as it is, since the types of Python's numbers are weak."""
    return value if value is None or type_of(value) in np.ScalarType else as_array(trace, value)


@lowers(np.where, elementwise=True)
def where(trace: Trace, condition: ArrayLike, *choices: object) -> object:
    require_lazy(condition, choices)
    if not choices:
        return np.nonzero(as_array(trace, condition))
    if len(choices) != 2:
        raise Unsupported("it needs two choices")
    operands = [_operand(trace, x) for x in (condition, *choices)]
    node = ops.where.build(*map(trace.operand, operands))
    return trace.new(node, common_order(*operands), dtype=promoted(node, *operands[1:]))


@lowers(np.clip, elementwise=True)
def clip(
    trace: Trace,
    a: ArrayLike,
    a_min: ArrayLike | None = ABSENT,
    a_max: ArrayLike | None = ABSENT,
    out: Array | None = None,
    *,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
) -> object:
    if a_min is not ABSENT or a_max is not ABSENT:
        if a_min is ABSENT or a_max is ABSENT or min is not None or max is not None:
            raise Unsupported("the bounds are incomplete, or given twice")
        min, max = a_min, a_max
    require_lazy(a, min, max)
    operands = [as_array(trace, a), _operand(trace, min), _operand(trace, max)]
    node = ops.clip.build(*(None if x is None else trace.operand(x) for x in operands))
    if node.dtype == BFLOAT16 and min is not None and max is not None:  # NumPy has no loop for it
        return clip(trace, operands[0].astype(np.float32), min, max, out)
    order = common_order(*(x for x in operands if x is not None))
    return trace.deliver("clip", node, out, order, dtype=promoted(node, *operands))


@lowers(np.round, np.around, elementwise=True)
def round_(trace: Trace, a: ArrayLike, decimals: int = 0, out: Array | None = None) -> Result:
    require_lazy(a)
    a, decimals = as_array(trace, a), trace.known(decimals)
    model = ask(np.round, small := tiny(a), decimals)
    if model is small and out is None:  # before 2.4, NumPy does not copy integers
        return a
    node = ops.round.build(trace.read(a), decimals=decimals)
    if out is None:
        return trace.new(node, order_in(model), scalar=True, dtype=model.dtype)
    return deliver(trace, "round", node, out)


@lowers(np.choose)
def choose(trace: Trace, a: ArrayLike, choices: Sequence[ArrayLike], out: None = None, mode: str = "raise") -> Result:
    require_lazy(a, choices)
    index, options = as_array(trace, a), [_operand(trace, choice) for choice in choices]
    tiny_options = [tiny(x) if isinstance(x, LazyArray) else type_of(x)() if type(x) is Symbol else x for x in options]
    model = ask(np.choose, tiny(index), tiny_options, mode=mode)
    if out is not None or len(options) < 2 or mode not in ("raise", "wrap", "clip"):
        raise Unsupported("it has out= or a single choice, or its mode is not a word")
    for option in options:
        require_fit(option, model.dtype)
    index = index.astype(np.intp)
    if mode == "raise" and ((index < 0) | (index >= len(options))).any():
        raise Unsupported("an index is out of range")
    index = index % len(options) if mode == "wrap" else index
    result, *others = (trace.call(np.asarray, as_array(trace, option), model.dtype) for option in options)
    for number, option in enumerate(others, 1):
        result = np.where(index >= number, option, result)
    return trace.new(trace.read(result), scalar=True, dtype=native(model.dtype))


@lowers(np.piecewise, calls_back=True)
def piecewise(
    trace: Trace, x: ArrayLike, condlist: ArrayLike, funclist: Sequence[object], *args: object, **kwargs: object
) -> object:
    require_lazy(x)
    if isinstance(funclist, Held) or any(isinstance(each, Held) for each in leaves((x, condlist))):
        raise Unsupported("an operand is not a plain array or list")
    with trace.paused():  # the pieces are the user's code
        return borrowed.run(np.piecewise, x, condlist, funclist, *args, **kwargs)


@lowers(np.copyto, elementwise=True)
def copyto(
    trace: Trace, dst: ArrayLike, src: ArrayLike, casting: Casting = "same_kind", where: ArrayLike = True
) -> None:
    require_lazy(dst, src, where)
    if not isinstance(dst, np.ndarray) or not dst.flags.writeable:
        raise Unsupported("the target is not a writeable array")
    cell = np.zeros((), supported(dst.dtype))
    trace.check_cast(np.dtype(complex) if type_of(src) is complex else getattr(src, "dtype", cell.dtype), cell.dtype)
    if type(src) is Symbol and type_of(src) in (int, float, complex):
        ask(np.copyto, cell, type_of(src)(), casting)
        converted = src.node(cell.dtype) if trace.only_collects or trace.is_active(src) else None
        value = (
            trace.read(trace.fall_back(_copied, (src, cell.dtype, casting), None)) if converted is None else converted
        )
    elif type(src) in (bool, int, float, complex):
        ask(np.copyto, cell, src, casting)
        value = ir.parameter(cell.flat[0], cell.dtype)
    else:
        src = as_array(trace, src)
        ask(np.copyto, np.zeros((), dst.dtype), np.zeros((), src.dtype), casting)
        value = ir.cast(trace.read(src), cell.dtype)
    value = ask(stretch, "copyto", "the source", value, dst.shape)
    if where is not True:
        mask = where_mask(trace, as_array(trace, where))
        value = partial.masked(value, stretch("copyto", "where", mask, dst.shape))
    trace.write(dst, value)


def _copied(number: float, dtype: DType, casting: Casting) -> object:
    np.copyto(cell := np.zeros((), dtype), number, casting)
    return cell[()]


@lowers(np.putmask, numbers=Numbers.ALL)
def putmask(trace: Trace, a: ArrayLike, /, mask: ArrayLike, values: ArrayLike) -> None:
    if not isinstance(a, LazyArray):
        raise Unsupported("the target is not a writeable array")
    if type(values) is Symbol and not isinstance(values, np.generic):
        values = trace.new(as_element(trace, values, supported(a.dtype)))
    elif not isinstance(values, np.ndarray | np.generic):
        values = trace.call(np.array, values, a.dtype)
    if np.shape(mask) != a.shape or np.shape(values) not in ((), (1,), a.shape):
        raise Unsupported("the values would be repeated")
    casting: Casting = "safe" if isinstance(values, np.ndarray) else "unsafe"
    copyto(trace, a, values, casting, as_array(trace, mask).astype(bool, copy=False))
