"""Series and DataFrames as forms, labels and arrays.

A form is a tuple of the class, the name, the axes, the attributes, the axes' originals, and whether a frame is *split*:
whether its columns lie in several arrays. Only then is `.values` a copy, which can be written to.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.core.internals.managers import SingleBlockManager, create_block_manager_from_column_arrays

from lanewise.array.boundary import Origin
from lanewise.interop.tables.labels import Form, Irregular, Original, listed, named
from lanewise.interop.tables.pandas.versions import IS_PANDAS_2
from lanewise.interop.tables.table import Parts, Table, checked

NAME, AXES, ORIGINALS, IS_SPLIT = 1, 2, 4, 5
"""Positions in a form. It is a plain tuple, because each call makes and compares one."""
MOST_COLUMNS = 32
"""The most columns that a split frame may have, since each is an input of the kernel."""
MIXED = (np.dtype(np.float64), np.dtype(np.int64))
"""The only dtypes that a frame may mix. Work on it fuses where pandas begins by converting the integers."""


def take_apart(table: Any) -> Parts:
    """The table's parts. The labels are copies, since the function may go on to change the table's own."""
    labels: list[object] = []
    if not table.flags.allows_duplicate_labels:
        raise Irregular
    if type(table) is pd.Series:
        name, arrays = named(table.name, labels), [checked(table._values)]
    else:
        name, arrays = None, _arrays_of(table)
    axes: tuple[int, ...] = ()
    originals = axes
    for axis in table.axes:
        axes, originals = (*axes, len(labels)), (*originals, len(labels) + 1)
        labels += axis.view(), Original(axis, _state_of)
    attributes = listed(table.attrs and copy.deepcopy(table.attrs), labels)
    return (type(table), name, axes, attributes, originals, len(arrays) > 1), labels, arrays


def _state_of(index: Any) -> tuple[object, ...]:
    """The parts of an index that can be changed in place."""
    return tuple(index.names) if type(index) is pd.MultiIndex else (index.name, getattr(index, "freq", None))


def _arrays_of(frame: Any) -> list[Any]:
    """A frame's numbers: one array with both axes, or else one for each column."""
    blocks = frame._mgr.blocks
    if len(blocks) == 1:
        checked(blocks[0].values)
        return [frame.values]
    if IS_PANDAS_2 or len(frame.columns) > MOST_COLUMNS:  # in pandas 2, the blocks decide which writes go through
        raise Irregular
    dtypes = {checked(block.values).dtype for block in blocks}
    if len(dtypes) != 1 and dtypes != set(MIXED):
        raise Irregular
    return [*frame._iter_column_arrays()]


def put_together(form: Form, labels: Sequence[Any], arrays: Sequence[Any]) -> object:
    """The table with these parts. The arrays become its own; `share` is what links it to other tables."""
    kind, name, axes, attributes, originals, is_split = form
    indexes = [_index(labels, k, labels, j) for k, j in zip(axes, originals, strict=True)]
    if kind is pd.Series:
        table = kind._from_mgr(SingleBlockManager.from_array(arrays[0], *indexes), indexes)  # 3x as fast as Series()
        object.__setattr__(table, "_name", None if name is None else labels[name])
    elif is_split:
        columns = [*(arrays if len(arrays) > 1 else arrays[0].T)]
        manager = create_block_manager_from_column_arrays(columns, indexes[::-1], False, [None] * len(columns))
        table = kind._from_mgr(manager, manager.axes)
    else:
        table = kind(arrays[0], *indexes, copy=False)
    if attributes:
        table.attrs = copy.deepcopy({key: labels[position] for key, position in attributes})
    return table


def _index(labels: Sequence[Any], at: int, originals: Sequence[Any], at_original: int) -> Any:
    """The index that tables share for an axis. A new one is made from its label when it is first needed."""
    if (original := originals[at_original]).value is None:
        original.fill(labels[at].view(), _state_of)
    return original.value


def share(tables: Sequence[Any], paths: Sequence[Sequence[int]], changes: Sequence[tuple[Any, bool]]) -> None:
    """Makes each table, or each of its columns, a view of the first one that has been through the same changes.

    A table's path has the positions in `changes` of those that lead to it from the first table.
    """
    flags = [flag for flag, _ in changes]
    if not any(map(np.ndim, flags)):
        for table, source in _with_sources(tables, paths, flags):
            manager = source._mgr.copy(deep=False)
            manager.axes = [*table._mgr.axes]
            table._mgr = manager
        return
    blocks = tables[0]._mgr.blknos
    flags = [np.broadcast_to(flag, blocks.shape) for flag in flags]
    for k, (_, is_by_column) in enumerate(changes):
        if not is_by_column and blocks.any():  # of one block, only a split result has a flag for each column
            flags[k] = np.isin(blocks, blocks[flags[k]])
    for column in range(len(blocks)):
        for table, source in _with_sources(tables, paths, [flag[column] for flag in flags]):
            table.isetitem(column, source.iloc[:, column])


def _with_sources(tables: Sequence[Any], paths: Sequence[Sequence[int]], flags: Sequence[object]) -> Iterator[Any]:
    """Each table for which an earlier one has the same true flags on its path, together with that one."""
    sources: dict[frozenset[int], Any] = {}
    for table, path in zip(tables, paths, strict=True):
        if (source := sources.setdefault(frozenset(k for k in path if flags[k]), table)) is not table:
            yield table, source


def index_of(table: Table) -> object:
    """`table.index`, as the traced function gets it."""
    label, original = table.form[AXES][0], table.form[ORIGINALS][0]
    index = table.world.tape.call(_index, label.source, label.position, original.source, original.position)
    return table.world.boundary.take(index, Origin("a table's index", is_derived=True))


def values_of(table: Table) -> Any:
    """The table's numbers as one lazy array."""
    return table.arrays[0] if len(table.arrays) == 1 else np.stack(table.arrays).T


def is_mixed(table: Table) -> bool:
    return len({array.dtype for array in table.arrays}) > 1
