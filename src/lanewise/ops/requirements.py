"""What an operator needs to be true but cannot check while its graph is built. The front end checks it later."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple, Self

from lanewise.ir import Array, Node, Size, sizes


class Fault(NamedTuple):
    """An error to raise if any element of `condition` is true. The kernel itself stays safe, with some value."""

    condition: Node
    culprit: Node
    """The operand at fault, in the shape of `condition`."""
    kind: type[Exception]
    message: str
    """With `{}` for the value."""

    def exception(self, condition: Array, culprit: Array) -> Exception:
        """The error, from the computed values of the two nodes."""
        return self.kind(self.message.format(culprit[condition].flat[0]))


class Equality(NamedTuple):
    """Two sizes, not both plain integers, that must turn out equal."""

    left: Size
    right: Size
    message: str


class Requirements:
    """Collects the faults and equalities of the operators that are built inside its `with`.

    Outside one, faults are dropped and sizes must be equal.
    """

    def __init__(self, is_at_most: Callable[[Size, Size], bool] = sizes.provably_le) -> None:
        """A front end that can lower again for other sizes may answer `is_at_most` for the present ones."""
        self.is_at_most = is_at_most
        self.faults: list[Fault] = []
        self.equalities: list[Equality] = []

    def __enter__(self) -> Self:
        self._token = _collecting.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _collecting.reset(self._token)


_collecting: ContextVar[Requirements | None] = ContextVar("requirements", default=None)


def forbid(condition: Node, culprit: Node, kind: type[Exception], message: str) -> None:
    """Reports a `Fault`."""
    if (requirements := _collecting.get()) is not None:
        requirements.faults.append(Fault(condition, culprit, kind, message))


def is_at_most(left: Size, right: Size) -> bool:
    """Whether the operator may count on `left <= right`."""
    requirements = _collecting.get()
    return (sizes.provably_le if requirements is None else requirements.is_at_most)(left, right)


def require_equal(left: Size, right: Size, message: str) -> Size:
    """Requires two sizes to be equal, now or in each run. Gives the one that is a plain integer, if either is."""
    if left == right:
        return left
    requirements = _collecting.get()
    if requirements is None or (isinstance(left, int) and isinstance(right, int)):
        raise ValueError(message)
    requirements.equalities.append(Equality(left, right, message))
    return right if isinstance(right, int) else left
