"""Holds a node to its operator's schema, in the version that the model's opset selects."""

import functools
from collections.abc import Sequence
from typing import Any

from onnx import AttributeProto, defs
from onnx.defs import OpSchema

from lanewise import ir
from lanewise.ir import DType, Node
from lanewise.onnx.tensors import DTYPES, attribute_value, type_name

OLDEST_OPSET = 7
NEWEST_OPSET = defs.onnx_opset_version()
NEWEST_OPSETS = {"": NEWEST_OPSET, defs.ONNX_ML_DOMAIN: defs.onnx_ml_opset_version()}
_BY_NAME = {f"tensor({type_name(code)})": dtype for code, dtype in DTYPES.items()}


@functools.lru_cache(maxsize=4096)
def find(op_type: str, opset: int, domain: str = "") -> OpSchema | None:
    """The operator's schema in that opset.

    None if the opset lacks it, or has a version that was out of date by `OLDEST_OPSET`.
    """
    if domain:
        is_known = 0 < opset <= NEWEST_OPSETS.get(domain, 0) and defs.has(op_type, opset, domain)
        return defs.get_schema(op_type, opset, domain) if is_known else None
    if not 0 < opset <= NEWEST_OPSET or not defs.has(op_type, opset):
        return None
    schema = defs.get_schema(op_type, opset)
    is_current = defs.get_schema(op_type, max(opset, OLDEST_OPSET)).since_version == schema.since_version
    return schema if is_current else None


def check_form(schema: OpSchema, inputs: Sequence[object], output_count: int, given: Sequence[AttributeProto]) -> None:
    """Raises unless the node has the inputs, outputs and attributes that the schema asks. A missing input is None."""
    for role, count, least, most in [
        ("inputs", len(inputs), schema.min_input, schema.max_input),
        ("outputs", output_count, schema.min_output, schema.max_output),
    ]:
        if not least <= count <= most:
            raise ValueError(
                f"it has {count} {role}, but takes {f'at least {least}' if count < least else f'at most {most}'}"
            )
    for formal, value in zip(_formals(schema.inputs, len(inputs)), inputs, strict=True):
        if value is None and formal.option != OpSchema.FormalParameterOption.Optional:
            raise ValueError(f"input {formal.name!r} is required")
    known = schema.attributes
    for attribute in given:
        if attribute.name not in known:
            raise ValueError(f"version {schema.since_version} has no attribute {attribute.name!r}")
        wanted = int(known[attribute.name].type)  # type: ignore[call-overload]
        if attribute.type != wanted:
            raise ValueError(
                f"attribute {attribute.name!r} must be of type {AttributeProto.AttributeType.Name(wanted)}"
            )
    if missing := {name for name, formal in known.items() if formal.required} - {attribute.name for attribute in given}:
        raise ValueError(f"attribute {min(missing)!r} is required")


def defaults(schema: OpSchema) -> dict[str, Any]:
    return {
        name: attribute_value(formal.default_value, None)
        for name, formal in schema.attributes.items()
        if formal.default_value.type != AttributeProto.UNDEFINED
    }


def bind_types(schema: OpSchema, inputs: Sequence[Node | None]) -> dict[str, DType]:
    """The type that each of the schema's type variables stands for."""
    bound: dict[str, DType] = {}
    for formal, node in zip(_formals(schema.inputs, len(inputs)), inputs, strict=True):
        if node is None:
            continue
        allowed = _allowed(schema.domain, schema.name, formal.name, frozenset(formal.types))
        if node.dtype not in allowed:
            raise TypeError(f"input {formal.name!r} cannot be {node.dtype}; it takes {', '.join(map(str, allowed))}")
        if bound.setdefault(formal.type_str, node.dtype) != node.dtype:
            raise TypeError(f"input {formal.name!r} is {node.dtype}, but an earlier one is {bound[formal.type_str]}")
    return bound


def typed(schema: OpSchema, bound: dict[str, DType], results: Sequence[Node]) -> list[Node]:
    """The results in the types of the inputs that they share a type variable with."""
    formals = _formals(schema.outputs, len(results))
    return [
        ir.cast(node, bound.get(formal.type_str, node.dtype)) for formal, node in zip(formals, results, strict=True)
    ]


def _formals(formals: Sequence[OpSchema.FormalParameter], count: int) -> list[OpSchema.FormalParameter]:
    """The formal parameter for each of `count` values. The last one may be variadic."""
    return [formals[min(position, len(formals) - 1)] for position in range(count)]


@functools.cache
def _allowed(domain: str, op_type: str, name: str, own: frozenset[str]) -> tuple[DType, ...]:
    """The dtypes that an input takes, in this version or in the newest.

    Exporters have often used a type before the standard caught up.
    """
    names = own.union(*(formal.types for formal in defs.get_schema(op_type, domain).inputs if formal.name == name))
    return tuple(dtype for name, dtype in _BY_NAME.items() if name in names)
