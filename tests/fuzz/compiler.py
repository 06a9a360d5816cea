"""Random programs of every kind of node, compiled for each target that this machine runs, against the interpreter.

Sizes are numbers or names, and each input lies against a guard page.
"""

import random

import numpy as np

from lanewise import ir, runtime, targets
from lanewise.ir import affine, dtypes, sizes
from lanewise.ir.interpreter import interpret
from lanewise.ir.node import FOLDS
from lanewise.ir.printer import format_program
from tests.fuzz.arrays import random_layout, random_values
from tests.guarded import guarded

QUICK = 250
TYPES = [*dtypes.ALL, *[dtypes.FLOAT32, dtypes.INT32] * 4]
LENGTHS = [1, 2, 3, 3, 4, 5, 6, 8, 12, 16, 17, 33, 70]


class Generator:
    def __init__(self, seed, packs=False):
        """A GPU packs nothing."""
        self.packs = packs
        self.random = r = random.Random(seed)
        lengths = r.choices(LENGTHS, k=r.choice([1, 2, 2, 3, 3]))
        if r.random() < 0.7:
            lengths[r.randrange(len(lengths))] = r.choice(
                [0, 300, 400, 1100, 1100, 1 + 300000 // int(np.prod(lengths))]
            )
        self.named = {f"n{k}": length for k, length in enumerate(lengths) if seed % 3 == 0 and r.random() < 0.7}
        self.shape = tuple(sizes.named(f"n{k}") if f"n{k}" in self.named else n for k, n in enumerate(lengths))
        self.dtype = r.choice(TYPES)
        self.arrays, self.nodes = {}, []
        self.nodes.append(self.input(self.shape))

    def concrete(self, shape):
        return tuple(sizes.evaluate(size, self.named) for size in shape)

    def input(self, shape, dtype=None):
        r = self.random
        dtype = dtype or r.choice([self.dtype, self.dtype, r.choice(TYPES)])
        x = random_values(r, self.concrete(shape), "float32" if dtype == dtypes.BFLOAT16 else dtype).astype(dtype)
        if not self.named and (other := random_layout(r, x)).dtype == dtype:
            x = other
        node = ir.placeholder(dtype, shape, None if self.named else x.strides)
        self.arrays[node] = x
        return node

    def like(self, shape, dtype):
        """Something of this shape: an earlier value if one fits, perhaps flipped or broadcast."""
        r = self.random
        fitting = [x for x in self.nodes if x.ndim <= len(shape) and all(map(_fits, x.shape[::-1], shape[::-1]))]
        if fitting and r.random() < 0.75:
            x = r.choice(fitting[-4:])
        elif r.random() < 0.3:
            x = ir.parameter(r.randint(0, 5), dtype)
        else:
            x = self.input(tuple(r.choice([size, size, 1]) for size in shape))
        x = ir.broadcast_to(ir.cast(x, dtype), shape)
        if shape and r.random() < 0.15:
            axis = r.randrange(len(shape))
            x = ir.slice_axis(x, axis, shape[axis] - 1, shape[axis], -1)
        return x

    def region(self, shape):
        r, kept, cuts = self.random, [], []
        for size, length in zip(shape, self.concrete(shape), strict=True):
            choices = [(0, size, 1)] * 4 + [(size - 1, size, -1), (0, (size + 1) // 2, 2), (1, size // 2, 2)]
            if length > 1:
                choices += [(1, size - 1, 1), (0, size - 1, 1), (r.randrange(2), None, 0), (size - 1, None, 0)]
            start, count, step = r.choice(choices)
            cuts.append((len(kept), start, step))
            kept += [] if count is None else [count]
        rank = len(kept)
        index = (affine.along(k, rank, step, start) if step else affine.fixed(start, rank) for k, start, step in cuts)
        return tuple(kept), tuple(index)

    def indices(self, source, shape):
        r = self.random
        return [
            ir.coordinate(shape, axis)
            if shape[axis : axis + 1] == (size,) and r.random() < 0.6
            else self.like(shape, dtypes.INT64)
            for axis, size in enumerate(source.shape)
        ]

    def elementwise(self, x):
        r, y = self.random, self.like(x.shape, x.dtype)
        ops = ["maximum", "minimum", "less"] if x.dtype.kind in "biu" else ["less", "divide"]
        ops += ["maximum", "equal"] * dtypes.is_complex(x.dtype)
        ops += ["xor", "and"] if x.dtype == dtypes.BOOL else ["add", "subtract", "multiply"]
        result = ir.primitive(r.choice(ops), x, y)
        return ir.where(result, x, y) if result.dtype != x.dtype else result

    def costly(self, x):
        x = ir.cast(x, dtypes.FLOAT32)
        return ir.sqrt(abs(x)) / (ir.sqrt(x * x + 1) + 2)

    def cast(self, x):
        return ir.cast(x, self.random.choice(TYPES))

    def parts(self, x):
        if dtypes.is_complex(x.dtype):
            return self.random.choice([ir.real, ir.imag])(x)
        x = ir.cast(x, self.random.choice([dtypes.FLOAT32, dtypes.FLOAT64]))
        return ir.make_complex(x, self.like(x.shape, x.dtype))

    def view(self, x):
        return ir.view(x, *self.region(x.shape))

    def permute(self, x):
        return ir.permute(x, self.random.sample(range(x.ndim), x.ndim))

    def reshape(self, x):
        cut = self.random.randint(0, x.ndim)
        shapes = [
            x.shape[::-1],
            (sizes.product(x.shape[:cut]), *x.shape[cut:]),
            (*x.shape[:cut], sizes.product(x.shape[cut:])),
        ]
        return ir.reshape(x, self.random.choice(shapes))

    def reduce(self, x):
        r = self.random
        op, axes = r.choice(["add", "add", "maximum", "minimum"]), [k for k in range(x.ndim) if r.random() < 0.5]
        if dtypes.is_complex(x.dtype):
            op, x = "add", _small_and_whole(x)
        elif x.dtype.kind not in "iu":  # small whole numbers add up the same in any order
            x = ir.cast(ir.cast(x, dtypes.INT8) & 7, r.choice([dtypes.FLOAT32, dtypes.FLOAT64]))
        if op == "add" and x.dtype.kind == "f" and r.random() < 0.3:
            return self.product(x, axes)
        result = ir.reduce(op, x, axes, keepdims=(keepdims := r.random() < 0.7))
        if keepdims and r.random() < 0.3:
            mask = self.like(result.shape, dtypes.BOOL)
            result = ir.where(mask, ir.reduce(op, x, axes, keepdims, mask), 0)
        return x - ir.broadcast_to(result, x.shape) if keepdims and r.random() < 0.6 else result

    def product(self, x, axes):
        """Of huge and tiny powers of two in turn, so that NumPy's order stays in range and few others do."""
        x = ir.where(x < 4, ir.constant(1, x.dtype), -1)
        for axis in axes if len(axes) == 1 else ():
            x *= ir.where(ir.equal(ir.coordinate(x.shape, axis) & 1, 0), ir.constant(2.0**100, x.dtype), 2.0**-100)
        return ir.reduce("multiply", x, axes)

    def scan(self, x):
        if dtypes.is_complex(x.dtype) and x.shape:
            return ir.scan("add", x, self.random.randrange(x.ndim))
        x = x if x.dtype.kind in "iuf" and not dtypes.is_half(x.dtype) else ir.cast(x, dtypes.FLOAT32)
        return ir.scan(self.random.choice(["add", "multiply"]), x, self.random.randrange(x.ndim)) if x.shape else x

    def update(self, x):
        shape, index = self.region(x.shape)
        value = self.like(shape, x.dtype)
        for other_shape, other in (self.region(x.shape) for _ in range(self.random.choice([0, 8]))):
            if other_shape == shape:
                value = ir.where(value < (neighbour := ir.view(x, shape, other)), neighbour, value)
        mask = self.like(shape, dtypes.BOOL) if self.random.random() < 0.4 else None
        return ir.update(x, value, index, mask)

    def concatenate(self, x):
        if self.random.random() < 0.5 or not x.shape:
            x = ir.reshape(x, (*x.shape, 1))
        parts = [x, *(self.like(x.shape, x.dtype) for _ in range(self.random.randint(1, 3)))]
        return (
            ir.concatenate(parts, self.random.choice([0, x.ndim - 1])) if np.prod(self.concrete(x.shape)) < 1e6 else x
        )

    def gather(self, x):
        shape = self.random.choice([x.shape, x.shape[:1]])
        return ir.gather(x, self.indices(x, shape)) if all(self.concrete(x.shape)) else x

    def scatter(self, x):
        r = self.random
        folds = {"b": ["or", "and", "xor"], "i": FOLDS, "u": FOLDS, "c": ["add"]}.get(x.dtype.kind, ["add", "multiply"])
        shape, fold = r.choice([x.shape, x.shape[:1], self.shape]), r.choice([None, r.choice(folds)])
        if not all(self.concrete(x.shape)):
            return x
        value = self.like(shape, x.dtype)
        if fold == "add" and dtypes.is_inexact(x.dtype):
            x, value = map(_small_and_whole, (x, value))
        return ir.scatter(x, value, self.indices(x, shape), fold)

    def tally(self, x):
        """Into a small table, which threads then have copies of."""
        r, x = self.random, ir.cast(x, dtypes.INT32)
        table = self.like((r.choice([1, 5, 70]),), dtypes.INT32)
        return ir.scatter(table, x, [self.like(x.shape, dtypes.INT64)], r.choice(FOLDS))

    def pack(self, x):
        mask, room = self.like(x.shape, dtypes.BOOL), sizes.product(x.shape)
        count = ir.reduce("add", ir.cast(mask, dtypes.INT64), range(x.ndim))
        can_pack = self.packs and not dtypes.is_complex(x.dtype)
        return ir.where(ir.iota(room) < count, ir.pack(x, mask, room), 0) if can_pack else x

    def program(self):
        r = self.random
        kinds = [self.elementwise] * 5 + [self.update] * 4 + [self.reduce] * 3 + [self.view, self.costly] * 2
        kinds += [self.cast, self.permute, self.reshape, self.scan, self.concatenate, self.gather, self.scatter]
        kinds += [self.tally, self.pack, self.parts]
        for _ in range(r.randint(1, 10)):
            self.nodes.append(r.choice(kinds)(r.choice(self.nodes[-1:] * 6 + self.nodes)))
        writes = []
        for target, array in list(self.arrays.items())[:2]:
            values = [x for x in self.nodes if (x.shape, x.dtype) == (target.shape, target.dtype)]
            if values and array.flags.writeable and r.random() < 0.5:
                writes.append((target, r.choice(values[-2:])))
        outputs = (self.nodes[-1], *r.choices(self.nodes, k=r.choice([0, 0, 1, 2])))
        return ir.Program(tuple(self.arrays), outputs, tuple(writes))


def _small_and_whole(x):
    """Such numbers add up the same in any order."""
    if dtypes.is_complex(x.dtype):
        return ir.make_complex(_small_and_whole(ir.real(x)), _small_and_whole(ir.imag(x)))
    return ir.cast(ir.cast(x, dtypes.INT8) & 7, x.dtype)


def _fits(size, wanted):
    return size in (wanted, 1)


def assert_same_bits(got, wanted):
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    if dtypes.is_complex(got.dtype):
        got, wanted = np.stack([got.real, got.imag]), np.stack([wanted.real, wanted.imag])
    if dtypes.is_float(got.dtype):
        got, wanted = got.astype(np.float64), wanted.astype(np.float64)
        np.testing.assert_array_equal(np.signbit(got) & (got == 0), np.signbit(wanted) & (wanted == 0))
    np.testing.assert_array_equal(got, wanted)


def check(seed):
    with np.errstate(all="ignore"):
        generator = Generator(seed, packs=True)
        program, named = generator.program(), generator.named
        target = generator.random.choice([*targets.runnable().values(), targets.host()])
        (ours, our_bytes), (theirs, their_bytes) = (
            zip(*(guarded(x, seed % 4 > 0) for x in generator.arrays.values()), strict=True) for _ in range(2)
        )
        try:
            got = runtime.prepare(program, target=target).run(ours, program.parameter_block(), named)
            for pair in zip([*got, *ours], [*interpret(program, theirs, named), *theirs], strict=True):
                assert_same_bits(*pair)
            for array, mine, other in zip(ours, our_bytes, their_bytes, strict=True):
                assert array.dtype.kind not in "biu" or np.array_equal(mine, other), (
                    "a gap between elements was written"
                )
        except Exception as error:
            error.add_note(f"{target.name} {named}\n{format_program(program)}")
            raise
