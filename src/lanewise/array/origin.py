"""What is known of a real value from the way that it came to a trace."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from lanewise.ir import Size
from lanewise.tape import Operand

Lengths: TypeAlias = dict[Size, Any]
"""Sizes by their expressions, since to compare two named ones would leave a guard."""


class Origin(NamedTuple):
    """Where a value came from."""

    path: str
    """The expression that reads it. A number counts as changing if the last trace found another one there."""
    is_derived: bool = False
    """Whether it was reached from an argument."""
    lengths: Lengths | None = None
    """For a result whose shape may depend on data: the lengths that show that it does not."""
    operands: tuple[Operand, ...] | None = None
    """For the result of a pure function: the arrays that it was given."""
    from_data: bool = False
    """Whether it was computed from an array, or by code that is not traced."""
    is_host: bool = False
    """Whether it follows from Python's numbers alone."""

    def then(self, step: str) -> Origin:
        """The origin of an item or an attribute of this value."""
        return tuple.__new__(Origin, (self.path + step, *self[1:]))
