"""The programs that every target must agree on: all operators, the shapes of real work, and random graphs."""

import functools
from typing import NamedTuple

import numpy as np
import pytest

from lanewise import ir, ops, runtime
from lanewise.ir import dtypes
from tests.fuzz.compiler import Generator
from tests.guarded import guarded
from tests.ops.support import assert_identical, mixed_operands, placeholders
from tests.ops.test_elementwise import EITHER_ZERO


class Case(NamedTuple):
    labels: tuple[str, ...]
    """One for each output."""
    program: ir.Program
    arrays: tuple[np.ndarray, ...]
    named: dict[str, int] | None = None

    def run(self, target=None, precision="accurate"):
        """The outputs and then the inputs, as a CPU target leaves them."""
        arrays = [guarded(x)[0] for x in self.arrays]
        outputs = runtime.prepare(self.program, precision, target).run(
            arrays, self.program.parameter_block(), self.named
        )
        return [*outputs, *arrays]

    def assert_same_bits(self, got, wanted):
        labels = (*self.labels, *["an input"] * len(self.arrays))
        for label, ours, theirs in zip(labels, got, wanted, strict=True):
            assert_identical(ours, theirs, label, signed_zeros=label not in {*EITHER_ZERO, "max", "min"})


def single(function, *arrays):
    return case_of(lambda *nodes: [("result", function(*nodes))], *arrays)


def case_of(function, *arrays):
    """`function` gives pairs of a label and a node."""
    inputs = placeholders(arrays)
    labels, outputs = zip(*function(*inputs), strict=True)
    return Case(labels, ir.Program(inputs, outputs), arrays)


_SPECIAL_CALLS = {
    "astype": lambda x, y, z: [ops.astype(x, dtype) for dtype in dtypes.ALL],
    "quantize": lambda x, y, z: [ops.quantize(x, 0.25, 3, dtype=dtype) for dtype in (np.int8, np.uint16)],
    "dequantize": lambda x, y, z: [ops.dequantize(x, 0.3, 1)],
    "ldexp": lambda x, y, z: [ops.ldexp(x, ops.astype(y, np.int32))],
    "reshape": lambda x, y, z: [ops.reshape(ops.flip(x), (-1,))],
    "squeeze": lambda x, y, z: [ops.squeeze(ops.expand_dims(x))],
    "broadcast_to": lambda x, y, z: [ops.broadcast_to(x, (2, *x.shape))],
    "concat": lambda x, y, z: [ops.concat([x, y], axis=-1)],
    "stack": lambda x, y, z: [ops.stack([x, y, z], axis=-1)],
    "take": lambda x, y, z: [ops.take(x, ir.iota(50) * 7 & 31, axis=-1)],
    "resize": lambda x, y, z: [
        ops.resize(x, (9, 20), mode="nearest" if x.dtype == bool else "cubic", antialias=x.dtype != bool)
    ],
    "pad": lambda x, y, z: [ops.pad(x, 2, mode) for mode in ("constant", "reflect")],
}


def _calls(operator, operands):
    if operator.name in _SPECIAL_CALLS:
        return _SPECIAL_CALLS[operator.name](*operands)
    if operator.kind is ops.Kind.ELEMENTWISE:
        return [operator(*operands[: len(operator.operand_names)])]
    if operator.kind is not ops.Kind.LAYOUT and "axis" in operator.signature.parameters:
        return [operator(operands[0], axis=axis) for axis in (-1, 0)]
    return [operator(operands[0])]


def _families():
    found = {}
    for operator in ops.OPERATORS.values():
        for dtype in operator.types:
            found.setdefault((operator.__module__.rpartition(".")[2], dtype), []).append(operator)
    return found


FAMILIES = _families()
COVER = [
    (family, dtype)
    for (family, dtype), operators in FAMILIES.items()
    if dtype == np.float32 or (dtype == np.int16 and any(np.float32 not in operator.types for operator in operators))
]
"""Few families and types, among which every operator appears."""


def every_family(quick):
    """As parameters of a test. The others are slow."""
    marks = {key: () if key in quick else pytest.mark.slow for key in FAMILIES}
    return [pytest.param(*key, marks=marks[key], id=f"{key[0]}-{key[1]}") for key in FAMILIES]


