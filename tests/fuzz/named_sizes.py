"""Random graphs over named sizes, run at several sizes in Python and as exported code, against NumPy.

The data are small integers held as floats, so every order of summing gives the same bits.
"""

import random
import tempfile
from pathlib import Path

import numpy as np

import lanewise as lw
from tests.graph.exported import BAD_SIZES, OK, Exported

QUICK = 30
BOUNDS = [None, None, 0, 1, 2, -1, -2, 20, -20]


def _step(rng, rank):
    """The text of an expression in `x`, and in the input `a`."""
    axis, other = rng.randrange(rank), rng.randrange(rank)
    before = ":, " * axis
    widths = [(rng.randrange(3), rng.randrange(3)) for _ in range(rank)]
    return rng.choice(
        [
            f"x[{before}{rng.choice(BOUNDS)}:{rng.choice(BOUNDS)}:{rng.choice([1, 1, 2, -1, -3])}]",
            f"x[{before}: x.shape[{axis}] // 2]",
            f"x[{before}1:] - x[{before}:-1]",
            f"x - x[{before}:1]",
            f"x[{before}[0, -1, 1]]",
            f"x[{before}{rng.choice([0, 1, -1])}, None]",
            f"x.transpose({rng.sample(range(rank), rank)})",
            f"x.reshape(-1, {rng.choice([1, 2, 3, f'x.shape[{axis}]'])})",
            "x.reshape(-1)",
            f"x + x.sum(axis={axis}, keepdims=True) % 7",
            f"x - x.max(axis={axis}, keepdims=True)",
            f"x.sum(axis={tuple({axis, other})}, keepdims=True) % 11",
            f"x.argmax(axis={axis}, keepdims=True).astype(x.dtype)",
            f"x * x % 5 + x.shape[{axis}]",
            f"np.concatenate([x, np.flip(x, {other})], axis={axis})",
            f"np.stack([x, -x], axis={rng.randrange(rank + 1)})" if rank < 4 else "-x",
            f"np.pad(x, {widths}, mode={rng.choice(['constant', 'edge', 'reflect', 'wrap'])!r})",
            "x + a.sum() % 3",
        ]
    )


def _apply(steps, a):
    x = a
    for step in steps:
        x = eval(step, {"np": np, "x": x, "a": a})
    return x


def _outcome(function, *args):
    try:
        return function(*args)
    except (ValueError, IndexError):
        return None


def check(seed):
    rng = random.Random(seed)
    shape = [rng.choice(["n", "m", "k", 1, 3, 8]) for _ in range(rng.randint(1, 3))]
    g, steps = lw.Graph(), []
    x = a = g.input("a", shape, rng.choice(["float32", "float64", "int32"]))
    for _ in range(rng.randint(1, 5)):
        step = _step(rng, x.ndim)
        if (defined := _outcome(eval, step, {"np": np, "x": x, "a": a})) is not None:
            x, steps = defined, [*steps, step]
    g.output("y", x)
    runtime = g.compile()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # Windows keeps a loaded library
        exported = Exported(runtime, Path(folder))
    for _ in range(5):
        named = {name: rng.choice([0, 1, 2, 3, 6, 12, 25, 66]) for name in "nmk"}
        data = np.random.default_rng(seed).integers(-4, 5, [named.get(size, size) for size in shape]).astype(a.dtype)
        case = f"shape {shape} with {named}, {a.dtype}: {steps}"
        wanted, got = _outcome(_apply, steps, data), _outcome(runtime.run, {"a": data})
        status, outputs = exported.run({"a": data})
        if wanted is None:
            # Where NumPy finds the -1 of an empty array's reshape ambiguous, named sizes may say what is meant.
            assert (got is None and status != OK) or "reshape" in case, case
            continue
        if got is None and status == BAD_SIZES and ".shape" in case:
            continue  # a slice was cut short, and its shape had been used
        assert got is not None and status == OK, case
        for result in (got["y"], *outputs):
            np.testing.assert_array_equal(result, wanted, case, strict=True)
