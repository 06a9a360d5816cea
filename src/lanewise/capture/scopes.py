"""What the names in a syntax tree refer to, and plain code for the parts of a function that Python must run itself."""

import ast
import copy
from collections.abc import Collection, Iterable, Iterator, Sequence
from types import CodeType
from typing import TypeAlias, TypeVar

from lanewise.capture.source.compiling import compile_function

Comprehension: TypeAlias = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Located = TypeVar("Located", bound=ast.AST)

ITERATOR, RESULT, STATE, LOCALS, ENDING = ".iterator", ".result", ".state", ".locals", ".ending"
"""The variables of the code that we make. No program can spell these names."""
TURN = ".turn"
"""The variable of a loop of ours that is always unrolled."""
_ITEM = ".unpacked"

_PART = object()

_NAMES: dict[type, str] = {ast.ListComp: "<listcomp>", ast.SetComp: "<setcomp>", ast.DictComp: "<dictcomp>"}


def located(node: Located, model: ast.AST) -> Located:
    """Gives the node, and each part of it that has none, the model's position in the source."""
    return ast.fix_missing_locations(ast.copy_location(node, model))


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def store(name: str) -> ast.Name:
    return ast.Name(name, ast.Store())


def call_method(holder: str, name: str, *args: ast.expr) -> ast.Call:
    """`(True and holder.name)(*args)`.

    A traceback would show a plain method call at the last line of the user's code that it stands for, not the first.
    """
    method = ast.BoolOp(ast.And(), [ast.Constant(True), ast.Attribute(load(holder), name, ast.Load())])
    return ast.Call(method, list(args), [])


def parameters_named(names: Iterable[str]) -> ast.arguments:
    return ast.arguments([ast.arg(name) for name in names], [], None, [], [], None, [])


def function(name: str, parameters: ast.arguments, body: Sequence[ast.stmt], model: ast.AST) -> ast.FunctionDef:
    node = ast.parse("def f(): pass").body[0]
    assert isinstance(node, ast.FunctionDef)
    node.name, node.args, node.body = name, parameters, list(body)
    return located(node, model)


def parameter_names(arguments: ast.arguments) -> list[str]:
    every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg]
    return [each.arg for each in every if each is not None]


def as_function(
    node: ast.FunctionDef | ast.Lambda | Comprehension, declared_global: Collection[str] = ()
) -> ast.FunctionDef:
    """A `def` with no defaults, annotations or decorators, since those belong to the scope around it."""
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        given = node.args

        def bare(each: ast.arg | None) -> ast.arg | None:
            return each and ast.copy_location(ast.arg(each.arg), each)

        positional, named, keyword = (
            [ast.arg(each.arg) for each in part] for part in (given.posonlyargs, given.args, given.kwonlyargs)
        )
        arguments = ast.arguments(
            positional, named, bare(given.vararg), keyword, [None] * len(keyword), bare(given.kwarg), []
        )
        if isinstance(node, ast.Lambda):
            return function("<lambda>", arguments, [located(ast.Return(node.body), node.body)], node)
        return function(node.name, arguments, node.body, node)
    return _comprehension(node, declared_global)


