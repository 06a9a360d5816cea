"""The tensor graph that all front ends build and all passes read. `node.py` lists its operations."""

from lanewise.ir.affine import Affine, IndexMap
from lanewise.ir.dtypes import Array, DType
from lanewise.ir.elementwise import (
    bitcast,
    ceil,
    convert,
    copysign,
    equal,
    floor,
    fma,
    isnan,
    lookup,
    maximum,
    minimum,
    not_equal,
    rint,
    sqrt,
    trunc,
    where,
)
from lanewise.ir.function import Function, rarely
from lanewise.ir.node import Node, Number, Operand, cast, constant, primitive, topological
from lanewise.ir.program import Precision, Program
from lanewise.ir.sizes import Shape, Size
from lanewise.ir.tensors import (
    HostFunction,
    Supplies,
    broadcast_to,
    call,
    concatenate,
    coordinate,
    empty,
    gather,
    iota,
    parameter,
    permute,
    placeholder,
    reduce,
    reinterpret,
    reshape,
    scan,
    scatter,
    size_value,
    slab,
    slice_axis,
    update,
    view,
)

__all__ = [
    "Affine", "Array", "DType", "Function", "HostFunction", "IndexMap", "Node", "Number", "Operand", "Precision",
    "Program", "Shape", "Size", "Supplies", "bitcast", "broadcast_to", "call", "cast", "ceil", "concatenate",
    "constant",
    "convert", "coordinate", "copysign", "empty", "equal", "floor", "fma", "gather", "iota", "isnan", "lookup",
    "maximum", "minimum", "not_equal", "parameter", "permute", "placeholder", "primitive", "rarely", "reduce",
    "reinterpret", "reshape", "rint", "scan", "scatter", "size_value", "slab", "slice_axis", "sqrt", "topological",
    "trunc", "update", "view", "where",
]  # fmt: skip
