"""A class that is made anew in each call costs no trace."""

import collections
import dataclasses
import enum

import numpy as np
import pytest

import lanewise as lw
from tests.calls import X, agrees, traces


def named(low, high):
    return collections.namedtuple("Parts", "low high")(low, high)


def defined(low, high):
    class Parts:
        def __init__(self):
            self.low, self.high = low, high

        def __radd__(self, other):
            return other + self.low

        def __bool__(self):
            return False

        def __call__(self):
            return self.high

    return Parts()


def typed(low, high):
    return type("Parts", (), {"low": low, "high": high})()


def generated(low, high):
    return dataclasses.make_dataclass("Parts", ["low", "high"])(low, high)


@pytest.mark.parametrize("make", [named, defined, typed, generated])
def test_the_work_around_a_helper_that_makes_a_class_is_fused_and_replayed(make):
    def function(x):
        parts, other = make(x - 1, x + 1), make(x, x)
        kind = type(parts)
        answers = bool(parts), callable(parts), isinstance(parts, kind), isinstance(parts, tuple), kind is type(other)
        return parts.low * parts.high + 1, kind.__name__, parts is other, parts is not None, answers

    agrees(function)


def test_such_an_object_keeps_its_operators_and_patterns():
    def function(x):
        low, high = parts = named(x, x * 2)
        match parts:
            case [first, _]:
                return 1 + defined(first, high), parts + (1,), low + high, parts._replace(low=1)[0]  # noqa: RUF005

    agrees(function)


def test_each_call_gives_a_class_of_its_own():
    @lw.jit
    def split(x):
        return named(x - 1, x + 1), enum.Enum("Side", "low high").high

    before = lw.stats().traces
    results = [split(np.ones(3)) for _ in range(5)]
    assert lw.stats().traces == before + 1
    assert len({type(each) for result in results for each in result}) == 10
    assert results[-1][0].high.tolist() == [2, 2, 2] and results[-1][1].value == 2


def test_older_local_classes_keep_their_meaning_afterwards():
    class Doubling:
        def __get__(self, holder, kind):
            return 2

    class Refusal(Exception):
        pass

    class Box:
        factor = Doubling()

        def __enter__(self):
            return 3

        def __exit__(self, *_):
            return False

    def function(x, box):
        parts = named(x, x)
        try:
            with Box() as offset:
                raise Refusal
        except Refusal:
            match Box():
                case Box(factor=factor):
                    return parts.low * box.factor + offset + factor

    assert traces(agrees(function, lambda: (X, Box())), X, Box()) == 0
