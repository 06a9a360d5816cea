"""Records a call according to its callee: the user's code, NumPy's, code with a known effect, or unknown code."""

import builtins
import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from typing import Any, cast

import numpy as np

from lanewise.array import callees
from lanewise.array.boundary import Origin
from lanewise.array.dispatch import Manner
from lanewise.array.lazy import LazyArray
from lanewise.array.new_classes import MAKING_CLASSES, makes_class
from lanewise.array.registry import Method
from lanewise.array.stand_in import Private, StandIn
from lanewise.capture import attributes, callers, keys, methods, operators
from lanewise.capture.hooks import FRAME
from lanewise.capture.operands import for_call, snapshot
from lanewise.capture.ownership import NUMERICAL_PACKAGES, is_own, package_named, package_of
from lanewise.capture.procedure import READING_FRAMES, Procedure, definition_of
from lanewise.capture.standard import HANDLERS
from lanewise.capture.values import Bound, Closure, OutsideCell, Partial, is_placeholder
from lanewise.capture.world import COMPILED_METHODS, Outside, Traced, World
from lanewise.lowerings import recognise
from lanewise.runtime._native import Dispatcher

_REPORTING = frozenset({"logging", "warnings", "_warnings", "time"})
_ONLY_A_MESSAGE = frozenset({"debug", "info", "warning", "error", "critical", "log", "getLogger", "isEnabledFor"})
_READING_FRAMES = frozenset(
    map(id, (locals, vars, eval, exec, dir, breakpoint, sys._getframe, inspect.currentframe, inspect.stack))
)

Arguments = tuple[Any, ...]
Keywords = Mapping[str, Any]


def call(world: World, function: Any, args: Arguments, kwargs: Keywords) -> object:
    kind = type(function)
    if kind is Closure:
        return world.inline(function, None, args, kwargs)
    if kind is Bound:
        return world.call(function.function, function.owner, *args, **kwargs)
    if kind is Partial and (positional := _partial_arguments(function.args, args)) is not None:
        return world.call(function.function, *positional, **{**function.keywords, **kwargs})
    if kind is Method:
        return methods.call_method(world, function, args[0], args[1:], kwargs)
    if isinstance(function, Outside):
        return _call_object(world, function, args, kwargs)
    if isinstance(function, StandIn | Private):
        return world.unknown(function, args, kwargs)
    if isinstance(function, Dispatcher | Traced):
        return cast(Any, function)._call_within(world, args, kwargs)
    if keys.may_search(function, args, kwargs):
        keys.close_within(world, (args, kwargs))
    handler = HANDLERS.get(id(function))
    is_handled = handler is not None and _accepts(handler, len(args), tuple(kwargs))
    if handler is not None and is_handled and (result := handler(world, *args, **kwargs)) is not NotImplemented:
        return result
    if id(function) in _READING_FRAMES and not (args and function in (vars, dir)):
        return _call_with_variables(world, function, args, kwargs)
    if kind in COMPILED_METHODS and args and isinstance(args[0], LazyArray):
        return world.call(Method(function.__name__), *args, **kwargs)
    if issubclass(kind, type):
        return _construct(world, function, args, kwargs)
    if kind is BuiltinFunctionType and package_of(function) in _REPORTING:
        return world.trace.step(function, args, kwargs, Manner.REPORT)
    if function is builtins.globals:
        return world.unknown(function, args, kwargs)
    recognise(function)
    keeps_items = any(each is object or each is str for each in (*args, *kwargs.values()))  # as a dtype
    if callees.is_pure(function) and package_of(function) not in sys.stdlib_module_names and not keeps_items:
        try:
            copies, kwargs = for_call(world, function, args, kwargs)
        except RecursionError:  # a list holds itself
            return world.unknown(function, args, kwargs)
        result = world.trace.call(function, *copies, **kwargs)
        is_handed_back = args and result is copies[0] and not isinstance(result, LazyArray)  # unlike `asarray(a_list)`
        return args[0] if is_handed_back else result
    return world.trace.call(function, *args, **kwargs)


