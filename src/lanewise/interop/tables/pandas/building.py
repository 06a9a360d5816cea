"""Calls that make a table of columns. pandas builds it, from arrays that one program has computed."""

from typing import Any

import pandas as pd

from lanewise.array.lazy import LazyArray
from lanewise.array.registry import Method
from lanewise.capture.world import Outside, World
from lanewise.interop.tables import steps
from lanewise.interop.tables.libraries import is_table
from lanewise.interop.tables.operation import is_number
from lanewise.interop.tables.pandas.versions import copies_on_write
from lanewise.interop.tables.steps import collect, is_function, look, set_column
from lanewise.interop.tables.table import DTYPES, Table


def assign(world: World, frame: object, /, *args: object, **columns: object) -> object:
    """`frame.assign(...)`. A function among the values is traced, and sees the columns before its own."""
    functions = [name for name, each in columns.items() if is_function(each)]
    if args or not all(name in functions or _is_column(each) for name, each in columns.items()):
        return NotImplemented
    real: Any = world.outside(frame)
    if not functions:
        return collect(world, Method("assign"), real, columns)
    if world.tape.ask(_has_levels, real._register):
        return NotImplemented
    result: Outside = look(world, ".assign()", Method("copy"), real, (), {"deep": not copies_on_write(world)})
    for name, each in columns.items():
        value = world.call(each, result) if name in functions else each
        if _is_column(value := world.current(value)):
            set_column(world, result, name, value)
        else:
            world.operate("setitem", result, name, value)
    return result


def pipe(world: World, table: object, /, *args: object, **kwargs: object) -> object:
    """`table.pipe(function, ...)`. Under copy-on-write, the function gets a shallow copy."""
    if args and is_function(args[0]) and copies_on_write(world):
        table = world.call(Method("copy"), table, deep=False)
    return steps.pipe(world, table, *args, **kwargs)


def _is_column(value: object) -> bool:
    return is_table(value) or type(value) is LazyArray or is_number(value) or type(value) is str


def _has_levels(frame: Any) -> bool:
    return isinstance(frame.columns, pd.MultiIndex)


def construct(kind: type, world: World, /, *args: Any, **options: Any) -> object:
    """`pd.Series(array)` or `pd.DataFrame({...})`.

    A Series would copy its array. A copy of pending work costs nothing, so it is given such a copy to keep.
    """
    if len(args) != 1 or options.keys() - {"index", "name"} or not isinstance(options.get("name", ""), str):
        return NotImplemented
    if "index" in options and not isinstance(options["index"], pd.Index):
        return NotImplemented
    data: Any = world.current(args[0])
    if kind is pd.Series and _is_vector(data):
        return collect(world, kind, data.copy() if copies_on_write(world) else data, {**options, "copy": False})
    if kind is not pd.DataFrame or type(data) is not dict or {*map(type, data)} != {str}:
        return NotImplemented
    columns: dict[str, Any] = {name: world.current(each) for name, each in data.items()}
    if not all(_is_vector(each) or (is_table(each) and each.__class__ is pd.Series) for each in columns.values()):
        return NotImplemented
    if not any(type(each) in (Table, LazyArray) for each in columns.values()):
        return NotImplemented
    return collect(world, kind, columns, options)


def _is_vector(value: object) -> bool:
    return type(value) is LazyArray and value.ndim == 1 and value.dtype in DTYPES
