"""What the passes know of a machine."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from lanewise.ir import Node
from lanewise.ir.kernel import Kernel
from lanewise.ir.loops import Driver


class Grain(NamedTuple):
    """The sizes by which work is cut into tiles and tasks. They decide the order of sums, so all CPUs share one set."""

    small: int
    """A stage with at most this many elements is not worth cutting into tasks."""
    strip: int
    """The narrowest tile worth having along the innermost axis, in elements."""
    many_tiles: int
    """A number of tiles that keeps the whole machine busy."""
    largest_tile: int
    """Fewer tiles are enough too, if each has at most this many elements."""
    reused_bytes: int
    """The bytes that a tile may touch if a later stage reads them again."""
    streamed_bytes: int
    """The bytes that a tile may touch if no later stage reads them again."""
    most_chunks: int
    """The most chunks that a reduction is split into."""
    least_chunk: int
    """The fewest elements of such a chunk."""
    transposed_rows: int = 0
    """How many rows of an operand are transposed at a time, if the target does that."""
    has_firm_budget: bool = False
    """Whether a tile keeps to its bytes even where more would use cache lines and vectors better."""


@dataclass(frozen=True)
class Target(ABC):
    """A machine that kernels are rendered for. `triple`, `cpu` and `features` are as LLVM takes them."""

    grain: ClassVar[Grain]

    name: str
    triple: str
    cpu: str
    features: str

    @property
    def has_fma(self) -> bool:
        return True

    @abstractmethod
    def has_instruction(self, node: Node) -> bool:
        """Whether the machine has an instruction for this call of a math function, with the same bits as its body."""

    @abstractmethod
    def render(self, kernel: Kernel, name: str) -> str:
        """An LLVM module for a kernel that has been expanded. Its other symbols are internal, and begin with `name`."""

    def render_driver(self, driver: Driver, name: str) -> str:
        """An LLVM module for a loop's driver and the kernels that it calls."""
        raise NotImplementedError(f"{self.name} runs no loops")
