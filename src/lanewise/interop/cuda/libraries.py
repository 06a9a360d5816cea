"""What DLPack does not say about a library's GPU arrays: its current stream, and how it makes arrays and views."""

import contextlib
import sys
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from lanewise.array.layout import Layout
from lanewise.interop.pytorch import tensors
from lanewise.ir import DType


class Library(ABC):
    name: ClassVar[str]
    has_negative_strides: ClassVar[bool]
    has_numpys_methods: ClassVar[bool]

    @property
    def module(self) -> Any:
        return sys.modules.get(self.name)

    @abstractmethod
    def gpu_of(self, value: Any) -> int | None:
        """The number of the GPU, if this is one of the library's arrays there."""

    @abstractmethod
    def using(self, ordinal: int) -> contextlib.AbstractContextManager[object]:
        """Makes a GPU the current one, which the other methods mean."""

    @abstractmethod
    def stream(self) -> int: ...

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: DType) -> tuple[Any, int]:
        """A new array for use on the current stream, and its address."""

    @abstractmethod
    def view(self, array: Any, layout: Layout) -> Any: ...

    def exportable(self, array: Any) -> Any:
        return array

    def note_write(self, array: Any) -> None:  # noqa: B027
        """Tells the library that a kernel has changed the array."""


class Torch(Library):
    name, has_negative_strides, has_numpys_methods = "torch", False, False

    def gpu_of(self, value: Any) -> int | None:
        return value.get_device() if isinstance(value, self.module.Tensor) and value.is_cuda else None

    def using(self, ordinal: int) -> Any:
        return self.module.cuda.device(ordinal)

    def stream(self) -> int:
        return int(self.module.cuda.current_stream().cuda_stream)

    def empty(self, shape: tuple[int, ...], dtype: DType) -> tuple[Any, int]:
        tensor = self.module.empty(shape, dtype=getattr(self.module, dtype.name), device="cuda")
        return tensor, tensor.data_ptr()

    def view(self, array: Any, layout: Layout) -> Any:
        return tensors.view(array, layout)

    def exportable(self, array: Any) -> Any:
        tensors.check_plain(array)
        return array.detach() if array.requires_grad else array

    def note_write(self, array: Any) -> None:
        tensors.note_write(array)


class CuPy(Library):
    name, has_negative_strides, has_numpys_methods = "cupy", True, True

    def gpu_of(self, value: Any) -> int | None:
        return value.device.id if isinstance(value, self.module.ndarray) else None

    def using(self, ordinal: int) -> Any:
        return self.module.cuda.Device(ordinal)

    def stream(self) -> int:
        return int(self.module.cuda.get_current_stream().ptr)

    def empty(self, shape: tuple[int, ...], dtype: DType) -> tuple[Any, int]:
        array = self.module.empty(shape, dtype)
        return array, array.data.ptr

    def view(self, array: Any, layout: Layout) -> Any:
        return self.module.ndarray(layout.shape, layout.dtype, array.data + layout.offset, layout.strides)

    def exportable(self, array: Any) -> Any:
        size = array.dtype.itemsize  # DLPack counts strides in elements, and CuPy rounds them down to that
        if any(stride % size and length > 1 for stride, length in zip(array.strides, array.shape, strict=True)):
            raise ValueError(f"on a GPU, elements of {size} bytes must lie at multiples of {size} bytes")
        return array


_LIBRARIES = (Torch(), CuPy())


def home_of(value: Any) -> tuple[Library, int] | None:
    """The library and the GPU of an array that lies on one."""
    if hasattr(type(value), "__dlpack__"):
        for library in _LIBRARIES:
            if library.module is not None and (ordinal := library.gpu_of(value)) is not None:
                return library, ordinal
    return None
