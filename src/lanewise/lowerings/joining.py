"""Arrays made of copies of others: joined, repeated or padded."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from lanewise import ir, ops
from lanewise.array.layout import order_of
from lanewise.array.operands import leaves, mapped
from lanewise.array.placement import supported
from lanewise.array.registry import Numbers, Unsupported, lowers
from lanewise.array.stand_in import type_of
from lanewise.array.tracer import Trace
from lanewise.ir import Array
from lanewise.ir.guarded import Guarded, as_integer
from lanewise.lowerings import borrowed
from lanewise.lowerings.arguments import (
    Result,
    ShapeLike,
    along,
    as_array,
    as_element,
    ask,
    deliver,
    known,
    order_in,
    owning,
    require_lazy,
    tiny,
)

_COPYING_MODES = ("edge", "reflect", "symmetric", "wrap")


@lowers(np.concatenate)
def concatenate(
    trace: Trace,
    arrays: Sequence[ArrayLike],
    /,
    axis: int | None = 0,
    out: Array | None = None,
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
) -> Result:
    require_lazy(arrays)
    if axis is None and any(type_of(part) in (bool, int, float, complex) for part in arrays):
        raise Unsupported("a Python number takes the type of the other parts")
    parts = [as_array(trace, part) for part in arrays]
    if out is not None and (dtype is not None or not isinstance(out, np.ndarray)):
        raise Unsupported("out= must be an array, and excludes dtype=")
    model = ask(np.concatenate, [*map(tiny, parts)], axis, dtype=dtype if out is None else out.dtype, casting=casting)
    for part in parts:
        trace.check_cast(part.dtype, model.dtype)
    if axis is None:
        parts, axis = [part.ravel() for part in parts], 0
    node = ops.concat.build(*(ir.cast(trace.read(part), supported(model.dtype)) for part in parts), axis=axis)
    if out is None:
        return trace.new(node, order_in(model), dtype=model.dtype)
    return deliver(trace, "concatenate", node, out)


@lowers(np.append)
def append(trace: Trace, arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Result:
    require_lazy([arr, values])
    parts = [as_array(trace, part) for part in (arr, values)]
    probes = [
        type_of(x)() if type_of(x) in (float, complex) or (type_of(x) is int and part.dtype.kind == "i") else tiny(part)
        for x, part in zip((arr, values), parts, strict=True)
    ]
    return concatenate(trace, parts, axis, dtype=ask(np.append, *probes, axis).dtype, casting="unsafe")


@lowers(np.repeat, numbers=Numbers.SIZES)
def repeat(trace: Trace, a: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> Result:
    require_lazy(a)
    repeats = known(trace, repeats, "the size of the result")
    a, axis = along(as_array(trace, a), axis)
    if not isinstance(repeats, int | np.integer) or repeats < 0:
        return np.take(a, np.arange(a.shape[axis]).repeat(repeats), axis)
    before, (length, *after) = a.shape[:axis], a.shape[axis:]
    copies = np.broadcast_to(np.expand_dims(a, axis + 1), (*before, length, as_integer(repeats), *after))
    return owning(copies.copy().reshape(*before, length * as_integer(repeats), *after))


@lowers(np.tile, numbers=Numbers.SIZES)
def tile(trace: Trace, A: ArrayLike, reps: ShapeLike) -> object:
    """One broadcast and one copy. NumPy's source would repeat a flattened array once for each axis."""
    require_lazy(A)
    a, counts = as_array(trace, A), [as_integer(count) for count in (reps if np.iterable(reps) else [reps])]
    if all(count == 1 for count in counts) or any(count < 0 for count in counts):
        return borrowed.run(np.tile, a, counts)
    rank = max(a.ndim, len(counts))
    pairs = list(zip([1] * (rank - len(counts)) + counts, (1,) * (rank - a.ndim) + a.shape, strict=True))
    spaced = a.reshape([n for _, size in pairs for n in (1, size)])
    copies = np.broadcast_to(spaced, [n for pair in pairs for n in pair])
    return copies.copy().reshape([count * size for count, size in pairs])


@lowers(np.roll, numbers=Numbers.SIZES)
def roll(trace: Trace, a: ArrayLike, shift: Any, axis: Any = None) -> object:
    """Copies the same pieces as NumPy's source, which itself would need the value of a named shift.

    With the same pieces, a later sum keeps its order.
    """
    require_lazy(a)
    array, shifts, axes = as_array(trace, a), list(leaves(shift)), list(leaves(axis))
    if Guarded not in map(type, shifts) or {*map(type_of, shifts)} != {int} or len(shifts) not in (1, len(axes)):
        return borrowed.run(np.roll, array, shift, axis)
    if axis is None:
        return np.roll(array.ravel(), shift, 0).reshape(array.shape)
    moves = [*zip(itertools.cycle(shifts), normalize_axis_tuple(axes, array.ndim, allow_duplicate=True))]
    halves = []
    for position, length in enumerate(array.shape):
        step = sum(step for step, moved in moves if moved == position) % (length or 1)
        cuts = [(slice(None, length - step), slice(step, None)), (slice(length - step, None), slice(None, step))]
        halves.append(cuts if step else [(slice(None), slice(None))])
    result = trace.call(np.empty_like, array)
    for pieces in itertools.product(*halves):
        source, target = zip(*pieces, strict=True)
        result[target] = array[source]
    return result


@lowers(np.pad, numbers=Numbers.ALL)
def pad(trace: Trace, array: ArrayLike, pad_width: ArrayLike, mode: str = "constant", **options: Any) -> object:
    require_lazy(array)
    if callable(mode := trace.known(mode)):
        raise Unsupported("the mode is a function")
    array, pad_width = as_array(trace, array), known(trace, trace.sized(pad_width), "the size of the result")
    options = {name: x if name in ("constant_values", "end_values") else trace.known(x) for name, x in options.items()}
    widths = mapped(trace.plain_integers, pad_width)
    is_plain = array.size and array.ndim and type(widths) is not dict and {*map(type_of, leaves(widths))} == {int}
    fill = options.get("constant_values", 0)
    is_filled = (
        mode == "constant" and options.keys() <= {"constant_values"} and type_of(fill) in (int, float, complex, bool)
    )
    if is_plain and is_filled and Guarded in map(type, leaves(widths)):
        options = {"constant_values": as_element(trace, fill, supported(array.dtype))}
        if order := order_of(array, "A"):  # in the order of memory, as with fixed widths, for a later sum's bits
            widths = widths[::-1] if type(widths) in (tuple, list) and type(widths[0]) in (tuple, list) else widths
            node = ask(ops.pad.build, trace.read(array.T), pad_width=widths, **options)
            return trace.new(ir.permute(node, order), order, dtype=array.dtype)
    elif mode not in _COPYING_MODES or options or not is_plain:
        return borrowed.run(np.pad, array, pad_width, mode, **options)
    # NumPy's source would read the borders back from the result, which forces it into memory.
    node = ask(ops.pad.build, trace.read(array), pad_width=widths, mode=mode, **options)
    return trace.new(node, order_of(array, "A"), dtype=array.dtype)
