"""All that a program can reach. Two worlds of one seed are equal, and change alike between calls."""

import collections
import contextlib
import copy
import dataclasses
import functools
import io
import itertools
import math
import operator
from random import Random
from types import FunctionType, SimpleNamespace

import numpy as np

from tests.fuzz.sequences import things
from tests.fuzz.sequences.library import library

USUAL = [0.5, 1.5, -0.25, 2.0, 3.0, -1.0, 0.1]
UNUSUAL = [0, 1, 2, -1, 300, True, False, 0.0, -0.0, math.nan, math.inf, 2**70, -(2**63), 1e300]
UNUSUAL += [np.float64(0.5), np.float64(-2), np.float32(1.5), np.int64(2), np.int64(-1), np.uint8(200), np.True_]
_ALIKE = {type(number): [each for each in UNUSUAL if type(each) is type(number)] for number in UNUSUAL}
HOLDERS = [things.Plain, things.Child, things.WithProperties, things.Intercepting, things.Slotted, things.Data]

_MODULES = (collections, contextlib, copy, dataclasses, functools, itertools, math, operator)
_COMMON = {name: value for name, value in vars(things).items() if not name.startswith("_")}
_COMMON |= {module.__name__: module for module in _MODULES}
_COMMON |= {"np": np, "library": library, "SimpleNamespace": SimpleNamespace, "__name__": "__main__"}


def affine(x, y):
    return x + y


