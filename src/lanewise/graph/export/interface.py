"""The C signature of an exported graph, which the header and the object must agree on."""

import enum
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from lanewise.graph.export.cases import Found
from lanewise.graph.readable import Description, described
from lanewise.graph.recipe import Input, Recipe
from lanewise.graph.search import names_in
from lanewise.ir import Node, Shape, Size


class Status(enum.IntEnum):
    OK = 0
    BAD_SIZES = 1
    BAD_MEMORY = 2
    BAD_DATA = 3


class Interface(NamedTuple):
    """The arguments, in order, under the names that the user gave them. The shapes are those of the general case."""

    name: str
    sizes: tuple[str, ...]
    inputs: dict[str, Input]
    outputs: dict[str, Node]
    ranks: tuple[int, ...]
    """For each output, the most axes that it has at any sizes."""
    fitting: Description
    """The sizes that the object accepts."""
    usual: Description
    """Those at which the outputs have the general shapes. Callers allocate by it, so the object checks it."""

    @classmethod
    def of(cls, name: str, recipe: Recipe, cases: Sequence[Found]) -> Self:
        """The first case is the general one."""
        served = [(case.variant.results, case.points) for case in cases if case.variant is not None]
        general, regions = served[0][0], [case.region for case in cases]
        ranks = tuple(max(results[k].ndim for results, _ in served) for k in range(len(general)))
        usual, unusual = [], []
        for results, points in served:
            is_usual = np.ones(len(points), bool)
            for own, listed in _differences(results, general):
                is_usual &= points.value(own) == points.value(listed)
            usual.append(points.where(is_usual))
            unusual.append(points.where(~is_usual))
        fitting = described([*usual, *unusual], [case.points for case in cases if case.variant is None], regions)
        names, outputs = tuple(names_in(recipe.shapes)), dict(zip(recipe.outputs, general, strict=True))
        return cls(name, names, recipe.required, outputs, ranks, fitting, described(usual, unusual, regions))

    def shapes(self, results: Iterable[Node]) -> list[Shape]:
        return [(1,) * (rank - node.ndim) + node.shape for node, rank in zip(results, self.ranks, strict=True)]

    def differences(self, results: Sequence[Node]) -> list[tuple[Size, Size]]:
        return _differences(results, [*self.outputs.values()])

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(f"{self.name}_{suffix}" for suffix in ("workspace_size", "output_shapes", "run"))

    @property
    def arguments(self) -> tuple[list[str], ...]:
        """What each function takes after the sizes, in LLVM IR."""
        arrays = [f"ptr %array{number}" for number in range(len(self.inputs) + len(self.outputs))]
        return [], [f"ptr %shape{k}" for k in range(len(self.outputs))], [*arrays, "ptr %workspace", "i64 %capacity"]


def _differences(results: Sequence[Node], general: Sequence[Node]) -> list[tuple[Size, Size]]:
    """The sizes of the results that are not the very same as the general ones, each with that one."""
    shapes = [(own.shape[::-1], listed.shape[::-1]) for own, listed in zip(results, general, strict=True)]
    return [(a, b) for pair in shapes for a, b in itertools.zip_longest(*pair, fillvalue=1) if a != b]
