"""The forms of an expression, by its type, with ` ; ` between them.

`$N` is a hole for a number, and `$J` for a small integer. `$A` is an array, `$S` a string, `$B` a test, `$L` a list of
numbers, `$G` one of lists, `$R` one of arrays, `$D` a dict, `$E` a set, `$O` an object, `$F` a function, `$I` an
iterable and `$X` anything. Arrays meet few operations, so that programs share their kernels.
"""

HELPERS = """
def scaled(x, by=2, *, shift=0):
    return x * GAIN + by + shift

def bump(x):
    global COUNT
    COUNT += 1
    x += 1
    return x

def total(*values, **named):
    return sum(values) + len(named)

def pushed(target, value, memory=[]):
    target.append(value)
    memory[:] = [value]
    return target

def first_two(values):
    return next(values, 0) + next(values, 0)

def twice(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(function(*args, **kwargs))
    return wrapper

def descend(depth, x):
    return x if depth <= 0 else descend(depth - 1, x + 1)
"""

LEAVES = {
    "N": "k ; k ; m ; m ; n ; n ; x ; GAIN ; COUNT ; o.n ; p.n ; 1 ; 0.5 ; -2 ; 0",
    "J": "0 ; 1 ; -1 ; 2 ; COUNT % 3 ; len(s) % 3",
    "A": "a ; a ; b ; b ; c ; c ; TABLE ; o.a ; p.a",
    "S": "s ; s ; 'p' ; 'q'",
    "L": "items ; own ; own ; LOG",
    "D": "table ; named ; named",
    "E": "SEEN ; marks",
    "G": "grid ; grid ; GRID",
    "R": "rows ; rows ; ARRAYS",
    "O": "o ; o ; p ; STATE",
    "F": "f ; g ; scaled ; abs",
    "B": "k > 0 ; a[0] > 0 ; m < 1 ; COUNT % 2 ; FLAG",
    "I": "range(3) ; items[:3] ; (k, m) ; range(7)",
    "X": "$N ; $A ; $A ; $S ; $L ; $D ; $O ; $F ; $E ; $G ; $R ; None ; anything",
    "n": "k ; m ; n ; n ; GAIN ; COUNT ; o.n ; p.n ; table['p'] ; named['p'] ; items[0] ; own[0] ; Kind.rate",
    "a": "a ; b ; c ; c ; TABLE ; o.a ; p.a",
}
"""The small letters are places that can be assigned to."""

