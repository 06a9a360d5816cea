"""Operands whose indexes xarray would leave as they are, and results in the form that it gives them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from xarray.core.indexes import PandasIndex

from lanewise.array.lazy import LazyArray
from lanewise.array.operands import broadcasts_to
from lanewise.interop.tables.labels import Form, Label, Original
from lanewise.interop.tables.operation import MODEL_LENGTH, Operation, is_number, require, tiny, with_labels
from lanewise.interop.tables.table import Table
from lanewise.interop.tables.xarray.forms import (
    VARIABLES,
    Coordinate,
    are_same,
    dimensions_of,
    put_together,
    variables_of,
)
from lanewise.ir import DType


class Variable(NamedTuple):
    """A data variable of the result."""

    name: str | None
    dims: tuple[str, ...]
    dtype: DType


class OnXarray(Operation):
    """An operation on DataArrays and Datasets."""

    @functools.cached_property
    def sizes(self) -> dict[str, Any]:
        sizes: dict[str, Any] = {}
        for table in self.tables:
            for dims, array in variables_of(table).values():
                for dim, size in zip(dims, array.shape, strict=True):
                    require(sizes.setdefault(dim, size) == size, "the sizes differ")
        return sizes

    @functools.cached_property
    def _coordinates(self) -> tuple[list[Label], dict[int, int]]:
        """The operands' distinct coordinates, and by the `id` of each label, its number among those."""
        self.trace.memory.evaluate(self.trace.memory.unwritten)  # a coordinate may be among the arrays
        distinct: list[Label] = []
        rivals: dict[tuple[str, bool], list[int]] = {}
        numbers: dict[int, int] = {}
        for key, _, _, _, role in (entry for table in self.tables for entry in table.form[VARIABLES] if entry[-1]):
            label, is_indexed, _ = role
            for number in rivals.setdefault((key, is_indexed), []):
                require((answer := self.labels.ask(are_same, distinct[number], label)) is not None, "it needs aligning")
                if answer:
                    break
            else:
                rivals[key, is_indexed].append(number := len(distinct))
                distinct.append(label)
            numbers[id(label)] = number
        return distinct, numbers

    def model_of(self, table: Table) -> object:
        numbers = self._coordinates[1]
        coordinates = {
            id(role[0]): _model_coordinate(numbers[id(role[0])], dims, role[1])
            for _, dims, _, _, role in table.form[VARIABLES]
            if role
        }
        arrays = [tiny(array.ndim, array.dtype) for array in table.arrays]
        models = coordinates | {id(label): Original() for label in self.originals_in(table.form)}
        return put_together(*with_labels(table.form, models), arrays)

    def originals_in(self, form: Form) -> list[Label]:
        return [role[2] for *_, role in form[VARIABLES] if role]

    def label_of(self, value: Any) -> Label:
        require(type(value) is Coordinate, "the result has a new label")
        numbers = np.asarray(value.data)
        require(numbers.dtype.kind == "i" and set(numbers.shape) <= {MODEL_LENGTH}, "the result has a new coordinate")
        return self._coordinates[0][int(numbers.flat[0]) // MODEL_LENGTH]

    @functools.cached_property
    def _described(self) -> tuple[Form, list[DType]]:
        _ = self.sizes
        return self.described(self.on_models())

    def variables(self) -> Iterator[Variable]:
        form, dtypes = self._described
        for (name, dims), dtype in zip(dimensions_of(form).items(), dtypes, strict=True):
            yield Variable(name, dims, dtype)

    def part(self, table: Table, variable: Variable) -> tuple[tuple[str, ...], Any]:
        """The dimensions and the array that this operand gives to a variable of the result."""
        parts = variables_of(table)
        require(None in parts or variable.name in parts, "a Dataset lacks the variable")
        return parts[None if None in parts else variable.name]

    def broadcast(self, operand: Any, variable: Variable, dims: Sequence[str]) -> Any:
        """An operand, with its axes at the places of these dimensions."""
        if type(operand) is Table:
            return arranged(*self.part(operand, variable), dims)
        if type(operand) is LazyArray and operand.ndim:
            shape = tuple([self.sizes[dim] for dim in dims])
            require(variable.name is None and broadcasts_to(operand.shape, shape), "an array does not fit")
        else:
            require(operand is None or is_number(operand) or type(operand) is LazyArray, "an operand is no number")
        return operand

    def each(self, compute: Callable[[Variable], Any]) -> Table:
        """The result, with `compute` giving each variable. Declines unless xarray gives the same dtypes and shapes."""
        arrays = []
        for variable in self.variables():
            array = compute(variable)
            require(isinstance(array, LazyArray) and array.dtype == variable.dtype, "xarray gives another dtype")
            require(array.shape == tuple([self.sizes[dim] for dim in variable.dims]), "xarray gives another shape")
            arrays.append(array if type(array) is LazyArray else self.trace.call(np.asarray, array))
        return Table(self.world, self.library, self._described[0], arrays)

    def elementwise(self, function: Callable[..., Any], *operands: object) -> Table:
        return self.each(lambda v: function(*[self.broadcast(each, v, v.dims) for each in operands]))


def arranged(own: Sequence[str], array: Any, dims: Sequence[str]) -> Any:
    """The array with its axes in the order of `dims`, and one of length 1 for each that it lacks."""
    require(set(own) <= set(dims), "a dimension is lost")
    if tuple(own) == tuple(dims):
        return array
    array = array.transpose([own.index(dim) for dim in dims if dim in own])
    return array[(*[slice(None) if dim in own else np.newaxis for dim in dims], ...)]


def _model_coordinate(number: int, dims: tuple[str, ...], is_indexed: bool) -> Coordinate:
    """A model's coordinate, whose values tell `number`."""
    if not is_indexed:
        return Coordinate(xr.Variable, dims, np.full((MODEL_LENGTH,) * len(dims), number * MODEL_LENGTH), None)
    index = PandasIndex(np.arange(MODEL_LENGTH) + number * MODEL_LENGTH, dims[0])
    return Coordinate(xr.IndexVariable, dims, index.create_variables()[dims[0]]._data, index)
