"""The lowerings of ONNX's operators, in a module for each family. `registry.Lowering` says how one is called."""

from lanewise.onnx.operators import creation, elementwise, layout, normalisation, products, quantization, reductions

__all__ = ["creation", "elementwise", "layout", "normalisation", "products", "quantization", "reductions"]
