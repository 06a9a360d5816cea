"""Element-wise functions written on the primitives.

A function stays one node through tracing and fusion, and is expanded only when its kernel is rendered. A target that
has an instruction with the same bits may use that instead.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeAlias, TypeVar

from lanewise.ir.dtypes import BOOL, FLOAT32, DType, is_half
from lanewise.ir.node import Node, Operand, as_nodes, cast, common_shape, topological

Body = TypeVar("Body", bound=Callable[..., Node])
Shortcut: TypeAlias = Callable[..., tuple[Node, Node]]


class Function:
    """Decorates `def f(x: Node, ..., *, option=...) -> Node`. Keywords are compiled in.

    The body never sees a 16-bit float: such operands are widened to float32, and a float32 result is rounded back.
    """

    def __init__(self, body: Callable[..., Node]) -> None:
        self.name = body.__name__
        self.body = self.fast_body = body
        self.shortcut_body: Shortcut | None = None
        functools.update_wrapper(self, body)

    def fast(self, body: Body) -> Body:
        """Decorates the body to use under `precision="fast"`."""
        self.fast_body = body
        return body

    def shortcut(self, body: Shortcut) -> Shortcut:
        """Decorates a cheaper way to the same bits, for targets with no instruction for a function that the body calls.

        A shortcut gives a condition and a value. The condition should seldom hold, and where it does the value may be
        anything.
        """
        self.shortcut_body = body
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
    """A function with the dtypes of its operands and its keywords: all that its expansion depends on."""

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
    """The function's body for these dtypes and keywords. `fast` takes the body for `precision="fast"`."""
    function = application.function
    return _expanded(function.fast_body if fast else function.body, application)


@functools.lru_cache(maxsize=4096)
def shortcut_expansion(application: Application, shortcut: Shortcut) -> Expansion:
    """The expansion of a shortcut. Its result is a `rarely` node, which falls back on the function itself."""

    def body(*arguments: Node, **options: Hashable) -> Node:
        is_unusual, value = shortcut(*arguments, **options)
        return rarely(is_unusual, application.function(*arguments, **options), value)

    return _expanded(body, application)


def _expanded(body: Callable[..., Node], application: Application) -> Expansion:
    arguments = tuple(Node("input", (), dtype, (), ()) for dtype in application.dtypes)
    result = body(*arguments, **dict(application.options))
    return Expansion(arguments, [node for node in topological([result]) if node not in arguments], result)


def rarely(condition: Node, value: Node, otherwise: Node) -> Node:
    """`where(condition, value, otherwise)`, with `value` computed out of line, and only for a vector that needs it.

    `value` is one call of a `Function`. Its operands are computed always, so the rare work belongs in its body.
    """
    if value.op != "apply" or condition.dtype != BOOL or value.dtype != otherwise.dtype:
        raise TypeError("rarely takes a condition, a call of a Function, and a value of the same dtype")
    args = (condition, otherwise, *value.args)
    return Node("rarely", args, value.dtype, common_shape(args), value.attr)
