"""Calls with PyTorch's tensors, and other DLPack arrays, in main memory. The function sees NumPy's views of them."""

import functools
import inspect
import sys
from types import ModuleType

import numpy as np

from lanewise.array import operands
from lanewise.array.locations import user_line
from lanewise.array.registry import FallbackError
from lanewise.capture.call import Subject
from lanewise.capture.ownership import is_own, package_of
from lanewise.interop import dlpack
from lanewise.interop.exchange import Exchange
from lanewise.interop.pytorch import tensors
from lanewise.interop.pytorch.call import TensorCall
from lanewise.interop.pytorch.device import WithTensors
from lanewise.interop.pytorch.marked import HOME, Marked, marked, unmarked
from lanewise.interop.reach import Reach
from lanewise.interop.twins import twin_of
from lanewise.ir import Array
from lanewise.ir.dtypes import BFLOAT16, INT16
from lanewise.jitted.adapters import Function
from lanewise.ops import Operator
from lanewise.report import Report
from lanewise.report.explain import explain, title_of
from lanewise.runtime._native import errors_are_quiet

_RUNS_LATER = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
_WITH_TENSORS = WithTensors()


class OnHost:
    def takes(self, value: object) -> bool:
        return type(value) is Marked or _is_on_host(value)

    def call(self, jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        return tensors.hidden_from_dynamo(_call)(jitted, subject, args, kwargs)

    def explain(self, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> Report:
        arrays, others = _sorted(args, kwargs)
        if arrays and uses_library(subject, others, arrays[0]):
            note = "Not replayed: calls run as they would without jit."
            return Report(title_of(subject, args, kwargs), [], [_own_meaning(subject, arrays[0])], False, note)
        views = operands.mapped(functools.partial(_view, TensorCall(subject.home)), (args, kwargs))
        return explain(subject, *views)


def _call(jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    (arrays, others), lender = _sorted(args, kwargs), TensorCall(subject.home)
    is_operator = isinstance(subject.function, Operator)
    if not arrays:  # code that is not traced has passed on an array from a tensor, during a call or after it
        if is_operator or HOME.get() is None:
            return Exchange(unmarked, marked).call(jitted, args, kwargs)
        return Exchange(lambda value: value, marked).call(twin_of(jitted, subject, _WITH_TENSORS), args, kwargs)
    given = [*filter(tensors.is_tensor, arrays)]
    if uses_library(subject, others, arrays[0]):
        if subject.strict:
            raise FallbackError(_own_meaning(subject, arrays[0]))
        return lender.run(lambda: _call_as_written(lender, subject, args, kwargs))

    def lent(value: object) -> object:
        view = _view(lender, value)
        if is_operator or not tensors.is_tensor(value):
            return view
        if not errors_are_quiet():  # the call will not be traced
            lender.note_possible_write()
        return marked(view)

    function = twin_of(jitted, subject, _WITH_TENSORS) if given else jitted
    outward = functools.partial(_like, lender, arrays[0])
    if not given:
        return Exchange(lent, outward).call(function, args, kwargs)
    return lender.run(lambda: Exchange(lent, outward).call(function, args, kwargs))


def _is_on_host(value: object) -> bool:
    if (locate := getattr(type(value), "__dlpack_device__", None)) is None or isinstance(
        value, np.ndarray | np.generic
    ):
        return False
    if tensors.is_tensor(value):
        return value.is_cpu
    try:
        return locate(value)[0] in (dlpack.CPU, dlpack.CUDA_HOST)
    except (AttributeError, BufferError, TypeError):  # it has no memory, as under its own library's tracing
        return False


def _sorted(args: tuple[object, ...], kwargs: dict[str, object]) -> tuple[list[object], list[object]]:
    """The DLPack arrays among the arguments, and all the rest."""
    arrays: list[object] = []
    others: list[object] = []
    for value in operands.leaves((args, kwargs)):
        (arrays if _is_on_host(value) else others).append(value)
    return arrays, others


def _view(lender: TensorCall, value: object) -> object:
    if not _is_on_host(value):
        return unmarked(value)
    return lender.array_for(value) if tensors.is_tensor(value) else dlpack.view(value)


def _namespace(array: object) -> ModuleType:
    if tensors.is_tensor(array):
        return sys.modules["torch"]
    namespace: ModuleType = getattr(array, "__array_namespace__", lambda: sys.modules[package_of(type(array))])()
    return namespace


def _packages(array: object) -> set[str]:
    """Those of its type and of its functions, as JAX has two."""
    if tensors.is_tensor(array):
        return {"torch"}
    return {package_of(type(array)), getattr(_namespace(array), "__name__", "").partition(".")[0]}


def _like(lender: TensorCall, model: object, value: object) -> object:
    """A result as an array of the model's library. It stays NumPy's if that has no way to take it."""
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind in "OSUmM":
        return value
    namespace, array, is_tensor = _namespace(model), np.asarray(unmarked(value)), tensors.is_tensor(model)
    if not hasattr(namespace, "from_dlpack"):
        return value
    if not _can_be_shared(array, with_gaps=is_tensor):
        array = array.astype(array.dtype.newbyteorder("="))
    elif is_tensor and (view := lender.tensor_for(array)) is not None:
        return view
    take = namespace.from_numpy if is_tensor else namespace.from_dlpack
    if array.dtype == BFLOAT16:
        return take(array.view(INT16)).view(namespace.bfloat16)
    result = take(array)
    if not is_tensor and array.itemsize >= 8:
        _check_not_truncated(array, dlpack.view(result), "jax" if "jax" in _packages(model) else "its library")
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


def uses_library(subject: Subject, arguments: list[object], array: object) -> bool:
    """Such a function was written for that library's arrays, and must be given them."""
    if isinstance(subject.function, Operator):
        return False
    if tensors.is_tensor(array) and any(test(subject.function) for test in _RUNS_LATER):
        return True  # its body runs when the loan has ended
    reached = Reach([subject.function, *arguments], subject.home).packages
    return any(not is_own(package, subject.home) for package in reached & _packages(array) - {"numpy"})


def _own_meaning(subject: Subject, array: object) -> str:
    return f"{user_line()}: {subject.name}: it is written for a `{type(array).__name__}`, and not for NumPy's arrays"


def _call_as_written(
    lender: TensorCall, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]
) -> object:
    if not subject.adds_out or "out" not in kwargs:
        return subject.function(*args, **kwargs)

    def call(out: object) -> object:
        lender.note_possible_write()
        return subject.call_plainly(*args, **kwargs | {"out": out})

    return Exchange(functools.partial(_view, lender), lambda value: value).call(call, [kwargs["out"]], {})
