"""The large matrix product of a graph, which NumPy computes between kernels."""

import numpy as np

from lanewise import ir
from lanewise.ir import Array, Node
from lanewise.ops.promotion import common, widened
from lanewise.ops.requirements import require_equal
from lanewise.ops.shapes import broadcast_shapes


def multiply_into(a: Array, b: Array, out: Array) -> None:
    if a.ndim > 2 and b.ndim == 2 and a.flags.c_contiguous and a.size and out.size:
        # One tall product is faster than one for each matrix of the stack.
        a, out = a.reshape(-1, a.shape[-1]), out.reshape(-1, out.shape[-1])
    np.matmul(a, b, out=out)


def matmul(a: Node, b: Node, name: str = "matmul", line: str = "") -> Node:
    """`a @ b`, called `name` in reports. 16-bit floats are multiplied as float32 and rounded once."""
    message = f"matmul: operands of shapes {a.shape} and {b.shape} cannot be multiplied"
    if not a.ndim or not b.ndim:
        raise ValueError(message)
    require_equal(a.shape[-1], b.shape[-min(2, b.ndim)], message)
    stack = broadcast_shapes("matmul", [a.shape[:-2], b.shape[:-2]])
    shape = (*stack, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    dtype = common(a.dtype, b.dtype)
    a, b = (widened(ir.cast(x, dtype)) for x in (a, b))
    return ir.cast(ir.call(ir.HostFunction(name, multiply_into, line), [a, b], a.dtype, shape), dtype)
