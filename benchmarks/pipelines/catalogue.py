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
    opset: int
    tolerance: float
    """For floats, relative to the largest of an output. Integers must be equal."""
    peer_error: float = 0
    """How far ONNX Runtime may be from us, if it is less accurate. The tolerance then holds for PyTorch in float64."""

    def arrays(self, sizes, seed=0):
        rng = np.random.default_rng(seed)
        return {name: fill(rng, tuple(sizes.get(n, n) for n in shape)) for name, (shape, fill) in self.inputs.items()}


PIPELINES: dict[str, Pipeline] = {}


def from_torch(inputs, sizes, peer_error=0, tolerance=1e-5, opset=18, exporters=("torchscript", "dynamo")):
    """Decorates `f(torch, *tensors)`, which returns a tensor or a tuple of them."""
    return _registering(exporters, inputs, sizes, opset, tolerance, peer_error)


def from_sklearn(inputs, sizes, tolerance=1e-5, opset=18):
    """Decorates `f(rows)`, which returns an estimator that is fitted to them."""
    return _registering(("skl2onnx",), inputs, sizes, opset, tolerance)


def _registering(*fields):
    def register(function):
        PIPELINES[function.__name__] = Pipeline(function, *fields)
        return function

    return register
