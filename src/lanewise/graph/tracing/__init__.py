"""NumPy code on a graph's values. It is traced as `jit` traces it, but its nodes are collected and not run.

| file | job |
|---|---|
| `call.py` | one call as a step of a recipe, which can be traced again at other sizes |
| `snapshot.py` | the globals and objects that the call reads, as they were when it was made |
| `trace.py`, `parts.py`, `operands.py` | the trace, and how it differs from `jit`'s |
| `declined.py`, `refusals.py` | what becomes of the work that `jit` leaves to Python or NumPy |
| `numbers.py`, `makers.py`, `text.py` | Python's arithmetic, NumPy's new arrays and strings, of sizes or data |
| `transforms.py` | NumPy's Fourier transforms |
| `nodes.py`, `formulas.py` | from a trace's nodes to a graph's, and from a node back to a size |
| `results.py` | the arrays and numbers in what a function returns |
| `branches.py` | both sides of a test on data, as a select or a check |
"""
