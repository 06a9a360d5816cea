"""DataArrays and Datasets whose numbers are in memory. This is imported only once a function has met one."""

from collections.abc import Callable
from typing import Any

import xarray as xr

from lanewise.array.registry import Method
from lanewise.capture.world import World
from lanewise.interop.tables.operation import require
from lanewise.interop.tables.steps import look, pipe
from lanewise.interop.tables.table import Library, Table, of_array, only_of
from lanewise.interop.tables.xarray import forms, selection
from lanewise.interop.tables.xarray.operation import OnXarray
from lanewise.interop.tables.xarray.rules import RULES


def _rename(world: World, table: Any, /, *args: object, **kwargs: object) -> object:
    """`rename`, done by xarray.

    The result holds the very same variable, so a change to either's attributes shows in both.
    """
    real: Any = world.outside(table)
    return look(world, ".rename()", table.__class__.rename, real, args, kwargs)


def _to_numpy(op: OnXarray, table: Table) -> object:
    require(table.__class__ is xr.DataArray, "it has several arrays")
    return table.arrays[0]


_PROPERTIES: dict[str, Callable[[Table], object]] = {
    "values": lambda table: table.arrays[0],
    "data": lambda table: table.arrays[0],
    "name": lambda table: table.read(table.form[forms.NAME], ".name"),
    "dims": lambda table: forms.dimensions_of(table.form)[None],
    "T": lambda table: table.world.call(Method("transpose"), table),
    **{name: of_array(name) for name in ("dtype", "shape", "ndim", "size")},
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
    idioms={Method("pipe"): pipe, Method("diff"): selection.diff, Method("rename"): _rename},
    properties={name: only_of(xr.DataArray, get) for name, get in _PROPERTIES.items()},
    views=frozenset(_VIEWS.split()),
    indexers=frozenset(map(type, (_SAMPLE.coords, _SAMPLE.sizes, _SAMPLE.data_vars, _SAMPLE.x.coords, _SAMPLE.x.loc))),
)
