"""`jit`: runs a function on lazy arrays, and decides when a later call may skip it.

A call that no replay serves goes through these files in turn:

- `survey` looks at what the function can reach, using the judgements of `kinds` and `bytecode`;
- `scope` gives the function stand-ins for its arguments, globals and cells, and notes a pattern for each;
- `call` runs it, and makes its results and the containers that it changed real again;
- `replay` turns the patterns and the trace's recording into something that the C extension can repeat;
- `ledger` counts whether all this was worth it.
"""

from lanewise.jitted import eager
from lanewise.jitted.jit import Jitted, jit
from lanewise.jitted.report import Report

__all__ = ["Jitted", "Report", "eager", "jit"]  # importing `eager` lets operators run on plain arrays
