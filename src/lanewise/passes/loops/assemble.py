"""Writes a driver: launches in place of assignments, a home for each variable, and the sizes taken out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

from lanewise import ir
from lanewise.ir import Size, sizes
from lanewise.ir.driver import STATE, WORKSPACE
from lanewise.ir.dtypes import BOOL
from lanewise.ir.guarded import expression_of, is_named
from lanewise.ir.kernel import Kernel
from lanewise.ir.loops import (
    Assign,
    Driver,
    Home,
    If,
    Repeat,
    Skew,
    Start,
    Statement,
    Statements,
    variables_in,
    varies,
    with_parts,
)
from lanewise.ir.plan import ALIGNMENT, Launch
from lanewise.ir.sizes import Atom, Expression, Opaque
from lanewise.passes.loops.context import Context
from lanewise.passes.loops.skew import can_skew, without_bypass
from lanewise.passes.loops.threads import Sharing, sharing_of

_MOST_FIXED_ROUNDS = 8
"""A larger count is a number of the launch, so that a new one compiles nothing."""

Place: TypeAlias = tuple[Size | None, Size]
"""A position in the table, or None for the thread's scratch memory, and an offset."""


class Assembler:
    """Compiles statements for one driver, and gathers its `numbers` and the `workspace` and `scratch` that it needs."""

    def __init__(self, context: Context, may_share: bool) -> None:
        self._context, self._may_share = context, may_share
        self._slots: dict[Size, Size] = {}
        self._flags: set[str] = set()
        self.numbers: list[Size] = []
        self.workspace: Size = 0
        self.scratch: Size = 0

    def number(self, size: Size) -> Size:
        """Adds a size to the launch's numbers, and gives the name that the driver knows it by."""
        self.numbers.append(size)
        return sizes.named(f"#{len(self.numbers) - 1}")

    def driver(
        self, compiled: Statements, source: Statements, places: Mapping[str, Place], spare: Place
    ) -> tuple[Driver, Size]:
        """The driver, and the bytes of `spare` memory that it needs for the arrays that have no place."""
        size, used = _aligned(self.workspace), variables_in(source) | self._flags
        homes = [Home(STATE, None, *places[STATE]), Home(WORKSPACE, None, *spare)]
        for name, (dtype, capacity) in self._context.variables.items():
            if name in used and name in places:
                homes.append(Home(name, dtype if capacity is None else None, *places[name]))
            elif name in used and capacity is None:
                homes.append(Home(name, dtype))
            elif name in used and capacity is not None:
                homes.append(Home(name, None, spare[0], spare[1] + self.number(size)))
                size += _aligned(capacity * dtype.itemsize)
        return Driver(compiled, tuple(homes)), size

    def statements(self, statements: Statements) -> Statements:
        return tuple([new for each in statements for new in self._statement(each)])

    def _statement(self, statement: Statement) -> Statements:
        if isinstance(statement, Assign):
            return [self._start(launch, statement) for launch in self._launches(statement)]
        if not isinstance(statement, Repeat) or statement.count is None:
            return [with_parts(statement, self.statements)]
        if self._may_share and (sharing := sharing_of(statement, self._context)):
            return self._shared(statement, sharing)
        count, assigns = self._count(statement.count), [each for each in statement.body if isinstance(each, Assign)]
        if self._may_share and len(assigns) == len(statement.body):
            launches = [(launch, each) for each in assigns for launch in self._launches(each)]
            if can_skew([(launch, _table(each)) for launch, each in launches]):
                starts = [self._start(without_bypass(launch), each) for launch, each in launches]
                return [Skew(statement.counter, count, tuple(starts))]
        return [Repeat(statement.counter, count, self.statements(statement.body))]

    def _count(self, count: Size) -> Size:
        is_number = not varies(count) and (type(count) is not int or count > _MOST_FIXED_ROUNDS)
        return self.number(count) if is_number else self._slotted(count)

    def _launches(self, assign: Assign) -> list[Launch]:
        context, plan = self._context, self._context.plan(assign)
        self.workspace = sizes.maximum(self.workspace, context.greatest(plan.workspace))
        launches = [step for step in plan.steps if isinstance(step, Launch)]
        assert len(launches) == len(plan.steps), "a loop has no calls of NumPy's"
        for launch in launches:
            self.scratch = sizes.maximum(self.scratch, context.greatest(launch.scratch))
            context.operators |= dict.fromkeys(launch.operators)
        return launches

    def _start(self, launch: Launch, assign: Assign) -> Start:
        assert isinstance(launch.kernel, Kernel)
        tasks, work, *numbers = map(self._slotted, (launch.tasks, launch.work, *launch.numbers))
        return Start(launch.kernel, tuple(numbers), tasks, work, _table(assign))

    def _shared(self, repeat: Repeat, sharing: Sharing) -> Statements:
        """Launches a second driver, whose tasks are the rounds. If one gives up, the loop runs again on one thread."""
        assert repeat.count is not None
        flag, clearing = self._context.scalar(ir.constant(False, BOOL), {})
        self._flags.add(flag)
        inner = Assembler(self._context, may_share=False)
        compiled = inner.statements(repeat.body)
        table = flag, *sorted(variables_in([repeat]) - sharing.private)
        places: dict[str, Place] = {name: (position, 0) for position, name in enumerate((STATE, *table[1:]))}
        start = _aligned(inner.scratch)
        driver, size = inner.driver(compiled, [repeat], places, (None, inner.number(start)))
        self.scratch = sizes.maximum(self.scratch, start + size)
        driver = replace(driver, counter=repeat.counter, may_give_up=sharing.may_give_up)
        count = self._count(repeat.count)
        numbers = tuple(map(self._slotted, inner.numbers))
        shared: list[Statement] = [Start(driver, numbers, count, count * self.number(sharing.work), table)]
        if sharing.may_give_up:
            shared.append(If(flag, (Repeat(repeat.counter, count, self.statements(repeat.body)),)))
        return [*self._statement(clearing), *shared]

    def _slotted(self, size: Size) -> Size:
        """The size with a number of the launch for each factor that is neither a variable nor a plain integer."""
        factors: dict[tuple[Atom, ...], Size] = {}
        for atoms, factor in sizes.terms_of(size).items():
            moving = tuple([atom for atom in atoms if varies(Expression({(atom,): 1}))])
            fixed = sizes.product(Expression({(atom,): 1}) for atom in atoms if atom not in moving)
            factors[moving] = factors.get(moving, 0) + factor * fixed
        return sum(self._slot(factor) * sizes.product(map(self._atom, atoms)) for atoms, factor in factors.items())

    def _atom(self, atom: Atom) -> Size:
        if not isinstance(atom, str):
            atom = Opaque(atom.op, self._slotted(atom.left), self._slotted(atom.right))
        return Expression({(atom,): 1})

    def _slot(self, factor: Size) -> Size:
        if not is_named(factor) and isinstance(factor, int):
            return factor
        constant = sizes.terms_of(expression_of(factor)).get((), 0)  # kept apart, so that neighbours are seen as such
        if (key := expression_of(factor) - constant) not in self._slots:
            self._slots[key] = self.number(factor - constant)
        return self._slots[key] + constant


def _table(assign: Assign) -> tuple[str, ...]:
    return *assign.variables, WORKSPACE, WORKSPACE  # it has no outputs and no parameters


def _aligned(size: Size) -> Size:
    return sizes.ceil_div(size, ALIGNMENT) * ALIGNMENT
