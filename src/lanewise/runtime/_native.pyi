"""The C extension, whose source is in `native/`."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

from lanewise.ir import Array, DType

_Window: TypeAlias = tuple[int, int, DType, tuple[int, ...], tuple[int, ...], bool]
"""A position in the table, an offset, a dtype, a shape, strides, and whether it is written."""
_Launch: TypeAlias = tuple[object, int, tuple[int, ...], int, int, int]
"""The owner of the machine code, its address, and a launch's numbers, tasks, scratch and work."""
_HostCall: TypeAlias = tuple[Callable[..., object], tuple[_Window, ...]]

MAX_THREADS: int

class BoundPlan:
    """A plan whose sizes are numbers and whose kernels are loaded. Threads may share it."""

    def __init__(
        self,
        inputs: tuple[_Window, ...],
        outputs: tuple[_Window, ...],
        workspace: int,
        steps: tuple[_Launch | _HostCall, ...],
        /,
    ) -> None: ...
    def run(self, arrays: tuple[Array, ...], parameters: bytes, seconds: Array = ..., /) -> list[Array]:
        """Gives the outputs. Refuses arrays that do not fit the inputs. `seconds` gets each step's time."""

    def run_within(
        self,
        arrays: tuple[object, ...],
        parameters: object,
        inputs: tuple[_Window, ...],
        outputs: tuple[_Window, ...],
        /,
    ) -> list[Array]:
        """Runs as a replay does: each input lies in its array at a window's offset, which is not checked."""

def set_thread_limit(count: int, /) -> None: ...
def get_thread_limit() -> int: ...
def usable_cpus() -> int:
    """How many CPUs this process's affinity mask allows, or 0 if that is not known."""

def exchange_works_alone(flag: bool, /) -> bool:
    """Sets whether this thread's calls leave the pool out, and gives the setting before."""

def kept_bytes() -> int:
    """The size of the freed buffers that wait to be reused."""

_Instruction: TypeAlias = tuple[int, int, tuple[int, ...], tuple[str, ...], tuple[_Window, ...], tuple[_Window, ...]]
"""The fields of a `lanewise.tape.steps.Step`."""

class Replay:
    """A finished tape, in the form that a `Dispatcher` runs."""

    def __init__(
        self,
        argument_count: int,
        keywords: tuple[str, ...],
        register_count: int,
        constants: tuple[object, ...],
        steps: tuple[_Instruction, ...],
        marks: tuple[int, ...],
        first_commit: int,
        record: object,
        /,
    ) -> None: ...
    @property
    def record(self) -> object: ...

class Dispatcher:
    """The base class of jitted functions.

    A call tries `_replays`. Where none holds to the end, it goes to `self._trace(progress, *args, **kwargs)`.
    `progress` is None, or else the replay that stopped, its position, its registers and the exception of its last step.
    A call for which errors are not quiet goes to `self._call_plainly`, unless `_ignores_errors`.
    """

    _replays: tuple[Replay, ...]
    _ignores_errors: bool
    _lender: tuple[object, ...] | None
    """A `lanewise.interop.pytorch.lender.Terms`, by which a call that no replay takes is tried before `_trace`."""
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class MachineCode:
    """An image in executable memory. It is unmapped when the last reference to this object goes."""

    def __init__(self, image: bytearray, entry: int, /) -> None: ...
    @property
    def address(self) -> int: ...

def cpu_features() -> dict[str, bool]:
    """Which of the features that targets use this CPU has, by LLVM's names."""

def call_exchanged(
    inward: Callable[[object], object],
    outward: Callable[[object], object],
    function: Callable[..., object],
    /,
    *args: object,
    **kwargs: object,
) -> object:
    """Converts the arguments, and the result back. Each conversion gets all values but containers, numbers and strings.

    What went in comes out as the same object, and changes to lists and dicts reach the caller's.
    """

def tensor_memory(tensor: object, dtype: DType, /) -> Array:
    """An array on the memory of a PyTorch tensor."""

def run_lending(current: ContextVar[Any], call: object, lent: list[Any], body: Callable[[], object], /) -> object:
    """Runs `body` with `call`, a `TensorCall`, in `current`. Then it settles the loans, and empties `lent`."""

def errors_are_quiet() -> bool:
    """`error_state.is_quiet()`, cached until the settings change."""

watchers: list[Callable[[], object]]
"""Functions that a long run calls whenever it looks for an interrupt. An exception from one ends the run."""
ABSENT: object
"""The value of a name, an attribute or a cell that is not set."""

def is_equal(a: object, b: object, /) -> bool:
    """The test of an EQUAL guard: numbers by type and bits, strings, and tuples of those. All else by identity."""

def while_handling(error: BaseException, callee: object, /, *args: object, **kwargs: object) -> object:
    """Makes the call as if from an `except` block that has caught `error`."""

def as_tuple(*items: object) -> tuple[object, ...]: ...
def class_member(kind: type, name: str, /) -> object:
    """The entry in the `__dict__` of the class or of a base, with no descriptor run, or `ABSENT`."""

def own_attribute(instance: object, name: str, /) -> object:
    """The entry in the instance's `__dict__`, or `ABSENT`."""

def cell_value(cell_or_function: object, position: int = ..., /) -> object:
    """The contents of a cell, or of a function's cell at that position, or `ABSENT`."""

def update(get: object, set: object, operation: object, holder: object, key: object, operand: object, /) -> None:
    """`set(holder, key, operation(get(holder, key), operand))`, with no switch of threads on the way."""

def with_parameters(block: bytes, /, *positions_and_scalars: object) -> bytes:
    """A copy of a parameter block, with each scalar at the position given before it."""

def view_of(base: Array, window: tuple[_Window], /) -> Array:
    """The view of `base` that the window describes."""

def may_overlap(array: Array, /, *others: Array) -> bool:
    """Whether the array's bounds meet another's, or the two lie in different mappings, which may be of one file."""

def take_over(view: Array, /) -> Array:
    """Makes a view of all of an array the owner of that memory, and the array a view of it. Gives the view."""

def is_new(array: Array, /, *operands: object) -> bool:
    """Whether the array owns its memory, and is none of the operands."""

def measure(array: Array, /) -> bytes:
    """The array's shape and then its strides, as int64."""

def size_of(formula: bytes, /, *operands: object) -> int:
    """The formula's first result."""

def sized_view_of(base: Array, window: tuple[_Window], formula: bytes, /, *operands: object) -> Array:
    """Like `view_of`, but the formula gives the window's offset, shape and strides."""

def run_sized(
    plans: list[tuple[bytes, BoundPlan]],
    planner: Callable[..., None],
    parameters: object,
    arrays: tuple[object, ...],
    outputs: tuple[_Window, ...],
    /,
    *operands: object,
) -> list[Array]:
    """Runs the first plan whose formula holds. `planner(*operands)` adds one if there is none."""
