"""The large matrix product of a graph. NumPy computes it between kernels, and an exported object from nodes."""

import functools

import numpy as np

from lanewise import ir
from lanewise.ir import Affine, Array, Node, Size, affine, sizes
from lanewise.ir.dtypes import BOOL
from lanewise.ir.marks import marked
from lanewise.ops.derivatives import conjugate, summed_to
from lanewise.ops.promotion import common, widened
from lanewise.ops.requirements import require_equal
from lanewise.ops.shapes import broadcast_shapes

FEW_TERMS = 4
"""A product with so few terms for each element fuses with its neighbours."""
_ROWS = 4
"""So many rows share each load of the right operand."""
_TERMS = 8
"""So many terms are added to each other before they are added to a sum."""


def matmul(a: Node, b: Node, name: str = "matmul", line: str = "") -> Node:
    """`a @ b`, called `name` in reports. 16-bit floats are multiplied as float32 and rounded once."""
    message = f"matmul: operands of shapes {a.shape} and {b.shape} cannot be multiplied"
    if not a.ndim or not b.ndim:
        raise ValueError(message)
    inner = require_equal(a.shape[-1], b.shape[-min(2, b.ndim)], message)
    stack = broadcast_shapes("matmul", [a.shape[:-2], b.shape[:-2]])
    shape = (*stack, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    dtype = common(a.dtype, b.dtype)
    a, b = (widened(ir.cast(x, dtype)) for x in (a, b))
    product = ir.call(ir.HostFunction(name, multiply, line, _in_nodes), [a, b], a.dtype, shape)
    if type(inner) is int and inner <= FEW_TERMS:
        return ir.cast(_Product(product).whole(), dtype)
    return ir.cast(marked(product, [a, b], _pullback), dtype)


def _pullback(cotangent: Node, result: Node, a: Node, b: Node) -> list[Node]:
    def adjoint(x: Node) -> Node:
        return ir.permute(conjugate(x), [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])

    sides = _Product(Node("call", (a, b), result.dtype, result.shape))
    cotangent = ir.reshape(cotangent, (*sides.stack, sides.rows, sides.columns))
    found = matmul(cotangent, adjoint(sides.b)), matmul(adjoint(sides.a), cotangent)
    return [
        ir.reshape(summed_to(x, side.shape), given.shape)
        for x, side, given in zip(found, (sides.a, sides.b), (a, b), strict=True)
    ]


def multiply(a: Array, b: Array, out: Array) -> None:
    if a.ndim > 2 and b.ndim == 2 and a.flags.c_contiguous and a.size and out.size:
        # One tall product is faster than one for each matrix of the stack.
        a, out = a.reshape(-1, a.shape[-1]), out.reshape(-1, out.shape[-1])
    np.matmul(a, b, out=out)


def _in_nodes(call: Node, supplies: ir.Supplies) -> Node:
    return _Product(call).blocked()


class _Product:
    """A matrix product in nodes.

    Its terms have the axes of the stack, then rows, the inner axis and columns. A vector is one row or column.
    """

    def __init__(self, call: Node) -> None:
        a, b = call.args
        self.call = call
        self.a = a if a.ndim > 1 else ir.reshape(a, (1, *a.shape))
        self.b = b if b.ndim > 1 else ir.reshape(b, (*b.shape, 1))
        self.stack = call.shape[: max(a.ndim, b.ndim, 2) - 2]
        self.rows, self.columns = self.a.shape[-2], self.b.shape[-1]
        self.inner = self.a.shape[-1] if isinstance(self.a.shape[-1], int) else self.b.shape[-2]
        self.add, self.multiply = ("or", "and") if call.dtype == BOOL else ("add", "multiply")

    def whole(self) -> Node:
        """The product as element-wise nodes, for a short inner axis."""
        assert isinstance(self.inner, int)
        zero = ir.broadcast_to(ir.constant(0, self.call.dtype), (*self.stack, self.rows, 1, self.columns))
        terms = [self._terms(0, self.rows, 1, k, 1) for k in range(self.inner)]
        return ir.reshape(self._added([zero, *terms]), self.call.shape)

    def blocked(self) -> Node:
        """The product as sums for a block of rows at a time. They share a loop, so the block stays in registers."""
        if 1 in (self.rows, self.columns):
            return ir.reshape(self._reduced(self._terms(0, self.rows, 1, 0, self.inner)), self.call.shape)
        if self.b.op == "view":  # a copy, so that vectors run along its rows
            strides = sizes.dense_strides(self.b.shape, 1)
            self.b = ir.view(ir.reshape(self.b, (sizes.product(self.b.shape),)), self.b.shape, (Affine(0, strides),))
        result, rank = ir.empty((*self.stack, self.rows, self.columns), self.call.dtype), len(self.stack) + 2
        blocks = self.rows // _ROWS
        parts = [(first, blocks, _ROWS) for first in range(_ROWS)] + [(blocks * _ROWS, self.rows - blocks * _ROWS, 1)]
        for first, count, step in parts:
            if count != 0:
                result = ir.update(result, self._sums(first, count, step), ir.slab(rank, rank - 2, first, step))
        return ir.reshape(result, self.call.shape)

    def _sums(self, first: Size, count: Size, step: Size) -> Node:
        rows, whole = (first, count, step), self.inner // _TERMS
        groups = self._added([self._terms(*rows, k * whole, whole) for k in range(_TERMS)])
        rest = self._terms(*rows, whole * _TERMS, self.inner - whole * _TERMS)
        return self._added([self._reduced(groups), self._reduced(rest)])

    def _reduced(self, terms: Node) -> Node:
        return ir.reduce(self.add, terms, [len(self.stack) + 1])

    def _terms(self, row: Size, rows: Size, row_step: Size, inner: Size, count: Size) -> Node:
        """The terms for a slice of the rows, and for `count` positions of the inner axis from `inner` on."""
        shape, rank = (*self.stack, rows, count, self.columns), len(self.stack) + 3
        along = affine.along(rank - 2, rank, 1, inner)

        def spread(x: Node, *matrix: Affine) -> Node:
            stacked = enumerate(x.shape[:-2], len(self.stack) + 2 - x.ndim)
            return ir.view(x, shape, (*(affine.along(axis, rank, int(n != 1)) for axis, n in stacked), *matrix))

        left = spread(self.a, affine.along(rank - 3, rank, row_step, row), along)
        return ir.primitive(self.multiply, left, spread(self.b, along, affine.along(rank - 1, rank)))

    def _added(self, terms: list[Node]) -> Node:
        return functools.reduce(functools.partial(ir.primitive, self.add), terms)
