"""The parameters at which NumPy does not read a list as `np.array` would. A test sweeps NumPy for others."""

import enum
from collections.abc import Mapping

import numpy as np

from lanewise.array.registry import Method


class Reading(enum.Enum):
    """What a function makes of a list."""

    ARRAY = "what `np.array` makes"
    SUBSCRIPT = "what `np.array` makes, as an index of an array"
    INDICES = "an array of indices, to which it casts any other numbers"
    POSITIONS = "an array of indices if it holds integers, with rules of its own for other numbers"
    VALUES = "an array of the first argument's dtype, with an error for a number that does not fit"
    FLAGS = "an array of booleans, to which it casts any other numbers"
    OPERANDS = "an array of each item"
    LIST = "no array: it refuses a list, gives it back, or tells it from an array"


_PARAMETERS: list[tuple[Reading, int, str, tuple[object, ...]]] = [
    (Reading.INDICES, 0, "x", (np.bincount,)),
    (Reading.INDICES, 1, "ind", (np.put,)),
    (Reading.INDICES, 1, "indices", (np.take, Method("put"))),
    (Reading.INDICES, 1, "repeats", (np.repeat,)),
    (Reading.POSITIONS, 1, "indices_or_sections", (np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit)),
    (Reading.POSITIONS, 1, "obj", (np.insert,)),
    (Reading.VALUES, 1, "val", (np.fill_diagonal,)),
    (Reading.VALUES, 2, "v", (np.put,)),
    (Reading.VALUES, 2, "vals", (np.place,)),
    (Reading.VALUES, 2, "values", (np.insert, np.putmask, np.put_along_axis, Method("put"))),
    (Reading.OPERANDS, 1, "choicelist", (np.select,)),
    (Reading.OPERANDS, 1, "choices", (np.choose,)),
    (Reading.LIST, 0, "a", (np.put, np.putmask, np.fill_diagonal, np.rollaxis, np.array2string, np.array_str)),
    (Reading.LIST, 0, "arr", (np.put_along_axis, np.take_along_axis, np.place, np.array_repr)),
    (Reading.LIST, 0, "arr", (np.diag_indices_from, np.tril_indices_from, np.triu_indices_from)),
    (Reading.LIST, 0, "ary", (np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit)),
    (Reading.LIST, 0, "arrays", (np.block,)),
    (Reading.LIST, 0, "begindates", (np.busday_count,)),
    (Reading.LIST, 0, "dates", (np.is_busday, np.busday_offset)),
    (Reading.LIST, 0, "dst", (np.copyto,)),
    (Reading.LIST, 0, "filt", (np.trim_zeros,)),
    (Reading.LIST, 0, "sample", (np.histogramdd,)),
    (Reading.LIST, 0, "x", (np.unstack,)),
    (Reading.LIST, 1, "enddates", (np.busday_count,)),
    (Reading.LIST, 1, "indices", (np.take_along_axis, np.put_along_axis)),
]
_READINGS: dict[tuple[object, int | str], Reading] = {
    (function, key): reading
    for reading, position, name, functions in _PARAMETERS
    for function in functions
    for key in (position, name)
}
_OF_DTYPES = (np.result_type, np.common_type)
_GIVING_BACK = {np.diff: ("a", "n"), np.nan_to_num: ("x", "copy")}
"""With the option that is named second, these may give their first argument back."""


def target_of(arguments: Mapping[int | str, object]) -> object:
    """The array whose dtype `Reading.VALUES` take, among the arguments by position or keyword."""
    return next((arguments[key] for key in (0, "a", "arr") if key in arguments), None)


def reading_of(function: object, key: int | str, count: int, keywords: Mapping[str, object]) -> Reading:
    """What a call with `count` positional arguments makes of a list at that position or keyword."""
    if isinstance(function, Method) and (function, key) not in _READINGS:
        function = getattr(np, function.name, function)
    if key == "where":
        return Reading.FLAGS
    if function in _OF_DTYPES:
        return Reading.LIST
    if function in _GIVING_BACK:
        first, option = _GIVING_BACK[function]
        if key in (0, first) and (count > 1 or option in keywords):
            return Reading.LIST
    return _READINGS.get((function, key), Reading.ARRAY)
