"""Engines that take the formula of one element. They sit out a workload that reduces or transposes."""

import math
from functools import partial

import numpy as np

from benchmarks.race.engines.tape import clip, trace

_INFIX = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_LOOP = """
def loop(out, {arrays}):
    for i in prange(out.size):
        out[i] = element({elements})
    return out
"""


def _expression(function, inputs):
    """The text, and the values of the names in it."""
    tape, (result,) = trace(function, inputs, composed=[clip])
    texts = {}
    for node in tape:
        args = [texts[arg] for arg in node.args]
        if node.options:
            raise NotImplementedError(node.op)
        if node.op in _INFIX:
            texts[node] = f"({_INFIX[node.op].join(args)})"
        elif node.op == "negative":
            texts[node] = f"(-{args[0]})"
        else:
            texts[node] = f"{node.op}({','.join(args)})" if args else node.name
    return texts[result], {node.name: node.sample for node in tape if not node.args}


def numexpr(function, inputs, threads):
    import numexpr

    numexpr.set_num_threads(threads)
    return partial(numexpr.evaluate, *_expression(function, inputs))


def numba(function, inputs, threads):
    import numba

    source, values = _expression(function, inputs)
    names = list(values)[: len(inputs)]
    scope = {**vars(np), "erf": math.erf, **{name: value[()] for name, value in values.items() if not value.ndim}}
    scalar, shape = eval(f"lambda {','.join(names)}: {source}", scope), np.broadcast_shapes(*(x.shape for x in inputs))
    if any(x.shape != shape for x in inputs):
        kind = numba.from_dtype(inputs[0].dtype)
        return partial(numba.vectorize([kind(*[kind] * len(inputs))])(scalar), *inputs)
    scope = {"prange": numba.prange, "element": numba.njit(scalar, error_model="numpy")}
    exec(_LOOP.format(arrays=",".join(names), elements=",".join(f"{name}[i]" for name in names)), scope)
    loop, flat = numba.njit(scope["loop"], parallel=threads > 1), [x.ravel() for x in inputs]
    return lambda: loop(np.empty_like(flat[0]), *flat).reshape(shape)
