"""Gradients of random programs with views, writes, masks, numbers, steps and loops, against central differences.

Each is called at three sizes, and must also give the bits of a gradient that has seen no other call. A direction along
which differences of two widths disagree crosses a kink, and is left out.
"""

import math
import re
from collections import Counter
from random import Random
from types import SimpleNamespace

import numpy as np

import lanewise as lw
from tests.fuzz.source import define, noting, quietly

QUICK = 20

GRAMMAR = {
    "I": "$C ; $C ; n - 1 - $C ; $C // 2 ; 0 ; 1 ; -1 ; index[$C] ; ($C + 1) % n",
    "F": "a[$I] ; b[$I] ; grid[$I, $I] ; s ; t ; 0.7 ; box.level ; $V.mean() ; ($F + $F) / 2 ; math.sin($F * $F)"
    " ; max($F, $F) ; abs($F) ; ($F if $T else $F) ; float($F) ; $V.max() ; $R @ $R / n ; leading(a, b, $C)"
    " ; $F / (2 + $F**2) ; $R.std() ; lw.logsumexp($R) ; np.tanh($R).prod()",
    "R": "a ; b ; a ; b ; u ; grid[$I] ; grid[:, $I] ; a[::-1] ; ($R + $R) / 2 ; np.sin($R * $F) ; np.tanh($R * $R)"
    " ; np.minimum($R, $F) ; np.where($R > $F, $R, $F) ; np.zeros(n) ; np.roll($R, 1) ; $M.mean(0) ; $R[index]"
    " ; np.full(n, $F) ; box.field ; np.cumsum($R) / n ; $M @ $R / n ; lw.softmax($R) ; np.sort($R)"
    " ; abs(np.exp(1j * $R) + 2) ; np.where(a > 1, np.sqrt(a - 1 + 0.1 * (a > 1)), $R) ; $M.min(1)"
    " ; np.concatenate([$R[2:], $R[:2]]) ; np.diagonal($M) ; lw.rms_norm($R) ; np.fft.ifft($R).real",
    "M": "grid ; grid ; grid.T ; np.cos($R[:, None] - $R) ; ($M * $R) / 2 ; $M @ grid / n ; grid[index] ; grid[::-1]",
    "V": "$R ; $M ; $R[1:] ; $R[:$C + 1] ; $R[$C:] ; $M[$C:, ::2] ; np.array([$F, $F])",
    "T": "$F > $F + 0.123 ; $F < 0.91 ; $C % 2 == 0 ; ($T and $T) ; ($R > 1.3).any()",
    "W": "a ; b ; u ; box.field ; grid[$I] ; grid[:, $I]",
    "A": "s = $F ; t = $F ; s += math.cos($F) / 4 ; s, t = t, s ; $W[$I] = $F ; $W[$I] *= math.cos($F) ; $W[:] = $R"
    " ; grid[$I, $I] = $F ; $W[1:] = $R[:-1] ; $W[...] -= np.sin($R) / 4 ; nudge(a, b, $C) ; u = $R * 0.9"
    " ; a, b = b, a ; $W[$R > $F + 0.123] = $F ; $W[index] = $R ; box.level = $F ; box.field = $R * 0.8"
    " ; np.add.at($W, index, np.sin($R) / 4) ; grid[1:] = np.tanh($M[:-1]) ; np.sin($R, out=$W)"
    " ; a[b > 1] *= np.cos(b[b > 1]) ; grid[:, ::2] += np.sin($F) / 4",
}
PRELUDE = """
def leading(x, y, count):
    return x[:count] @ y[:count] / len(x)

def nudge(x, y, count):
    x[:count] += np.sin(y[:count]) / 4

"""
_seen = Counter()


def _expanded(random, text, counters, depth=0):
    def one(match):
        if match[1] == "C":
            return random.choice(counters or ["1", "2"])
        options = [each for each in GRAMMAR[match[1]].split(" ; ") if depth < 3 or not re.search(r"\$[FRMVT]", each)]
        chosen = _expanded(random, random.choice(options or ["a"]), counters, depth + 1)
        return chosen if match[1] in "AW" else f"({chosen})"

    return re.sub(r"\$([A-Z])", one, text)


