"""The operators that a model may use: ONNX's own, and those that users register."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from lanewise.graph.scope import NeedsSizes, Scope
from lanewise.ir import Array, Node, Size

Lowering: TypeAlias = Callable[..., Node | Sequence[Node]]
"""`f(call, *inputs, **attributes)`, with the schema's defaults filled in and None for an input that is left out.

A parameter that moved from the attributes to the inputs keeps its name, so one function serves every version. A result
is cast to the type that the schema gives it.
"""
Function = TypeVar("Function", bound=Callable[..., Any])

STANDARD: dict[str, Lowering] = {}
"""The lowerings of ONNX's own operators, by `full_name`."""
REGISTERED: dict[tuple[str, str], Callable[..., Any]] = {}
"""The users' functions, by domain and name."""


class Call(NamedTuple):
    """What a lowering knows of its node, besides the inputs and attributes."""

    scope: Scope
    version: int
    """The opset that introduced the operator's meaning in this model."""
    output_count: int
    label: str
    """Which node it is, in words."""

    def sizes(self, value: Node | Sequence[int], role: str) -> list[Size]:
        """The integers or named sizes in an attribute, or in an input that is read on the host."""
        if not isinstance(value, Node):
            return list(value)
        if value.ndim > 1:
            raise ValueError(f"{role} must be 1-D, but its shape is {value.shape}")
        found: list[Size] = self.scope.read(value, role).reshape(-1).tolist()
        return found

    def integers(self, value: Node | Sequence[int], role: str) -> list[int]:
        """As `sizes`, for what must be plain numbers."""
        found = self.sizes(value, role)
        numbers = [size for size in found if isinstance(size, int)]
        if len(numbers) < len(found):
            raise NeedsSizes(f"{role} depends on the named sizes")
        return numbers


def lowers(*op_types: str) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        STANDARD.update(dict.fromkeys(op_types, function))
        return function

    return decorate


class Selection(NamedTuple):
    """How to find the positions that an operator selects, where the length of its result depends on data."""

    prepare: Lowering
    """Builds the values that the host needs."""
    find: Callable[..., Array]
    """Gives the positions, from the arrays of those values."""
    operands: int
    """How many values `prepare` gives."""
    inputs: int
    """How many of the node's inputs the operator's own lowering takes."""


SELECTIONS: dict[str, Selection] = {}


def selects(
    op_type: str, prepare: Lowering, find: Callable[..., Array], operands: int = 1, inputs: int = 0
) -> Callable[[Function], Function]:
    """Registers the lowering that turns an operator's selected positions into its result.

    That takes the positions, the first prepared value, and the first `inputs` of the node's inputs.
    """
    SELECTIONS[op_type] = Selection(prepare, find, operands, inputs)
    return lowers(op_type)


def flag(value: int, name: str) -> bool:
    if value not in (0, 1):
        raise ValueError(f"{name} must be 0 or 1, not {value}")
    return bool(value)


def register(domain: str, op_type: str) -> Callable[[Function], Function]:
    """Decorates `f(*inputs, **attributes)`, written with `lw` functions, as an operator for models loaded from now on.

    The inputs are graph values, or None where one is left out. `np.asarray` reads one that is a constant. It returns a
    value, or a tuple of them.

    Examples:
        >>> @register("com.example", "ScaledTanh")
        ... def scaled_tanh(x, *, alpha=1.0):
        ...     return alpha * lw.tanh(x)
    """
    if not isinstance(domain, str) or not isinstance(op_type, str):
        raise TypeError(f"register takes a domain and an operator's name, not {domain!r} and {op_type!r}")

    def decorate(function: Function) -> Function:
        REGISTERED[canonical_domain(domain), op_type] = function
        return function

    return decorate


def canonical_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def full_name(domain: str, op_type: str) -> str:
    return f"{domain}.{op_type}" if domain else op_type
