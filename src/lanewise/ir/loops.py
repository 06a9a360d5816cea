"""Loops. A `loop` node runs a body of statements over variables, and an `after` node is an array that it has written.

A variable is a scalar or a flat array. Each operand of the node is one, and the others are the body's own. An int64
scalar that is never negative also serves as a name in the sizes of later statements, which is how a view moves or grows
from round to round. The names of variables begin with a dot; any other name is bound by the node.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from lanewise.ir import sizes
from lanewise.ir.caching import Keyed, cached_property
from lanewise.ir.dtypes import INT64, DType
from lanewise.ir.kernel import Kernel
from lanewise.ir.node import Node
from lanewise.ir.program import Program
from lanewise.ir.sizes import Size


class CompileFailure(RuntimeError):
    """A pass or LLVM has failed on a loop, by a fault of ours. The loop has not begun, so Python can still run it."""

    @classmethod
    def because_of(cls, error: Exception) -> CompileFailure:
        return cls(f"Lanewise has failed to compile it; please report this: {error!r}")


FAILURES_TO_BEGIN = CompileFailure, MemoryError, OverflowError
"""Errors after which a program has written nothing. An `OverflowError` is of a size that no memory could hold."""


class Variable(NamedTuple):
    dtype: DType
    capacity: Size | None = None
    """The most elements that an array holds. A scalar has None."""


@dataclass(frozen=True)
class Assign:
    """A statement that does a program's writes. Each input of the program is the start of a variable, in C order."""

    program: Program
    variables: tuple[str, ...]

    @cached_property
    def writes(self) -> dict[str, Node]:
        """The new value of each variable that the statement writes."""
        names = dict(zip(self.program.inputs, self.variables, strict=True))
        return {names[target]: value for target, value in self.program.writes}

    @cached_property
    def names(self) -> set[str]:
        """The names in the program's sizes."""
        return {name for size in self.program.sizes() for name in sizes.names(size)}


@dataclass(frozen=True)
class Start:
    """The launch of a kernel within a loop. An `Assign` compiles to these.

    The table has the variables, and then the loop's workspace.
    """

    kernel: Kernel | Driver
    numbers: tuple[Size, ...]
    tasks: Size
    work: Size
    table: tuple[str, ...]

    def position(self, slot: int) -> int:
        """The position in the table of the array that the kernel finds through this slot."""
        position = self.numbers[slot]
        assert isinstance(position, int)
        return position


@dataclass(frozen=True)
class Repeat:
    """A loop whose counter starts at 0. With no count, only a `Leave` or an `Exit` ends it."""

    counter: str
    count: Size | None
    body: Statements


@dataclass(frozen=True)
class Skew:
    """What a `Repeat` is compiled to if its launches can take turns on a tile."""

    counter: str
    count: Size
    body: Statements


@dataclass(frozen=True)
class If:
    condition: str
    then: Statements
    otherwise: Statements = ()


@dataclass(frozen=True)
class Block:
    """Statements that a `Leave` with this label can jump out of."""

    label: int
    body: Statements


@dataclass(frozen=True)
class Leave:
    """A jump to the end of the enclosing block with this label."""

    label: int


@dataclass(frozen=True)
class Exit:
    """Ends the loop. The node's value is the code, and then the scalars, each in whole words of eight bytes."""

    code: int
    scalars: tuple[str, ...]


Statement: TypeAlias = Assign | Start | Repeat | Skew | If | Block | Leave | Exit
Statements: TypeAlias = Sequence[Statement]


class Home(NamedTuple):
    """Where a variable lies. With no position, an array is in scratch memory and a scalar on the stack."""

    name: str
    scalar: DType | None
    position: Size | None = None
    offset: Size = 0


@dataclass(frozen=True)
class Driver:
    """A compiled loop: statements that launch kernels, and the homes of their variables.

    In its sizes, the name `#3` stands for the fourth of the launch's numbers.
    """

    statements: Statements
    homes: tuple[Home, ...]
    counter: str | None = None
    """With a counter, the driver is called as a kernel is, and does its statements once for each task."""
    may_give_up: bool = False
    """Whether the driver stops and sets its state to true where it would exit, and when a few tasks take too long."""

    @property
    def kernels(self) -> Iterator[Kernel | Driver]:
        """The kernels and drivers that this one launches, each after those that it launches itself."""
        for kernel in (each.kernel for each in walk(self.statements) if type(each) is Start):
            yield from (*(kernel.kernels if isinstance(kernel, Driver) else ()), kernel)


