"""Decompiles straight-line code, by running its steps on a stack of expressions and collecting the statements."""

import ast
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import CodeType
from typing import TypeVar, cast

from lanewise.capture.source.expressions import COMPARISONS, LOAD, OPERATORS, elements, evaluate, slice_of
from lanewise.capture.source.functions import Function, comprehension, result_of
from lanewise.capture.source.graph import Step

Node = TypeVar("Node", bound=ast.AST)
_STORE = ast.Store()


@dataclass(eq=False)
class Slot(ast.expr):
    """A value on the stack that is no expression, such as a loop's next item. `bind` gets the target that stores it."""

    bind: Callable[[ast.expr], object] = id


class _Update(ast.BinOp):
    """The result of an in-place operator, until its store makes it `a += b`."""


class _Chain(ast.Compare):
    """The comparisons so far of a chain, such as `a < b` within `a < b < c`."""


_NULL = Slot()


def located(node: Node, step: Step) -> Node:
    """Gives the node the step's position, unless it has one."""
    line, end_line, column, end_column = step.position
    if line is not None and not hasattr(node, "lineno"):
        vars(node).update(lineno=line, end_lineno=end_line, col_offset=column or 0, end_col_offset=end_column or 0)
    return node


class Block:
    """The statements of a straight run of steps, and the stack that they leave."""

    def __init__(self, decompile: Callable[[CodeType], ast.FunctionDef]) -> None:
        self.decompile, self.stack, self.statements = decompile, list[ast.expr](), list[ast.stmt]()
        self._ages = dict[ast.expr, int]()
        self._stores = list[tuple[ast.expr, ast.expr]]()  # of `a, b = b, a`, until the last
        self._keywords = list[str]()

    def push(self, value: ast.expr, step: Step) -> None:
        self.stack.append(located(value, step))
        self._ages[value] = len(self._ages)

    def pop(self, count: int) -> list[ast.expr]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def emit(self, statement: ast.stmt, step: Step) -> None:
        self.statements.append(located(statement, step))

    def run(self, step: Step) -> None:
        stack, argument = self.stack, step.argument
        match step.op:
            case "PUSH_NULL" | "LOAD_FAST_AND_CLEAR" | "RETURN_GENERATOR":
                stack.append(_NULL)
            case "COPY":
                stack.append(stack[-argument])
            case "SWAP":
                stack[-1], stack[-argument] = stack[-argument], stack[-1]
            case "POP_TOP":
                self._discard(step)
            case "STORE_FAST" | "STORE_DEREF" | "STORE_GLOBAL" | "STORE_ATTR" | "STORE_SUBSCR" | "STORE_SLICE":
                self._store(self._target(step, _STORE), step)
            case "DELETE_FAST" | "DELETE_DEREF" | "DELETE_GLOBAL" | "DELETE_ATTR" | "DELETE_SUBSCR":
                self.emit(ast.Delete([self._target(step, ast.Del())]), step)
            case "UNPACK_SEQUENCE" | "UNPACK_EX":
                self._unpack(step)
            case "RETURN_VALUE" | "RETURN_NONE":
                self.emit(ast.Return(stack.pop() if step.op == "RETURN_VALUE" else None), step)
            case "RAISE_VARARGS":
                self.emit(_raising(self.pop(argument)), step)
            case "IMPORT_NAME":
                self._import(step)
            case "BINARY_OP" if argument.endswith("="):
                left, right = self.pop(2)
                self.push(_Update(left, OPERATORS[argument[:-1]](), right), step)
            case "COMPARE_OP" | "CHAIN":
                left, right = self.pop(2)
                so_far, kind = left if isinstance(left, _Chain) else _Chain(left, [], []), COMPARISONS[argument]
                parts = so_far.left, [*so_far.ops, kind()], [*so_far.comparators, right]
                self.push(_Chain(*parts) if step.op == "CHAIN" else ast.Compare(*parts), step)
            case "LIST_APPEND" | "SET_ADD" | "MAP_ADD" if len(stack) == 1 + (step.op == "MAP_ADD"):
                item = ast.Tuple(self.pop(2), LOAD) if step.op == "MAP_ADD" else stack.pop()
                self.emit(ast.Expr(ast.Yield(item)), step)  # a comprehension is read as a generator
            case "KW_NAMES":
                self._keywords = [*argument]
            case "CALL" | "CALL_KW" | "CALL_FUNCTION_EX":
                self.push(self._call(step), step)
            case "LOAD_CONST" if isinstance(argument, CodeType):
                self.push(Function(argument, self.decompile(argument)), step)
            case "MAKE_FUNCTION" | "SET_FUNCTION_ATTRIBUTE":
                function = cast(Function, stack.pop())
                for flag in (flag for flag in (16, 8, 4, 2, 1) if flag & argument):
                    function.set_attribute(flag, stack.pop())
                is_done = function.code.co_name == "<lambda>" and step.next.op != "SET_FUNCTION_ATTRIBUTE"
                tree = function.tree
                self.push(ast.Lambda(tree.args, result_of(tree.body)) if is_done else function, step)
            case _:
                self.push(evaluate(step, self.pop), step)
                if step.flags & 1 or step.op == "LOAD_METHOD":
                    is_below = step.op == "LOAD_GLOBAL" and sys.version_info < (3, 13)
                    stack.insert(len(stack) - is_below, _NULL)

    def _discard(self, step: Step) -> None:
        value = self.stack.pop() if self.stack else _NULL  # a loop's iterator is not on this stack
        if not isinstance(value, Slot):
            self.emit(ast.Expr(value), step)
        elif value is not _NULL:  # in `_, _ = pair`, only the last is stored
            while step.op == "POP_TOP":
                step = step.next
            value.bind(ast.Name(step.argument, _STORE))

    def _target(self, step: Step, context: ast.expr_context) -> ast.expr:
        if step.op.endswith(("SUBSCR", "SLICE")):
            index = slice_of(*self.pop(2)) if step.op == "STORE_SLICE" else self.stack.pop()
            return located(ast.Subscript(self.stack.pop(), index, context), step)
        if step.op.endswith("ATTR"):
            return located(ast.Attribute(self.stack.pop(), step.argument, context), step)
        return located(ast.Name(step.argument, context), step)

    def _store(self, target: ast.expr, step: Step) -> None:
        value = self.stack.pop()
        if isinstance(value, Slot):
            value.bind(target)
        elif isinstance(value, _Update):
            self.emit(ast.AugAssign(target, value.op, value.right), step)  # type: ignore[arg-type]
        elif isinstance(value, Function):
            value.tree.name = step.argument
            self.emit(value.tree, step)
        elif self.stack and self.stack[-1] is value:
            self.push(ast.NamedExpr(target, self.stack.pop()), step)  # type: ignore[arg-type]
        else:
            self._stores.append((target, value))
            if all(isinstance(each, Slot) for each in self.stack):
                self._assign(step)

    def _assign(self, step: Step) -> None:
        """Emits the waiting stores as one assignment, with the values in the order in which they were computed."""
        pairs, self._stores = sorted(self._stores, key=lambda pair: self._ages[pair[1]]), []
        targets, value = [pairs[0][0]], pairs[0][1]
        if pairs[1:]:
            names, values = zip(*pairs, strict=True)
            targets, value = [ast.Tuple([*names], _STORE)], ast.Tuple([*values], LOAD)
        while isinstance(value, ast.NamedExpr):  # `a = b = c` has the steps of `b = (a := c)`
            targets, value = [value.target, *targets], value.value
        self.emit(ast.Assign(targets, value), step)

    def _unpack(self, step: Step) -> None:
        after, star = divmod(step.argument, 256) if step.op == "UNPACK_EX" else (-1, step.argument)
        targets: list[ast.expr] = [ast.Starred(_NULL, _STORE) for _ in range(star + 1 + after)]
        self._store(located(ast.Tuple(targets, _STORE), step), step)
        for index in reversed(range(len(targets))):
            bind = partial(setattr, targets[index], "value") if index == star else partial(targets.__setitem__, index)
            self.stack.append(Slot(bind))

    def _import(self, step: Step) -> None:
        level, names = map(ast.literal_eval, self.pop(2))
        aliases = [ast.alias(name) for name in names or [step.argument]]
        self.emit(ast.ImportFrom(step.argument or None, aliases, level) if names else ast.Import(aliases), step)

        def bind(alias: ast.alias, target: ast.expr) -> None:
            alias.asname = None if ast.unparse(target) == alias.name.split(".")[0] else ast.unparse(target)

        self.stack += [Slot(partial(bind, alias)) for alias in reversed(aliases)]

    def _call(self, step: Step) -> ast.expr:
        if step.op == "CALL_FUNCTION_EX":
            mapping = self.stack.pop() if step.argument or sys.version_info >= (3, 14) else _NULL
            items = zip(mapping.keys, mapping.values, strict=True) if isinstance(mapping, ast.Dict) else ()
            keywords = [ast.keyword(ast.literal_eval(key) if key else None, value) for key, value in items]
            sequence = self.stack.pop()
            arguments = elements(sequence) if isinstance(sequence, ast.Tuple) else [ast.Starred(sequence, LOAD)]
        else:
            names, self._keywords = ast.literal_eval(self.stack.pop()) if step.op == "CALL_KW" else self._keywords, []
            keywords = [*map(ast.keyword, names, self.pop(len(names)))]
            arguments = self.pop(step.argument - len(names))
        match [each for each in self.pop(2) if each is not _NULL]:
            case [Function(tree=ast.FunctionDef(body=[*_, last])), iterable]:
                result = last.value if isinstance(last, ast.Return) else comprehension(None, last)
                vars(result)["generators"][0].iter = iterable
                return cast(ast.expr, result)
            case [decorator, Function() as function]:
                function.tree.decorator_list.insert(0, decorator)
                return function
            case [callee, *bound]:
                return ast.Call(callee, bound + arguments, keywords)
        raise NotImplementedError(step.op)


def _raising(operands: list[ast.expr]) -> ast.stmt:
    """A `raise`, or the failing side of an `assert`."""
    match operands:  # only `assert` has a class for a constant
        case [ast.Constant(kind) | ast.Call(ast.Constant(kind)) as error] if isinstance(kind, type):
            return ast.Assert(ast.Constant(False), error.args[0] if isinstance(error, ast.Call) else None)
    return ast.Raise(*operands)
