"""What the generators for pandas and xarray share: random statements, and calls whose labels and options change."""

import collections
import math
import re
import textwrap
from random import Random

import numpy as np

import lanewise as lw
from tests.agreement import outcome, public_kind
from tests.fuzz.source import define, noting, quietly
from tests.labelled import assert_identical

DTYPES = ["f8"] * 6 + ["f4", "f4", "i8", "i8", "i4", "u1", "?"]
_NUMBERS = "0 1 2 3 -1 300 0.5 -1.25 0.1 2.0 np.nan np.inf np.float32(1.5) np.float64(0.1) np.int64(2) True k r".split()  # noqa: SIM905
_CALLS = 8

seen = collections.Counter()


def values(random, shape, dtype):
    """Quarters, so that their sums are exact in any order."""
    numbers = np.random.default_rng(random.getrandbits(32)).integers(random.choice([-8, 0, 1]), 9, shape)
    if np.dtype(dtype).kind != "f":
        return np.asarray(numbers % 2 if dtype == "?" else numbers).astype(dtype)
    array = np.asarray(numbers / 4, dtype)
    for _ in range(random.choice([0, 1, 2])):
        array.flat[random.randrange(array.size)] = random.choice([math.nan] * 4 + [math.inf, -0.0])
    return array


def _filled(random, template, variables, choices):
    def fill(match):
        if (key := match[1]) == "n":
            return f"({random.choice(_NUMBERS)})"
        if key == "o":
            return _filled(random, random.choice(["<n>", "<t>", "<t>"]), variables, choices)
        if isinstance(choices[key], list):
            return _filled(random, random.choice(choices[key]), variables, choices)
        names = [name for name, value in variables.items() if choices[key](value)]
        return random.choices(names, range(1, len(names) + 1))[0] if names else "missing"

    return re.sub(r"<(\w+)>", fill, template)


def _program(random, arguments, namespace, statements, endings, choices):
    """The statements give exact results, which later ones use. Those of the endings may be rounded.

    Semicolons and lines part the templates. One that begins with `!` is no expression.
    """
    variables, lines, results = dict(arguments), [], []
    for templates, count in ((statements, random.randint(2, 7)), (endings, 2)):
        for _ in range(count):
            for _ in range(8):
                line = _filled(random, random.choice(re.split(r"\s*[;\n]\s*", templates.strip())), variables, choices)
                name = f"v{len(lines)}"
                line = line[1:] if line[0] == "!" else f"{name} = {line}"
                if outcome(exec, line, {**namespace, **variables}, made := {})[1] is None:
                    variables |= made if templates is statements else {}
                    results += [name] * (name in made and (templates is endings or random.random() < 0.5))
                    lines.append(line)
                    break
    body = textwrap.indent("\n".join([*lines, f"return [{', '.join(results)}]"]), "    ")
    return f"def function({', '.join(arguments)}):\n{body}\n"


def compare(seed, make, options, namespace, statements, endings, choices):
    """`make(form, content)` gives the arguments from two random sources, and `options(random)` a context."""

    def arguments(call):
        form, content = Random(f"{seed} {call == _CALLS - 1}"), Random(f"{seed} {call}")
        return make(form, content) | {"k": content.choice([2, 2, 2, 3, 1, 0, -1]), "r": content.choice([0.5, 1.5, 0.0])}

    namespace = {"np": np, **namespace}
    with quietly():
        text = _program(Random(seed), arguments(0), namespace, statements, endings, choices)
        function = define(text, namespace)
        jitted = lw.jit(function)
        for call in range(_CALLS):
            ours, theirs, before = arguments(call), arguments(call), lw.stats().traces
            with noting(f"# call {call}", text), options(Random(f"{seed} {call} options")):
                (got, raised), (wanted, expected) = outcome(jitted, *ours.values()), outcome(function, *theirs.values())
                if expected is None and raised is not None:
                    raise raised
                assert expected is None or isinstance(raised, public_kind(expected)), f"{raised!r}, not {expected!r}"
                assert_identical([got, ours], [wanted, theirs], 512)
            seen.update(calls=1, replays=lw.stats().traces == before)


def summary():
    return f"{seen['calls']} calls on tables, of which {seen['replays']} were replayed"
