"""What a trace's register holds for one of Dask's arrays. No other code gets to see one."""

from dataclasses import dataclass

import dask.array as da
from dask.array.core import handle_out

from lanewise.interop.dask.conversions import Conversion
from lanewise.interop.dask.values import Layers, Value


@dataclass(eq=False)
class Deferred:
    """A variable that holds a `Value`. As with Dask's array, `y += 1` gives it a new one.

    With a `conversion` it stands for an ndarray instead.
    """

    layers: Layers
    value: Value
    conversion: Conversion | None = None
    shared: da.Array | None = None
    """The very Dask array that it stands for, once other code has that. An assignment changes it in place."""
    _agreed: Value | None = None
    """The value that this and `shared` last had in common."""

    def share(self, array: da.Array | None = None) -> da.Array:
        """Dask's array, with all that has been assigned. `array` is one that has the value already."""
        self.refresh()
        if self.shared is None:
            self.shared = self.layers.array_of(self.value).copy() if array is None else array
        elif self.value is not self._agreed:
            handle_out(self.shared, self.layers.array_of(self.value))
        self._agreed = self.value
        return self.shared

    def refresh(self) -> None:
        """Takes over what other code has assigned."""
        if self.shared is not None and self._agreed is not None and not self._agreed.is_that_of(self.shared):
            self.value = self._agreed = Value.of(self.shared)

    def __index__(self) -> int:
        return int(self.layers.array_of(self.value).__index__())
