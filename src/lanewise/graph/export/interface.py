"""The C signature of an exported graph, which the header and the object must agree on."""

import enum
from typing import NamedTuple, Self

from lanewise.graph.recipe import Recipe
from lanewise.graph.variants import Variant
from lanewise.ir import Node


class Status(enum.IntEnum):
    OK = 0
    BAD_SIZES = 1
    BAD_MEMORY = 2
    BAD_DATA = 3


class Interface(NamedTuple):
    """The arguments, in order, under the names that the user gave them."""

    name: str
    sizes: tuple[str, ...]
    inputs: dict[str, Node]
    outputs: dict[str, Node]

    @classmethod
    def of(cls, name: str, recipe: Recipe, variant: Variant) -> Self:
        labels = [label for declared in recipe.required.values() for label in declared.labels if label is not None]
        inputs = dict(zip(recipe.required, variant.program.inputs, strict=False))
        return cls(name, tuple(dict.fromkeys(labels)), inputs, dict(zip(recipe.outputs, variant.results, strict=True)))

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(f"{self.name}_{suffix}" for suffix in ("workspace_size", "output_shapes", "run"))
