"""DataArrays and Datasets whose numbers are in memory. This is imported only once a function has met one."""

from collections.abc import Callable

import xarray as xr

from lanewise.array.registry import Method
from lanewise.interop.tables.operation import require
from lanewise.interop.tables.steps import pipe
from lanewise.interop.tables.table import Library, Table
from lanewise.interop.tables.xarray import forms, selection
from lanewise.interop.tables.xarray.operation import OnXarray
from lanewise.interop.tables.xarray.rules import RULES


def _of_data_array(get: Callable[[Table], object]) -> Callable[[Table], object]:
    return lambda table: get(table) if table.__class__ is xr.DataArray else NotImplemented


def _of_array(name: str) -> Callable[[Table], object]:
    return lambda table: table.world.attribute(table.arrays[0], name)


def _to_numpy(op: OnXarray, table: Table) -> object:
    require(table.__class__ is xr.DataArray, "it has several arrays")
    return table.arrays[0]


_PROPERTIES: dict[str, Callable[[Table], object]] = {
    "values": lambda table: table.arrays[0],
    "data": lambda table: table.arrays[0],
    "name": lambda table: table.read(table.form[1], ".name"),
    "dims": lambda table: forms.dimensions_of(table.form)[None],
    "T": lambda table: table.world.call(Method("transpose"), table),
    **{name: _of_array(name) for name in ("dtype", "shape", "ndim", "size")},
}
_VIEWS = """T assign_attrs attrs coords copy data data_vars dims drop_vars dtype expand_dims isel loc name ndim
    rename sel shape size sizes squeeze to_numpy transpose values"""
_SAMPLE = xr.Dataset({"x": ("t", [0])})

LIBRARY = Library(
    kinds=(xr.DataArray, xr.Dataset),
    take_apart=forms.take_apart,
    put_together=forms.put_together,
    are_equal=forms.are_equal,
    options=forms.options,
    operation=OnXarray,
    rules=RULES | {Method("isel"): selection.isel, Method("to_numpy"): _to_numpy},
    idioms={Method("pipe"): pipe, Method("diff"): selection.diff},
    properties={name: _of_data_array(get) for name, get in _PROPERTIES.items()},
    views=frozenset(_VIEWS.split()),
    indexers=frozenset(map(type, (_SAMPLE.coords, _SAMPLE.sizes, _SAMPLE.data_vars, _SAMPLE.x.coords, _SAMPLE.x.loc))),
)
