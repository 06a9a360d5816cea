"""Flattens a model's graph: each call of a function becomes the nodes of its body."""

from __future__ import annotations

import graphlib
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, OperatorSetIdProto

from lanewise.onnx import schemas
from lanewise.onnx.errors import ModelError
from lanewise.onnx.registry import REGISTERED, STANDARD, canonical_domain, full_name

MOST_NODES = 200_000
"""The most nodes after inlining. A few small functions that call each other can stand for any number."""

_Identity: TypeAlias = tuple[str, str, str]
"""A function's domain, name and overload."""


class FlatNode(NamedTuple):
    """A node of the flattened graph.

    Its values go by keys: a name of the main graph, or a call's number and a name of its body. None is no value.
    """

    domain: str
    op_type: str
    opset: int | None
    inputs: tuple[Hashable, ...]
    outputs: tuple[Hashable, ...]
    attributes: tuple[AttributeProto, ...]
    label: str
    stands_for: str | None
    """The standard operator whose body it is part of."""
    key: Callable[[str], Hashable]
    """Gives the key of a name that a graph among its attributes uses."""


class _Frame(NamedTuple):
    """A graph or a function's body that is being flattened."""

    nodes: Iterator[NodeProto]
    opsets: Mapping[str, int]
    key: Callable[[str], Hashable]
    attributes: Mapping[str, AttributeProto] | None
    """The attributes of the call. None in the main graph."""
    label: str = ""
    stands_for: str | None = None


def flattened(model: ModelProto, graph: GraphProto) -> list[FlatNode]:
    """The nodes of the model's graph, or of a graph inside it, with the calls of functions inlined."""
    local = {(canonical_domain(f.domain), f.name, f.overload): f for f in model.functions}
    local = {identity: function for identity, function in local.items() if not _is_lowered(identity)}
    _check_calls(graph.node, local)
    stack = [_Frame(iter(graph.node), _opsets(model.opset_import), lambda name: name or None, None)]
    flat: list[FlatNode] = []
    numbers = itertools.count()
    while stack:
        proto = next(stack[-1].nodes, None)
        if proto is None:
            stack.pop()
            continue
        node, identity = _resolved(proto, stack[-1]), _identity(proto)
        body = local.get(identity)
        if body is None and not _is_lowered(identity) and (body := _standard_body(node)):
            node = node._replace(stands_for=node.stands_for or node.op_type)
        if body is None:
            # ONNX leaves the names that begin so to the tools that write a model, and they mean nothing to a run.
            flat.append(node._replace(attributes=tuple(a for a in node.attributes if not a.name.startswith("__"))))
            continue
        stack.append(_entered(node, body, next(numbers), stack[-1].opsets))
        # Copies, because a body may return an input, or one value twice.
        copy = node._replace(domain="", op_type="Identity", opset=schemas.NEWEST_OPSET, attributes=())
        pairs = zip(map(stack[-1].key, body.output), node.outputs, strict=False)
        flat += [copy._replace(inputs=(inner,), outputs=(outer,)) for inner, outer in pairs if outer is not None]
    return flat


def graphs_in(attribute: AttributeProto) -> list[GraphProto]:
    return [*attribute.graphs, *([attribute.g] if attribute.HasField("g") else [])]


def _identities(nodes: Iterable[NodeProto]) -> Iterator[_Identity]:
    """What the nodes call, and the nodes of the graphs inside them."""
    for node in nodes:
        yield _identity(node)
        for attribute in node.attribute:
            for graph in graphs_in(attribute):
                yield from _identities(graph.node)


def _identity(node: NodeProto) -> _Identity:
    return canonical_domain(node.domain), node.op_type, node.overload


def _is_lowered(identity: _Identity) -> bool:
    domain, op_type, _ = identity
    return (domain, op_type) in REGISTERED or full_name(domain, op_type) in STANDARD


def _check_calls(nodes: Iterable[NodeProto], local: Mapping[_Identity, FunctionProto]) -> None:
    """Refuses a function that calls itself, and a model that inlining would make too large."""
    calls = {identity: [*_identities(function.node)] for identity, function in local.items()}
    counts: dict[_Identity, int] = {}
    try:
        for identity in graphlib.TopologicalSorter(calls).static_order():
            counts[identity] = 1 + sum(counts[callee] for callee in calls.get(identity, ()))
    except graphlib.CycleError as error:
        raise ModelError(f"function {error.args[1][0][1]!r} calls itself") from None
    if sum(counts.get(identity, 1) for identity in _identities(nodes)) > MOST_NODES:
        raise ModelError(f"the model has more than {MOST_NODES:,} nodes, counting those of the functions that it calls")


def _opsets(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {canonical_domain(entry.domain): entry.version for entry in imports}


def _resolved(node: NodeProto, frame: _Frame) -> FlatNode:
    """The node with keys for its names, and with the attributes that it takes from the function's call."""
    if not all(isinstance(text, str) for text in (node.op_type, node.domain, *(a.name for a in node.attribute))):
        raise ModelError(f"a name in node {node.name!r} is not UTF-8")
    attributes = []
    for attribute in node.attribute:
        if not attribute.ref_attr_name or frame.attributes is None:
            attributes.append(attribute)
        elif attribute.ref_attr_name in frame.attributes:
            attributes.append(AttributeProto())
            attributes[-1].CopyFrom(frame.attributes[attribute.ref_attr_name])
            attributes[-1].name = attribute.name
    domain = canonical_domain(node.domain)
    which = f"node {node.name!r}" if node.name else f"node that gives {next(iter(node.output), '')!r}"
    inputs, outputs = (tuple(map(frame.key, names)) for names in (node.input, node.output))
    label = f"{node.op_type} {which}{frame.label}"
    opset = frame.opsets.get(domain)
    return FlatNode(domain, node.op_type, opset, inputs, outputs, tuple(attributes), label, frame.stands_for, frame.key)


def _standard_body(node: FlatNode) -> FunctionProto | None:
    """The body that ONNX gives an operator for which we have no lowering, if it is the same for every use."""
    schema = None if node.domain or node.opset is None else schemas.find(node.op_type, node.opset)
    if schema is None or not schema.function_body.node:
        return None
    body = FunctionProto()
    body.CopyFrom(schema.function_body)
    body.attribute_proto.extend(formal.default_value for formal in schema.attributes.values())
    return body


def _entered(call: FlatNode, body: FunctionProto, number: int, opsets: Mapping[str, int]) -> _Frame:
    if len(call.inputs) > len(body.input) or len(call.outputs) > len(body.output):
        raise ModelError(f"{call.label}: the function has {len(body.input)} inputs and {len(body.output)} outputs")
    given = dict.fromkeys(["", *body.input]) | dict(zip(body.input, call.inputs, strict=False))
    return _Frame(
        iter(body.node),
        {**opsets, **_opsets(body.opset_import)},
        lambda name: given.get(name, (number, name)),
        {attribute.name: attribute for attribute in (*body.attribute_proto, *call.attributes)},
        label=f" in {call.op_type}",
        stands_for=call.stands_for,
    )
