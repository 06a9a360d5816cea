"""A graph as the steps that build it, so that it can be lowered for named sizes and again for particular ones."""

import graphlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from lanewise.graph.regions.conditions import plain_name
from lanewise.graph.scope import NeedsSizes, NeedsValue, Scope
from lanewise.ir import Array, DType, Node, Shape
from lanewise.ir.caching import cached_property

USER_ERRORS = (ValueError, TypeError, IndexError, OverflowError)


@dataclass(frozen=True, eq=False)
class Input:
    """The declaration of one of a graph's inputs."""

    dtype: DType
    shape: Shape | None
    """Each size is an integer or one name. None is any shape."""
    default: Array | None = None

    @cached_property
    def labels(self) -> tuple[str | None, ...]:
        """The name of each axis's size, where it has one."""
        return tuple(map(plain_name, self.shape or ()))

    def __repr__(self) -> str:
        return f"{self.dtype}{'' if self.shape is None else list(self.shape)}"


class Step(NamedTuple):
    """One operation of a recipe. Its operands and results are keys."""

    build: Callable[[Scope, list[Any]], Sequence[Node]]
    """Makes the results' nodes. It is given a node for each operand, or None where its key is None."""
    operands: tuple[Hashable, ...]
    results: Sequence[Hashable]
    label: str = ""
    """What its errors begin with."""
    find: Callable[..., Array] | None = None
    """For a step that the host runs in place of `build`: gives its one result, a vector of int64, from arrays."""

    @classmethod
    def finding(cls, find: Callable[..., Array], operands: Sequence[Hashable], result: Hashable, label: str) -> Self:
        """A step that the host runs between two segments."""
        return cls(lambda scope, nodes: (), tuple(operands), (result,), label, find)

    def lower(self, scope: Scope, operands: list[Any]) -> list[Node]:
        """Builds the step, with its label in front of any error's message."""
        try:
            return scope.lower(lambda: self.build(scope, operands), self.label)
        except (NeedsSizes, NeedsValue) as need:
            need.args = (f"{self.label}: {need}" if self.label else str(need),)
            raise
        except USER_ERRORS as error:
            if not self.label:
                raise
            kind = next(kind for kind in USER_ERRORS if isinstance(error, kind))
            raise kind(f"{self.label}: {error}") from error


@dataclass(frozen=True)
class Recipe:
    """A graph's inputs, steps and outputs. Each value is known by a key, and an input's key is its name."""

    inputs: Mapping[str, Input]
    steps: Sequence[Step]
    """Each comes after those that it needs."""
    outputs: Mapping[str, Hashable]

    @property
    def required(self) -> dict[str, Input]:
        """The inputs that have no default."""
        return {name: declared for name, declared in self.inputs.items() if declared.default is None}

    @property
    def shapes(self) -> list[Shape]:
        """The shapes of the required inputs that declare one."""
        return [declared.shape for declared in self.required.values() if declared.shape is not None]

    def lower(self, scope: Scope, shapes: Mapping[str, Shape | None]) -> list[Node]:
        """The outputs, for inputs of these shapes. Those that are left out have their defaults."""
        nodes: dict[Hashable, Node] = {}
        for name, declared in self.inputs.items():
            if declared.default is not None and name not in shapes:
                nodes[name] = scope.constant(declared.default)
            elif (shape := shapes[name]) is None:
                raise NeedsSizes(f"input {name!r} has no declared shape")
            else:
                nodes[name] = scope.input(name, declared.dtype, shape)
        return lower_steps(self.steps, scope, nodes, self.outputs.values())


def lower_steps(
    steps: Iterable[Step], scope: Scope, given: Mapping[Hashable, Node], wanted: Iterable[Hashable]
) -> list[Node]:
    """Lowers the steps in turn, from the given values, and gives the nodes of the wanted ones."""
    nodes = dict(given)
    for step in steps:
        results = step.lower(scope, [None if key is None else nodes[key] for key in step.operands])
        nodes.update(zip(step.results, results, strict=True))
    return [nodes[key] for key in wanted]


def needed_steps(steps: Iterable[Step], wanted: Iterable[Hashable]) -> list[Step]:
    """The steps that the wanted values depend on, in an order that works. Raises `graphlib.CycleError`."""
    listed = list(steps)
    producers = {key: position for position, step in enumerate(listed) for key in step.results if key is not None}
    needs: dict[int, list[int]] = {}
    pending = [producers[key] for key in wanted if key in producers]
    while pending:
        position = pending.pop()
        if position not in needs:
            needs[position] = [producers[key] for key in listed[position].operands if key in producers]
            pending += needs[position]
    is_sorted = all(need < position for position, found in needs.items() for need in found)
    return [listed[k] for k in (sorted(needs) if is_sorted else graphlib.TopologicalSorter(needs).static_order())]
