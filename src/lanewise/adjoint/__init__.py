"""Reverse-mode differentiation, as a transformation of the graph.

| file | job |
|---|---|
| `sweep.py` | walks a graph backwards, and adds up each node's cotangent |
| `rules.py` | the pullbacks of the primitives, folds, gathers and scatters |
| `regions.py` | the transposes of views and updates |
| `loops.py`, `reversal.py` | a loop's adjoint: its operands and the size of its log, and its statements |
| `structure.py`, `assignments.py`, `history.py` | its parts: jumps made flags, the adjoint of one assignment, the log |

An operator that is more than its primitives brings its own derivative, in a mark (`ir/marks.py`).
"""
