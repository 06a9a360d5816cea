"""One call of a NumPy function on tensors in main memory. Autograd hears of every write to them."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise.array.layout import address, layout_of, overlap
from lanewise.array.storage import compact
from lanewise.interop import dlpack
from lanewise.interop.pytorch import tensors
from lanewise.interop.pytorch.marked import CURRENT, unmarked
from lanewise.interop.pytorch.tensors import Tensor
from lanewise.ir import Array
from lanewise.runtime._native import may_overlap, run_lending

_ALWAYS_COMPARED_BYTES = 1 << 16


class TensorCall:
    """Lends the tensors' memory to NumPy for as long as the call lasts. A loan is known by its position in `lent`."""

    __slots__ = ("_reported", "checksums", "home", "lent")

    def __init__(self, home: frozenset[str], lent: list[Any]) -> None:
        self.home = home
        """The packages that count as the user's own."""
        self.lent = lent
        """Tensors and their arrays, in turn."""
        self.checksums: dict[int, int] = {}
        """For each loan that may have been written to: the checksum that it had before."""
        self._reported: set[int] = set()

    def run(self, body: Callable[[], object]) -> object:
        return run_lending(CURRENT, self, self.lent, body)

    def array_for(self, tensor: Tensor) -> Array:
        """Lends a tensor, and gives NumPy's view of it."""
        self.lent += (tensor, array := tensors.array_of(tensor))
        return array

    def result_for(self, value: Array | np.generic) -> object:
        """The tensor for a result. It is PyTorch's own view if the array lies in a tensor that was lent."""
        if value.dtype.kind in "OSUmM":
            return value
        array = np.asarray(unmarked(value))
        if not dlpack.can_be_shared(array, with_gaps=True):
            return tensors.of_array(array.astype(array.dtype.newbyteorder("=")))
        loans = [*zip(self.lent[::2], self.lent[1::2], strict=True)]
        for tensor, whole in loans:
            if array is whole:
                return tensor
        for tensor, whole in loans if array.base is not None else ():
            if np.may_share_memory(array, whole) and _holds(tensor, array):
                return tensors.view(tensor, layout_of(array, address(array) - address(whole)))
        return tensors.of_array(array)

    def view_for(self, tensor: Tensor, shape: Sequence[int], strides: Sequence[int], offset: int) -> Tensor:
        """PyTorch's view of a tensor, with the same dtype. Strides and the offset are in elements. C calls this."""
        whole = tensor.detach() if tensor.requires_grad else tensor
        return whole.as_strided(shape, strides, tensor.storage_offset() + offset)

    def note_write(self, arrays: Sequence[Array]) -> None:
        """Tells autograd of a write to each tensor that overlaps one of the arrays."""
        for loan in self._unwritten(arrays):
            self._report(loan)

    def note_possible_write(self, arrays: Sequence[Array] | None = None) -> None:
        """Notes that a step may write to these arrays, or with None to any.

        Only the contents can tell, so a checksum is taken. A large tensor that no graph has saved just counts as
        written.
        """
        for loan in set(self._unwritten(arrays)) - self.checksums.keys():
            tensor, array = self.lent[loan : loan + 2]
            if array.nbytes <= _ALWAYS_COMPARED_BYTES or tensors.may_be_saved(tensor):
                self.checksums[loan] = _checksum(array)
            else:
                self._report(loan)

    def report_changes(self) -> None:
        """Tells autograd of the tensors whose checksums have changed. C calls this when the call ends."""
        for loan in self.checksums.keys() - self._reported:
            if _checksum(self.lent[loan + 1]) != self.checksums[loan]:
                self._report(loan)

    def secure(self, tensor: Tensor) -> None:
        """Locks a tensor whose array outlives the call: a `resize_` would free the memory under it. C calls this."""
        tensors.forbid_resizing(tensor)

    def _unwritten(self, arrays: Sequence[Array] | None) -> list[int]:
        """The loans that autograd takes to be unchanged, and that share a byte with one of the arrays."""
        lent = self.lent
        return [
            loan
            for loan in range(0, len(lent), 2)
            if loan not in self._reported
            and (arrays is None or _meets(lent[loan + 1], arrays))
            and not lent[loan].is_inference()
        ]

    def _report(self, loan: int) -> None:
        self._reported.add(loan)
        tensors.note_write(self.lent[loan])


def _meets(whole: Array, arrays: Sequence[Array]) -> bool:
    return may_overlap(whole, *arrays) and any(array is whole or overlap(whole, array) for array in arrays)


def _holds(tensor: Tensor, array: Array) -> bool:
    """Whether the array lies within the tensor's storage."""
    (low, high), storage = np.lib.array_utils.byte_bounds(array), tensor.untyped_storage()
    return storage.data_ptr() <= low and high <= storage.data_ptr() + storage.nbytes()


def _checksum(array: Array) -> int:
    total = 0
    for piece in np.nditer(compact(array), ["external_loop", "buffered", "zerosize_ok"], buffersize=1 << 14):
        total = zlib.crc32(np.asarray(piece).tobytes(), total)
    return total
