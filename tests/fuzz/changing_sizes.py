"""One function at many sizes and integer arguments, against NumPy and against a `jit` that has seen no other size.

Half of the functions are the listed calls of NumPy's. The others are random views, writes and arithmetic on sizes.
"""

from random import Random

import numpy as np

import lanewise as lw
from tests.agreement import assert_same, assert_same_outcome, leaves, outcome
from tests.fuzz.arrays import DTYPES, describe, random_layout, random_values
from tests.fuzz.source import Source, define, noting, quietly
from tests.lowerings import expressions

QUICK = 30
CALLS = 10

SIZES = """
    k ; j ; k + 1 ; k - j ; -k ; len($X) ; len($X) - 1 ; len($X) // 2 ; $X.shape[-1] ; $X.shape[-1] // 3 * 3 ; 1 ; 2
    -1 ; $X.size % 5 ; min(k, len($X)) ; max(j, 2) ; -len($X) % 4 ; int(len($X) * 0.7) ; abs(k) ; k * j
    $X.size // len(a)
"""
ARRAYS = """
    $X[$N:] ; $X[:$N] ; $X[$N:$N] ; $X[..., $N:$N:2] ; $X[$N::-1] ; $X[$N] ; $X[..., $N] ; $X[:, None] ; $X[::$N]
    $X[$N:$N + 3] ; $X.T ; $X.reshape(-1) ; $X.reshape($N, -1) ; $X.reshape(-1, $N) ; $X.reshape($X.shape[::-1])
    $X.ravel()[: $X.size // 3 * 3].reshape(-1, 3) ; $X.copy() ; $X.copy('F') ; $X + $X ; $X * $N % 7 ; $X[1:] - $X[:-1]
    $X.sum($A) % 11 ; $X.sum() % 5 ; $X - $X.max($A, keepdims=True) ; $X.argmax($A) * 1.0 ; np.cumsum($X, $A) % 9
    np.concatenate([$X, $X[:$N]]) ; np.stack([$X, -$X], $A) ; np.pad($X, (0, $N)) ; np.pad($X, 1, 'edge')
    np.sort($X, $A) ; np.pad($X, ($N, 1), 'reflect') ; np.pad($X, $N, 'wrap') ; np.roll($X, $N, $A) ; np.roll($X, $N)
    np.flip($X, $A) ; np.tile($X[:2], $N) ; np.repeat($X[:3], $N, $A) ; np.arange($N) * 1.0 ; np.zeros(($N, 2))
    np.ones($X.shape, order='F') ; np.full($N, 2.0) ; np.full_like($X, $N) ; np.zeros_like($X) ; $X[np.arange($N)]
    $X[[0, $N]] ; np.where($X > 0, $X, $N) ; np.broadcast_to($X[:1], ($N, *$X.shape[1:])) ; $X[$X > 0]
    $X[$X > 0].sum() % 3 ; $X.diagonal($N) ; np.squeeze($X)
    np.lib.stride_tricks.sliding_window_view($X, $N, $A).max(-1) ; np.array_split($X, 2)[1] ; np.triu($X, $N)
    $X if $N > $N else -$X ; np.searchsorted(np.arange($N), $X) * 1.0 ; $X.T.ravel('K') ; $X[np.arange(len($X)), $N]
"""
WRITES = """
    $X[$N:] = $N ; $X[:$N] += 1 ; $X[$N] = $X[0] ; $X[..., $N] *= -1 ; $X[1:] = $X[:-1] ; $X[::-1] = $X ; $X[...] = $X
    $X[$X > $N] = 0 ; $X[$N:$N] = $X[:1] ; $X[np.arange($N)] = 3 ; $X.T[:$N] -= 2
"""
ROUNDED = """
    ($X / 3).sum($A) ; np.exp($X / 9).mean($A) ; np.sin(np.arange($N) / 7) ; $X.std($A) ; np.cumsum($X / 7, $A)
    lw.softmax($X / 9, axis=$A) ; np.linalg.norm($X / 3) ; np.tanh(np.ones($N) / 3).sum() ; ($X / 3) @ $X.T
"""


