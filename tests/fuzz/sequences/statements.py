"""The forms of a statement: short ones with ` ; ` between them, and then one a paragraph.

`$_` is a hole for a block, and `$!` for a statement that may raise. `fuel` ends loops.
"""

STATEMENTS = """
$n = $N ; $n = $N ; $n += $N ; $n += 1 ; $n -= $N ; $n, $n = $N, $N ; $n = $n = $N ; $a = $A ; $a = $A ; $a, $a = $A, $A
$a += $N ; $a += $A ; $a *= 0.5 ; $A[$J] = $N ; $A[$J] += 1 ; $A[...] = $A ; $A[1:] = $A[:-1] ; $A[$A > $N] = $N
$A.fill($N) ; np.copyto($A, $A) ; rng.shuffle($A) ; rng.random(out=$A) ; ARRAYS[$J] = $A ; ARRAYS[$J] += 1 ; $O[$J] = $N
own = $L ; items = $L ; LOG = $L ; named = $D ; marks = $E ; o = $O ; p = $O ; STATE = $O ; g = $F ; s = $S ; o += $N
anything = $X ; $O.extra = $N ; $O.n = $N ; setattr($O, 'rate', $N) ; vars(STATE)['n'] = $N ; FLAG = not FLAG
$L.append($N) ; $L.append($N) ; $L.extend(y for y in $I) ; $L.extend($A) ; own += $L[:2] ; $L.insert(0, $N)
own += [$N] ; items += $L[:1] ; $L.reverse() ; $L[:1] = [$N, $N] ; $L.sort(key=abs) ; del $L[3:] ; dice.shuffle($L)
n, *own = $N, $N, $N ; stream = iter($I) ; $D[$S] = $N ; $D.update(q=$N) ; $D.update($D) ; named |= $D ; $E.add($S)
$E.discard($S) ; marks |= $E ; TALLY[$S] += 1 ; QUEUE.append($N) ; QUEUE.rotate() ; KEPT.append($X) ; KEPT.append($X)
library.keep(KEPT, $X) ; library.stir(KEPT) ; library.poke($O) ; library.write($A) ; print($N, $S) ; print($A)
print($L[:3], end=$S) ; $N ; $N ; $A ; assert $B or $B or $B, $S ; grid = $G ; GRID = $G ; rows = $R ; $G.append($L)
$G[0] = $L ; $G[-1] += [$N] ; $R[0] = $A ; $R[-1] += $N ; $R.reverse() ; own, items = $G[0], $G[-1]
c, *rows = $A, $A, $A, $A ; n, m = (y + 1 for y in ($N, $N)) ; own *= 1 ; $D.clear() ; $L.pop() ; $O.step = $F
Kind.half = staticmethod($F) ; STATE.__class__ = Kind ; $A.flags.writeable = True ; $A.sort() ; $A.flat[0] = $N
globals()['GAIN'] = $N ; rng.bit_generator.advance(1) ; $L.sort(key=lambda y: abs(y) + bool($N)) ; $E.update($S, $D)
$L.extend($N for y in $I) ; $L[:1] = map($F, tuple($I)) ; $D.update((y, $N) for y in 'pq') ; marks -= $E
$E.add($J * 8) ; $E.update($J for y in $I) ; $O.n, (own, x) = $N, ($L, $N) ; $O.extra, (n, *own) = $L, [$N, *$L]
anything = $X, $X

if $B:
    $_

if $B:
    $_
else:
    $_

if $B:
    $_
elif $B:
    $_

if $B:
    return $X

if $B and $B:
    raise Refusal($N)

if hasattr(o, 'extra'):
    del o.extra

if len(items) > 1:
    n = items.pop()

for x in $I:
    $_

for x in $I:
    $_

for x in $I:
    $_
    if $B:
        break
else:
    $_

for x in $I:
    if $B:
        continue
    $_

for x, (n, m) in enumerate(zip($I, $I)):
    $_

for c in ($A, $A):
    $_

for s, x in list($D.items())[:3]:
    $_

for key in $D:
    n += len(key)

for x in $L:
    if (fuel := fuel - 1) < 0:
        break
    $_

while $B and (fuel := fuel - 1) > 0:
    $_

while (fuel := fuel - 1) > 2:
    $_
else:
    $_

while True:
    if (fuel := fuel - 1) < 0 or $B:
        break
    $_

try:
    $_
    $!
except Exception:
    $_

try:
    $!
    $_
finally:
    $_

try:
    $!
    $_
except Refusal as error:
    anything = error.args
    $_
else:
    $_

try:
    $!
except (Refusal, LookupError, ArithmeticError) as error:
    KEPT.append(error)
finally:
    $_

try:
    $!
except Exception as error:
    $_
    if $B:
        raise Refusal(1) from error

try:
    $!
except Exception:
    $_
    if $B:
        raise

with $O as p:
    $_
    $!

with raised_by_one($A) as c:
    $_

with np.errstate(all='ignore'):
    $_

with contextlib.suppress(Exception):
    $!
    $_

def g(y):
    nonlocal n
    n += y
    return n

def g(y, z=$A):
    z[0] += 1
    own.append(y)
    return $N

def g(y):
    nonlocal c
    c = c + y
    return k

match $X:
    case [int() | float() as n, *_]:
        $_
    case {'p': n}:
        $_
    case None:
        $_

match $O:
    case Child(n, c) if $B:
        $_
    case Plain(n=0) | Data(n=1):
        $_
    case _:
        $_

match $N, $S:
    case 0 | 1, _:
        $_
    case float(), 'p':
        $_
    case n, str(s):
        $_

match $L, $D:
    case [n], _ if $B:
        $_
    case [*_, n, 2] | [n, _], {'q': x, **anything}:
        $_
    case [x, *own], _:
        $_

match $X:
    case object(__name__=s) | str(s):
        $_
    case np.ndarray(shape=(n,)) | Pair(n, _):
        $_

def g(y: float, *z: list[int]) -> type(s):
    return y

import math as module
n = module.floor(1.5)

del x
x = $N

for own in $G[:3]:
    $_

for c in $R:
    $_

for x, (own, c) in enumerate(zip($G[:3], $R)):
    $_

for own, x in [($L, $N), ($L, $N)]:
    $_

for p in ($O, $O):
    $_

for o.n in $I:
    $_

for x in stream:
    $_
    if $B:
        break

for x in $I:
    g = lambda y: y + x
    $_

for x in $I:
    try:
        $!
    except Exception:
        continue
    finally:
        $_

for x in $I:
    if $B:
        late = $N
if $B:
    n = late

try:
    $!
finally:
    if $B:
        return $X

try:
    try:
        $!
    except Exception as error:
        raise Refusal(2) from error
except Refusal as error:
    anything = error

def numbers():
    for y in $I:
        c[0] += 1
        yield y
stream = numbers()

@twice
def g(y):
    own.append(y)
    return y + $N

match MODE:
    case Mode.ON:
        $_

with contextlib.suppress(FloatingPointError), np.errstate(divide='raise'):
    $_
    c = np.ones(len(a)) / $J
    $_

try:
    with np.errstate(divide='raise'):
        $_
        c = np.ones(len(a)) / $J
except FloatingPointError:
    $_
"""

TURNS = """
KEPT.append($X) ; library.keep(KEPT, $X) ; COUNT += 1

if a[0] > 0:
    $_

if (b > k).any():
    $_
"""
"""Every program may have these: effects, and guards that fail after them."""

RISKS = """
library.above($N, Refusal) ; n = 1 / $J ; n = $D[$S] ; n = $L[$J + 2] ; n = int($N) ; $A[int($A[0] > 0) * 9] = 1
n = $O.extra ; c = $A[np.arange(len(a)) + ($A > 0)] ; n = math.sqrt($N) ; $E.remove($S) ; n = {1: 2}[$N]
n = {o: 1}[$O] ; n = next(stream)

if $B:
    raise Refusal($N)
"""

LATE_GUARD = "if next(COIN):\n    COUNT += 1"
"""At the end, it makes a trace catch up with the whole program."""
