"""The fast path for calls on plain tensors, which the C extension takes without Python from the second call on.

C asks the questions in `Terms` at every call. If one has an unusual answer, the adapters get the call, and accept or
refuse it.
"""

import functools
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

from lanewise.capture.call import Subject
from lanewise.interop.pytorch import tensors
from lanewise.interop.pytorch.call import TensorCall
from lanewise.interop.pytorch.device import WithTensors
from lanewise.interop.pytorch.marked import CURRENT, Marked
from lanewise.interop.reach import Reach
from lanewise.interop.twins import twin_of
from lanewise.ir import Array, DType, dtypes
from lanewise.jitted.adapters import Function
from lanewise.ops import Operator

WITH_TENSORS = WithTensors()

_Questions: TypeAlias = tuple[tuple[Callable[..., object] | str, object], ...]
"""Functions or names of attributes, each with its usual answer."""


class Terms(NamedTuple):
    """What C needs to lend a function's tensors. `runtime/native/lender.c` reads the fields by position."""

    kinds: frozenset[type]
    modes: _Questions
    """Questions about PyTorch's state."""
    properties: _Questions
    """Questions about each tensor."""
    dtypes: dict[object, DType]
    takers: dict[DType, Callable[[Array], object]]
    """What makes a tensor of a new array."""
    is_recording: Callable[[], bool]
    current: ContextVar[Any]
    begin: Callable[[list[Any]], TensorCall]
    marked: type | None
    reach: Reach | None
    function: object
    twin: Function
    record: Callable[..., object] | None = None
    """Makes a call as a node of autograd. It takes the tensors that are to get gradients, and then the arguments."""


def terms_for(jitted: Function, subject: Subject) -> Terms:
    """The function's terms. Once it has them, its next call takes the fast path."""
    if jitted._lender is None:
        is_operator = isinstance(subject.function, Operator)
        jitted._lender = Terms(
            *_usual(),
            CURRENT,
            functools.partial(TensorCall, subject.home),
            None if is_operator else Marked,
            None if is_operator else reach_of(jitted, subject, frozenset({"torch"})),
            subject.function,
            twin_of(jitted, subject, WITH_TENSORS),
        )
    assert isinstance(jitted._lender, Terms)
    return jitted._lender


def reach_of(jitted: Function, subject: Subject, packages: frozenset[str]) -> Reach:
    """The function's test for whether it may use these packages."""
    if packages not in (reaches := jitted._adapted):
        reaches[packages] = Reach(packages, subject.home)
    reach: Reach = reaches[packages]
    return reach


@functools.cache
def _usual() -> tuple[frozenset[type], _Questions, _Questions, Any, Any, Callable[[], bool]]:
    """The fields of `Terms` that all functions share. No call that `tensors.check_plain` refuses may pass them."""
    torch = sys.modules["torch"]
    core = torch._C
    modes = (
        (core._is_tracing, False),
        (functools.partial(core._dispatch_tls_is_dispatch_key_included, core.DispatchKey.PreDispatch), False),
        (core._len_torch_dispatch_stack, 0),
        (functools.partial(getattr, torch.autograd.forward_ad, "_current_level"), -1),
        (getattr(core._dynamo.eval_frame, "get_eval_frame_callback", object), None),  # if it cannot say, none is usual
    )
    properties = (
        ("is_cpu", True),
        ("layout", torch.strided),
        ("is_nested", False),
        (torch.Tensor.is_neg, False),
        (torch.Tensor.is_conj, False),
        (core._functorch.is_functorch_wrapped_tensor, False),
    )
    known = {getattr(torch, dtype.name): dtype for dtype in dtypes.ALL if hasattr(torch, dtype.name)}
    takers = dict.fromkeys(known.values(), torch.from_numpy) | {dtypes.BFLOAT16: tensors.of_array}
    return frozenset({torch.Tensor, torch.nn.Parameter}), modes, properties, known, takers, torch.is_grad_enabled
