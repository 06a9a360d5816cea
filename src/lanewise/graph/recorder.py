"""Turns what is done to values into steps. Each step is lowered at once, so a mistake is raised at its own line."""

import abc
import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise import ir, ops
from lanewise.capture.call import Subject
from lanewise.graph.arguments import unmasked
from lanewise.graph.recipe import Step
from lanewise.graph.refusal import Refusal
from lanewise.graph.regions.conditions import Condition
from lanewise.graph.scope import MOST_ELEMENTS, NeedsSizes, Scope
from lanewise.graph.tracing.call import Call, Slot
from lanewise.graph.tracing.results import with_parts
from lanewise.graph.value import Value
from lanewise.ir import Array, Node, sizes
from lanewise.ir.dtypes import BOOL, INT64
from lanewise.ops.promotion import checked_dtype, common

_TAKING_ANY_INTEGER = (ops.divide, ops.less, ops.less_equal, ops.greater, ops.greater_equal, ops.equal, ops.not_equal)
_MOST_READ = 64
"""The most elements that an input may have to be read as data. Each of its values then has its own plan."""


class Recorder(abc.ABC):
    """What a `Value` reports its operations to."""

    def __init__(self) -> None:
        self.pins: set[Hashable] = set()
        """The results of the steps that hold a value to the shape that was read from it."""
        self.writes: list[tuple[set[object], str]] = []
        """The memories that jitted functions have written to, each with the line of the call."""
        self._keys = itertools.count()

    @abc.abstractmethod
    def add(self, step: Step, is_users: bool = False) -> list[Node]:
        """Lowers the step, and keeps it. `is_users` says that it is the call of a jitted function."""

    def constant(self, data: Any) -> Value:
        """A value that holds a copy of `data`, or a size."""
        if isinstance(data, sizes.Expression):
            return self.define(lambda scope, _: ir.size_value(scope.size(data)), ())
        array = np.asarray(unmasked("a constant", data))
        array = np.array(array, checked_dtype("a constant", array.dtype.newbyteorder("=")), order="C")
        return self.define(lambda scope, _: scope.constant(array), ())

    def define(self, build: Callable[[Scope, list[Any]], Node], arguments: Sequence[Any]) -> Value:
        """Adds a step with one result.

        `build` gets the arguments, with a node in place of each value, array and list.
        """
        arguments = [self.constant(x) if _is_data(x) else x for x in arguments]
        values = {position: self.owned(x) for position, x in enumerate(arguments) if isinstance(x, Value)}
        places, plain = tuple(values), [None if isinstance(x, Value) else x for x in arguments]

        def build_step(scope: Scope, nodes: list[Node]) -> list[Node]:
            given = dict(zip(places, nodes, strict=True))
            return [build(scope, [given.get(position, x) for position, x in enumerate(plain)])]

        step = Step(build_step, tuple(value.key for value in values.values()), (next(self._keys),))
        return Value(self, step.results[0], self.add(step)[0])

    def apply(self, operator: ops.Operator[...], operands: Sequence[Any], options: dict[str, Any]) -> Value:
        """Adds a step for one of our operators."""
        if operator is ops.squeeze and options.get("axis") is None:
            options = {"axis": operands[0].fixed_ones}
        options = {name: _frozen(operator, name, option) for name, option in options.items()}

        def build(scope: Scope, given: list[Any]) -> Node:
            sized = {name: _option(scope, name, option) for name, option in options.items()}
            return operator.build(*(_operand(scope, operator, x, given) for x in given), **sized)

        result = self.define(build, operands)
        if operator.is_view and isinstance(operands[0], Value):
            result.memories |= operands[0].memories
        return result

    def call(self, subject: Subject, args: Sequence[object], kwargs: Mapping[str, object], is_users: bool) -> Any:
        """Adds a step that traces NumPy code. Only a jitted function (`is_users`) may write to its arguments."""
        call, key = Call(subject, args, kwargs, Value, is_users), next(self._keys)
        faults, earlier_writes = [value.fault_in(self) for value in call.operands], len(self.writes)
        values: list[Value] = []

        def build(scope: Scope, nodes: list[Node]) -> list[Node]:
            given = iter(nodes)
            found, views = call.lower(scope, [fault or next(given) for fault in faults])
            if not is_users and call.form.written:
                raise TypeError(f"{subject.name}: a graph's values never change; write to one in a jitted function")
            for position in itertools.chain(*views - call.form.views) if values else ():
                if (line := self.write_to(values[position], earlier_writes + len(call.form.written))) is not None:
                    raise Refusal(f"{line}: it writes to a value that is a view only at some sizes; pass a copy")
            return found

        operands = tuple(value.key for value, fault in zip(call.operands, faults, strict=True) if fault is None)
        nodes = self.add(Step(build, operands, _Keys(key, call)), is_users)
        count = len(call.form.dtypes)
        for position, operand in enumerate(call.form.written, count):
            value = call.operands[operand]
            if any(call.operands[k].memories & value.memories for k in call.used - {operand}):
                raise Refusal(
                    f"{call.line}: it writes to one of two views of a value; pass the whole, and slice inside"
                )
            self.writes.append((set(value.memories), call.line))
            value.key, value.node, value.writes_seen = (key, position), nodes[position], len(self.writes)
        values += [*(Value(self, (key, position), nodes[position]) for position in range(count)), *call.operands]
        for result, other in call.form.views:
            values[result].memories |= values[other].memories
        return with_parts(lambda _, x: values[x.position] if type(x) is Slot else x, call.form.result, subject.home)

    def write_to(self, value: Value, start: int) -> str | None:
        """The line of the first of `writes`, from `start` on, to memory that the value may have."""
        return next((line for memories, line in self.writes[start:] if memories & value.memories), None)

    def observe(self, value: Value) -> ir.Shape:
        """The value's shape, which the user may build on.

        Sizes that would give it another, by cutting a slice short, are refused from now on.
        """
        shape = value.node.shape

        def check(scope: Scope, nodes: list[Node]) -> list[Node]:
            pairs = zip(nodes[0].shape, map(scope.size, shape), strict=False)
            if nodes[0].ndim != len(shape) or not all(scope.path.decide(Condition(a, "==", b)) for a, b in pairs):
                raise ValueError(f"the graph uses the shape {shape} of a value, but these sizes give {nodes[0].shape}")
            return nodes

        if (pin := ("shape", value.key)) not in self.pins:
            self.add(Step(check, (value.key,), (pin,)))
            self.pins.add(pin)
        return shape

    def has_data(self, value: Value) -> bool:
        """Whether the value's elements can be read while the graph is being built."""
        return False

    def data_of(self, value: Value) -> Array:
        raise TypeError("a graph's value has no data until the graph runs; use lw.where, or a jitted function")

    def owned(self, value: Value) -> Value:
        """The value, if this graph can use it."""
        if (fault := value.fault_in(self)) is not None:
            raise fault
        return value


