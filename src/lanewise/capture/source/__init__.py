"""Finds the syntax tree of a running function.

The tree is parsed from the function's text (`text.py`) or, where there is none, decompiled from its bytecode
(`statements.py`). Either way it is only a guess until compiling it has given the function's code again (`proof.py`).
"""

import ast
import contextlib
import inspect
from types import CodeType

from lanewise.capture.source.compiling import Definition, recompile
from lanewise.capture.source.graph import IS_KNOWN_BYTECODE
from lanewise.capture.source.proof import is_equivalent, is_identical
from lanewise.capture.source.statements import decompile
from lanewise.capture.source.text import parse_definitions

__all__ = ["tree_of"]


def tree_of(code: CodeType) -> Definition | None:
    """A fresh tree that is proved to be `code`, or None.

    The top node has no decorators, defaults or annotations, and private names are mangled. The tree is to be compiled
    outside any class, with the `__future__` flags of `code`, in a function that binds `code.co_freevars` and no more.
    """
    is_comprehension = code.co_varnames[:1] == (".0",)
    is_asynchronous = code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR)
    if not code.co_flags & inspect.CO_OPTIMIZED or is_comprehension or is_asynchronous:
        return None
    with contextlib.suppress(Exception):  # a module's loader may raise anything
        for tree in parse_definitions(code):
            if is_identical(recompile(tree, code), code):
                return tree if __debug__ else _without_assertions(tree)
    with contextlib.suppress(Exception):  # the decompiler checks nothing, and trips over what it does not know
        if IS_KNOWN_BYTECODE:
            candidate = recompile(tree := decompile(code), code)
            if is_identical(candidate, code) or is_equivalent(candidate, code):  # the first is much the quicker
                return tree
    return None


def _without_assertions(tree: Definition) -> Definition:
    """Removes the `assert` statements, which under `-O` are in the text but not in the code."""

    class Remover(ast.NodeTransformer):
        def visit_Assert(self, node: ast.Assert) -> ast.Pass:
            return ast.copy_location(ast.Pass(), node)

    Remover().visit(tree)
    return tree
