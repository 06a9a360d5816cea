"""Generates the coefficients and constants of `lanewise.math`: `python -m tools.fit [FAMILY ...]`.

`tools/fit/families/<family>.py` says how each constant of `lanewise/math/<family>.py` is made.
"""

from tools.fit.recipes import generates
from tools.fit.remez import minimax
from tools.fit.rounding import nearest, words

__all__ = ["generates", "minimax", "nearest", "words"]
