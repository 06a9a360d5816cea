"""The programs that a graph lowers to, and the choice between them for each run.

A lowering is made at some sizes, and gives a case: a program, or an error, for a region of sizes around those. The
general case is that of large sizes, and most graphs need no other program. Each value of an input that decides a shape
also has its own. Kernels are free of sizes, so further programs compile little.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from lanewise import ir, runtime
from lanewise.graph import derived, sameness
from lanewise.graph.conditions import Condition, Region, memory_conditions
from lanewise.graph.path import Path
from lanewise.graph.recipe import Recipe
from lanewise.graph.refusal import Refusal
from lanewise.graph.scope import MOST_ELEMENTS, NeedsSizes, NeedsValue, Scope, Unusual
from lanewise.graph.search import Search, names_in, usual_sizes
from lanewise.ir import Array, Node, Precision, Shape, Size, sizes
from lanewise.ops.requirements import Fault

RECENT_VARIANTS = 256
RECENT_SIZES = 256
MOST_ATTEMPTS = 64
"""To find any sizes that fit."""
_DIVISIBLE = 5040

Named: TypeAlias = tuple[tuple[str, int], ...]
"""The value of each named size."""
Shapes: TypeAlias = tuple[tuple[int, ...], ...]
"""The shape of each input that is given."""


class Variant:
    """A program whose inputs are the graph's and then its constants, and whose outputs end with its checks' flags."""

    def __init__(self, scope: Scope, results: Sequence[Node]) -> None:
        outputs = (*results, *(check.flag for check in scope.checks))
        culprits = [node for check in scope.checks for node in (check.fault.condition, check.fault.culprit)]
        constants = [node for node in ir.topological((*outputs, *culprits)) if node in scope.constants]
        filled, names = sameness.filling_in(scope.path), set[str]()

        def noted(size: Size) -> Size:
            names.update(sizes.names(size := filled(size)))
            return size

        whole = ir.Program((*scope.inputs, *constants), (*outputs, *culprits)).with_sizes(functools.cache(noted))
        self.program = ir.Program(whole.inputs, whole.outputs[: len(outputs)])
        self.precision = scope.precision
        self.results = whole.outputs[: len(results)]
        self.constants = tuple(scope.constants[node] for node in constants)
        pairs = zip(whole.outputs[len(outputs) :: 2], whole.outputs[len(outputs) + 1 :: 2], strict=True)
        self.faults = tuple(Fault(*pair, *check.fault[2:]) for pair, check in zip(pairs, scope.checks, strict=True))
        self.sizes = functools.lru_cache(RECENT_SIZES)(lambda named: derived.completed(dict(named), sorted(names)))
        """The named sizes, with those that are derived from them."""
        self._prepared: dict[tuple[int, ...], tuple[runtime.Executable, bytes]] = {}

    def prepared(self, written: tuple[int, ...] = ()) -> tuple[runtime.Executable, bytes]:
        """With its parameter block. The results at the positions `written` go to further inputs, not to new arrays."""
        if written not in self._prepared:
            inputs, outputs = self.program.inputs, self.program.outputs
            writes = tuple((ir.placeholder(outputs[k].dtype, outputs[k].shape), outputs[k]) for k in written)
            fresh = tuple(node for k, node in enumerate(outputs) if k not in written)
            program = ir.Program((*inputs, *(target for target, _ in writes)), fresh, writes)
            self._prepared[written] = runtime.prepare(program, self.precision), program.parameter_block()
        return self._prepared[written]

    def run(self, arrays: Sequence[Array], named: Named, out: Mapping[int, Array]) -> list[Array]:
        """The results. `out` has C-contiguous arrays for some positions, in order, that overlap nothing."""
        executable, parameters = self.prepared(tuple(out))
        results = executable.run((*arrays, *self.constants, *out.values()), parameters, self.sizes(named))
        for position, array in out.items():
            results.insert(position, array)
        for fault in self.faults:
            if results.pop(len(self.results)):
                raise self._exception(fault, arrays, named)
        return results

    def _exception(self, fault: Fault, arrays: Sequence[Array], named: Named) -> Exception:
        """Only a run that fails pays for finding the value at fault."""
        program = ir.Program(self.program.inputs, (fault.condition, fault.culprit))
        executable = runtime.prepare(program, self.precision)
        values = executable.run((*arrays, *self.constants), program.parameter_block(), self.sizes(named))
        error, listed = fault.exception(*values), ", ".join(f"{name} = {size}" for name, size in named)
        return fault.kind(f"{error} (where {listed})") if named else error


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
        """Whether other sizes may do better."""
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
    """For inputs of these shapes, or else the declared ones. It gives up where it would fix a size above the most."""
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


class Variants:
    def __init__(self, recipe: Recipe, precision: Precision) -> None:
        """Raises if the graph is bad."""
        self.recipe, self._precision = recipe, precision
        self._make_scope = functools.partial(Scope, precision=precision)
        self._cases: dict[tuple[tuple[str, ...], tuple[bytes, ...]], list[tuple[Region, Variant | Question | None]]]
        self._found = functools.lru_cache(RECENT_SIZES)(self._find)
        self._exact = functools.lru_cache(RECENT_VARIANTS)(self._lower_exactly)
        self.general = self._general()
        self._cases = {(tuple(recipe.required), ()): [_entry(self.general)]}

    def _general(self) -> Case:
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
        found = next((case for case in cases if not case.is_misfit), first) if first.is_misfit else first
        if isinstance(found.outcome, Exception) and found.is_misfit and not (found.scope.has_guessed and names):
            raise found.outcome
        return found

    def case_at(self, sample: Mapping[str, int], most_fixed: float = float("inf")) -> Case:
        """For the required inputs. Its program is the general one, if that does the same there."""
        case = lowered(self.recipe, sample, self._make_scope, most_fixed=most_fixed)
        own, general, path = case.outcome, self.general.outcome, case.scope.path
        if not isinstance(own, Variant) or not isinstance(general, Variant):
            return case
        filled = sameness.filling_in(path)
        if not sameness.are_same([(each.program, each.constants) for each in (own, general)], filled):
            return case
        needs = [condition for node in general.program.nodes for condition in memory_conditions(node)]
        needs += [Condition(sizes.product(node.shape), "<=", MOST_ELEMENTS) for node in general.program.nodes]
        is_safe = all(path.decide(Condition(0, each.relation, filled(each.gap))) for each in dict.fromkeys(needs))
        return Case(path.region(), general if is_safe else own, case.scope)

    def select(self, arrays: Mapping[str, Array], named: Named) -> Variant:
        """For inputs in the recipe's order. Raises the error of the first step that they do not fit."""
        given = tuple(arrays)
        variant = self._answered(arrays, named, functools.partial(self._found, given, named))
        if variant is None:  # the error is then in terms of the real sizes
            shapes = tuple(array.shape for array in arrays.values())
            variant = self._answered(arrays, named, functools.partial(self._exact, given, named, shapes))
        assert variant is not None
        return variant

    def _answered(
        self, arrays: Mapping[str, Array], named: Named, find: Callable[[tuple[bytes, ...]], Variant | Question | None]
    ) -> Variant | None:
        answers: tuple[bytes, ...] = ()
        while isinstance(found := find(answers), Question):
            given, source = list(arrays.values()), found.source
            answers += ((given[source] if isinstance(source, int) else source.run(given, named, {})[0]).tobytes(),)
        return found

    def _find(self, given: tuple[str, ...], named: Named, answers: tuple[bytes, ...]) -> Variant | Question | None:
        key, sample = (given, answers), dict(named)
        known = self._cases.get(key, [])
        for region, outcome in known:
            if all(condition.holds(sample) for condition in region):
                return outcome
        if key == (tuple(self.recipe.required), ()):
            entry = _entry(self.case_at(sample))
        else:
            shapes = {name: self.recipe.inputs[name].shape for name in given}
            entry = _entry(lowered(self.recipe, sample, functools.partial(self._make_scope, answers=answers), shapes))
        first, *others = (self._cases | {key: [*known[:1], *known[1:][-RECENT_VARIANTS:], entry]}).items()
        self._cases = dict([first, *others[-RECENT_VARIANTS:]])  # replaced whole, since threads share it
        return entry[1]

    def _lower_exactly(
        self, given: tuple[str, ...], named: Named, shapes: Shapes, answers: tuple[bytes, ...]
    ) -> Variant | Question:
        make_scope, sample = functools.partial(self._make_scope, answers=answers), dict(named)
        outcome = lowered(self.recipe, sample, make_scope, dict(zip(given, shapes, strict=True)), [*sample]).outcome
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def _entry(case: Case) -> tuple[Region, Variant | Question | None]:
    return case.region, None if isinstance(case.outcome, Exception) else case.outcome
