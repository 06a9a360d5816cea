"""The lowerings of NumPy's functions and of `scipy.special`'s. Importing them registers them.

A lowering gives NumPy's dtype, shape, memory order and sharing of memory, or declines and leaves the call to NumPy.
"""

from lanewise.lowerings import (  # noqa: F401
    bits,
    borrowed,
    choices,
    conversion,
    creation,
    filters,
    folds,
    histograms,
    indexing,
    joining,
    methods,
    moments,
    near_zero,
    products,
    python_operators,
    reductions,
    scatters,
    tables,
    ufuncs,
    views,
)
from lanewise.lowerings.special import recognise

__all__ = ["recognise"]