class _Keys(Sequence[Hashable]):
    """The keys of a call's results. Their number is known only once the call has been lowered."""

    def __init__(self, key: int, call: Call) -> None:
        self._key, self._call = key, call

    def __len__(self) -> int:
        return len(self._call.form.dtypes) + len(self._call.form.written)

    def __getitem__(self, position: Any) -> Any:
        return self._key, range(len(self))[position]


class Inline(Recorder):
    """The recorder for a function on values that is itself called in each lowering, as an ONNX custom operator is."""

    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self._scope = scope
        self._nodes: dict[Hashable, Node] = {}

    def given(self, node: Node) -> Value:
        self._nodes[key := next(self._keys)] = node
        return Value(self, key, node)

    def node_of(self, value: Value) -> Node:
        return self._nodes[self.owned(value).key]

    def has_data(self, value: Value) -> bool:
        """True for a constant. A run may give an input in place of a constant, so a small input counts too."""
        node, inputs = self.node_of(value), self._scope.inputs
        if node in inputs:
            return sizes.provably_le(sizes.product(node.shape), _MOST_READ)
        return inputs.keys().isdisjoint(ir.topological([node]))

    def data_of(self, value: Value) -> Array:
        if not self.has_data(value):
            return super().data_of(value)
        data = self._scope.read(self.node_of(value), "an operand").view()
        if data.dtype == object:
            raise NeedsSizes("an operand depends on the named sizes")
        data.flags.writeable = False
        return data

    def add(self, step: Step, is_users: bool = False) -> list[Node]:
        results = step.lower(self._scope, [self._nodes[key] for key in step.operands])
        self._nodes.update(zip(step.results, results, strict=True))
        return results


def _is_data(argument: Any) -> bool:
    return isinstance(argument, list | tuple) or (
        hasattr(argument, "__array__") and not isinstance(argument, Value | np.generic)
    )


def _frozen(operator: ops.Operator[...], name: str, option: Any) -> Any:
    """An immutable copy of an option, since the step is built again later."""
    if isinstance(option, Value):
        raise TypeError(f"{operator.name}: {name} must be known when the graph is defined")
    if isinstance(option, np.ndarray):
        option = option.tolist()
    return tuple(_frozen(operator, name, item) for item in option) if isinstance(option, list | tuple) else option


def _option(scope: Scope, name: str, option: Any) -> Any:
    """The option, with its sizes as they are in this lowering. In a shape, a string is a size's name."""
    if isinstance(option, tuple):
        return tuple(_option(scope, name, item) for item in option)
    is_size = isinstance(option, sizes.Expression) or (name == "shape" and isinstance(option, str))
    return scope.size(option) if is_size else option


def _operand(scope: Scope, operator: ops.Operator[...], operand: Any, all_operands: list[Any]) -> Any:
    """The operand as the operator takes it. A size gets the type of the other operands, as a Python integer does."""
    if not isinstance(operand, sizes.Expression):
        return scope.operand(operand)
    dtype = common(BOOL, *(x.dtype for x in all_operands if isinstance(x, Node)), int)
    size = scope.size(operand)
    if isinstance(size, int):
        return size
    if dtype.kind in "iu" and dtype.itemsize < INT64.itemsize and operator in _TAKING_ANY_INTEGER:
        dtype = INT64
    if dtype.kind in "iu" and dtype != INT64:
        scope.assume(Condition(size, "<=", min(np.iinfo(dtype).max, MOST_ELEMENTS)))
        scope.assume(Condition(np.iinfo(dtype).min, "<=", size))
    return ir.cast(ir.size_value(size), dtype)
