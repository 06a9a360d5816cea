"""Flattens a model's graph: each call of a function becomes the nodes of its body."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from onnx import AttributeProto, FunctionProto, ModelProto, NodeProto, OperatorSetIdProto

from lanewise.onnx import schemas
from lanewise.onnx.errors import ModelError
from lanewise.onnx.registry import REGISTERED, STANDARD, canonical_domain

MOST_NODES = 200_000
"""A few small functions that call each other can stand for any number."""


class FlatNode(NamedTuple):
    """Its values go by keys: a name of the main graph, or a call's number and a name of its body. None is no value."""

    domain: str
    op_type: str
    opset: int | None
    inputs: tuple[Hashable, ...]
    outputs: tuple[Hashable, ...]
    attributes: tuple[AttributeProto, ...]
    label: str
    stands_for: str | None
    """The standard operator whose body it is part of."""


class _Frame(NamedTuple):
    nodes: Iterator[NodeProto]
    opsets: Mapping[str, int]
    key: Callable[[str], Hashable]
    attributes: Mapping[str, AttributeProto]
    function: Hashable = None
    label: str = ""
    stands_for: str | None = None


def flattened(model: ModelProto) -> list[FlatNode]:
    local = {(canonical_domain(f.domain), f.name, f.overload): f for f in model.functions}
    stack = [_Frame(iter(model.graph.node), _opsets(model.opset_import), lambda name: name or None, {})]
    flat: list[FlatNode] = []
    for number in range(MOST_NODES):
        while stack and (proto := next(stack[-1].nodes, None)) is None:
            stack.pop()
        if not stack or proto is None:
            return flat
        node = _resolved(proto, stack[-1])
        identity = (node.domain, node.op_type, proto.overload)
        is_lowered = identity[:2] in REGISTERED or (not node.domain and node.op_type in STANDARD)
        body = None if is_lowered else local.get(identity) or _standard_body(node)
        if body is None:
            flat.append(node)
            continue
        if any(frame.function == identity for frame in stack):
            raise ModelError(f"function {node.op_type!r} calls itself")
        if identity not in local:
            node = node._replace(stands_for=node.stands_for or node.op_type)
        frame = _entered(node, body, number, stack[-1].opsets)._replace(function=identity)
        stack.append(frame)
        for name, result in zip(body.output, node.outputs, strict=False):
            if result is not None:  # a copy, because a body may return an input, or one value twice
                copy = node._replace(domain="", op_type="Identity", opset=schemas.NEWEST_OPSET, attributes=())
                flat.append(copy._replace(inputs=(frame.key(name),), outputs=(result,)))
    raise ModelError(f"the model has more than {MOST_NODES:,} nodes, counting those of the functions that it calls")


def _opsets(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {canonical_domain(entry.domain): entry.version for entry in imports}


def _resolved(node: NodeProto, frame: _Frame) -> FlatNode:
    if not all(isinstance(text, str) for text in (node.op_type, node.domain, *(a.name for a in node.attribute))):
        raise ModelError(f"a name in node {node.name!r} is not UTF-8")
    attributes = []
    for attribute in node.attribute:
        if not attribute.ref_attr_name or frame.function is None:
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
    return FlatNode(domain, node.op_type, opset, inputs, outputs, tuple(attributes), label, frame.stands_for)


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
