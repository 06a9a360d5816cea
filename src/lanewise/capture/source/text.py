"""Finds a function's text in its file, and parses that function alone."""

import ast
import inspect
import itertools
import linecache
import os
import re
import sys
import tokenize
from collections.abc import Iterator
from types import CodeType, ModuleType

from lanewise.capture.source.compiling import Definition, parse, with_nested
from lanewise.capture.source.mangling import mangle

_AFTER_A_LAMBDA = re.compile(rb"[,;:)\]}#\n]|\bfor\b|\Z")
_MOST_ENDS_OF_A_LAMBDA = 12


def parse_definitions(code: CodeType) -> Iterator[Definition]:
    """The definitions at the line where `code` says that it was defined, the likeliest first."""
    for lines in _versions_of_the_file(code):
        if not 0 < code.co_firstlineno <= len(lines):
            continue
        for tree in (_lambdas if code.co_name == "<lambda>" else _functions)(code, lines):
            _strip(tree)
            if any("__" in name for part in with_nested(code) for name in _names_in(part)):
                mangle(tree, code)
            yield tree


def _names_in(code: CodeType) -> tuple[str, ...]:
    return code.co_names + code.co_varnames + code.co_cellvars + code.co_freevars


def _versions_of_the_file(code: CodeType) -> Iterator[list[str]]:
    """The lines of the code's file: as `linecache` has them, and then as they are on disk.

    The cached text is the right one if the file has been edited since, and the wrong one after a reload.
    """
    filename = code.co_filename
    if filename.startswith("<") and hasattr(linecache, "_getlines_from_code"):  # the prompt and `-c`, from 3.13
        yield linecache._getlines_from_code(code)
    is_file = os.path.isfile(filename)
    if not is_file and os.path.exists(filename):  # to read `/dev/stdin` again would take the program's input
        return
    namespace = None if is_file or filename.startswith("<") else _namespace_of(filename)
    yield (cached := linecache.getlines(filename, namespace))
    linecache.checkcache(filename)
    if (fresh := linecache.getlines(filename, namespace)) != cached:
        yield fresh


def _namespace_of(filename: str) -> dict[str, object] | None:
    """The globals of the module with this file. They name its loader, which can read from an archive."""
    for module in sys.modules.copy().values():
        if issubclass(type(module), ModuleType):
            namespace: dict[str, object] = object.__getattribute__(module, "__dict__")  # a lazy module stays unloaded
            if namespace.get("__file__") == filename:
                return namespace
    return None


def _functions(code: CodeType, lines: list[str]) -> Iterator[ast.FunctionDef]:
    """The `def` that starts at the code's first line, if there is one. Its nodes keep their lines and columns."""
    first = code.co_firstlineno - 1
    depth = _indentation(lines[first])
    end = max((line or 0 for *_, line in code.co_lines()), default=0)
    while end < len(lines) and (_indentation(lines[end]) > depth or lines[end].lstrip()[:1] in "#)]}"):
        end += 1
    before = "\n" * (first - 1) + "if 1:\n" if depth else "\n" * first
    # The tokenizer is slow, and needed only where a string or a bracket reaches into the margin.
    module = parse(before + "".join(lines[first:end])) or parse(before + "".join(_block(lines[first:])))
    match module.body[:1] if module else []:
        case [ast.FunctionDef() as tree] | [ast.If(body=[ast.FunctionDef() as tree, *_])]:
            yield tree


def _block(lines: list[str]) -> list[str]:
    try:
        return list(inspect.getblock(lines))
    except (SyntaxError, tokenize.TokenError):
        return []


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _lambdas(code: CodeType, lines: list[str]) -> Iterator[ast.Lambda]:
    """The lambdas on the code's first line that may be this one.

    A lambda starts before its first instruction, and ends soon after its last. Columns count bytes.
    """
    first = code.co_firstlineno
    spans = [span for span in code.co_positions() if span[3]]
    opening = min(((line or 0, column or 0) for line, _, column, _ in spans), default=(first + 1, 0))
    last, closing = max(((line or 0, column or 0) for _, line, _, column in spans), default=(first, 0))
    text = "".join(lines[first - 1 : last + _MOST_ENDS_OF_A_LAMBDA]).encode()
    earliest_end = len("".join(lines[first - 1 : last - 1]).encode()) + closing
    latest_start = opening[1] if opening[0] == first else len(lines[first - 1].encode())
    for start in reversed([match.start() for match in re.finditer(rb"\blambda\b", text[: latest_start + 6])]):
        margin = "\n" * (first - 1) + " " * start
        before, after = ("(" + margin.removeprefix(" "), "\n)") if margin else ("", "")
        for end in itertools.islice(_AFTER_A_LAMBDA.finditer(text, max(start, earliest_end)), _MOST_ENDS_OF_A_LAMBDA):
            module = parse(before + text[start : end.start()].decode() + after)
            match module.body if module else []:
                case [ast.Expr(ast.Lambda() as tree)]:
                    yield tree


def _strip(tree: Definition) -> None:
    """Removes defaults, annotations and decorators. The scope around evaluates those, so the code has none of them."""
    arguments = tree.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg):
        if argument:
            argument.annotation = None
    if isinstance(tree, ast.FunctionDef):
        tree.decorator_list, tree.returns = [], None
        if sys.version_info >= (3, 12):
            tree.type_params = []
