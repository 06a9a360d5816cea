"""Series and DataFrames as forms, labels and arrays. A form is the class, the name, the axes and the attributes."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lanewise.interop.tables.labels import Form, Irregular, listed, named, placed
from lanewise.interop.tables.table import DTYPES, Parts, Table, checked

MOST_COLUMNS = 32
"""Of a frame whose columns lie apart. Each is an input of the kernel."""


def take_apart(table: Any) -> Parts:
    """The labels are copies, since the function may go on to change the table's."""
    labels: list[object] = []
    if not table.flags.allows_duplicate_labels:
        raise Irregular
    if type(table) is pd.Series:
        name, arrays = named(table.name, labels), [checked(table._values)]
    else:
        name, arrays = None, _arrays_of(table)
    axes = tuple([placed(axis.view(), labels) for axis in table.axes])
    return (type(table), name, axes, listed(table.attrs and copy.deepcopy(table.attrs), labels)), labels, arrays


def _arrays_of(frame: Any) -> list[Any]:
    """One with both axes, or else one for each column."""
    blocks = frame._mgr.blocks
    if len({block.dtype for block in blocks}) != 1 or type(blocks[0].values) is not np.ndarray:
        raise Irregular
    if blocks[0].dtype not in DTYPES or (len(blocks) > 1 and len(frame.columns) > MOST_COLUMNS):
        raise Irregular
    return [checked(frame.values)] if len(blocks) == 1 else [*map(checked, frame._iter_column_arrays())]


def put_together(form: Form, labels: Sequence[Any], arrays: Sequence[Any]) -> object:
    """The array is the table's alone, so pandas needs to know of no other that shares it."""
    kind, name, axes, attributes = form
    if kind is pd.Series:
        table = kind(arrays[0], labels[axes[0]].view(), name=None if name is None else labels[name], copy=False)
    else:
        table = kind(arrays[0], labels[axes[0]].view(), labels[axes[1]].view(), copy=False)
    if attributes:
        table.attrs = copy.deepcopy({key: labels[position] for key, position in attributes})
    return table


def values_of(table: Table) -> Any:
    return table.arrays[0] if len(table.arrays) == 1 else np.stack(table.arrays).T


def options() -> tuple[object, ...]:
    return pd.get_option("future.python_scalars"), pd.get_option("compute.use_bottleneck")
