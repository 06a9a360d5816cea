"""All the cases of a graph, since an object cannot make one when it is called."""

import collections
from collections.abc import Hashable
from typing import NamedTuple

from lanewise.graph import sameness
from lanewise.graph.conditions import Region
from lanewise.graph.path import Demand
from lanewise.graph.points import Points
from lanewise.graph.readable import Words
from lanewise.graph.refusal import ExportError
from lanewise.graph.search import Search
from lanewise.graph.variants import Case, Variant, Variants
from lanewise.ir import Size

MOST_CASES = 1024
MOST_PROGRAMS = 256
_MOST_NUMBERS = 64
"""Where a size must be a number, it may be so large, and a line may need twice so many different ones."""
_LONGEST_RUN = 6
"""Of larger numbers that follow each other. Lengths of 0, 1 and 2 next to a bound make a shorter one."""


class Found(NamedTuple):
    region: Region
    variant: Variant | None
    """None for sizes that do not fit."""
    points: Points
    """Some of the region's."""


def all_cases(variants: Variants) -> list[Found]:
    """The general one comes first. The last has the sizes that were not reached, if there are too many cases."""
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
        case = variants.case_at(sample, _MOST_NUMBERS)
    inside, rest = search.points()
    return [*(Found(*each, points) for each, points in zip(cases, inside, strict=True)), Found((), None, rest)]


def _key(variant: Variant) -> Hashable:
    program = variant.program
    return program.fingerprint(), program.parameter_block(), *map(sameness.digest, variant.constants)


def _check_demands(case: Case, demands: collections.defaultdict[tuple[str, Size], set[Demand]]) -> None:
    """Refuses a line that has asked for so many different numbers that there can be no end of them."""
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
