"""`lw.jit`: a call runs by the function's replays, and is traced only if none of them holds."""

from lanewise.jitted import eager
from lanewise.jitted.jit import Jitted, jit

__all__ = ["Jitted", "eager", "jit"]  # importing `eager` lets operators run on plain arrays
