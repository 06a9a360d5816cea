"""Scatters, histograms, segments, selections and filters, at lengths on both sides of where threads share them.

The values are small whole numbers, so every order of a sum gives NumPy's bits. Each function is called on three sets of
data, for replays with other counts.
"""

import os
from random import Random
from unittest import mock

import numpy as np

import lanewise as lw
from lanewise import targets
from tests.agreement import assert_same, assert_same_outcome, outcome
from tests.fuzz.arrays import describe, random_layout
from tests.fuzz.source import define, noting, quietly

QUICK = 60
DTYPES = ["f8", "f8", "f4", "f4", "i8", "i4", "u1", "i2", "?", "c8", "c16"]
FOLDS = ["add", "add", "maximum", "minimum", "bitwise_or", "bitwise_and", "logical_xor", "multiply"]


def arguments(seed, call):
    """`x` and `y` are data, `m` masks them, `i` indexes `t`, and `s` are the starts of segments."""
    random, rng = Random(seed), np.random.default_rng([seed, call])
    length, bins = random.choice([1, 7, 70, 1000, 33_001, 140_003]), random.choice([1, 3, 40, 700])
    width, dtype = random.choice([2, 3, 17]) if length < 10**5 else 2, random.choice(DTYPES)
    length += call * random.choice([0, 0, 5])
    density, segments = random.choice([0, 0.001, 0.1, 0.6, 1]), 1 + length // random.choice([1, 5, 40, 600, 9000])
    x, y = rng.integers(-4, 5, (2, length, width)).astype(dtype)
    x = x + 1j * y[::-1] if x.dtype.kind == "c" else x
    table = rng.integers(0, 3, (bins, width)).astype(random.choice([dtype, dtype, "f4", "i4"]))
    index = rng.integers(random.choice([0, 0, -bins]), bins + (random.random() < 0.1), length)
    arrays = [x, y, rng.random((length, width)) < density, index.astype(random.choice(["i8", "i2"])), table]
    return *(random_layout(random, each) for each in arrays), np.sort(rng.integers(0, length, segments))


def expression(random):
    x, m = random.choice(["x", "x", "(x + y)", "(x * y)[::-1]"]), random.choice(["m", "(m & (x > 0))"])
    line, other, rows = f"{x}[:, 0]", "y[:, 1]", f"{m}[:, 0]"
    fold, count = random.choice(FOLDS), random.choice([1, 2, 7, 10, 300])
    ends = random.choice(["None", "(-3, 4)", "(-0.7, 2.3)", "(np.float32(-1), np.float32(0.3))", f"(-4, {x}.max())"])
    samples, taps = random.choice([x, f"{x} * 0.1", f"{x} * np.float32(0.7)"]), random.choice([1, 2, 3, 4, 9, 64])
    at = random.choice([fold, fold, "subtract"])
    choices = [
        f"np.{at}.at(t, i, {x})",
        f"np.{at}.at(t[:, 0], i, {random.choice([line, '1'])}), np.{at}.at(t, (i[::-1], 1), {other})",
        f"np.{at}.at(t.T, (slice(None), i[{rows}]), {line}[{rows}]), t * 2",
        f"np.bincount(i, {random.choice([line, 'None'])}, minlength={random.choice([0, count])})",
        f"np.bincount(i[{rows}] % {count}, {other}[{rows}]), np.bincount(i % {count}, minlength={count})",
        f"np.histogram({samples}, {count}, {ends}, {random.random() < 0.3}, {random.choice(['None', 'y'])})",
        f"np.histogram(({samples})[{m}], {random.choice([count, f'np.linspace(-0.3, 2.1, {count + 1})'])}, {ends})",
        f"np.histogram2d(({samples})[:, 0], {other}, ({count}, 3), [{ends}, None], weights=i)",
        f"np.histogramdd(({samples})[:, :2], [{count}, np.arange(-2, 4)], [{ends}, None])",
        f"np.{fold}.reduceat({line}, s), np.{fold}.reduceat({x}, s), np.{fold}.reduceat({x}.T, s, -1)",
        f"{x}[{m}], {x}[{rows}] + 1, {x}.T[:, {rows}]",
        f"np.diff({x}[{m}]), np.sort({line}[{rows}])[::2] * 2, np.cumsum({other}[{rows}])",
        f"np.nonzero({m}), np.flatnonzero({x}), np.where({rows})[0] + 1",
        f"np.compress({rows}, {x}, 0), np.extract({m}, {x}), {x}.T.compress({rows}[1:], 1)",
        *(
            f"np.{name}(*[{line}, np.resize(t, {taps})][::{random.choice([1, -1])}], {mode!r}) * 2"
            for name in ("convolve", "correlate")
            for mode in [random.choice(["full", "same", "valid"])]
        ),
    ]
    return random.choice(choices)


def check(seed):
    random = Random(-seed)
    text = f"def function(x, y, m, i, t, s):\n    return {expression(random)}\n"
    target, plain = random.choice([*targets.runnable()]), define(text, {"np": np})
    compiled = lw.jit(plain)
    for call in range(3):
        ours, theirs = arguments(seed, call), arguments(seed, call)
        if not theirs[4].flags.writeable:  # `ufunc.at` would write to it all the same
            return
        notes = noting(f"# {target}, call {call}", *map(describe, "xymits", ours), text)
        with notes, quietly(), mock.patch.dict(os.environ, LANEWISE_TARGET=target):
            assert_same_outcome(outcome(compiled, *ours), outcome(plain, *theirs))
            assert_same(ours, theirs)
