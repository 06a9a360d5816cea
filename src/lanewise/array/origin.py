"""How a value came to a trace."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from lanewise.ir import Size
from lanewise.tape import Operand

Lengths: TypeAlias = dict[Size, Any]
"""Sizes by their expressions, since to compare two named ones would leave a guard."""


class Origin(NamedTuple):
    """How a value came to the trace."""

    path: str
    """As the user would write it. A number counts as changing if the last trace found another one there."""
    is_derived: bool = False
    """Whether it was reached from an argument."""
    lengths: Lengths | None = None
    """For a result whose shape may depend on data: the lengths that show that it does not."""
    operands: tuple[Operand, ...] | None = None
    """For the result of a pure function: the arrays that it was given."""
    from_data: bool = False
    is_host: bool = False

    def then(self, step: str) -> Origin:
        return tuple.__new__(Origin, (self.path + step, *self[1:]))
