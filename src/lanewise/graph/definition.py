"""The steps of a graph that is defined by hand. Each is tried at large sizes, and at others if those do not fit."""

import functools
from collections.abc import Hashable, Mapping, Sequence

from lanewise import ir
from lanewise.capture.tracebacks import trimmed
from lanewise.graph.lowering import attempts, lowered
from lanewise.graph.recipe import Input, Recipe, Step, needed_steps
from lanewise.graph.recorder import Recorder
from lanewise.graph.refusal import Refusal
from lanewise.graph.regions.conditions import Condition, Region, plain_name
from lanewise.graph.regions.path import Path
from lanewise.graph.regions.search import names_in, usual_sizes
from lanewise.graph.scope import NeedsSizes, Scope
from lanewise.graph.value import Value
from lanewise.ir import Node, sizes

_SAME_NAME = "sizes that must be equal need the same name"


class _Slip(ValueError):
    """A mistake in the graph that no other sizes would cure, so none are searched for."""


class GraphScope(Scope):
    """A scope for a graph that is defined by hand.

    It refuses to equate two different names, or two sizes that could only broadcast.
    """

    def equate(self, left: ir.Size, right: ir.Size, message: str) -> None:
        if plain_name(left) and plain_name(right):
            raise _Slip(f"{message}; {_SAME_NAME}")
        if Condition(left, "==", right).verdict() is False:
            raise _Slip(message)
        super().equate(left, right, message)


class _Trial:
    """The graph so far, at one set of sizes. Only the steps that are asked for are lowered."""

    def __init__(self, sample: Mapping[str, int], fixed: Sequence[str] = ()) -> None:
        self.scope = GraphScope(Path(sample), fixed=fixed)
        self.nodes: dict[Hashable, Node] = {}

    def add_input(self, name: str, declared: Input, usual: Mapping[str, int]) -> Node:
        for size in usual.keys() - self.scope.path.values.keys():
            self.scope.path.name(size, usual[size])
        self.nodes[name] = self.scope.input(name, declared.dtype, declared.shape or ())
        return self.nodes[name]

    def lower(self, step: Step, earlier: Sequence[Step]) -> list[Node]:
        missing = [key for key in step.operands if key not in self.nodes]
        for each in [*(needed_steps(earlier, missing) if missing else ()), step]:
            if each is step or not self.nodes.keys() >= set(each.results):
                results = each.lower(self.scope, [self.nodes[key] for key in each.operands])
                self.nodes.update(zip(each.results, results, strict=True))
        return results


class Definition(Recorder):
    """The recorder of a `Graph`. It keeps the steps, and lowers each one at once to check it."""

    def __init__(self) -> None:
        super().__init__()
        self.inputs: dict[str, Input] = {}
        self.steps: list[Step] = []
        self._usual = self._latest = _Trial({})
        """The graph at the usual sizes, and at the last sizes that a step needed instead."""

    def input(self, name: str, declared: Input) -> Value:
        self.inputs[name] = declared
        self._latest.add_input(name, declared, usual := self._usual_sizes())
        return Value(self, name, self._usual.add_input(name, declared, usual))

    def _usual_sizes(self) -> dict[str, int]:
        return usual_sizes(names_in([declared.shape or () for declared in self.inputs.values()]))

    def add(self, step: Step, is_users: bool = False) -> list[Node]:
        is_usual = all(key in self._usual.nodes for key in step.operands)
        try:
            results = (self._usual if is_usual else self._latest).lower(step, self.steps)
        except (Refusal, MemoryError) as error:
            raise error.with_traceback(trimmed(error.__traceback__)) from None
        except _Slip as slip:
            raise ValueError(str(slip)) from None
        except NeedsSizes as need:
            raise ValueError(f"cannot be defined for named sizes: {need}") from None
        except Exception:
            results = None
        results = self._at_other_sizes(step, is_users) if results is None else results
        self.steps.append(step)
        return results

    def _at_other_sizes(self, step: Step, is_users: bool) -> list[Node]:
        """Lowers a step that fails at the usual sizes. If no others fit either, it raises that first error."""
        steps = [*needed_steps(self.steps, [*step.operands, *self.pins]), step]
        recipe, usual = Recipe(self.inputs, steps, {}), self._usual_sizes()
        cases = attempts(recipe, [usual], functools.partial(lowered, make_scope=GraphScope))
        first = next(cases)
        found = next((case for case in cases if not isinstance(case.outcome, Exception)), None)
        found = found if isinstance(first.outcome, Exception) else first
        if found is None or (not is_users and _ties(found.region, "==") & _ties(first.region, "!=")):
            error = first.outcome
            assert isinstance(error, Exception)
            if found is not None:
                raise ValueError(f"{error}; {_SAME_NAME}")
            if shown := [f"{name} = {size}" for name, size in usual.items() if str(size) in str(error)]:
                error.add_note(f"That is with {', '.join(shown)}. No other sizes were found to fit.")
            raise error.with_traceback(trimmed(error.__traceback__))
        self._latest = _Trial(found.sample, [*found.scope.named])
        for name, declared in self.inputs.items():
            self._latest.add_input(name, declared, usual)
        return self._latest.lower(step, self.steps)


def _ties(region: Region, relation: str) -> set[frozenset[str]]:
    """The pairs of names that the region says are equal, or with "!=", says are not."""
    pairs = [(each, sorted(sizes.names(each.gap))) for each in region if each.relation == relation]
    differences = [(each, names, sizes.named(names[0]) - sizes.named(names[-1])) for each, names in pairs]
    return {frozenset(names) for each, names, gap in differences if each.gap in (gap, -gap)}
