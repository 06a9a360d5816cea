import ast
import doctest
import importlib
import linecache
import os
import subprocess
import sys
import textwrap
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from lanewise.capture.source import tree_of
from tests.marks import needs_named_pipes

# A local annotation leaves no trace in the code, so a tree that has one came from the text.
MARKED = "def f(x):\n    y: int = x + 1\n    return y\n"


@pytest.fixture
def module(tmp_path):
    def load(text):
        path, text = tmp_path / "example.py", textwrap.dedent(text)
        path.write_text(text, encoding="utf-8")
        exec(compile(text, str(path), "exec"), namespace := {"__name__": "example", "path": path})
        return namespace

    return load


def text_of(function):
    return ast.unparse(tree_of(function.__code__)) + "\n"


def test_a_function_comes_without_what_its_surroundings_evaluate(module):
    f = module("""
        import functools
        @functools.cache
        def f(a: int, /, b=2, *c: int, d=4, **e) -> int:
            return a + b
    """)["f"].__wrapped__
    assert text_of(f) == "def f(a, /, b, *c, d, **e):\n    return a + b\n"
    total = tree_of(f.__code__).body[0].value
    assert (total.lineno, total.col_offset, total.end_col_offset) == (5, 11, 16)
    assert tree_of(f.__code__) is not tree_of(f.__code__)


@pytest.mark.parametrize("future", ["", "from __future__ import annotations"])
@pytest.mark.parametrize(
    "body",
    [
        "return math.exp(x) + table.get(x) + x.exp()",
        "return f(x - 1)",
        "def g(a: list[int] = 1) -> int:\n        return math.exp(a + x)",
        "class Inner:\n        def g(self):\n            return self.__a",
        "return '''a\nb''' + (\nx\n)",
        "return x\n# a comment\n    '''never\nrun'''",
        "yield 1e999 - 1e999, -0.0, x in {1, 2.0}, x[1:2]",
    ],
)
def test_what_surrounds_a_function_is_accounted_for(module, future, body):
    text = f"def f(x):\n    y: int = 1\n    {body}\n"
    f = module(f"{future}\nimport math\ntable = {{}}\n{text}z = 1\n")["f"]
    assert text_of(f) == ast.unparse(ast.parse(text)) + "\n"


def test_private_names_are_mangled(module):
    method = module("""
        class _A:
            def f(self, __p):
                __y: int = super().f(__k=self.__x, k=self.__x__)
                return lambda __q: __p + __q + __y
    """)["_A"].f
    assert text_of(method).splitlines() == [
        "def f(self, _A__p):",
        "    _A__y: int = super().f(__k=self._A__x, k=self.__x__)",
        "    return lambda _A__q: _A__p + _A__q + _A__y",
    ]


def test_a_nested_function_keeps_its_cells(module):
    inner = module("""
        def outer(n):
            def inner():
                nonlocal n
                n += 1
                return inner, outer
            return inner
    """)["outer"](1)
    assert text_of(inner) == "def inner():\n    nonlocal n\n    n += 1\n    return (inner, outer)\n"


def test_lambdas_on_one_line_are_told_apart(module):
    line = "fs = ['é', lambda x: x + 1, lambda x: x + 1.0, lambda x: x + 1, lambda x: lambda y: (x + (y)),"
    namespace = module(line + "\n  lambda x: x\n  * 2]")
    fs = [*namespace["fs"][1:], namespace["fs"][4](1)]
    bodies = ["x + 1", "x + 1.0", "x + 1", "lambda y: x + y", "x * 2", "x + y"]
    assert [ast.unparse(tree_of(f.__code__).body) for f in fs] == bodies
    assert [tree_of(f.__code__).col_offset for f in fs] == [12, 29, 48, 65, 2, 75]


@pytest.mark.parametrize(
    ("old", "new"), [("1", "2"), ("1", "1.0"), ("1", "True"), ("0.0", "-0.0"), ("a", "b"), ("1", "(")]
)
def test_an_edited_file_is_not_believed(module, old, new):
    namespace = module(f"def f(x):\n    return x * {old}\n")
    namespace["path"].write_text(f"def f(x):\n    return x * {new}\n")
    tree = tree_of(namespace["f"].__code__)
    assert ast.unparse(tree.body) == f"return x * {old}"


def test_a_reloaded_file_is_read_again(module):
    f = module(MARKED)["f"]
    assert text_of(f) == MARKED
    f.__code__ = module(MARKED.replace("1", "100"))["f"].__code__
    assert text_of(f) == MARKED.replace("1", "100")


def test_a_module_in_an_archive(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr("zipped_example.py", MARKED)
    monkeypatch.syspath_prepend(tmp_path / "archive.zip")
    assert text_of(importlib.import_module("zipped_example").f) == MARKED
    del sys.modules["zipped_example"]


def test_a_notebooks_cell(monkeypatch):
    monkeypatch.setitem(linecache.cache, "<cell-1>", (len(MARKED), None, MARKED.splitlines(True), "<cell-1>"))
    exec(compile(MARKED, "<cell-1>", "exec"), namespace := {})
    assert text_of(namespace["f"]) == MARKED


def test_a_doctest():
    found = []
    text = ">>> " + MARKED.replace("\n", "\n... ") + "\n>>> found.append(text_of(f))\n"
    test = doctest.DocTestParser().get_doctest(text, {"found": found, "text_of": text_of}, "example", None, 0)
    doctest.DocTestRunner().run(test)
    assert found == [MARKED]


def test_assertions_that_do_not_run_are_left_out(tmp_path):
    script = "def f(x):\n    assert x\n    return x\nimport ast\nfrom lanewise.capture.source import tree_of\n"
    (tmp_path / "script.py").write_text(script + "print(ast.unparse(tree_of(f.__code__).body))")
    output = subprocess.check_output([sys.executable, "-O", tmp_path / "script.py"], text=True)
    assert output == "pass\nreturn x\n"


@needs_named_pipes
def test_a_pipe_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    exec(compile(MARKED, str(tmp_path / "pipe"), "exec"), namespace := {})
    tree = tree_of(namespace["f"].__code__)
    assert isinstance(tree.body[0], ast.Assign)


def test_no_thread_warns_or_changes_the_filters(module):
    with warnings.catch_warnings(action="ignore"):
        f = module("def f(x):\n    y: str = '\\d'\n    return x is 1\n")["f"]
    with warnings.catch_warnings(action="always", record=True) as caught, ThreadPoolExecutor(4) as pool:
        filters = list(warnings.filters)
        assert all(isinstance(tree.body[0], ast.AnnAssign) for tree in pool.map(tree_of, [f.__code__] * 200))
        assert warnings.filters == filters
    assert not caught


def test_what_is_no_plain_function_has_no_tree():
    async def waits():
        pass

    for code in (compile("x = 1", __file__, "exec"), waits.__code__, (x for x in ()).gi_code):
        assert tree_of(code) is None
