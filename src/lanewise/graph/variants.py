"""The programs that a graph lowers to, and the choice between them for each run.

The general case is that of large sizes, and most graphs need no other program. Each value of an input that decides a
shape also has its own. Kernels are free of sizes, so further programs compile little.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence

from lanewise.graph import sameness
from lanewise.graph.lowering import MOST_ATTEMPTS, Case, Question, attempts, lowered
from lanewise.graph.recipe import Recipe
from lanewise.graph.regions.conditions import membership
from lanewise.graph.regions.search import names_in, usual_sizes
from lanewise.graph.scope import NeedsSizes, Scope
from lanewise.graph.variant import RECENT_SIZES, Named, Shapes, Variant
from lanewise.ir import Array, Precision

RECENT_VARIANTS = 256
_DIVISIBLE = 5040
"""The second size to try. It has many factors, so it suits most reshapes and strides."""


class _Entry:
    """What is kept of a case: a test for its region, and its outcome, which is None for an error."""

    def __init__(self, case: Case) -> None:
        self.covers = membership(case.region)
        self.outcome = None if isinstance(case.outcome, Exception) else case.outcome


class Variants:
    """The cases of one recipe that have been lowered so far."""

    def __init__(self, recipe: Recipe, precision: Precision) -> None:
        """Raises if the graph is bad."""
        self.recipe, self._precision = recipe, precision
        self._make_scope = functools.partial(Scope, precision=precision)
        self._cases: dict[tuple[tuple[str, ...], tuple[bytes, ...]], list[_Entry]]
        self._found = functools.lru_cache(RECENT_SIZES)(self._find)
        self._exact = functools.lru_cache(RECENT_VARIANTS)(self._lower_exactly)
        self.general = self._general()
        self._cases = {(tuple(recipe.required), ()): [_Entry(self.general)]}

    def _general(self) -> Case:
        """The case at large sizes, or else at the first ones that fit."""
        names = names_in(self.recipe.shapes)
        starts = [usual_sizes(names), *[dict.fromkeys(names, _DIVISIBLE)] * bool(names)]
        cases = attempts(self.recipe, starts, functools.partial(lowered, make_scope=self._make_scope))
        first = next(cases)
        if (
            first.is_misfit
            and names
            and not lowered(self.recipe, first.sample, self._make_scope, fixed=names).is_misfit
        ):
            return first._replace(outcome=NeedsSizes(f"it works only with its sizes as numbers: {first.outcome}"))
        if not first.is_misfit:
            return first
        misfits = [first]
        for case in cases:
            if not case.is_misfit:
                return case
            misfits.append(case)
        # After a guess, a run's sizes may yet fit; but not if the search is done and a step has failed without asking.
        certain = [case for case in misfits if not case.scope.has_just_asked and len(misfits) < MOST_ATTEMPTS]
        for case in certain if first.scope.has_guessed and names else [first]:
            assert isinstance(case.outcome, Exception)
            raise case.outcome
        return first

    def case_at(
        self, sample: Mapping[str, int], most_fixed: float = float("inf"), others: Iterable[Variant] = ()
    ) -> Case:
        """The case at these sizes of the required inputs.

        Its program is the general one, or one of the `others`, if that does the same there. A run knows no others, so
        none of them replaces a program whose bits depend on its plan.
        """
        case = lowered(self.recipe, sample, self._make_scope, most_fixed=most_fixed)
        own, general, path = case.outcome, self.general.outcome, case.scope.path
        if not isinstance(own, Variant) or not isinstance(general, Variant):
            return case
        filled = sameness.filling_in(path)
        for other in dict.fromkeys([general, *(() if sameness.rounds_in_any_order(own.program) else others)]):
            if sameness.are_same([(each.program, each.constants) for each in (own, other)], filled):
                if sameness.is_safe(other.program, path, filled):
                    return Case(path.region(), other, case.scope)
                case = case._replace(region=path.region())
        return case

    def select(self, arrays: Mapping[str, Array], named: Named, carried: Sequence[Array] = ()) -> Variant:
        """The program for these inputs, in the recipe's order, and those that its steps add.

        Raises the first error of a step.
        """
        given, operands = tuple(arrays), [*arrays.values(), *carried]
        variant = self._answered(operands, named, functools.partial(self._found, given, named))
        if variant is None:  # the error is then in terms of the real sizes
            shapes = tuple(array.shape for array in arrays.values())
            variant = self._answered(operands, named, functools.partial(self._exact, given, named, shapes))
        assert variant is not None
        return variant

    def _answered(
        self, arrays: Sequence[Array], named: Named, find: Callable[[tuple[bytes, ...]], Variant | Question | None]
    ) -> Variant | None:
        """Calls `find` until it gives a program, and computes each value that it asks for on the way."""
        answers: tuple[bytes, ...] = ()
        while isinstance(found := find(answers), Question):
            if isinstance(source := found.source, int):
                answers += (arrays[source].tobytes(),)
            else:
                given = arrays[: len(source.program.inputs) - len(source.constants)]
                answers += (source.run(given, named, {})[0].tobytes(),)
        return found

    def _find(self, given: tuple[str, ...], named: Named, answers: tuple[bytes, ...]) -> Variant | Question | None:
        """The outcome of a known case that covers the sizes, or else of a new one."""
        key, sample = (given, answers), dict(named)
        known = self._cases.get(key, [])
        for entry in known:
            if entry.covers(sample):
                return entry.outcome
        if key == (tuple(self.recipe.required), ()):
            entry = _Entry(self.case_at(sample))
        else:
            shapes = {name: self.recipe.inputs[name].shape for name in given}
            entry = _Entry(lowered(self.recipe, sample, functools.partial(self._make_scope, answers=answers), shapes))
        first, *others = (self._cases | {key: [*known[:1], *known[1:][-RECENT_VARIANTS:], entry]}).items()
        self._cases = dict([first, *others[-RECENT_VARIANTS:]])  # replaced whole, since threads share it
        return entry.outcome

    def _lower_exactly(
        self, given: tuple[str, ...], named: Named, shapes: Shapes, answers: tuple[bytes, ...]
    ) -> Variant | Question:
        """Lowers the recipe with every size as a number, and raises its error."""
        make_scope, sample = functools.partial(self._make_scope, answers=answers), dict(named)
        outcome = lowered(self.recipe, sample, make_scope, dict(zip(given, shapes, strict=True)), [*sample]).outcome
        if isinstance(outcome, Exception):
            raise outcome
        return outcome
