"""Matrix products. What surrounds them fuses with its neighbours."""

import numpy as np

from lanewise import ir, ops
from lanewise.graph.recorder import Inline
from lanewise.ir import Node
from lanewise.onnx.registry import Call, lowers
from lanewise.ops.products import matmul
from lanewise.ops.promotion import widened
from lanewise.ops.shapes import stretch


@lowers("MatMul")
def matrix_product(call: Call, a: Node, b: Node) -> Node:
    return matmul(a, b, call.label)


@lowers("Gemm")
def general_product(
    call: Call, a: Node, b: Node, c: Node | None = None, *, alpha: float, beta: float, transA: int, transB: int
) -> Node:
    if b.ndim != 2 or (a.ndim != 2 and call.version < 29):
        raise ValueError(f"A and B must be matrices, but their shapes are {a.shape} and {b.shape}")
    a, b = widened(_transposed(a) if transA else a), widened(_transposed(b) if transB else b)
    result = _scaled(matmul(a, b, call.label), alpha)
    if c is None or beta == 0:
        return result
    return ops.add.build(result, _scaled(stretch("gemm", "C", widened(c), result.shape), beta))


@lowers("Einsum")
def einstein_sum(call: Call, *operands: Node, equation: str) -> Node:
    """NumPy's `einsum`, traced as it is on a graph's values, so that it fuses."""
    np.einsum(equation, *(np.zeros([1] * x.ndim) for x in operands))  # for the errors that no sizes can cure
    recorder = Inline(call.scope)
    return recorder.node_of(np.einsum(equation, *(recorder.given(widened(x)) for x in operands)))


def _transposed(x: Node) -> Node:
    return x if x.ndim < 2 else ir.permute(x, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))


def _scaled(x: Node, factor: float) -> Node:
    """`x * factor`. A small whole factor keeps integers exact."""
    if factor == 1:
        return x
    return ops.multiply.build(x, int(factor) if factor.is_integer() and 0 <= factor < 128 else factor)
