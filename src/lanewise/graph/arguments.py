"""Checks the arrays of a run against what the graph declares, before anything is computed or written."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.graph.recipe import Recipe
from lanewise.graph.variant import RECENT_SIZES, Named, Shapes
from lanewise.ir import Array, DType, Node, Shape, dtypes, sizes

_KINDS_TAKEN = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}
"""For each kind of input, the kinds of Python's numbers that it converts."""


class Signature:
    """Checks a run's inputs.

    It remembers the shapes that have passed, since that is much of the cost of a small run.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._named = functools.lru_cache(RECENT_SIZES)(functools.partial(_named_sizes, recipe))

    def bind(self, given: Mapping[str, Any]) -> tuple[dict[str, Array], Named]:
        """C-contiguous arrays in the declared order, and the named sizes that their shapes give."""
        if not isinstance(given, Mapping):
            raise TypeError(f"the inputs must be a dict of arrays by name, not {type(given).__name__}")
        declared = self._recipe.inputs
        arrays = {name: _as_array(name, given[name], spec.dtype) for name, spec in declared.items() if name in given}
        if not len(arrays) == len(given) == len(declared):
            self._check_names(given)
        return arrays, self._named(tuple(arrays), tuple([array.shape for array in arrays.values()]))

    def _check_names(self, given: Mapping[str, Any]) -> None:
        required = self._recipe.required
        faults = [f"missing input {name!r}" for name in required if name not in given]
        faults += [f"unknown input {name!r}" for name in given if name not in self._recipe.inputs]
        if faults:
            raise ValueError(f"{'; '.join(faults)} (the graph takes {', '.join(map(repr, required)) or 'no inputs'})")


def _named_sizes(recipe: Recipe, names: tuple[str, ...], shapes: Shapes) -> Named:
    """The value of each name in these inputs' shapes. Raises if a shape does not fit its declaration."""
    named: dict[str, int] = {}
    origins: dict[str, str] = {}
    for name, actual in zip(names, shapes, strict=True):
        declared = recipe.inputs[name]
        if declared.shape is None:
            continue
        pairs = zip(declared.shape, actual, strict=True)
        if len(declared.shape) != len(actual) or any(isinstance(n, int) and n != m for n, m in pairs):
            raise ValueError(f"input {name!r} has shape {actual}, but the graph takes {declared.shape}")
        place = f"in input {name!r} of shape {actual}"
        for label, size in zip(declared.labels, actual, strict=True):
            if label is not None:
                origin = origins.setdefault(label, place)
                if named.setdefault(label, size) != size:
                    raise ValueError(f"size {label!r} is {named[label]} {origin}, but {size} {place}")
    return tuple(named.items())


def unmasked(role: str, value: Any) -> Any:
    """The value itself, unless it is a masked array. `role` names it in the error."""
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{role} is a masked array, and a graph would ignore its mask; use .filled()")
    return value


def _as_array(name: str, value: Any, dtype: DType) -> Array:
    if type(value) is not np.ndarray:
        value = _converted(name, unmasked(f"input {name!r}", value), dtype)
    if not _has_dtype(value, dtype):
        raise TypeError(f"input {name!r} has dtype {value.dtype}, but the graph takes {dtype}")
    return np.asarray(value, dtype, order="C")


def _converted(name: str, value: Any, dtype: DType) -> Array:
    """An input that is no ndarray, as one.

    Python's numbers have no width of their own, so they take the input's, if it is of their kind.
    """
    is_untyped = isinstance(value, list | tuple | int | float | complex) and not isinstance(value, np.generic)
    kinds = _KINDS_TAKEN["f" if dtypes.is_float(dtype) else dtype.kind]
    try:
        array = np.asarray(value)
        if is_untyped and (array.dtype.kind in kinds or not array.size):
            return np.asarray(array.tolist() if dtype.kind in "iu" else array, dtype)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"input {name!r} is not an array of {dtype}: {error}") from None
    return array


def _has_dtype(array: Array, dtype: DType) -> bool:
    return bool(array.dtype == dtype or array.dtype.newbyteorder() == dtype)


def check_out(out: Mapping[str, Any], results: Mapping[str, Node], named: Mapping[str, int]) -> None:
    """Raises unless each array in `out` can take the output of its name."""
    if not isinstance(out, Mapping):
        raise TypeError(f"out must be a dict of arrays by output name, not {type(out).__name__}")
    for name, array in out.items():
        if name not in results:
            raise ValueError(f"out: unknown output {name!r} (the graph gives {', '.join(map(repr, results))})")
        dtype, shape = results[name].dtype, _evaluated(results[name].shape, tuple(named.items()))
        if not isinstance(array, np.ndarray):
            raise TypeError(f"out[{name!r}] must be an array, not {type(array).__name__}")
        if not _has_dtype(array, dtype):
            raise TypeError(f"out[{name!r}] has dtype {array.dtype}, but the output is {dtype}")
        if array.shape != shape:
            raise ValueError(f"out[{name!r}] has shape {array.shape}, but the output's is {shape}")
        if not array.flags.writeable:
            raise ValueError(f"out[{name!r}] is read-only")


@functools.lru_cache(RECENT_SIZES)
def _evaluated(shape: Shape, named: Named) -> tuple[int, ...]:
    return tuple(sizes.evaluate(size, dict(named)) for size in shape)


def is_direct(target: Array, others: Sequence[Array]) -> bool:
    """Whether kernels can write into `target` while they use the other arrays."""
    is_plain = target.flags.c_contiguous and target.flags.aligned and target.dtype.isnative
    return is_plain and not any(np.may_share_memory(target, other) for other in others)
