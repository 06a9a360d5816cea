"""Instruments the body of one function. Control flow stays Python's own; all else becomes a call of a `Frame`.

    y = self.gain * x          f["y"] = f.operate("mul", f.attribute(f["self"], "gain"), f["x"])

A nested function or a comprehension is compiled apart, and instrumented when it is called.
"""

import ast
import copy
import itertools
from collections.abc import Callable, Sequence

from lanewise.capture.hooks import FRAME, hook, variable
from lanewise.capture.rewrite_match import Case
from lanewise.capture.scopes import Comprehension, annotator, call_method, load, located, parameters_named, store

__all__ = ["FRAME", "OPERATORS", "Rewriter"]

OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "lshift",
    ast.RShift: "rshift", ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert",
    ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne",
}  # fmt: skip
_TESTS: dict[type, tuple[str, bool]] = {
    ast.Is: ("identical", False), ast.IsNot: ("identical", True),
    ast.In: ("within", False), ast.NotIn: ("within", True),
}  # fmt: skip
_LITERAL = (ast.Constant, ast.Tuple, ast.UnaryOp, ast.unaryop, ast.Load)


def _placed_at_name(new: ast.expr, node: ast.expr, attribute: ast.expr) -> ast.expr:
    """In a chain that spans lines, Python places an attribute or a method call at the line of its name."""
    ast.copy_location(new, node)
    if isinstance(attribute, ast.Attribute) and attribute.end_lineno and attribute.end_lineno > node.lineno:
        new.lineno, new.col_offset = attribute.end_lineno, max((attribute.end_col_offset or 0) - len(attribute.attr), 0)
    return new


