"""Reads and writes attributes as Python does, with a guard on each thing that it looks at."""

import collections
import contextlib
import functools
import operator
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    EllipsisType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from lanewise.array.boundary import Origin
from lanewise.array.flags import Flags
from lanewise.array.flat import Flat
from lanewise.array.history import is_value_type
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves
from lanewise.array.registry import Method
from lanewise.array.stand_in import Private, Symbol, type_of
from lanewise.array.views import reshaped
from lanewise.capture.values import Bound, Partial, Super
from lanewise.capture.world import COMPILED_METHODS, TUPLE_FIELD, Outside, World
from lanewise.runtime._native import Dispatcher, own_attribute
from lanewise.tape import ABSENT

_UNCHANGING = (
    list, dict, set, tuple, slice, range, frozenset, NoneType, bool, EllipsisType, BuiltinFunctionType,
    np.finfo, np.iinfo, np.ufunc, np.dtype,
)  # fmt: skip
"""The function's own containers, and constants whose attributes are constants too."""
_FIELDS = (MemberDescriptorType, GetSetDescriptorType, TUPLE_FIELD)
_COMPILED_METHODS = (*COMPILED_METHODS, type(np.random.Generator.random))
"""With Cython's."""
_ORDINARY = (
    object, SimpleNamespace, list, dict, tuple, set, frozenset, int, float, str, range, BaseException,
    FunctionType, BuiltinFunctionType, functools.partial, collections.deque, collections.defaultdict,
)  # fmt: skip
"""Compiled classes that find and set attributes as `object` does."""


def is_function(member: object) -> bool:
    """Whether a class's member is a Python function or a jitted one, whose call can be followed."""
    return member.__class__ is FunctionType or isinstance(member, Dispatcher)


def get(world: World, holder: Any, name: str) -> Any:
    """`getattr(holder, name)`"""
    kind = type(holder)
    if isinstance(holder, LazyArray | Symbol):
        world.trace.memory.device.check_attribute(holder, name, None, {})
    if isinstance(holder, LazyArray):
        return _of_array(world, holder, name)
    if kind is Symbol:
        return _method(world, holder, name) or world.trace.call(getattr, holder, name)
    if kind is Super:
        return _of_super(world, holder, name)
    if kind is Flat and name in ("__getitem__", "__setitem__"):
        return Partial(world, getattr(operator, name), (holder,), {})
    if kind is ModuleType:
        origin = Origin(f"{holder.__name__}.{name}")
        value = world.found((id(holder), name), lambda: world.tape.lookup(vars(holder), name), origin)
        return world.unknown(getattr, (holder, name), {}) if value is ABSENT else value
    if issubclass(kind, type):
        return _of_class(world, holder, name)
    if issubclass(kind, _UNCHANGING) or is_value_type(kind) or kind is Flags:
        return (kind is not np.ufunc and _method(world, holder, name)) or getattr(holder, name)
    return _of_instance(world, world.outside(holder), name)


def _method(world: World, holder: object, name: str) -> Bound | None:
    """The method of that name, bound to an array, a number or a container. None if the attribute is no method."""
    member = getattr(holder.__class__, name, None)
    is_of_stand_in = type(member) is FunctionType and isinstance(holder, LazyArray | Symbol)
    is_method = is_of_stand_in or isinstance(member, _COMPILED_METHODS)
    return Bound(world, Method(name), holder, name) if is_method else None


def _of_array(world: World, array: LazyArray, name: str) -> object:
    value = world.trace.current_form(array)
    if not isinstance(value, LazyArray):
        return get(world, value, name)
    if name == "__class__":
        return array.__class__
    if (method := _method(world, array, name)) is not None:
        return method
    if name in _LAZY_ATTRIBUTES:
        return world.trace.exposed(getattr(array, name))
    if array.__class__ is not np.memmap and not hasattr(array.__class__, name):
        raise AttributeError(f"'numpy.{array.__class__.__name__}' object has no attribute '{name}'")
    return world.unknown(getattr, (array, name), {})


_LAZY_ATTRIBUTES = frozenset(
    "T base device dtype flags flat imag itemsize mT nbytes ndim real shape size strides __array_priority__".split()  # noqa: SIM905
)


def _origin_of(holder: object) -> Origin:
    if isinstance(holder, Outside):
        return holder._origin
    return Origin(str(getattr(holder, "__name__", type(holder).__name__)))


def _is_ordinary(world: World, kind: type, name: str) -> bool:
    """Whether the class has `object`'s `__getattribute__` or `__setattr__`."""
    member = world.member(kind, name)
    return type(member) is WrapperDescriptorType and member.__objclass__ in _ORDINARY


def _of_instance(world: World, holder: object, name: str) -> object:
    """Looks where Python does, in turn: data descriptors, the instance's dict, the class, and `__getattr__`."""
    kind, origin = holder.__class__, _origin_of(holder).then(f".{name}")
    if not _is_ordinary(world, kind, "__getattribute__"):
        return world.unknown(getattr, (holder, name), {})
    member = world.member(kind, name)
    try:
        if type(member) is property and member.fget:
            return world.call(_part(world, member, "fget"), holder)
        if type(member) is property:
            return world.read(origin, getattr, holder, name)
        if type(member) in _FIELDS:
            return world.read(origin, object.__getattribute__, holder, name)
    except AttributeError:
        if world.member(kind, "__getattr__") is ABSENT:
            raise
        member = ABSENT
    else:
        if hasattr(member.__class__, "__set__") and hasattr(member.__class__, "__get__"):
            return _by_descriptor(world, member, holder, kind)
        if kind.__dictoffset__ and (value := world.read(origin, own_attribute, holder, name)) is not ABSENT:
            return value
    if member is not ABSENT:
        return _bound(world, member, holder, kind, name)
    if (missing := world.member(kind, "__getattr__")) is not ABSENT:
        return world.call(missing, holder, name) if is_function(missing) else world.unknown(getattr, (holder, name), {})
    raise AttributeError(f"'{kind.__name__}' object has no attribute '{name}'")


