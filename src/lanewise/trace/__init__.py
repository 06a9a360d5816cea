"""`jit`: runs a function on lazy arrays, which record what is done to them. `tracer.py` is the place to start."""

from lanewise.trace import folds, indexing, methods, numpy, ufuncs

__all__ = ["folds", "indexing", "methods", "numpy", "ufuncs"]  # imported for the lowerings that they register
