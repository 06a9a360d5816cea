"""The tensor graph that all front ends build and all passes read. `node.py` lists its operations."""

from lanewise.ir.affine import Affine, IndexMap
from lanewise.ir.dtypes import Array, DType
from lanewise.ir.elementwise import (
    bitcast,
    ceil,
    convert,
    copysign,
    differ,
    equal,
    floor,
    fma,
    imag,
    isnan,
    lookup,
    make_complex,
    maximum,
    minimum,
    not_equal,
    real,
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
    pack,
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
    "Program", "Shape", "Size", "bitcast", "broadcast_to", "call", "cast", "ceil", "concatenate", "constant",
    "convert", "coordinate", "copysign", "differ", "empty", "equal", "floor", "fma", "gather", "imag", "iota", "isnan",
    "lookup", "make_complex", "maximum", "minimum", "not_equal", "pack", "parameter", "permute", "placeholder",
    "primitive", "rarely", "real", "reduce", "reinterpret", "reshape", "rint", "scan", "scatter", "size_value", "slab",
    "slice_axis", "sqrt", "topological", "trunc", "update", "view", "where", "Supplies",
]  # fmt: skip