class Rewriter(ast.NodeTransformer):
    """Builds the instrumented tree. It leaves the original as it is, since plain code is compiled from that too."""

    def __init__(
        self,
        define: Callable[[ast.FunctionDef | ast.Lambda | Comprehension], int],
        loop: Callable[[ast.For | ast.While], int],
        annotates_at_once: bool = True,
    ) -> None:
        """`define` and `loop` register a nested function and a loop, and give the number that the frame knows it by.

        `annotates_at_once` says whether a `def` evaluates its annotations, as it does before Python 3.14.
        """
        self._define, self._loop, self._annotates_at_once = define, loop, annotates_at_once
        self._temporaries = (f".{k}" for k in itertools.count())

    def visit(self, node: ast.AST) -> object:
        """Rewrites a shallow copy of the node. The result keeps the node's position."""
        new = super().visit(copy.copy(node))
        for each in new if isinstance(new, list) else [new]:
            if not hasattr(each, "lineno"):
                ast.copy_location(each, node)
        return new

    def generic_visit(self, node: ast.AST) -> ast.AST:
        """The base class changes lists in place, so it is given copies."""
        for field, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(node, field, list(value))
        return super().generic_visit(node)

    def value(self, node: ast.expr | None) -> ast.expr:
        new = ast.Constant(None) if node is None else self.visit(node)
        assert isinstance(new, ast.expr)
        return new

    def block(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        new = self.generic_visit(ast.Module(list(body), []))
        assert isinstance(new, ast.Module)
        return new.body

    # Places

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return variable(node.id, node.ctx)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if isinstance(node.ctx, ast.Load):
            return _placed_at_name(hook("attribute", self.value(node.value), node.attr), node, node)
        return ast.Subscript(hook("attributes", self.value(node.value)), ast.Constant(node.attr), node.ctx)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        holder = self._written(node.value) if isinstance(node.ctx, ast.Store) else self.value(node.value)
        return ast.Subscript(hook("items", holder), self.value(node.slice), node.ctx)

    def _written(self, node: ast.expr, method: str | None = None) -> ast.expr:
        """An object that is about to be changed. Extensions hear of it if it is part of another, as `table["a"]` is."""
        value = self.value(node)
        return hook("before_write", value, method) if isinstance(node, ast.Subscript | ast.Attribute) else value

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        return hook("bind", node.target.id, self.value(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        place: ast.expr
        match node.target:
            case ast.Name():
                place = hook("variable_place", node.target.id)
            case ast.Attribute():
                place = hook("attribute_place", self.value(node.target.value), node.target.attr)
            case ast.Subscript():
                place = ast.Subscript(
                    hook("item_places", self._written(node.target.value)), self.value(node.target.slice), ast.Load()
                )
        return ast.Expr(hook("augment", place, OPERATORS[type(node.op)], self.value(node.value)))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        return ast.Pass() if node.value is None else ast.Assign([self.value(node.target)], self.value(node.value))

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.stmt:
        return ast.Pass()

    visit_Nonlocal = visit_Global

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        for each in node.names:
            top, *parts = each.name.split(".")
            value = hook("module", each.name, None, 0)
            for part in parts if each.asname else ():
                value = hook("attribute", value, part)
            statements.append(ast.Assign([variable(each.asname or top, ast.Store())], value))
        return statements

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        return [
            ast.Assign(
                [variable(each.asname or each.name, ast.Store())],
                hook("module", node.module or "", each.name, node.level),
            )
            for each in node.names
        ]

    # Operators and calls

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return hook("operate", OPERATORS[type(node.op)], self.value(node.left), self.value(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not) or isinstance(node.operand, ast.Constant):
            return self.generic_visit(node)
        return hook("operate", OPERATORS[type(node.op)], self.value(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        left, tests = self.value(node.left), list[ast.expr]()
        for position, (op, comparator) in enumerate(zip(node.ops, node.comparators, strict=True), 1):
            right, name = self.value(comparator), next(self._temporaries)
            right = right if position == len(node.ops) else ast.NamedExpr(store(name), right)
            test, is_negated = _TESTS.get(type(op), ("", False))
            call = hook(test, left, right) if test else hook("operate", OPERATORS[type(op)], left, right)
            tests.append(ast.UnaryOp(ast.Not(), call) if is_negated else call)
            left = load(name)
        return tests[0] if len(tests) == 1 else ast.BoolOp(ast.And(), tests)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        args = [
            self._generator(each, is_unnamed=True) if isinstance(each, ast.GeneratorExp) else self.value(each)
            for each in node.args
        ]
        call = hook("call", self._callee(node), *args)
        for each in node.keywords:
            value = self.value(each.value)
            call.keywords.append(ast.keyword(each.arg, value if each.arg else hook("named", value)))
        return _placed_at_name(call, node, node.func)

    def _callee(self, node: ast.Call) -> ast.expr:
        """A method that is called with `inplace=True` writes to its object."""
        is_in_place = any(each.arg == "inplace" and getattr(each.value, "value", 0) is True for each in node.keywords)
        if not (is_in_place and isinstance(function := node.func, ast.Attribute)):
            return self.value(node.func)
        return located(hook("attribute", self._written(function.value, function.attr), function.attr), function)

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        pairs = [
            (key and self.value(key), self.value(value)) for key, value in zip(node.keys, node.values, strict=True)
        ]
        if all(isinstance(key, ast.Constant) for key in node.keys):
            return ast.Dict([key for key, _ in pairs], [value for _, value in pairs])
        parts = [[key, value] if key else [ast.Starred(hook("entries", value), ast.Load())] for key, value in pairs]
        return hook("new_dict", *itertools.chain(*parts))

    def visit_Set(self, node: ast.Set) -> ast.expr:
        """The display becomes a function of its variable items, so that a replay can make it in the same order."""
        items, values = list[ast.expr](), list[ast.expr]()
        for each in node.elts:
            name = load(f".item{len(values)}")
            if all(isinstance(part, _LITERAL) for part in ast.walk(each)):
                items.append(each)
            elif isinstance(each, ast.Starred):
                items.append(ast.Starred(name, ast.Load()))
                values.append(hook("for_set", self._unpacked(each.value)))
            else:
                items.append(name)
                values.append(self.value(each))
        display = ast.Lambda(parameters_named(f".item{k}" for k in range(len(values))), ast.Set(items))
        return hook("new_set", display, *values)

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        value = self._unpacked(node.value) if isinstance(node.ctx, ast.Load) else self.value(node.value)
        return ast.Starred(value, node.ctx)

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        is_unpacked = len(node.targets) == 1 and isinstance(node.targets[0], ast.Tuple | ast.List)
        return ast.Assign(
            [*map(self.value, node.targets)], self._unpacked(node.value) if is_unpacked else self.value(node.value)
        )

    def _unpacked(self, node: ast.expr) -> ast.expr:
        """An iterable that Python is about to unpack. A generator expression then runs under the trace."""
        if isinstance(node, ast.GeneratorExp):
            return hook("drawn", self._generator(node, is_unnamed=True))
        return self.value(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return hook("text", *map(self.value, node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        return hook("formatted", self.value(node.value), node.conversion, self.value(node.format_spec))

    def visit_TemplateStr(self, node: ast.JoinedStr) -> ast.expr:
        """`t"..."`, from Python 3.14. Its nodes have the fields of an f-string's, and the text of each expression."""
        return hook("template", "Template", *map(self.value, node.values))

    def visit_Interpolation(self, node: ast.FormattedValue) -> ast.expr:
        conversion = chr(node.conversion) if node.conversion >= 0 else None
        specification = self.value(node.format_spec) if node.format_spec else ""
        return hook("template", "Interpolation", self.value(node.value), vars(node)["str"], conversion, specification)

    # Functions

    def _closure(self, node: ast.FunctionDef | ast.Lambda) -> ast.expr:
        given = node.args
        named = [
            (ast.Constant(each.arg), self.value(value))
            for each, value in zip(given.kwonlyargs, given.kw_defaults, strict=True)
            if value
        ]
        defaults = ast.Tuple([*map(self.value, given.defaults)], ast.Load())
        return hook(
            "closure", self._define(node), defaults, ast.Dict([key for key, _ in named], [value for _, value in named])
        )

    visit_Lambda = _closure

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        decorators, value = [*map(self.value, node.decorator_list)], self._closure(node)
        if (annotations := annotator(node, self._annotates_at_once)) is not None:
            value = hook("annotated", value, self._closure(annotations))
        for decorator in reversed(decorators):
            value = hook("call", decorator, value)
        return ast.Assign([variable(node.name, ast.Store())], value)

    def visit_ListComp(self, node: Comprehension) -> ast.expr:
        return hook("comprehension", self._define(node), self.value(node.generators[0].iter))

    visit_SetComp = visit_DictComp = visit_ListComp

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        return self._generator(node, is_unnamed=False)

    def _generator(self, node: ast.GeneratorExp, is_unnamed: bool) -> ast.expr:
        """It `is_unnamed` if it goes straight to a call or an unpacking, so that no variable holds it."""
        return located(hook("generator", self._define(node), self.value(node.generators[0].iter), is_unnamed), node)

    # Control

    def visit_For(self, node: ast.For) -> ast.stmt:
        name = next(self._temporaries)
        rounds = located(ast.NamedExpr(store(name), hook("loop", self._loop(node), self.value(node.iter))), node.iter)
        return ast.For(self.value(node.target), rounds, self.block(node.body), self._ending(name, node))

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        name = next(self._temporaries)
        test = ast.BoolOp(ast.And(), [call_method(name, "goes_on"), self.value(node.test)])
        start = ast.Assign([store(name)], hook("loop", self._loop(node)))
        return [start, ast.While(test, self.block(node.body), self._ending(name, node))]

    def _ending(self, name: str, node: ast.For | ast.While) -> list[ast.stmt]:
        """The loop's new `else`. Its rounds may have run as plain or compiled code, which returned or broke."""
        returned = ast.If(call_method(name, "finish"), [ast.Return(call_method(name, "result"))], [])
        return [
            returned,
            *([ast.If(call_method(name, "has_run_out"), self.block(node.orelse), [])] if node.orelse else []),
        ]

    def visit_withitem(self, node: ast.withitem) -> ast.withitem:
        manager = located(hook("context", self.value(node.context_expr)), node.context_expr)
        return ast.withitem(manager, node.optional_vars and self.value(node.optional_vars))

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        operands = [self.value(each) for each in (node.exc, node.cause) if each]
        return ast.Expr(hook("throw", *operands)) if operands else node

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        return ast.Assert(self.value(node.test), node.msg and located(hook("fail", self.value(node.msg)), node.test))

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        kind, body = node.type and self.value(node.type), self.block(node.body)
        if node.name is None:
            return ast.ExceptHandler(kind, None, body)
        name = next(self._temporaries)
        bind = ast.Assign([variable(node.name, ast.Store())], hook("caught", load(name)))
        return ast.ExceptHandler(kind, name, [bind, ast.Try(body, [], [], [ast.Expr(hook("forget", node.name))])])

    def visit_Match(self, node: ast.Match) -> list[ast.stmt]:
        subject, rest = next(self._temporaries), list[ast.stmt]()
        first = ast.Assign([store(subject)], self.value(node.subject))
        cases = [
            (Case(self.value, self._temporaries).test(each, subject), self.block(each.body)) for each in node.cases
        ]
        for test, body in reversed(cases):
            rest = [ast.If(test, body, rest)]
        return [first, *rest]
