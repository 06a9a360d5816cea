"""Programs that write to parts of their arguments. No page may be stored to that NumPy leaves alone.

Masks have long runs of false, and the arrays start anywhere in a page, so that vectors straddle the pages' edges.
"""

import os
from random import Random
from unittest import mock

import numpy as np

import lanewise as lw
from lanewise import targets
from tests.agreement import assert_same
from tests.fuzz.arrays import describe, random_slices
from tests.fuzz.source import Source, define, noting, quietly
from tests.guarded import guarded
from tests.pages import PAGE, Watched

QUICK = 60
DTYPES = ["f4", "f4", "f8", "i4", "i8", "f2", "i2", "u1", ">i4", ">f8", ">u2"]
SHAPES = [(20_000,), (6000, 3), (5000, 4), (9000, 2), (24, 1030), (700, 37), (150, 160), (12, 500, 3)]


def random_mask(random, shape):
    flat = np.zeros(np.prod(shape), bool)
    for _ in range(random.choice([0, 1, 2, 4])):
        run = flat[(start := random.randrange(flat.size)) : start + random.choice([1, 5, 300, 1500])]
        run[...] = np.random.default_rng(start).random(run.size) < random.choice([0.1, 0.5, 1])
    return flat.reshape(shape)


def random_arguments(random):
    shape, dtype, order = random.choice(SHAPES), random.choice(DTYPES), random.choice("CCCF")
    rng, step = np.random.default_rng(random.randrange(1000)), random.choice([1, 1, 1, -1, 2, 5])

    def laid_out(flat):
        return flat.reshape(shape, order=order)

    a, b = (laid_out(rng.integers(0, 50, np.prod(shape) * abs(step)).astype(dtype)[::step]) for _ in "ab")
    m, n = (laid_out(random_mask(random, shape).ravel()) for _ in "mn")
    return {"a": a, "b": b, "m": m, "n": n, "i": rng.integers(-2, 2, 3)}


def random_view(random, array):
    """As text to put after an array. Any other of its shape takes it too."""
    views = ["", "", "", ".T", "[::-1]", "[..., ::-1]", "[..., 0]", "[..., 1:]", "[1::2]"]
    views += [".reshape(-1)", ".reshape(-1, 2)", ".ravel()[7:]"] * array.flags.c_contiguous
    return random.choice([*views, f"[{random_slices(random, array.shape)}]"])


def write(random, values):
    name, view = random.choice("aab"), random_view(random, values["a"])
    x, y = name + view, random.choice("ab") + view
    if random.random() < 0.1:
        x = y = f"{name}.view('i{values[name].itemsize}'){view}"
    m, n = (f"{mask}{view}" for mask in random.sample("mn", 2))
    m = random.choice([m, m, f"({m} & ({y} > 20))"])
    assign = random.choice(["=", "+="])
    choices = [
        f"{x}[{m}] {assign} 1",
        f"{x}[{m}] {assign} {y}[{m}] * 2",
        f"{x}[{m}] = np.flip({y})[{m}]",
        f"{x}[{m}] = np.roll({y}, 1, 0)[{m}]",
        f"{x}[{m}] = np.rint(abs(np.sin({y}[{m}].astype('f8'))) * 9)",
        f"{x}[{m}.any(-1)] {assign} 3",
        f"{x}[np.where({m})] {assign} 4",
        f"part = {x}[{m}]; part[{n}[{m}]] = 5; {x}[{m}] = part",
        f"np.add({y}, 1, out={x}, where={m})",
        f"np.copyto({x}, {y}[::-1].copy(), where={m})",
        f"np.putmask({x}, {m}, 6)",
        f"{x}[{random.choice(['i', 'i, 1:', 'i, i', '[0, -1]', ':2, i', 'np.arange(2), i[:2]'])}] {assign} 7",
        f"{x}[{random.choice(['0', ':2', '-1'])}] {assign} 8",
        f"{name}.view('u1')[..., 1:3] = 0",
        f"np.put({name}, i, 9)",
        f"np.{random.choice(['add', 'maximum'])}.at({x}, i, 30)",
        f"np.fill_diagonal({name}[:3], 2)",
    ]
    return random.choice(choices)


def read(random, values):
    x = random.choice("ab")
    choices = [f"kept = {x}.copy()", f"kept = {x}.max(0)", f"kept = {x}[n]; kept.tolist()", f"kept = {x}[1:] * 2"]
    choices += [f"kept = {x}.copy(); kept.tolist()", f"if {x}.max() > 99: pass", "b[...] = a", "kept = np.sort(a[:1])"]
    return random.choice(choices)


def check(seed):
    random = Random(seed)
    with quietly():
        arguments = random_arguments(random)
        source = Source(random, arguments | {name: guarded(arguments[name])[0] for name in "ab"}, {"np": np})
        source.run("kept = 0")
        for step in random.choices([write, read], [3, 1], k=random.choice([1, 2, 4, 7])):
            source.run(step(random, source.values))
        text, offset = source.text(["kept"]), random.randrange(0, PAGE, 8)
        target = random.choice([*targets.runnable()])

        def run(function):
            a, b = (Watched(arguments[name], offset) for name in "ab")
            return np.array(function(a.array, b.array, *map(arguments.get, "mni"))), a.finish(), b.finish()

        with noting(target, describe("a", arguments["a"]), text), mock.patch.dict(os.environ, LANEWISE_TARGET=target):
            plain = define(text, {"np": np})
            (wanted, *theirs), compiled = run(plain), lw.jit(plain)
            for _ in range(2):  # the second call is a replay
                got, *ours = run(compiled)
                assert_same([got, *(values for values, _ in ours)], [wanted, *(values for values, _ in theirs)])
                assert [mine - allowed for (_, mine), (_, allowed) in zip(ours, theirs, strict=True)] == [set()] * 2
