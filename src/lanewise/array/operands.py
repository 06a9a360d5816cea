"""Checks of what operations are given."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lanewise import ir
from lanewise.array.layout import geometry
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.overseer import Overseen
from lanewise.array.placement import supported as supported
from lanewise.array.registry import Unsupported
from lanewise.ir import Array, DType, Node, Shape

PLAIN_ARRAYS = (np.ndarray, np.memmap, Overseen)


def leaves(value: Any) -> Iterator[Any]:
    """What is inside nested lists, tuples and dicts."""
    if isinstance(value, tuple) or type(value) in (list, dict):
        for item in value.values() if type(value) is dict else value:
            if isinstance(item, tuple | list | dict):
                yield from leaves(item)
            else:
                yield item
    else:
        yield value


def holds_lazy(value: Any) -> bool:
    return any(isinstance(leaf, LazyArray) for leaf in leaves(value))


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """`value` with its leaves changed. A container in which nothing changes is kept, as the callee may write to it."""
    if type(value) is dict:
        items = mapped(change, before := list(value.values()))
        return value if items is before else dict(zip(value, items, strict=True))
    if not isinstance(value, tuple) and type(value) is not list:
        return change(value)
    items = [mapped(change, item) for item in value]
    if all(map(operator.is_, items, value)):
        return value
    return getattr(type(value), "_make", type(value))(items)


def as_plain(value: Any) -> Array:
    """`value` as an ndarray, unless its type has a meaning of its own, as a masked array's has."""
    if type(value) is np.ndarray:
        return value
    if type(value) in (list, tuple, range, *PLAIN_ARRAYS) or isinstance(value, LazyArray | np.generic | int | float):
        try:
            return np.asarray(value)
        except ValueError as error:
            raise Unsupported("an operand is a ragged sequence") from error
    raise Unsupported(f"an operand is a {type(value).__name__}")


def broadcasts_to(shape: Shape, wanted: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(wanted), strict=False)
    return shape == wanted or (len(shape) <= len(wanted) and all(size in (1, other) for size, other in pairs))


def fitted(node: Node, shape: Shape, dtype: DType) -> Node:
    """The value of an assignment, which may have leading axes of length 1 to spare."""
    given = node.shape
    if given != shape:
        extra = max(node.ndim - len(shape), 0)
        if set(given[:extra]) - {1} or not broadcasts_to(given[extra:], shape):
            raise ValueError(f"assignment: could not broadcast input array from shape {given} into shape {shape}")
        node = ir.reshape(node, given[extra:])
    return ir.broadcast_to(ir.cast(node, dtype), shape)


def check_writable(name: str, out: Any) -> None:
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
