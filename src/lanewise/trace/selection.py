"""`x[mask]`, kept as the whole array and the mask, so that element-wise work on it is done on all lanes at once."""

from __future__ import annotations

import contextlib
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import BOOL
from lanewise.ir.tensors import fold_identity
from lanewise.trace.layout import common_order, geometry
from lanewise.trace.lazy import LazyArray
from lanewise.trace.registry import Lowering, Method, Unsupported

if TYPE_CHECKING:
    from lanewise.trace.tracer import Trace

_ALL = slice(None)
_NEEDS_LENGTH = "it needs the elements that a mask selects side by side"


class Lanes(NamedTuple):
    """A selection's one axis of unknown length stands for the axes of `whole` that `mask` spans."""

    whole: LazyArray
    mask: LazyArray
    """A copy that nothing writes to."""
    axis: int

    @property
    def trailing(self) -> int:
        count: int = self.whole.ndim - self.axis - self.mask.ndim
        return count

    def spread(self, trace: Trace) -> Node:
        """The mask, with axes added so that it broadcasts against `whole`."""
        return ir.reshape(trace.read(self.mask), (*self.mask.shape, *[1] * self.trailing))


class Selection(LazyArray):
    """It has no storage or layout until something asks for one. NumPy then packs the selected elements."""

    __slots__ = ("_lanes", "_parent")

    def __init__(self, trace: Trace, lanes: Lanes, parent: tuple[Selection, Any] | None = None) -> None:
        self._trace, self._base, self._real = trace, None, None
        self._lanes: Lanes | None = lanes
        self._parent = parent
        """For a view of another selection: that one, and the index."""
        trace.has_selections = True

    def __getattr__(self, name: str) -> Any:
        if name not in ("_storage", "_layout"):
            return super().__getattr__(name)
        assert self._lanes is not None
        if self._trace.lanes is not None:
            raise Unsupported(_NEEDS_LENGTH)
        if self._parent is None:
            whole, mask, axis = self._lanes
            packed = self._trace.fall_back(operator.getitem, (whole, (*[_ALL] * axis, mask)), _NEEDS_LENGTH)
        else:
            parent, index = self._parent
            packed = parent.dummy() is not None and parent[index]
        if not isinstance(packed, LazyArray):
            packed = self._trace.adopt(packed, is_derived=True)
        self._storage, self._layout, self._base = packed._storage, packed._layout, packed._base
        self._lanes = self._parent = None
        return getattr(self, name)

    @property
    def dtype(self) -> Any:
        return self._layout.dtype if self._lanes is None else self._lanes.whole.dtype

    @property
    def ndim(self) -> Any:
        return len(self._layout.shape) if self._lanes is None else self._lanes.axis + 1 + self._lanes.trailing

    @property
    def shape(self) -> Any:
        if self._lanes is None or not self._trace.is_recording:
            return self._layout.shape
        whole, mask, axis = self._lanes
        return (*whole.shape[:axis], int(np.add.reduce(mask, axis=None)), *whole.shape[axis + mask.ndim :])

    @shape.setter
    def shape(self, value: Any) -> None:
        LazyArray.shape.fset(self, value)  # type: ignore[attr-defined]

    size = property(lambda self: int(np.prod(self.shape)))


def is_open(value: Any) -> bool:
    """Whether `value` is a selection that has not been packed."""
    while type(value) is Selection and value._parent is not None:
        value = value._parent[0]
    return type(value) is Selection and value._lanes is not None


