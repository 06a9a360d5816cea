"""One call of a NumPy function on tensors in main memory."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.array.layout import address, layout_of
from lanewise.array.overseer import OVERSEER
from lanewise.interop.pytorch import tensors
from lanewise.interop.pytorch.overseer import TensorOverseer
from lanewise.ir import Array


class TensorCall:
    """Lends the tensors' memory to NumPy for as long as the call lasts."""

    def __init__(self, home: frozenset[str]) -> None:
        self._overseer = TensorOverseer(home)
        self._lent: list[tuple[Any, Array]] = []
        self._loans: list[weakref.ref[tensors.Loan]] = []

    def run(self, body: Callable[[], Any]) -> Any:
        token = OVERSEER.set(self._overseer)
        try:
            result = body()
        finally:
            OVERSEER.reset(token)
            self._overseer.close()
            self._lent.clear()
        for reference in self._loans:
            if (loan := reference()) is not None:  # the function has kept a view
                loan.make_permanent()
        return result

    def array_for(self, tensor: Any) -> Array:
        array = (loan := tensors.Loan(tensor)).array()
        self._loans.append(weakref.ref(loan))
        self._lent.append((tensor, array))
        self._overseer.follow(array, tensor)
        return array

    def view_for(self, array: Array, may_be_whole: bool) -> Any:
        """PyTorch's own view, if the array lies in one of the tensors. It must be one that PyTorch can express.

        With `may_be_whole`, one that has all of a tensor's geometry is that tensor, as after `x += 1`.
        """
        for tensor, whole in self._lent:
            if may_be_whole and (address(array), layout_of(array)) == (address(whole), layout_of(whole)):
                return tensor
            if np.may_share_memory(array, whole) and _holds(tensor.untyped_storage(), array):
                return tensors.view(tensor, layout_of(array, address(array) - address(whole)))
        return None


def _holds(storage: Any, array: Array) -> bool:
    low, high = np.lib.array_utils.byte_bounds(array)
    return bool(storage.data_ptr() <= low and high <= storage.data_ptr() + storage.nbytes())


def note_replayed_write(array: Array) -> None:
    if (overseer := OVERSEER.get()) is not None:
        overseer.note_write(array)
