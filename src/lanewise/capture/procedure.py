"""A function's code, instrumented, with all that its frames need to know about it."""

from __future__ import annotations
import __future__

import ast
import copy
import functools
import inspect
import sys
import weakref
from types import CodeType

from lanewise.capture import scopes
from lanewise.capture.hooks import FRAME
from lanewise.capture.loops.liveness import Liveness
from lanewise.capture.rewrite import Rewriter
from lanewise.capture.source import tree_of
from lanewise.capture.unpacking import split_targets
from lanewise.ir.caching import cached_property

_NOT_FOLLOWED = {
    "ClassDef": "defines a class",
    "AsyncFunctionDef": "defines a coroutine",
    "TryStar": "has an `except*`",
    "TypeAlias": "has a `type` statement",
}
READING_FRAMES = frozenset(
    {"evaluate", "re_evaluate", "eval", "query", "dmatrix", "dmatrices", "from_formula", "set_trace", "embed"}
)
"""The names of libraries' functions that look up their caller's variables."""
_INLINED = (ast.ListComp, ast.SetComp, ast.DictComp)
"""Since Python 3.12 they run in the frame of the function around them."""
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Definition:
    """The code of a function, and its syntax tree if that is known already."""

    def __init__(self, code: CodeType, tree: ast.FunctionDef | None = None, is_expression: bool = False) -> None:
        self.code, self._tree, self._is_expression = code, tree, is_expression

    @cached_property
    def defines_class(self) -> bool:
        """Whether it has a `class` statement, whose body is the only nested code with its variables in a dict."""
        codes = [self.code]
        for code in codes:
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        return any(not code.co_flags & inspect.CO_OPTIMIZED for code in codes)

    @cached_property
    def procedure(self) -> Procedure | str:
        """The instrumented function, or else why there can be none."""
        if self.code.co_flags & _SUSPENDS and not self._is_expression:
            return "is a generator or a coroutine, whose body runs after the call has returned"
        if (tree := self._tree) is None:
            if (found := tree_of(self.code)) is None:
                return "has no source, and its bytecode could not be read; define it in a file or a notebook"
            tree = scopes.as_function(found)
        for node in ast.walk(tree):
            if type(node).__name__ in _NOT_FOLLOWED or getattr(node, "type_params", None):
                return _NOT_FOLLOWED.get(type(node).__name__, "defines a generic function") + "; move that out of it"
        return Procedure(self.code, tree)


def definition_of(code: CodeType) -> Definition:
    return _made_up.get(id(code)) or _definition(id(code), code)  # code objects of two files may be equal


def made_up(code: CodeType, tree: ast.FunctionDef) -> Definition:
    """The definition of a function that we have compiled from a tree. `definition_of` finds it while it is kept."""
    return _made_up.setdefault(id(code), Definition(code, tree))


_made_up = weakref.WeakValueDictionary[int, Definition]()


@functools.lru_cache(maxsize=4096)
def _definition(identity: int, code: CodeType) -> Definition:
    return Definition(code)


class Procedure:
    """A function's instrumented code, with its variables, its nested functions and its loops."""

    def __init__(self, code: CodeType, tree: ast.FunctionDef) -> None:
        split_targets(tree.body)
        self.code, self.tree = code, tree
        self.parameters = scopes.parameter_names(tree.args)
        statements = [node for node in scopes.nodes_of(tree.body) if isinstance(node, ast.stmt)]
        self.globals = scopes.declared(statements, ast.Global)
        outer = self.globals | scopes.declared(statements, ast.Nonlocal)
        self.variables = frozenset({*self.parameters, *scopes.bound_names(tree.body)} - outer)
        self.definitions: list[Definition] = []
        self.loops: list[LoopSite] = []
        self.has_handlers = any(isinstance(node, ast.Try | ast.With) for node in statements)
        if "__class__" in code.co_freevars and self.parameters:
            _spell_out_super(tree, self.parameters[0])
        annotates_at_once = sys.version_info < (3, 14) and not code.co_flags & __future__.annotations.compiler_flag
        body = Rewriter(self._define, self._loop, annotates_at_once).block(tree.body)
        instrumented = self._compiled(scopes.parameters_named([FRAME]), body, tree)
        self.instrumented = scopes.as_part(instrumented) if scopes.is_part(code) else instrumented
        self.cells = self.variables & {name for each in self.definitions for name in each.code.co_freevars}
        given = ast.Return(ast.Tuple([scopes.load(name) for name in self.parameters], ast.Load()))
        self.binder = self._compiled(tree.args, [given], tree)
        """Code that takes the function's arguments and gives the parameters' values, or raises the function's error."""

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.tree.body, self.variables if _reads_frame(self.tree) else frozenset())

    def _compiled(self, parameters: ast.arguments, body: list[ast.stmt], tree: ast.FunctionDef) -> CodeType:
        definition = scopes.function(self.code.co_name, parameters, body, tree)
        return scopes.compiled(definition, (), self.code, self.code.co_qualname)

    def _define(self, node: ast.FunctionDef | ast.Lambda | scopes.Comprehension) -> int:
        """Compiles a nested function or a comprehension, and gives its number."""
        tree, visible = scopes.as_function(node, self.globals), {*self.variables, *self.code.co_freevars}
        is_inlined = sys.version_info >= (3, 12) and isinstance(node, _INLINED)
        if is_inlined and _reads_frame(node):
            hidden = {*self.globals, *scopes.bound_names(tree.body), *scopes.parameter_names(tree.args)}
            tree.body[:0] = [scopes.located(ast.Nonlocal([name]), node) for name in sorted(visible - hidden)]
        qualname = self.code.co_qualname if is_inlined else f"{self.code.co_qualname}.<locals>.{tree.name}"
        code = scopes.compiled(tree, sorted(visible), self.code, qualname)
        code = scopes.as_part(code.replace(co_name=self.code.co_name)) if is_inlined else code
        self.definitions.append(Definition(code, tree, isinstance(node, ast.GeneratorExp)))
        return len(self.definitions) - 1

    def _loop(self, node: ast.For | ast.While) -> int:
        """Notes a loop, and gives its number. The rewriter passes a shallow copy of the node."""
        loops = [each for each in scopes.nodes_of(self.tree.body) if isinstance(each, ast.For | ast.While)]
        self.loops.append(LoopSite(self, next(each for each in loops if each.body is node.body)))
        return len(self.loops) - 1


