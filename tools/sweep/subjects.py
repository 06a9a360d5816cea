"""What the sweep measures: every element-wise operator whose record states a bound."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import gmpy2
import numpy as np
import scipy.special

from lanewise import ir, ops, runtime
from lanewise.ir import Array, DType, Node, Precision, dtypes
from lanewise.ops.record import Bound
from tools.sweep import oracles, special_oracles

FAST = Bound(8, floor=1)
HALF_ULP = 0.51


@dataclass(frozen=True)
class Subject:
    operator: ops.Operator[...]
    bound: Bound
    options: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return "_".join([self.operator.name, *self.options.values()])

    @property
    def arity(self) -> int:
        return len(self.operator.operand_names)

    @property
    def oracle(self) -> Callable[..., gmpy2.mpfr]:
        """The function of this name among our oracles, or else in MPFR."""
        return next(getattr(m, self.name) for m in (oracles, special_oracles, gmpy2) if hasattr(m, self.name))

    @property
    def peer(self) -> np.ufunc | None:
        """The same function in NumPy or SciPy."""
        return next(iter(self.operator.numpy), None) or getattr(scipy.special, self.operator.scipy or "", None)

    def bound_for(self, dtype: DType, precision: Precision) -> Bound:
        if precision == "fast":
            return FAST
        return Bound(HALF_ULP if dtypes.is_half(dtype) else self.bound.ulp_in(dtype), self.bound.floor)

    def build(self, *operands: Node) -> Node:
        return self.operator.build(*operands, **self.options)

    def compute(self, operands: Sequence[Array], precision: Precision = "accurate") -> Array:
        inputs = tuple(ir.placeholder(x.dtype, x.shape) for x in operands)
        return runtime.run(ir.Program(inputs, (self.build(*inputs),)), operands, precision)[0]


def describe(bound: Bound) -> str:
    return f"{bound.ulp:g}{'*' if bound.floor else ''}"


def _subjects() -> Iterator[Subject]:
    for operator in ops.OPERATORS.values():
        # float_power is pow in float64, whatever its operands.
        if operator.bound and operator.kind is ops.Kind.ELEMENTWISE and operator.name != "float_power":
            yield Subject(operator, operator.bound)
            if operator is ops.gelu:
                yield Subject(operator, operator.bound._replace(floor=1), {"approximate": "tanh"})


SUBJECTS = {subject.name: subject for subject in sorted(_subjects(), key=lambda subject: subject.name)}
