"""Engines that run a function on arrays. Each peer gets its own array type, and its own fused operators."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from benchmarks.race.engines.namespaces import NUMPY, namespace
from benchmarks.race.engines.tape import FUSED, trace


def lanewise(function, inputs, threads, precision="accurate"):
    """The workload is spelled out as a plain NumPy function, with Lanewise's names for what NumPy lacks."""
    import lanewise as lw

    tape, results = trace(function, inputs, FUSED)
    lines = [f"def workload({', '.join(node.name for node in tape[: len(inputs)])}):"]
    lines += [f"    {node.name} = {_in_numpy(node)}" for node in tape if node.args]
    lines += [f"    return {', '.join(node.name for node in results)}"]
    exec("\n".join(lines), scope := {"np": np, "lw": lw, "erf": NUMPY.erf, "__name__": "workload"})
    lw.set_num_threads(threads)
    return partial(lw.jit(scope["workload"], precision=precision, strict=True), *inputs)


def _in_numpy(node):
    args = [arg.source for arg in node.args]
    if node.op == "astype":
        return f"{args[0]}.astype(np.{node.sample.dtype})"
    if node.op == "columns":
        return f"{args[0]}[:, {node.options['start']}:{node.options['stop']}]"
    if node.op == "transpose":
        return f"{args[0]}.transpose({node.options['to']}).copy()"
    module = "lw." if node.op in FUSED else "" if node.op == "erf" else "np."
    return f"{module}{node.op}({', '.join([*args, *(f'{name}={value}' for name, value in node.options.items())])})"


def numpy(function, inputs, threads):
    return partial(function, NUMPY, *inputs)


def copy(function, inputs, threads):
    """No engine, but a measure: it reads and writes, in all, as many bytes as the inputs and the results have."""
    results = function(NUMPY, *inputs)
    size = sum(x.nbytes for x in (*inputs, *(results if isinstance(results, tuple) else [results])))
    shares = [[np.ones(size // (2 * threads), np.uint8) for _ in range(2)] for _ in range(threads)]
    pool = ThreadPoolExecutor(threads)

    def call():
        others = [pool.submit(np.copyto, *share) for share in shares[1:]]
        np.copyto(*shares[0])
        for other in others:
            other.result()

    call.results = lambda: results
    return call


def jax(function, inputs, threads):
    import jax

    jax.config.update("jax_enable_x64", True)
    xp = namespace(
        jax.numpy,
        erf=jax.scipy.special.erf,
        transpose=jax.numpy.transpose,
        sigmoid=jax.nn.sigmoid,
        softmax=jax.nn.softmax,
        gelu=partial(jax.nn.gelu, approximate=False),
    )
    compiled, arrays = jax.jit(partial(function, xp)), [jax.device_put(x) for x in inputs]
    return lambda: jax.block_until_ready(compiled(*arrays))


def torch(function, inputs, threads, compiled=False):
    import torch
    from torch.nn import functional

    torch.set_num_threads(threads)
    types = {np.float32: torch.float32, np.float64: torch.float64, np.int8: torch.int8, np.uint8: torch.uint8}
    xp = namespace(
        torch,
        erf=torch.erf,
        sigmoid=torch.sigmoid,
        gelu=functional.gelu,
        softmax=lambda x: functional.softmax(x, -1),
        max=torch.amax,
        min=torch.amin,
        astype=lambda x, dtype: x.to(types[dtype]),
        maximum=lambda x, low: torch.clamp(x, min=low),
        minimum=lambda x, high: torch.clamp(x, max=high),
        transpose=lambda x, axes: x.permute(axes).contiguous(),
        layer_norm=lambda x, weight, bias: functional.layer_norm(x, x.shape[-1:], weight, bias),
    )
    call = partial(function, xp)
    if compiled:
        torch.compiler.reset()
        call = torch.compile(call, dynamic=False)
    return partial(call, *map(torch.from_numpy, inputs))
