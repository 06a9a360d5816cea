"""Splits an assignment whose earlier targets may run code that changes what a later one unpacks.

    box.size, (a, b) = value        box.size, t = value;  a, b = t;  del t

Python would keep the function's own list on its stack meanwhile, where we cannot replace it by the real one.
"""

import ast
import itertools
from collections.abc import Iterator

from lanewise.capture import scopes


def split_targets(body: list[ast.stmt]) -> None:
    names = (f".target{k}" for k in itertools.count())
    for node in [ast.Module(body, []), *scopes.nodes_of(body)]:
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list) and not isinstance(node, ast.FunctionDef):
                block[:] = [new for statement in block for new in _split(statement, names)]


def _split(statement: ast.stmt, names: Iterator[str]) -> list[ast.stmt]:
    if isinstance(statement, ast.Assign) and _is_at_risk(statement.targets):
        first = ast.Assign([scopes.store(name := next(names))], statement.value)
        return [scopes.located(each, statement) for each in (first, *_assigned(statement.targets, name, names))]
    if isinstance(statement, ast.For) and _is_at_risk([statement.target]):
        statements = _assigned([statement.target], name := next(names), names)
        statement.body[:0] = [scopes.located(each, statement.target) for each in statements]
        statement.target = scopes.located(scopes.store(name), statement.target)
    if isinstance(statement, ast.With):
        for position, item in enumerate(statement.items):
            if (target := item.optional_vars) is not None and _is_at_risk([target]):
                statements = _assigned([target], name := next(names), names)
                item.optional_vars = scopes.located(scopes.store(name), target)
                if later := statement.items[position + 1 :]:
                    statement.body = _split(scopes.located(ast.With(later, statement.body), statement), names)
                statement.body[:0] = [scopes.located(each, target) for each in statements]
                del statement.items[position + 1 :]
                break
    return [statement]


def _in_order(targets: list[ast.expr]) -> Iterator[ast.expr]:
    for target in targets:
        yield (target := target.value if isinstance(target, ast.Starred) else target)
        yield from _in_order(target.elts if isinstance(target, ast.Tuple | ast.List) else [])


def _is_at_risk(targets: list[ast.expr]) -> bool:
    """Whether an attribute or an item is set before a later target is unpacked."""
    later = itertools.dropwhile(lambda each: not isinstance(each, ast.Attribute | ast.Subscript), _in_order(targets))
    return any(isinstance(each, ast.Tuple | ast.List) for each in later)


def _assigned(targets: list[ast.expr], name: str, names: Iterator[str]) -> list[ast.stmt]:
    """Statements that give each target the value of a variable, which they then delete."""
    statements: list[ast.stmt] = []
    for target in targets:
        if not isinstance(target, ast.Tuple | ast.List):
            statements.append(ast.Assign([target], scopes.load(name)))
            continue
        parts = {next(names): each for each in target.elts}
        stores: list[ast.expr] = [
            ast.Starred(scopes.store(part), ast.Store()) if isinstance(each, ast.Starred) else scopes.store(part)
            for part, each in parts.items()
        ]
        statements.append(ast.Assign([ast.Tuple(stores, ast.Store())], scopes.load(name)))
        for part, each in parts.items():
            statements += _assigned([each.value if isinstance(each, ast.Starred) else each], part, names)
    return [*statements, ast.Delete([ast.Name(name, ast.Del())])]
