"""Compiles a function on its own, so that it gets the code that it had within its module."""

import __future__

import ast
import contextlib
import copy
import dis
import itertools
import re
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import TypedDict

Definition = ast.FunctionDef | ast.Lambda

_FILENAME = "<lanewise>"
_IGNORE = ("ignore", None, Warning, re.compile(_FILENAME), 0)
_LOAD_METHOD, _LOAD_ATTR = dis.opmap.get("LOAD_METHOD", 256), dis.opmap["LOAD_ATTR"]
_LOADS_A_NAME = {op for name, op in dis.opmap.items() if re.search("LOAD_(FAST|GLOBAL|DEREF|NAME|.*_OR_|CLASSD)", name)}


class _Position(TypedDict):
    lineno: int
    col_offset: int


def parse(text: str) -> ast.Module | None:
    with _without_warnings(), contextlib.suppress(SyntaxError, ValueError):
        return ast.parse(text, _FILENAME)
    return None


def recompile(tree: Definition, code: CodeType) -> CodeType | None:
    """The code of `tree`, with the free variables, imports and `__future__` flags that `code` had."""
    here: _Position = {"lineno": 1, "col_offset": 0}
    if isinstance(tree, ast.Lambda):
        body: list[ast.stmt] = [ast.Expr(tree, **here)]
    else:
        # A class's qualified name is a constant of its body, and starts with that of the function around it.
        tree = copy.copy(tree)
        tree.name, tree.lineno = code.co_qualname, code.co_firstlineno
        body = [ast.Global([tree.name], **here), tree]
    cells = ast.arguments([], [ast.arg(name, **here) for name in code.co_freevars], None, [], [], None, [])
    imports = [ast.Import([ast.alias(name, **here)], **here) for name in _imported_names(code)]
    module = ast.Module([*imports, ast.FunctionDef("<cells>", cells, body, [], **here)], [])
    with contextlib.suppress(SyntaxError, ValueError, TypeError):
        return compile_function(module, code)
    return None


def compile_function(module: ast.Module, model: CodeType) -> CodeType:
    """The code of the function within the module's one function, with the `__future__` flags of `model`."""
    flags = model.co_flags & __future__.annotations.compiler_flag
    with _without_warnings():
        (wrapper,) = _nested(compile(module, _FILENAME, "exec", flags, dont_inherit=True))
    (function,) = _nested(wrapper)
    return function


def with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in _nested(code):
        yield from with_nested(inner)


def _nested(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _imported_names(code: CodeType) -> set[str]:
    """The names that the module imports, as far as they affect this code.

    `np.f(x)` is compiled as a method call unless the module imports `np`, so the code shows what was imported.
    """
    with_attributes, with_methods = set[str](), set[str]()
    for part in with_nested(code):
        instructions = (each for each in dis.get_instructions(part) if each.opcode != dis.EXTENDED_ARG)
        for owner, load in itertools.pairwise(instructions):
            if load.opcode in (_LOAD_METHOD, _LOAD_ATTR) and owner.opcode in _LOADS_A_NAME and not load.is_jump_target:
                name = owner.argval[-1] if isinstance(owner.argval, tuple) else owner.argval
                is_method = load.opcode == _LOAD_METHOD or load.argrepr != load.argval
                (with_methods if is_method else with_attributes).add(name)
    return with_attributes - with_methods


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    """Ignores the compiler's warnings, which are repeats or concern code of ours.

    `warnings.catch_warnings` would silence other threads too.
    """
    # From 3.14, a context may have filters of its own.
    filters = warnings._get_filters() if hasattr(warnings, "_get_filters") else vars(warnings)["filters"]
    filters.insert(0, _IGNORE)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # another thread has reset the filters
            filters.remove(_IGNORE)
