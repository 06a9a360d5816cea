"""The C extension, whose source is in `native/`."""

from collections.abc import Callable
from typing import TypeAlias

from lanewise.ir import Array, DType

_Window: TypeAlias = tuple[int, int, DType, tuple[int, ...], tuple[int, ...], bool]
"""A position in the table, an offset, a dtype, a shape, strides, and whether it is written."""
_Launch: TypeAlias = tuple[object, int, tuple[int, ...], int, int, int]
"""The owner of the machine code, its address, and a launch's numbers, tasks, scratch and work."""
_HostCall: TypeAlias = tuple[Callable[..., object], tuple[_Window, ...]]

MAX_THREADS: int

class BoundPlan:
    def __init__(
        self,
        inputs: tuple[_Window, ...],
        outputs: tuple[_Window, ...],
        workspace: int,
        steps: tuple[_Launch | _HostCall, ...],
        /,
    ) -> None: ...
    def run(self, arrays: tuple[Array, ...], parameters: bytes, seconds: Array = ..., /) -> list[Array]:
        """The outputs. Refuses arrays that do not fit the inputs. `seconds` gets each step's time."""

def set_thread_limit(count: int, /) -> None: ...
def get_thread_limit() -> int: ...
def kept_bytes() -> int:
    """The size of the freed buffers that wait to be reused."""
