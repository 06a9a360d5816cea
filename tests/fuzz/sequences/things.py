"""The user's classes, as the random programs find them. Each kind of holder has a number `n` and an array `a`."""

import collections
import contextlib
import dataclasses
import enum
import functools

import lanewise as lw

Pair = collections.namedtuple("Pair", "n a")
Mode = enum.Enum("Mode", "ON OFF")


class Refusal(Exception):
    pass


class Plain:
    rate = 2
    __match_args__ = ("n", "a")

    def __init__(self, n, a):
        self.n, self.a = n, a

    def step(self, by=1):
        self.n += by
        return self.n

    def __call__(self, x):
        self.a += 1
        return x + self.rate

    def __add__(self, other):
        return type(self)(self.n + getattr(other, "n", other), self.a)

    __radd__ = __add__

    def __iadd__(self, other):
        self.n = self.n + getattr(other, "n", other)
        return self

    def __getitem__(self, index):
        return self.a[index]

    def __setitem__(self, index, value):
        self.a[index] = value

    def __iter__(self):
        yield self.n
        self.a[0] += 1
        yield self.rate

    def __bool__(self):
        return bool(self.n > 0)

    def __enter__(self):
        self.step()
        return self

    def __exit__(self, kind, error, traceback):
        self.a[-1] -= 1
        return kind is Refusal

    @lw.jit
    def shifted(self, by):
        return self.a + by

    @classmethod
    def like(cls, other):
        return cls(other.n, other.a.copy())

    @staticmethod
    def half(x):
        return x / 2

    @functools.cached_property
    def first(self):
        return self.n


class Child(Plain):
    def __init__(self, n, a):
        super().__init__(n, a)
        self.steps = 0

    def step(self, by=2):
        self.steps += 1
        return super().step(by) - 1

    def __radd__(self, other):
        return self


class WithProperties(Plain):
    @property
    def n(self):
        self.reads = getattr(self, "reads", 0) + 1
        return self._n

    @n.setter
    def n(self, value):
        self._n = value


class Intercepting(Plain):
    def __setattr__(self, name, value):
        object.__setattr__(self, "_" + name, value)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self, "_" + name)


def _like_plain(kind):
    """With the methods of `Plain`, but not its instances' dict."""
    for name, member in vars(Plain).items():
        if name not in vars(kind) and name not in ("__dict__", "__weakref__", "first"):
            setattr(kind, name, member)
    return kind


@_like_plain
class Slotted:
    __slots__ = ("a", "extra", "n")


@_like_plain
@dataclasses.dataclass(eq=False)
class Data:
    n: object
    a: object


@_like_plain
@dataclasses.dataclass(eq=False, frozen=True, slots=True)
class Frozen:
    n: object
    a: object


@contextlib.contextmanager
def raised_by_one(array):
    array += 1
    try:
        yield array
    finally:
        array -= 1


def counter(start, array):
    def count(by):
        nonlocal start
        start += by
        array[0] += 1
        return start

    return count


def draining(array):
    for index in range(3):
        array[index] -= 1
        yield float(array[index])