def is_among(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return any(map(is_open, _operands(args, kwargs)))


def _operands(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Any]:
    for value in itertools.chain(args, kwargs.values()):
        yield from value if type(value) is tuple else [value]


def select(trace: Trace, array: Any, mask: Any, axis: int) -> Selection:
    whole = trace.new(trace.read(array), common_order(array), dtype=array.dtype)
    return Selection(trace, Lanes(whole, trace.new(trace.read(mask), common_order(mask)), axis))


def store(trace: Trace, array: Any, mask: Any, axis: int, value: LazyArray) -> None:
    """`array[:, ..., mask] = value`, with the mask from `axis` on."""
    lanes = Lanes(array, mask, axis)
    value = _aligned(trace, lanes, value)
    old = trace.read(array)
    try:
        fits = np.broadcast_shapes(value.shape, array.shape) == array.shape
    except ValueError:
        fits = False
    if not fits:
        raise Unsupported("the value does not fit the selection")
    new = ir.broadcast_to(ir.cast(trace.read(value), old.dtype), old.shape)
    trace.write(array, ir.where(ir.broadcast_to(lanes.spread(trace), old.shape), new, old))


def lower(
    trace: Trace, function: Callable[..., Any], lowering: Lowering | None, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """A call with selections among its operands."""
    if function is operator.getitem:
        return _getitem(trace, *args)
    if function is operator.setitem and is_open(args[0]):
        return _setitem(trace, *args)
    if function is operator.setitem and not is_among(args[:2], {}):
        return trace.lower(lowering, args, kwargs)
    name = function.name if isinstance(function, Method) else _REDUCTIONS.get(function)
    if name in _REDUCTIONS.values() and args and is_open(args[0]) and len(args) <= 2 and set(kwargs) <= {"axis", "dtype", "ddof", "keepdims"}:  # fmt: skip
        return _reduce(trace, str(name), *args, **kwargs)
    if name in ("ravel", "flatten") or function in (np.ndim, np.size, np.shape):
        return _trivial(name or function.__name__, *args, **kwargs)
    if lowering is not None and lowering.is_elementwise and not (function is np.where and len(args) == 1):
        with contextlib.suppress(Unsupported, ValueError):
            return _elementwise(trace, lowering, args, kwargs)
    return trace.lower(lowering, args, kwargs)


def _trivial(name: str, array: Any, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs or (name in ("ravel", "flatten") and array.ndim != 1):
        raise Unsupported(_NEEDS_LENGTH)
    return array if name == "ravel" else array.copy() if name == "flatten" else getattr(array, name)


@contextlib.contextmanager
def _on_lanes(trace: Trace, lanes: Lanes) -> Iterator[None]:
    outer, trace.lanes = trace.lanes, trace.new(lanes.spread(trace))
    try:
        yield
    finally:
        trace.lanes = outer


def _elementwise(trace: Trace, lowering: Lowering, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    selections = [x for x in _operands(args, kwargs) if is_open(x)]
    lanes = selections[0]._lanes
    if not all(out is None or is_open(out) for out in _operands((), {"out": kwargs.get("out")})):
        raise Unsupported(_NEEDS_LENGTH)

    def whole(value: Any) -> Any:
        if type(value) is tuple and any(map(is_open, value)):
            return tuple(map(whole, value))
        return _aligned(trace, lanes, value) if isinstance(value, np.ndarray | list | tuple) else value

    def selected(result: Any) -> Any:
        if type(result) is tuple:
            return tuple(map(selected, result))
        if not isinstance(result, LazyArray):
            return result
        same = [x for x in selections if x._lanes.whole is result]
        axis = result.ndim - lanes.trailing - lanes.mask.ndim
        if axis < 0 or result.shape[axis : axis + lanes.mask.ndim] != lanes.mask.shape:
            raise Unsupported(_NEEDS_LENGTH)
        return same[0] if same else Selection(trace, Lanes(result, lanes.mask, axis))

    args, kwargs = tuple(map(whole, args)), {key: whole(value) for key, value in kwargs.items()}
    with _on_lanes(trace, lanes):
        return selected(trace.lower(lowering, args, kwargs))


def _aligned(trace: Trace, lanes: Lanes, value: Any) -> Any:
    """The whole array that stands for an operand which meets these lanes."""
    if is_open(value):
        if value._lanes.trailing == lanes.trailing and _are_equal(trace, value._lanes.mask, lanes.mask):
            return value._lanes.whole
    else:
        shape = geometry(value).shape
        if len(shape) <= lanes.trailing or (len(shape) == lanes.trailing + 1 and shape[0] == 1):
            return value
    raise Unsupported(_NEEDS_LENGTH)


def _are_equal(trace: Trace, first: Any, second: Any) -> bool:
    if first is second:
        return True
    if first.shape != second.shape:
        return False
    a, b = trace.read(first), trace.read(second)
    return _is_same_work(a, b) or not trace.new(ir.reduce("or", ir.not_equal(a, b), range(a.ndim)))


def _is_same_work(first: Node, second: Node) -> bool:
    """As in `x[x > 0] = x[x > 0] * 2`, where each mask has nodes of its own."""
    stack, seen = [(first, second)], set()
    while stack:
        a, b = pair = stack.pop()
        if a is b or pair in seen:
            continue
        seen.add(pair)
        if (a.op, a.dtype, a.shape, len(a.args)) != (b.op, b.dtype, b.shape, len(b.args)) or a.op == "empty":
            return a.op == b.op == "empty" and 0 in a.shape
        if a.op in ("constant", "parameter"):
            is_same = a.attr.tobytes() == b.attr.tobytes()
        elif a.op == "bound":
            is_same = a.attr.is_constant and b.attr.is_constant and a.attr.array.tobytes() == b.attr.array.tobytes()
        else:
            is_same = a.attr == b.attr
        if not is_same:
            return False
        stack += zip(a.args, b.args, strict=True)
    return True


def _nested(trace: Trace, array: Selection, index: Any) -> Lanes | None:
    """For `array[index]` with a mask that is itself a selection along the same lanes: the lanes that both select."""
    outer = array._lanes
    if outer is None or not is_open(array) or not is_open(index) or index.dtype != BOOL or outer.axis:
        return None
    inner = index._lanes
    if inner.axis or inner.whole.shape != outer.whole.shape[: inner.whole.ndim]:
        return None
    if not _are_equal(trace, inner.mask, outer.mask):
        return None
    both = ir.broadcast_to(inner.spread(trace), inner.whole.shape) & trace.read(inner.whole)
    return Lanes(outer.whole, trace.new(both, common_order(inner.whole)), 0)


def _getitem(trace: Trace, array: Any, index: Any) -> Any:
    entries = index if type(index) is tuple else (index,)
    if not is_open(array):
        return _gather(trace, array, entries)
    if (lanes := _nested(trace, array, index)) is not None:
        return select(trace, *lanes)
    whole, mask, axis = array._lanes
    if not all(type(entry) in (int, slice, type(None), type(...)) for entry in entries) or entries.count(...) > 1:
        raise Unsupported(_NEEDS_LENGTH)
    dots = entries.index(...) if ... in entries else len(entries)
    spare = array.ndim - sum(entry is not None and entry is not ... for entry in entries)
    entries = (*entries[:dots], *[_ALL] * spare, *entries[dots + 1 :])
    position = [position for position, entry in enumerate(entries) if entry is not None][axis]
    if spare < 0 or entries[position] != _ALL:
        raise Unsupported(_NEEDS_LENGTH)
    view = whole[(*entries[:position], *[_ALL] * mask.ndim, *entries[position + 1 :])]
    return Selection(trace, Lanes(view, mask, sum(type(x) is not int for x in entries[:position])), (array, index))


def _setitem(trace: Trace, array: Selection, index: Any, value: Any) -> None:
    if (lanes := _nested(trace, array, index)) is not None:
        lanes.whole[lanes.mask] = value
    else:
        target = _getitem(trace, array, index)._lanes
        target.whole[...] = _aligned(trace, target, value)


def _gather(trace: Trace, table: Any, entries: tuple[Any, ...]) -> Selection:
    """`table[indices]` for selected integers. The other lanes read the first element."""
    count = sum(map(is_open, entries))
    indices, rest = entries[:count], entries[count:]
    if not all(is_open(x) and x.dtype.kind in "iu" and not x._lanes.axis for x in indices):
        raise Unsupported(_NEEDS_LENGTH)
    if not isinstance(table, np.ndarray) or not table.size or not all(type(x) in (int, slice, type(...)) for x in rest):
        raise Unsupported(_NEEDS_LENGTH)
    lanes = indices[0]._lanes
    nodes = [trace.read(_aligned(trace, lanes, x)) for x in indices]
    safe = [trace.new(ir.where(ir.broadcast_to(lanes.spread(trace), node.shape), node, 0)) for node in nodes]
    with _on_lanes(trace, lanes):
        return Selection(trace, Lanes(trace.call(operator.getitem, table, (*safe, *rest)), lanes.mask, 0))


_REDUCTIONS: dict[object, str] = {
    **{getattr(np, name): name for name in ("sum", "prod", "mean", "var", "std", "max", "min", "any", "all")},
    np.amax: "max",
    np.amin: "min",
    np.count_nonzero: "count_nonzero",
}


def _reduce(trace: Trace, name: str, array: Any, axis: Any = None, keepdims: bool = False, **options: Any) -> Any:
    whole, mask, first = lanes = array._lanes
    axes = range(array.ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, array.ndim)
    spanned = [*range(first, first + mask.ndim)]
    groups = [*([axis] for axis in range(first)), spanned, *([axis] for axis in range(spanned[-1] + 1, whole.ndim))]
    folded = tuple(inner for axis in axes for inner in groups[axis])
    if name == "count_nonzero":
        name, whole = "sum", whole != 0
    if first in axes and name in ("max", "min"):
        if not np.logical_or.reduce(mask, axis=None):
            raise Unsupported("the selection is empty")
        options["initial"] = fold_identity(
            f"{name}imum",
            np.result_type(whole.dtype, np.float32)
            if ir.dtypes.is_half(whole.dtype)
            else whole.dtype.newbyteorder("="),
        )
    with _on_lanes(trace, lanes):
        if first in axes:
            options["where"] = trace.lanes
        result = getattr(np, name)(whole, axis=folded, keepdims=keepdims, **options)
    if first not in axes:
        return Selection(trace, Lanes(result, mask, first if keepdims else first - sum(axis < first for axis in axes)))
    return result[(*[_ALL] * first, *[0] * (mask.ndim - 1), ...)] if keepdims else result