def family_case(family, dtype):
    """Every operator of a family as one program, on special and ordinary values."""
    operators = FAMILIES[family, dtype]
    operands = mixed_operands(dtype)
    if any(operator.kind is not ops.Kind.ELEMENTWISE for operator in operators):
        operands = [_mostly_ordinary(x)[:666].reshape(3, 6, 37) for x in operands]
    return case_of(lambda *nodes: [(op.name, node) for op in operators for node in _calls(op, nodes)], *operands)


def _mostly_ordinary(x):
    """A NaN in every row would hide the order of its sum."""
    if x.dtype.kind in "biu":
        return x
    with np.errstate(invalid="ignore"):
        return np.where((np.abs(x) < 200) | (np.arange(x.size) < 37), x, x.dtype.type(1.1))


@functools.cache
def schedule_cases():
    """By name. Each takes a form of loop or of memory access that the others do not."""
    generator = np.random.default_rng(7)

    def normal(*shape, dtype=np.float32):
        return generator.standard_normal(shape).astype(dtype)

    image, positions = generator.integers(0, 256, (31, 53, 3), np.uint8), generator.integers(0, 90, 700)
    extremes = normal(40, 150) * np.float32([1, 1e30, 1e-30, 1, 1] * 8)[:, None]
    return {
        "element-wise": single(lambda x, y: x * y + ir.parameter(2.5, x.dtype), normal(9001), normal(9001)),
        "bytes": single(lambda x, y: x + y, image.ravel(), image.ravel()[::-1]),
        "halves": single(ops.add, normal(40, 264, dtype=np.float16), normal(264, dtype=np.float16)),
        "odd rows": single(ops.multiply, normal(30, 197), normal(30, 1)),
        "pipeline": single(_chain, normal(1301), normal(1301)),
        "joined rows": single(_chain, normal(40, 97), normal(97)),
        "transpose": single(ops.permute_dims, normal(150, 70)),
        "planes": single(lambda x: ops.permute_dims(ops.astype(x, np.float32) / 255, (2, 0, 1)), image),
        "pixels": single(lambda x: ops.permute_dims(x, (1, 2, 0)), image.reshape(3, 31, 53)),
        "short rows": single(lambda x: ops.sum(x, axis=1), normal(900, 11)),
        "softmax": single(ops.softmax, normal(70, 197)),
        "layer norm": single(ops.layer_norm, normal(5, 2048)),
        "extreme rows": single(lambda x: ops.layer_norm(x, eps=0), extremes),
        "extreme columns": single(lambda x: ops.rms_norm(x, eps=0, axis=0), extremes.T.copy()),
        "columns": single(lambda x: ops.sum(x, axis=0), normal(300, 132)),
        "pooling": single(lambda x: ops.mean(x, axis=(0, 2)), normal(9, 20, 50, dtype=np.float64)),
        "full sum": single(ops.sum, normal(150_001)),
        "argmax": single(lambda x: ops.argmax(x, axis=1), normal(20, 300)),
        "row scan": single(lambda x: ir.scan("add", x, 1), normal(6, 301)),
        "column scan": single(lambda x: ir.scan("multiply", x, 0), normal(40, 70, dtype=np.float64)),
        "gather": single(lambda x, at: ir.gather(x, [at]), normal(90), positions),
        "scatter": single(lambda x, y, at: ir.scatter(x, y, [at]), normal(90), normal(700), positions),
        "scattered sum": single(lambda x, y, at: ir.scatter(x, y, [at], "add"), normal(90), normal(700), positions),
        "scattered rows": single(_add_rows, normal(90, 37), normal(50, 37), positions[:50, None] % 20),
        "tallies": single(_tallies, generator.integers(0, 9, 9000)),
    }


def _chain(x, scale):
    for _ in range(12):
        x = ops.add(ops.multiply(x, scale), scale)
    return x


def _add_rows(table, rows, at):
    return ir.scatter(table, rows, [ir.broadcast_to(at, rows.shape), ir.coordinate(rows.shape, 1)], "add")


def _tallies(at):
    """They share a loop, with a plain store too. On a GPU it is cut into chunks."""
    zeros, square = ir.broadcast_to(ir.constant(0, at.dtype), (9,)), at * at
    return ir.concatenate([square, *(ir.scatter(zeros, square, [at], fold) for fold in ("add", "xor"))], 0)


def random_case(seed):
    with np.errstate(all="ignore"):
        generator = Generator(seed)
        program = generator.program()
    return Case((f"seed {seed}",) * len(program.outputs), program, tuple(generator.arrays.values()), generator.named)
