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
from lanewise.capture.ownership import package_of
from lanewise.interop import dlpack
from lanewise.interop.pytorch import tensors
from lanewise.interop.pytorch.call import TensorCall
from lanewise.interop.pytorch.lender import WITH_TENSORS, reach_of, terms_for
from lanewise.interop.pytorch.marked import CURRENT, Marked, marked, unmarked
from lanewise.interop.reach import DATA, Reach
from lanewise.interop.twins import twin_of
from lanewise.ir import Array
from lanewise.ir.dtypes import BFLOAT16, INT16
from lanewise.jitted.adapters import Function
from lanewise.ops import Operator
from lanewise.report import Report
from lanewise.report.explain import explain, title_of
from lanewise.runtime._native import call_exchanged, errors_are_quiet

_RUNS_LATER = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)


class OnHost:
    """The adapter for DLPack arrays in main memory."""

    def takes(self, value: object) -> bool:
        return type(value) is Marked or _is_on_host(value)

    def call(self, jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        return tensors.hidden_from_dynamo(_call)(jitted, subject, args, kwargs)

    def explain(self, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> Report:
        arrays, others = _partitioned(args, kwargs)
        if arrays and uses_library(None, subject, others, arrays[0]):
            note = "Not replayed: calls run as they would without jit."
            return Report(title_of(subject, args, kwargs), [], [_own_meaning(subject, arrays[0])], False, note)
        views = operands.mapped(functools.partial(_view, TensorCall(subject.home, [])), (args, kwargs))
        return explain(subject, *views)


def _call(jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    (arrays, others), lender = _partitioned(args, kwargs), TensorCall(subject.home, [])
    is_operator = isinstance(subject.function, Operator)
    if not arrays:  # code that is not traced has passed on an array from a tensor, during a call or after it
        if is_operator or CURRENT.get() is None:
            return call_exchanged(unmarked, marked, jitted, *args, **kwargs)
        return call_exchanged(lambda value: value, marked, twin_of(jitted, subject, WITH_TENSORS), *args, **kwargs)
    given = [*filter(tensors.is_tensor, arrays)]
    if uses_library(jitted, subject, others, arrays[0]):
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

    outward = functools.partial(_like, lender, arrays[0])
    if not given:
        return call_exchanged(lent, outward, jitted, *args, **kwargs)
    twin = terms_for(jitted, subject).twin
    return lender.run(lambda: call_exchanged(lent, outward, twin, *args, **kwargs))


def _is_on_host(value: object) -> bool:
    locate = getattr(type(value), "__dlpack_device__", None)
    if locate is None or isinstance(value, np.ndarray | np.generic):
        return False
    if tensors.is_tensor(value):
        return value.is_cpu
    try:
        return locate(value)[0] in (dlpack.CPU, dlpack.CUDA_HOST)
    except (AttributeError, BufferError, TypeError):  # it has no memory, as under its own library's tracing
        return False


def _partitioned(args: tuple[object, ...], kwargs: dict[str, object]) -> tuple[list[object], list[object]]:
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
    namespace: ModuleType = getattr(array, "__array_namespace__", lambda: sys.modules[package_of(type(array))])()
    return namespace


def _packages(array: object) -> set[str]:
    """The packages of an array's type and of its functions. For JAX those are two."""
    if tensors.is_tensor(array):
        return {"torch"}
    return {package_of(type(array)), getattr(_namespace(array), "__name__", "").partition(".")[0]}


def _like(lender: TensorCall, model: object, value: object) -> object:
    """A result as an array of the model's library. It stays NumPy's if that has no way to take it."""
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind in "OSUmM":
        return value
    if tensors.is_tensor(model):
        return lender.result_for(value)
    namespace, array = _namespace(model), np.asarray(unmarked(value))
    if not hasattr(namespace, "from_dlpack"):
        return value
    if not dlpack.can_be_shared(array, with_gaps=False):
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype == BFLOAT16:
        return namespace.from_dlpack(array.view(INT16)).view(namespace.bfloat16)
    result = namespace.from_dlpack(array)
    if array.itemsize >= 8:
        _check_not_truncated(array, dlpack.view(result), "jax" if "jax" in _packages(model) else "its library")
    return result


def _check_not_truncated(ours: Array, theirs: Array, library: str) -> None:
    """Refuses a result that lost values on its way out. By default, JAX casts all that has 64 bits to 32."""
    if theirs.dtype != ours.dtype and not np.array_equal(theirs, ours, equal_nan=True):
        hint = ", or turn on `jax_enable_x64`" * (library == "jax")
        raise TypeError(
            f"{library} would turn a result of {ours.dtype} into {theirs.dtype}, which changes its values; "
            f"cast it with `astype`{hint}"
        )


def uses_library(jitted: Function | None, subject: Subject, arguments: list[object], array: object) -> bool:
    """Whether the function may use the array's library. It was then written for such arrays, and must get them."""
    if isinstance(subject.function, Operator):
        return False
    if tensors.is_tensor(array) and any(test(subject.function) for test in _RUNS_LATER):
        return True  # its body runs when the loan has ended
    packages = frozenset(_packages(array) - {"numpy"})
    reach = Reach(packages, subject.home) if jitted is None else reach_of(jitted, subject, packages)
    return bool(reach(subject.function, *[each for each in arguments if type(each) not in DATA]))


def _own_meaning(subject: Subject, array: object) -> str:
    return f"{user_line()}: {subject.name}: it is written for a `{type(array).__name__}`, and not for NumPy's arrays"


def _call_as_written(
    lender: TensorCall, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]
) -> object:
    """Calls the plain function on the library's arrays. Only `out=`, which is ours, gets a NumPy view."""
    if not subject.adds_out or "out" not in kwargs:
        return subject.function(*args, **kwargs)

    def call(out: object) -> object:
        lender.note_possible_write()
        return subject.call_plainly(*args, **kwargs | {"out": out})

    return call_exchanged(functools.partial(_view, lender), lambda value: value, call, kwargs["out"])
