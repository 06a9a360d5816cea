"""Calls with PyTorch's tensors, and other DLPack arrays, in main memory. The function sees NumPy's views of them."""

import functools
import sys
from typing import Any

import numpy as np

from lanewise.array import operands
from lanewise.interop import dlpack
from lanewise.interop.cuda.libraries import Torch
from lanewise.interop.exchange import Exchange
from lanewise.ir import Array
from lanewise.ir.dtypes import BFLOAT16, INT16
from lanewise.jitted.call import Subject
from lanewise.jitted.explain import explain
from lanewise.jitted.kinds import Kind, package_of
from lanewise.jitted.plain import call_plainly, look_ahead
from lanewise.jitted.report import Report
from lanewise.jitted.survey import Route, Survey
from lanewise.ops import Operator

_TORCH = Torch()


class OnHost:
    def takes(self, value: Any) -> bool:
        return _is_on_host(value)

    def call(self, jitted: Any, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        arrays, others = _sorted(args, kwargs)
        outs = [*filter(_is_tensor, operands.leaves(kwargs.get("out")))]
        if _uses_library(subject, others, arrays[0]):
            for tensor in filter(_is_tensor, arrays):
                _TORCH.exportable(tensor)  # for its errors
            result = _call_as_written(subject, args, kwargs)
        else:
            result = Exchange(_view, functools.partial(_like, arrays[0])).call(jitted, args, kwargs)
        for out in outs:
            _TORCH.note_write(out)
        return result

    def explain(self, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Report:
        arrays, others = _sorted(args, kwargs)
        if not _uses_library(subject, others, arrays[0]):
            args, kwargs = Exchange(_view, lambda value: value).inward((args, kwargs))
        return explain(subject, args, kwargs, None)


def _is_tensor(value: Any) -> bool:
    return _TORCH.module is not None and issubclass(type(value), _TORCH.module.Tensor)


def _is_on_host(value: Any) -> bool:
    if not hasattr(type(value), "__dlpack_device__") or isinstance(value, np.ndarray | np.generic):
        return False
    if _is_tensor(value):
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


def _view(value: Any) -> Any:
    if not _is_on_host(value):
        return value
    if not _is_tensor(value):
        return dlpack.view(value)
    tensor, torch = _TORCH.exportable(value), _TORCH.module
    return tensor.view(torch.int16).numpy().view(BFLOAT16) if tensor.dtype is torch.bfloat16 else tensor.numpy()


def _namespace(array: Any) -> Any:
    if _is_tensor(array):
        return _TORCH.module
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else sys.modules[package_of(array)]


def _like(model: Any, value: Any) -> Any:
    """A result as an array of the model's library. It stays NumPy's if that has no way to take it."""
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind in "OSUmM":
        return value
    namespace, array, is_tensor = _namespace(model), np.asarray(value), _is_tensor(model)
    if not hasattr(namespace, "from_dlpack"):
        return value
    if not _can_be_shared(array, with_gaps=is_tensor):
        array = array.astype(array.dtype.newbyteorder("="))
    take = namespace.from_numpy if is_tensor else namespace.from_dlpack
    return take(array.view(INT16)).view(namespace.bfloat16) if array.dtype == BFLOAT16 else take(array)


def _can_be_shared(array: Array, with_gaps: bool) -> bool:
    """PyTorch has no read-only tensors and no negative strides. Other libraries may have no strides at all."""
    is_regular = min(array.strides, default=0) >= 0 if with_gaps else array.flags.c_contiguous
    return is_regular and array.flags.writeable and array.dtype.isnative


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
    return package_of(_namespace(array)) in _Libraries(subject, arguments).packages


def _call_as_written(subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    look_ahead(subject, args, kwargs)  # for the error of `strict`
    outs = {"out": kwargs["out"]} if subject.adds_out and "out" in kwargs else {}
    exchange = Exchange(_view, lambda value: value)
    return exchange.call(lambda **views: call_plainly(subject, args, kwargs | views), (), outs)
