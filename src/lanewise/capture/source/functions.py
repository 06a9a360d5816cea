"""Builds a function, a lambda or a comprehension from its decompiled statements."""

import __future__

import ast
import inspect
from dataclasses import dataclass
from types import CodeType

from lanewise.capture.source.graph import Step
from lanewise.capture.source.proof import docstring_of, parameters_of

_COMPREHENSIONS = {ast.List: ast.ListComp, ast.Set: ast.SetComp, type(None): ast.GeneratorExp}


@dataclass(eq=False)
class Function(ast.expr):
    """A nested function on the stack, until it is stored or called."""

    code: CodeType
    tree: ast.FunctionDef

    def set_attribute(self, flag: int, value: ast.expr) -> None:
        """Takes what `MAKE_FUNCTION` gives it: defaults (1), keyword defaults (2) or annotations (4, or lazily 16)."""
        arguments = self.tree.args
        match flag, value:
            case 1, ast.Tuple(defaults):
                arguments.defaults = defaults
            case 2, ast.Dict(keys, values):
                named = {key and ast.literal_eval(key): value for key, value in zip(keys, values, strict=True)}
                arguments.kw_defaults = [named.get(each.arg) for each in arguments.kwonlyargs]
            case 4, ast.Tuple(items):
                self._annotate(ast.Dict([*items[::2]], items[1::2]))
            case 16, Function(tree=ast.FunctionDef(body=[*_, ast.Return(ast.Dict() as annotations)])):
                self._annotate(annotations)

    def _annotate(self, annotations: ast.Dict) -> None:
        parameters = {each.arg: each for each in ast.walk(self.tree.args) if isinstance(each, ast.arg)}
        for key, value in zip(annotations.keys, annotations.values, strict=True):
            if self.code.co_flags & __future__.annotations.compiler_flag:
                value = ast.parse(ast.literal_eval(value), mode="eval").body
            if (name := key and ast.literal_eval(key)) in parameters:
                parameters[name].annotation = value
            else:
                self.tree.returns = value


def definition(code: CodeType, steps: list[Step], body: list[ast.stmt]) -> ast.FunctionDef:
    """The `def` for this body, with the code's parameters, docstring, and `global` and `nonlocal` statements."""
    names = [ast.arg(name) for name in parameters_of(code)]
    double_star = names.pop() if code.co_flags & inspect.CO_VARKEYWORDS else None
    star = names.pop() if code.co_flags & inspect.CO_VARARGS else None
    first, last = code.co_posonlyargcount, code.co_argcount
    arguments = ast.arguments(
        names[:first], names[first:last], star, names[last:], [None] * len(names[last:]), double_star, []
    )
    header: list[ast.stmt] = [] if (text := docstring_of(code)) is None else [ast.Expr(ast.Constant(text))]
    if code.co_name.isidentifier():
        global_names = sorted({step.argument for step in steps if step.op in ("STORE_GLOBAL", "DELETE_GLOBAL")})
        cells = {step.argument for step in steps if step.op in ("STORE_DEREF", "DELETE_DEREF")}
        header += [ast.Global(global_names)] if global_names else []
        header += [ast.Nonlocal(free)] if (free := sorted(cells.intersection(code.co_freevars))) else []
    tree, line = ast.FunctionDef(code.co_name, arguments, header + body, []), code.co_firstlineno
    tree.lineno, tree.end_lineno, tree.col_offset, tree.end_col_offset = line, line, 0, 0
    return tree


def result_of(body: list[ast.stmt]) -> ast.expr:
    """The expression that these statements return. They must do nothing else, as in a lambda."""
    match body:
        case [ast.If(test, then, otherwise), *rest]:
            return ast.copy_location(ast.IfExp(test, result_of(then + rest), result_of(otherwise + rest)), test)
        case [ast.Return(ast.expr() as value), *_]:
            return value
    return ast.Constant(None)


def comprehension(display: ast.expr | None, statement: ast.stmt) -> ast.expr:
    """The comprehension that `statement` stands for: nested loops and conditions around a `yield`.

    `display` is the empty list, set or dict that they fill, or None for a generator expression.
    """
    clauses = list[ast.comprehension]()
    while isinstance(statement, ast.For | ast.If):
        if isinstance(statement, ast.For):
            clauses.append(ast.comprehension(statement.target, statement.iter, [], 0))
        else:
            clauses[-1].ifs.append(statement.test)
        (statement,) = statement.body
    match statement:
        case ast.Expr(ast.Yield(ast.Tuple([key, value]))) if isinstance(display, ast.Dict):
            return ast.DictComp(key, value, clauses)
        case ast.Expr(ast.Yield(ast.expr() as item)):
            return _COMPREHENSIONS[type(display)](item, clauses)
    raise NotImplementedError("a statement in a comprehension")
