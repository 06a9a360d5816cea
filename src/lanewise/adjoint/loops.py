"""The adjoint of a loop is another loop. It runs the first again, logging what it overwrites, and then goes back."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from lanewise import ir
from lanewise.adjoint.assignments import adjoint_of, carriers
from lanewise.adjoint.history import Log, Usage, entries_of, usage_of
from lanewise.adjoint.regions import zeros
from lanewise.adjoint.reversal import Halves, Reversal, Segments, written_by
from lanewise.adjoint.rules import cotangent_type
from lanewise.adjoint.structure import FAULT, Branch, Names, Parts, Rounds, Structure, parts_in
from lanewise.adjoint.sweep import NoDerivative
from lanewise.ir import Node, Size, affine, loops, sizes
from lanewise.ir.dtypes import BOOL, INT64, is_inexact
from lanewise.ir.guarded import Guarded
from lanewise.ir.loops import Assign, Body, Exit, Loop, Statement, Variable, greatest, used_by, variables_in, with_sizes
from lanewise.passes.loops.tidy import assignment

Measure: TypeAlias = Callable[[Node], Sequence[Size]]
"""Runs a loop now, and gives the integers that it ends with."""

_LONGEST_WHOLE_LOG = 1 << 25
"""In bytes. A longer log is cut into segments, at the price of one more run."""


class Needs(NamedTuple):
    """What a log must hold."""

    rounds: Size
    """The rounds of all the outermost loops together."""
    each_round: Usage
    outside: Usage
    """What the statements outside those loops log."""


class _Unbounded(Exception):
    """A count has no known bound."""


class LoopAdjoint:
    """Builds the loop node that gives the cotangents of another's operands."""

    def __init__(
        self, node: Node, active: Collection[int], cotangents: Mapping[str, Node], measure: Measure | None
    ) -> None:
        """`active` has the positions of the operands that carry a derivative. `cotangents` is by variable.

        With a `measure`, the loop has already run. Without one, its counts must have bounds.
        """
        loop: Loop = node.attr
        values = dict(zip(loop.names, loop.values, strict=True))
        # Two sizes may be equal only by a guard, which the graph's own know of and the body's names do not.
        self._body = _with_sizes(loop.body, lambda size: sizes.substitute(size, values))
        self._node, self._given, self._measure = node, cotangents, measure
        self._names = names = Names(self._body)
        self._parts = Structure(self._body, names, keeps_checks=measure is None).parts
        assigns = [part for part in parts_in(self._parts) if isinstance(part, Assign)]
        self._inputs = [loop.body.operands[position] for position in active]
        carrying = sorted(carriers(assigns, self._inputs, cotangents))
        if not all(is_inexact(names.variables[name].dtype) for name in carrying):
            raise NoDerivative("a loop uses the bits of a value that is being differentiated as an integer")
        self._partners = {
            name: names.new(cotangent_type(names.variables[name].dtype), names.variables[name].capacity)
            for name in carrying
        }
        self._adjoints = {id(each): adjoint_of(each, self._partners, self._is_at_most) for each in assigns}
        self._needed = {name for each in self._adjoints.values() if each for name in used_by(each)}
        counts = [part.count for part in parts_in(self._parts) if isinstance(part, Rounds) and part.count is not None]
        self._needed.update(*map(sizes.names, counts), *(each.names for each in assigns))

    def _is_at_most(self, a: Size, b: Size) -> bool:
        try:
            return sizes.provably_le(greatest(a - b, self._names.limits), 0)
        except KeyError:
            return False

    def _reversal(self, log: Log) -> Reversal:
        return Reversal(self._names, log, lambda assign: self._adjoints[id(assign)], self._needed)

    def cotangents(self) -> list[Node | None]:
        """The cotangent of each of the loop's operands, with None for zero."""
        if not self._partners:
            return []
        names, needs = self._names, self._needs()
        segments = self._segments(needs)
        length = needs.rounds if segments is None else segments.length
        capacities = {x: needs.outside[x] + length * needs.each_round[x] for x in needs.outside}
        log = Log(names, capacities)
        reversal = self._reversal(log)
        if segments is None:
            halves = reversal.of(self._parts, reversal.rounds)
        else:
            halves = reversal.of(self._parts, functools.partial(reversal.in_segments, segments))

        operands, start, end, results = self._ends()
        node = self._loop([*log.start(), *start, *halves.forward, *halves.backward, *end, Exit(0, ())], operands)
        body = node.attr.body
        found: dict[str, Node] = {}
        for name, partner in results.items():
            position = body.operands.index(partner)
            found[name] = loops.after(node, position) if position in body.written else node.args[position]
        pairs = zip(self._body.operands, self._node.args, strict=True)
        return [ir.reshape(found[name], x.shape) if name in found else None for name, x in pairs]

    def _ends(self) -> tuple[dict[str, Node], list[Statement], list[Statement], dict[str, str]]:
        """The cotangents that are operands, the statements that set and store the others, and where each result is."""
        names, operands, results = self._names, dict[str, Node](), dict[str, str]()
        start, end = list[Statement](), list[Statement]()
        for name, partner in self._partners.items():
            whole, given = names.whole(partner), self._given.get(name)
            if whole.shape and name in self._body.operands:
                shape = self._node.args[self._body.operands.index(name)].shape
                operands[partner], results[name] = zeros(shape, whole.dtype) if given is None else given, partner
            elif given is None:
                start.append(names.set(partner, ir.constant(0, whole.dtype)))
            else:
                operands[seed := names.new(whole.dtype)] = given
                start.append(names.set(partner, whole, {whole: seed}))
            if not whole.shape and name in self._inputs:
                results[name] = names.new(whole.dtype, 1)
                operands[results[name]] = zeros((1,), whole.dtype)
                end.append(names.set(results[name], whole, {whole: partner}))
        return operands, start, end, results

    def _loop(self, statements: Sequence[Statement], more: Mapping[str, Node]) -> Node:
        used = variables_in(statements) | more.keys()
        given = dict(zip(self._body.operands, self._node.args, strict=True)) | dict(more)
        operands = {name: node for name, node in given.items() if name in used}
        variables = {name: each for name, each in self._names.variables.items() if name in used}
        limits = {name: each for name, each in self._names.limits.items() if name in used}
        body = Body(statements, variables, tuple(operands), limits, faults=frozenset({FAULT.code}))
        bound: dict[str, Size] = {}
        return loops.loop(_with_sizes(body, functools.partial(_in_names, bound)), list(operands.values()), bound)

    # The size of the log

    def _segments(self, needs: Needs) -> Segments | None:
        """How to cut the outermost loops for checkpoints, or None if the whole log is small enough.

        Memory is least where the number of segments is the square root of the log's size, counted in checkpoints. A
        size cannot be a root, so the least of some of its tangents stands for it.
        """
        whole = needs.rounds * sum(count * dtype.itemsize for dtype, count in needs.each_round.items())
        outermost = [part for part in parts_in(self._parts) if isinstance(part, Rounds)]
        kept = [self._names.variables[name] for name in written_by(outermost)]
        state = sum((1 if count is None else count) * dtype.itemsize for dtype, count in kept)
        if sizes.provably_le(whole, _LONGEST_WHOLE_LOG) or sizes.provably_le(whole, 8 * state):
            return None
        ratio = whole // state
        tangents = [ratio // 4, 16 + ratio // 64, 64 + ratio // 256, 512 + ratio // 2048, 4096]
        length = sizes.ceil_div(needs.rounds, functools.reduce(sizes.minimum, tangents))
        return Segments(sizes.ceil_div(needs.rounds, length), length)

    def _needs(self) -> Needs:
        logged = [part for part in parts_in(self._parts) if isinstance(part, Assign)]
        values = [x for each in logged for group in entries_of(each, each.writes) for e in group for x in e.values]
        dtypes = list(dict.fromkeys([BOOL, INT64, *(value.dtype for value in values)]))
        can_stop = any(isinstance(part, Rounds) and part.stops for part in parts_in(self._parts))
        try:
            if self._measure is None or not can_stop:
                return self._bounded(dtypes)
        except _Unbounded:
            if self._measure is None:
                raise NoDerivative("in a graph, a loop has a derivative only if its count has a bound") from None
        return self._measured(dtypes)

    def _bounded(self, dtypes: Sequence[ir.DType]) -> Needs:
        outermost: list[Rounds] = []
        outside = self._usage(self._parts, outermost)
        inside = [self._usage(rounds.body) for rounds in outermost]
        return Needs(
            sum(self._greatest(rounds.count) for rounds in outermost),
            {x: functools.reduce(sizes.maximum, [0, *(each.get(x, 0) for each in inside)]) for x in dtypes},
            {x: outside.get(x, 0) + (x == INT64) for x in dtypes},
        )

    def _greatest(self, size: Size | None) -> Size:
        if (bound := self._names.greatest(size)) is None:
            raise _Unbounded
        return bound

    def _usage(self, parts: Parts, outermost: list[Rounds] | None = None) -> Usage:
        """The most that these parts log.

        If `outermost` is a list, the outermost loops are added to it, and their rounds are left out.
        """
        uses: list[Usage] = []
        for part in parts:
            if isinstance(part, Assign):
                groups = entries_of(part, self._needed if outermost is None else part.writes)
                values = [value for group in groups for entry in group for value in entry.values]
                uses.append({dtype: self._greatest(count) for dtype, count in usage_of(values).items()})
            elif isinstance(part, Branch):
                uses += [{BOOL: 1}, self._usage(part.then, outermost), self._usage(part.otherwise, outermost)]
            elif isinstance(part, Rounds) and outermost is not None:
                outermost.append(part)
                uses.append({INT64: 1})
            elif isinstance(part, Rounds):
                count = self._greatest(part.count)
                uses += [{INT64: 1}, {dtype: count * each for dtype, each in self._usage(part.body).items()}]
        return {dtype: sum(use.get(dtype, 0) for use in uses) for use in uses for dtype in use}

    def _measured(self, dtypes: Sequence[ir.DType]) -> Needs:
        """Finds the needs by a run that only counts. Each outermost round leaves the log as it found it."""
        assert self._measure is not None
        names, log = self._names, Log(self._names, dict.fromkeys(dtypes, 0), is_dry=True)
        reversal, total = self._reversal(log), names.new()
        marks, peaks = ({dtype: names.new() for dtype in dtypes} for _ in range(2))

        def assign(name: str, value: Callable[..., Node], *others: str) -> Statement:
            inputs = {names.whole(each): each for each in (name, *others)}
            return assignment(inputs, {next(iter(inputs)): value(*inputs)})

        around = Halves([assign(total, lambda count: count + 1)], [])
        for dtype, top in log.tops.items():
            around.forward.append(assign(marks[dtype], lambda _, top: top, top))
            around.backward.append(assign(peaks[dtype], lambda a, b, c: ir.maximum(a, b - c), top, marks[dtype]))
            around.backward.append(assign(top, lambda _, mark: mark, marks[dtype]))
        forward = reversal.of(self._parts, lambda rounds: reversal.rounds(rounds, around=around)).forward
        start = [names.set(name, ir.size_value(0)) for name in (total, *peaks.values())]
        results = total, *peaks.values(), *log.tops.values()
        state = self._loop([*log.start(), *start, *forward, Exit(0, results)], {})
        rounds, *counts = self._measure(ir.view(state, (len(results),), (affine.along(0, 1, offset=1),)))
        outside = [count + 1 for count in counts[len(dtypes) :]]
        return Needs(rounds, dict(zip(dtypes, counts, strict=False)), dict(zip(dtypes, outside, strict=True)))


def _with_sizes(body: Body, change: Callable[[Size], Size]) -> Body:
    variables = {name: Variable(dtype, None if n is None else change(n)) for name, (dtype, n) in body.variables.items()}
    limits = {name: change(limit) for name, limit in body.limits.items()}
    return replace(body, statements=with_sizes(body.statements, change), variables=variables, limits=limits)


def _in_names(bound: dict[str, Size], size: Any) -> Size:
    """The size as a plain expression. Each named size in it becomes its names, which are added to `bound`."""
    if type(size) is Guarded:
        guards = size.guards
        bound |= {
            name: guards.size(sizes.named(name), guards.values[name]) for name in sorted(sizes.names(size.expression))
        }
        return size.expression

    def of_atom(atom: sizes.Atom) -> Size:
        if not isinstance(atom, str):
            atom = sizes.Opaque(atom.op, _in_names(bound, atom.left), _in_names(bound, atom.right))
        return sizes.Expression({(atom,): 1})

    if isinstance(size, int):
        return size
    return sum(_in_names(bound, factor) * sizes.product(map(of_atom, atoms)) for atoms, factor in size.terms.items())
