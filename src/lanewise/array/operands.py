"""Walks the nested arguments of a call, and checks its operands and its `out=`."""

import operator
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from lanewise import ir
from lanewise.array.layout import geometry
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.registry import Unsupported
from lanewise.ir import Array, DType, Node, Shape

PLAIN_ARRAYS = (np.ndarray, np.memmap)
_DEEPEST_SEARCH = 8
_NUMBERS = frozenset({bool, int, float, str, np.ndarray})
_NESTS = frozenset({list, dict, slice})


def leaves(value: object, within: tuple[int, ...] = ()) -> Iterator[Any]:
    """What is inside nested lists, tuples, dicts and slices. One that holds itself is its own leaf there."""
    if (items := _items(value)) is None or id(value) in within:
        yield value
        return
    for item in items:
        if type(item) in _NESTS or issubclass(type(item), tuple):
            yield from leaves(item, (*within, id(value)))
        else:
            yield item


def holds_lazy(value: object) -> bool:
    return any(isinstance(leaf, LazyArray) for leaf in leaves(value))


def mapped(
    change: Callable[[object], object], value: Any, within: tuple[int, ...] = (), made: dict[int, object] | None = None
) -> Any:
    """`value` with its leaves changed. A container in which nothing changes is kept, as the callee may write to it.

    With `made`, a list that is reached twice stays one list.
    """
    if (before := _items(value)) is None or id(value) in within:
        return change(value)
    if not before:
        return value
    within = (*within, id(value))
    items = [
        mapped(change, item, within, made) if type(item) in _NESTS or issubclass(type(item), tuple) else change(item)
        for item in before
    ]
    if all(map(operator.is_, items, before)):
        return value
    if made is not None and type(value) is list:
        return made.setdefault(id(value), items)
    if type(value) is dict:
        return dict(zip(value, items, strict=True))
    return slice(*items) if type(value) is slice else getattr(type(value), "_make", type(value))(items)


def _items(value: Any) -> Collection[object] | None:
    kind = type(value)
    if kind is list or issubclass(kind, tuple):
        return value  # type: ignore[no-any-return]
    return value.values() if kind is dict else (value.start, value.stop, value.step) if kind is slice else None


def foreign_arrays(value: object, depth: int = _DEEPEST_SEARCH) -> list[object]:
    """The arrays of other libraries among nested arguments, which may be long or lead back to themselves."""
    if (items := _items(value)) is None:
        is_array = hasattr(type(value), "__array__") or hasattr(type(value), "__dlpack__")
        return [value] if is_array and type(value) not in PLAIN_ARRAYS and not isinstance(value, np.generic) else []
    if not depth or _NUMBERS.issuperset(map(type, items)):
        return []
    return [array for item in items for array in foreign_arrays(item, depth - 1)]


def as_plain(value: object) -> Array:
    """`value` as an ndarray, unless its type has a meaning of its own, as a masked array's has."""
    if type(value) is np.ndarray:
        return value
    if type(value) in (list, tuple, range, np.memmap) or isinstance(
        value, LazyArray | np.generic | int | float | complex
    ):
        try:
            return np.asarray(value)
        except ValueError as error:
            raise Unsupported("an operand is a ragged sequence") from error
    raise Unsupported(f"an operand is a {type(value).__name__}")


def broadcasts_to(shape: Shape, wanted: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(wanted), strict=False)
    return shape == wanted or (len(shape) <= len(wanted) and all(size in (1, other) for size, other in pairs))


def fitted(node: Node, shape: Shape, dtype: DType) -> Node:
    """Casts and broadcasts the value of an assignment, which may have leading axes of length 1 to spare."""
    given = node.shape
    if given != shape:
        extra = max(node.ndim - len(shape), 0)
        if set(given[:extra]) - {1} or not broadcasts_to(given[extra:], shape):
            raise ValueError(f"assignment: could not broadcast input array from shape {given} into shape {shape}")
        node = ir.reshape(node, given[extra:])
    return ir.broadcast_to(ir.cast(node, dtype), shape)


def check_writable(name: str, out: object) -> None:
    if isinstance(out, LazyScalar) or not isinstance(out, np.ndarray):
        raise TypeError(f"{name}: out must be an array, not {out.__class__.__name__}")
    if not geometry(out).writeable:
        raise ValueError(f"{name}: output array of shape {out.shape} is read-only")


def check_output(name: str, out: Any, shape: Shape, dtype: DType, casting: Any = "same_kind") -> None:
    """Raises what NumPy raises for an `out=` that cannot take this result."""
    check_writable(name, out)
    if out.dtype != dtype and not np.can_cast(dtype, out.dtype, casting):
        raise TypeError(f"{name}: cannot cast the output from {dtype} to {out.dtype} with casting rule {casting!r}")
    if out.shape != shape:
        raise ValueError(f"{name}: output array of shape {out.shape} does not match the result's shape {shape}")
