"""The meaning of each element-wise node of complex numbers, in terms of real and imaginary parts.

The interpreter runs these functions, and `passes/complex_parts.py` puts them in the place of the nodes.
"""

import numpy as np

from lanewise.ir.dtypes import BOOL, DType, is_complex, part_of
from lanewise.ir.elementwise import equal, fma, imag, isnan, make_complex, real, where
from lanewise.ir.function import Application, Function, expansion
from lanewise.ir.node import Node, cast, constant, topological
from lanewise.ir.rewrite import Interner, rewrite


def in_parts(node: Node) -> Application | None:
    """The function that does an element-wise node's work, if it takes or gives a complex number."""
    if node.op == "apply":
        application: Application = node.attr
        return application if any(map(is_complex, (node.dtype, *application.dtypes))) else None
    if node.op not in _FUNCTIONS or not (is_complex(node.dtype) or is_complex(node.args[-1].dtype)):
        return None
    types = tuple([arg.dtype for arg in node.args])
    return Application(_FUNCTIONS[node.op], types, (("dtype", node.dtype),) if node.op == "cast" else ())


class Splitter:
    """A rule for `rewrite`. Each complex node becomes a `complex` node of real ones, which its users look through."""

    def __init__(self) -> None:
        self._intern = Interner()

    def rule(self, node: Node) -> Node:
        if node.op in ("real", "imag"):
            return node.args[0].args[node.op == "imag"]
        if (application := in_parts(node)) is not None:
            body = expansion(application)
            new = dict(zip(body.arguments, node.args, strict=True))
            for each in body.nodes:
                new[each] = self.rule(each.rebuilt(new))
            return new[body.result]
        if is_complex(node.dtype) and node.op != "complex":
            return make_complex(self._intern(self.part(node, 0)), self._intern(self.part(node, 1)))
        return self._intern(node)

    def part(self, node: Node, position: int) -> Node:
        """The real (0) or imaginary (1) part of a complex constant. A subclass knows other leaves."""
        return constant(node.attr.imag if position else node.attr.real, part_of(node.dtype))


def without_complex(result: Node) -> Node:
    """The same graph on real numbers alone.

    A function of real numbers needs this if its body uses complex ones, since no pass looks into a body.
    """
    return rewrite(topological([result]), [result], Splitter().rule)[0]


def _add(z: Node, w: Node) -> Node:
    return make_complex(real(z) + real(w), imag(z) + imag(w))


def _subtract(z: Node, w: Node) -> Node:
    return make_complex(real(z) - real(w), imag(z) - imag(w))


def _negative(z: Node) -> Node:
    return make_complex(-real(z), -imag(z))


def _multiply(z: Node, w: Node) -> Node:
    a, b, c, d = real(z), imag(z), real(w), imag(w)
    return make_complex(fma(a, c, -(b * d)), fma(a, d, b * c))


def _divide(z: Node, w: Node) -> Node:
    """Smith's method, with NumPy's roundings. An operand at either end of the range is scaled first."""
    (a, b, _, undo), (c, d, scale, _) = _in_range(z), _in_range(w)
    is_flat = abs(c) >= abs(d)
    large, small, first, second = (where(is_flat, x, y) for x, y in ((c, d), (d, c), (a, b), (b, a)))
    ratio = small / large
    reciprocal, cross = 1 / (large + small * ratio), first * ratio
    numerators = first + second * ratio, where(is_flat, second - cross, cross - second)
    parts = (numerator * reciprocal * (undo * scale) for numerator in numerators)
    by_zero = equal(c, 0) & equal(d, 0)
    return make_complex(*(where(by_zero, given * np.inf, part) for given, part in zip((a, b), parts, strict=True)))


def _in_range(z: Node) -> tuple[Node, Node, Node, Node]:
    """The parts times a power of two, that power, and its reciprocal."""
    x, y, limits = real(z), imag(z), np.finfo(z.dtype)
    most, least = float(limits.max) / 16, float(limits.smallest_normal / limits.eps)
    is_large, is_small = (abs(x) > most) | (abs(y) > most), (abs(x) < least) & (abs(y) < least)
    scale, undo = (
        where(is_large, 16.0**-sign, where(is_small, constant(float(limits.eps) ** (-2 * sign), x.dtype), 1))
        for sign in (1, -1)
    )
    return x * scale, y * scale, scale, undo


def _equal(z: Node, w: Node) -> Node:
    return equal(real(z), real(w)) & equal(imag(z), imag(w))


def _not_equal(z: Node, w: Node) -> Node:
    return ~_equal(z, w)


def _ordered(z: Node, w: Node, by_imag: Node) -> Node:
    """Compares by the real parts, and where those are equal by `by_imag`. Nothing is in order with a NaN."""
    return where(equal(real(z), real(w)), by_imag, (real(z) < real(w)) & ~isnan(imag(z)) & ~isnan(imag(w)))


def _less(z: Node, w: Node) -> Node:
    return _ordered(z, w, imag(z) < imag(w))


def _less_equal(z: Node, w: Node) -> Node:
    return _ordered(z, w, imag(z) <= imag(w))


def _maximum(z: Node, w: Node) -> Node:
    return where(isnan(z) | (z >= w), z, w)


def _minimum(z: Node, w: Node) -> Node:
    return where(isnan(z) | (z <= w), z, w)


def _where(condition: Node, z: Node, w: Node) -> Node:
    return make_complex(where(condition, real(z), real(w)), where(condition, imag(z), imag(w)))


def _cast(x: Node, *, dtype: DType) -> Node:
    if not is_complex(x.dtype):
        return make_complex(cast(x, part_of(dtype)), 0)
    if is_complex(dtype):
        return make_complex(cast(real(x), part_of(dtype)), cast(imag(x), part_of(dtype)))
    return cast(real(x), BOOL) | cast(imag(x), BOOL) if dtype == BOOL else cast(real(x), dtype)


_FUNCTIONS = {
    body.__name__.removeprefix("_"): Function(body)
    for body in (
        _add, _subtract, _negative, _multiply, _divide, _equal, _not_equal, _less, _less_equal, _maximum, _minimum,
        _where, _cast,
    )
}  # fmt: skip
