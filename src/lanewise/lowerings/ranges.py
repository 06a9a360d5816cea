"""Checks that an index is in range. Bounds on its values often prove it with no look at the data."""

import math
from typing import TypeAlias, cast

import numpy as np

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import as_plain
from lanewise.array.tracer import Trace
from lanewise.ir import Array, DType, Node, dtypes, sizes
from lanewise.ir.dtypes import INT64
from lanewise.ir.guarded import expression_of, is_named
from lanewise.math import integers
from lanewise.ops.requirements import Fault

Range: TypeAlias = tuple[float, float]
"""The least and the greatest value. A float may be NaN as well, which becomes 0 as an integer."""

_NEED_NUMBERS = frozenset({"or", "xor", "shift_left", "shift_right"})
"""Like work on floats, bounds on these ops would tie a named size to its present value."""
_UNSIGNED, _SIGNED = -1, -2
"""What `_start` gives for an index that is no `arange`: it has no negative entry, or may have one."""
_DEPTH = 12
"""How far back `value_range` looks. An index is bounded by its last few operations, if at all."""


def checked_index(trace: Trace, index: object, size: int, axis: int) -> Node:
    """The index as int64, counted from the start. One out of range raises now."""
    if isinstance(index, int) and is_named(index) and -size <= index < size:
        return ir.size_value(index if index >= 0 else index + size)
    if isinstance(index, int) and is_named(index) and trace.only_collects:
        raise IndexError(f"index {index!r} is out of bounds for axis {axis} with size {size!r}")
    start = _SIGNED
    if not isinstance(index, LazyArray):
        start = _start(index := as_plain(index))
    elif index.ndim and index._storage.is_host and trace.memory.device.names_sizes and not trace.only_collects:
        # It was a constant before a size or a number changed. Other nodes could give a later sum another order.
        start = trace.sized(trace.fall_back(_start, (index,), None))
    if start >= 0:  # a gather by a coordinate is a view
        index = trace.new(ir.reshape(ir.slice_axis(ir.iota(start + index.size), 0, start, index.size), index.shape))
    node = ir.cast(trace.read(index), INT64)
    low, high = value_range(node)
    if 0 not in node.shape and not -size <= low <= high < size:
        _check(trace, index, size, axis)
        node = ir.cast(trace.read(index), INT64)
    return node if low >= 0 or start == _UNSIGNED else ir.where(node < 0, node + ir.parameter(size, INT64), node)


def _check(trace: Trace, index: LazyArray | Array, size: int, axis: int) -> None:
    """Raises NumPy's error for the first index that is out of range, if there is one."""
    if isinstance(index, LazyArray):
        node = ir.cast(trace.read(index), INT64)
        is_outside = (node < ir.parameter(-size, INT64)) | (node >= ir.parameter(size, INT64))
        if trace.only_collects and size == 0:
            raise IndexError(f"an index is out of bounds for the empty axis {axis}")
        message = f"index {{}} is out of bounds for axis {axis} with size {expression_of(size)}"
        if not trace.finds_fault(Fault(is_outside, node, IndexError, message)):
            return
        trace.fall_back(_refuse, (first_where(trace, is_outside, node), size, axis), None)  # a replay has its own
    values = index.astype(INT64, copy=False)
    if int(values.min()) < -size or int(values.max()) >= size:
        flat = values.ravel()
        position = np.argmax((flat < -sizes.hint(size)) | (flat >= sizes.hint(size)))
        for each in (flat[:position].min(initial=flat[0]), flat[:position].max(initial=flat[0]), flat[position]):
            if not -size <= int(each) < size:  # the comparisons guard that it is the first at other sizes too
                _refuse(each, size, axis)


def _refuse(index: int, size: int, axis: int) -> None:
    raise IndexError(f"index {index} is out of bounds for axis {axis} with size {size!r}")


def first_where(trace: Trace, condition: Node, values: Node) -> LazyArray:
    """The first of `values` where the condition holds, for a message. No other has to leave the kernels."""
    count = sizes.product(condition.shape)
    positions = ir.where(ir.reshape(condition, (count,)), ir.iota(count), ir.size_value(count))
    first = ir.gather(ir.reshape(values, (count,)), [ir.reduce("minimum", positions, [0])])
    return trace.new(first, scalar=True)


