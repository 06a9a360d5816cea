"""Puts a NumPy function in a graph, and compares its runs and its exported object with NumPy."""

import dataclasses
import warnings

import numpy as np
import pytest

import lanewise as lw
from lanewise.graph.search import names_in
from tests.graph.exported import OK, Exported


def parts(result):
    if dataclasses.is_dataclass(result):
        result = vars(result)
    if not isinstance(result, tuple | list | dict):
        return [result]
    return [part for item in (result.values() if isinstance(result, dict) else result) for part in parts(item)]


def compiled(function, *inputs):
    g = lw.Graph()
    results = lw.jit(function)(*(g.input(f"x{k}", *declared) for k, declared in enumerate(inputs)))
    for position, value in enumerate(parts(results)):
        g.output(f"y{position}", value)
    return g.compile()


def sample(shape, dtype):
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        return random.uniform(-1, 1, shape).astype(dtype)
    return random.integers(0, 10 if np.dtype(dtype).itemsize > 2 else np.iinfo(dtype).max, shape).astype(dtype)


def compared(function, inputs, sizes, folder):
    """Where NumPy raises, so does the graph. The first sizes must fit."""
    runtime = compiled(function, *inputs)
    exported, names = Exported(runtime, folder), names_in([declared.shape for declared in runtime.inputs.values()])
    for numbers in sizes:
        named = dict(zip(names, numbers, strict=True))
        arrays = {f"x{k}": sample([named.get(n, n) for n in shape], dtype) for k, (shape, dtype) in enumerate(inputs)}
        status, outputs = exported.run(arrays)
        try:
            with warnings.catch_warnings(action="ignore"):
                wanted = [*map(np.asarray, parts(function(*(array.copy() for array in arrays.values()))))]
        except (ValueError, IndexError, ArithmeticError, AssertionError):
            assert numbers != sizes[0] and status != OK, named
            with pytest.raises((ValueError, IndexError, ArithmeticError, AssertionError)):
                runtime.run(arrays)
            continue
        got = runtime.run(arrays).values()
        assert status == OK, named
        for in_numpy, in_python, in_c in zip(wanted, got, outputs, strict=True):
            close = {"rtol": 1e-5, "atol": 1e-5} if in_numpy.dtype.kind == "f" else {"rtol": 0}
            np.testing.assert_allclose(in_python, in_numpy, **close, err_msg=str(named), strict=True)
            assert (in_c.tobytes(), in_c.squeeze().shape) == (in_python.tobytes(), in_python.squeeze().shape), named
    return runtime