class World:
    """One serves many sequences, so that a jitted function can outlive its state."""

    def __init__(self, code, jit):
        self.namespace = _COMMON | {"Kind": type("Kind", (things.Plain,), {}), "jitted": jit(affine)}
        self.namespace["LONG"] = [0.5, *range(70)]
        exec(code, self.namespace)
        self._fixed = set(self.namespace)
        self._rng, self._dice, self.plot, self.random = np.random.default_rng(0), Random(), Random(), Random()
        self._start = self._rng.bit_generator.state

    def reset(self, plot, seed):
        """The plot chooses types, layouts, what is shared and what changes when. The seed chooses the values."""
        self.plot.seed(f"plot {plot}")
        (random := self.random).seed(seed)
        self.output, self.results = io.StringIO(), []
        self.length, self.is_calm = 3, self.plot.random() < 0.7
        self.buffers = [np.array(self.values(12)) for _ in range(4)]
        self._rng.bit_generator.state = self._start
        self._rng.bit_generator.advance(random.getrandbits(30))
        self._dice.seed(random.getrandbits(30))
        self.namespace["Kind"].rate, self.namespace["Kind"].half = 2, vars(things.Plain)["half"]
        self.namespace["pushed"].__defaults__ = ([],)
        self.namespace["scaled"].__defaults__ = (2,)
        self.namespace.update(
            GAIN=2.0, COUNT=0, FLAG=False, MODE=things.Mode.ON, LOG=[1.0], KEPT=[], SEEN={"p"}, STREAM=iter(range(9)),
            QUEUE=collections.deque([1], 3), TALLY=collections.defaultdict(int), rng=self._rng, dice=self._dice,
        )  # fmt: skip
        self.arguments = dict.fromkeys(["a", "b", "k", "m", "s", "o", "p", "items", "table", "f"])
        self.arguments.update(k=self.number(), m=1, s="p", items=[self.number(), 2], table={"p": self.number()})
        self.namespace["GRID"], self.namespace["LONG"][0] = [self.namespace["LOG"], [1, 2]], random.choice(USUAL)
        self.namespace["COIN"] = iter(random.choices([False, True], k=8))
        self.lay_out()

    def lay_out(self):
        self.arguments.update(a=self.array(0), b=self.array(1), o=self.holder(), p=self.holder())
        self.arguments.update(f=things.counter(0, self.array()))
        self.namespace.update(TABLE=self.array(2), STATE=things.Plain(1, self.array(3)))
        self.namespace.update(ARRAYS=[self.array() for _ in range(3)])

    def values(self, count):
        return self.random.choices([-3.0, -1.0, 0.0, 1.0, 2.0, 4.0], k=count)

    def number(self):
        is_usual = self.is_calm or self.plot.random() < 0.4
        return self.random.choice(USUAL if is_usual else _ALIKE[type(self.plot.choice(UNUSUAL))])

    def array(self, buffer=None):
        if self.is_calm or self.plot.random() < 0.6:
            return np.array(self.values(self.length)) if buffer is None else self.buffers[buffer][: self.length]
        step = self.plot.choice([1, 1, 1, 1, -1, 2])
        if step == 2:  # NumPy copies wrongly between overlapping unlike steps
            return np.array(self.values(2 * self.length))[::2]
        return self.plot.choice(self.buffers)[self.plot.choice([0, 0, 1]) :][::step][: self.length]

    def holder(self):
        kinds = [things.Plain, self.namespace["Kind"]] if self.is_calm else [*HOLDERS * 2, things.Frozen]
        return self.plot.choice(kinds)(self.number(), self.array())

    def roots(self):
        variables = {name: value for name, value in self.namespace.items() if name not in self._fixed}
        return {**variables, **self.arguments, "Kind.rate": self.namespace["Kind"].rate, "buffers": self.buffers} | {
            "output": self.output.getvalue(),
            "results": self.results,
            "defaults": self.namespace["pushed"].__defaults__,
        }

    def use(self, value):
        """As a caller may use a result: it must be no part of a later one."""
        if type(value) is tuple:
            return [self.use(item) for item in value]
        with contextlib.suppress(Exception):
            if type(value) is np.ndarray:
                value += 1
            elif type(value) is list:
                value.append(9)
            elif type(value) is dict:
                value["q"] = 9
            elif isinstance(value, FunctionType | functools.partial):
                return value(1)
            elif hasattr(value, "__next__"):
                return list(itertools.islice(value, 2))
        return None

    def change(self):
        plot, arguments, namespace = self.plot, self.arguments, self.namespace
        for buffer in self.buffers:
            buffer[:4] = self.values(4)
        del (
            namespace["KEPT"][:-3],
            namespace["LOG"][4:],
            namespace["GRID"][3:],
            arguments["items"][4:],
            self.results[:-2],
        )
        arguments["k"] = self.number() if plot.random() < 0.6 else arguments["k"]
        arrays = [arguments["a"], arguments["b"], namespace["TABLE"], arguments["o"].a]
        match plot.randrange(40 if self.is_calm else 20):
            case 0 | 1:
                arguments[plot.choice("ab")] = plot.choice([*arrays, self.array()])
            case 2:
                namespace["TABLE"] = plot.choice([*arrays, self.array()])
            case 3:
                arguments[plot.choice("op")] = plot.choice([self.holder(), arguments["o"], namespace["STATE"]])
            case 4 | 5:
                arguments["m"] = self.number()
            case 6:
                namespace["GAIN"] = self.number()
            case 7:
                arguments["s"] = plot.choice(["p", "q", "", "pq"])
            case 8:
                namespace["FLAG"], namespace["MODE"] = plot.random() < 0.5, plot.choice(list(things.Mode))
            case 9:
                arguments["items"] = plot.choice([namespace["LOG"], [self.number()], [1, 2.5, self.number()]])
            case 10:
                arguments["table"][plot.choice("pq")] = self.number()
            case 11:
                namespace["Kind"].rate = self.number()
            case 12:
                arguments["f"] = plot.choice([math.fabs, namespace["scaled"], arguments["o"].step, arguments["p"]])
            case 13:
                namespace["scaled"].__defaults__ = (self.number(),)
            case 14:
                with contextlib.suppress(dataclasses.FrozenInstanceError):
                    namespace["STATE"].n = self.number()
            case 16 if plot.random() < 0.3:
                arguments["b"] = self.array().astype(plot.choice(["f4", "i8", "f8"]))
                arguments["b"].flags.writeable = plot.random() < 0.7
            case 15 if not self.is_calm:
                self.length = 7 - self.length
                self.lay_out()