@dataclass(frozen=True, eq=False)
class Body(Keyed):
    """The statements of a `loop` node, and their variables. Every path through them ends at an `Exit`."""

    statements: Statements
    variables: Mapping[str, Variable]
    operands: tuple[str, ...]
    limits: Mapping[str, Size]
    """The greatest value of each name for which one is known, in names that are not variables."""
    unseen: frozenset[str] = frozenset()
    """The operands that no one will look at if the loop raises."""
    faults: frozenset[int] = frozenset()
    """The codes of the exits at which a check has failed."""

    @cached_property
    def written(self) -> tuple[int, ...]:
        """The positions of the operands that the loop writes."""
        names = {name for each in walk(self.statements) if type(each) is Assign for name in each.writes}
        return tuple(position for position, name in enumerate(self.operands) if name in names)

    @cached_property
    def _key(self) -> Hashable:
        def keyed(each: Statement) -> Hashable:
            if type(each) is Assign:
                return each.program.fingerprint(), each.variables
            return with_parts(each, lambda _: ()), tuple(map(len, parts_of(each)))

        facts = *self.variables.items(), self.operands, *self.limits.items(), self.unseen, self.faults
        return *map(keyed, walk(self.statements)), *facts


class Loop(NamedTuple):
    """The attribute of a `loop` node."""

    body: Body
    names: tuple[str, ...]
    values: tuple[Size, ...]

    def with_sizes(self, change: Callable[[Size], Size]) -> Loop:
        return self._replace(values=tuple(map(change, self.values)))


def loop(body: Body, operands: Sequence[Node], bound: Mapping[str, Size]) -> Node:
    """A `loop` node. Each operand is a scalar or has one axis, and `bound` has the sizes that the body names."""
    exits = [each for each in walk(body.statements) if type(each) is Exit]
    length = max((words_of([body.variables[name].dtype for name in each.scalars])[-1] for each in exits), default=1)
    return Node("loop", tuple(operands), INT64, (length,), Loop(body, tuple(bound), tuple(bound.values())))


def words_of(scalars: Sequence[DType]) -> list[int]:
    """Where each scalar of an exit begins in the node's value, and then where the last one ends."""
    return [*itertools.accumulate((-(-dtype.itemsize // 8) for dtype in scalars), initial=1)]


def after(node: Node, position: int) -> Node:
    """What the loop leaves in one of its operands."""
    base = node.args[position]
    return Node("after", (base, node), base.dtype, base.shape, position)


def is_variable(name: str) -> bool:
    return name.startswith(".")


def varies(size: Size) -> bool:
    """Whether a size names a variable, and so may change from round to round."""
    return any(map(is_variable, sizes.names(size)))


def parts_of(statement: Statement) -> tuple[Statements, ...]:
    """The lists of statements directly inside a statement."""
    if isinstance(statement, If):
        return statement.then, statement.otherwise
    return (statement.body,) if isinstance(statement, Repeat | Skew | Block) else ()


def with_parts(statement: Statement, change: Callable[[Statements], Statements]) -> Statement:
    """The statement with `change` applied to each of its `parts_of`."""
    if isinstance(statement, If):
        return If(statement.condition, change(statement.then), change(statement.otherwise))
    if isinstance(statement, Repeat | Skew | Block):
        return replace(statement, body=change(statement.body))
    return statement


def with_sizes(statements: Statements, change: Callable[[Size], Size]) -> Statements:
    def changed(statement: Statement) -> Statement:
        if isinstance(statement, Assign):
            return Assign(statement.program.with_sizes(change), statement.variables)
        if isinstance(statement, Repeat) and statement.count is not None:
            statement = replace(statement, count=change(statement.count))
        return with_parts(statement, lambda part: with_sizes(part, change))

    return [*map(changed, statements)]


def walk(statements: Statements) -> Iterator[Statement]:
    """All statements, each before those inside it."""
    for statement in statements:
        yield statement
        for part in parts_of(statement):
            yield from walk(part)


def greatest(size: Size, limits: Mapping[str, Size]) -> Size:
    """A bound on a size over all rounds. Raises `KeyError` if one of its variables has no limit."""

    def of_atom(atom: sizes.Atom) -> Size:
        if isinstance(atom, str):
            return limits[atom] if is_variable(atom) else sizes.named(atom)
        left = greatest(atom.left, limits)
        if atom.op == "div":
            return left if varies(atom.right) else left // atom.right
        return (sizes.minimum if atom.op == "min" else sizes.maximum)(left, greatest(atom.right, limits))

    total: Size = 0
    for atoms, factor in sizes.terms_of(size).items():
        if not varies(term := sizes.Expression({atoms: 1}) if atoms else 1):
            total += factor * term
        elif factor > 0:
            total += factor * sizes.product(map(of_atom, atoms))
    return total


def variables_in(statements: Statements) -> set[str]:
    found: set[str] = set()
    for each in walk(statements):
        found |= used_by(each) | {each.counter} if isinstance(each, Repeat) else used_by(each)
    return found


def used_by(statement: Statement) -> set[str]:
    """The variables and names that a statement itself uses, without the statements inside it."""
    match statement:
        case Assign():
            return {*statement.variables, *statement.names}
        case Repeat() if statement.count is not None:
            return sizes.names(statement.count)
        case If():
            return {statement.condition}
        case Exit():
            return set(statement.scalars)
    return set()
