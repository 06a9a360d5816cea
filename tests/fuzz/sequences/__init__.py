"""Sequences of calls of programs with objects, closures, containers, loops, exceptions and calls of libraries.

A seed makes one program, and sequences of its calls until it has been traced `TRACES` times. Each runs in two equal
worlds, with and without `jit`, whose whole states must agree after every call. Between calls, the arguments and the
state change. The first sequences each start with a new `jit`, and the rest share one. A program whose math need not
round as NumPy's is compared with a `jit` that has seen no call before.
"""

import collections
import contextlib
import gc
import io
import itertools
import linecache
import math
import sys
import traceback
from random import Random
from unittest import mock

import numpy as np

import lanewise as lw
from lanewise.array import dispatch, folding, memory
from lanewise.capture import iteration, recorder
from lanewise.capture.loops import replayed
from lanewise.capture.loops import unrolled as loops
from lanewise.jitted import Jitted, cache
from tests.agreement import outcome
from tests.alarms import alarm
from tests.fuzz.sequences.expressions import HELPERS
from tests.fuzz.sequences.grammar import Writer
from tests.fuzz.sequences.snapshot import snapshot
from tests.fuzz.sequences.things import Plain
from tests.fuzz.sequences.world import World
from tests.fuzz.source import noting, quietly

QUICK = 6
TRACES = 80
MOST_SEQUENCES = 400
FRESH_SEQUENCES = 2
REPEATS = 8
"""Sequences that differ only in their values, so that the later ones try the replays of the first."""
CALLS = 4
COUNTS = collections.Counter()

SMALL_LIMITS = [
    ([loops], "ALLOWANCE", [0, 30, 300]),
    ([loops], "MOST_PENDING", [1]),
    ([loops], "MOST_ROUNDS", [1, 2]),
    ([loops], "LEAST_GAIN", [-100]),
    ([replayed], "BLOCKS", [(3, 2, 1)]),
    ([iteration], "MOST_UNROLLED", [2]),
    ([recorder], "DEEPEST_CALL", [2, 8, 8]),
    ([memory, dispatch], "MOST_ORPHANED_BYTES", [0, 50]),
    ([folding], "MOST_CONSTANT_BYTES", [0]),
    ([cache], "MOST_REPLAYS", [3, 16, 64, 64]),
]
"""With these, small programs go the ways of large ones: Python takes over their loops midway, for one."""


class Counted(Jitted):
    def _trace(self, stopped, /, *args, **kwargs):
        COUNTS["traced" if stopped is None else "caught up"] += 1
        return super()._trace(stopped, *args, **kwargs)


def summary():
    calls = max(COUNTS["calls"], 1)
    replays = calls - COUNTS["traced"] - COUNTS["caught up"]
    return (
        f"{COUNTS['sequences']:,} sequences of {calls:,} calls: {replays / calls:.0%} replayed, "
        f"{COUNTS['traced']:,} traced, {COUNTS['caught up']:,} caught up, {COUNTS['raised'] / calls:.0%} raised; "
        f"{COUNTS['endless']} programs did not end, and {COUNTS['undefined']} sequences cast a float out of range"
    )


@contextlib.contextmanager
def collecting(threshold):
    """The garbage collector runs after so many allocations, or at 0 never."""
    before = gc.get_threshold()
    gc.set_threshold(threshold, 10, 1 << 30)
    try:
        yield
    finally:
        gc.set_threshold(*before)


class Endless(BaseException):
    """The grammar allows a loop that feeds itself."""


@contextlib.contextmanager
def limited(seconds):
    """Of processor time. A program may swallow the exception."""
    alarms = []

    def interrupt():
        # Anywhere else, the exception could come while the block is left, and the alarm would stay on.
        if any(frame.f_code is run.__code__ for frame, _ in traceback.walk_stack(sys._getframe())):
            alarms.append(Endless())
            raise alarms[-1]

    with alarm(interrupt, seconds, 0.01), collecting(0):
        yield
    if alarms:
        raise alarms[0]


