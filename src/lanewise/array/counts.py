"""What a trace has done. Its choices go by these and never by a clock, so they are the same on every machine."""

from dataclasses import dataclass

REGION_WRITE, ELEMENT_WRITE = 2, 12
"""What a write adds to `Counts.pieces`. Reads fuse, but a write is a stage for the compiler to order."""


@dataclass(slots=True)
class Counts:
    operations: int = 0
    """The calls that became nodes."""
    elements: int = 0
    """Summed over the operations: what NumPy would have read and written."""
    pieces: int = 0
    """Elements and rows picked by an integer, and regions written: what a Python loop over an array does."""
    evaluations: int = 0
    loops: int = 0
    """The loops that were compiled."""
    decisions: int = 0
    """Branches that Python took on data."""
