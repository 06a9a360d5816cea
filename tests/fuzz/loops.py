"""Random loops: carried values, aliases, overlapping writes, early exits, zero rounds and indices out of range.

Each is called at several sizes and counts, and must leave what Python leaves: its result or its error with the line,
its arguments and its object. It must also give the bits of a `jit` that has seen no other call.
"""

import math
import traceback
from collections import Counter
from random import Random
from types import SimpleNamespace

import numpy as np

import lanewise as lw
from tests.agreement import assert_same, assert_same_outcome, outcome
from tests.fuzz.source import define, noting, quietly

QUICK = 40
CALLS = 5

GRAMMAR = {
    "I": "$C ; $C ; $C ; $C + 1 ; $C - 1 ; n - 1 - $C ; $C // 2 ; $C % 3 ; -$C ; 2 * $C ; k ; k % n ; 0 ; 1 ; -1 ; 2"
    " ; index[$C] ; min($C, 2) ; max(0, $C - 2) ; len(a) - $C ; m",
    "K": "$I ; k + 1 ; k * 3 + $I ; k - $I ; (k ^ $I) & 15 ; k >> 1 ; k << 1 ; int($F) ; k // ($I) ; k % ($I)"
    " ; abs(k) ; k * k * 1000 ; -k ; round($F / 2) ; k + ($T) ; self.count ; ($I) ** 2 ; min(k, $I)"
    " ; divmod(k, 3)[1] ; math.floor(t)",
    "F": "a[$I] ; b[$I] ; grid[$I, $I] ; s ; t ; s ; 1.5 ; scale ; self.level ; $V.sum() ; ($F + $F) ; ($F - $F)"
    " ; $F * 0.5 ; max($F, $F) ; min($F, 2) ; abs($F) ; ($F if $T else $F) ; float($F) ; $V.max() ; $R @ $R"
    " ; ($I) ; clipped($F, 3) ; a[:$C] @ b[:$C] ; $F / 2 ; 4 / ($I) * 0 ; math.sqrt(s * s) ; math.sqrt(t) * 0"
    " ; row[$I] ; $R.argmax() ; len($V)",
    "R": "a ; b ; a ; b ; u ; v ; grid[$I] ; grid[:, $I] ; row ; a[::-1] ; ($R + $R) ; ($R - $F) ; (-$R)"
    " ; np.minimum($R, $F) ; np.where($R > $F, $R, $I) ; $R.copy() ; np.zeros(n) ; np.roll($R, 1) ; grid.sum(0)"
    " ; a[index] ; smoothed($R) ; np.full(n, $F) ; self.field ; (np.arange(n) * $F) ; np.cumsum($R)",
    "V": "$R ; $R[$S] ; $R[$S] ; $R[$R > $F] ; grid[$S, $S] ; np.array([$F, $F]) ; np.concatenate([$R[$S], $R])",
    "S": ":$I ; $I: ; $I:$I ; $C:$C + 2 ; 1:-1 ; $I::-1 ; :$I:2 ; : ; index[$C]:",
    "T": "$F > $F ; $F < 2 ; $I < $I ; $I == 2 ; k & 1 ; flag ; not flag ; ($T and $T) ; ($T or $T) ; ($R > 3).any()"
    " ; 0 <= $I < n ; $C % 2 == 0 ; $C in (1, 4)",
    "W": "a ; b ; u ; v ; row ; self.field ; grid[$I] ; grid[:, $I]",
    "A": "s = $F % 32 ; t = $F % 16 ; s += $F % 8 ; k = $K ; k = ($K) % 7 ; k += 1 ; flag = $T ; s, t = t, s"
    " ; $W[$I] = $F % 32 ; $W[$I] += 1 ; grid[$I, $I] = $F % 8 ; $W[:] = $R % 32 ; $W[$S] = $F % 8"
    " ; $W[1:] = $R[:-1] % 32 ; $W[...] -= $R % 4 ; a[:$C] += b[:$C] % 4 ; a[$C:] = a[$C:][::-1]"
    " ; $W[$S] += $R[$S] % 4 ; u = $R % 16 ; v = $R % 8 ; u, v = v, u ; u += 1 ; a, b = b, a ; row = grid[$I]"
    " ; $W[$R > $F] = $I ; a[$I], a[$I] = a[$I], b[$I] ; index[$I] = $I ; self.count += 1 ; self.level = $F % 8"
    " ; self.field = $R % 8 ; self.field += 1 ; bump($W, $I) ; s = bump($W, $I) ; last = $F ; total += $C"
    " ; k = first_above($R, $F) ; assert $T or $T ; $W[index] = $R % 8 ; grid[$S] += $R % 4"
    " ; np.negative($W, out=$W) ; z = $Z ; s = $Z.real % 8 ; waves[$I] = $Z ; waves[$S] *= 1j ; t = $Z.imag % 4"
    " ; waves.imag[$I] = $F % 8 ; waves[:] = $R % 4 - waves.conj() ; waves[waves.real > $F] = $Z",
    "Z": "z ; z ; waves[$I] ; complex($F, $I) ; ($Z + $F) ; ($Z * 1j) ; $Z.conjugate() ; waves[$S].sum() ; ($Z / 2j)"
    " ; np.imag(np.asarray($Z))",
    "H": "for @ in range(m) ; for @ in range(n) ; for @ in range(1, n) ; for @ in range(n - 1, -1, -1)"
    " ; for @ in range($I) ; for @ in range($I, n, 2) ; for @, t in enumerate($W)"
    " ; for @, (s, t) in enumerate(zip(a, b[1:])) ; for @ in range(3) ; for @, row in zip(range(m), grid)"
    " ; for @ in reversed(range(len(a))) ; while",
}
PRELUDE = """
def clipped(x, limit):
    if x > limit:
        return limit
    return x

def smoothed(x):
    y = x.copy()
    y[1:] += x[:-1]
    return y

def bump(x, position):
    for step in range(len(x)):
        x[step] += 1
        x[position + step // 8] -= 1
    return x[position]

def first_above(x, limit):
    for position, item in enumerate(x):
        if item > limit:
            return position
    return -1

def function(self, a, b, grid, index, m, scale):
    global total
    n = len(a)
    z, waves = 1j, a + 1j * b
    u, v, row, s, t, k, flag, total = a + 1, b, grid[0], 0, 1.0, 2, False, 0"""