BRANCHES = {
    "N": """
        $N + $N ; $N - $N ; $N * 0.5 ; $N / $N ; $N // 2 ; $N % 3 ; (-$N) ; abs($N) ; min($N, $N) ; max($N, 1)
        0.5 ** $J ; $A[$J] ; float($A[$J]) ; $A[$J].item() ; int($A[0] > 0) ; float(abs($A).max()) ; ($A > $N).sum()
        len($A[$A > 0]) ; float($N) ; round($N, 1) ; math.copysign(1, $N) ; math.sqrt(abs($N)) ; np.float32($N)
        np.maximum($N, 1.5) ; $O.n ; $O.rate ; $O.step() ; $O.step(by=$N) ; $O.half($N) ; $O($N) ; $O[$J]
        getattr($O, 'extra', $N) ; getattr($O, 'first', 1) ; $F($N) ; $F($N) ; scaled($N, shift=$N)
        total(*$L[:3], **$D) ; descend($J, $N) ; $L[0] ; $L[-1] ; len($L) ; $L.count($N) ; $D['p'] ; $D.get($S, $N)
        $D.setdefault($S, $N) ; $D.pop('q', 0) ; len($D) ; len($E) ; len($S) ; len(QUEUE) ; TALLY[$S] ; sum($I)
        max($I, default=0) ; sum(y + $N for y in $I) ; next(iter($I), 0) ; next(STREAM, 0) ; next(stream, -1)
        rng.random() ; int(rng.integers(4)) ; dice.randint(0, 3) ; library.first($A) ; library.apply($F, $N)
        library.above($N, Refusal) ; ($N if $B else $N) ; ($N or $N) ; (n := $N) ; Pair($N, $A).n
        functools.reduce(operator.add, $I, 0) ; int($B) ; divmod($N, 2)[1] ; $A.shape[0] ; min($I, key=$F, default=1)
        (1, 2, 3)[$J] ; {'p': 1, 'q': 2}.get($S, 3) ; complex($N, 1).real ; $A.tolist()[0] ; $G[0][0]
        {$O: 1, $O: 2}[$O] ; [1, $N, 2].index(2) ; sorted([$N, $N])[0] ; np.sign($N) ; $A[$J:].size ; $A.flat[1]
        operator.attrgetter('n')($O) ; operator.itemgetter(0)($L) ; sum(len(y) for y in $G) ; Plain.half($N)
        len(vars(STATE)) ; np.asarray($N)[()] ; np.float64($N).item() ; $A[$A > $N].size ; len(np.unique($A))
        len(locals()['own']) ; (lambda *y, **z: y[0] + len(z))($N, **$D) ; library.apply(lambda y: $N, 1) ; (+$B)
        ($N > 0) * 2 ; next(y for y in $I) ; sum(LONG) ; math.fsum(LONG) ; max(LONG) ; np.max(LONG)
        copy.copy(LONG)[$J] ; eval('k') ; first_two(z for y in $G for z in y)
    """,
    "J": "int($A[0] > 0) ; ($A > 0).argmax() % 3 ; len($L) % 3 ; int(rng.integers(3)) ; int($B)",
    "A": """
        ($A + $N) ; ($A * $N) ; ($A - $A) ; ($A + 1) ; np.where($A > $N, $A, $N) ; $A[::-1] ; $A[:] ; $A.copy() ; $O.a
        np.zeros(len(a)) ; (np.ones(len(a)) / $J) ; np.full(a.shape, $N, float) ; np.arange(len(a), dtype=float)
        np.asarray($A) ; np.sort(abs($A)) ; bump($A) ; scaled($A) ; library.write($A) ; library.view($A)
        library.keep(KEPT, $A) ; ($A if $B else $A) ; rng.integers(0, 5, len(a)).astype(float) ; rng.random(len(a))
        np.add($A, $N, out=$A) ; jitted($A, $N) ; jitted($A, $N, out=$A) ; np.array([$N] * len(a), float) ; ARRAYS[$J]
        Pair($N, $A)[1] ; copy.copy($A) ; sum([$A, $A]) ; $A.reshape(-1, 1)[:, 0] ; np.roll($A, $J) ; [$A, $A, $A][$J]
        $R[0] ; $R[-1] ; np.stack($R[:2])[1] ; np.array($R[:2])[0] ; $A.T ; $A.view() ; np.zeros_like($A)
        $O.shifted($N) ; np.maximum($A, 0.25) ; $A.astype(float, copy=False) ; np.fromiter($A, float)
        np.array([y + 1 for y in $A]) ; library.apply(lambda y: y + $A, $A) ; (c := $A) ; np.atleast_1d($A)
        np.real($A) ; $A[np.argsort($A, stable=True)]
    """,
    "S": """
        f'{$N}' ; f'{$N:.1f}{$S!r}'[:6] ; str($N) ; ($S + $S)[:3] ; $S.upper() ; ('%s' % $N) ; type($X).__name__
        '-'.join(str(y) for y in $I)[:5] ; MODE.name ; ('p' if $B else 'q') ; '{}'.format($A[0]) ; repr($L[:2])[:9]
    """,
    "L": """
        [$N, $N] ; [$N, *$I] ; ($L[:2] + [$N]) ; $L.copy() ; [y + $N for y in $I] ; [$N for y in $I if $B] ; list($I)
        sorted($I) ; library.keep(KEPT, $L) ; ($L if $B else $L) ; $A.tolist() ; list($D.values()) ; ([$N] * 2)
        [h() for h in [lambda: y for y in $I]] ; copy.deepcopy($L) ; [y + z for y in $I for z in (1, $N)][:4] ; [$L][0]
        $G[0] ; $G[-1] ; pushed($L, $N) ; ($L, 1)[0] ; {'k': $L}['k'] ; max($G, key=len) ; next(iter($G)) ; $L[::-1]
        {}.setdefault($S, $L) ; Pair($L, 1).n ; SimpleNamespace(v=$L).v ; (lambda y=$L: y)() ; (own := $L) ; ($L or $L)
        next(zip($G, $G))[1] ; next(enumerate($G))[1] ; copy.copy($L) ; sum($G, [])[:4] ; Plain($L, a).n ; max($G)
        sorted([($N, $L), ($N, $L)])[0][1]
    """,
    "G": """
        [$L, $L] ; ([$L] * 2) ; [$L for y in $I] ; $G.copy() ; $G[::-1] ; ($G + [$L])[-3:] ; library.keep(KEPT, $G)
        copy.deepcopy($G) ; sorted($G, key=len) ; list(map(list, $G)) ; [y for y, z in zip($G, $I)] ; list(tuple($G))
    """,
    "R": """
        [$A, $A, $A] ; ([$A] * 3) ; [y + 1 for y in $R] ; $R[::-1] ; library.keep(KEPT, $R) ; list($R)
        copy.deepcopy($R)
    """,
    "D": """
        {'p': $N, $S: $N} ; {**$D, 'q': $N} ; dict($D) ; dict(p=$N) ; $D.copy() ; ($D | {$S: $N})
        {key: y + 1 for key, y in $D.items()} ; library.keep(KEPT, $D) ; dict(zip('pq', $I))
    """,
    "E": """
        {$S, 'p'} ; {$J} ; set($D) ; ($E | {$J}) ; {int(y > 0) for y in $I} ; library.keep(KEPT, $E) ; $E.copy()
        {8, 0, 16, 24, 32} ; ($E - {0}) ; $E.union(range(0, 48, 8)) ; {*$E, $J} ; ($E ^ $E)
    """,
    "O": """
        Plain($N, $A) ; Child($N, $A) ; Slotted($N, $A) ; Data($N, a=$A) ; WithProperties($N, $A) ; Kind($N, $A)
        ($O + $N) ; (1 + $O) ; ($O + $O) ; $O.like($O) ; copy.copy($O) ; ($O if $B else $O) ; library.keep(KEPT, $O)
        dataclasses.replace(Data($N, $A), n=$N) ; type($O)($N, $A)
    """,
    "F": """
        (lambda y: y + $N) ; (lambda y, z=$N: y - z) ; $O.step ; $O ; functools.partial(scaled, by=$N) ; $O.half
        counter($N, $A) ; library.keep(KEPT, $F) ; (lambda y: own.append(y) or y) ; functools.partial(max, $N)
        twice($F) ; functools.partial(Plain.half) ; (lambda y: $N) ; float ; functools.lru_cache($F) ; {1: 2}.get
    """,
    "B": """
        ($N > $N) ; ($N == $N) ; (0 < $N <= $N) ; ($A > $N).any() ; ($A[$J] > 0) ; (not $B) ; ($B and $B) ; ($B or $B)
        ($A is $A) ; ($O is $O) ; ($L is $L) ; ($X is None) ; ($D is not $D) ; ($S == $S) ; ($S in $D) ; ($J in $L)
        ($S in $E) ; bool($O) ; bool($L) ; isinstance($N, float) ; isinstance($X, (list, Plain, np.ndarray))
        callable($X) ; hasattr($O, 'extra') ; any(y > $N for y in $I) ; all($I) ; math.isnan($N) ; (rng.random() < 0.5)
        (MODE is Mode.ON) ; np.shares_memory($A, $A) ; ($L[:1] == [1]) ; (type($N) is int) ; ($E == $E)
        ($D.keys() == $D.keys()) ; bool(QUEUE) ; (not $D.keys()) ; $E.isdisjoint(y for y in $S)
        ($F in [$F, g]) ; (iter(stream) is stream) ; (($L, $N) == ($L, $N)) ; ($F in {g, f})
    """,
    "I": """
        $L[:4] ; tuple($L[:3]) ; $A ; $O ; range($J + 2) ; range(9) ; list($D.values()) ; draining($A)
        reversed($L[:3]) ; (y + $N for y in $I) ; (y for y in $I if $B) ; map($F, $I) ; filter(None, $I)
        itertools.islice(STREAM, 2) ; (y + z for y, z in zip($I, $I)) ; (y - z for y, z in enumerate($I, 1))
        itertools.chain($I, [$N]) ; stream ; list(QUEUE) ; iter($I) ; reversed($A) ; reversed(range(3))
        itertools.chain($L, $L) ; (y - z for y, z in itertools.pairwise($L))
        (y + z for y, z in itertools.product($L[:2], (1, 2)))
        (y for y, z in itertools.zip_longest($L, (1, 2), fillvalue=$N)) ; reversed($L) ; iter($L) ; $D.values()
        iter($L) ; (z for y in $G for z in y[:2]) ; map(operator.add, $I, $I) ; (y[0] for y in $R)
        (y for y, in np.ndindex(3)) ; ($N for y in range(2)) ; [len(str(y)) for y in $E]
    """,
    "X": """
        ($X, $X) ; [$X, $X] ; {'k': $X} ; Pair($X, $X) ; SimpleNamespace(v=$X) ; $B ; $I ; slice($J, None) ; $L.append
        Refusal($N) ; $D.values() ; collections.deque([$X]) ; $A[1:] ; $A[$A > 0] ; $A.dtype ; $A.copy ; enumerate($I)
        zip($I, $G) ; itertools.product($L[:2], repeat=2) ; {$O: $X} ; (*$G,) ; $A.shape ; np.asarray($N)
        frozenset($E) ; $D.items() ; range($J) ; np.array($G[:1]) ; ($A > 0) * 1 ; dict.fromkeys($D, $L)
        np.broadcast_to($A, (2, len(a)))
    """,
}

ROUNDED = {
    "N": "$A.sum() ; float($A.mean()) ; np.exp($N) ; np.sin($A[0]) ; $A @ $A ; np.tanh(np.float32($N)) ; $A.std()",
    "A": """
        np.sin($A) ; np.exp(-abs($A)) ; abs($A) ** $N ; ($A / $N) ; np.cos(np.full(len(a), $N)) ; np.cumsum($A * 0.1)
        np.linspace(0, $N, len(a)) ; np.tanh(np.arange(len(a)) * $N) ; ($A ** $J) ; np.hypot($A, $N) ; (1.1 ** $A)
    """,
}
"""These alone need not give NumPy's bits."""
