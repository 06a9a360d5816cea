"""Builds the syntax with which instrumented code reaches its `Frame`."""

import ast

from lanewise.capture.scopes import load

FRAME = ".frame"


def hook(name: str, *args: ast.expr | str | int | None) -> ast.Call:
    """`frame.name(*args)`"""
    operands = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in args]
    return ast.Call(ast.Attribute(load(FRAME), name, ast.Load()), operands, [])


def variable(name: str, context: ast.expr_context) -> ast.Subscript:
    """`frame[name]`"""
    return ast.Subscript(load(FRAME), ast.Constant(name), context)
