"""What DLPack does not say about a library's GPU arrays: its current stream, and how it makes arrays and views."""

import sys
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, ClassVar, Generic, Protocol, TypeAlias, TypeVar

from lanewise.array.layout import Layout
from lanewise.interop.pytorch import tensors
from lanewise.interop.pytorch.tensors import Tensor
from lanewise.ir import DType

Own = TypeVar("Own")


class LibraryOf(ABC, Generic[Own]):
    """A library of GPU arrays, whose array type is `Own`."""

    name: ClassVar[str]
    type_name: ClassVar[str]
    has_negative_strides: ClassVar[bool]
    has_numpys_methods: ClassVar[bool]

    @property
    def module(self) -> ModuleType:
        return sys.modules[self.name]

    @property
    def array_type(self) -> type[Own]:
        kind: type[Own] = getattr(self.module, self.type_name)
        return kind

    @abstractmethod
    def gpu_of(self, array: Own) -> int | None:
        """The number of the GPU, if the array lies on one."""

    @abstractmethod
    def using(self, ordinal: int) -> AbstractContextManager[object]:
        """A context in which that GPU is the current one. The other methods work on the current one."""

    @abstractmethod
    def stream(self) -> int: ...

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: DType) -> object:
        """A new array for use on the current stream."""

    @abstractmethod
    def address(self, array: Own) -> int: ...

    @abstractmethod
    def view(self, array: Own, layout: Layout) -> object: ...

    @abstractmethod
    def exportable(self, array: Own) -> Own:
        """The array in a form that DLPack describes in full. Raises if it has none."""

    def note_write(self, array: Own) -> None:
        """Tells the library that a kernel has changed the array."""


Library: TypeAlias = LibraryOf[Any]


class Torch(LibraryOf[Tensor]):
    name, type_name, has_negative_strides, has_numpys_methods = "torch", "Tensor", False, False

    def gpu_of(self, array: Tensor) -> int | None:
        return array.get_device() if array.is_cuda else None

    def using(self, ordinal: int) -> AbstractContextManager[object]:
        manager: AbstractContextManager[object] = self.module.cuda.device(ordinal)
        return manager

    def stream(self) -> int:
        return int(self.module.cuda.current_stream().cuda_stream)

    def empty(self, shape: tuple[int, ...], dtype: DType) -> object:
        return self.module.empty(shape, dtype=getattr(self.module, dtype.name), device="cuda")

    def address(self, array: Tensor) -> int:
        return array.data_ptr()

    def view(self, array: Tensor, layout: Layout) -> object:
        return tensors.view(array, layout)

    def exportable(self, array: Tensor) -> Tensor:
        tensors.check_plain(array)
        return array.detach() if array.requires_grad else array

    def note_write(self, array: Tensor) -> None:
        tensors.note_write(array)


class _Pointer(Protocol):
    ptr: int

    def __add__(self, distance: int, /) -> object: ...


class _Place(Protocol):
    id: int


class CuPyArray(Protocol):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: DType
    data: _Pointer
    device: _Place


class CuPy(LibraryOf[CuPyArray]):
    name, type_name, has_negative_strides, has_numpys_methods = "cupy", "ndarray", True, True

    def gpu_of(self, array: CuPyArray) -> int | None:
        return array.device.id

    def using(self, ordinal: int) -> AbstractContextManager[object]:
        manager: AbstractContextManager[object] = self.module.cuda.Device(ordinal)
        return manager

    def stream(self) -> int:
        return int(self.module.cuda.get_current_stream().ptr)

    def empty(self, shape: tuple[int, ...], dtype: DType) -> object:
        return self.module.empty(shape, dtype)

    def address(self, array: CuPyArray) -> int:
        return array.data.ptr

    def view(self, array: CuPyArray, layout: Layout) -> object:
        return self.module.ndarray(layout.shape, layout.dtype, array.data + layout.offset, layout.strides)

    def exportable(self, array: CuPyArray) -> CuPyArray:
        size = array.dtype.itemsize  # DLPack counts strides in elements, and CuPy rounds them down to that
        if any(stride % size and length > 1 for stride, length in zip(array.strides, array.shape, strict=True)):
            raise ValueError(f"on a GPU, elements of {size} bytes must lie at multiples of {size} bytes")
        return array


_LIBRARIES: tuple[Library, ...] = (Torch(), CuPy())


def home_of(value: object) -> tuple[Library, int] | None:
    """The library and the GPU of an array that lies on one."""
    for library in _LIBRARIES if hasattr(type(value), "__dlpack__") else ():
        is_its_own = sys.modules.get(library.name) is not None and isinstance(value, library.array_type)
        if is_its_own and (ordinal := library.gpu_of(value)) is not None:
            return library, ordinal
    return None
