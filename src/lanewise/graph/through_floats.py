"""Reads integers that are computed from sizes through floats, as in a letterbox: `int(h * 640 / max(h, w))`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.graph.folding import MOST_EXPRESSIONS
from lanewise.graph.regions.derived import Formula
from lanewise.graph.regions.path import Path
from lanewise.graph.tracing.formulas import Elements, NoFormula
from lanewise.ir import Array, Node, sizes
from lanewise.ir.dtypes import BOOL
from lanewise.ir.guarded import expression_of


def sizes_in(node: Node, path: Path, known: Callable[[Node], Array | None]) -> Array | None:
    """Each element as a size, which may have derived names. None where the node is no such function of the sizes."""
    shape = tuple(size for size in node.shape if isinstance(size, int))
    if node.dtype.kind not in "biu" or len(shape) < node.ndim or sizes.estimate_count(shape) > MOST_EXPRESSIONS:
        return None
    elements, found = _Elements(path, known), np.empty(shape, object)
    try:
        for index in np.ndindex(shape):
            found[index] = expression_of(elements(node, index) + 0)
    except NoFormula:
        return None
    return found


class _Elements(Elements):
    """`Elements` for a graph's nodes, whose sizes are expressions."""

    def __init__(self, path: Path, known: Callable[[Node], Array | None]) -> None:
        super().__init__(path)
        self._value_of = known

    def _element(self, node: Node, index: tuple[int, ...]) -> Any:
        if (value := self._value_of(node)) is not None:
            if value.dtype != object:
                number = value[index].item()
                return Formula("constant", node.dtype, (number,)) if type(number) is float else number
            size = self._path.guarded(value[index])
            return size != 0 if node.dtype == BOOL else size
        maps = node.attr if node.op in ("view", "update") else ()
        numbers = [*(n for x in (node, *node.args) for n in x.shape), *(n for at in maps for n in (at[0], *at[1]))]
        if not all(isinstance(number, int) for number in numbers):
            raise NoFormula
        if node.op == "gather":
            source, *indices = node.args
            places = [self(each, index) for each in indices]
            if not all(
                type(k) is int and 0 <= k < n for k, n in zip(places, map(sizes.hint, source.shape), strict=True)
            ):
                raise NoFormula
            return self(source, tuple(places))
        return super()._element(node, index)
