"""Element-wise functions written on the primitives.

A function stays one node through tracing and fusion, and is expanded only when its kernel is rendered. A target that
has an instruction with the same bits may use that instead.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import NamedTuple

from lanewise.ir.dtypes import BOOL, FLOAT32, DType, is_half
from lanewise.ir.node import Node, Operand, as_nodes, cast, common_shape, topological


class Function:
    """Decorates `def f(x: Node, ..., *, option=...) -> Node`. Keywords are compiled in.

    The body never sees a 16-bit float: such operands are widened to float32, and a float32 result is rounded back.
    """

    def __init__(self, body: Callable[..., Node]) -> None:
        self.name = body.__name__
        self.body = self.fast_body = body
        functools.update_wrapper(self, body)

    def fast(self, body: Callable[..., Node]) -> Callable[..., Node]:
        """Decorates the body to use under `precision="fast"`."""
        self.fast_body = body
        return body

    def __call__(self, *operands: Operand, **options: Hashable) -> Node:
        given = as_nodes(operands)
        half = next((arg.dtype for arg in given if is_half(arg.dtype)), None)
        args = given if half is None else tuple(cast(x, FLOAT32) if is_half(x.dtype) else x for x in given)
        application = Application(self, tuple([arg.dtype for arg in args]), tuple(options.items()))
        result = Node("apply", args, expansion(application).result.dtype, common_shape(args), application)
        return cast(result, half) if half is not None and result.dtype == FLOAT32 else result

    def __repr__(self) -> str:
        return self.name


class Application(NamedTuple):
    function: Function
    dtypes: tuple[DType, ...]
    options: tuple[tuple[str, Hashable], ...] = ()

    def __repr__(self) -> str:
        return " ".join([self.function.name, *(f"{key}={value!r}" for key, value in self.options)])


class Expansion(NamedTuple):
    """A function's body as a graph of scalars."""

    arguments: tuple[Node, ...]
    nodes: list[Node]
    """The rest of the graph, each node after its operands."""
    result: Node


@functools.lru_cache(maxsize=4096)
def expansion(application: Application, fast: bool = False) -> Expansion:
    function = application.function
    arguments = tuple(Node("input", (), dtype, (), ()) for dtype in application.dtypes)
    result = (function.fast_body if fast else function.body)(*arguments, **dict(application.options))
    return Expansion(arguments, [node for node in topological([result]) if node not in arguments], result)


def rarely(condition: Node, value: Node, otherwise: Node) -> Node:
    """`where(condition, value, otherwise)`, with `value` computed out of line, and only for a vector that needs it.

    `value` is one call of a `Function`. Its operands are computed always, so the rare work belongs in its body.
    """
    if value.op != "apply" or condition.dtype != BOOL or value.dtype != otherwise.dtype:
        raise TypeError("rarely takes a condition, a call of a Function, and a value of the same dtype")
    args = (condition, otherwise, *value.args)
    return Node("rarely", args, value.dtype, common_shape(args), value.attr)
