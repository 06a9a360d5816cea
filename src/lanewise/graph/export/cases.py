"""Finds all the cases of a graph ahead of time, since an object cannot compile one when it is called.

A case is a region of sizes, with the one program that serves them. The general case is that of large, unrelated sizes.
"""

import collections
from collections.abc import Hashable
from typing import NamedTuple

from lanewise.graph import sameness
from lanewise.graph.lowering import Case
from lanewise.graph.refusal import ExportError
from lanewise.graph.regions.conditions import Region
from lanewise.graph.regions.path import Demand
from lanewise.graph.regions.points import Points
from lanewise.graph.regions.search import Search
from lanewise.graph.regions.words import Words
from lanewise.graph.variant import Variant
from lanewise.graph.variants import Variants
from lanewise.ir import Size

MOST_CASES = 1024
MOST_PROGRAMS = 256
_MOST_NUMBERS = 64
"""Where Python needs a size as a plain number, each value up to this gets a case. A line may have twice as many."""
_LONGEST_RUN = 6
"""So many consecutive larger values show that a line needs every size. Lengths of 0 to 2 near a bound give fewer."""


class Found(NamedTuple):
    """A case that the search has found."""

    region: Region
    variant: Variant | None
    """None for sizes that do not fit."""
    points: Points
    """Samples of the region's sizes."""


def all_cases(variants: Variants) -> list[Found]:
    """The cases, with the general one first. The last entry has any sizes that the search had to leave out."""
    case, search = variants.general, Search(variants.recipe.shapes, variants.general.sample)
    programs: dict[Hashable, Variant] = {}
    demands = collections.defaultdict[tuple[str, Size], set[Demand]](set)
    cases: list[tuple[Region, Variant | None]] = []
    while True:
        _check_demands(case, demands)
        variant = programs.setdefault(_key(own), own) if isinstance(own := case.outcome, Variant) else None
        cases.append((case.region, variant))
        search.note(case.region, case.sample)
        if len(cases) == MOST_CASES or len(programs) == MOST_PROGRAMS or (sample := search.nearest()) is None:
            break
        case = variants.case_at(sample, _MOST_NUMBERS, programs.values())
    inside, rest = search.points()
    return [*(Found(*each, points) for each, points in zip(cases, inside, strict=True)), Found((), None, rest)]


def _key(variant: Variant) -> Hashable:
    program = variant.program
    return program.fingerprint(), program.parameter_block(), *map(sameness.digest, variant.constants)


def _check_demands(case: Case, demands: collections.defaultdict[tuple[str, Size], set[Demand]]) -> None:
    """Refuses a line of the user's that needs a size as a plain number, once its cases clearly have no end."""
    for key, demand in case.scope.path.demands.items():
        demands[key].add(demand)
        large = {each.least for each in demands[key] if each.is_for_value and abs(each.least) > _MOST_NUMBERS}
        if (
            any(all(number + k in large for k in range(_LONGEST_RUN)) for number in large)
            or len(demands[key]) > 2 * _MOST_NUMBERS
        ):
            size = Words().size(demand.size)
            raise ExportError(
                f"cannot export: {demand.line}: Python or NumPy needs the size {size} as a number here, so each size "
                "would need code of its own; work on whole arrays in place of a loop, or give the input a fixed size"
            )
