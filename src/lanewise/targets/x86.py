"""x86-64 at its three levels: v2 (SSE4.2), v3 (AVX2, FMA, F16C) and v4 (AVX-512)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lanewise.ir import DType, Function, Node
from lanewise.math import bits, conversion
from lanewise.targets import half
from lanewise.targets.cpu import Cpu
from lanewise.targets.cpu.machine import Instruction
from lanewise.targets.llvm import Builder, Value, element_type, integer, integers

LEVELS = {
    "x86-64-v2": (16, "cx16 popcnt sse3 sse4.1 sse4.2 ssse3"),
    "x86-64-v3": (32, "avx avx2 bmi bmi2 f16c fma lzcnt movbe"),
    "x86-64-v4": (64, "avx512f avx512bw avx512cd avx512dq avx512vl"),
}
"""The width of a register, and the features that each level adds."""
EXTRAS = ("avx512vbmi", "avx512vpopcntdq", "avx512bitalg")
"""Used where the host has them: byte shuffles, and counting bits."""

_CURRENT_ROUNDING = integer(4, "i32")


@dataclass(frozen=True)
class X86(Cpu):
    architecture = "x86_64"

    @property
    def has_fma(self) -> bool:
        return self.register_bytes >= 32

    @property
    def instructions(self) -> Mapping[Function, Instruction]:
        return {16: {}, 32: _AVX2, 64: _AVX512}[self.register_bytes]

    @property
    def interleaving_model(self) -> str | None:
        # For an out-of-order CPU LLVM writes one chain after another, but real ones do not see that far ahead.
        return "atom" if self.has_fma else None

    @property
    def store_fence(self) -> str:
        return "x86.sse.sfence"

    @property
    def free_registers(self) -> int:
        return 32 if self.register_bytes == 64 else 16

    @property
    def converts_on_adders(self) -> bool:
        return self.has_fma  # They do on Zen. Intel's cores take a sum and a fused multiply-add at the same rate.

    @property
    def keeps_nan(self) -> bool:
        return False

    @property
    def loads_channels(self) -> bool:
        return False

    @property
    def has_mask_registers(self) -> bool:
        return self.register_bytes == 64

    def can_mask(self, itemsize: int) -> bool:
        return self.has_mask_registers or (self.register_bytes == 32 and itemsize >= 4)

    def primitive(self, builder: Builder, op: str, dtype: DType, *args: Value, ordered: bool = False) -> Value:
        if dtype.kind != "f" or op not in ("maximum", "minimum"):
            return super().primitive(builder, op, dtype, *args)
        # This select is `maxps`, which gives `a` if either is NaN. With AVX-512 the second is its mask.
        a, b = args
        picked = builder.select(builder.binary("fcmp ogt" if op == "maximum" else "fcmp olt", b, a), b, a)
        return picked if ordered else builder.select(builder.binary("fcmp ord", b, b), picked, b)

    def compress(self, builder: Builder, x: Value, mask: Value) -> Value:
        if self.register_bytes == 64:
            return builder.intrinsic(f"x86.avx512.mask.compress.{x.suffix}", [x, x, mask], *x[1:])
        row = builder.convert("zext", builder.convert("bitcast", mask, f"i{mask.lanes}", 0), "i64")
        place = builder.advance(builder.module.constant(_selected_first(x.lanes)), builder.binary("mul", row, 8))
        args = [builder.convert("bitcast", x, "i32", 8), builder.convert("zext", builder.load(place, "i8", 8), "i32")]
        return builder.convert("bitcast", builder.intrinsic("x86.avx2.permd", args, "i32", 8), *x[1:])

    def table_bytes(self, itemsize: int) -> int:
        return {16: 0, 32: 32, 64: 128}[self.register_bytes] if itemsize >= 4 else 0

    def permute(self, builder: Builder, table: bytes, index: Value, dtype: DType) -> Value:
        size, element = self.register_bytes, element_type(dtype)
        is_pair = dtype.itemsize == 8 and len(table) == 16
        table *= max(1, size // len(table))
        if size == 32 and is_pair:  # the permute within halves is much the cheaper, and reads an index's second bit
            entries = builder.convert("bitcast", _register(table, 8), "double")
            found = builder.intrinsic(
                "x86.avx.vpermilvar.pd.256", [entries, builder.binary("shl", index, 1)], "double", 4
            )
            return builder.convert("bitcast", found, element)
        if size == 32:
            if dtype.itemsize == 8:  # each index becomes those of the entry's two halves
                low = builder.shuffle(builder.convert("bitcast", index, "i32", 8), [0, 0, 2, 2, 4, 4, 6, 6])
                index = builder.binary("or", builder.binary("shl", low, 1), integers([0, 1] * 4, "i32"))
            found = builder.intrinsic("x86.avx2.permd", [_register(table, 4), index], "i32", 8)
            return builder.convert("bitcast", found, element, size // dtype.itemsize)
        first = _register(table[:size], dtype.itemsize)
        if len(table) == size:
            name, args = f"permvar.{'si' if dtype.itemsize == 4 else 'di'}", [first, index]
        else:
            name = f"vpermi2var.{'d' if dtype.itemsize == 4 else 'q'}"
            args = [first, index, _register(table[size:], dtype.itemsize)]
        return builder.convert("bitcast", builder.intrinsic(f"x86.avx512.{name}.512", args, *index[1:]), element)


def _selected_first(lanes: int) -> bytes:
    """For each mask, the order of a register's eight words that puts the selected lanes first."""
    is_left_out = ~np.arange(1 << lanes)[:, None] >> np.arange(8) * lanes // 8 & 1
    return np.argsort(is_left_out, kind="stable").astype(np.uint8).tobytes()