def _expanded(source, choices):
    random = source.random
    text = random.choice([each.strip() for line in choices.strip().splitlines() for each in line.split(" ; ")])
    parts = text.split("$N")
    text = parts[0] + "".join(f"({_expanded(source, SIZES)}){part}" for part in parts[1:])
    first = source.pick()
    while "$X" in text:
        text = text.replace("$X", first if random.random() < 0.85 else source.pick(), 1)
    return text.replace("$A", random.choice(["0", "-1"]))


def _length(random, rank):
    return random.choice(
        [random.randint(2, 12), random.randint(2, 40), random.choice([0, 1, 1, 2, 64, (9300, 300, 65)[rank - 1]])]
    )


def _array(style, seed, shape, dtype, is_small=True):
    """`style` decides the layout, and so mostly stays the same between calls."""
    values = random_values(Random(seed), shape, dtype)
    return random_layout(
        Random(style), np.rint(np.nan_to_num(values).clip(-9, 9)).astype(dtype) if is_small else values
    )


def _random_function(seed):
    random = Random(seed)
    rank, is_rounded = random.choice([1, 1, 2, 2, 3]), random.random() < 0.3
    fixed = [random.choice([None, None, None, 3]) for _ in range(rank)]

    def arguments(call):
        chosen = Random(f"{seed} {call}")
        shape = [size or (_length(chosen, rank) if call else 8) for size in fixed]
        a, b = (_array(seed + n + (call == 7), chosen.random(), shape, "float64") for n in (0, 1))
        return (
            a,
            b,
            chosen.randint(-2, 9) if call else 3,
            (int, np.int64)[seed % 3 == 0](chosen.randint(0, 4) if call else 2),
        )

    source = Source(random, dict(zip("abkj", arguments(0), strict=True)), {"np": np, "lw": lw})
    while len(source.lines) < 2 + seed % 6:
        try:
            source.run(_expanded(source, WRITES)) if random.random() < 0.25 else source.assign(
                _expanded(source, ARRAYS)
            )
        except ZeroDivisionError:
            continue
    results = [source.pick(), source.pick(), _expanded(source, SIZES), *[_expanded(source, ROUNDED)] * is_rounded]
    text = source.text(results)
    return text, define(text, {"np": np, "lw": lw}), arguments, 256 * is_rounded


def _listed_call(seed):
    expression = Random(seed).choice(expressions.EXACT + expressions.ROUNDED + expressions.ON_FLOATS)
    is_exact = expression in expressions.EXACT
    dtype = Random(-seed).choice(DTYPES if is_exact else ["uint8", "int32", "float32", "float64"])

    def arguments(call):
        random = Random(f"{seed} {call}")
        shape = random.choice([1, 3, 4, 5, 9]), random.choice([1, 2, 4, 5, 17, 300]), random.choice([2, 3, 4, 5])
        depth = shape[-1]
        kinds = [(shape, dtype), (shape, dtype), (shape, bool), ((depth,), dtype), ((depth, depth), dtype)]
        arrays = [_array(seed + n, random.random(), *kind, not is_exact) for n, kind in enumerate(kinds)]
        return *arrays, np.random.default_rng(call).integers(-depth, depth, shape[1:])

    return expression, expressions.function_of(expression), arguments, 0 if is_exact else 256


def check(seed):
    with quietly():
        text, function, arguments, tolerance = (_random_function if seed % 2 else _listed_call)(seed // 2)
        compiled = lw.jit(function)
        for call in range(CALLS):
            theirs, ours, fresh = (arguments(call) for _ in range(3))
            with noting(text, f"call {call}", *(describe("", x) if np.ndim(x) else f"# {x!r}" for x in ours)):
                got, alone = outcome(compiled, *ours), outcome(lw.jit(function), *fresh)
                assert (repr(got[1]), _bits(got[0])) == (repr(alone[1]), _bits(alone[0])), (got, alone)
                assert_same_outcome(got, outcome(function, *theirs), tolerance)
                assert_same(ours, theirs)


def _bits(result):
    """A NaN's sign and payload are free."""
    arrays = [np.asarray(each) for each in leaves(result)]
    return [(np.where(np.isnan(x), 0, x) if x.dtype.kind == "f" else x).tobytes() for x in arrays if x.dtype != object]
