"""Functions that read and set attributes, globals, cells and items are replayed, and run none of their Python."""

import dataclasses
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tests.calls import X, define, in_step, programs


class Plain:
    def __init__(self):
        self.level, self.count = np.zeros(6), 0

    def step(self, x):
        self.count += 1
        self.level = self.level * 0.5 + x * self.count
        return self.level + 1


class Annotated(Plain):
    level: np.ndarray
    count: int


@dataclasses.dataclass
class Fields:
    level: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(6))
    count: int = 0
    step = Plain.step


@dataclasses.dataclass(slots=True)
class Slots:
    level: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(6))
    count: int = 0
    step = Plain.step


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    level: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(6))
    count: int = 3

    def step(self, x):
        self.level[:] += x * self.count
        return self.level + 1


class Property(Plain):
    @property
    def level(self):
        return self._doubled / 2

    @level.setter
    def level(self, value):
        self._doubled = value * 2


class Callable(Plain):
    def __call__(self, x):
        return super().step(x * 2)

    def step(self, x):
        return self(x) - 1


def method_of(kind):
    return (owner := kind()).step, lambda: (owner.level, owner.count)


def namespace():
    state = SimpleNamespace(level=np.zeros(6), count=0)
    return lambda x: Plain.step(state, x), lambda: vars(state)


def items():
    state = {"count": 0, "levels": [np.zeros(6)]}

    def step(x):
        state["count"] += 1
        state["levels"][0] = state["levels"][0] + x * state["count"]

    return step, lambda: state


def cells():
    level, count = np.zeros(6), 0

    def step(x):
        nonlocal level, count
        count += 1
        level = level + x * count

    return step, lambda: (level, count)


def names():
    step = define("def f(x):\n global a, n\n n += 1\n a = a + x * n", a=np.zeros(6), n=0)
    return step, lambda: (step.__globals__["a"], step.__globals__["n"])


MAKERS = {kind.__name__: lambda kind=kind: method_of(kind) for kind in (Plain, Annotated, Fields, Slots, Frozen)}
MAKERS |= {kind.__name__: lambda kind=kind: method_of(kind) for kind in (Property, Callable)}
MAKERS |= {make.__name__: make for make in (namespace, items, cells, names)}


@pytest.mark.parametrize("name", MAKERS)
def test_state_is_replayed(name):
    compiled, counts = in_step(MAKERS[name], [(X + k,) for k in range(6)], state=lambda read: read())
    assert counts[2:] == [0] * 4
    assert programs(compiled)


@pytest.mark.parametrize("name", MAKERS)
def test_a_replay_runs_none_of_the_users_python(name):
    compiled, _ = in_step(MAKERS[name], [(X,)] * 3, state=lambda read: read())
    called = []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_filename))
    try:
        compiled(X)
    finally:
        sys.setprofile(None)
    assert {__file__, "<string>"}.isdisjoint(called)
