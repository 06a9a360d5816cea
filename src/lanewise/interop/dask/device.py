"""Dask as the device of one trace. It has no lazy arrays: each operation is a step, which goes to the recorder."""

import functools
from collections.abc import Callable, Sequence
from typing import cast

import dask.array as da
import numpy as np

from lanewise.array.device import Arrival, Host, Use
from lanewise.interop.containers import is_container, rebuilt
from lanewise.interop.dask.deferred import Deferred
from lanewise.interop.dask.recorder import Recorder
from lanewise.tape import Operand, Register, Tape


class Chunked(Host):
    """The device of a call on Dask's arrays. No tape is kept, so it may look at the registers' values."""

    unrolls_loops, runs_loops, makes_arrays, names_sizes = True, False, False, False

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def holds(self, kind: type) -> bool:
        return kind is Deferred or issubclass(kind, da.Array) or super().holds(kind)

    def incoming(self, tape: Tape, arrival: Arrival) -> Arrival:
        tape.abandon("it builds Dask's graph")
        register = tape.call(self._recorder.deferred, arrival.array)
        if type(value := register.value) is not Deferred:
            return arrival
        is_numpys = value.conversion is not None and value.value.ndim
        return arrival._replace(array=register, kind=np.ndarray if is_numpys else da.Array)

    def outgoing(self, tape: Tape, value: Register, is_used_unseen: bool) -> Register:
        return tape.call(self._shared, value)

    def _shared(self, value: object) -> object:
        if isinstance(value, tuple) and is_container(value):
            return rebuilt(value, [*map(self._shared, value)])
        if type(value) is not Deferred:
            return value
        if value.conversion is None:
            return self._recorder.share(value)
        array = value.conversion.realise()
        return array if array.ndim else array[()]

    def outside_kernels(
        self, tape: Tape, function: Operand, use: Use, data: Sequence[Operand], reason: str | None
    ) -> Operand:
        if use is Use.READ or use is Use.WRITE:
            return functools.partial(self._recorder.call, cast(Callable[..., object], function))
        if use is Use.ANYTHING:
            self._recorder.publish()
        return function
