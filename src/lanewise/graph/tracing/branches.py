"""Follows both sides of each test on data. Two results become a select, and a side that raises becomes a check."""

import builtins
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from lanewise import ir
from lanewise.graph.refusal import Refusal
from lanewise.graph.scope import escaped
from lanewise.graph.tracing.refusals import ENDLESS_TESTS
from lanewise.graph.tracing.trace import Test
from lanewise.ir import Node
from lanewise.ir.guarded import are_same
from lanewise.ops.promotion import common
from lanewise.ops.requirements import Fault

MOST_WAYS = 32
"""The most paths through one call that may end in a result."""


class Results(NamedTuple):
    """What a call gives, on one path or on several that have been joined."""

    form: Hashable
    """All of the result but its arrays and numbers."""
    nodes: list[Node]
    are_numbers: list[bool]


class Way(NamedTuple):
    """One path through the call: its outcome, its tests on data, and each fault with the number of tests before it."""

    outcome: Results | Exception
    tests: list[Test]
    faults: list[tuple[Fault, int]]


class Branches:
    """Traces a call once for each path, and joins the outcomes."""

    def __init__(self, follow: Callable[[Sequence[bool]], Way]) -> None:
        """`follow` traces the call with these answers to its first tests."""
        self._follow = follow
        self._ways = 0
        self.faults: list[Fault] = []

    def results(self) -> Results:
        found = self._after(())
        if isinstance(found, Exception):
            raise found
        return found

    def _after(self, answers: Sequence[bool]) -> Results | Exception:
        """The joined outcome of all paths that begin with these answers."""
        outcome, tests, faults = self._follow(answers)
        self.faults += [_within(tests[:count], fault) for fault, count in faults if count >= len(answers)]
        if isinstance(outcome, Refusal) and not (tests and tests[-1].is_ours):
            raise outcome
        if isinstance(outcome, Exception) and tests:
            self.faults.append(_raised(tests, outcome))
        self._ways += isinstance(outcome, Results)
        if self._ways > MOST_WAYS:
            raise Refusal(f"{tests[-1].line}: {ENDLESS_TESTS}")
        for position in reversed(range(len(answers), len(tests))):
            other = self._after([*(test.answer for test in tests[:position]), True])
            if isinstance(other, Results):
                outcome = _selected(tests[position], other, outcome) if isinstance(outcome, Results) else other
        return outcome


def _reached(tests: Sequence[Test]) -> Node:
    """The condition under which a run gives these tests the same answers."""
    return functools.reduce(Node.__and__, (test.condition if test.answer else ~test.condition for test in tests))


def _within(tests: Sequence[Test], fault: Fault) -> Fault:
    return fault._replace(condition=fault.condition & _reached(tests)) if tests else fault


def _raised(tests: Sequence[Test], error: Exception) -> Fault:
    """The check for a path that raises.

    It has the nearest of Python's own classes, since the user's may take other arguments.
    """
    kind = next(base for base in type(error).__mro__ if getattr(builtins, base.__name__, None) is base)
    message = str(error) if isinstance(error, Refusal) else f"{tests[-1].line}: {error}".removesuffix(": ")
    return Fault(flag := _reached(tests), flag, kind, escaped(message))


def _selected(test: Test, chosen: Results, otherwise: Results) -> Results:
    if chosen.form != otherwise.form:
        raise _unlike(test, "results of different kinds")
    nodes = []
    are_numbers = [first and second for first, second in zip(chosen.are_numbers, otherwise.are_numbers, strict=True)]
    for position, (first, second) in enumerate(zip(chosen.nodes, otherwise.nodes, strict=True)):
        if chosen.are_numbers[position] or otherwise.are_numbers[position]:
            first, second = (ir.cast(node, common(first.dtype, second.dtype)) for node in (first, second))
        if first.dtype != second.dtype or first.shape != second.shape:
            raise _unlike(test, "arrays of different types" if first.dtype != second.dtype else "different shapes")
        is_shared = (
            first.op == second.op == "operand" and are_same(first.shape, second.shape) and first.attr is second.attr
        )
        nodes.append(first if is_shared else ir.where(test.condition, first, second))
    return Results(chosen.form, nodes, are_numbers)


def _unlike(test: Test, what: str) -> Refusal:
    return Refusal(f"{test.line}: the two sides of this test on data give {what}; make them alike, or use np.where")
