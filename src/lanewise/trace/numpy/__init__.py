"""The lowerings of NumPy's functions, other than ufuncs, and of `scipy.special`'s. Importing them registers them.

A lowering gives NumPy's dtype, shape, memory order and sharing of memory, or declines and leaves the call to NumPy.
"""

from lanewise.trace.numpy import (  # noqa: F401
    bits,
    borrowed,
    choices,
    conversion,
    creation,
    joining,
    moments,
    products,
    reductions,
    tables,
    views,
)
from lanewise.trace.numpy.special import recognise

__all__ = ["recognise"]
