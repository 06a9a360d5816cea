"""Finds all that a model uses and Lanewise lacks, so that one error lists it."""

from collections.abc import Iterator, Sequence

from onnx import AttributeProto, GraphProto, ModelProto

from lanewise.onnx import schemas
from lanewise.onnx.errors import ModelError, UnsupportedError
from lanewise.onnx.inlining import FlatNode, flattened, graphs_in
from lanewise.onnx.registry import REGISTERED, STANDARD, full_name
from lanewise.onnx.tensors import DTYPES, type_name

_TYPE_ATTRIBUTES = ("to", "output_dtype", "output_datatype", "precision", "stash_type")


def refuse_unsupported(model: ModelProto, nodes: Sequence[FlatNode]) -> None:
    operators: set[str] = set()
    opsets: set[str] = set()
    types = set(_graph_types(model.graph))
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if (newest := _outrun(node)) is not None:
            opsets.add(
                f"opset {node.opset} of {node.domain or 'ai.onnx'}, which is newer than the {newest} that we know"
            )
        if lack := _lack(node) if newest is None else _lack_in(node, newest):
            operators.add(node.stands_for or lack)
        for attribute in node.attributes:
            types.update(_attribute_types(node, attribute))
            for graph in graphs_in(attribute):
                types.update(_graph_types(graph))
                pending += flattened(model, graph)
    if operators or types or opsets:
        raise UnsupportedError(operators, types, opsets)


def _outrun(node: FlatNode) -> int | None:
    """The newest opset that we know, if the node's is newer."""
    newest = schemas.NEWEST_OPSETS.get(node.domain)
    is_newer = newest is not None and (node.opset or 0) > newest
    return newest if is_newer and (node.domain, node.op_type) not in REGISTERED else None


def _lack_in(node: FlatNode, opset: int) -> str | None:
    """The operator's name, if we would lack it in that opset too.

    Of one that the opset does not have, nothing can be said.
    """
    schema = schemas.find(node.op_type, opset, node.domain)
    return None if schema is None or schema.function_body.node else _lack(node._replace(opset=opset))


def _lack(node: FlatNode) -> str | None:
    """The operator's name for the error, if we lack it."""
    if (node.domain, node.op_type) in REGISTERED:
        return None
    if (name := full_name(node.domain, node.op_type)) not in STANDARD:
        return name or "(no name)"
    if node.opset is None:
        family = node.domain or "the standard operators"
        raise ModelError(f"the model imports no version of {family}; the file may be truncated")
    if schemas.find(node.op_type, node.opset, node.domain) is None:
        return f"{name} (in opset {node.opset})"
    return None


def _graph_types(graph: GraphProto) -> Iterator[str]:
    codes = [tensor.data_type for tensor in graph.initializer]
    codes += [tensor.values.data_type for tensor in graph.sparse_initializer]
    for value in (*graph.input, *graph.output, *graph.value_info):
        kind = value.type.WhichOneof("value")
        if kind not in (None, "tensor_type"):
            yield kind.removesuffix("_type")
        codes.append(value.type.tensor_type.elem_type)
    yield from _lacking(codes)


def _attribute_types(node: FlatNode, attribute: AttributeProto) -> Iterator[str]:
    tensors = (attribute.t, attribute.sparse_tensor.values, *attribute.tensors)
    yield from _lacking([tensor.data_type for tensor in tensors])
    if not node.domain and attribute.name in _TYPE_ATTRIBUTES:
        yield from _lacking([attribute.i])
    if not node.domain and attribute.name in ("value_string", "value_strings"):
        yield "string"


def _lacking(codes: Sequence[int]) -> list[str]:
    """The names of the types that we lack among these. 0 is a type that is not stated."""
    return [type_name(code) for code in codes if code and code not in DTYPES]
