"""DataArrays and Datasets as forms, labels and arrays.

A form is a tuple of the class, the name, the variables in their order, and a Dataset's own dimensions, attributes and
encoding. A variable is its name, dimensions, attributes, encoding and role. The role is None for data; for a coordinate
it is its label, whether it is indexed, and its original.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from xarray.core.duck_array_ops import array_equiv
from xarray.core.indexes import PandasIndex
from xarray.core.options import OPTIONS
from xarray.core.utils import equivalent

from lanewise.interop.tables.labels import Form, Irregular, Original, are_identical, listed, named, placed
from lanewise.interop.tables.table import Parts, Table, checked

NAME, VARIABLES = 1, 2
"""Positions in a form. It is a plain tuple, because each call makes and compares one."""


class Coordinate(NamedTuple):
    """The label of a coordinate. An operation may transpose it, so the form's dimensions can have another order."""

    kind: type
    dims: tuple[Hashable, ...]
    data: Any
    pandas_index: Any


def take_apart(table: Any) -> Parts:
    labels: list[object] = []
    if type(table) is xr.DataArray:
        name, own, coordinates = named(table.name, labels), ((), (), ()), table._coords
        variables = [(None, table._variable), *coordinates.items()]
    else:
        name, coordinates, variables = None, table._coord_names, table._variables.items()
        own = tuple(table._dims), listed(table._attrs, labels), listed(table._encoding, labels)  # type: ignore[assignment]
    entries: list[object] = []
    arrays, indexes = [], table._indexes
    spanned, used = set[Hashable](), set[Hashable]()
    for key, variable in variables:
        dims, role = variable.dims, None
        if key in coordinates:
            index = indexes.get(key)
            if index is not None and (type(index) is not PandasIndex or dims != (key,)):
                raise Irregular
            label = placed(Coordinate(type(variable), dims, variable._data, index), labels)
            role = label, index is not None, placed(Original(variable, _state_of), labels)
            used.update(dims)
        else:
            arrays.append(_array_of(variable))
            spanned.update(dims)
        if type(key) is not str and (key is not None or entries or type(table) is xr.Dataset):
            raise Irregular
        entries.append((key, dims, listed(variable._attrs, labels), listed(variable._encoding, labels), role))
    if not arrays or not used <= spanned or any(type(dim) is not str for dim in spanned):
        raise Irregular
    return (type(table), name, tuple(entries), *own), labels, arrays


def _state_of(variable: Any) -> tuple[object, ...]:
    """The parts of a coordinate that can be changed in place."""
    attributes, encoding = variable._attrs or {}, variable._encoding or {}
    return *attributes, *attributes.values(), None, *encoding, *encoding.values()


def _array_of(variable: Any) -> Any:
    """A data variable's array, if it is in memory.

    Dask's arrays stay lazy, and a file is read only when xarray reads it.
    """
    if type(variable._data) is not np.ndarray and not variable._in_memory:
        raise Irregular
    if len(set(variable.dims)) < len(variable.dims):
        raise Irregular
    return checked(variable.data)


def put_together(form: Form, labels: Sequence[Any], arrays: Sequence[Any]) -> object:
    kind, name, entries, order, *own = form
    variables, coordinates, indexes, data = {}, set(), {}, iter(arrays)
    for key, dims, attributes, encoding, role in entries:
        details = _filled(attributes, labels), _filled(encoding, labels)
        if role is None:
            variables[key] = xr.Variable(dims, next(data), *details, fastpath=True)
            continue
        coordinate: Coordinate = labels[role[0]]
        if (original := labels[role[2]]).value is None:
            variable = coordinate.kind(coordinate.dims, coordinate.data, *details, fastpath=True)
            original.fill(variable if variable.dims == dims else variable.transpose(*dims), _state_of)
        variables[key] = original.value
        coordinates.add(key)
        if role[1]:
            indexes[key] = coordinate.pandas_index
    if kind is xr.DataArray:
        variable = variables.pop(None)
        return kind(variable, variables, name=None if name is None else labels[name], indexes=indexes, fastpath=True)
    attributes, encoding = (_filled(each, labels) for each in own)
    sizes = {dim: size for each in variables.values() for dim, size in zip(each.dims, each.shape, strict=True)}
    dims = {dim: sizes[dim] for dim in order}
    return kind._construct_direct(variables, coordinates, dims, attributes, indexes, encoding)


def _filled(entries: Sequence[tuple[str, int]], labels: Sequence[Any]) -> dict[str, Any] | None:
    return {key: labels[position] for key, position in entries} if entries else None


def dimensions_of(form: Form) -> dict[str | None, tuple[str, ...]]:
    """The dimensions of each data variable, by its name. A DataArray's has the name None."""
    return {key: dims for key, dims, _, _, role in form[VARIABLES] if role is None}


def variables_of(table: Table) -> dict[str | None, tuple[tuple[str, ...], Any]]:
    """The dimensions and the lazy array of each data variable, by its name."""
    pairs = zip(dimensions_of(table.form).items(), table.arrays, strict=True)
    return {key: (dims, array) for (key, dims), array in pairs}


def are_same(first: Coordinate, second: Coordinate) -> bool | None:
    """Whether two coordinates are so alike that either would do for a result's. None if only xarray can say."""
    if first.pandas_index is not None:
        one, other = first.pandas_index, second.pandas_index
        return one is other or (one.coord_dtype == other.coord_dtype and are_identical(one.index, other.index)) or None
    if first.dims != second.dims or first.kind is not second.kind:
        return None
    if first.data is second.data:
        return True
    are_plain = type(first.data) is type(second.data) is np.ndarray and first.data.dtype == second.data.dtype
    return bool(array_equiv(first.data, second.data)) if are_plain else None


def are_equal(first: object, second: object) -> bool:
    try:
        return bool(equivalent(first, second))
    except (ValueError, TypeError):
        return False


def options() -> tuple[object, ...]:
    return tuple([value for key, value in OPTIONS.items() if key.startswith(_SETTINGS)])


_SETTINGS = ("arithmetic_", "keep_attrs", "use_")
