"""The statements of a body so far, and the path through them that is being traced.

Work stays pending until paths part or meet, so that it fuses. A check goes ahead of all pending writes, and if it
fails, Python starts again at the *anchor*: a statement since which nothing has been written.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from lanewise import ir
from lanewise.body.facts import Bounds, Facts
from lanewise.ir import DType, Node, Program, Size
from lanewise.ir.dtypes import BOOL, INT64
from lanewise.ir.loops import Assign, Exit, If, Statement, Variable

MOST_NODES = 12_000
"""For one body, with all its versions and the attempts at them."""

Anchor: TypeAlias = Callable[[], Statement]
"""Gives the exit that leaves the rest of the loop to Python."""


class Refusal(BaseException):
    """The loop cannot be recorded. It is no `Exception`, which a lowering could take for the operation's error."""


@dataclass(slots=True)
class Path:
    """One way through the body, and the list to which its next statements go."""

    statements: list[Statement]
    known: dict[Hashable, Any] = field(default_factory=dict)
    """What has been checked or named on the way here."""
    equal: dict[str, Size] = field(default_factory=dict)
    """The lengths that it has checked against others. See `Facts.equal`."""
    anchor: Anchor | None = None
    """The exit for a check that fails now."""
    latest: Anchor | None = None
    """The exit to the statement that is being traced, for as long as that has written nothing."""

    def fork(self, statements: list[Statement]) -> Path:
        return replace(self, statements=statements, known=dict(self.known))


class Code:
    """The variables and the statements of a body."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.variables: dict[str, Variable] = {}
        self.given: dict[str, object] = {}
        """For each operand of the loop, what it is in the trace around it."""
        self.labels = itertools.count()
        self.statements: list[Statement] = []
        self.has_open_exit = False
        """Whether Python may, after some exit, look at an array before it has done all the rounds."""
        self._path = Path(self.statements)
        self._parameters: dict[Node, Node] = {}
        self._node_count = 0

    @property
    def path(self) -> Path:
        self._path.equal = self.facts.equal
        return self._path

    @path.setter
    def path(self, path: Path) -> None:
        self._path.equal, self._path, self.facts.equal = self.facts.equal, path, path.equal

    def variable(self, dtype: DType, size: Size | None = None, given: object = None) -> str:
        """Declares a scalar, or an array of this size, and gives its name. One that is `given` is an operand."""
        capacity = None if size is None else self.facts.limit(size)
        if capacity is None and size is not None:
            raise Refusal("it makes an array whose size has no bound")
        self.variables[name := f".{len(self.variables)}"] = Variable(dtype, capacity)
        if given is not None:
            self.given[name] = given
        return name

    def scalar(self, name: str) -> Node:
        return Node("variable", (), self.variables[name].dtype, (), name)

    def assign(self, writes: Mapping[Node, Node]) -> None:
        """Adds a statement that does all the writes at once. Each target is a `variable` node."""
        nodes = ir.topological([*writes, *writes.values()])
        self._node_count += len(nodes)
        if self._node_count > MOST_NODES:
            raise Refusal("its body is too long")
        inputs: dict[str, Node] = {}
        new: dict[Node, Node] = {}
        for node in nodes:
            leaf = self.as_operand(node) if node.op == "parameter" else node
            if leaf.op == "variable":
                new[node] = inputs.setdefault(leaf.attr, ir.placeholder(leaf.dtype, leaf.shape))
            else:
                new[node] = leaf.with_args(tuple([new[arg] for arg in leaf.args]))
        program = Program(tuple(inputs.values()), (), tuple([(new[x], new[value]) for x, value in writes.items()]))
        self._path.statements += [Assign(program.with_sizes(self.facts.plain), tuple(inputs))] if writes else []

    def as_operand(self, number: Node) -> Node:
        """A parameter as a variable. An integer that has not changed is compiled in, which makes a division cheap."""
        if number.op == "constant" or (number.op == "parameter" and number.dtype.kind in "biu"):
            return ir.constant(number.attr, number.dtype)
        if number not in self._parameters:
            self._parameters[number] = self.scalar(self.variable(number.dtype, given=number))
        return self._parameters[number]

    def computed(self, node: Node) -> str:
        """The name of a new scalar with this value, which is computed ahead of the pending work."""
        self.assign({self.scalar(name := self.variable(node.dtype)): node})
        return name

    def named(self, node: Node, bounds: Bounds) -> Size:
        """Computes an integer, and gives it as a name that polynomials can use."""
        assert node.dtype == INT64
        return self.facts.define(self.computed(node), bounds)

    def leave(self) -> Statement:
        """The exit that hands the loop to Python at the path's anchor."""
        if self._path.anchor is None:
            raise Refusal("it may raise after it has written to an array; make two statements of it")
        return self._path.anchor()

    def forbid(self, condition: Node) -> None:
        """Adds a check: Python takes over if the condition holds."""
        assert condition.dtype == BOOL and not condition.shape
        name = condition.attr if condition.op == "variable" else self.computed(condition)
        self._path.statements.append(If(name, [self.leave()]))

    def is_check(self, statement: Statement) -> bool:
        return type(statement) is If and not statement.otherwise and [*map(type, statement.then)] == [Exit]

    def require(self, gap: Size) -> None:
        """Checks that the size is not negative, unless that can be proved."""
        if (">=", gap) not in self._path.known and not self.facts.proves(gap):
            self.forbid(ir.size_value(gap) < 0)
        self._path.known[">=", gap] = True
