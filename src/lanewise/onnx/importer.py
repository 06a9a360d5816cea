"""A model as a recipe: one step for each node."""

import functools
import graphlib
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

from onnx import GraphProto, ModelProto, ValueInfoProto

from lanewise.graph.recipe import Input, Recipe, Step, needed_steps
from lanewise.graph.recorder import Inline
from lanewise.graph.scope import NeedsSizes, Scope
from lanewise.graph.value import Value
from lanewise.ir import Array, Node, Size, sizes
from lanewise.onnx import schemas
from lanewise.onnx.branches import Branch
from lanewise.onnx.errors import ModelError
from lanewise.onnx.inlining import FlatNode, flattened
from lanewise.onnx.registry import REGISTERED, SELECTIONS, STANDARD, Call, full_name
from lanewise.onnx.survey import refuse_unsupported
from lanewise.onnx.tensors import DTYPES, attribute_value, to_array

_Build = Callable[[Scope, list[Any]], Sequence[Node]]


def recipe_of(model: ModelProto, path: Path | None) -> Recipe:
    """The recipe of a model whose file is at `path`, if it has one. Raises `ModelError`."""
    graph = model.graph
    if not graph.output:
        raise ModelError("the model has no graph with an output; the file may be empty or truncated")
    nodes = flattened(model, graph)
    refuse_unsupported(model, nodes)

    constants = _initializers(graph, path)
    inputs = {value.name: _input(value, constants.pop(value.name, None)) for value in graph.input}
    steps = [_constant(name, array) for name, array in constants.items()]
    finds: set[Hashable] = set()
    steps += [step for node in nodes for step in _steps(node, model, path, finds)]
    outputs = {value.name: _output(value) for value in graph.output}
    steps += outputs.values()
    _check_keys([value.name for value in graph.input], steps)
    keys = {name: step.results[0] for name, step in outputs.items()}
    try:
        return Recipe(inputs, needed_steps(steps, keys.values()), keys)
    except graphlib.CycleError as error:
        raise ModelError(f"the graph has a cycle through the {steps[error.args[1][0]].label}") from None


def _initializers(graph: GraphProto, path: Path | None) -> dict[str, Array]:
    dense = {tensor.name: to_array(tensor, path) for tensor in graph.initializer}
    return dense | {tensor.values.name: to_array(tensor, path) for tensor in graph.sparse_initializer}


def _input(value: ValueInfoProto, default: Array | None) -> Input:
    declared = value.type.tensor_type
    if not isinstance(value.name, str) or not value.name or declared.elem_type not in DTYPES:
        raise ModelError(f"input {value.name!r} needs a name and a type")
    dtype = DTYPES[declared.elem_type]
    if default is not None and default.dtype != dtype:
        raise ModelError(f"input {value.name!r} is {dtype}, but its initializer is {default.dtype}")

    def size(axis: int, dimension: Any) -> Size:
        if dimension.HasField("dim_value") and dimension.dim_value >= 0:
            return int(dimension.dim_value)
        # Exporters write "?", "None" or "-1" for sizes that they know nothing of, which need not be equal.
        is_named = isinstance(dimension.dim_param, str) and dimension.dim_param not in ("", "?", "*", "None", "-1")
        return sizes.named(dimension.dim_param if is_named else f"{value.name}.shape[{axis}]")

    shape = tuple(size(*pair) for pair in enumerate(declared.shape.dim)) if declared.HasField("shape") else None
    return Input(dtype, shape, default)


def _constant(name: str, array: Array) -> Step:
    return Step(lambda scope, _: [scope.constant(array)], (), (name,), f"initializer {name!r}")


def _output(value: ValueInfoProto) -> Step:
    """The step that checks an output's declared type."""
    if not isinstance(value.name, str):
        raise ModelError(f"the name of output {value.name!r} is not UTF-8")
    declared = DTYPES.get(value.type.tensor_type.elem_type)

    def build(scope: Scope, nodes: list[Node]) -> list[Node]:
        if declared is not None and nodes[0].dtype != declared:
            raise TypeError(f"it is declared as {declared}, but the graph gives {nodes[0].dtype}")
        return nodes

    return Step(build, (value.name,), (("output", value.name),), f"output {value.name!r}")


def _steps(node: FlatNode, model: ModelProto, path: Path | None, finds: set[Hashable]) -> list[Step]:
    """The steps of one node. `finds` has the keys of the positions that earlier nodes have found."""
    function = REGISTERED.get((node.domain, node.op_type))
    inputs, outputs = _trimmed(node.inputs), node.outputs if node.op_type == "Split" else _trimmed(node.outputs)
    node = node._replace(inputs=inputs, outputs=outputs)
    try:
        attributes = {attribute.name: attribute_value(attribute, path) for attribute in node.attributes}
        if function is None and not node.domain and node.op_type in SELECTIONS:
            return _selection(node, attributes, finds)
        if function is None and (node.domain, node.op_type) == ("", "If"):
            return [_branching(node, attributes, model, path)]
        build = _standard(node, attributes) if function is None else _registered(function, attributes, len(outputs))
    except ValueError as error:
        raise ModelError(f"{node.label}: {error}") from error
    return [Step(build, inputs, outputs, node.label)]


