"""Reverse-mode differentiation, as a transformation of the graph.

| file | job |
|---|---|
| `sweep.py` | walks a graph backwards, and adds up each node's cotangent |
| `rules.py` | the pullbacks of the primitives, folds, gathers and scatters |
| `regions.py` | the transposes of views and updates |
| `loops.py`, `structure.py`, `history.py` | a loop's adjoint: its jumps, and what it must remember |

An operator that is more than its primitives brings its own derivative, in a mark (`ir/marks.py`).
"""
