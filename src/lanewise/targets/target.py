"""What the passes know of a machine."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from lanewise.ir import Node
from lanewise.ir.kernel import Kernel


@dataclass(frozen=True)
class Target(ABC):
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
