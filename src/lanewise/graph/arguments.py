"""Checks the arrays of a run against what the graph declares, before anything is computed or written."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.graph.recipe import Input
from lanewise.graph.variants import Named
from lanewise.ir import Array, DType, Node, dtypes, sizes


def checked_inputs(declared: Mapping[str, Input], given: Mapping[str, Any]) -> tuple[dict[str, Array], Named]:
    """C-contiguous arrays in the declared order, and the named sizes that their shapes give."""
    if not isinstance(given, Mapping):
        raise TypeError(f"the inputs must be a dict of arrays by name, not {type(given).__name__}")
    arrays = {name: _as_array(name, given[name], spec.dtype) for name, spec in declared.items() if name in given}
    if not len(arrays) == len(given) == len(declared):
        _check_names(declared, given)
    named: dict[str, int] = {}
    origins: dict[str, str] = {}
    for name, array in arrays.items():
        shape, labels = declared[name].shape, declared[name].labels
        if shape is None:
            continue
        if len(shape) != array.ndim or any(
            isinstance(n, int) and n != m for n, m in zip(shape, array.shape, strict=True)
        ):
            raise ValueError(f"input {name!r} has shape {array.shape}, but the graph takes {shape}")
        for label, actual in zip(labels, array.shape, strict=True):
            if label is not None:
                origin = origins.setdefault(label, name)
                if named.setdefault(label, actual) != actual:
                    raise ValueError(
                        f"size {label!r} is {named[label]} in input {origin!r} of shape {arrays[origin].shape}, "
                        f"but {actual} in input {name!r} of shape {array.shape}"
                    )
    return arrays, tuple(named.items())


def _check_names(declared: Mapping[str, Input], given: Mapping[str, Any]) -> None:
    required = [name for name, spec in declared.items() if spec.default is None]
    faults = [f"missing input {name!r}" for name in required if name not in given]
    faults += [f"unknown input {name!r}" for name in given if name not in declared]
    if faults:
        raise ValueError(f"{'; '.join(faults)} (the graph takes {', '.join(map(repr, required)) or 'no inputs'})")


def _as_array(name: str, value: Any, dtype: DType) -> Array:
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"input {name!r} is a masked array, and a graph would ignore its mask; use .filled()")
    try:
        array = np.asarray(value)
        # Python's numbers have no width of their own, so they take the input's, if it is of their kind.
        is_untyped = isinstance(value, list | tuple | int | float) and not isinstance(value, np.generic)
        kinds = "biuf" if dtypes.is_float(dtype) else "biu" if dtype.kind in "iu" else "b"
        if is_untyped and (array.dtype.kind in kinds or not array.size):
            array = np.asarray(array.tolist() if dtype.kind in "iu" else array, dtype)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"input {name!r} is not an array of {dtype}: {error}") from None
    if array.dtype != dtype and array.dtype.newbyteorder() != dtype:
        raise TypeError(f"input {name!r} has dtype {array.dtype}, but the graph takes {dtype}")
    return np.asarray(array, dtype, order="C")


def checked_out(out: Mapping[str, Any], results: Mapping[str, Node], named: Named) -> None:
    if not isinstance(out, Mapping):
        raise TypeError(f"out must be a dict of arrays by output name, not {type(out).__name__}")
    for name, array in out.items():
        if name not in results:
            raise ValueError(f"out: unknown output {name!r} (the graph gives {', '.join(map(repr, results))})")
        dtype = results[name].dtype
        shape = tuple(sizes.evaluate(size, dict(named)) for size in results[name].shape)
        if not isinstance(array, np.ndarray):
            raise TypeError(f"out[{name!r}] must be an array, not {type(array).__name__}")
        if array.dtype != dtype and array.dtype.newbyteorder() != dtype:
            raise TypeError(f"out[{name!r}] has dtype {array.dtype}, but the output is {dtype}")
        if array.shape != shape:
            raise ValueError(f"out[{name!r}] has shape {array.shape}, but the output's is {shape}")
        if not array.flags.writeable:
            raise ValueError(f"out[{name!r}] is read-only")


def is_direct(target: Array, others: Sequence[Array]) -> bool:
    """Whether kernels can write into `target` while they use the other arrays."""
    is_plain = target.flags.c_contiguous and target.flags.aligned and target.dtype.isnative
    return is_plain and not any(np.may_share_memory(target, other) for other in others)
