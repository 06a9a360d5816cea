"""Checks that a tensor is plain memory, and makes views between tensors and NumPy's arrays."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import ClassVar, Protocol, Self, TypeGuard, TypeVar, cast

from lanewise.array.layout import Layout
from lanewise.ir import Array, dtypes
from lanewise.runtime._native import tensor_memory

_DTYPES = {f"torch.{dtype.name}": dtype for dtype in dtypes.ALL}
_HIDDEN: dict[object, object] = {}
"""The results of `hidden_from_dynamo`. Dynamo would warn of `functools.cache`, and look through it."""


Function = TypeVar("Function", bound=Callable[..., object])


class Storage(Protocol):
    _cdata: int

    def data_ptr(self) -> int: ...
    def nbytes(self) -> int: ...


class Tensor(Protocol):
    """The part of `torch.Tensor` that we use. PyTorch need not be installed."""

    shape: Sequence[int]
    dtype: object
    layout: object
    requires_grad: bool
    is_nested: bool
    is_cpu: bool
    is_cuda: bool
    __torch_dispatch__: ClassVar[object]

    def stride(self) -> Sequence[int]: ...
    def storage_offset(self) -> int: ...
    def element_size(self) -> int: ...
    def numel(self) -> int: ...
    def data_ptr(self) -> int: ...
    def get_device(self) -> int: ...
    def _use_count(self) -> int: ...
    def untyped_storage(self) -> Storage: ...
    def is_neg(self) -> bool: ...
    def is_conj(self) -> bool: ...
    def is_inference(self) -> bool: ...
    def detach(self) -> Self: ...
    def view(self, dtype: object, /) -> Self: ...
    def as_strided(self, shape: Sequence[int], strides: Sequence[int], offset: int, /) -> Self: ...
    def numpy(self) -> Array: ...


def is_tensor(value: object) -> TypeGuard[Tensor]:
    return issubclass(type(value), getattr(sys.modules.get("torch"), "Tensor", ()))


def hidden_from_dynamo(function: Function) -> Function:
    """The function, wrapped so that `torch.compile` breaks its graph there.

    It would otherwise go on to compile our tracer and our compiler.
    """
    if "torch._dynamo" not in sys.modules:
        return function
    if function not in _HIDDEN:
        _HIDDEN[function] = sys.modules["torch"].compiler.disable(function)
    return cast(Function, _HIDDEN[function])


def check_not_traced(tensor: Tensor) -> None:
    """Refuses a tensor whose use PyTorch is recording or transforming."""
    torch = sys.modules["torch"]
    if _is_being_traced(torch) or torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise TypeError(
            "PyTorch is tracing or transforming this call, and cannot see what Lanewise computes; "
            "wrap the call in `torch.library.custom_op`"
        )
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise TypeError("a tensor has a tangent, which Lanewise does not carry forward; pass `tensor.detach()`")


def check_plain(tensor: Tensor) -> None:
    """Refuses a tensor that means more than the strided memory that it points to."""
    torch = sys.modules["torch"]
    check_not_traced(tensor)
    if tensor.requires_grad and torch.is_grad_enabled():
        raise TypeError("a tensor requires a gradient, which it would not get here; pass it as a plain argument")
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(f"a `{type(tensor).__name__}` has a meaning of its own, which Lanewise would drop")
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise TypeError("a tensor is sparse, nested or otherwise not strided; pass a dense one")
    if tensor.is_neg() or tensor.is_conj():
        bit = "neg" if tensor.is_neg() else "conj"
        raise TypeError(f"a tensor has its `{bit}` bit set, which Lanewise would drop; pass `tensor.resolve_{bit}()`")
    if not tensor.data_ptr() and tensor.numel():
        raise TypeError("a tensor has no memory behind it")


def _is_being_traced(torch: ModuleType) -> bool:
    """Whether `torch.jit.trace`, `make_fx` or `torch.export` is running. The ONNX exporters are built on those."""
    core = torch._C
    if core._is_tracing() or core._dispatch_tls_is_dispatch_key_included(core.DispatchKey.PreDispatch):
        return True
    modes = core._TorchDispatchModeKey.__members__.values() if core._len_torch_dispatch_stack() else ()
    return any(core._get_dispatch_mode(mode) is not None for mode in modes)


def array_of(tensor: Tensor) -> Array:
    """NumPy's view of a CPU tensor. It is valid for as long as the call lasts."""
    check_plain(tensor)
    if (dtype := _DTYPES.get(str(tensor.dtype))) is None:
        raise TypeError(f"Lanewise has no kernels for {tensor.dtype}")
    return tensor_memory(tensor, dtype)


def of_array(array: Array) -> Tensor:
    torch = sys.modules["torch"]
    if array.dtype == dtypes.BFLOAT16:
        return torch.from_numpy(array.view(dtypes.INT16)).view(torch.bfloat16)  # type: ignore[no-any-return]
    return torch.from_numpy(array)  # type: ignore[no-any-return]


def forbid_resizing(tensor: Tensor) -> None:
    """Makes `resize_` raise. PyTorch does that to any storage of which `numpy()` has been taken."""
    _nothing_of(tensor.detach()).view(sys.modules["torch"].uint8).numpy()


def view(tensor: Tensor, layout: Layout) -> Tensor:
    """A view that autograd knows to share the tensor's memory. The layout's offset counts from the first element."""
    size, dtype = layout.dtype.itemsize, getattr(sys.modules["torch"], layout.dtype.name)
    start, strides = tensor.storage_offset() * tensor.element_size() + layout.offset, layout.strides
    if start % size or any(stride % size for stride in strides):
        raise ValueError(f"PyTorch has no view of {dtype} at byte {start} with strides of {strides} bytes")
    tensor = tensor.detach() if tensor.requires_grad else tensor
    if dtype != tensor.dtype:
        tensor = _nothing_of(tensor).view(dtype)
    return tensor.as_strided(layout.shape, [stride // size for stride in strides], start // size)


def _nothing_of(tensor: Tensor) -> Tensor:
    """An empty view at the start of the storage, which can be viewed as any type."""
    return tensor.as_strided((0,), (1,), 0)


def note_write(tensor: Tensor) -> None:
    sys.modules["torch"].autograd.graph.increment_version(tensor)


def may_be_saved(tensor: Tensor) -> bool:
    """Whether anything but its Python object holds the tensor or its memory, as a graph of autograd's would."""
    storage = tensor.untyped_storage()  # it counts itself
    return bool(tensor._use_count() > 1 or sys.modules["torch"]._C._storage_Use_Count(storage._cdata) > 2)
