"""Each engine turns a workload into a call with no arguments, in the way that suits that engine best."""

import importlib.metadata
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from benchmarks.race.engines import arrays, expressions, graphs


class Engine(NamedTuple):
    title: str
    distribution: str
    prepare: Callable
    """It takes the workload's function, its inputs and a number of threads."""
    avx2: Mapping[str, str] | None
    """The environment that keeps it from using AVX-512, or None if there is none."""

    @property
    def version(self):
        """None if the engine is not installed."""
        return next((found.version for found in importlib.metadata.distributions(name=self.distribution)), None)


_LANEWISE = {"LANEWISE_TARGET": "x86-64-v3"}
_NUMPY = {"NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR"}
_NUMBA = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}
_TORCH = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
_INDUCTOR = _TORCH | {"TORCHINDUCTOR_CPP_MARCH": "x86-64-v3"}

OURS = {
    "lanewise": Engine("Lanewise", "lanewise", arrays.lanewise, _LANEWISE),
    "lanewise_fast": Engine("Lanewise, fast", "lanewise", partial(arrays.lanewise, precision="fast"), _LANEWISE),
}
PEERS = {
    "numpy": Engine("NumPy", "numpy", arrays.numpy, _NUMPY),
    "numexpr": Engine("numexpr", "numexpr", expressions.numexpr, {}),
    "numba": Engine("Numba", "numba", expressions.numba, _NUMBA),
    "torch": Engine("PyTorch", "torch", arrays.torch, _TORCH),
    "inductor": Engine("torch.compile", "torch", partial(arrays.torch, compiled=True), _INDUCTOR),
    "jax": Engine("JAX", "jax", arrays.jax, {"XLA_FLAGS": "--xla_cpu_max_isa=AVX2"}),
    "onnxruntime": Engine("ONNX Runtime", "onnxruntime", graphs.onnxruntime, None),
    "xnnpack": Engine("XNNPACK", "ai-edge-litert", graphs.xnnpack, None),
}
ENGINES = {**OURS, **PEERS, "copy": Engine("copy", "numpy", arrays.copy, {})}
