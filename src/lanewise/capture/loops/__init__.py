"""Loops. One over a range or an array, or a `while`, is recorded once and compiled. Any other is unrolled.

| file | job |
|---|---|
| `native.py` | whether a loop is recorded, and what its ending means for the frame |
| `expressions.py`, `statements.py`, `inlining.py`, `repeating.py` | walk its tree; each class extends the one before |
| `branches.py` | records both sides of a test, and each type that a value may have |
| `world.py`, `folds.py`, `slots.py` | the calls that a body may make, and the attributes and globals that it sets |
| `series.py`, `liveness.py` | what it goes over, and which variables matter where |
| `resumption.py` | Python's way into the middle of a loop, for when a check has failed |
| `watching.py` | the numbers that another thread may change meanwhile |
| `unrolled.py`, `replayed.py`, `plain.py` | the other loops |
"""
