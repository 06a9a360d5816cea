"""Writes the two halves of a loop's adjoint: the statements that run it again with a log, and those that go back.

With checkpoints, an outermost `Rounds` is cut into segments. The forward pass keeps only the state at the start of
each, and the backward pass runs each again, with a log, just before it needs that.
"""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from lanewise import ir
from lanewise.adjoint.history import Log, entries_of
from lanewise.adjoint.structure import Branch, Names, Part, Parts, Rounds, parts_in
from lanewise.ir import Affine, Node, Size, sizes
from lanewise.ir.dtypes import BOOL
from lanewise.ir.loops import Assign, Block, If, Leave, Repeat, Statement, with_sizes
from lanewise.passes.loops.tidy import assignment


class Halves(NamedTuple):
    forward: list[Statement]
    backward: list[Statement]


class Segments(NamedTuple):
    number: Size
    length: Size


def written_by(parts: Parts) -> list[str]:
    return sorted({name for part in parts_in(parts) if isinstance(part, Assign) for name in part.writes})


class Reversal:
    """Turns the parts of a body into the statements of the forward and of the backward pass."""

    def __init__(
        self, names: Names, log: Log, adjoint: Callable[[Assign], Assign | None], needed: Container[str]
    ) -> None:
        """`needed` has the variables that the backward pass reads."""
        self._names, self._log, self._adjoint, self._needed = names, log, adjoint, needed

    def of(self, parts: Parts, outermost: Callable[[Rounds], Halves] | None = None) -> Halves:
        """The halves of these parts. If they lie outside all loops, `outermost` gives those of each loop."""
        halves = [self._part(part, outermost) for part in parts]
        return Halves([x for each in halves for x in each.forward], [x for each in halves[::-1] for x in each.backward])

    def _part(self, part: Part, outermost: Callable[[Rounds], Halves] | None) -> Halves:
        if isinstance(part, Assign):
            return self._assign(part, None if outermost is None else self._names.variables)
        if isinstance(part, Rounds):
            return (outermost or self.rounds)(part)
        if not isinstance(part, Branch):
            return Halves([part], [])
        arms = [self.of(arm, outermost) for arm in (part.then, part.otherwise)]
        if not any(arm.backward for arm in arms):
            return Halves([If(part.condition, arms[0].forward, arms[1].forward)], [])
        then, otherwise = (
            [*arm.forward, *self._log.push([ir.constant(arm is arms[0], BOOL)], {})] for arm in arms
        )  # fmt: skip
        way = self._names.new(BOOL)
        back = [] if self._log.is_dry else self._log.pop_into(way)
        return Halves([If(part.condition, then, otherwise)], [*back, If(way, arms[0].backward, arms[1].backward)])

    def _assign(self, assign: Assign, needed: Container[str] | None) -> Halves:
        """Logs the `needed` variables. Outside the loops those are all, since a segment may run again."""
        inputs = dict(zip(assign.program.inputs, assign.variables, strict=True))
        groups = entries_of(assign, self._needed if needed is None else needed)
        pushes = [x for group in groups for x in self._log.push([v for entry in group for v in entry.values], inputs)]
        backward: list[Statement] = []
        drop: list[Statement] = []
        for group in reversed(groups):
            restore, later = (assign, []) if self._log.is_dry else self._log.pop(group, inputs)
            backward, drop = [*backward, *drop, restore], later
        adjoint = self._adjoint(assign)
        return Halves([*pushes, assign], [*backward, *([adjoint] if adjoint else []), *drop])

    def rounds(self, rounds: Rounds, first: Size = 0, around: Halves | None = None) -> Halves:
        """The halves of a loop whose counter starts at `first`. `around` has statements for each round's ends."""
        names, inner = self._names, self.of(rounds.body)
        body = inner.forward if around is None else [*around.forward, *inner.forward, *around.backward]
        if not inner.backward:
            return Halves(self._repeat(rounds, body, first), [])
        if not rounds.stops and rounds.count is not None:
            return Halves(self._repeat(rounds, body, first), self._back(rounds, inner.backward, rounds.count, first))
        done = names.new(limit=names.greatest(rounds.count))
        tally = names.set(done, ir.size_value(sizes.named(rounds.counter) - first + 1))
        forward = [names.set(done, ir.size_value(0)), *self._repeat(rounds, [tally, *body], first)]
        total, back = names.whole(done), [] if self._log.is_dry else self._log.pop_into(done)
        return Halves(
            [*forward, *self._log.push([total], {total: done})],
            [*back, *self._back(rounds, inner.backward, sizes.named(done), first)],
        )

    def _counter(self, count: Size | None) -> str:
        return self._names.new(limit=self._names.greatest(count))

    def _repeat(self, rounds: Rounds, body: Sequence[Statement], first: Size) -> list[Statement]:
        counter, label = self._counter(rounds.count), next(self._names.labels)
        body = _with_counter(body, rounds.counter, first + sizes.named(counter))
        repeat = Repeat(counter, rounds.count, [*body, *(If(stop, [Leave(label)]) for stop in rounds.stops)])
        return [Block(label, [repeat]) if rounds.stops else repeat]

    def _back(self, rounds: Rounds, body: Sequence[Statement], count: Size, first: Size) -> list[Statement]:
        counter = self._counter(count)
        return [Repeat(counter, count, _with_counter(body, rounds.counter, first + count - 1 - sizes.named(counter)))]

    # Checkpoints

    def _plainly(self, parts: Parts) -> list[Statement]:
        """The statements of these parts, with no log."""
        statements: list[Statement] = []
        for part in parts:
            if isinstance(part, Rounds):
                statements += self._repeat(part, self._plainly(part.body), 0)
            elif isinstance(part, Branch):
                statements.append(If(part.condition, self._plainly(part.then), self._plainly(part.otherwise)))
            else:
                statements.append(part)
        return statements

    def in_segments(self, segments: Segments, rounds: Rounds) -> Halves:
        """The halves of a loop that keeps a checkpoint for each segment, in place of a log."""
        names = self._names
        segment, done = names.new(limit=segments.number), names.new(limit=segments.number)
        first = sizes.named(segment) * segments.length
        count = segments.length if rounds.count is None else sizes.minimum(segments.length, rounds.count - first)
        part = Rounds(rounds.counter, count, rounds.body, rounds.stops)
        save, restore = self._checkpoints(written_by(rounds.body), segments.number, sizes.named(segment))
        tally = names.set(done, ir.size_value(sizes.named(segment) + 1))
        plain = [*save, tally, *self._repeat(part, self._plainly(rounds.body), first)]
        forward = self._repeat(Rounds(segment, segments.number, (), rounds.stops), plain, 0)
        again, counter = self.rounds(part, first), self._counter(segments.number)
        choose = names.set(segment, ir.size_value(sizes.named(done) - 1 - sizes.named(counter)))
        backward = Repeat(counter, sizes.named(done), [choose, *restore, *again.forward, *again.backward])
        return Halves(forward, [backward, *_with_counter(restore, segment, 0)])

    def _checkpoints(self, variables: Sequence[str], count: Size, number: Size) -> Halves:
        """The statements that save the variables as checkpoint `number` of `count`, and that restore them."""
        inputs: dict[Node, str] = {}
        saves, restores = dict[Node, Node](), dict[Node, Node]()
        for name in variables:
            state = self._names.whole(name)
            length = sizes.product(state.shape)
            store = self._names.whole(kept := self._names.new(state.dtype, count * length))
            place = (Affine(number * length, (1,) * state.ndim),)
            inputs |= {state: name, store: kept}
            saves[store], restores[state] = ir.update(store, state, place), ir.view(store, state.shape, place)
        return Halves([assignment(inputs, saves)], [assignment(inputs, restores)]) if variables else Halves([], [])


def _with_counter(statements: Sequence[Statement], counter: str, value: Size) -> Sequence[Statement]:
    return with_sizes(statements, lambda size: sizes.substitute(size, {counter: value}))
