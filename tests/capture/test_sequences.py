"""Small programs in the worlds of the fuzzer of sequences, which has the names that they use."""

from types import SimpleNamespace

import numpy as np
import pytest
from ml_dtypes import bfloat16

import lanewise as lw
from tests.agreement import assert_same
from tests.fuzz import sequences
from tests.fuzz.sequences.grammar import function_of
from tests.fuzz.sequences.statements import LATE_GUARD
from tests.fuzz.source import quietly

PROGRAMS = """
# A list reaches other code during a loop over it
for x in own:
    library.keep(KEPT, own)

# A list grows during a loop over it in reverse
own += [5, 6]
for x in reversed(own):
    library.keep(KEPT, own).append(x)

# An iterator that has run out stays so
stream = iter(own)
list(stream)
own.append(1)
KEPT.append(list(library.keep(KEPT, stream)))

# A dict grows during a loop over it
for key in named:
    named['z'] = 1

# A set that is rebuilt has another order
marks = {8, 0, 16, 3, 24, 32, 40}
marks -= {8, 0}
for x in marks:
    COUNT += len(library.keep(KEPT, marks)) * x

# chain and pairwise see later changes
for x in itertools.chain(own, own):
    own += [k] * (len(own) < 4)
for x, n in itertools.pairwise(own):
    own[-1] += x
    LOG.append(n)

# What itertools makes keeps its type
KEPT.append((itertools.product(own, repeat=2), itertools.chain(own, a), itertools.zip_longest(own, items)))

# A view of a dict has a truth, and a generator can be unpacked
KEPT.append((not {}.keys(), marks.isdisjoint(y for y in s), (lambda z: [*z])(y for y in own)))

# A generator with two loops is drawn from twice
LOG.append(first_two(z for y in grid[::-1] for z in y))

# An iterator and a key take turns
LOG.append(min(map(f, (1, 2)), key=f))

# Changing strings are keywords
LOG.append(total(**{f"p{k}": 1}))

# A function with no cells has no closure, and a bound method stays bound
g = STATE.step
STATE.step = abs
KEPT.append((g, lambda: 1))

# A function that is made in a long loop keeps its name
for x in range(9):
    g = lambda: 1
KEPT.append(g)

# An exception follows from another
try:
    table['z']
except KeyError:
    try:
        table['y']
    except KeyError as error:
        KEPT.append(error)

# An exception has a cause
try:
    raise Refusal(1) from Refusal(2)
except Refusal as error:
    KEPT.append(error)

# A missing key is a real value
for key in (o, a[0]):
    try:
        {}[key]
    except KeyError as error:
        KEPT.append(error.args)

# A list holds itself
own.append(own)
print(own, own == own)
STATE.extra = copy.deepcopy(own), own

# NumPy decides what adding an array to a list does
own += a
KEPT.append((own, grid))

# Python's functions give back the items themselves
grid = [[k], [m]]
max(grid).append(1)
sorted(grid)[0].append(2)
operator.concat(grid, GRID)[-1].append(3)
operator.iconcat(items, [1])
KEPT.append(grid)

# A long list is no array to Python's functions
KEPT.append((sum(LONG), copy.copy(LONG), math.prod(LONG), np.array(LONG, object)))

# An array of objects holds the list itself
c = np.empty(2, object)
c[0], c[1] = own, items
c[0].append(1), c[1].append(2)
KEPT.append(own)

# An object is given another class
p = STATE
p.__class__, p.steps = Child, 0
LOG.append(p.step())

# A global is made through the dict of globals
names = globals()
n = abs(-1)
names.setdefault('abs', float)
LOG.append(abs(-1))
names.pop('abs')

# eval finds the variables in a long loop and in a generator
for x in range(9):
    LOG[0] = eval('k') + sum(eval('y') for y in range(2))

# Work on constants heeds np.errstate, and only where it holds
c = np.ones(2) / 0
for divide in (lambda: np.ones(2) / 0, lambda: np.float64(1) / 0):
    try:
        with np.errstate(divide='raise'):
            if a[0] > 0:
                LOG.append(2)
            divide()
    except FloatingPointError:
        LOG.append(3)

# A nested function keeps its annotations
for kind in (int, float):
    def g(y: kind, /, *z: 'text', w: list[np.ndarray] | None = k, **v: kind) -> dict[str, kind]:
        return y
    own.append(g)
KEPT.append([str(library.keep(KEPT, each).__annotations__) for each in own[1:]])

# A set keeps its order when it leaves
marks = {8, 0, 16, 3, 24, 32, 40, m}
marks -= {8, 0}
marks.update([64, 72], {128: 1})
marks.discard(24)
KEPT.append((marks, marks.copy(), marks | {7}, set(own), {*SEEN, 5}, {y * 8 for y in range(7)}, {33, 1, 17, 9, 25}))
marks.add(48)
LOG.append(str({16, 8, 0, 24, 32} - {8}))

# A function is still a key when it has left
g = lambda y: y
named, marks = {g: 1, (g, 2): 3}, {g}
h = library.keep(KEPT, g)
LOG.append((named[g], named[h], named[h, 2], g in marks, h in marks, len({**named, h: 5})))

# A method equals itself
LOG.append((o.step in [o.step], {o.step: 1}.get(o.step), [p.step, o.step].index(o.step)))

# A list leaves in the middle of an unpacking
box = type('Box', (), {'v': property(None, lambda self, value: library.keep(KEPT, value).append(7))})()
box.v, (n, x) = own, own
for box.v, (n, *rest) in [(grid[1], grid[1])]:
    LOG.append(rest)
with contextlib.nullcontext(([1], [2])) as (box.v, (n,)), contextlib.nullcontext(n) as x:
    LOG.append(x)
own = [1]
box.v = (n, x) = own
LOG.append((n, x))

# A list leaves in the middle of a tuple
pair = (own, library.keep(KEPT, own).append(k))
(n, x), _ = pair
own = [1]
LOG.append((x, (own, library.keep(KEPT, own).append(2)) == ([1, 2], None)))

# A list leaves in the middle of a match
match own:
    case [_] if library.keep(KEPT, own).append(k):
        pass
    case [_, n]:
        LOG.append(n)

# A list leaves in the middle of its sort
own += [3, 1]
own.sort(key=lambda y: len(library.keep(KEPT, own)) - y)
own = [3, 1]
try:
    own.sort(key=lambda y: library.keep(KEPT, own).append(1) or y)
except ValueError:
    LOG.append(own)

# A container leaves while it is filled
own.extend(len(library.keep(KEPT, own)) + y for y in range(3))
named.update((y, len(library.keep(KEPT, named))) for y in 'xy')
marks.update(len(library.keep(KEPT, marks)) for y in 'xy')
grid[1][:1] = map(lambda y: len(library.keep(KEPT, grid[1])), range(2))

# A pattern reads any attribute
for subject in (lambda y: y, o, a, k, math, {'p': 1, 'q': k}, table, Pair(1, a), 'pq', QUEUE, items):
    match [subject]:
        case [object(__name__=name)]:
            KEPT.append(name)
        case [object(_kind=x) | object(_name=x) | object(_layout=x)]:
            KEPT.append(x)
        case [np.ndarray(shape=(x,), ndim=1)] | [float(x)] | [Plain(x, _)]:
            KEPT.append(x)
        case [{'p': x, **rest}]:
            KEPT.append((x, rest))
        case [[x, *_, last]] | [[x, *last]]:
            KEPT.append((x, last))
        case [str(x) as y]:
            KEPT.append((x, y))

# An iterator is its own iterator
z = zip(items, own)
for each in (STREAM, stream, z, (y for y in own), draining(a), library.keep(KEPT, z)):
    LOG.append((iter(each) is each, iter(each) is iter(each), iter(items) is items))
"""
CASES = dict(program.split("\n", 1) for program in PROGRAMS.split("\n# ")[1:])


