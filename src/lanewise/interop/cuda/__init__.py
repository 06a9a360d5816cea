"""Calls with PyTorch's or CuPy's arrays on a GPU. They run there, on the current stream, or are refused."""

import weakref
from typing import Any

import numpy as np

from lanewise import runtime
from lanewise.array import operands
from lanewise.interop.cuda.call import GpuCall
from lanewise.interop.cuda.libraries import Library, home_of
from lanewise.interop.cuda.replay import MISS, Replays
from lanewise.interop.cuda.stream import Stream
from lanewise.interop.pytorch.tensors import hidden_from_dynamo
from lanewise.jitted.call import Subject
from lanewise.jitted.explain import title_of
from lanewise.jitted.report import Report


class OnGpu:
    def __init__(self) -> None:
        self._replays: weakref.WeakKeyDictionary[Any, Replays] = weakref.WeakKeyDictionary()

    def takes(self, value: Any) -> bool:
        return home_of(value) is not None

    def call(self, jitted: Any, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return hidden_from_dynamo(OnGpu._call)(self, jitted, subject, args, kwargs)

    def _call(self, jitted: Any, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        (library, ordinal), given = _arrays_among(subject.name, args, kwargs)
        if (replays := self._replays.get(jitted)) is None:
            replays = self._replays[jitted] = Replays()
        with library.using(ordinal):
            stream = Stream(library, ordinal)
            arrays = [*map(stream.take, given)]
            if (result := replays.attempt(stream, arrays, args, kwargs)) is MISS:
                call = GpuCall(subject, stream, arrays, args, kwargs)
                result = call.run(args, kwargs)
                if call.repetition is not None:
                    replays.add(stream, arrays, call.repetition)
            return result

    def explain(self, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Report:
        (library, ordinal), given = _arrays_among(subject.name, args, kwargs)
        with library.using(ordinal):
            stream = Stream(library, ordinal)
            call = GpuCall(subject, stream, [*map(stream.take, given)], args, kwargs, is_rehearsal=True)
            call.run(args, kwargs)
        executables = [runtime.prepare(each, subject.precision, stream.device.target) for each in call.trace.programs]
        note = "Replayed: later calls with such arguments skip the function."
        if call.repetition is None:
            note = f"Not replayed: the function runs at every call, because {call.unrepeatable}."
        return Report(title_of(subject, args, kwargs), executables, [], call.repetition is not None, note)


def _arrays_among(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Library, int], list[Any]]:
    """The library and the GPU of the arguments, which must all have the same, and the arrays."""
    arrays = [value for value in operands.leaves((args, kwargs)) if _is_array(value)]
    homes = {home_of(array): array for array in arrays}
    if len(homes) > 1:
        places = " and ".join(map(_describe, homes.values()))
        raise ValueError(f"{name}: the arrays must be one library's on one device, but there is {places}")
    (home,) = homes
    assert home is not None
    return home, arrays


def _is_array(value: Any) -> bool:
    return (hasattr(type(value), "__dlpack__") or hasattr(type(value), "__array__")) and not isinstance(
        value, np.generic
    )


def _describe(array: Any) -> str:
    home, kind = home_of(array), type(array)
    return f"a {kind.__module__}.{kind.__name__} {'off the GPUs' if home is None else f'on GPU {home[1]}'}"
