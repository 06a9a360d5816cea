"""Calls with PyTorch's tensors, and other DLPack arrays, in main memory. The function sees NumPy's views of them."""

import functools
import inspect
import sys
import weakref
from typing import Any

import numpy as np

from lanewise.array import operands
from lanewise.array.overseer import Overseen
from lanewise.interop import dlpack
from lanewise.interop.exchange import Exchange
from lanewise.interop.pytorch import tensors
from lanewise.interop.pytorch.call import TensorCall, note_replayed_write
from lanewise.ir import Array
from lanewise.ir.dtypes import BFLOAT16, INT16
from lanewise.jitted.call import Subject
from lanewise.jitted.explain import explain
from lanewise.jitted.jit import Jitted
from lanewise.jitted.kinds import Kind, package_of
from lanewise.jitted.plain import call_plainly, look_ahead
from lanewise.jitted.report import Report
from lanewise.jitted.survey import Route, Survey
from lanewise.ops import Operator

_RUNS_LATER = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)


class OnHost:
    def __init__(self) -> None:
        self._for_tensors: weakref.WeakKeyDictionary[Jitted, Jitted] = weakref.WeakKeyDictionary()

    def takes(self, value: Any) -> bool:
        return _is_on_host(value)

    def call(self, jitted: Any, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return tensors.hidden_from_dynamo(OnHost._call)(self, jitted, subject, args, kwargs)

    def _call(self, jitted: Any, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        arrays, others = _sorted(args, kwargs)
        given, lender = [*filter(tensors.is_tensor, arrays)], TensorCall(subject.home)
        if _uses_library(subject, others, arrays[0]):
            for tensor in given:
                tensors.check_no_derivative(tensor)
            return lender.run(lambda: _call_as_written(lender, subject, args, kwargs))
        inward, outward = functools.partial(_view, lender), functools.partial(_like, lender, arrays[0])
        if not given:
            return Exchange(inward, outward).call(jitted, args, kwargs)
        return lender.run(lambda: Exchange(inward, outward).call(self._twin(jitted, subject), args, kwargs))

    def explain(self, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Report:
        arrays, others = _sorted(args, kwargs)
        if not _uses_library(subject, others, arrays[0]):
            inward = functools.partial(_view, TensorCall(subject.home))
            args, kwargs = Exchange(inward, lambda value: value).inward((args, kwargs))
        return explain(subject, args, kwargs, None)

    def _twin(self, jitted: Jitted, subject: Subject) -> Jitted:
        """Calls with tensors have their own replays: one that was recorded for NumPy's arrays was never checked."""
        if (twin := self._for_tensors.get(jitted)) is None:
            twin = self._for_tensors[jitted] = type(jitted)(subject.function, subject.precision, subject.strict)
            twin._on_write = note_replayed_write
        return twin


def _is_on_host(value: Any) -> bool:
    if not hasattr(type(value), "__dlpack_device__") or isinstance(value, np.ndarray | np.generic):
        return False
    if tensors.is_tensor(value):
        return bool(value.is_cpu)
    try:
        return value.__dlpack_device__()[0] in (dlpack.CPU, dlpack.CUDA_HOST)
    except (AttributeError, BufferError, TypeError):  # it has no memory, as under its own library's tracing
        return False


def _sorted(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """The DLPack arrays among the arguments, and all the rest."""
    arrays: list[Any] = []
    others: list[Any] = []
    for value in operands.leaves((args, kwargs)):
        (arrays if _is_on_host(value) else others).append(value)
    return arrays, others


def _view(lender: TensorCall, value: Any) -> Any:
    if not _is_on_host(value):
        return value
    return lender.array_for(value) if tensors.is_tensor(value) else dlpack.view(value)


def _namespace(array: Any) -> Any:
    if tensors.is_tensor(array):
        return sys.modules["torch"]
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else sys.modules[package_of(array)]


def _like(lender: TensorCall, model: Any, value: Any) -> Any:
    """A result as an array of the model's library. It stays NumPy's if that has no way to take it."""
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind in "OSUmM":
        return value
    namespace, array, is_tensor = _namespace(model), np.asarray(value), tensors.is_tensor(model)
    if not hasattr(namespace, "from_dlpack"):
        return value
    if not _can_be_shared(array, with_gaps=is_tensor):
        array = array.astype(array.dtype.newbyteorder("="))
    elif is_tensor and (view := lender.view_for(array, type(value) is Overseen)) is not None:
        return view
    take = namespace.from_numpy if is_tensor else namespace.from_dlpack
    if array.dtype == BFLOAT16:
        return take(array.view(INT16)).view(namespace.bfloat16)
    result = take(array)
    if not is_tensor and array.itemsize >= 8:
        _check_not_truncated(array, dlpack.view(result), package_of(namespace))
    return result


def _can_be_shared(array: Array, with_gaps: bool) -> bool:
    """PyTorch has no read-only tensors and no negative strides. Other libraries may have no strides at all."""
    is_forward = all(stride >= 0 and not stride % array.itemsize for stride in array.strides)
    is_regular = is_forward if with_gaps else array.flags.c_contiguous
    return is_regular and array.flags.writeable and array.flags.aligned and array.dtype.isnative


def _check_not_truncated(ours: Array, theirs: Array, library: str) -> None:
    """Unless it is told otherwise, JAX casts all that has 64 bits to 32."""
    if theirs.dtype != ours.dtype and not np.array_equal(theirs, ours, equal_nan=True):
        hint = ", or turn on `jax_enable_x64`" * (library == "jax")
        raise TypeError(
            f"{library} would turn a result of {ours.dtype} into {theirs.dtype}, which changes its values; "
            f"cast it with `astype`{hint}"
        )


class _Libraries(Survey):
    """Finds the libraries whose code or arrays a function reaches."""

    def __init__(self, subject: Subject, arguments: list[Any]) -> None:
        self.packages: set[str] = set()
        super().__init__([subject.function, *arguments], subject.home)

    def _visit(self, value: Any, kind: Kind, route: Route) -> None:
        if kind is Kind.FOREIGN_ARRAY and _is_on_host(value):
            self.packages.add(package_of(_namespace(value)))
        elif kind is Kind.OBJECT:  # such as a `torch.nn.Module`, whose tensors no survey finds
            self.packages.update(map(package_of, type(value).__mro__[1:]))
        super()._visit(value, kind, route)

    def _visit_package(self, package: str) -> None:
        self.packages.add(package)
        super()._visit_package(package)


def _uses_library(subject: Subject, arguments: list[Any], array: Any) -> bool:
    """Such a function was written for that library's arrays, and must be given them."""
    if isinstance(subject.function, Operator):
        return False
    if tensors.is_tensor(array) and any(test(subject.function) for test in _RUNS_LATER):
        return True  # nothing could oversee its body
    return package_of(_namespace(array)) in _Libraries(subject, arguments).packages


def _call_as_written(lender: TensorCall, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    look_ahead(subject, args, kwargs)  # for the error of `strict`
    outs = {"out": kwargs["out"]} if subject.adds_out and "out" in kwargs else {}
    exchange = Exchange(functools.partial(_view, lender), lambda value: value)
    return exchange.call(lambda **views: call_plainly(subject, args, kwargs | views), (), outs)
