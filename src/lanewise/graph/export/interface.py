"""The C signature of an exported graph, which the header and the object must agree on."""

import enum
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from lanewise.graph.export.cases import Found
from lanewise.graph.recipe import Input, Recipe
from lanewise.graph.regions.description import Description, described
from lanewise.graph.regions.search import names_in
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
    is_complete: bool
    """Whether the object has every case. If not, `fitting` describes only the sizes of the general one."""
    usual: Description
    """The sizes at which the outputs have the general shapes. Callers allocate by this, so the object checks it."""

    @classmethod
    def of(cls, name: str, recipe: Recipe, cases: Sequence[Found]) -> Self:
        """The interface of a graph with these cases, of which the first is the general one."""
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
        if is_complete := not len(cases[-1].points):
            fitting = described([*usual, *unusual], [case.points for case in cases if case.variant is None], regions)
        else:
            fitting = described([cases[0].points], [case.points for case in cases[1:]], regions[:1])
        names, outputs = tuple(names_in(recipe.shapes)), dict(zip(recipe.outputs, general, strict=True))
        return cls(
            name, names, recipe.required, outputs, ranks, fitting, is_complete, described(usual, unusual, regions)
        )

    def shapes(self, results: Iterable[Node]) -> list[Shape]:
        """The results' shapes, with leading 1s up to the ranks that the header declares."""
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
    """The pairs of a result's length and the general case's along the same axis, where their expressions differ."""
    shapes = [(own.shape[::-1], listed.shape[::-1]) for own, listed in zip(results, general, strict=True)]
    return [(a, b) for pair in shapes for a, b in itertools.zip_longest(*pair, fillvalue=1) if a != b]
