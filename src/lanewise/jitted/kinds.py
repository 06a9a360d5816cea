"""Sorts the values that a function meets by what they could do to a trace."""

import abc
import builtins
import enum
import functools
import inspect
import sys
from collections.abc import Iterable
from types import (
    BuiltinMethodType,
    EllipsisType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
    NotImplementedType,
    SimpleNamespace,
)
from typing import Any, Generic

import numpy as np

from lanewise.array.lazy import LazyArray
from lanewise.array.overseer import Overseen
from lanewise.jitted.allowed import is_plain_record, is_pure
from lanewise.runtime._native import Dispatcher


class Kind(enum.Enum):
    VALUE = "immutable, and equal to any other that behaves the same"
    PURE = "on the allow-list"
    ARRAY = "memory that can be traced"
    TUPLE = "a tuple or a namedtuple"
    CONTAINER = "a list or a dict"
    COMPOUND = "made of a few fields that never change"
    FUNCTION = "the user's own Python function"
    JITTED = "a function under `jit`"
    MODULE = "a module"
    HARMLESS = "has effects or state, but reaches no array that it is not given"
    NUMERICAL = "a function of NumPy's or SciPy's that is not on the allow-list"
    OBJECT = "the user's own class, or an object whose contents can be seen"
    FOREIGN = "a compiled function, or another library's"
    OPAQUE = "another library's class or object"
    FOREIGN_ARRAY = "an array with a meaning of its own"


FIELDS: dict[type, tuple[str, ...]] = {
    slice: ("start", "stop", "step"),
    functools.partial: ("func", "args", "keywords"),
    MethodType: ("__func__", "__self__"),
}
LONGEST_TABLE = 512
"""A longer tuple, list or dict of numbers and strings is not guarded item by item."""
NUMERICAL_PACKAGES = frozenset({"numpy", "scipy", "ml_dtypes", "lanewise"})
_HARMLESS_PACKAGES = {
    "_contextvars",
    "_random",
    "_warnings",
    "itertools",
    "logging",
    "random",
    "re",
    "time",
    "warnings",
}
_SPECIAL_MEMBERS = frozenset({"__del__", "__getattribute__", "__new__", "__slots__"})
_BUILTINS = frozenset(map(id, vars(builtins).values()))
_BY_TYPE: dict[type, Kind] = {
    **dict.fromkeys((bool, int, float, complex, str, bytes, range), Kind.VALUE),
    **dict.fromkeys((NoneType, EllipsisType, NotImplementedType, object, type(vars(np)["_NoValue"])), Kind.PURE),
    **dict.fromkeys((np.ndarray, np.memmap, Overseen), Kind.ARRAY),
    **dict.fromkeys((list, dict), Kind.CONTAINER),
    **dict.fromkeys(FIELDS, Kind.COMPOUND),
    **dict.fromkeys((SimpleNamespace, set), Kind.OBJECT),
    tuple: Kind.TUPLE,
}


def kind_of(value: Any, home: frozenset[str]) -> Kind:
    """`home` has the packages that count as the user's own even if they are installed."""
    kind = type(value)
    if kind is tuple and len(value) > LONGEST_TABLE and are_all_values(value):
        return Kind.PURE
    if kind in _BY_TYPE:
        return _BY_TYPE[kind]
    if issubclass(kind, ModuleType):
        return Kind.MODULE
    if issubclass(kind, LazyArray):
        return Kind.ARRAY
    if issubclass(kind, np.dtype | np.number | np.bool_) or (
        issubclass(kind, np.generic) and kind.__name__ == "bfloat16"
    ):
        return Kind.VALUE
    if hasattr(kind, "__array__") or hasattr(kind, "__dlpack__"):
        return Kind.HARMLESS if issubclass(kind, np.character | np.datetime64) else Kind.FOREIGN_ARRAY
    if issubclass(kind, Dispatcher):
        return Kind.JITTED
    if is_namedtuple(kind):
        return Kind.TUPLE
    if kind is frozenset:
        return Kind.PURE if are_all_values(value) else Kind.OBJECT
    if is_pure(value) or (issubclass(kind, enum.Enum) and is_plain_record(kind)):
        return Kind.PURE
    return _kind_by_origin(value, home)


def _kind_by_origin(value: Any, home: frozenset[str]) -> Kind:
    package = package_of(value)
    if id(value) in _BUILTINS or package in _HARMLESS_PACKAGES or isinstance(value, np.errstate):
        return Kind.HARMLESS
    if type(value) is FunctionType and _is_users(value, home):
        return Kind.FUNCTION
    if isinstance(value, type):
        return Kind.HARMLESS if package in NUMERICAL_PACKAGES else Kind.OBJECT if is_own(package, home) else Kind.OPAQUE
    if is_own(package_of(type(value)), home) or type(value).__module__ == "collections":
        return Kind.OBJECT
    if callable(value) and hasattr(value, "__name__"):
        return Kind.NUMERICAL if package in NUMERICAL_PACKAGES and not _calls_back(value) else Kind.FOREIGN
    return Kind.HARMLESS if type(value).__module__.startswith("numpy.random") else Kind.OPAQUE


def _is_users(function: FunctionType, home: frozenset[str]) -> bool:
    """What `np.errstate` makes of the user's function is the user's too."""
    package = package_of(function)
    return is_own(package_of(inspect.unwrap(function)) if package == "numpy" else package, home)


def _calls_back(function: object) -> bool:
    return isinstance(function, np.vectorize | np.ufunc)


def are_all_values(items: Iterable[object]) -> bool:
    """Quicker than asking for the kind of each."""
    return all(_BY_TYPE.get(kind) is Kind.VALUE or issubclass(kind, np.number) for kind in set(map(type, items)))


def is_namedtuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_make") and not kind.__dictoffset__


def is_plain_class(kind: type, home: frozenset[str]) -> bool:
    """Whether an instance is no more than its `__dict__`, so that another with the same one behaves alike."""
    bases = [base for base in kind.__mro__ if base not in (object, abc.ABC, Generic)]
    is_special = any(vars(base).keys() & _SPECIAL_MEMBERS for base in bases)
    return bool(bases) and not is_special and all(is_own(package_of(base), home) for base in bases)


def slots_of(kind: type) -> list[str]:
    members = [member for base in kind.__mro__ if "__slots__" in vars(base) for member in vars(base).values()]
    return [member.__name__ for member in members if type(member) is MemberDescriptorType]


def package_of(value: Any) -> str:
    """The top-level package whose code this is."""
    if type(value) is FunctionType:
        module = value.__globals__.get("__name__", "__main__")
    elif isinstance(value, ModuleType):
        module = value.__name__
    elif isinstance(value, type) or inspect.isroutine(value):
        owner = type(value.__self__) if isinstance(value, BuiltinMethodType) else getattr(value, "__objclass__", None)
        module = getattr(value, "__module__", None) or getattr(owner, "__module__", "")
    else:
        module = type(value).__module__
    return str(module).partition(".")[0]


@functools.lru_cache(maxsize=1024)
def is_own(package: str, home: frozenset[str]) -> bool:
    """Whether the package is the user's: code that is cloned and looked into, where a library's is only called."""
    if package in NUMERICAL_PACKAGES or package in sys.stdlib_module_names or package.startswith("_cython"):
        return False
    module = sys.modules.get(package)
    places = str(getattr(module, "__path__", None) or getattr(module, "__file__", ""))
    return package in home or package == "__main__" or "-packages" not in places
