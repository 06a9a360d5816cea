"""Oversees one call: it tells autograd of writes, and refuses the methods that PyTorch would read differently."""

import sys
import weakref
import zlib
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from lanewise.array import operands
from lanewise.array.layout import overlap
from lanewise.array.lazy import LazyArray
from lanewise.array.overseer import Overseen, overseen
from lanewise.array.storage import compact
from lanewise.interop.exchange import Exchange
from lanewise.interop.pytorch import tensors
from lanewise.interop.pytorch.methods import DISPUTES
from lanewise.ir import Array
from lanewise.jitted.kinds import is_own

_ALWAYS_COMPARED_BYTES = 1 << 16
_SERVERS = frozenset(
    {"Overseen.__getattribute__", "LazyScalar.__getattribute__"}
    | {f"{kind}.{name}" for kind in ("LazyArray", "Selection") for name in ("__getattr__", "_checked", "size")}
)


class TensorOverseer:
    def __init__(self, home: frozenset[str]) -> None:
        """`home` has the packages that count as the user's own. A library's code is written for NumPy's arrays."""
        self._home = home
        self._given: dict[int, Array] = {}
        self._computed: weakref.WeakValueDictionary[int, LazyArray] = weakref.WeakValueDictionary()
        self._unwritten: dict[int, Any] = {}
        """The tensors that autograd takes to be unchanged. All tables are by the `id` of an array."""
        self._checksums: dict[int, int] = {}

    def follow(self, array: Array, tensor: Any = None) -> None:
        """The array stands for a tensor. If that is given, autograd will hear of writes to it."""
        self._given[id(array)] = array
        if tensor is not None and not tensor.is_inference():
            self._unwritten[id(array)] = tensor

    def close(self) -> None:
        for key, before in self._checksums.items():
            if key in self._unwritten and _checksum(self._given[key]) != before:
                tensors.note_write(self._unwritten[key])
        for table in (self._given, self._computed, self._unwritten, self._checksums):
            table.clear()

    # Writes

    def note_write(self, array: Array) -> None:
        for key in self._sharing(array):
            tensors.note_write(self._unwritten.pop(key))

    def note_loan(self, array: Array) -> None:
        """Only the contents can tell whether it is written. Where no graph can mind, we just say that it is."""
        for key in self._sharing(array) - self._checksums.keys():
            if self._given[key].nbytes <= _ALWAYS_COMPARED_BYTES or tensors.may_be_saved(self._unwritten[key]):
                self._checksums[key] = _checksum(self._given[key])
            else:
                tensors.note_write(self._unwritten.pop(key))

    def _sharing(self, array: Array) -> set[int]:
        return {key for key in self._unwritten if overlap(self._given[key], array)}

    def call_plainly(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not any(id(leaf) in self._given for leaf in operands.leaves((args, kwargs))):
            return function(*args, **kwargs)
        for array in self._given.values():
            self.note_loan(array)
        exchange = Exchange(lambda value: overseen(value) if id(value) in self._given else value, lambda value: value)
        return exchange.call(function, args, kwargs)

    # Methods

    def followed(self, given: object, result: Any, is_recording: bool) -> Any:
        if not self._given or not any(map(self._is_followed, operands.leaves(given))):
            return result
        self._computed.update({id(x): x for x in operands.leaves(result) if isinstance(x, LazyArray)})
        return result if is_recording else operands.mapped(overseen, result)

    def _is_followed(self, value: object) -> bool:
        if isinstance(value, LazyArray):
            return id(value) in self._computed or id(value._real) in self._given
        return type(value) is Overseen

    def checked(self, array: object, name: str, value: Any) -> Any:
        if (dispute := DISPUTES.get(name)) is None or not self._is_followed(array):
            return value
        reader = _reader()
        if not is_own(str(reader.f_globals.get("__name__")).partition(".")[0], self._home):
            return value
        if (applies := dispute.applies) is None:
            if name in reader.f_code.co_names:  # or else compiled code that it called is asking
                raise dispute.error(name)
            return value

        def method(*args: Any, **kwargs: Any) -> Any:
            if applies(array, args, kwargs):
                raise dispute.error(name)
            return value(*args, **kwargs)

        return method


def _reader() -> FrameType:
    """The code that is reading an attribute, past the array's own that serves it."""
    frame = sys._getframe(2)
    while frame.f_back is not None and frame.f_code.co_qualname in _SERVERS:
        frame = frame.f_back
    return frame


def _checksum(array: Array) -> int:
    total = 0
    piece: Any
    for piece in np.nditer(compact(array), ["external_loop", "buffered", "zerosize_ok"], buffersize=1 << 14):
        total = zlib.crc32(piece.tobytes(), total)
    return total
