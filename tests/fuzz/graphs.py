"""Random graphs of element-wise work, views and reductions, over random shapes, dtypes and layouts, against NumPy.

Results must be equal exactly. For that, floats are rounded to a coarse grid before a sum, so that its order does not
matter, and the reference takes each math function from Lanewise, run alone, after comparing it with NumPy's.
"""

import functools
from random import Random

import numpy as np
import scipy.special

import lanewise as lw
from tests.agreement import assert_same
from tests.fuzz.arrays import DTYPES, describe, random_layout, random_shape, random_slices, random_values
from tests.fuzz.source import Source, define, noting, quietly

QUICK = 60
MOST_ELEMENTS = 500_000

MATH = ["exp", "log", "log10", "log1p", "tanh", "sin"]
SPECIAL = ["gammaln", "digamma", "erfinv", "erfcx", "ndtri", "log_ndtr", "i0e", "i1e", "j0", "j1"]
UNARY = ["-{}", "~{}", "abs({})", "{} ** 2"] + [
    f"np.{name}({{}})"
    for name in ("sqrt", "floor", "rint", "sign", "square", "isnan", "isfinite", "logical_not", *MATH)
]
BINARY = [f"{{}} {symbol} {{}}" for symbol in [*"+++--***/%<&|^", "//", ">=", "==", "!=", "<<", ">>"]]
ORDER = ["np.maximum({}, {})", "np.minimum({}, {})", "np.fmax({}, {})", "np.clip({}, -1, {})"]
NUMBERS = ["0", "1", "2", "3", "-1", "7", "0.5", "-2.25", "0.1", "True", "np.float32(1.5)", "np.int16(3)"]


def partner(source, name):
    """A number, or a variable that broadcasts with this one."""

    def fits(value):
        try:
            return np.broadcast(value, source.values[name]).size <= MOST_ELEMENTS
        except ValueError:
            return False

    other = source.pick(fits)
    return other if other and source.random.random() < 0.75 else source.random.choice(NUMBERS)


def without_negative_zero(source, name):
    """Which of two zeros is the larger is not defined, and a division would show it."""
    if name and source.values[name].dtype.kind == "f":
        source.run(f"{name} = {name} + 0")


def unary(source, x):
    source.assign(source.random.choice(UNARY).format(x))


def special(source, x):
    calls = [*(f"{name}({x})" for name in SPECIAL), f"betaln({x}, {partner(source, x)})"]
    source.assign(f"special.{source.random.choice(calls)}")


def binary(source, x):
    source.assign(source.random.choice(BINARY).format(*source.random.sample([x, partner(source, x)], 2)))


def order(source, x):
    without_negative_zero(source, source.assign(source.random.choice(ORDER).format(x, partner(source, x))))


def choice(source, x):
    if (other := partner(source, x)) != "-1":  # NumPy's `where` wraps a negative number into an unsigned type
        source.assign(f"np.where({x} > {source.random.choice([0, 1, other])}, {x}, {other})")


def cast(source, x):
    dtype = source.random.choice(DTYPES)
    if source.values[x].dtype.kind == "f" and "int" in dtype:  # out of range, NumPy's result depends on the CPU
        x = f"np.where(abs({x}) < 100, abs({x}), 0)"
    source.assign(f"{x}.astype(np.{dtype})")


def view(source, x):
    random, value = source.random, source.values[x]
    axes = random.sample(range(value.ndim), value.ndim)
    shape = [value.shape[axis] for axis in axes]
    choices = [f"{x}[{random_slices(random, value.shape)}]"] * 4 + [f"{x}.transpose({axes})"] * 2
    source.assign(random.choice([*choices, f"{x}.reshape({shape})", f"{x}.reshape({[-1, *shape[2:]]})", f"{x}.copy()"]))