def _register(data: bytes, itemsize: int) -> Value:
    return integers(np.frombuffer(data, f"<i{itemsize}").tolist(), f"i{8 * itemsize}")


def _avx512(name: str, *immediates: int) -> Instruction:
    def instruction(builder: Builder, node: Node, *args: Value) -> Value:
        lanes = 64 // node.dtype.itemsize
        intrinsic = f"x86.avx512.mask.{name}.{'ps' if lanes == 16 else 'pd'}.512"

        def one_register(*pieces: Value) -> Value:
            unmasked = [pieces[0]._replace(name="poison"), integer(-1, f"i{lanes}"), _CURRENT_ROUNDING]
            return builder.intrinsic(
                intrinsic, [*pieces, *(integer(n, "i32") for n in immediates), *unmasked], *pieces[0][1:]
            )

        return builder.by_pieces(lanes, one_register, *args)

    return instruction


def _truncate(lanes: int, name: str, *rest: Value) -> Instruction:
    def instruction(builder: Builder, _: Node, x: Value) -> Value:
        return builder.by_pieces(lanes, lambda piece: builder.intrinsic(name, [piece, *rest], "i32", lanes), x)

    return instruction


_AVX2: Mapping[Function, Instruction] = {
    **half.INSTRUCTIONS,
    conversion.truncate_or_least: _truncate(8, "x86.avx.cvtt.ps2dq.256"),
}
_AVX512: Mapping[Function, Instruction] = {
    **half.INSTRUCTIONS,
    conversion.truncate_or_least: _truncate(
        16, "x86.avx512.mask.cvttps2dq.512", Value("poison", "i32", 16), integer(-1, "i16"), _CURRENT_ROUNDING
    ),
    bits.scale: _avx512("scalef"),
    bits.exponent: _avx512("getexp"),
    bits.mantissa: _avx512("getmant", 0b1100),
}


def x86(level: str, extras: tuple[str, ...] = ()) -> X86:
    return X86(level, "x86_64-unknown-linux-gnu", level, ",".join(f"+{name}" for name in extras), LEVELS[level][0])


def supported(features: Mapping[str, bool]) -> list[X86]:
    """The levels that a CPU with these features can run, lowest first."""
    found = []
    for level, (_, needed) in LEVELS.items():
        if not all(map(features.get, needed.split())):
            break
        found.append(x86(level, tuple(filter(features.get, EXTRAS)) if level == "x86-64-v4" else ()))
    return found