def _part(world: World, descriptor: object, name: str) -> object:
    """The function in a property, a static method or a class method, which never changes."""
    function = getattr(descriptor, name)
    if type(function) is FunctionType:
        return Outside(world, function, FunctionType, Origin(function.__qualname__))
    return world.read(Origin(name), getattr, descriptor, name)


def _by_descriptor(world: World, member: object, holder: object, kind: type) -> object:
    getter = world.member(member.__class__, "__get__")
    if is_function(getter):
        return world.call(getter, member, holder, kind)
    return world.unknown(getter, (member, holder, kind), {})


def _bound(world: World, member: object, holder: object | None, kind: type, name: str | None) -> object:
    """What a class's member gives when it is found through an instance, or through the class if `holder` is None."""
    if is_function(member):
        return member if holder is None else Bound(world, member, holder, name)
    if type(member) is staticmethod:
        return _part(world, member, "__func__")
    if type(member) is classmethod:
        return Bound(world, _part(world, member, "__func__"), kind)
    if not hasattr(member.__class__, "__get__") or member.__class__ is MethodType:
        return member
    if holder is None and isinstance(member, (property, *_FIELDS, *_COMPILED_METHODS)):
        return member
    if holder is not None and isinstance(member, _COMPILED_METHODS):
        return Bound(world, member if name is None else Method(name), holder, name)
    if type(member) is property:
        return world.call(_part(world, member, "fget"), holder)
    return _by_descriptor(world, member, holder, kind)


def _of_class(world: World, kind: type, name: str) -> object:
    above = world.member(type(kind), name)
    if type(above) in _FIELDS:
        return world.read(Origin(f"{kind.__name__}.{name}"), getattr, kind, name)
    member = world.member(kind, name)
    is_usual = world.member(type(kind), "__getattribute__") is type.__getattribute__
    is_usual &= not hasattr(above.__class__, "__set__")
    if member is ABSENT or not is_usual or type(member) is ClassMethodDescriptorType:
        return world.unknown(getattr, (kind, name), {})
    return _bound(world, member, None, kind, None)


def _of_super(world: World, proxy: Super, name: str) -> object:
    is_class = issubclass(type(proxy.owner), type)
    kind: Any = proxy.owner if is_class else proxy.owner.__class__
    for base in kind.__mro__[kind.__mro__.index(proxy.kind) + 1 :]:
        fetch = functools.partial(world.tape.call, _own_member, base, name)
        member = world.guarded(world.found((id(base), name), fetch, Origin(f"{base.__name__}.{name}")))
        if member is not ABSENT:
            if type(member) in _FIELDS:
                break
            return _bound(world, member, None if is_class else proxy.owner, kind, None)
    return world.unknown(getattr, (proxy, name), {})


def _own_member(kind: type, name: str) -> object:
    return vars(kind).get(name, ABSENT)


def is_plain_store(world: World, holder: object, name: str) -> bool:
    """Whether to set the attribute only replaces an entry or a slot of the object's."""
    kind = holder.__class__
    if kind is ModuleType or not isinstance(holder, Outside):
        return kind is ModuleType or (type(holder) is type and not hasattr(world.member(type, name), "__set__"))
    member = world.member(kind, name)
    is_field = type(member) is MemberDescriptorType or not hasattr(member.__class__, "__set__")
    return is_field and _is_ordinary(world, kind, "__setattr__") and _is_ordinary(world, kind, "__getattribute__")


def _reshapes(world: World, array: LazyArray, shape: object) -> bool:
    """`array.shape = shape`, if no other code has seen the array and its elements need not move. Says if it did."""
    is_unseen = type(array) is LazyArray and array._real is None
    if not is_unseen or not all(type_of(each) is int for each in leaves(shape)):
        return False
    with contextlib.suppress(ValueError):
        if (layout := reshaped(array._layout, world.trace.sized(shape))) is not None:
            array._layout = layout
            return True
    return False


def put(world: World, holder: object, name: str, *value: object) -> None:
    """Sets the attribute, or with no value deletes it."""
    function: Any = setattr if value else delattr
    holder = world.current(holder)
    if isinstance(holder, LazyArray):
        holder = world.trace.current_form(holder)
    if isinstance(holder, LazyArray) and name in ("shape", "dtype", "strides"):
        if not (name == "shape" and value and _reshapes(world, holder, value[0])):
            world.unknown(function, (holder, name, *value), {})
            world.trace.current_form(holder)
        return
    if type(holder) is Flags or (isinstance(holder, LazyArray) and name in _LAZY_ATTRIBUTES):
        function(holder, name, *value)
        return
    holder = world.outside(holder) if isinstance(holder, Private) else holder
    if world.dry_run is not None and issubclass(type(holder), ModuleType | type):
        before = vars(holder).get(name, ABSENT)
        world.dry_run.keep(lambda: delattr(holder, name) if before is ABSENT else setattr(holder, name, before))
    if is_plain_store(world, holder, name) and (
        value or world.member(holder.__class__, "__delattr__") is object.__delattr__
    ):
        world.store(function, holder, name, *value)
        return
    if isinstance(holder, Outside) and value:
        setter, member = world.member(holder._kind, "__setattr__"), world.member(holder._kind, name)
        if is_function(setter):
            world.call(setter, holder, name, *value)
            return
        if _is_ordinary(world, holder._kind, "__setattr__") and type(member) is property and member.fset:
            world.call(_part(world, member, "fset"), holder, *value)
            return
    world.unknown(function, (holder, name, *value), {})