def rearrange(source, x):
    random, value = source.random, source.values[x]
    other, axis = source.pick(lambda y: y.shape == value.shape), random.randint(-1, max(value.ndim - 1, 0))
    choices = [
        f"np.concatenate([{x}, {other}], {axis})",
        f"np.stack([{x}, {other}], {axis})",
        f"np.roll({x}, {random.randint(-3, 3)}, {axis})",
        f"np.diff({x}, axis={axis})",
        f"np.repeat({x}, 2, {axis})",
        f"np.pad({x}, (1, 2), {random.choice(['constant', 'edge', 'reflect', 'wrap'])!r})",
        f"np.cumsum({x}, {axis}, {'np.float32' if value.dtype.name == 'float16' else None})",
    ]
    if value.size < MOST_ELEMENTS / 4:
        source.assign(random.choice(choices))


def reduction(source, x):
    random, value = source.random, source.values[x]
    name = random.choice(["sum", "sum", "sum", "mean", "mean", "max", "max", "min", "any", "all", "argmax", "argmin"])
    axes = tuple(random.sample(range(value.ndim), random.randint(0, value.ndim)))
    axis = random.choice([None, -1, -1, 0] if name.startswith("arg") else [None, -1, -1, 0, axes, axes])
    if name == "mean" or (name == "sum" and value.dtype.kind == "f"):
        wide = ".astype(np.float32)" if value.dtype.itemsize == 2 and value.size > 100 else ""
        x = f"np.rint(np.clip({x}{wide} * 2, -15, 15))"
    without_negative_zero(source, source.assign(f"{x}.{name}(axis={axis}, keepdims={random.random() < 0.6})"))


STEPS = [unary] * 3 + [binary] * 7 + [order, choice, cast, rearrange, special] + [view, reduction] * 3


class Reference:
    """NumPy, with Lanewise's last bits in the math functions."""

    def __getattr__(self, name):
        return functools.partial(self.math, name) if name in MATH else getattr(np, name)

    @staticmethod
    def math(name, x):
        result = np.asarray(getattr(np, name)(x))
        ours = getattr(lw, name)(np.array(x, result.dtype).ravel())
        assert_same(ours, result.ravel(), tolerance=8)
        result[...] = ours.reshape(result.shape)
        return result[()]


class SpecialReference:
    """SciPy's types and layouts, with the bits that Lanewise gives for a plain copy of the operands."""

    def __getattr__(self, name):
        def call(*operands):
            result = np.asarray(getattr(scipy.special, name)(*operands))
            plain = [np.broadcast_to(np.array(x, result.dtype), result.shape).ravel() for x in operands]
            result[...] = getattr(lw, name)(*plain).reshape(result.shape)
            return result[()]

        return call


def random_arguments(random):
    shape, usual, arguments = random_shape(random), random.choice(DTYPES), {}
    for name in "abcd"[: random.randint(1, 4)]:
        own = shape
        if arguments and random.random() < 0.5:
            own = tuple(random.choice([1, size, size]) for size in shape[random.randint(0, len(shape)) // 2 :])
        dtype = usual if random.random() < 0.7 else random.choice(DTYPES)
        arguments[name] = random_layout(random, random_values(random, own, dtype))
    return arguments


def check(seed):
    random = Random(seed)
    with quietly():
        arguments = random_arguments(random)
        source = Source(random, arguments, {"np": np, "special": scipy.special})
        for step in random.choices(STEPS, k=random.choice([2, 4, 8, 12, 24])):
            step(source, source.pick())
        text = source.text([list(source.values)[-1], *(source.pick() for _ in range(random.choice([0, 0, 1, 3])))])
        with noting(*(describe(*item) for item in arguments.items()), text):
            wanted = define(text, {"np": Reference(), "special": SpecialReference()})(*arguments.values())
            compiled = lw.jit(define(text, {"np": np, "special": scipy.special}), strict=True)
            for _ in range(2):  # the second call is a replay
                assert_same(compiled(*arguments.values()), wanted)
