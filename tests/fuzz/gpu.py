"""The other generators' programs on the simulated GPU, which also checks bounds, alignment and races.

Even seeds take the compiler's graphs. Odd ones take functions with views, writes and exceptions through `jit`.
"""

import numpy as np

import lanewise as lw
from lanewise.array.layout import address
from lanewise.ir.interpreter import interpret
from lanewise.ir.printer import format_program
from tests.agreement import leaves, outcome
from tests.fuzz import effects
from tests.fuzz.source import define, noting, quietly
from tests.gpu.fixtures import simulation, with_cupy
from tests.gpu.plans import run_on_gpu
from tests.ops.support import assert_identical
from tests.targets.cases import random_case

QUICK = 30


def check_graph(cupy, seed):
    case = random_case(seed)
    if any(stride % x.itemsize for x in case.arrays for stride in x.strides):
        return  # no library makes such an array on a GPU
    arrays = [x.copy() for x in case.arrays]
    with noting(str(case.named), format_program(case.program)):
        got = run_on_gpu(case, with_cupy(cupy), shift=seed % 3)
        case.assert_same_bits(got, [*interpret(case.program, arrays, case.named), *arrays])


def on_gpu(cupy, value, buffers):
    """The same view of the GPU's copy of a buffer."""
    if not isinstance(value, np.ndarray):
        return value
    for host, copy in buffers:
        if np.may_share_memory(value, host):
            return cupy.ndarray(value.shape, value.dtype, copy.data + (address(value) - address(host)), value.strides)
    return cupy.asarray(value)


def check_function(cupy, seed):
    text, ours, theirs = effects.generate(seed), effects.World(seed), effects.World(seed)
    compiled, plain = lw.jit(define(text, ours.namespace)), define(text, theirs.namespace)
    for call in range(effects.CALLS):
        if any(np.may_share_memory(ours.namespace["TABLE"], buffer) for buffer in ours.buffers):
            return  # it has become a view of an argument, which only one device can hold
        buffers = [(buffer, cupy.asarray(buffer)) for buffer in ours.buffers]
        got, error = outcome(compiled, *(on_gpu(cupy, x, buffers) for x in ours.arguments().values()))
        wanted, expected = outcome(plain, *theirs.arguments().values())
        if isinstance(error, lw.FallbackError) or "read-only" in str(error):
            return  # it needs NumPy, or writes to a NumPy array
        with noting(f"# call {call}", text):
            if expected is None and error is not None:
                raise error
            assert (error is None) == (expected is None), f"wanted {expected!r}"
            pairs = zip(leaves([got, [copy for _, copy in buffers]]), leaves([wanted, theirs.buffers]), strict=True)
            for array, reference in pairs:
                assert_identical(cupy.asnumpy(array) if type(array) is cupy.ndarray else array, reference, "", False)
        ours.change()
        theirs.change()


def check(seed):
    with quietly(), simulation() as cupy:
        (check_function if seed % 2 else check_graph)(cupy, seed // 2)
