"""The lowerings of ONNX's operators, in a module for each family. `registry.Lowering` says how one is called."""

from lanewise.onnx.operators import (  # noqa: F401
    creation,
    elementwise,
    features,
    indexing,
    layout,
    mel,
    normalisation,
    products,
    quantization,
    reductions,
    resizing,
    selection,
    sequences,
    spectra,
    windows,
)
