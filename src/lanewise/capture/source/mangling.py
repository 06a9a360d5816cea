"""Spells private names as the compiler does within a class: `__x` in class `A` is `_A__x`."""

import ast
import itertools
from types import CodeType

_NAMING_FIELDS = {"id", "attr", "name", "asname", "rest"}


def mangle(tree: ast.AST, code: CodeType) -> None:
    """Renames, in place, the private names of a function that was defined within a class."""
    owner = _class_around(code).lstrip("_")
    if not owner:
        return

    def mangled(name: str) -> str:
        return f"_{owner}{name}" if name.startswith("__") and not name.endswith("__") and "." not in name else name

    pending = list(ast.iter_child_nodes(tree))
    while pending:
        node = pending.pop()
        for field in _NAMING_FIELDS.intersection(node._fields):
            if isinstance(name := getattr(node, field), str):
                setattr(node, field, mangled(name))
        if isinstance(node, ast.arg):  # but not a call's keyword
            node.arg = mangled(node.arg)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [mangled(name) for name in node.names]
        if isinstance(node, ast.ClassDef):  # its body is mangled with its own name, whenever it is compiled
            pending += [*node.bases, *node.keywords, *node.decorator_list]
        else:
            pending += ast.iter_child_nodes(node)


def _class_around(code: CodeType) -> str:
    """The name of the innermost class around the code, from its qualified name. It is empty if there is none."""
    scopes = itertools.pairwise(code.co_qualname.split("."))
    classes = [name for name, following in scopes if following != "<locals>" and not name.startswith("<")]
    return classes[-1] if classes else ""
