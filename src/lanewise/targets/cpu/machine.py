"""What the renderer asks of a CPU."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from lanewise.ir import DType, Function, Node
from lanewise.targets import primitives
from lanewise.targets.llvm import Builder, Value
from lanewise.targets.target import Grain, Target

Instruction: TypeAlias = Callable[..., Value]
"""Writes a function's instructions, given the builder, the node and its operands' values."""


@dataclass(frozen=True)
class Machine(Target):
    grain = Grain(
        small=1 << 17,  # stays in cache, and takes about as long as waking a thread
        strip=512,  # a narrower one would waste its vectors and the prefetcher
        many_tiles=32,
        largest_tile=1 << 20,
        reused_bytes=24 << 10,  # most of a first-level cache
        streamed_bytes=96 << 10,
        most_chunks=256,
        least_chunk=1 << 15,
        transposed_rows=16,
    )

    architecture: ClassVar[str]
    """As a triple spells it."""

    register_bytes: int
    attributes: str = ""
    """The function attributes that the operating system asks for."""
    support: str = ""
    """The IR of functions that LLVM's code generator calls on that system."""

    @property
    @abstractmethod
    def instructions(self) -> Mapping[Function, Instruction]:
        """The functions of the math library that this CPU does natively."""

    def has_instruction(self, node: Node) -> bool:
        return node.attr.function in self.instructions

    def primitive(self, builder: Builder, op: str, dtype: DType, *args: Value, ordered: bool = False) -> Value:
        """Writes a primitive operation. `ordered` promises that the last operand is not NaN."""
        return primitives.primitive(builder, op, dtype, *args)

    @property
    def free_registers(self) -> int:
        """The vector registers that a loop's values can take. Without operands in memory, constants need the others."""
        return 16

    @property
    def converts_on_adders(self) -> bool:
        """Whether float16 conversions may take the ports that add, and leave those that multiply idle."""
        return False

    @property
    def keeps_nan(self) -> bool:
        """Whether its own maximum and minimum give NaN for a NaN in either operand."""
        return True

    @property
    def loads_channels(self) -> bool:
        """Whether it has a load that takes interleaved channels apart."""
        return True

    @property
    def has_mask_registers(self) -> bool:
        """Whether a condition is a bit for each lane. Such a CPU can mask every load and store."""
        return False

    def can_mask(self, itemsize: int) -> bool:
        """Whether it has masked loads and stores of such elements."""
        return False

    def compress(self, builder: Builder, x: Value, mask: Value) -> Value:
        """One register of 4- or 8-byte integers, with the selected lanes first. A CPU that `can_mask` has it."""
        raise NotImplementedError(f"{self.name} has no instruction that packs lanes")

    def table_bytes(self, itemsize: int) -> int:
        """The size of the largest table that `permute` takes."""
        return 0

    def permute(self, builder: Builder, table: bytes, index: Value, dtype: DType) -> Value:
        """A lookup in a table of `table_bytes` at the most, for one register of indices."""
        raise NotImplementedError(f"{self.name} has no instruction for lookups")

    @property
    def interleaving_model(self) -> str | None:
        """A CPU for LLVM to schedule for, so that it interleaves the unrolled chains of a polynomial."""
        return None

    @property
    def store_fence(self) -> str | None:
        """The intrinsic that orders non-temporal stores, if they are worth using."""
        return None
