"""A loop that is not recorded is unrolled while it is short. Python goes over the rest, as one step of the tape.

Its costs are counted in recorded operations. They follow from the call alone, so no earlier call changes its bits.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from lanewise.capture.iteration import Iteration, itself
from lanewise.capture.loops import replayed
from lanewise.capture.loops.plain import Ending, Runner, by_python, run_plainly
from lanewise.capture.loops.replayed import Pace
from lanewise.capture.procedure import LoopSite
from lanewise.capture.variables import Variables
from lanewise.capture.world import World

ALLOWANCE = 4096
"""What a call may spend on unrolling. Replays repay it."""
ELEMENTS_FOR_AN_OPERATION = 1 << 15
"""Work on so many elements would pay for recording one operation, even if each round were traced."""
PIECE, EXIT, BRANCH = 4, 96, 1024
"""The costs of a piece of an array, of a test on data that can end the loop, and of any other test on data.

Each way out of a loop makes a tape of its own, and each other branch doubles their number.
"""
MOST_PENDING = 128
"""With more operations pending, a round ends by doing them, so that later rounds find the same kernels."""
MOST_ROUNDS = 48
"""Each count needs a tape of its own, so more rounds are unrolled only if the source fixes their number."""
LEAST_GAIN, ELEMENTS_FOR_A_CALL = 4, 2048
"""A jitted call of some rounds must save the time of so many calls of NumPy, each worth work on so many elements."""
MOST_ROUNDS_ON_SIZES = 64
"""A `while` that only counts is unrolled this far, since its result may be a size."""

_SAMPLES = 3
_NO_ARRAY = "loop: it goes over neither a range nor an array"


@dataclass
class Budget:
    """What one call has spent on unrolling, and what has become of its loops."""

    branches: int = 0
    """The cost of its tests on data."""
    decisions: int = 0
    """How many of those tests some loop has accounted for."""
    refusals: dict[LoopSite, str] = field(default_factory=dict)
    """The loops that could not be recorded, each with the line and the reason."""
    left: dict[LoopSite, Pace | None] = field(default_factory=dict)
    """The loops that Python has taken over, and how it replays their rounds. It runs them whole from then on."""

    def spent(self, world: World) -> int:
        return world.effort + PIECE * world.trace.counts.pieces + self.branches

    def is_spent(self, world: World, times: int = 1) -> bool:
        spent = self.spent(world) - ALLOWANCE * times
        return spent > 0 and spent * ELEMENTS_FOR_AN_OPERATION > world.trace.counts.elements


class Loop:
    """What an instrumented `for` or `while` goes over. Before each round it decides whether to unroll that too."""

    def __init__(
        self,
        frame: Variables,
        site: LoopSite,
        budget: Budget,
        items: Iteration | None,
        is_unrolled: bool,
        record: Callable[[], Ending | None],
    ) -> None:
        """`record` tries to run the rest of a `while` as compiled code."""
        self._frame, self._world, self._site, self._budget, self._items = frame, frame.world, site, budget, items
        self._may_leave, self._record = site.can_be_left and not is_unrolled, record
        self._ending: Ending | None = None
        self._is_left = False
        counts, memory = frame.world.trace.counts, frame.world.trace.memory
        self._rounds, self._spent, self._start = 0, 0, copy.copy(counts)
        self._decisions = counts.decisions - budget.decisions
        """The tests on data that were made before the loop, which are not its own to account for."""
        self._evaluated, self._first_storage = counts.operations, memory.storage_count

    def __iter__(self) -> Iterator[object]:
        return self

    def __next__(self) -> object:
        assert self._items is not None
        if not self.goes_on():
            raise StopIteration
        return next(self._items)

    def goes_on(self) -> bool:
        """Whether to unroll another round. If not, the rest has been compiled, or `finish` has Python run it."""
        world, counts, left = self._world, self._world.trace.counts, self._budget.left
        if self._items is None and self._rounds == MOST_ROUNDS_ON_SIZES and (ending := self._record()):
            self._ending = ending
            return False
        if self._may_leave and self._site not in left and self._rounds:
            if not self._is_short():
                left[self._site] = self._pace(is_short=False)
            elif self._has_many_rounds() and ((pace := self._pace(is_short=True)) or self._is_typical()):
                left[self._site] = pace
        if self._may_leave and self._site in left and (self._items is None or self._items.exceeds(0) is not False):
            self._is_left = True
            return False
        if counts.operations - self._evaluated > MOST_PENDING and not world.trace.only_collects:
            self._evaluated, memory = counts.operations, world.trace.memory
            world.boundary.tidy()
            memory.evaluate([*memory.unwritten, *memory.waiting(since=self._first_storage)])
        world.effort += 1
        self._rounds, self._spent, self._start = self._rounds + 1, self._budget.spent(world), copy.copy(counts)
        return True

    def _is_short(self) -> bool:
        """Whether the allowance covers the rounds that are left, if they are like the last."""
        budget, site, items, counts = self._budget, self._site, self._items, self._world.trace.counts
        decisions = max(counts.decisions - budget.decisions - self._decisions - site.checks, 0)
        budget.decisions = counts.decisions - self._decisions
        is_open_ended = items is not None and items.exceeds(0) is None
        budget.branches += EXIT * (min(decisions, site.exits) + is_open_ended) + BRANCH * max(decisions - site.exits, 0)
        cost, allowance = (spent := budget.spent(self._world)) - self._spent, ALLOWANCE - spent
        if items is not None and not is_open_ended and not items.exceeds(0):
            return True
        if cost > allowance or items is None or is_open_ended:
            return cost <= allowance
        if self._rounds == 1 and not self._has_arrays() and items.has_changing_length():
            return False
        return (site.exits > 0 and decisions > 0) or not items.exceeds(allowance // max(cost, 1))

    def _has_many_rounds(self) -> bool:
        """Whether more than `MOST_ROUNDS` lie ahead, as far as that is a reason to leave the loop.

        It is none for a loop with no arrays, which is left once its length has changed, nor for one that tests data,
        which runs out of allowance first.
        """
        site, items = self._site, self._items
        if items is None:
            return self._rounds >= MOST_ROUNDS and site in self._budget.refusals
        has_decided = self._world.trace.counts.decisions - self._start.decisions > site.checks
        is_settled = site.has_fixed_count or self._rounds > (1 if site.is_straight else _SAMPLES)
        if is_settled or (site.exits > 0 and has_decided) or not self._has_arrays():
            return False
        return bool(items.exceeds(max(MOST_ROUNDS - self._rounds, 0)))

    def _is_typical(self) -> bool:
        """Whether to judge the other rounds by the last. A branch may have cut the first ones short."""
        return self._site.is_straight or self._rounds >= _SAMPLES

    def _has_arrays(self) -> bool:
        """Whether a later round may work on arrays, whose bits must not depend on the lengths in earlier calls."""
        frame = self._frame
        lazies = self._world.boundary.lazies_in([frame[name] for name in self._site.variables if frame.has(name)])
        return self._world.trace.counts.operations > self._start.operations or next(lazies, None) is not None

    def _pace(self, is_short: bool) -> Pace | None:
        """How to replay rounds like the last. None if NumPy is as fast, or if traces may cost more than they gain."""
        counts, start, spent = self._world.trace.counts, self._start, self._budget.spent(self._world)
        cost, elements = max(spent - self._spent, 1), counts.elements - start.elements
        block = min(max(MOST_PENDING // cost, 1), replayed.BLOCKS[0]) if self._site.is_straight else 1
        if counts.loops > start.loops or elements >= cost * ELEMENTS_FOR_AN_OPERATION:
            return Pace(block, None)
        on_arrays = min(counts.operations - start.operations, elements // 4)
        gain = on_arrays - PIECE * (counts.pieces - start.pieces) + elements // ELEMENTS_FOR_A_CALL
        is_worth_it = is_short and gain >= (LEAST_GAIN if block < replayed.BLOCKS[1] else LEAST_GAIN // 2)
        return Pace(block, (ALLOWANCE - spent) // cost + 1) if is_worth_it else None

    def _by_python(self) -> Ending:
        frame, site = self._frame, self._site
        reason = self._budget.refusals.get(site) or f"{site.place}: {_NO_ARRAY}"
        carried = None if (pace := self._budget.left[site]) is None else replayed.carried_by(site)
        run: Runner
        if pace is None or carried is None or not all(map(frame.has, carried.taken)):
            run, why = run_plainly, f"{reason}; so Python runs the loop at {site.place}"
        else:
            run = functools.partial(replayed.run_rounds, site, carried, pace, self._world.jit_for(site))
            why = f"{reason}; so Python goes over the loop at {site.place}, and its rounds are replayed on their own"
        return by_python(frame, site, site.code, run, (itself, self._items), why, is_certain=True)

    def finish(self) -> bool:
        """Has Python run any rounds that are left, and tells whether one that was not unrolled has returned."""
        if self._is_left:
            self._ending = self._by_python()
        elif self._items is not None and not self._site.exits:
            self._world.trace.assume("the number of rounds of this loop", self._rounds)
        return self._ending is not None and self._ending.finish()

    def result(self) -> object:
        assert self._ending is not None
        return self._ending.result()

    def has_run_out(self) -> bool:
        return self._ending is None or self._ending.has_run_out()
