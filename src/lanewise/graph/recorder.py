"""Turns what is done to values into steps. Each step is lowered at once, so a mistake is raised at its own line."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from lanewise import ir, ops
from lanewise.graph.arguments import unmasked
from lanewise.graph.conditions import Condition, plain_name
from lanewise.graph.recipe import Step
from lanewise.graph.scope import MOST_ELEMENTS, NeedsSizes, Scope
from lanewise.graph.value import Value
from lanewise.ir import Node, sizes
from lanewise.ir.dtypes import BOOL, INT64
from lanewise.ops.promotion import checked_dtype, common


class Recorder:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.steps: list[Step] = []
        self.pins: set[Hashable] = set()
        """The results of the steps that hold a value to the shape that was read from it."""

    def constant(self, data: Any) -> Value:
        """Of a copy of `data`, or of a size."""
        if isinstance(data, sizes.Expression):
            return self.define(lambda scope, _: ir.size_value(scope.size(data)), ())
        array = np.asarray(unmasked("a constant", data))
        array = np.array(array, checked_dtype("a constant", array.dtype.newbyteorder("=")), order="C")
        return self.define(lambda scope, _: scope.constant(array), ())

    def define(self, build: Callable[[Scope, list[Any]], Node], arguments: Sequence[Any]) -> Value:
        """`build` is given the arguments, with a node in place of each value, array and list."""
        arguments = [self.constant(x) if _is_data(x) else x for x in arguments]
        values = {position: self.owned(x) for position, x in enumerate(arguments) if isinstance(x, Value)}
        places, plain = tuple(values), [None if isinstance(x, Value) else x for x in arguments]

        def build_step(scope: Scope, nodes: list[Node]) -> list[Node]:
            given = dict(zip(places, nodes, strict=True))
            return [build(scope, [given.get(position, x) for position, x in enumerate(plain)])]

        step = Step(build_step, tuple(value.key for value in values.values()), (len(self.steps),))
        (node,) = step.lower(self.scope, [value.node for value in values.values()])
        self.steps.append(step)
        return Value(self, step.results[0], node)

    def apply(self, operator: ops.Operator[...], operands: Sequence[Any], options: dict[str, Any]) -> Value:
        if operator is ops.squeeze and options.get("axis") is None:  # a named size stays, even in a run where it is 1
            options = {"axis": [axis for axis, size in enumerate(operands[0].node.shape) if size == 1]}
        options = {name: _frozen(operator, name, option) for name, option in options.items()}

        def build(scope: Scope, given: list[Any]) -> Node:
            sized = {name: _option(scope, name, option) for name, option in options.items()}
            return operator.build(*(_operand(scope, x, given) for x in given), **sized)

        return self.define(build, operands)

    def observe(self, value: Value) -> ir.Shape:
        """Its shape, which the user may build on. Sizes that give it another, by cutting a slice short, do not fit."""
        shape = value.node.shape

        def check(scope: Scope, nodes: list[Node]) -> list[Node]:
            if nodes[0].shape != tuple(map(scope.size, shape)):
                raise ValueError(f"the graph uses the shape {shape} of a value, but these sizes give {nodes[0].shape}")
            return nodes

        if (pin := ("shape", value.key)) not in self.pins:
            self.pins.add(pin)
            self.steps.append(Step(check, (value.key,), (pin,)))
        return shape

    def owned(self, value: Value) -> Value:
        if value.recorder is not self:
            raise ValueError(f"{value} belongs to another graph")
        return value


class GraphScope(Scope):
    """For a graph that is defined by hand, where two different names in one place are a slip."""

    def equate(self, left: ir.Size, right: ir.Size, message: str) -> None:
        if plain_name(left) and plain_name(right):
            raise ValueError(f"{message}; sizes that must be equal need the same name")
        super().equate(left, right, message)

    def lower(self, build: Callable[[], Sequence[Node]], label: str) -> list[Node]:
        try:
            return super().lower(build, label)
        except NeedsSizes as need:
            raise ValueError(f"cannot be defined for named sizes: {need}") from None


def _is_data(argument: Any) -> bool:
    return isinstance(argument, list | tuple) or (
        hasattr(argument, "__array__") and not isinstance(argument, Value | np.generic)
    )


def _frozen(operator: ops.Operator[...], name: str, option: Any) -> Any:
    """As it is now: the step is built again later."""
    if isinstance(option, Value):
        raise TypeError(f"{operator.name}: {name} must be known when the graph is defined")
    if isinstance(option, np.ndarray):
        option = option.tolist()
    return tuple(_frozen(operator, name, item) for item in option) if isinstance(option, list | tuple) else option


def _option(scope: Scope, name: str, option: Any) -> Any:
    """With its sizes as they are in this lowering. In a shape, a string is a size's name."""
    if isinstance(option, tuple):
        return tuple(_option(scope, name, item) for item in option)
    is_size = isinstance(option, sizes.Expression) or (name == "shape" and isinstance(option, str))
    return scope.size(option) if is_size else option


def _operand(scope: Scope, operand: Any, all_operands: list[Any]) -> Any:
    """A size takes the type of the other operands, as a Python integer does."""
    if not isinstance(operand, sizes.Expression):
        return scope.operand(operand)
    dtype = common(BOOL, *(x.dtype for x in all_operands if isinstance(x, Node)), int)
    size = scope.size(operand)
    if isinstance(size, int):
        return size
    if dtype.kind in "iu" and dtype != INT64:
        scope.assume(Condition(size, "<=", min(np.iinfo(dtype).max, MOST_ELEMENTS)))
        scope.assume(Condition(np.iinfo(dtype).min, "<=", size))
    return ir.cast(ir.size_value(size), dtype)
