"""Slices of a table that has not been made.

Their labels are new, so in each call xarray slices a table with no data.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from lanewise.array.operands import leaves
from lanewise.array.registry import Method
from lanewise.array.stand_in import type_of
from lanewise.capture.world import World
from lanewise.interop.tables.operation import require
from lanewise.interop.tables.table import Table, form_in, parts_of
from lanewise.interop.tables.xarray.forms import dimensions_of, take_apart, variables_of
from lanewise.interop.tables.xarray.operation import OnXarray


def isel(op: OnXarray, table: Table, indexers: Any = None, drop: object = False, **named: Any) -> Table:
    places = named if indexers is None else indexers
    require(type(places) is dict and not (named and indexers) and type(drop) is bool, "the indexers are no dict")
    require(all(type(dim) is str and dim in op.sizes for dim in places), "it has no such dimension")
    require(all(type(each) is slice or type_of(each) is int for each in places.values()), "an index is an array")
    require(all(each is None or type_of(each) is int for each in leaves(places)), "a bound is no integer")
    are_sliced = [key is None or places.keys() & dims for key, dims in dimensions_of(table.form).items()]
    require(all(are_sliced), "both Datasets would hold the very same variable")
    make, sources = table.maker()
    shapes = op.trace.exposed(tuple([array.shape for array in table.arrays]))
    operands = op.trace.reals([shapes, places], shares=False)
    form = form_in(op.trace.tape.call(_labels_of_slice, make, *operands, drop, *sources), op.labels)
    require(form is not None, "the slice is empty")
    arrays = [x[(*[places.get(dim, slice(None)) for dim in dims], ...)] for dims, x in variables_of(table).values()]
    return Table(op.world, op.library, form, arrays)


def _labels_of_slice(make: Callable[..., Any], shapes: Any, places: Any, drop: bool, *sources: object) -> object:
    """The step that gives the slice's form and labels."""
    hollow = make(*[np.broadcast_to(0.0, shape) for shape in shapes], *sources)
    return parts_of(take_apart, hollow.isel(places, drop=drop))


def diff(world: World, table: Any, /, *args: object, **kwargs: object) -> object:
    """The first difference of a DataArray's floats, with the labels of the later elements."""
    given = [*args, *kwargs.values()]
    if type(table) is not Table or table.__class__ is not xr.DataArray or table.arrays[0].dtype.kind != "f":
        return NotImplemented
    ((dims, _),) = variables_of(table).values()
    if len(given) != 1 or kwargs.keys() - {"dim"} or type(given[0]) is not str or given[0] not in dims:
        return NotImplemented
    later = world.call(Method("isel"), table, {given[0]: slice(1, None)})
    earlier = world.attribute(table, "data")
    return world.operate("sub", later, earlier[(*[slice(-1) if dim == given[0] else slice(None) for dim in dims],)])
