import numpy as np

import lanewise as lw


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def launches(function, *args, precision="accurate"):
    """Of the function, once its results and its writes have been compared with NumPy's."""
    compiled, ours, theirs = (
        lw.jit(function, strict=True, precision=precision),
        *([x.copy("K") for x in args] for _ in "ab"),
    )
    got, wanted = compiled(*ours), function(*theirs)
    got, wanted = (list(x) if isinstance(x, tuple) else [] if x is None else [x] for x in (got, wanted))
    for a, b in zip(got + ours, wanted + theirs, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4, strict=True)
    return [kernel.launch for kernel in compiled.explain(*args).kernels]


def nests(function, *args, **options):
    return [nest for launch in launches(function, *args, **options) for nest in launch.kernel.nests]


def count(name, nests):
    """How often an operation or a function is computed."""
    return sum(name == (n.attr.function.name if n.op == "apply" else n.op) for nest in nests for n in nest.nodes)
