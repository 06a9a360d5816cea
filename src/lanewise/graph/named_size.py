"""A size that depends on names, as a user's code sees it in `x.shape`.

The compiler's `==` compares the form of two expressions. In an `if` that would take one branch for every run, so here a
question that only a run can answer raises.
"""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from typing import Any, NoReturn

from lanewise.graph.regions.conditions import Condition
from lanewise.ir import Size
from lanewise.ir.sizes import Expression, named


def exposed(size: Size) -> Size:
    """The size in the form that the user gets."""
    return NamedSize(size.terms) if isinstance(size, Expression) else size


def plain(size: Size) -> Size:
    """The size in the form that the compiler uses."""
    return Expression(size.terms) if isinstance(size, Expression) else size


def _arithmetic(method: Callable[..., Size]) -> Callable[..., Any]:
    def apply(self: NamedSize, other: Any) -> Any:
        if isinstance(other, numbers.Integral):
            other = operator.index(other)
        if not isinstance(other, int | Expression):
            return self._needs_a_number(other)
        return exposed(method(plain(self), plain(other)))

    return apply


class NamedSize(Expression):
    """A size expression that raises where only a run could give the answer."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        """Raises unless the answer is the same at all sizes. A string stands for the size of that name."""
        if isinstance(other, str):
            return self.terms == named(other).terms
        if not isinstance(other, numbers.Real | Expression):
            return NotImplemented
        verdict = Condition(plain(self - other), "==", 0).verdict()
        return self._refuse() if verdict is None else verdict

    def _needs_a_number(self, other: object) -> Any:
        """Refuses the operation, unless the other operand can take it over, as a graph's value does."""
        return self._refuse() if isinstance(other, numbers.Number | Expression) else NotImplemented

    def _refuse(self) -> NoReturn:
        raise TypeError(
            f"the size {self} is not known until the graph runs; it takes + - * // % with integers, "
            "and Graph.constant makes it a value for all else"
        )

    __hash__ = Expression.__hash__
    __bool__ = __float__ = __int__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __truediv__ = __rtruediv__ = __pow__ = __rpow__ = _needs_a_number
    __add__ = __radd__ = _arithmetic(Expression.__add__)
    __mul__ = __rmul__ = _arithmetic(Expression.__mul__)
    __sub__, __rsub__ = _arithmetic(Expression.__sub__), _arithmetic(Expression.__rsub__)
    __floordiv__, __rfloordiv__ = _arithmetic(Expression.__floordiv__), _arithmetic(Expression.__rfloordiv__)
    __mod__, __rmod__ = _arithmetic(Expression.__mod__), _arithmetic(Expression.__rmod__)
