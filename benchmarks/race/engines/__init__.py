"""Each engine turns a workload into a call with no arguments, in the way that suits that engine best."""

import importlib.metadata
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.race.engines import arrays, expressions, graphs


class Engine(NamedTuple):
    title: str
    distribution: str
    prepare: Callable
    """It takes the workload's function, its inputs and a number of threads."""

    @property
    def version(self):
        """None if the engine is not installed."""
        return next((found.version for found in importlib.metadata.distributions(name=self.distribution)), None)


OURS = {
    "lanewise": Engine("Lanewise", "lanewise", arrays.lanewise),
    "lanewise_fast": Engine("Lanewise, fast", "lanewise", partial(arrays.lanewise, precision="fast")),
}
PEERS = {
    "numpy": Engine("NumPy", "numpy", arrays.numpy),
    "numexpr": Engine("numexpr", "numexpr", expressions.numexpr),
    "numba": Engine("Numba", "numba", expressions.numba),
    "torch": Engine("PyTorch", "torch", arrays.torch),
    "inductor": Engine("torch.compile", "torch", partial(arrays.torch, compiled=True)),
    "jax": Engine("JAX", "jax", arrays.jax),
    "onnxruntime": Engine("ONNX Runtime", "onnxruntime", graphs.onnxruntime),
    "xnnpack": Engine("XNNPACK", "ai-edge-litert", graphs.xnnpack),
}
ENGINES = {**OURS, **PEERS, "copy": Engine("copy", "numpy", arrays.copy)}
