"""64-bit Arm with NEON. LLVM finds its NaN-keeping `fmax` and its interleaved `ld3` and `st4` in the generic IR."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lanewise.ir import DType, Function, Node, dtypes
from lanewise.math import conversion
from lanewise.targets import half
from lanewise.targets.cpu import Cpu
from lanewise.targets.cpu.machine import Instruction
from lanewise.targets.llvm import Builder, Value, element_type, integers


def _saturate(builder: Builder, node: Node, x: Value) -> Value:
    wide = node.dtype if node.dtype.itemsize >= 4 else dtypes.INT32
    result = Value("", element_type(wide), x.lanes)
    name = f"fpto{'s' if wide.kind == 'i' else 'u'}i.sat.{result.suffix}.{x.suffix}"
    return builder.convert("trunc", builder.intrinsic(name, [x], result.element, x.lanes), element_type(node.dtype))


_INSTRUCTIONS: Mapping[Function, Instruction] = {**half.INSTRUCTIONS, conversion.saturate: _saturate}


@dataclass(frozen=True)
class AArch64(Cpu):
    architecture = "aarch64"

    @property
    def instructions(self) -> Mapping[Function, Instruction]:
        return _INSTRUCTIONS

    def table_bytes(self, itemsize: int) -> int:
        return 64

    def permute(self, builder: Builder, table: bytes, index: Value, dtype: DType) -> Value:
        """`tbl` looks up bytes, so each index becomes those of its entry's bytes."""
        size = dtype.itemsize
        table *= max(1, 16 // len(table))
        entries = builder.shuffle(builder.convert("bitcast", index, "i8", 16), (k // size * size for k in range(16)))
        starts = builder.binary("mul", builder.binary("and", entries, len(table) // size - 1), size)
        positions = builder.binary("or", starts, integers([k % size for k in range(16)], "i8"))
        registers = [integers(row, "i8") for row in np.frombuffer(table, np.int8).reshape(-1, 16).tolist()]
        found = builder.intrinsic(f"aarch64.neon.tbl{len(registers)}.v16i8", [*registers, positions], "i8", 16)
        return builder.convert("bitcast", found, element_type(dtype), index.lanes)


AARCH64 = AArch64("aarch64", "aarch64-unknown-linux-gnu", "generic", "+neon", 16)