def _block(random, counters, depth=0):
    lines = []
    for _ in range(random.randint(1, 3) + (not depth)):
        kind, counter = random.random() if depth < 2 else 1, f"i{len(counters)}"
        if kind < (0.15 if counters else 0.3):
            bounds = random.choice(["n", "1, n", "n - 1, -1, -1", *counters])
            inner = _block(random, [*counters, counter], depth + 1)
            if random.random() < 0.3:
                test = _expanded(random, "$T", [*counters, counter])
                inner.insert(random.choice([0, len(inner)]), f"if {test}: {random.choice(['break', 'continue'])}")
            lines += [f"for {counter} in range({bounds}):", *(f"    {line}" for line in inner)]
        elif kind < 0.4:
            lines.append(f"if {_expanded(random, '$T', counters)}:")
            lines += [f"    {line}" for line in _block(random, counters, depth + 1)]
        else:
            lines.append(_expanded(random, "$A", counters))
    return lines


def _arguments(seed, n):
    rng = np.random.default_rng([seed, n])
    arrays = [rng.uniform(0.5, 1.5, shape) for shape in (n, n, (n, n))]
    return [*arrays, rng.uniform(0.5, 1.5)], rng.integers(n, size=n), rng


def check(seed):
    random = Random(seed)
    lines = [
        "n, t, u = len(a), s * s, a * b",
        "box.level, box.field = s, b / 2",
        *_block(random, []),
        f"total = {_expanded(random, '$F', [])} + s * t + box.level",
        "return total + (np.sin(a + 2 * b + u * box.field + np.arange(n)) * grid).sum() / n",
    ]
    text = "def function(a, b, grid, s, index, box):\n" + "".join(f"    {line}\n" for line in lines)
    function = define(PRELUDE + text, {"np": np, "math": math, "lw": lw})
    compiled, loops = lw.value_and_grad(function, (0, 1, 2, 3)), lw.stats().loops
    with quietly():
        for n in (10, 11, 13):
            args, index, rng = _arguments(seed, n)
            with noting(text, f"n = {n}"):
                found = compiled(*args, index, SimpleNamespace())
                _compare(function, args, index, *found, rng)
        with noting(text):
            np.testing.assert_equal(found, lw.value_and_grad(function, (0, 1, 2, 3))(*args, index, SimpleNamespace()))
    _seen["programs"] += 1
    _seen["compiled"] += lw.stats().loops > loops


def _compare(function, args, index, value, gradients, rng):
    for position, gradient in enumerate(gradients):
        direction = rng.normal(size=np.shape(gradient))[()]

        def moved(step, position=position, direction=direction):
            given = [x + step * direction if k == position else x * 1 for k, x in enumerate(args)]
            return function(*given[:3], float(given[3]), index, SimpleNamespace())

        middle, (up, down, far_up, far_down) = moved(0), map(moved, (1e-6, -1e-6, 1e-5, -1e-5))
        slope, scale = (up - down) / 2e-6, np.abs(gradient * direction).sum() + abs(middle) / 100 + 0.01
        is_smooth = abs(slope - (far_up - far_down) / 2e-5) < 1e-6 * (abs(slope) + 0.1)
        _seen["directions"] += 1
        if is_smooth and abs(up + down - 2 * middle) < 1e-10 * (abs(slope) + 1):
            _seen["smooth"] += 1
            assert abs(value - middle) < 1e-8 * scale, (value, middle)
            assert abs(np.sum(gradient * direction) - slope) < 1e-5 * scale, (
                position,
                np.sum(gradient * direction),
                slope,
            )


def summary():
    return "{compiled} of {programs} had a compiled loop; {smooth} of {directions} directions were smooth".format_map(
        _seen
    )
