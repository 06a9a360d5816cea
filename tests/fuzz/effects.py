"""Programs that mix views, writes, masks, integer indices, captured state, branches and exceptions.

Each is called several times with and without `jit`, in two equal worlds. Between calls the data, the overlap of the
arguments and the captured values change. Results, their sharing of memory, exceptions and the worlds must agree.
"""

import math
import textwrap
from random import Random
from types import SimpleNamespace

import numpy as np

import lanewise as lw
from tests.agreement import assert_same, assert_same_outcome, outcome, sharing
from tests.fuzz.arrays import describe, random_slices
from tests.fuzz.source import Source, define, noting, quietly

QUICK = 30
CALLS = 5

HELPERS = """
def scaled(x):
    return x * GAIN

def bump(x):
    x += 1
    return x
"""


class World:
    """All the memory that a program can reach."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.rng = np.random.default_rng(seed)
        self.shape = tuple(random.choice([2, 3, 4, 5, 9, 18]) for _ in range(random.choice([1, 2, 2, 2, 3])))
        self.size = math.prod(self.shape)
        self.dtype = random.choice(["float32", "float64", "int32", "int64"])
        self.buffers = [self.values(3 * self.size) for _ in range(3)]
        self.places = [self.random_place() for _ in range(3)]
        self.namespace = {"np": np, "GAIN": 2, "TABLE": self.values(self.shape), "STATE": SimpleNamespace(scale=3)}
        self.namespace["KEPT"] = []
        self.index_limit = min(self.shape)
        self.number = 1

    def values(self, shape):
        return self.rng.integers(-9, 10, shape).astype(self.dtype)

    def random_place(self):
        random = self.random
        return (
            random.randrange(3),
            random.choice([0, 0, 1, self.size]),
            random.choice([1, 1, 1, -1, 2]),
            random.choice("CCF"),
        )

    def arguments(self):
        arrays = [
            self.buffers[buffer][start:][::step][: self.size].reshape(self.shape, order=order)
            for buffer, start, step, order in self.places
        ]
        indices = self.rng.integers(-self.index_limit, self.index_limit, self.shape[-1])
        return {**dict(zip("abc", arrays, strict=True)), "i": indices, "k": self.number}

    def change(self):
        random = self.random
        for buffer in self.buffers:
            buffer[...] = self.values(buffer.shape)
        match random.randrange(10):
            case 0:
                self.places[random.randrange(3)] = self.random_place()
            case 1:
                self.namespace["TABLE"][...] = self.values(self.shape)
            case 2:
                self.namespace["TABLE"] = random.choice([self.values(self.shape), self.arguments()["a"]])
            case 3:
                self.namespace["GAIN"] += 1
            case 4:
                self.namespace["STATE"].scale += 1
            case 5:
                self.number = random.choice([0, 2, -1])
            case 6:
                self.index_limit += 2

    def memory(self):
        return [*self.buffers, self.namespace["TABLE"], *self.namespace["KEPT"]]


def operand(source, shape):
    """The text of a value that broadcasts to `shape`."""
    random = source.random
    name = source.pick(lambda x: x.shape == shape[len(shape) - x.ndim :])
    number = random.choice(["0", "1", "-3", "k", "GAIN", "STATE.scale" if random.random() < 0.2 else "5"])
    if name is None or random.random() < 0.25:
        return number
    return random.choice([name, name, f"({name} + {number})", f"np.flip({name})", f"scaled({name})", f"(-{name})"])


def mask(source, x):
    shape = source.values[x].shape
    named = source.pick(lambda m: m.dtype == bool and m.shape == shape)
    fresh = f"({source.pick(lambda y: y.shape == shape)} > {source.random.choice([0, 'k', 7, 99])})"
    return source.random.choice([named, named, f"~{named}"]) if named else fresh


def fancy(source, x):
    return source.random.choice(["i", "i", "..., i", "i, i", "i, 1:", "i[:, None], i", "[0, -1]", ":, [1, 0]", "0, i"])


def value(source, x):
    random, shape = source.random, source.values[x].shape
    views = [f"{x}[{random_slices(random, shape)}]"] * 6 + [f"{x}.T", f"{x}.ravel()", f"{x}.reshape(-1, {shape[0]})"]
    views += [f"np.asarray({x})", f"np.ascontiguousarray({x})", f"np.flip({x}, -1)", f"{x}.diagonal()", "TABLE"]
    views += [f"{x}.astype(a.dtype, copy=False)", f"np.array_split({x}, 2)[1]", f"bump({x})"]
    fresh = [f"{x} {random.choice('+-*')} {operand(source, shape)}"] * 4 + [f"{x} > {operand(source, shape)}"] * 3
    fresh += [f"{x}.copy()", f"np.array({x})", f"np.zeros_like({x})", f"np.ones({shape}, a.dtype)", f"{x}.max(0)"]
    fresh += [f"np.full({shape}, k)", f"np.roll({x}, 1, 0)", f"np.where({mask(source, x)}, {x}, 1)", f"{x}.min()"]
    fresh += [f"{x}[{mask(source, x)}]", f"{x}[{fancy(source, x)}]", f"np.sort({x})", f"np.cumsum({x}, -1)"]
    fresh += [f"{x}[np.nonzero({mask(source, x)})]", f"np.median({x}, 0)", f"np.take({x}, i)", f"np.stack([{x}, {x}])"]
    fresh += [
        f"np.pad({x}, 1, 'edge')",
        f"np.arange({shape[-1]})",
        f"{x} + int({x}.min())",
        f"np.argsort({x}, stable=True)",
    ]
    return random.choice(random.choice([views, fresh]))


def write(source, x):
    random, array = source.random, source.values[x]
    assign, whole = random.choice(["=", "=", "+=", "-=", "*="]), operand(source, array.shape)
    region, selected, indices = random_slices(random, array.shape), mask(source, x), fancy(source, x)
    other = source.pick(lambda y: y.shape == array.shape)
    part = operand(source, eval(f"{x}[{region}]", source.namespace, source.values).shape)
    choices = [
        *[f"{x}[{region}] {assign} {part}"] * 3,
        f"{x}[{region}] {assign} {other}[{region}] + 1",
        f"{x}[1:] {assign} {other}[:-1]",
        f"{x}[...] {assign} {whole}",
        f"{x} {random.choice('+-*')}= {whole}",
        f"{x}[{selected}] {assign} {random.choice(['0', 'k'])}",
        f"{x}[{selected}] {assign} {other}[{selected}] * 2 - {x}[{selected}]",
        f"{x}[{selected}] = {source.pick()}",
        f"{x}[{indices}] {assign} {random.choice(['k', 'i', f'{other}[{indices}]'])}",
        f"{x}[np.where({selected})] {assign} {other}[np.where({selected})]",
        f"np.subtract({other}, {whole}, out={x})",
        f"np.add({other}, {whole}, out={x}, where={selected})",
        f"np.copyto({x}, {whole}, where={selected})",
        f"np.clip({other}, -4, 4, out={x})",
        random.choice(
            [f"{x}.fill(k)", f"{x}.sort()", f"np.add.at({x}, i, 1)", f"{x}.flat[1] = 4", f"KEPT.append({x})"]
        ),
    ]
    return random.choice(choices)


def control(source, x):
    random = source.random
    test = random.choice([f"({x} > 8).any()", f"{x}.ravel()[0] > 0", f"float({x}.max()) > 8", "k > 0", "GAIN % 2"])
    first, second = (textwrap.indent(write(source, x), "    ") for _ in range(2))
    choices = [
        f"if {test}:\n{first}",
        f"if {test}:\n{first}\nelse:\n{second}",
        f"for _ in range(3):\n{first}",
        f"try:\n{first}\n    {x}[i] = 0\nexcept IndexError:\n{second}",
        f"if {test}:\n    raise ValueError",
        f"if {test}:\n    return {x}",
    ]
    return random.choice(choices)


def generate(seed):
    random, world = Random(seed), World(seed)
    exec(HELPERS, world.namespace)
    source = Source(random, world.arguments(), world.namespace)
    for step in random.choices([value, write, control], [5, 5, 1], k=random.choice([3, 5, 8, 14])):
        x = source.pick(lambda x: x.ndim > 0 and x is not source.values["i"])
        if step is value:
            source.assign(value(source, x))
        elif not source.run(statement := step(source, x)) and random.random() < 0.1:
            source.lines.append(statement)
    return HELPERS + "\n" + source.text([source.pick() for _ in range(random.randint(1, 3))])


def compare(text, seed, strict):
    ours, theirs = World(seed), World(seed)
    compiled, plain = lw.jit(define(text, ours.namespace), strict=strict), define(text, theirs.namespace)
    for call in range(CALLS):
        arguments = theirs.arguments()
        with noting(f"# call {call}, strict={strict}", *(describe(name, arguments[name]) for name in "abc"), text):
            got, wanted = outcome(compiled, *ours.arguments().values()), outcome(plain, *arguments.values())
            if isinstance(got[1], lw.FallbackError):
                raise got[1]
            assert_same_outcome(got, wanted)
            assert_same(ours.memory(), theirs.memory())
            assert sharing(ours.memory(), got[0]) == sharing(theirs.memory(), wanted[0]), "memory is shared differently"
        ours.change()
        theirs.change()


def check(seed):
    with quietly():
        text = generate(seed)
        # Only a strict function is sure to be traced at every call, however small its arrays.
        try:
            compare(text, seed, strict=True)
        except lw.FallbackError:
            compare(text, seed, strict=False)
