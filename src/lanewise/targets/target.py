"""What the passes know of a machine."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from lanewise.ir import Node
from lanewise.ir.kernel import Kernel
from lanewise.ir.loops import Driver


class Grain(NamedTuple):
    """How finely work is cut into tasks. It decides the order of sums, so all CPUs have the same."""

    small: int
    """A stage with so few elements may as well be one task."""
    strip: int
    """The narrowest tile worth having along the innermost axis, in elements."""
    many_tiles: int
    """Enough to keep the machine busy."""
    largest_tile: int
    """In elements, where there are fewer."""
    reused_bytes: int
    """What a tile may touch when a later stage comes back to it."""
    streamed_bytes: int
    """And when none does."""
    most_chunks: int
    """Of a reduction that is split."""
    least_chunk: int
    """In elements."""
    transposed_rows: int = 0
    """How many rows of an operand are transposed at a time, if the target does that."""
    has_firm_budget: bool = False
    """Whether a tile keeps to its bytes even where more would use cache lines and vectors better."""


@dataclass(frozen=True)
class Target(ABC):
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
        """Whether this call of a function is left for `render`, which gives the same bits as its body."""

    @abstractmethod
    def render(self, kernel: Kernel, name: str) -> str:
        """An LLVM module for a kernel that has been expanded. Its other symbols are internal, and begin with `name`."""

    def render_driver(self, driver: Driver, name: str) -> str:
        """The same for a loop, with its kernels."""
        raise NotImplementedError(f"{self.name} runs no loops")
