"""The C extension, whose source is in `native/`."""

from collections.abc import Callable
from typing import Any, TypeAlias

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
def exchange_works_alone(flag: bool, /) -> bool: ...
def kept_bytes() -> int:
    """The size of the freed buffers that wait to be reused."""

def take_over(view: Array, /) -> Array:
    """The view, now the owner of its base's memory if it shows all of that. The base becomes a view of it."""

_Pattern: TypeAlias = tuple[object, ...]
_Guards: TypeAlias = tuple[
    tuple[_Pattern, ...],  # for the arguments, those given by keyword last
    tuple[str, ...],  # the keywords
    tuple[tuple[object, str | None, _Pattern], ...],  # for `namespace[key]`, or with no key for the object itself
    int,  # how many registers those patterns fill
    tuple[_Window, ...],  # the arrays among the registers
    tuple[int, ...],  # for each of those, the first one that has the same memory
]
_Leg: TypeAlias = tuple[BoundPlan, tuple[_Window, ...], bytes, tuple[tuple[int, bool], ...]]
"""A plan, its inputs, its parameters, and the registers that must then hold these truth values."""
_Action: TypeAlias = tuple[
    tuple[Array, ...],  # constants
    tuple[_Leg, ...],
    tuple[_Window, ...],  # views to make afterwards
    _Pattern,  # the result
]

class Replay:
    def __init__(self, guards: _Guards, action: _Action, /) -> None: ...

class Dispatcher:
    """A call takes the first of `_replays` that holds. If none does, it goes to `self._call_traced`.

    But the next `_plain_calls` such calls whose `call_size` is at most `_plain_size` go to `self._call_plainly`, or
    straight to `_function` if they have no keywords.
    """

    _function: Callable[..., Any]
    _on_write: Callable[[Any], object]
    """If it is set, a replay calls it with each array that it has written, and no call goes straight to `_function`."""
    _hits: int
    _plain_calls: int
    _plain_size: int
    @property
    def _credit(self) -> int:
        """Below zero while replays that branch on data have been guessing wrong at too great a cost."""
    @property
    def _replays(self) -> list[Replay]: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def call_size(*arguments: object) -> int:
    """The elements in their arrays, or else their greatest integer. Huge if another library's array is there."""

def errors_are_quiet() -> bool:
    """Whether `np.errstate` asks for nothing but silence or warnings."""

class Exporter:
    """Exports the buffer of `self.__array__()`."""

    def __buffer__(self, flags: int, /) -> memoryview: ...
