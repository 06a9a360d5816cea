"""The one rule for when to trace: a loop is unrolled for as long as its rounds pay, and Python runs the rest of it.

Costs are counted in recorded operations. They follow from the call alone, so its bits do not depend on earlier ones.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CellType, CodeType
from typing import Any, NamedTuple, Protocol

from lanewise.array.boundary import Origin
from lanewise.array.dispatch import Manner
from lanewise.array.stand_in import Held
from lanewise.capture import scopes
from lanewise.capture.iteration import Iteration
from lanewise.capture.procedure import LoopSite
from lanewise.capture.values import make_function
from lanewise.capture.world import World
from lanewise.tape import ABSENT, Register

ALLOWANCE = 4096
"""What a call may spend on rounds that do not pay. Replays repay it."""
ELEMENTS_FOR_AN_OPERATION = 1 << 15
"""Work on so many pays for one."""
PIECE, EXIT, BRANCH = 4, 96, 1024
"""The cost of a piece of an array, and of a test on data. Each way out of a loop makes a tape of its own, and each
other branch doubles their number."""
MOST_PENDING = 128
"""Operations. After more, a round ends by doing them, so that later rounds find the same kernels."""


class Mark(NamedTuple):
    """What a call has done up to some point."""

    spent: int
    elements: int
    """It may be a named size, so that to look at it leaves a guard."""

    @property
    def balance(self) -> int:
        """In elements."""
        return self.spent * ELEMENTS_FOR_AN_OPERATION - self.elements


@dataclass
class Budget:
    """Of one call."""

    branches: int = 0
    decisions: int = 0
    """Those that some loop has accounted for."""
    marks: list[Mark] = field(default_factory=lambda: [Mark(0, 0)])
    """Those at which rounds began, but for ones that are known not to have the least balance."""
    left: set[LoopSite] = field(default_factory=set)
    """The loops that Python has taken over. It runs them whole from then on."""

    def mark(self, world: World) -> Mark:
        counts = world.trace.counts
        return Mark(world.effort + PIECE * counts.pieces + self.branches, counts.elements)

    def is_spent(self, world: World) -> bool:
        now = self.mark(world)
        self.marks.append(now)
        return now.spent > ALLOWANCE and self.debt(now) > ALLOWANCE * ELEMENTS_FOR_AN_OPERATION

    def debt(self, now: Mark) -> int:
        """Work that was done before does not pay for what follows."""
        self.marks = [least := min([*self.marks, now], key=lambda mark: mark.balance)]
        return now.balance - least.balance


@dataclass(frozen=True, slots=True)
class Unread:
    """A variable after Python has run a loop. Most are never used again, and so need no guard."""

    state: Register
    origin: Origin


class Variables(Protocol):
    world: World
    values: dict[str, object]
    cells: dict[str, object]
    namespace: dict[str, object]

    def __getitem__(self, name: str) -> object: ...
    def has(self, name: str) -> bool: ...


class Loop:
    def __init__(
        self, frame: Variables, site: LoopSite, budget: Budget, items: Iteration | None, is_unrolled: bool
    ) -> None:
        self._frame, self._world, self._site, self._budget, self._items = frame, frame.world, site, budget, items
        self._may_leave = site.can_be_left and not is_unrolled
        self._is_left = False
        self._has_run_out = True
        self._result: object = None
        self._rounds, self._start = 0, Mark(0, 0)
        counts, memory = frame.world.trace.counts, frame.world.trace.memory
        self._decisions = counts.decisions - budget.decisions
        """Those made before the loop, which are not its own to account for."""
        self._operations = self._evaluated = counts.operations
        self._first_storage = memory.storage_count

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        assert self._items is not None
        if not self.goes_on():
            raise StopIteration
        return next(self._items)

    def goes_on(self) -> bool:
        world, counts = self._world, self._world.trace.counts
        if self._may_leave and (self._site in self._budget.left or (self._rounds and not self._pays())):
            self._is_left = self._items is None or self._items.exceeds(0) is not False
            return not self._is_left
        if counts.operations - self._evaluated > MOST_PENDING and not world.trace.only_collects:
            self._evaluated, memory = counts.operations, world.trace.memory
            world.boundary.tidy()
            memory.evaluate([*memory.unwritten, *memory.waiting(since=self._first_storage)])
        world.effort += 1
        self._rounds, self._operations = self._rounds + 1, counts.operations
        self._start = self._budget.mark(world)
        self._budget.marks.append(self._start)
        return True

    def _pays(self) -> bool:
        world, budget, site, items = self._world, self._budget, self._site, self._items
        counts = world.trace.counts
        decisions = max(counts.decisions - budget.decisions - self._decisions - site.checks, 0)
        budget.decisions = counts.decisions - self._decisions
        is_open_ended = items is not None and items.exceeds(0) is None
        budget.branches += EXIT * (min(decisions, site.exits) + is_open_ended) + BRANCH * max(decisions - site.exits, 0)
        now, is_exit_near = budget.mark(world), site.exits > 0 and decisions > 0

        def affords(cost: int, allowance: int) -> bool:
            if cost <= 0 or cost > allowance:
                return cost <= 0
            if items is None or is_open_ended:
                return True
            if self._rounds == 1 and counts.operations == self._operations and items.has_changing_length():
                return False
            return is_exit_near or not items.exceeds(allowance // cost)

        # Most loops are short enough whatever their work, and so need not ask about sizes.
        return affords(now.spent - self._start.spent, ALLOWANCE - now.spent) or affords(
            now.balance - self._start.balance, ALLOWANCE * ELEMENTS_FOR_AN_OPERATION - budget.debt(now)
        )

    def finish(self) -> bool:
        """Has Python run the rounds that are left. Gives whether one of them returned."""
        if not self._is_left:
            if self._items is not None and not self._site.exits:
                self._world.trace.assume("the number of rounds of this loop", self._rounds)
            return False
        frame, world, site = self._frame, self._world, self._site
        self._budget.left.add(site)
        names = [name for name in site.variables if frame.has(name)]
        values = [frame[name] for name in names]
        cells = tuple([frame.cells[name] for name in site.code.co_freevars])
        lazies = [*world.boundary.lazies_in((values, cells, self._items))]
        origin = Origin(
            "", any(each._storage.is_derived for each in lazies), world.trace.lengths((), lazies), from_data=True
        )
        with world.boundary.for_untraced_code():
            state = world.tape.call(dict, *world.trace.reals([tuple(zip(names, values, strict=True))], True)[:1])
        del values, lazies
        frame.values.update(
            {name: Unread(state, origin._replace(path=f"{name} after {site.place}")) for name in site.assigned}
        )
        world.boundary.tidy()
        run = functools.partial(_run, site.code, self._namespace(), world.rehearsal and world.rehearsal.copy)
        operands = Held(world.trace, state, dict), cells, self._items
        world.trace.fallbacks.append(f"{site.place}: loop: {_REASON}")
        self._result = world.trace.step(run, operands, {}, Manner.UNKNOWN, origin=origin._replace(path=site.place))
        ending = world.tape.same(world.tape.call(dict.get, state, scopes.ENDING, ABSENT))
        self._has_run_out = ending is True
        return ending is ABSENT

    def _namespace(self) -> dict[str, object]:
        namespace, rehearsal = self._frame.namespace, self._world.rehearsal
        return namespace if rehearsal is None else rehearsal.namespace(namespace, self._site.code)

    def result(self) -> object:
        result, self._result = self._result, None
        return result

    def has_run_out(self) -> bool:
        return self._has_run_out


_REASON = "its rounds do too little work on arrays to be traced, so Python runs it; work on whole arrays if you can"


def _run(
    code: CodeType,
    namespace: dict[str, object],
    copy: Any,
    state: dict[str, object],
    cells: tuple[CellType, ...],
    items: object,
) -> object:
    if copy is not None:
        cells = tuple(map(copy, cells))
    return make_function(code, namespace, cells)(state, locals, items)