@functools.lru_cache(maxsize=1024)
def _accepts(handler: Callable[..., object], count: int, keywords: tuple[str, ...]) -> bool:
    """Whether a handler's signature fits the call. If not, the real function gets it, and raises its own error."""
    try:
        inspect.signature(handler).bind(*[None] * (count + 1), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def _partial_arguments(given: Arguments, args: Arguments) -> Arguments | None:
    """What a `functools.partial` passes by position, or None if `args` are too few to fill its placeholders."""
    rest = list(args)
    if sum(map(is_placeholder, given)) > len(rest):
        return None
    return (*[rest.pop(0) if is_placeholder(each) else each for each in given], *rest)


def _call_object(world: World, function: Outside, args: Arguments, kwargs: Keywords) -> object:
    """Calls an object from outside: a function, a method, a `partial`, or an instance with a `__call__`."""
    kind = function._kind

    def part(name: str) -> Any:
        return world.read(function._origin.then(f".{name}"), getattr, function, name)

    if kind is FunctionType:
        return _call_function(world, function, args, kwargs)
    if kind is MethodType and (owner := part("__self__")).__class__.__module__.startswith("numpy.random"):
        return world.call(Method(world.trace.known(part("__name__"))), owner, *args, **kwargs)
    if kind is MethodType:
        return world.call(part("__func__"), owner, *args, **kwargs)
    if kind is BuiltinFunctionType and isinstance(owner := part("__self__"), StandIn):
        name = world.trace.known(part("__name__"))
        if isinstance(world.member(owner.__class__, name), COMPILED_METHODS):
            return world.call(Method(name), owner, *args, **kwargs)
    member = world.member(kind, "__call__")
    if member is vars(functools.partial)["__call__"]:
        positional, keywords = _partial_arguments(tuple(part("args")), args), snapshot(world, part("keywords"))
        if keywords is not None and positional is not None:
            return world.call(part("func"), *positional, **{**keywords, **kwargs})
    if attributes.is_function(member):
        return world.call(member, function, *args, **kwargs)
    return world.unknown(function, args, kwargs, "it is compiled code, which needs real arrays")


def _call_function(world: World, function: Outside, args: Arguments, kwargs: Keywords) -> object:
    """Calls a Python function from outside. The user's is inlined, and a library's is a step."""
    tape, real = world.tape, function._register
    code: CodeType = tape.same(tape.call(getattr, real, "__code__"))
    namespace = real.__globals__ if type(real) is FunctionType else tape.same(tape.call(getattr, real, "__globals__"))
    package = package_named(namespace)
    is_errstate = package == "numpy" and code.co_qualname.startswith("errstate.")
    if is_own(package, world.home) or is_errstate:
        cells = tuple([OutsideCell(function, k) for k in range(len(code.co_freevars))])
        return world.inline(Closure(world, definition_of(code), namespace, cells), function, args, kwargs)
    if code in MAKING_CLASSES:
        return world.making_class(function, args, kwargs, "it makes a class")
    if package in _REPORTING:
        reports_exception = code.co_name not in _ONLY_A_MESSAGE or "exc_info" in kwargs
        return world.trace.step(function, args, kwargs, Manner.REPORT, reports_exception=reports_exception)
    if code.co_name in READING_FRAMES:
        return _call_with_variables(world, function, args, kwargs)
    if code.co_name == "dot" and namespace["__name__"].startswith("scipy.sparse") and not kwargs:
        return operators.sparse_product(world, function, args)
    return world.unknown(function, args, kwargs, f"it is {package}'s code, which is not followed")


def bound_arguments(
    world: World, procedure: Procedure, closure: Closure, source: Outside | None, args: Arguments, kwargs: Keywords
) -> Arguments:
    """The values of an inlined function's parameters. A real function's defaults are read only if one is needed."""
    binder = FunctionType(procedure.binder, {}, None, closure.defaults or None)
    binder.__kwdefaults__ = dict(closure.keyword_defaults or {})
    if source is not None:
        with contextlib.suppress(TypeError):
            return tuple(binder(*args, **kwargs))
        defaults, named = (
            world.taken(world.tape.call(getattr, source._register, name), source._origin.then(f".{name}"))
            for name in ("__defaults__", "__kwdefaults__")
        )
        binder.__defaults__ = defaults and tuple(defaults)
        if named is not None:
            named = snapshot(world, named) or {key: named[key] for key in named}
        binder.__kwdefaults__ = named
    return tuple(binder(*args, **kwargs))


def _call_with_variables(world: World, function: object, args: Arguments, kwargs: Keywords) -> object:
    """Calls a function that looks up names in its caller's frame, such as `eval`, from a frame that has them."""
    frames = callers.inner_frames(world.entry)
    if not frames:
        return world.unknown(function, args, kwargs)
    variables = {name: value for name, value in frames[-1].f_locals[FRAME].visible().items() if name.isidentifier()}
    caller = callers.with_variables(frames[-1], tuple(variables))
    return world.unknown(caller, (tuple(variables.values()), function, *args), kwargs)


def _construct(world: World, kind: Any, args: Arguments, kwargs: Keywords) -> object:
    """Calls a class."""
    if callees.is_pure(kind) and package_of(kind) in sys.stdlib_module_names:
        return world.trace.call(kind, *args, **kwargs)
    if callees.is_pure(kind):
        args, kwargs = for_call(world, kind, args, kwargs)
        if len(args) == 1 and not kwargs and issubclass(kind, np.number | np.bool_) and isinstance(args[0], LazyArray):
            cast = world.trace.call(np.asarray, args[0], kind)  # `np.uint8(image)` is a cast
            return cast if args[0].ndim else world.operate("getitem", cast, ())
        is_empty = kind is np.ndarray and len(args) <= 2 and kwargs.keys() <= {"shape", "dtype"}
        return world.trace.call(np.empty if is_empty else kind, *args, **kwargs)
    if makes_class(kind, args):
        return world.making_class(kind, args, kwargs, "it makes a class")
    if kind is np.errstate:
        operands = world.trace.reals([*args, *kwargs.values()], shares=False)
        return Outside(world, world.tape.call(kind, *operands, keywords=tuple(kwargs)), kind, Origin("np.errstate"))
    if not _has_plain_constructor(world, kind):
        reason = "Lanewise has no kernel for it" if package_of(kind) in NUMERICAL_PACKAGES else None
        return world.unknown(kind, args, kwargs, reason)
    instance = Outside(world, world.tape.call(object.__new__, kind, commits=True), kind, Origin(kind.__name__))
    if world.call(world.member(kind, "__init__"), instance, *args, **kwargs) is not None:
        raise TypeError("__init__() should return None")
    return instance


def _has_plain_constructor(world: World, kind: type) -> bool:
    """Whether to call the class only makes an empty object and runs the user's `__init__`, which can be inlined.

    A dataclass takes all its fields in one step instead, unless derivatives must be followed into it.
    """
    is_one_step = hasattr(kind, "__dataclass_fields__") and world.trace.memory.follower is None
    if not is_own(package_of(kind), world.home) or is_one_step:
        return False
    return (
        world.member(type(kind), "__call__") is vars(type)["__call__"]
        and world.member(kind, "__new__") is object.__new__
        and attributes.is_function(world.member(kind, "__init__"))
    )
