"""Records a workload, for the engines that take a graph or source text."""

import math
from functools import partial

import numpy as np

from benchmarks.race.engines.namespaces import COMMON, NUMPY, namespace

FUSED = ("sigmoid", "gelu", "softmax", "layer_norm")
"""What some engines have one operator for."""


class Node:
    """One operation, with the value that NumPy gives it."""

    def __init__(self, tape, op, args, sample, **options):
        self.tape, self.op, self.args, self.options = tape, op, args, options
        self.sample = np.asarray(sample)
        self.name = self.source = f"v{len(tape)}"
        tape.append(self)

    def __neg__(self):
        return _record("negative", self)

    def __getitem__(self, index):
        """A range of a matrix's columns."""
        return Node(self.tape, "columns", [self], self.sample[index], start=index[1].start, stop=index[1].stop)


def _constant(like, number):
    node = Node(like.tape, "constant", [], like.sample.dtype.type(number))
    node.source = repr(number)
    return node


def _record(op, *args, **options):
    first = next(arg for arg in args if isinstance(arg, Node))
    reference = getattr(NUMPY, op, None) or getattr(np, op)
    if op in ("astype", "transpose"):
        return Node(first.tape, op, [first], reference(first.sample, args[1]), to=args[1])
    nodes = [arg if isinstance(arg, Node) else _constant(first, arg) for arg in args]
    return Node(first.tape, op, nodes, reference(*(node.sample for node in nodes), **options), **options)


for method, op in (("add", "add"), ("sub", "subtract"), ("mul", "multiply"), ("truediv", "divide")):
    setattr(Node, f"__{method}__", lambda a, b, op=op: _record(op, a, b))
    setattr(Node, f"__r{method}__", lambda a, b, op=op: _record(op, b, a))


def trace(function, inputs, fused=(), composed=()):
    """The nodes, inputs first, and the results. `composed` has functions to spell out the operators of their names."""
    xp = namespace(None, **{name: partial(_record, name) for name in (*COMMON, "erf", "transpose", *fused)})
    vars(xp).update({rule.__name__: partial(rule, xp) for rule in composed})
    tape = []
    result = function(xp, *(Node(tape, "input", [], x) for x in inputs))
    return tape, result if isinstance(result, tuple) else (result,)


def log10(xp, x):
    return xp.log(x) * (1 / math.log(10))


def clip(xp, x, low, high):
    return xp.minimum(xp.maximum(x, low), high)
