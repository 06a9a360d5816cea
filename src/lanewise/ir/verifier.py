"""Checks that a program is well formed. A failure here is a fault of a front end or a pass, never of the user.

Kernels check no bounds, so this is what keeps a wrong view from reading outside its array.
"""

from lanewise.ir import dtypes, sizes
from lanewise.ir.affine import IndexMap
from lanewise.ir.dtypes import BOOL, INT64, is_half
from lanewise.ir.loops import Assign, Block, Exit, If, Leave, Loop, Repeat, Statement, Statements, Variable, parts_of
from lanewise.ir.node import COMPARISONS, ELEMENTWISE, FOLDS, PRIMITIVES, Node
from lanewise.ir.program import Program
from lanewise.ir.sizes import Shape, Size

_KNOWN = frozenset(dtypes.ALL)


class MalformedProgram(Exception):
    pass


def verify(program: Program) -> None:
    inputs = set(program.inputs)
    for node in program.nodes:
        if (node.op == "input") != (node in inputs):
            raise MalformedProgram(f"{node}: the program's inputs must be exactly its input nodes")
        if not _is_valid(node):
            raise MalformedProgram(f"{node} cannot be made from {list(node.args)} with {node.attr!r}")
    for target, value in program.writes:
        if target not in inputs or (target.dtype, target.shape) != (value.dtype, value.shape):
            raise MalformedProgram(f"cannot write {value} into {target}")
    if len(inputs) < len(program.inputs) or len(dict(program.writes)) < len(program.writes):
        raise MalformedProgram("an input is listed twice")


def _is_valid(node: Node) -> bool:
    if node.dtype not in _KNOWN or not all(map(_is_length, node.shape)):
        return False
    if node.op in ELEMENTWISE:
        return _fit(node.args, node.shape) and _has_valid_types(node)
    match node.op, node.args:
        case "input", ():
            return len(node.attr) == node.ndim
        case "parameter" | "constant", ():
            return not node.shape and node.attr.dtype == node.dtype
        case "size" | "iota" | "empty", ():
            return True
        case "view", (source,):
            return source.dtype == node.dtype and _stays_inside(node.attr, node.shape, source.shape)
        case "reshape", (source,):
            before, after = (sizes.product(x.shape) * x.dtype.itemsize for x in (source, node))
            return before == after or not (isinstance(before, int) and isinstance(after, int))
        case "reduce", (source, *masks) if _can_mask(source, masks):
            kept = tuple(size for axis, size in enumerate(source.shape) if axis not in node.attr[1])
            return _folds(node, node.attr[0]) and node.shape == kept and len(kept) + len(node.attr[1]) == source.ndim
        case "scan", (source,):
            return _folds(node, node.attr[0]) and 0 <= node.attr[1] < source.ndim
        case "update", (base, value, *masks) if _can_mask(value, masks):
            return base.dtype == value.dtype and _stays_inside(node.attr, value.shape, base.shape)
        case "gather", (source, *indices):
            return _can_index(source, tuple(indices), node.shape)
        case "scatter", (base, value, *indices) if node.attr is None or _folds(node, node.attr):
            return base.dtype == value.dtype and _can_index(base, tuple(indices), value.shape)
        case "pack", (value, mask):
            is_real = value.dtype == node.dtype and not dtypes.is_complex(node.dtype)
            return _can_mask(value, [mask]) and is_real and node.ndim == 1
        case "loop", operands:
            return _can_loop(node.attr, operands)
        case "after", (base, loop):
            return loop.op == "loop" and loop.args[node.attr] is base and node.attr in loop.attr.body.written
    return node.op == "call"


def _is_length(size: Size) -> bool:
    return type(size) is sizes.Expression or (size.__class__ is int and size >= 0)


def _can_loop(loop: Loop, operands: tuple[Node, ...]) -> bool:
    """Whether a loop's body suits its operands. The programs of its statements are verified as they are compiled."""
    body = loop.body
    given = [(body.variables[name].dtype, int(body.variables[name].capacity is not None)) for name in body.operands]
    return given == [(x.dtype, x.ndim) for x in operands] and _are_sound(body.statements, loop, frozenset())


def _are_sound(statements: Statements, loop: Loop, labels: frozenset[int]) -> bool:
    variables = loop.body.variables

    def are_names(names: set[str]) -> bool:
        return all(name in loop.names or variables.get(name) == Variable(INT64) for name in names)

    def is_sound(statement: Statement) -> bool:
        match statement:
            case Assign(program, names):
                is_typed = all(variables[name].dtype == x.dtype for name, x in zip(names, program.inputs, strict=True))
                is_closed = not program.outputs and not program.parameters and len(set(names)) == len(names)
                return is_typed and is_closed and are_names(statement.names)
            case Repeat(counter, count):
                return are_names({counter, *sizes.names(count or 0)})
            case If(condition):
                return variables[condition] == Variable(BOOL)
            case Exit(_, names):
                return all(variables[name].capacity is None for name in names)
        return isinstance(statement, Block) or (isinstance(statement, Leave) and statement.label in labels)

    return all(
        is_sound(each) and all(_are_sound(part, loop, labels | {getattr(each, "label", -1)}) for part in parts_of(each))
        for each in statements
    )


def _has_valid_types(node: Node) -> bool:
    types = [arg.dtype for arg in node.args]
    if node.op in PRIMITIVES:
        count, kinds = PRIMITIVES[node.op]
        result = BOOL if node.op in COMPARISONS else types[0]
        return types == [types[0]] * count and types[0].kind in kinds and not is_half(types[0]) and node.dtype == result
    if node.op == "where":
        return types == [BOOL, node.dtype, node.dtype]
    if node.op == "complex":
        return dtypes.is_complex(node.dtype) and types == [dtypes.part_of(node.dtype)] * 2
    if node.op in ("real", "imag"):
        return dtypes.is_complex(types[0]) and node.dtype == dtypes.part_of(types[0])
    if node.op == "convert":
        return node.dtype != BOOL and not is_half(node.dtype) and not is_half(types[0])
    return True


def _fit(operands: tuple[Node, ...], shape: Shape) -> bool:
    return all(operand.shape in (shape, ()) for operand in operands)


def _can_mask(value: Node, masks: list[Node]) -> bool:
    return [(mask.dtype, mask.shape) for mask in masks] in ([], [(BOOL, value.shape)])


def _folds(node: Node, op: str) -> bool:
    if dtypes.is_complex(node.dtype):
        return op == "add"
    return op in FOLDS and node.dtype.kind in PRIMITIVES[op][1] and not is_half(node.dtype)


def _can_index(source: Node, indices: tuple[Node, ...], shape: Shape) -> bool:
    typed = len(indices) == source.ndim and all(index.dtype == INT64 for index in indices)
    return typed and _fit(indices, shape) and (0 in shape or 0 not in source.shape)


def _stays_inside(index: IndexMap, domain: Shape, shape: Shape) -> bool:
    """Whether a map keeps `domain` within `shape`, as far as plain integers tell. The front end guards named sizes."""
    if len(index) != len(shape) or any(len(steps) != len(domain) for _, steps in index):
        return False
    if 0 in domain:
        return True
    for (offset, steps), size in zip(index, shape, strict=True):
        reaches = [step * (extent - 1) for step, extent in zip(steps, domain, strict=True)]
        known = [reach for reach in reaches if isinstance(reach, int)]
        if isinstance(offset, int) and isinstance(size, int) and len(known) == len(reaches):
            least, greatest = (offset + sum(pick(reach, 0) for reach in known) for pick in (min, max))
            if least < 0 or greatest >= size:
                return False
    return True
