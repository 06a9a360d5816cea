"""Lowers a recipe at sample sizes. The result is a *case*: a program, or an error, for a region of sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lanewise.graph.recipe import Recipe
from lanewise.graph.refusal import Refusal
from lanewise.graph.regions import derived
from lanewise.graph.regions.conditions import Condition, Region
from lanewise.graph.regions.path import Path
from lanewise.graph.regions.search import Search
from lanewise.graph.scope import NeedsSizes, NeedsValue, Scope, Unusual
from lanewise.graph.variant import Variant
from lanewise.ir import Shape, sizes

MOST_ATTEMPTS = 64
"""How many samples are tried to find any sizes that fit."""


class Question(NamedTuple):
    """A value that the lowering needs before it can go on."""

    source: int | Variant
    """The position of an input, or the program that computes it."""
    description: str


class Case(NamedTuple):
    """What a lowering gives at all the sizes of a region."""

    region: Region
    outcome: Variant | Question | Exception
    scope: Scope

    @property
    def sample(self) -> dict[str, int]:
        return {name: size for name, size in self.scope.path.values.items() if not isinstance(name, derived.Derived)}

    @property
    def is_misfit(self) -> bool:
        """Whether it is an error that other sizes might not have."""
        return isinstance(self.outcome, Exception) and not isinstance(self.outcome, NeedsSizes | Refusal)

    def covers(self, named: Mapping[str, int]) -> bool:
        return all(condition.holds(named) for condition in self.region)


def lowered(
    recipe: Recipe,
    sample: Mapping[str, int],
    make_scope: Callable[..., Scope] = Scope,
    shapes: Mapping[str, Shape | None] | None = None,
    fixed: Sequence[str] = (),
    most_fixed: float = float("inf"),
) -> Case:
    """The case at the sample, for inputs of these shapes or else the declared ones.

    The names in `fixed` are numbers. A lowering may ask to fix more, but it gives up at a size above `most_fixed`.
    """
    path, outcome = Path(sample), None
    shapes = {name: declared.shape for name, declared in recipe.required.items()} if shapes is None else shapes
    while outcome is None:
        scope = make_scope(path, fixed=fixed)
        try:
            outcome = _outcome(recipe, scope, shapes)
        except Unusual as unusual:
            if sample[unusual.name] > most_fixed:
                return Case(path.region(), unusual, scope)
            path.decide(Condition(sizes.named(unusual.name), "==", sample[unusual.name]))
            fixed = [*fixed, unusual.name]
    return Case(path.region(), outcome, scope)


def _outcome(recipe: Recipe, scope: Scope, shapes: Mapping[str, Shape | None]) -> Variant | Question | Exception:
    try:
        return Variant(scope, recipe.lower(scope, shapes))
    except NeedsValue as need:
        if not all(isinstance(size, int) for size in need.node.shape):
            return NeedsSizes(str(need))
        source = list(scope.inputs).index(need.node) if need.node in scope.inputs else Variant(scope, [need.node])
        return Question(source, str(need))
    except Unusual:
        raise
    except Exception as error:  # a jitted function may raise anything
        return error


def attempts(recipe: Recipe, starts: Sequence[Mapping[str, int]], lower: Callable[..., Case]) -> Iterator[Case]:
    """The cases at the first sizes to try, and then at others that may fit. Those that fix a name come last."""
    search, given, narrow = Search(recipe.shapes, starts[0]), iter(starts), []
    for _ in range(MOST_ATTEMPTS):
        if (sample := next(given, None)) is None and (sample := search.plainest()) is None:
            break
        if isinstance((case := lower(recipe, sample, most_fixed=-1)).outcome, Unusual):
            narrow.append(sample)
        else:
            yield case
        search.note(case.region, sample)
    yield from (lower(recipe, sample) for sample in narrow)
