"""Checks that an operator, which pairs elements by position, pairs those that pandas or xarray would pair by label."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from lanewise.ops import Kind, Operator


class _Axis(NamedTuple):
    name: Hashable | None
    """The dimension's name in xarray. pandas pairs by no name."""
    index: Any
    """A pandas index, or None."""

    def matches(self, other: "_Axis") -> bool:
        if self.name is not None and other.name is not None and self.name != other.name:
            return False
        return self.index is None or other.index is None or bool(self.index.equals(other.index))


def check_aligned(operator: Operator[...], operands: Sequence[Any], axis: Any) -> None:
    """Raises `TypeError` if two operands have different labels along one axis.

    `axis` is the operator's option: a weight or a scale runs along it, where other operands are broadcast.
    """
    labelled = [(x, axes) for x in operands if (axes := _axes_of(x))]
    if operator.kind is Kind.LAYOUT or len(labelled) < 2:
        return
    rank = max(np.ndim(x) for x in operands)
    along = () if axis is None else sorted(normalize_axis_tuple(axis, rank))
    seen: list[tuple[int, _Axis]] = []
    for x, axes in labelled:
        places = along if len(axes) == len(along) else range(rank - len(axes), rank)
        for place, each in zip(places, axes, strict=True):
            if not all(each.matches(other) for at, other in seen if at == place):
                raise TypeError(
                    f"{operator.name} pairs elements by position, but a {type(x).__name__} has other labels along "
                    f"axis {place} than an earlier operand; align them first, or pass their `to_numpy()`"
                )
            seen.append((place, each))


def _axes_of(value: object) -> list[_Axis]:
    pandas, xarray = sys.modules.get("pandas"), sys.modules.get("xarray")
    if pandas is not None and isinstance(value, pandas.Series | pandas.DataFrame):
        return [_Axis(None, index) for index in value.axes]
    if xarray is not None and isinstance(value, xarray.DataArray | xarray.Variable):
        indexes = getattr(value, "indexes", {})
        return [_Axis(name, indexes.get(name)) for name in value.dims]
    return []
