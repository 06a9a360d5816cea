"""Calls with PyTorch's or CuPy's arrays on a GPU. They run there, on the current stream, or are refused."""

import contextlib
from collections.abc import Iterator

import numpy as np

from lanewise.array import operands
from lanewise.capture.call import Subject
from lanewise.interop.cuda.copies import GpuCopies
from lanewise.interop.cuda.device import Gpu, gpu
from lanewise.interop.cuda.libraries import home_of
from lanewise.interop.pytorch.tensors import hidden_from_dynamo
from lanewise.interop.twins import twin_of
from lanewise.jitted.adapters import Function
from lanewise.report import Report
from lanewise.report.explain import explain


class OnGpu:
    """The adapter for arrays on a GPU."""

    def takes(self, value: object) -> bool:
        return home_of(value) is not None

    def call(self, jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        return hidden_from_dynamo(_call)(jitted, subject, args, kwargs)

    def explain(self, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> Report:
        with _gpu_of(subject.name, (args, kwargs)) as device:
            copies = GpuCopies(subject.home, device.stream())
            return explain(subject._replace(strict=True), args, kwargs, device, copies=copies)


def _call(jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    with _gpu_of(subject.name, (args, kwargs)) as device:
        return twin_of(jitted, subject, device)(*args, **kwargs)


@contextlib.contextmanager
def _gpu_of(name: str, arguments: object) -> Iterator[Gpu]:
    """Makes the GPU of the arguments the current one. They must all have the same, and the same library."""
    homes = {home_of(value): value for value in operands.leaves(arguments) if _is_array(value)}
    if len(homes) > 1:
        places = " and ".join(map(_describe, homes.values()))
        raise ValueError(f"{name}: the arrays must be one library's on one device, but there is {places}")
    (home,) = homes
    assert home is not None
    with home[0].using(home[1]):
        gpu(*home).stream().check_not_capturing()
        yield gpu(*home)


def _is_array(value: object) -> bool:
    is_like_one = hasattr(type(value), "__dlpack__") or hasattr(type(value), "__array__")
    return is_like_one and not isinstance(value, np.generic)


def _describe(array: object) -> str:
    home, kind = home_of(array), type(array)
    return f"a {kind.__module__}.{kind.__name__} {'off the GPUs' if home is None else f'on GPU {home[1]}'}"