def run(world, seed, function, thresholds=(0,) * CALLS):
    """For each call of a sequence, its exception and the state after it."""
    world.reset(seed // REPEATS, seed)
    for threshold in thresholds:
        with contextlib.redirect_stdout(world.output):
            with collecting(threshold):
                result, error = outcome(function, *world.arguments.values())
            as_returned = snapshot({"result": result})
            world.results += [(result, error), world.use(result)]
        yield error, as_returned | snapshot(world.roots())
        world.change()


def compiled(text, has_source=True):
    """With no source, `jit` reads the bytecode."""
    text = f"{HELPERS}\n{text}"
    linecache.cache["<sequence>"] = (len(text), None, text.splitlines(keepends=True) * has_source, "<sequence>")
    return compile(text, "<sequence>", "exec")


def compare(text, seed, is_rounded=False, sequences=MOST_SEQUENCES, seconds=math.inf):
    """Raises `Endless` if a sequence takes more than `seconds` as the reference runs it."""
    random, code = Random(seed), compiled(text, seed % 8 != 3)
    ours, theirs = World(code, lw.jit), World(code, lw.jit if is_rounded else with_out)
    plain = theirs.namespace["function"]
    reference = (lambda *args: lw.jit(plain)(*args)) if is_rounded else plain
    with contextlib.ExitStack() as patches:
        for modules, name, values in SMALL_LIMITS:
            value = random.choice([*values, getattr(modules[0], name)])
            for module in modules:
                patches.enter_context(mock.patch.object(module, name, value))
        Plain.shifted._replays = ()  # a trace can catch up only with a replay that was made under the same limits
        last_trace = lw.stats().traces + TRACES
        for sequence in itertools.takewhile(lambda _: lw.stats().traces < last_trace, range(sequences)):
            if sequence < FRESH_SEQUENCES:
                jitted = Counted(ours.namespace["function"])
            with limited(seconds):
                expected = list(run(theirs, seed * MOST_SEQUENCES + sequence, reference))
            COUNTS.update(sequences=1, calls=CALLS, raised=sum(error is not None for error, _ in expected))
            thresholds = [random.choice([0, 700, random.randint(5, 200)]) for _ in range(CALLS)]
            for call, (error, got) in enumerate(run(ours, seed * MOST_SEQUENCES + sequence, jitted, thresholds)):
                if got != (wanted := expected[call][1]):
                    if casts_out_of_range(run(theirs, seed * MOST_SEQUENCES + sequence, plain), call + 1):
                        COUNTS["undefined"] += 1
                        break
                    names = [name for name in wanted if got.get(name) != wanted[name]]
                    lines = [f"{name}:\n  got    {got.get(name)}\n  wanted {wanted[name]}" for name in names[:2]]
                    raise AssertionError("\n".join([f"sequence {sequence}, call {call}", *lines])) from error


def casts_out_of_range(calls, count):
    """Whether NumPy makes an integer of a float that does not fit, with a result that depends on the CPU."""
    with np.errstate(invalid="log", call=(log := io.StringIO())):
        list(itertools.islice(calls, count))
    return "invalid value encountered in cast" in log.getvalue()


def with_out(function):
    """What `jit` adds to a function, with no `jit`."""
    return lw.jit(function)._subject.call_plainly


def generate(seed):
    """A program that seldom raises, since a call that does is never replayed."""
    is_rounded = seed % 32 == 7
    writer = Writer(Random(seed), is_rounded)
    while True:
        world = World(compiled(text := writer.program()), with_out)
        with contextlib.suppress(Endless), limited(0.5):
            errors = [
                error for trial in range(2) for error, _ in run(world, trial * REPEATS, world.namespace["function"])
            ]
            if errors.count(None) > CALLS or writer.random.random() < 0.15:
                return text, is_rounded


def check(seed):
    with quietly(), collecting(20_000):
        text, is_rounded = generate(seed)
        try:
            with noting(text):
                compare(text, seed, is_rounded, seconds=2 if is_rounded else 0.5)
        except Endless:
            COUNTS["endless"] += 1
    if seed % 16 == 15:
        gc.collect()