def annotator(node: ast.FunctionDef, is_eager: bool) -> ast.FunctionDef | None:
    """A function that gives an empty one with the node's annotations, or None if it has none.

    If it `is_eager`, its defaults hold the values that the annotations' names have when it is defined.
    """
    bare = copy.copy(node.args)
    bare.defaults, bare.kw_defaults = [], [None] * len(bare.kwonlyargs)
    model = function(node.name, bare, [ast.Pass()], node)
    model.returns = node.returns
    parts = [*ast.walk(bare), *(ast.walk(node.returns) if node.returns else ())]
    if not any(isinstance(each, ast.expr) for each in parts):
        return None
    inner = {each.arg for part in parts if isinstance(part, ast.Lambda) for each in part.args.args}
    inner |= {each.id for each in parts if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    names = sorted({each.id for each in parts if isinstance(each, ast.Name) and is_eager} - inner)
    parameters = parameters_named(names)
    parameters.defaults = [*map(load, names)]
    model.name = RESULT
    return function("<annotations>", parameters, [model, ast.Return(load(RESULT))], node)


def _comprehension(node: Comprehension, declared_global: Collection[str]) -> ast.FunctionDef:
    """The comprehension as a function with loops, which takes the first iterator."""
    body = [located(_adding_item(node), node.key if isinstance(node, ast.DictComp) else node.elt)]
    first = load(ITERATOR)
    vars(first)["stands_for"] = node.generators[0].iter
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = [located(ast.If(test, body, []), test)]
        body = [ast.For(clause.target, first if clause is node.generators[0] else clause.iter, body, [])]
    if not isinstance(node, ast.GeneratorExp):
        empty = {ast.ListComp: "[]", ast.SetComp: "{*()}", ast.DictComp: "{}"}[type(node)]
        start = ast.parse(empty, mode="eval").body
        for part in ast.walk(start):
            ast.copy_location(part, node)
        body = [ast.Assign([store(RESULT)], start), *body, ast.Return(load(RESULT))]
    outer = sorted({each.target.id for each in nodes_of(body) if isinstance(each, ast.NamedExpr)})
    body[:0] = [(ast.Global if name in declared_global else ast.Nonlocal)([name]) for name in outer]
    return function(_NAMES.get(type(node), "<genexpr>"), parameters_named([ITERATOR]), body, node)


def _adding_item(node: Comprehension) -> ast.stmt:
    """The statement in the innermost loop. From Python 3.15 an item may be unpacked, as in `[*row for row in rows]`."""
    match node:
        case ast.GeneratorExp(ast.Starred(items)):
            return ast.For(store(_ITEM), items, [ast.Expr(ast.Yield(load(_ITEM)))], [])
        case ast.GeneratorExp(item):
            return ast.Expr(ast.Yield(item))
        case ast.DictComp(key, ast.expr() as value):
            return _on_result("__setitem__", key, value)
        case ast.DictComp(mapping):
            return _on_result("update", ast.Dict([None], [mapping]))
        case ast.ListComp(ast.Starred() as items):
            return _on_result("extend", ast.List([items], ast.Load()))
        case ast.SetComp(ast.Starred(items)):
            return _on_result("update", items)
    return _on_result("append" if isinstance(node, ast.ListComp) else "add", node.elt)


def _on_result(method: str, *args: ast.expr) -> ast.stmt:
    return ast.Expr(ast.Call(ast.Attribute(load(RESULT), method, ast.Load()), list(args), []))


def nodes_of(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The nodes that run in this scope or its comprehensions, but for a comprehension's own variables."""
    pending = list(body)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            pending += [*node.args.defaults, *filter(None, node.args.kw_defaults), *getattr(node, "decorator_list", ())]
        elif isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        else:
            pending += ast.iter_child_nodes(node)


def bound_names(body: Sequence[ast.AST]) -> set[str]:
    """The names that this code binds or deletes."""
    names: set[str | None] = set()
    for node in nodes_of(body):
        match node:
            case ast.Name(ctx=ast.Store() | ast.Del()):
                names.add(node.id)
            case ast.FunctionDef() | ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
                names.add(node.name)
            case ast.MatchMapping():
                names.add(node.rest)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
    return {name for name in names if name}


def declared(nodes: Iterable[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    """The names in the `global` or the `nonlocal` statements among these nodes."""
    return {name for node in nodes if isinstance(node, kind) for name in node.names}


def compiled(definition: ast.FunctionDef, visible: Collection[str], model: CodeType, qualname: str) -> CodeType:
    """Compiles a function as if it were nested in one whose variables are `visible`, in the model's file."""
    hidden = [] if definition.name in visible else [ast.Global([definition.name])]  # a recursive call means the global
    around = function("<scope>", parameters_named(visible), hidden, definition)
    around.body.append(definition)  # it has its positions already, and to walk it again would be slow
    code = compile_function(ast.Module([around], []), model)
    return _renamed(code, code.co_qualname, qualname, model.co_filename)


def as_part(code: CodeType) -> CodeType:
    """Marks code that runs a part of a function. In a traceback its frame stands for the function's own."""
    return code.replace(co_consts=(*code.co_consts, _PART))


def is_part(code: CodeType) -> bool:
    return bool(code.co_consts) and code.co_consts[-1] is _PART


def _renamed(code: CodeType, old: str, new: str, filename: str) -> CodeType:
    """Replaces the start of the code's qualified name, and of those of the functions within it."""
    constants = [_renamed(each, old, new, filename) if isinstance(each, CodeType) else each for each in code.co_consts]
    qualname = code.co_qualname.replace(old, new, 1)
    return code.replace(co_qualname=qualname, co_filename=filename, co_consts=tuple(constants))


def _statement(text: str, model: ast.AST, **names: str) -> ast.stmt:
    """Parses a statement of ours, with our own variables for `state`, `locals` and the `names`."""
    node = ast.parse(text).body[0]
    for part in ast.walk(node):
        ast.copy_location(part, model)
        if isinstance(part, ast.Name):
            part.id = {"state": STATE, "locals": LOCALS, **names}.get(part.id, part.id)
    return node


def taking_variables(variables: Iterable[str], model: ast.AST) -> list[ast.stmt]:
    """Statements that move these variables out of the `STATE` dict, where it has them."""
    return [_statement(f"if {each!r} in state: x = state.pop({each!r})", model, x=each) for each in variables]


def rest_of_loop(
    rest: list[ast.stmt], name: str, variables: Collection[str], cells: Collection[str], others: Collection[str]
) -> ast.FunctionDef:
    """A function that goes on with a loop. It takes its variables out of a dict, and leaves them there again.

    The dict then has `ENDING` if the loop did not return: whether it ended with no `break`. `others` are global.
    """
    loop = rest[-1]
    assert isinstance(loop, ast.For | ast.While)
    loop.orelse = [_statement(f"state[{ENDING!r}] = True", loop)]
    body = [*(ast.Nonlocal([each]) for each in cells), *(ast.Global([each]) for each in others)]
    done = [*rest, _statement(f"state.setdefault({ENDING!r}, False)", loop)]
    keep = [_statement(f"state.update((k, v) for k, v in locals().items() if k in {tuple(variables)!r})", loop)]
    body += [*taking_variables(variables, loop), ast.Try(done, [], [], keep)]
    return function(name, parameters_named([STATE, LOCALS, ITERATOR]), body, loop)
