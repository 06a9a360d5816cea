"""The allow-list: callables whose results follow from their arguments, and that touch nothing else."""

import builtins
import cmath
import copy
import enum
import functools
import itertools
import math
import numbers
import operator
from types import BuiltinMethodType, FunctionType, ModuleType
from typing import Any

import ml_dtypes
import numpy as np

from lanewise.ops import Operator

_NAMES: dict[ModuleType, str] = {
    builtins: """abs all any bin bool bytes callable chr complex dict divmod enumerate filter float format frozenset
        getattr hasattr hex int isinstance issubclass iter len list map max min next object ord pow range repr reversed
        round set slice sorted str sum tuple type zip""",
    copy: "copy deepcopy",
    functools: "partial reduce wraps",
    ml_dtypes: "bfloat16 finfo iinfo",
    numbers: "Complex Integral Number Rational Real",
    np: """arange array asanyarray asarray ascontiguousarray asfortranarray bartlett blackman broadcast broadcast_shapes
        c_ diag_indices dtype empty errstate eye finfo fromfunction fromiter full hamming hanning identity iinfo
        index_exp indices isdtype isfortran isscalar issubdtype iterable kaiser mgrid ndarray ndenumerate ndindex ogrid
        ones promote_types r_ require s_ tri tril_indices triu_indices zeros""",
    np.fft: "fftfreq rfftfreq",
    np.lib.array_utils: "normalize_axis_index normalize_axis_tuple",
    np.lib.stride_tricks: "as_strided",
}
_LISTED = {id(getattr(module, name)) for module, names in _NAMES.items() for name in names.split()}
_LISTED |= {
    id(value) for module in (cmath, itertools, math, operator) for value in vars(module).values() if callable(value)
}

ArrayFunction: Any = type(np.sum)
_ARRAY_FUNCTIONS_WITH_EFFECTS = ("save", "array2string", "array_repr", "array_str")
_NAMEDTUPLE_MEMBERS = {"__annotate_func__", "__getnewargs__", "__new__", "__replace__", "__repr__"}
_NAMEDTUPLE_MEMBERS |= {"_asdict", "_make", "_replace"}


def is_pure(value: object) -> bool:
    if id(value) in _LISTED or isinstance(value, Operator | np.finfo | np.iinfo):
        return True
    if isinstance(value, BuiltinMethodType):
        return isinstance(value.__self__, np.ufunc) and is_pure(value.__self__)
    if isinstance(value, np.ufunc):
        return any(not loop.endswith("O") for loop in value.types) or not value.types  # `frompyfunc` calls anything
    if isinstance(value, ArrayFunction):
        return not value.__name__.startswith(_ARRAY_FUNCTIONS_WITH_EFFECTS)
    if not isinstance(value, type):
        return type(value).__module__ == "typing"
    if issubclass(value, np.generic | BaseException):
        return value.__module__.partition(".")[0] in ("builtins", "numpy") and value is not np.datetime64
    has_defaults = issubclass(value, tuple) and getattr(value.__new__, "__defaults__", None)  # which may change
    return value.__module__ in ("collections.abc", "typing") or (is_plain_record(value) and not has_defaults)


def is_plain_record(kind: type) -> bool:
    """Whether this is a namedtuple or an enumeration with no behaviour and no state beyond its fields."""
    if issubclass(kind, enum.Enum):
        members = [v for base in kind.__mro__ if base.__module__ != "enum" for v in vars(base).values()]
        code = [v for v in members if isinstance(v, FunctionType | property | classmethod | staticmethod)]
        plain_values = all(type(member.value) in (int, float, str) for member in kind)
        names = {name for owner in (kind, *kind) for name in vars(owner) if not name.startswith("_")}
        is_bare = names <= kind.__members__.keys()
        return plain_values and is_bare and all(getattr(function, "__module__", None) == "enum" for function in code)
    if kind.__bases__ != (tuple,) or not hasattr(kind, "_fields"):
        return False
    return all(
        name in _NAMEDTUPLE_MEMBERS or name in vars(kind)["_fields"] or (name.startswith("_") and not callable(member))
        for name, member in vars(kind).items()
    )
