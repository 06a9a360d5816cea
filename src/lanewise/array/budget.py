"""What a trace has cost, in counts and never in time, so that a call gives up at the same place on every machine."""

from dataclasses import dataclass

SMALL_OPERATION = 1024
"""Elements. On fewer, recording an operation takes several times as long as NumPy takes to do it."""
SMALL_EVALUATION = 1 << 16
"""Elements. On fewer, making and launching a program takes longer than the work."""
MOST_OPERATIONS = 30_000
MOST_SMALL_OPERATIONS = 12_000
MOST_PIECES = 512
ELEMENTS_FOR_A_PIECE = 1 << 15
"""Work on this many elements earns one more piece."""
REGION_WRITE, ELEMENT_WRITE = 2, 12
"""What each costs in pieces. Reads fuse, but a write is a stage for the compiler to order."""
MOST_SMALL_EVALUATIONS = 48


@dataclass(slots=True)
class Counts:
    operations: int = 0
    elements: int = 0
    """Summed over the operations: what NumPy would have read and written."""
    evaluations: int = 0
    small_operations: int = 0
    pieces: int = 0
    """Elements and rows picked by an integer, and regions written: what a Python loop over an array does."""
    small_evaluations: int = 0

    def excess(self) -> str | None:
        """The budget that has run out, in words."""
        if self.pieces > MOST_PIECES + self.elements // ELEMENTS_FOR_A_PIECE:
            return "it goes through elements or rows one by one"
        if self.small_evaluations > MOST_SMALL_EVALUATIONS:
            return f"it needed the value of a small array more than {MOST_SMALL_EVALUATIONS} times"
        if self.small_operations > MOST_SMALL_OPERATIONS:
            return f"it did more than {MOST_SMALL_OPERATIONS:,} operations on small arrays"
        if self.operations > MOST_OPERATIONS:
            return f"it did more than {MOST_OPERATIONS:,} operations"
        return None
