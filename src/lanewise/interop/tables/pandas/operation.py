"""Operands that pandas would pair by position anyway, and results in the form that it gives them."""

import functools
import operator
from typing import Any

import numpy as np
import pandas as pd

from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.registry import Method, Unsupported
from lanewise.interop.tables.labels import Form, Label, Original, are_identical
from lanewise.interop.tables.operation import MODEL_LENGTH, Operation, Trivial, is_number, require, tiny, with_labels
from lanewise.interop.tables.pandas.forms import AXES, IS_SPLIT, MIXED, ORIGINALS, is_mixed, put_together, values_of
from lanewise.interop.tables.pandas.versions import copies_on_write, is_infinity_missing
from lanewise.interop.tables.sharing import Change, Family
from lanewise.interop.tables.table import Table
from lanewise.ir import DType

_AXES = {0: 0, "index": 0, "rows": 0, 1: 1, "columns": 1}


class OnPandas(Operation):
    """An operation on Series and DataFrames."""

    _along = 0
    """The axis of a frame that a Series among the operands runs along."""

    @functools.cached_property
    def lead(self) -> Table:
        """The first operand with the most axes."""
        return max(self.tables, key=lambda table: len(table.form[AXES]))

    @functools.cached_property
    def model(self) -> Any:
        return self.on_models()

    @property
    def dtype(self) -> DType:
        """The dtype of the table that pandas would return."""
        require(type(self.model) in self.library.kinds, "the result is no table")
        dtype: DType = self.library.take_apart(self.model)[2][0].dtype
        return dtype

    def axis(self, axis: object) -> int:
        number = _AXES.get(self.known(axis), 2)
        require(number < len(self.lead.form[AXES]), "it has no such axis")
        return number

    def aligned(self, *operands: object, axis: object = None, converts: bool = False) -> list[Any]:
        """The operands as arrays and numbers that broadcast. A Series pairs with a frame only along an `axis`.

        A frame of floats and integers gives floats, so it is only for an operation that `converts` its integers.
        """
        require(converts or not any(map(is_mixed, self.tables)), "the columns have different dtypes")
        require(not is_infinity_missing(), "an infinity counts as NaN")
        shape, axes = values_of(self.lead).shape, self.lead.form[AXES]
        self._along = 0 if axis is None or len(axes) == 1 else self.axis(axis)
        values = []
        for each in operands:
            if type(each) is Table:
                is_whole = len(each.form[AXES]) == len(axes)
                require(is_whole or axis is not None, "a Series meets a frame")
                for place, label in zip(self._places(each), each.form[AXES], strict=True):
                    require(self.labels.ask(are_identical, axes[place], label), "the indexes differ")
                values.append(values_of(each) if is_whole or self._along else values_of(each)[:, np.newaxis])
            else:
                require(is_number(each) or (type(each) is LazyArray and each.shape == shape), "the shapes differ")
                values.append(each)
        return values

    def _places(self, table: Table) -> list[int]:
        """For each of the table's axes, the axis of `lead` that it pairs with."""
        return [0, 1] if len(table.form[AXES]) == 2 else [self._along]

    def model_of(self, table: Table) -> object:
        axes = table.form[AXES]
        indexes = {id(label): _model_axis(place) for place, label in zip(self._places(table), axes, strict=True)}
        require(len(indexes) == len(axes), "its axes are one")
        models = indexes | {id(label): Original() for label in table.form[ORIGINALS]}
        arrays = [tiny(1, dtype) for dtype in MIXED] if is_mixed(table) else [tiny(len(axes), table.arrays[0].dtype)]
        return put_together(*with_labels(table.form, models), arrays)

    def originals_in(self, form: Form) -> list[Label]:
        return list(form[ORIGINALS])

    def label_of(self, value: object) -> Label:
        for place, label in enumerate(self.lead.form[AXES]):
            if isinstance(value, pd.Index) and are_identical(value, _model_axis(place)):
                found: Label = label
                return found
        raise Unsupported("the result has a new index")

    def result(self, data: Any) -> Any:
        """The table or the number with these values. Declines unless pandas gives the same dtype."""
        require(isinstance(data, LazyArray), "NumPy gives no array of a steady shape")
        if not data.ndim:
            require(type(data) is LazyScalar and is_number(self.model), "the result is no number")
            if not isinstance(self.model, np.generic):
                return self.trace.call(Method("item"), data)
            require(data.dtype == self.model.dtype, "pandas gives another dtype")
            return data
        form, dtypes = self.described(self.model)
        require(
            all(dtype == data.dtype for dtype in dtypes) and data.ndim == len(form[AXES]), "pandas gives another type"
        )
        require(not form[IS_SPLIT] or data.shape[1] > 1, "a single column does not lie apart")
        is_shared = any(data._storage is array._storage for table in self.tables for array in table.arrays)
        return Table(self.world, self.library, form, [data.copy("K") if is_shared else data])

    def unchanged(self, table: Table) -> Any:
        """The result of an operation that keeps all values. Under copy-on-write, pandas gives a view."""
        if table.is_real:
            raise Trivial
        return self.replaced(table, values_of(table))

    def replaced(self, table: Table, data: Any, *masks: Any, is_by_column: bool = False) -> Any:
        """The result of an operation that replaces what the masks select. If that is nothing, pandas gives a view."""
        result = self.result(data)
        is_alike = data.dtype == table.arrays[0].dtype and (result.form[IS_SPLIT] or not table.form[IS_SPLIT])
        if is_alike and self.trace.memory.follower is None and copies_on_write(self.world):
            axis = 0 if data.ndim == 2 and (is_by_column or table.form[IS_SPLIT]) else None
            changes = [Change(functools.reduce(operator.or_, masks).any(axis), is_by_column)] if masks else []
            Family.relate(table, result, changes)
        return result


def _model_axis(place: int) -> Any:
    return pd.Index(np.arange(MODEL_LENGTH) + place * MODEL_LENGTH)