def _start(index: Array) -> int:
    """The first entry of an index that is a plain `arange`. For any other, `_SIGNED` or `_UNSIGNED`."""
    line = index.ravel()
    if not line.size or line.min() < 0:
        return _SIGNED
    is_progression = line.size > 1 and line.size in index.shape and np.all(np.diff(line.astype(INT64)) == 1)
    return int(line[0]) if is_progression else _UNSIGNED


def value_range(root: Node) -> Range:
    """Bounds on the node's values, which follow from its operations and its dtype alone."""
    near = level = {root}
    for _ in range(_DEPTH):
        level = {arg for node in level for arg in node.args} - near
        near = near | level
    ranges: dict[Node, Range] = {}
    beyond = {arg for node in level for arg in node.args} - near
    for node in ir.topological([root], beyond):
        low, high = limits = _limits(node.dtype)
        found = _range(node, [ranges.get(arg) or _limits(arg.dtype) for arg in node.args]) or limits
        ranges[node] = found if low <= found[0] <= found[1] <= high else limits  # else it may have wrapped
    return ranges[root]


def _limits(dtype: DType) -> Range:
    if dtype.kind not in "biu":
        return -math.inf, math.inf
    return (0, 1) if dtype == dtypes.BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _range(node: Node, args: list[Range]) -> Range | None:
    """The node's range from those of its operands, or None if nothing is known."""
    if dtypes.is_complex(node.dtype):
        return None
    is_float = dtypes.is_float(node.dtype)
    if (is_float or node.op in _NEED_NUMBERS) and any(is_named(end) for each in args for end in each):
        return None
    match node.op, args:
        case "constant" | "parameter", _:
            return node.attr.item(), node.attr.item()
        case "bound", _ if node.attr.is_constant and node.attr.array.size and not is_float:
            return node.attr.array.min().item(), node.attr.array.max().item()
        case "iota", _:
            return 0, max(cast(int, node.shape[0]) - 1, 0)
        case "view" | "gather" | "reshape", [source, *_] if node.args[0].dtype == node.dtype:
            return source
        case "reduce", [source] if node.attr[0] in ("maximum", "minimum") and 0 not in node.args[0].shape:
            return source
        case "scatter", _ if node.attr not in (None, "maximum", "minimum"):
            return None
        case ("where", [_, a, b]) | ("update" | "scatter", [a, b, *_]):
            return min(a[0], b[0]), max(a[1], b[1])
        case "maximum" | "minimum", [a, b]:
            pick = max if node.op == "maximum" else min
            return pick(a[0], b[0]), pick(a[1], b[1])
        case "floor" | "ceil" | "rint" | "trunc", [(low, high)]:
            return tuple(getattr(np, node.op)([low, high]).tolist())
        case "cast", [(low, high)] if node.dtype != dtypes.BOOL:
            return _converted(low, high, node.args[0].dtype, node.dtype)
        case "apply", [a, b] if node.attr.function is integers.remainder and b[0] > 0:
            return 0 if a[0] >= 0 or dict(node.attr.options)["rounding"] == "floor" else 1 - b[1], b[1] - 1
        case _, [a, b] if not is_float:
            return _of_integers(node.op, a, b)
    return None


def _converted(low: float, high: float, source: DType, target: DType) -> Range | None:
    if dtypes.is_float(target):
        return (low, high) if np.can_cast(source, target) and max(-low, high) < 2**53 else None
    if not dtypes.is_float(source):
        return low, high
    return (min(int(low), 0), max(int(high), 0)) if math.isfinite(high - low) else None


def _of_integers(op: str, a: Range, b: Range) -> Range | None:
    match op:
        case "add":
            return a[0] + b[0], a[1] + b[1]
        case "subtract":
            return a[0] - b[1], a[1] - b[0]
        case "multiply":
            products = [x * y for x in a for y in b]
            return min(products), max(products)
        case "and" if max(a[0], b[0]) >= 0:
            return 0, min(high for low, high in (a, b) if low >= 0)
        case "or" | "xor" if min(a[0], b[0]) >= 0:
            return 0, (1 << int(max(a[1], b[1])).bit_length()) - 1
        case "shift_right" if a[0] >= 0 and 0 <= b[0] <= b[1] < 64:
            return 0, int(a[1]) >> int(b[0])
        case "shift_left" if a[0] >= 0 and 0 <= b[0] <= b[1] < 64:
            return 0, int(a[1]) << int(b[1])
    return None
