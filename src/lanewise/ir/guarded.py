"""Sizes that pass for ints, and remember what was asked of them.

Such a size has a value, and an expression over names. Code written for ints runs on it unchanged, and each comparison
leaves a bound on the names. Whatever that code decided, it would decide for all values within those bounds. So a trace
or a plan made for one size serves the others, and gives the bits that one made for them would give.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, cast

import numpy as np

from lanewise.ir import sizes
from lanewise.ir.sizes import Expression, Hinted, Size

Function = TypeVar("Function", bound=Callable[..., object])

_IN_USE: contextvars.ContextVar[Guards | None] = contextvars.ContextVar("lanewise_guards", default=None)


@dataclass(slots=True)
class Bound:
    """The values that an expression may take. The expression has no constant term."""

    least: float = -math.inf
    greatest: float = math.inf
    excluded: set[int] = field(default_factory=set)


class Guards:
    """The names of one trace or one plan, and the bounds on them so far."""

    def __init__(self) -> None:
        self.bounds: dict[Expression, Bound] = {}
        self.tightened: dict[Expression, Bound] = {}
        """The bounds that have changed since the owner last cleared this."""
        self.values: dict[str, int] = {}
        self.shown: list[Guarded] | None = None
        """While this is a list, `repr` adds a size to it, and gives the size's position between two NULs."""
        self._least: dict[str, int] = {}

    @property
    def has_names(self) -> bool:
        return bool(self.values)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        token = _IN_USE.set(self)
        try:
            yield
        finally:
            _IN_USE.reset(token)

    def name(self, name: str, value: int, least: int = 0) -> Any:
        """A new named size. The owner makes sure that it is never below `least`, which is not negative."""
        self.values[name], self._least[name] = value, least
        self.bounds[expression := sizes.named(name)] = Bound(least)
        return Guarded(self, expression, value)

    def size(self, expression: Size, value: int) -> Any:
        """A `Guarded` for an expression that has this value now. A plain integer stays one."""
        return Guarded(self, expression, value) if type(expression) is Expression else expression

    def note_pin(self, size: Guarded) -> None:
        """A hook for subclasses, called when code needs the exact value of a size."""

    def answer(self, gap: Size, relation: Literal[">=", "=="], holds: bool) -> bool:
        """Returns `holds`, the present truth of `gap >= 0` or `gap == 0`, and bounds the names to keep it so."""
        if relation == "==":
            self.require(gap, "==" if holds else "!=")
        else:
            self.require(gap if holds else -1 - gap, ">=")
        return holds

    def require(self, gap: Size, relation: Literal[">=", "==", "!="]) -> None:
        """Bounds the names to the values at which `gap >= 0`, `gap == 0` or `gap != 0`."""
        if not isinstance(gap, Expression):
            return
        constant, divisor = gap.terms.get((), 0), math.gcd(*(factor for atoms, factor in gap.terms.items() if atoms))
        divisor *= 1 if sizes.leading_factor(gap) > 0 else -1
        key = Expression({atoms: factor // divisor for atoms, factor in gap.terms.items() if atoms})
        bound = self.bounds.get(key) or Bound(self._least_of(key))
        least, greatest, (point, rest) = bound.least, bound.greatest, divmod(-constant, divisor)
        if relation == "==":
            least = greatest = point
        elif relation == ">=" and divisor > 0:
            least = max(least, point + (rest != 0))
        elif relation == ">=":
            greatest = min(greatest, point)
        elif not rest and least <= point <= greatest and point not in bound.excluded:
            least, greatest = least + (point == least), greatest - (point == greatest)
            if least < point < greatest:
                bound.excluded.add(point)
                self.tightened[key] = bound
        if (least, greatest) != (bound.least, bound.greatest):
            bound.least, bound.greatest = least, greatest
            self.tightened[key] = bound
        self.bounds[key] = bound

    def _least_of(self, expression: Expression) -> float:
        """The lower bound on an expression that follows from the least values of its names."""
        atoms = {atom for term in expression.terms for atom in term}
        if all(isinstance(atom, str) for atom in atoms):
            shifted = sizes.substitute(
                expression, {n: sizes.named(n) + self._least[n] for n in sizes.names(expression)}
            )
            assert isinstance(shifted, Expression)
            constant = shifted.terms.get((), 0)
            return constant if sizes.provably_le(constant, shifted) else -math.inf
        return 0 if sizes.provably_le(0, expression) else -math.inf


def _parts(other: object) -> tuple[Size, int] | None:
    """The expression and the value of a size or an integer, and None for anything else."""
    if type(other) is Guarded:
        return other.expression, other.value
    is_integer = type(other) in (int, bool) or issubclass(type(other), np.integer)
    return (number := operator.index(other), number) if is_integer else None  # type: ignore[arg-type]


def _arithmetic(
    function: Callable[[Any, Any], Any], on_parts: Callable[[Guards, Size, int, Size, int], Any]
) -> tuple[Any, Any]:
    """An operator's method and its reflection. Both use `on_parts` for sizes, and `function` for floats and arrays."""

    def apply(self: Guarded, other: object, is_reflected: bool) -> Any:
        if (parts := _parts(other)) is None:
            if type(other) is not float and not issubclass(type(other), np.ndarray | np.generic):
                return NotImplemented
            return function(other, int(self)) if is_reflected else function(int(self), other)
        own = self.expression, self.value
        return on_parts(self.guards, *parts, *own) if is_reflected else on_parts(self.guards, *own, *parts)

    return lambda self, other: apply(self, other, False), lambda self, other: apply(self, other, True)


def _exact(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return _arithmetic(function, lambda guards, a, x, b, y: guards.size(function(a, b), function(x, y)))


def _quotient(guards: Guards, dividend: Size, x: int, divisor: Size, y: int) -> Any:
    guards.require(divisor, "!=" if y else "==")
    value, (whole, rest) = x // y, sizes.divided(dividend, divisor)
    if type(rest) is int and type(divisor) is Expression and y > 0 and -y <= rest < y:  # as in `3 % n`
        guards.require(divisor - rest - 1 if rest >= 0 else divisor + rest, ">=")
        return guards.size(whole - (rest < 0), value)
    return guards.size(whole + sizes.floor_div(rest, divisor), value)


def _remainder(guards: Guards, dividend: Size, x: int, divisor: Size, y: int) -> Any:
    return guards.size(dividend, x) - _quotient(guards, dividend, x, divisor, y) * guards.size(divisor, y)


def _order(sign: int, margin: int, function: Callable[[Any, Any], bool]) -> Callable[[Guarded, object], Any]:
    """A comparison's method, which asks whether `sign * (self - other) >= margin`."""

    def compare(self: Guarded, other: object) -> Any:
        if type(other) is float:
            if not math.isfinite(other):
                return function(0, other)
            other = math.floor(other) if (sign > 0) == bool(margin) else math.ceil(other)
        if (parts := _parts(other)) is None:
            return function(int(self), other) if issubclass(type(other), np.ndarray | np.generic) else NotImplemented
        gap, holds = (self.expression - parts[0]) * sign - margin, function(self.value, parts[1])
        return self.guards.answer(gap, ">=", holds)

    return compare


def _pinned(function: Callable[..., Any]) -> Callable[..., Any]:
    """A method that needs the exact value, and so bounds the names to it."""
    return lambda self, *args: function(self.__index__(), *args)


class Guarded(Hinted):
    """An expression over names, with its present value. It passes for an int, and records comparisons in `guards`."""

    __slots__ = ("expression", "guards", "value")
    __array_priority__ = 100
    """Makes NumPy's integers leave their arithmetic with a size to this class."""

    def __init__(self, guards: Guards, expression: Expression, value: int) -> None:
        self.guards, self.expression, self.value = guards, expression, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int

    def __index__(self) -> int:
        self.guards.note_pin(self)
        self.guards.require(self.expression - self.value, "==")
        return self.value

    def __eq__(self, other: object) -> Any:
        if (parts := _parts(other)) is None:
            return int(self) == other if issubclass(type(other), float | np.ndarray | np.generic) else NotImplemented
        assert type(other) is not Guarded or other.guards is self.guards, "a cache has kept a size"
        return self.guards.answer(self.expression - parts[0], "==", self.value == parts[1])

    def __ne__(self, other: object) -> Any:
        return int(self) != other if issubclass(type(other), np.ndarray) else not self == other

    def __hash__(self) -> int:
        """The value's hash, so that a set finds equal sizes equal. Sizes that a set finds unequal leave no bound."""
        return hash(self.value)

    def __bool__(self) -> bool:
        return not self == 0  # noqa: SIM201

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __repr__(self) -> str:
        """The value, with no guard, since most messages are made before it is known whether they are needed."""
        if (shown := self.guards.shown) is None:
            return repr(self.value)
        shown.append(self)
        return f"\0{len(shown) - 1}\0"

    def extreme(self, op: Literal["min", "max"], other: Size) -> Any:
        parts = _parts(other)
        assert parts is not None
        symbolic, concrete = (sizes.minimum, min) if op == "min" else (sizes.maximum, max)
        return self.guards.size(symbolic(self.expression, parts[0]), concrete(self.value, parts[1]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.__index__(), dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(int, name):
            raise AttributeError(name)
        return getattr(self.__index__(), name)

    __add__, __radd__ = _exact(operator.add)
    __sub__, __rsub__ = _exact(operator.sub)
    __mul__, __rmul__ = _exact(operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, _quotient)
    __mod__, __rmod__ = _arithmetic(operator.mod, _remainder)
    __ge__, __gt__ = _order(1, 0, operator.ge), _order(1, 1, operator.gt)
    __le__, __lt__ = _order(-1, 0, operator.le), _order(-1, 1, operator.lt)
    __int__, __float__ = _pinned(int), _pinned(float)
    __truediv__, __pow__ = _pinned(operator.truediv), _pinned(operator.pow)
    __rtruediv__, __rpow__ = _pinned(lambda self, other: other / self), _pinned(lambda self, other: other**self)
    __lshift__, __rshift__, __and__, __or__ = map(
        _pinned, (operator.lshift, operator.rshift, operator.and_, operator.or_)
    )


def are_named() -> bool:
    """Whether the trace or the plan that is being made has named any size."""
    return (guards := _IN_USE.get()) is not None and guards.has_names


def cached(function: Function) -> Function:
    """`lru_cache` for a function of sizes. While sizes are named it is off, since the function leaves guards."""
    remembered = functools.lru_cache(maxsize=4096)(function)
    return cast(Function, functools.wraps(function)(lambda *args: (function if are_named() else remembered)(*args)))


def as_integer(value: Any) -> Any:
    """`operator.index`, but a named size stays one."""
    return value if type(value) is Guarded else operator.index(value)


def is_named(size: object) -> bool:
    return type(size) is Guarded


def expression_of(size: Any) -> Size:
    return size.expression if type(size) is Guarded else cast(Size, size)


def are_same(first: Any, second: Any) -> bool:
    """Whether two sizes, or tuples of them, are equal at all values. It leaves no guard, so use it for short cuts."""
    if isinstance(first, tuple):
        return isinstance(second, tuple) and len(first) == len(second) and all(map(are_same, first, second))
    return bool(expression_of(first) == expression_of(second))


def divide(dividend: Any, divisor: Any) -> tuple[Any, Any]:
    """`divmod` for a positive divisor. Where the polynomials' own remainder is in range, it stays one under a guard."""
    guards = next((each.guards for each in (dividend, divisor) if type(each) is Guarded), None)
    if guards is not None:
        whole, _ = sizes.divided(expression_of(dividend), expression_of(divisor))
        quotient = guards.size(whole, sizes.evaluate(whole, guards.values))
        near = quotient + (sizes.hint(dividend) // sizes.hint(divisor) - sizes.hint(quotient))
        if abs(sizes.hint(near) - sizes.hint(quotient)) <= 1 and 0 <= (rest := dividend - near * divisor) < divisor:
            return near, rest
    return dividend // divisor, dividend % divisor
