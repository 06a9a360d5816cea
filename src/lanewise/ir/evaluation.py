"""Evaluates many sizes at once, for values of the names that change from run to run.

The arithmetic is written out as one Python function, in which each shared part is computed once. Its text has only
names of our own: the sizes' names and numbers are its globals.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lanewise.ir.sizes import Atom, Expression

_OPAQUE = {"div": "{0} // {1} if {1} else 0", "min": "{0} if {0} < {1} else {1}", "max": "{1} if {0} < {1} else {0}"}


def evaluator(nest: tuple[Any, ...]) -> Callable[[Mapping[str, int]], Any]:
    """A function from the names' values to these nested tuples, with a number in place of each expression."""
    if not _varies(nest):
        return lambda named: nest
    writer = _Writer()
    result = writer.text(nest)
    exec("\n ".join(["def evaluate(named):", *writer.lines, f"return {result}"]), writer.globals)
    function: Callable[[Mapping[str, int]], Any] = writer.globals.pop("evaluate")
    return function


def _varies(item: object) -> bool:
    return any(map(_varies, item)) if type(item) is tuple else isinstance(item, Expression)


class _Writer:
    """Collects the lines and the globals of the function."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.globals: dict[str, Any] = {}
        self._variables: dict[Atom | Expression, str] = {}

    def text(self, item: Any) -> str:
        if isinstance(item, Expression):
            return self._variable(item)
        return f"({', '.join(map(self.text, item))},)" if _varies(item) else self._constant(item)

    def _constant(self, value: object) -> str:
        self.globals[name := f"c{len(self.globals)}"] = value
        return name

    def _variable(self, root: Expression) -> str:
        """The variable that holds an expression, after lines for it and for those of its parts that have none yet."""
        stack: list[Atom | Expression] = [root]  # a workspace's size nests as deeply as its plan is long
        while stack:
            if pending := [part for part in _parts(stack[-1]) if part not in self._variables]:
                stack += pending
            elif (part := stack.pop()) not in self._variables:
                self.lines.append(f"v{len(self.lines)} = {self._value(part)}")
                self._variables[part] = f"v{len(self.lines) - 1}"
        return self._variables[root]

    def _value(self, part: Atom | Expression) -> str:
        """The text that computes an expression or an atom from the variables of its parts."""
        if isinstance(part, str):
            return f"named[{self._constant(part)}]"
        if isinstance(part, Expression):
            return " + ".join(self._term(*term) for term in part.terms.items())
        return _OPAQUE[part.op].format(self.text(part.left), self.text(part.right))

    def _term(self, atoms: tuple[Atom, ...], factor: int) -> str:
        factors = [self._variables[atom] for atom in atoms]
        return " * ".join(factors if atoms and factor == 1 else [*factors, self._constant(factor)])


def _parts(whole: Atom | Expression) -> Sequence[Atom | Expression]:
    if isinstance(whole, Expression):
        return [atom for atoms in whole.terms for atom in atoms]
    return [] if isinstance(whole, str) else [x for x in (whole.left, whole.right) if isinstance(x, Expression)]
