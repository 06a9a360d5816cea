"""One call of a NumPy function on tensors in main memory. Autograd hears of every write to them."""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Callable, Sequence
from contextvars import ContextVar

import numpy as np

from lanewise.array.layout import address, layout_of, overlap
from lanewise.array.storage import compact
from lanewise.interop.pytorch import tensors
from lanewise.interop.pytorch.marked import HOME
from lanewise.interop.pytorch.tensors import Tensor
from lanewise.ir import Array

_ALWAYS_COMPARED_BYTES = 1 << 16

CURRENT: ContextVar[TensorCall] = ContextVar("lanewise_tensor_call")


class TensorCall:
    """Lends the tensors' memory to NumPy for as long as the call lasts."""

    def __init__(self, home: frozenset[str]) -> None:
        self._home = home
        self._lent: dict[int, tuple[Tensor, Array]] = {}
        """All tables are by the `id` of the array."""
        self._unwritten: set[int] = set()
        """The tensors that autograd takes to be unchanged."""
        self._checksums: dict[int, int] = {}
        self._loans: list[weakref.ref[tensors.Loan]] = []

    def run(self, body: Callable[[], object]) -> object:
        call, home = CURRENT.set(self), HOME.set(self._home)
        try:
            result = body()
        finally:
            CURRENT.reset(call)
            HOME.reset(home)
            for key in self._unwritten.intersection(self._checksums):
                if _checksum(self._lent[key][1]) != self._checksums[key]:
                    self._report(key)
            self._lent.clear()
        for reference in self._loans:
            if (loan := reference()) is not None:  # the function has kept a view
                loan.make_permanent()
        return result

    def array_for(self, tensor: Tensor) -> Array:
        array = (loan := tensors.Loan(tensor)).array()
        self._loans.append(weakref.ref(loan))
        self._lent[id(array)] = tensor, array
        if not tensor.is_inference():
            self._unwritten.add(id(array))
        return array

    def tensor_for(self, array: Array) -> Tensor | None:
        """PyTorch's own view, if the array lies in one of the tensors. It must be one that PyTorch can express."""
        if id(array) in self._lent:
            return self._lent[id(array)][0]
        for tensor, whole in self._lent.values() if array.base is not None else ():
            if np.may_share_memory(array, whole) and _holds(tensor, array):
                return tensors.view(tensor, layout_of(array, address(array) - address(whole)))
        return None

    def note_write(self, arrays: Sequence[Array]) -> None:
        for key in self._sharing(arrays):
            self._report(key)

    def note_possible_write(self, arrays: Sequence[Array] | None = None) -> None:
        """To these, or else to any. Only the contents can tell; where no graph can mind, we just say that it is one."""
        for key in (self._unwritten if arrays is None else self._sharing(arrays)) - self._checksums.keys():
            tensor, array = self._lent[key]
            if array.nbytes <= _ALWAYS_COMPARED_BYTES or tensors.may_be_saved(tensor):
                self._checksums[key] = _checksum(array)
            else:
                self._report(key)

    def _sharing(self, arrays: Sequence[Array]) -> set[int]:
        return {key for key in self._unwritten for array in arrays if overlap(self._lent[key][1], array)}

    def _report(self, key: int) -> None:
        self._unwritten.remove(key)
        tensors.note_write(self._lent[key][0])


def _holds(tensor: Tensor, array: Array) -> bool:
    (low, high), storage = np.lib.array_utils.byte_bounds(array), tensor.untyped_storage()
    return storage.data_ptr() <= low and high <= storage.data_ptr() + storage.nbytes()


def _checksum(array: Array) -> int:
    total = 0
    for piece in np.nditer(compact(array), ["external_loop", "buffered", "zerosize_ok"], buffersize=1 << 14):
        total = zlib.crc32(np.asarray(piece).tobytes(), total)
    return total