RESULTS = ["s", "t", "k", "u", "v", "flag", "row", "a", "last", "i0", "total", "z", "waves"]

_seen = Counter()


def _expanded(random, text, counters, depth=0):
    while (position := text.find("$")) >= 0:
        letter = text[position + 1]
        choices = counters if letter == "C" else GRAMMAR[letter].split(" ; ")
        if depth > 1:
            choices = [each for each in choices if f"${letter}" not in each and (depth < 4 or each.count("$") < 2)]
        text = text[:position] + _expanded(random, random.choice(choices), counters, depth + 1) + text[position + 2 :]
    return text


def _loop(random, counters):
    name = f"i{len(counters)}"
    head = _expanded(random, "$H", counters or ["m"]).replace("@", name)
    body = _block(random, [*counters, name, name])
    if head == "while":
        test = _expanded(random, " and $T", [name]) if random.random() < 0.4 else ""
        return [f"{name} = -1", f"while {name} < m - 1{test}:", f"    {name} += 1", *body]
    return [f"{head}:", *body, *(["else:", "    k = 5"] if random.random() < 0.1 else [])]


def _block(random, counters, depth=0):
    lines = []
    for _ in range(random.choice([1, 1, 2, 3])):
        chance = random.random()
        if chance < 0.15 and len(counters) < 5:
            lines += _loop(random, counters)
        elif chance < 0.33 and depth < 2:
            lines += [_expanded(random, "if $T:", counters), *_block(random, counters, depth + 1)]
            if random.random() < 0.4:
                lines.append(
                    "    "
                    + random.choice(["break", "break", "continue", "continue", "return s, u", "raise KeyError(k)"])
                )
            lines += ["else:", *_block(random, counters, depth + 1)] if random.random() < 0.3 else []
        else:
            lines.append(_expanded(random, "$A", counters))
    return [f"    {line}" for line in lines]


def _arguments(seed, call):
    style, random = Random(seed), np.random.default_rng([seed, call])
    n = int(random.choice([9, 12, 17, 40, 1, 2, 10])) if call else 11
    dtype, step = style.choice(["f8", "f8", "f8", "f4", "i8", "i4"]), style.choice([1, 1, 1, 2, -1])
    a, b, field = (random.integers(-4, 9, n * abs(step)).astype(dtype)[::step] for _ in range(3))
    grid = random.integers(-4, 9, (n, n)).astype(dtype, order=style.choice("CCF"))
    index = random.integers(-n * (call % 2), n + (call == 3), n)
    b = style.choice([b] * 8 + [a, a[::-1], grid[0]])
    count = int(random.choice([n, n - 1, n - 2, 9, 0, n + 1])) if call else 9
    return SimpleNamespace(count=0, level=0.5, field=field), a, b, grid, index, count, 2.0 + call // 2


def _lines(error):
    return error and [
        each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == "<generated>"
    ]


def check(seed):
    random = Random(seed)
    body = [line for _ in range(random.choice([1, 1, 1, 2])) for line in _loop(random, [])]
    results = [
        name for name in random.sample(RESULTS, 4) if name not in ("last", "i0") or any(f"{name} " in x for x in body)
    ]
    text = "\n".join([PRELUDE, *(f"    {line}" for line in [*body, f"return {', '.join(results)}"]), ""])
    function = define(text, {"np": np, "math": math})
    compiled, loops = lw.jit(function), lw.stats().loops
    with quietly():
        for call in range(CALLS):
            theirs, ours, fresh = (_arguments(seed, call) for _ in range(3))
            with noting(text[text.index("def function") :], f"call {call}: {ours}"):
                wanted, got = outcome(function, *theirs), outcome(compiled, *ours)
                assert_same_outcome(got, wanted, 1 << 20 if ours[1].dtype == "f8" else 1 << 8)
                assert _lines(got[1]) == _lines(wanted[1]), (_lines(got[1]), _lines(wanted[1]))
                assert_same([vars(ours[0]), *ours[1:]], [vars(theirs[0]), *theirs[1:]], 1 << 8)
                if call == CALLS - 1:
                    assert_same([outcome(lw.jit(function), *fresh)[0], fresh[1:]], [got[0], ours[1:]])
                    lines = [] if wanted[1] else compiled.explain(*_arguments(seed, call)).fallbacks
                    assert not any("failed to compile" in line for line in lines), lines
            _seen["calls"] += 1
            _seen["raised"] += wanted[1] is not None
    _seen["programs"] += 1
    _seen["compiled"] += lw.stats().loops > loops


def summary():
    return "{compiled} of {programs} had a compiled loop; {raised} of {calls} calls raised".format_map(_seen)
