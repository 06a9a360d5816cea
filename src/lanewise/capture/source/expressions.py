"""Decompiles the steps that build an expression from the operands on the stack."""

import ast
import math
import sys
from collections.abc import Callable

from lanewise.capture.source.graph import Step

OPERATORS: dict[str, type[ast.operator]] = {"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div, "%": ast.Mod}
OPERATORS |= {"//": ast.FloorDiv, "**": ast.Pow, "@": ast.MatMult, "<<": ast.LShift, ">>": ast.RShift}
OPERATORS |= {"&": ast.BitAnd, "|": ast.BitOr, "^": ast.BitXor}
COMPARISONS: dict[str, type[ast.cmpop]] = {"<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE, "==": ast.Eq}
COMPARISONS |= {"!=": ast.NotEq, "is": ast.Is, "in": ast.In}
_OPPOSITES: dict[type, type[ast.cmpop]] = {ast.Is: ast.IsNot, ast.IsNot: ast.Is, ast.In: ast.NotIn, ast.NotIn: ast.In}
_UNARY = {"UNARY_NEGATIVE": ast.USub, "UNARY_POSITIVE": ast.UAdd, "UNARY_INVERT": ast.Invert, "UNARY_NOT": ast.Not}
_CONVERSIONS = (-1, ord("s"), ord("r"), ord("a"))
LOAD = ast.Load()


def evaluate(step: Step, pop: Callable[[int], list[ast.expr]]) -> ast.expr:
    """The expression that the step pushes. `pop(count)` takes its operands off the stack."""
    argument = step.argument
    match step.op:
        case "LOAD_CONST":
            return _literal(argument)
        case "LOAD_FAST" | "LOAD_DEREF" | "LOAD_GLOBAL" | "LOAD_CLOSURE":
            return ast.Name(argument, LOAD)
        case "LOAD_ATTR" | "LOAD_METHOD":
            return ast.Attribute(pop(1)[0], argument, LOAD)
        case "LOAD_SUPER_ATTR":
            function, *arguments = pop(3)
            return ast.Attribute(ast.Call(function, arguments if step.flags & 2 else [], []), argument, LOAD)
        case "BINARY_OP" if argument == "[]":
            return ast.Subscript(slice=pop(1)[0], value=pop(1)[0], ctx=LOAD)
        case "BINARY_OP":
            left, right = pop(2)
            return ast.BinOp(left, OPERATORS[argument](), right)
        case "BINARY_SLICE":
            return ast.Subscript(slice=slice_of(*pop(2)), value=pop(1)[0], ctx=LOAD)
        case "BUILD_SLICE":
            return slice_of(*pop(argument))
        case "UNARY_NEGATIVE" | "UNARY_POSITIVE" | "UNARY_INVERT" | "UNARY_NOT":
            return ast.UnaryOp(_UNARY[step.op](), pop(1)[0])
        case "TO_BOOL":
            return ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), pop(1)[0]))
        case "YIELD_VALUE":
            return ast.Yield(pop(1)[0])
        case "BUILD_TUPLE" | "LIST_TO_TUPLE":
            return ast.Tuple(pop(argument) if step.op == "BUILD_TUPLE" else elements(pop(1)[0]), LOAD)
        case "BUILD_LIST" | "BUILD_SET":
            return ast.List(pop(argument), LOAD) if step.op == "BUILD_LIST" else ast.Set(pop(argument))
        case "BUILD_MAP":
            items = pop(2 * argument)
            return ast.Dict([*items[::2]], items[1::2])
        case "BUILD_CONST_KEY_MAP":
            return ast.Dict([*elements(pop(1)[0])], pop(argument))
        case "BUILD_STRING":
            return ast.JoinedStr([part for piece in pop(argument) for part in _text(piece).values])
        case "CONVERT_VALUE":
            return ast.FormattedValue(pop(1)[0], _CONVERSIONS[argument])
        case "FORMAT_VALUE" | "FORMAT_SIMPLE" | "FORMAT_WITH_SPEC":
            specification = _text(pop(1)[0]) if argument & 4 or step.op == "FORMAT_WITH_SPEC" else None
            if not isinstance(part := pop(1)[0], ast.FormattedValue):
                part = ast.FormattedValue(part, _CONVERSIONS[argument & 3])
            return ast.JoinedStr([ast.FormattedValue(part.value, part.conversion, specification)])
    return _extended(step.op, pop(3 if step.op == "MAP_ADD" else 2))


def _extended(op: str, operands: list[ast.expr]) -> ast.expr:
    """Adds to a list, set or dict display. One that has a star, or is long, is built piece by piece."""
    display, value = operands[0], operands[-1]
    match op, display:
        case "LIST_APPEND" | "SET_ADD", ast.List(items) | ast.Set(items):
            items.append(value)
        case "LIST_EXTEND" | "SET_UPDATE", ast.List(items) | ast.Set(items):
            is_folded = not items and isinstance(value, ast.Tuple | ast.Set)
            items += elements(value) if is_folded else [ast.Starred(value, LOAD)]
        case "MAP_ADD", ast.Dict(keys, values):
            keys[:], values[:] = [*keys, operands[1]], [*values, value]
        case "DICT_UPDATE" | "DICT_MERGE", ast.Dict(keys, values):
            more = value if keys and isinstance(value, ast.Dict) else ast.Dict([None], [value])
            keys[:], values[:] = keys + more.keys, values + more.values
        case _:
            raise NotImplementedError(op)
    return display


def _literal(value: object) -> ast.expr:
    """A constant as it was written, before the compiler folded it."""
    match value:
        case tuple():
            return ast.Tuple([_literal(each) for each in value], LOAD)
        case frozenset():
            return ast.Set([_literal(each) for each in value])
        case slice():
            parts = value.start, value.stop, value.step
            return ast.Slice(*(None if part is None else ast.Constant(part) for part in parts))
        case int() | float() if value < 0 or (value == 0 and math.copysign(1, value) < 0):
            return ast.UnaryOp(ast.USub(), ast.Constant(-value))
    return ast.Constant(value)  # type: ignore[arg-type]


def _text(value: ast.expr) -> ast.JoinedStr:
    return value if isinstance(value, ast.JoinedStr) else ast.JoinedStr([value])


def elements(value: ast.expr) -> list[ast.expr]:
    """The items of a display, or else the value with a star."""
    return value.elts if isinstance(value, ast.Tuple | ast.List | ast.Set) else [ast.Starred(value, LOAD)]


def slice_of(*parts: ast.expr) -> ast.Slice:
    bounds = [None if isinstance(part, ast.Constant) and part.value is None else part for part in parts[:2]]
    if sys.version_info >= (3, 14) and all(isinstance(part, ast.Constant) for part in parts):
        # It was written as `2 * 3`. With plain numbers, the whole slice would be one constant.
        bounds = [part and ast.UnaryOp(ast.UAdd(), part) for part in bounds]
    return ast.Slice(*bounds, *parts[2:])


def negated(test: ast.expr) -> ast.expr:
    """The opposite of a test, for a place where only its truth matters."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return operand
        case ast.BoolOp(op, values):
            opposite: ast.expr = ast.BoolOp(ast.Or() if isinstance(op, ast.And) else ast.And(), [*map(negated, values)])
        case ast.Compare(left, [comparison], right) if type(comparison) in _OPPOSITES:
            opposite = ast.Compare(left, [_OPPOSITES[type(comparison)]()], right)
        case _:
            opposite = ast.UnaryOp(ast.Not(), test)
    return ast.copy_location(opposite, test)
