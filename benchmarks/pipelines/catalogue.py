"""The list of pipelines. A definition imports no framework, so files that are already written need none."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


def normal(rng, shape):
    return rng.standard_normal(shape, dtype=np.float32)


def uniform(rng, shape):
    return rng.random(shape, dtype=np.float32)


def integers(limit, dtype=np.int64):
    return lambda rng, shape: rng.integers(0, limit, shape, dtype=dtype)


class Input(NamedTuple):
    shape: tuple[int | str, ...]
    """A name is a dynamic size."""
    fill: Callable[[np.random.Generator, tuple[int, ...]], np.ndarray] = normal


class Pipeline(NamedTuple):
    function: Callable
    exporters: tuple[str, ...]
    inputs: dict[str, Input]
    sizes: tuple[dict[str, int], dict[str, int]]
    """It is exported at the first, where no size may be 1, compared at both, and timed at the second."""
    tolerance: float
    """For floats, relative to the largest of an output. For integers, a number of steps if it is 1 or more."""
    opset: int

    def arrays(self, sizes):
        rng = np.random.default_rng(0)
        return {name: fill(rng, tuple(sizes.get(n, n) for n in shape)) for name, (shape, fill) in self.inputs.items()}


PIPELINES: dict[str, Pipeline] = {}


def from_torch(inputs, sizes, tolerance=1e-5, opset=18, exporters=("torchscript", "dynamo")):
    """Decorates `f(torch, *tensors)`, which returns a tensor or a tuple of them."""
    return _registering(exporters, inputs, sizes, tolerance, opset)


def from_sklearn(inputs, sizes, tolerance=1e-5, opset=18):
    """Decorates `f(rows)`, which returns an estimator that is fitted to them."""
    return _registering(("skl2onnx",), inputs, sizes, tolerance, opset)


def _registering(*fields):
    def register(function):
        PIPELINES[function.__name__] = Pipeline(function, *fields)
        return function

    return register
