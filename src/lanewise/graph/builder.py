"""`Graph`, the public class for defining a graph in Python."""

import operator
from collections.abc import Container, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lanewise.graph.definition import Definition
from lanewise.graph.named_size import plain
from lanewise.graph.recipe import Input, Recipe, needed_steps
from lanewise.graph.regions.conditions import plain_name
from lanewise.graph.runtime import Runtime
from lanewise.graph.value import Value
from lanewise.ir import Precision, Size, sizes
from lanewise.ops.promotion import checked_dtype


class Graph:
    """Named inputs, the operators on them, and named outputs. Each node is validated when it is defined.

    Examples:
        >>> g = Graph()
        >>> x = g.input("x", ("batch", 3), "float32")
        >>> g.output("y", x - x.mean(axis=0))
        >>> g.compile().run({"x": np.ones((2, 3), "float32")})["y"].shape
        (2, 3)
    """

    def __init__(self) -> None:
        self._recorder = Definition()
        self._inputs = self._recorder.inputs
        self._outputs: dict[str, Hashable] = {}

    def input(self, name: str, shape: Sequence[int | str], dtype: DTypeLike) -> Value:
        """Declares an input. A size is an integer, or a name that stands for one number throughout a run."""
        _check_name("input", name, self._inputs)
        if isinstance(shape, str) or not isinstance(shape, Sequence):
            raise TypeError(f"input {name!r}: the shape must be a tuple of sizes, not {shape!r}")
        declared = tuple(_size(name, size) for size in shape)
        checked = checked_dtype(f"input {name!r}", np.dtype(dtype).newbyteorder("="))
        return self._recorder.input(name, Input(checked, declared))

    def constant(self, array: Any) -> Value:
        """A value that holds a copy of `array`, so later changes do not reach it. A named size gives an int64."""
        return self._recorder.constant(array)

    def output(self, name: str, value: Value) -> None:
        """Makes `value` a result of each run, under this name."""
        _check_name("output", name, self._outputs)
        if not isinstance(value, Value):
            raise TypeError(f"output {name!r} must be a value of this graph, not {type(value).__name__}")
        self._outputs[name] = self._recorder.owned(value).key

    def compile(self, precision: Precision = "accurate") -> Runtime:
        """A `Runtime` for the graph as it stands now. Machine code is made at the first run."""
        if not self._outputs:
            raise ValueError("the graph has no output; name one with Graph.output")
        steps = needed_steps(self._recorder.steps, [*self._outputs.values(), *self._recorder.pins])
        return Runtime(Recipe(dict(self._inputs), steps, dict(self._outputs)), precision)


def _check_name(role: str, name: str, taken: Container[str]) -> None:
    if not isinstance(name, str):
        raise TypeError(f"an {role}'s name must be a string, not {name!r}")
    if not name or name in taken:
        raise ValueError(f"the graph already has an {role} named {name!r}" if name else f"an {role} needs a name")


def _size(name: str, size: Any) -> Size:
    if isinstance(size, sizes.Expression) and plain_name(size := plain(size)):
        return size
    if isinstance(size, bool) or not (isinstance(size, str) or hasattr(size, "__index__")):
        raise TypeError(f"input {name!r}: a size is an integer or a name, not {size!r}")
    if not size if isinstance(size, str) else operator.index(size) < 0:
        raise ValueError(f"input {name!r}: a size cannot be {size!r}")
    return sizes.named(size) if isinstance(size, str) else operator.index(size)
