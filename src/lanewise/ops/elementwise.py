"""Operators that behave as ufuncs do: the body is given nodes that are already promoted and broadcast."""

from collections.abc import Callable
from typing import Any, TypeAlias, Unpack

import numpy as np

from lanewise import ir
from lanewise.ir import DType, Node, dtypes
from lanewise.ir.dtypes import FLOAT32
from lanewise.ops.derivatives import Partials, with_partials
from lanewise.ops.promotion import Given, Rule, Varying, common, converted, given, widened
from lanewise.ops.record import Facts, Kind, Operator, Signature
from lanewise.ops.shapes import broadcast

Shortcut: TypeAlias = Callable[[Node, Any], Node | None]


class Elementwise(Operator[Signature]):
    """An operator that promotes and broadcasts as a ufunc does.

    The body never sees a 16-bit float: such operands are widened to float32, and the result is rounded once.
    """

    widens = True

    def __init__(self, body: Callable[Signature, Node], rule: Rule | None, **facts: Unpack[Facts]) -> None:
        super().__init__(body, Kind.ELEMENTWISE, **facts)
        self.rule: Rule = rule or (self.numpy[0] if self.numpy else common)
        self._shortcut: Shortcut | None = None
        self.depends_on: Callable[[float, DType], bool] | None = None
        """Whether the shortcut for a number, in a type, changes the result's bits. For any other it must not."""
        self._complex_body: Callable[..., Node] | None = None
        self._complex_derivative: Partials | None = None
        self._loops: dict[object, tuple[DType, ...]] = {}

    def by_number(self, shortcut: Shortcut) -> Shortcut:
        """Registers a shortcut `f(x, number)` for a second operand that is a number: a cheaper graph, or None."""
        self._shortcut = shortcut
        return shortcut

    def take_complex(self, body: Callable[..., Node] | None, derivative: Partials | None = None) -> None:
        """Lets the operator take complex numbers, with this body and this derivative, or else with its own."""
        self._complex_derivative = derivative or self.derivative
        self.types, self._complex_body = self.types + dtypes.COMPLEX, body

    def build(self, *operands: Any, dtype: DType | None = None, like: np.ufunc | None = None, **options: Any) -> Node:
        """The operator's graph. `dtype` means what it does to a ufunc.

        `like` is a ufunc to promote as. It is for SciPy's, whose types are not always ours.
        """
        kinds = tuple([x.dtype if type(x) is Node else given(self.name, x) for x in operands])
        key = (like, dtype, kinds)  # `float` equals float64, but their hashes keep the two keys apart
        loop = self._loops.get(key) or self._loops.setdefault(key, self._resolve(kinds, dtype, like or self.rule))
        last = operands[-1]
        if self.depends_on and isinstance(last, Varying) and last.satisfies(self.depends_on, loop[-1]):
            operands = (*operands[:-1], last := last.value())
        nodes = [converted(self.name, x, to) for x, to in zip(operands, loop, strict=True)]
        is_fixed = self._shortcut and type(last) is not Node and not isinstance(last, Varying)
        number = None if not is_fixed else loop[-1].type(last) if dtypes.is_complex(loop[-1]) else nodes[-1].attr
        is_half = self.widens and dtypes.is_half(loop[0])
        nodes = broadcast(self.name, [widened(x) for x in nodes] if is_half else nodes)
        partials = None
        result = self._shortcut(nodes[0], number.item()) if self._shortcut and number is not None else None
        if result is None and self._complex_body and dtypes.is_complex(loop[0]):
            result = self._complex_body(*nodes, **self._with_plain_numbers(options))
        if result is None:
            result = super().build(*nodes, **options) if options else self.body(*nodes)
            partials = self.derivative
        if dtypes.is_complex(loop[0]):
            partials = self._complex_derivative
        if partials is not None and dtypes.is_inexact(result.dtype):
            result = with_partials(result, nodes, partials)
        return ir.cast(result, loop[0]) if is_half and result.dtype == FLOAT32 else result

    def _resolve(self, kinds: tuple[Given, ...], dtype: DType | None, rule: Rule) -> tuple[DType, ...]:
        """The dtype that each operand is converted to."""
        if not isinstance(rule, np.ufunc):
            loop = (rule(*kinds) if dtype is None else np.dtype(dtype),) * len(kinds)
        else:
            # Two Python integers would be compared as objects.
            asked = [common(*kinds)] * len(kinds) if all(kind is int for kind in kinds) else kinds
            results = [None if dtype is None else np.dtype(dtype)] * rule.nout
            try:
                found = rule.resolve_dtypes((*asked, *[None] * rule.nout), signature=(*[None] * rule.nin, *results))
            except TypeError as error:
                if dtype is not None:
                    raise
                raise self.refusal(*kinds) from error
            loop = found[: rule.nin]
        is_own = rule is self.rule  # SciPy's complex functions are others
        if loop[0] not in (self.types if is_own else set(self.types) - set(dtypes.COMPLEX)) or any(
            found not in dtypes.ALL for found in loop
        ):
            raise self.refusal(*(kinds if dtype is None else loop))
        return tuple(dtypes.ALL[dtypes.ALL.index(found)] for found in loop)


class Comparison(Elementwise[Signature]):
    """An operator that compares an integer with any Python integer. One out of its range acts as an infinity."""

    def build(self, *operands: Any, **options: Any) -> Node:
        try:
            return super().build(*operands, **options)
        except OverflowError:
            if not any(getattr(x, "dtype", None) in dtypes.INTEGERS for x in operands):
                raise
        return super().build(*(np.float32(np.inf if x > 0 else -np.inf) if x.__class__ is int else x for x in operands))


class OnBits(Elementwise[Signature]):
    """An operator whose body gets 16-bit floats as they are, since its result depends on their precision."""

    widens = False


def elementwise(
    rule: Rule | None = None, **facts: Unpack[Facts]
) -> Callable[[Callable[Signature, Node]], Elementwise[Signature]]:
    """Declares an element-wise operator. It promotes by `rule`, else as its NumPy ufunc does, else to `common`."""
    return lambda body: Elementwise(body, rule, **facts)


def on_bits(**facts: Unpack[Facts]) -> Callable[[Callable[Signature, Node]], OnBits[Signature]]:
    return lambda body: OnBits(body, None, **facts)


def comparison(**facts: Unpack[Facts]) -> Callable[[Callable[Signature, Node]], Comparison[Signature]]:
    return lambda body: Comparison(body, None, **facts)
