"""The attributes and calls that a tensor and an ndarray both have, and that mean different things to them.

A call that PyTorch refuses, such as `x.std(ddof=1)`, has only NumPy's meaning, and is not disputed. PyTorch takes
`axis` and `keepdims` for its own `dim` and `keepdim`, so those two show nothing.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from lanewise.array.boundary import is_derived_array
from lanewise.ir import Array

_Test: TypeAlias = Callable[[Array, Sequence[object], Mapping[str, object]], bool]


class Dispute(NamedTuple):
    """An attribute with two meanings."""

    in_numpy: str
    in_pytorch: str
    """Each meaning, spelled with NumPy's functions."""
    applies: _Test | None = None
    """Tests whether a call with these arguments has two meanings. None if merely reading the attribute has."""

    def error(self, name: str) -> TypeError:
        what = f"`x.{name}`" if self.applies is None else f"this call of `x.{name}`"
        return TypeError(
            f"PyTorch and NumPy read {what} differently, and `x` comes from a tensor; "
            f"write `{self.in_pytorch}` for PyTorch's meaning, or `{self.in_numpy}` for NumPy's"
        )


def _axis(args: Sequence[object], kwargs: Mapping[str, object]) -> object:
    return args[0] if args else kwargs.get("axis", kwargs.get("dim"))


def _integers(args: Sequence[object]) -> list[int | np.integer]:
    """A shape, given whole or number by number. It is empty if the arguments are anything else."""
    items = tuple(args[0]) if len(args) == 1 and isinstance(args[0], tuple | list) else args
    integers = [item for item in items if isinstance(item, int | np.integer)]
    return integers if len(integers) == len(items) else []


def _unless(*keywords: str) -> _Test:
    return lambda x, args, kwargs: kwargs.keys().isdisjoint(keywords)


def _is_spread(x: Array, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    is_explicit = len(args) > 3 or kwargs.keys() & {"ddof", "correction", "dtype", "out", "where", "mean"}
    return x.dtype.kind not in "biu" and not is_explicit


def _is_along_an_axis(x: Array, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    is_numpys = len(args) > 2 or kwargs.keys() & {"out", "initial", "where"}
    return not is_numpys and not isinstance(_axis(args, kwargs), tuple | None)


def _is_along_no_axes(x: Array, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    axis = _axis(args, kwargs)
    return isinstance(axis, tuple) and not axis and x.ndim > 0 and not kwargs.keys() & {"out", "initial", "where"}


def _is_a_swap(x: Array, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    return len(args) == 2 and not (x.ndim == 2 and args[0] in (1, -1) and args[1] in (0, -2))


def _is_tiling(x: Array, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    counts = _integers(args or (kwargs.get("repeats"),))
    are_alike = len(counts) == 1 and (counts[0] < 2 or x.shape in ((), (1,)))
    return "axis" not in kwargs and len(counts) >= max(x.ndim, 1) and not are_alike


def _has_sizes(x: Array, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    return bool(_integers(args) or kwargs.keys() & {"size", "start_dim", "end_dim"})


def _is_put_of_arrays(x: Array, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    return len(args) > 1 and "mode" not in kwargs and all(isinstance(each, np.ndarray) for each in args[:2])


DISPUTES = {
    "data": Dispute("memoryview(x)", "np.asarray(x)"),
    "flatten": Dispute("np.ravel(x, order)", "np.reshape(x, shape)", _has_sizes),
    "max": Dispute("np.max(x, axis)", "np.max(x, axis), np.argmax(x, axis)", _is_along_an_axis),
    "mean": Dispute("np.mean(x, ())", "np.mean(x)", _is_along_no_axes),
    "min": Dispute("np.min(x, axis)", "np.min(x, axis), np.argmin(x, axis)", _is_along_an_axis),
    "nonzero": Dispute("np.nonzero(x)", "np.argwhere(x)", _unless()),
    "put": Dispute("np.put(x, indices, values)", "np.put(y := np.copy(x), indices, values)", _is_put_of_arrays),
    "repeat": Dispute("np.repeat(x, repeats, axis)", "np.tile(x, repeats)", _is_tiling),
    "resize": Dispute("np.resize(x, shape)", "np.reshape(x, shape)", _unless("refcheck")),
    "size": Dispute("np.size(x)", "np.shape(x)"),
    "sort": Dispute("x[...] = np.sort(x, axis)", "np.sort(x, axis), np.argsort(x, axis)", _unless("kind", "order")),
    "std": Dispute("np.std(x, axis)", "np.std(x, axis, ddof=1)", _is_spread),
    "sum": Dispute("np.sum(x, ())", "np.sum(x)", _is_along_no_axes),
    "transpose": Dispute("np.transpose(x, axes)", "np.swapaxes(x, first, second)", _is_a_swap),
    "var": Dispute("np.var(x, axis)", "np.var(x, axis, ddof=1)", _is_spread),
    "view": Dispute("x.view(dtype)", "np.reshape(x, shape)", _has_sizes),
}


def check_index(array: Array, index: tuple[object, ...], value: object = None) -> None:
    """Raises if PyTorch would read the index of a tensor's array differently. `value` is what is assigned, if any."""
    picking = [k for k, entry in enumerate(index) if not (entry is None or entry is ... or type(entry) is slice)]
    if not picking or picking[-1] - picking[0] < len(picking) or isinstance(value, int | float | np.generic):
        return
    # NumPy moves the picked axes to the front. PyTorch first applies the integers and drops an empty `...`.
    used = sum(_axes_picked(index[k]) for k in picking) + sum(type(entry) is slice for entry in index)
    left = [k for k, entry in enumerate(index) if entry is not ... or used < array.ndim]
    left = [k for k in left if k not in picking or _is_array(index[k])]
    arrays = [place for place, k in enumerate(left) if k in picking]
    if arrays and arrays[0] and arrays[-1] - arrays[0] < len(arrays):
        raise TypeError(
            "PyTorch and NumPy read an index such as `x[0, :, indices]` differently, and `x` comes from a tensor; "
            "write `x[0][:, indices]` for PyTorch's meaning, or `np.moveaxis(x[0], 1, 0)[indices]` for NumPy's"
        )


def _is_array(entry: object) -> bool:
    return isinstance(entry, list | tuple | range) or bool(getattr(entry, "ndim", 0))


def _axes_picked(entry: object) -> int:
    return entry.ndim if isinstance(entry, np.ndarray) and entry.dtype == bool else 1


def check_attribute(array: Array, name: str, args: Sequence[object] | None, kwargs: Mapping[str, object]) -> None:
    """Raises if this use of a tensor's array has two meanings. With `args` the attribute is called, and else read."""
    dispute = DISPUTES[name]
    if dispute.applies is None or (args is not None and dispute.applies(array, args, kwargs)):
        raise dispute.error(name)


def check_stand_in(array: object, name: str, args: Sequence[object] | None, kwargs: Mapping[str, object]) -> None:
    """The same checks for a lazy array, in a trace whose derived arrays are those that come from tensors."""
    if name in DISPUTES and is_derived_array(array):
        check_attribute(cast(Array, array), name, args, kwargs)
    elif name in ("__getitem__", "__setitem__") and args and type(args[0]) is tuple and is_derived_array(array):
        check_index(cast(Array, array), args[0], *args[1:])