@pytest.mark.parametrize("name", CASES)
def test_the_program_does_what_it_does_without_jit(name):
    text = function_of(CASES[name], LATE_GUARD)
    with quietly():
        for seed in range(4):  # each has other limits
            sequences.compare(text, seed, sequences=2)


def test_a_changing_number_meets_bfloat16():
    x = np.arange(4).astype(bfloat16)
    jitted = lw.jit(lambda x, limit: np.fmin(x, limit))
    for limit in (0.5, 1.5, 2.5):
        assert_same(jitted(x, limit), np.fmin(x, limit))


@pytest.mark.parametrize(
    "function", [lambda x: np.putmask(x, x > 0, np.nan), lambda x: x.min(initial=np.float64(np.nan))]
)
@pytest.mark.filterwarnings("error:invalid value encountered in cast:RuntimeWarning")
def test_nan_is_no_integer(function):
    with pytest.raises(ValueError, match="NaN"):
        lw.jit(function)(np.arange(3))


@pytest.mark.parametrize(
    "function",
    [
        lambda p: (1, p.a) == (1, p.b),
        lambda p: [p.a] != [p.b],
        lambda p: p.a in [0.0, p.b],
        lambda p: [p.a].count(p.b),
        lambda p: p.a == p.b,
    ],
)
def test_in_a_container_a_nan_equals_the_very_same_object(function):
    compiled, nan = lw.jit(function), float("nan")
    for a, b in [(nan, nan), (nan, float("nan")), (1.0, 1.0), (2.0, nan), (nan, nan), (nan, float("nan"))]:
        pair = SimpleNamespace(a=a, b=b)
        assert compiled(pair) == function(pair)
