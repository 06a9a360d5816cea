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
        self._reported: set[int] = set()

    def run(self, body: Callable[[], object]) -> object:
        return run_lending(CURRENT, self, self.lent, body)

    def array_for(self, tensor: Tensor) -> Array:
        self.lent += (tensor, array := tensors.array_of(tensor))
        return array

    def result_for(self, value: Array | np.generic) -> object:
        """A tensor, which is PyTorch's own view if the array lies in one that was lent."""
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
        """For a view that has the tensor's type. Strides and the offset are in elements."""
        whole = tensor.detach() if tensor.requires_grad else tensor
        return whole.as_strided(shape, strides, tensor.storage_offset() + offset)

    def note_write(self, arrays: Sequence[Array]) -> None:
        for loan in self._unwritten(arrays):
            self._report(loan)

    def note_possible_write(self, arrays: Sequence[Array] | None = None) -> None:
        """To these, or else to any. Only the contents can tell; where no graph can mind, we just say that it is one."""
        for loan in set(self._unwritten(arrays)) - self.checksums.keys():
            tensor, array = self.lent[loan : loan + 2]
            if array.nbytes <= _ALWAYS_COMPARED_BYTES or tensors.may_be_saved(tensor):
                self.checksums[loan] = _checksum(array)
            else:
                self._report(loan)

    def report_changes(self) -> None:
        """At the end of a call that has `checksums`."""
        for loan in self.checksums.keys() - self._reported:
            if _checksum(self.lent[loan + 1]) != self.checksums[loan]:
                self._report(loan)

    def secure(self, tensor: Tensor) -> None:
        """For one whose array outlives the call: a `resize_` would free the memory under it."""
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
    (low, high), storage = np.lib.array_utils.byte_bounds(array), tensor.untyped_storage()
    return storage.data_ptr() <= low and high <= storage.data_ptr() + storage.nbytes()


def _checksum(array: Array) -> int:
    total = 0
    for piece in np.nditer(compact(array), ["external_loop", "buffered", "zerosize_ok"], buffersize=1 << 14):
        total = zlib.crc32(np.asarray(piece).tobytes(), total)
    return total