def _trimmed(keys: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """The keys without those at the end that are left out."""
    return keys[: max((position + 1 for position, key in enumerate(keys) if key is not None), default=0)]


def _standard(node: FlatNode, given: dict[str, Any]) -> _Build:
    """Checks a standard operator's node against its schema, and gives what builds it."""
    schema = schemas.find(node.op_type, node.opset or 0, node.domain)
    assert schema is not None, "the survey has refused the others"
    lowering, count = STANDARD[full_name(node.domain, node.op_type)], len(node.outputs)
    schemas.check_form(schema, node.inputs, count, node.attributes)
    attributes = schemas.defaults(schema) | given

    def build(scope: Scope, inputs: list[Any]) -> list[Node]:
        bound = schemas.bind_types(schema, inputs)
        results = lowering(Call(scope, schema.since_version, count, node.label), *inputs, **attributes)
        return schemas.typed(schema, bound, _counted(results, count))

    return build


def _selection(node: FlatNode, given: dict[str, Any], finds: set[Hashable]) -> list[Step]:
    """The steps of an operator whose result's length depends on data.

    Nodes that ask the same share their positions, and so their results' size.
    """
    schema, selection = schemas.find(node.op_type, node.opset or 0), SELECTIONS[node.op_type]
    assert schema is not None, "the survey has refused the others"
    schemas.check_form(schema, node.inputs, len(node.outputs), node.attributes)
    attributes = schemas.defaults(schema) | given

    def prepare(scope: Scope, inputs: list[Any]) -> Sequence[Node]:
        schemas.bind_types(schema, inputs)
        call = Call(scope, schema.since_version, 1, node.label)
        return _counted(selection.prepare(call, *inputs, **attributes), selection.operands)

    def finish(scope: Scope, operands: list[Any]) -> Sequence[Node]:
        call = Call(scope, schema.since_version, 1, node.label)
        return _counted(STANDARD[node.op_type](call, *operands, **attributes), 1)

    found = node.op_type, node.inputs, tuple(sorted(attributes.items()))
    prepared = [(found, position) for position in range(selection.operands)]
    last = Step(finish, (found, prepared[0], *node.inputs[: selection.inputs]), node.outputs, node.label)
    if found in finds:
        return [last]
    finds.add(found)
    first = Step(prepare, node.inputs, prepared, node.label)
    return [first, Step.finding(selection.find, prepared, found, node.label), last]


def _branching(node: FlatNode, graphs: dict[str, Any], model: ModelProto, path: Path | None) -> Step:
    """The step of an If. What the branches take from around them are further operands."""
    _standard(node, graphs)  # for its errors
    branches = {role: _branch(graph, len(node.outputs), model, path) for role, graph in graphs.items()}
    names = list(dict.fromkeys(name for branch in branches.values() for name in branch.outer_names))

    def build(scope: Scope, operands: list[Any]) -> Sequence[Node]:
        outer: dict[Hashable, Node] = dict(zip(names, operands[1:], strict=True))
        bound = {role: functools.partial(branch.lower, scope, outer) for role, branch in branches.items()}
        return _standard(node, bound)(scope, operands[:1])

    return Step(build, (*node.inputs, *map(node.key, names)), node.outputs, node.label)


def _branch(graph: GraphProto, count: int, model: ModelProto, path: Path | None) -> Branch:
    outputs = [value.name for value in graph.output]
    if graph.input or len(outputs) < count or not all(isinstance(name, str) and name for name in outputs):
        raise ValueError(f"a branch must have no inputs and {count} named outputs")
    nodes = flattened(model, graph)
    steps = [_constant(*pair) for pair in _initializers(graph, path).items()]
    steps += [step for node in nodes for step in _steps(node, model, path, set())]
    if selection := next((step for step in steps if step.find), None):
        raise ValueError(f"a branch cannot hold the {selection.label}; move it out of the If")
    return Branch(needed_steps(steps, outputs), outputs)


def _registered(function: Callable[..., Any], attributes: dict[str, Any], count: int) -> _Build:
    """What builds a node with the user's function."""

    def build(scope: Scope, inputs: list[Any]) -> list[Node]:
        recorder = Inline(scope)
        values = [None if node is None else recorder.given(node) for node in inputs]
        try:
            results = _counted(function(*values, **attributes), count)
        except TypeError as error:
            if scope.names and recorder.pins:  # it may have taken a named size for a number
                raise NeedsSizes(str(error)) from error
            raise
        if any(result is None for result in results):
            raise TypeError("the registered function returned None")
        return [recorder.node_of(x if isinstance(x, Value) else recorder.constant(x)) for x in results]

    return build


def _counted(results: Any, count: int) -> Sequence[Any]:
    """The first `count` results, as a list."""
    listed = results if isinstance(results, tuple | list) else [results]
    if len(listed) < count:
        raise ValueError(f"the node has {count} outputs, but the operator gives {len(listed)}")
    return listed[:count]


def _check_keys(inputs: Sequence[str], steps: Sequence[Step]) -> None:
    """Raises if a value is defined twice, or is used and never defined."""
    defined: set[Hashable] = set()
    for label, keys in [("an input", inputs), *((step.label, step.results) for step in steps)]:
        for key in keys:
            if key is not None and key in defined:
                raise ModelError(f"{label}: {_name(key)!r} is defined twice")
            defined.add(key)
    for step in steps:
        for key in step.operands:
            if key is not None and key not in defined:
                raise ModelError(f"{step.label}: nothing defines {_name(key)!r}")


def _name(key: Hashable) -> Hashable:
    return key[1] if isinstance(key, tuple) else key
