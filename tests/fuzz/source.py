"""A function written one statement at a time. Each runs as it is added, so that the next can fit what is there."""

import linecache
import textwrap
import warnings
from contextlib import contextmanager

import numpy as np


class Source:
    def __init__(self, random, arguments, namespace):
        self.random = random
        self.parameters = list(arguments)
        self.values = dict(arguments)
        self.namespace = namespace
        self.lines = []

    def run(self, statement):
        """Adds the statement if NumPy accepts it."""
        try:
            exec(statement.replace("return ", ""), self.namespace, self.values)
        except (ValueError, TypeError, IndexError, OverflowError):
            return False
        self.lines.append(statement)
        return True

    def assign(self, expression):
        """The name of a new variable with that value, or None."""
        name = f"v{len(self.lines)}"
        return name if self.run(f"{name} = {expression}") else None

    def pick(self, suits=lambda value: True):
        """A variable, more likely a recent one, or None."""
        names = [name for name, x in self.values.items() if isinstance(x, np.ndarray | np.generic) and suits(x)]
        return self.random.choices(names, range(1, len(names) + 1))[0] if names else None

    def text(self, results):
        body = textwrap.indent("\n".join([*self.lines, f"return {', '.join(results)}"]), "    ")
        return f"def function({', '.join(self.parameters)}):\n{body}\n"


def define(text, namespace):
    linecache.cache["<generated>"] = (len(text), None, text.splitlines(keepends=True), "<generated>")
    exec(compile(text, "<generated>", "exec"), namespace)
    return namespace["function"]


@contextmanager
def quietly():
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


@contextmanager
def noting(*lines):
    try:
        yield
    except Exception as error:
        error.add_note("\n".join(lines))
        raise