class LoopSite:
    """A `for` or a `while` in a function's source, and what can be told from its syntax alone."""

    def __init__(self, procedure: Procedure, node: ast.For | ast.While) -> None:
        self.procedure, self.node = procedure, node
        self.place = f"{procedure.code.co_filename}:{node.lineno}"
        tests = [each for each in scopes.nodes_of(node.body) if isinstance(each, ast.If)]
        jumps = sum(isinstance(each.body[-1], ast.Break | ast.Return) for each in tests)
        self.exits = isinstance(node, ast.While) + jumps
        """How many of a round's tests can end the loop."""
        self.checks = sum(isinstance(each.body[-1], ast.Raise) for each in tests)
        self.checks += sum(isinstance(each, ast.Assert) for each in scopes.nodes_of(node.body))
        """How many of a round's tests can only raise."""
        self.is_straight = not tests and _depth(node) == 1
        """Whether the body has no `if` and no inner loop."""
        self.can_be_short = not self.exits and _depth(node) <= 2
        """Whether to unroll it if it has few rounds."""
        is_ours = isinstance(node, ast.For) and getattr(node.target, "id", None) == scopes.TURN
        self.can_be_left = not procedure.code.co_flags & _SUSPENDS and not is_ours
        """Whether compiled code or plain Python may take it over."""
        self.has_fixed_count = isinstance(node, ast.For) and not self.exits and _is_spelled_out(node.iter)
        """Whether the source says how many rounds it has."""

    @cached_property
    def assigned(self) -> list[str]:
        """The local variables, other than cells, that a round may bind."""
        return sorted(scopes.bound_names(self._round) & (self.procedure.variables - self.procedure.cells))

    @cached_property
    def variables(self) -> list[str]:
        """The local variables, other than cells, that a round may use."""
        return sorted((self._mentioned | {*self.assigned}) & (self.procedure.variables - self.procedure.cells))

    @cached_property
    def cells(self) -> list[str]:
        return sorted(self._mentioned & {*self.procedure.cells, *self.procedure.code.co_freevars})

    @cached_property
    def code(self) -> CodeType:
        """The code of a plain function that runs the rest of the rounds. See `scopes.rest_of_loop`."""
        rest = copy.copy(self.node)
        if isinstance(rest, ast.For):
            rest.iter = scopes.load(scopes.ITERATOR)
        return self.plain_code([rest])

    def plain_code(self, rest: list[ast.stmt]) -> CodeType:
        """Compiles statements that end with a copy of the loop, as `scopes.rest_of_loop` says."""
        code, cells = self.procedure.code, self.cells
        tree = scopes.rest_of_loop(rest, code.co_name, self.variables, cells, sorted(self.procedure.globals))
        return scopes.as_part(scopes.compiled(tree, cells, code, code.co_qualname))

    @property
    def _round(self) -> list[ast.AST]:
        """The parts of the loop that run in each round."""
        return [self.node.target if isinstance(self.node, ast.For) else self.node.test, *self.node.body]

    @cached_property
    def _mentioned(self) -> set[str]:
        names = {each.id for part in self._round for each in ast.walk(part) if isinstance(each, ast.Name)}
        if any(map(_reads_frame, self._round)):
            names |= {*self.procedure.variables, *self.procedure.code.co_freevars}
        return names | scopes.bound_names(self._round)


def _is_spelled_out(items: ast.expr) -> bool:
    """Whether the length of this iterable is in the source, as that of `range(8)` or `(a, b)` is."""
    items = getattr(items, "stands_for", items)
    if isinstance(items, ast.Call) and getattr(items.func, "id", None) == "range":
        return not any(isinstance(part, ast.Name) for each in items.args for part in ast.walk(each))
    return isinstance(items, ast.Tuple | ast.List) and not any(isinstance(each, ast.Starred) for each in items.elts)


def _depth(node: ast.AST) -> int:
    return isinstance(node, ast.For | ast.While) + max(map(_depth, ast.iter_child_nodes(node)), default=0)


def _reads_frame(tree: ast.AST) -> bool:
    """Whether it may use variables that it does not name."""
    callees = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    names = {getattr(each, "attr", None) or getattr(each, "id", None) for each in callees}
    return not names.isdisjoint({*READING_FRAMES, "exec", "locals", "vars", "dir", "breakpoint"})


def _spell_out_super(tree: ast.FunctionDef, first: str) -> None:
    """Gives `super()` its arguments. It would look in its caller's frame, which will not be the function's own."""
    for node in scopes.nodes_of(tree.body):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "super" and not node.args:
            node.args = [scopes.located(scopes.load(name), node) for name in ("__class__", first)]
