"""The programs that a graph lowers to, and the choice between them for each run.

Most graphs have one, over named sizes. Where its conditions fail, a program in which the sizes of 1 are fixed is tried,
as those may broadcast, and then one for these sizes alone. Each value of an input that decides a shape also has its
own. Kernels are free of sizes, so further programs compile little.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from lanewise import ir, runtime
from lanewise.graph.conditions import Condition
from lanewise.graph.recipe import USER_ERRORS, Recipe
from lanewise.graph.scope import MOST_ELEMENTS, NeedsSizes, NeedsValue, Scope
from lanewise.ir import Array, Node, Precision, Shape
from lanewise.ops.requirements import Fault

RECENT_VARIANTS = 256
RECENT_SIZES = 256

Named: TypeAlias = tuple[tuple[str, int], ...]
"""The value of each named size."""
Shapes: TypeAlias = tuple[tuple[int, ...], ...]
"""The shape of each input that is given."""


class Variant:
    """A program whose inputs are the graph's and then its constants, and whose outputs end with its checks' flags."""

    def __init__(self, scope: Scope, results: Sequence[Node]) -> None:
        outputs = (*results, *(check.flag for check in scope.checks))
        constants = [
            node
            for node in ir.topological((*outputs, *(check.fault.culprit for check in scope.checks)))
            if node in scope.constants
        ]
        self.program = ir.Program((*scope.inputs, *constants), outputs)
        self.precision = scope.precision
        self.results = tuple(results)
        self.constants = tuple(scope.constants[node] for node in constants)
        self.conditions = conditions = tuple(scope.conditions)
        self.faults = tuple(check.fault for check in scope.checks)
        self.fits = functools.lru_cache(RECENT_SIZES)(lambda named: all(c.holds(dict(named)) for c in conditions))
        self._prepared: dict[tuple[int, ...], tuple[runtime.Executable, bytes]] = {}

    @property
    def stated_conditions(self) -> list[Condition]:
        """Those worth telling a user of."""
        return [condition for condition in self.conditions if condition.right != MOST_ELEMENTS]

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
        results = executable.run((*arrays, *self.constants, *out.values()), parameters, dict(named))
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
        error = fault.exception(*executable.run((*arrays, *self.constants), program.parameter_block(), dict(named)))
        sizes = ", ".join(f"{name} = {size}" for name, size in named)
        return fault.kind(f"{error} (where {sizes})") if named else error


class Question(NamedTuple):
    """A value that the lowering needs before it can go on."""

    source: int | Variant
    """The position of an input, or the program that computes it."""
    description: str


class Variants:
    def __init__(self, recipe: Recipe, precision: Precision) -> None:
        self._recipe = recipe
        self._lower = functools.lru_cache(RECENT_VARIANTS)(functools.partial(_lower, recipe, precision))

    def general(self) -> Variant | str:
        """The one program for all sizes that meet its conditions, or why there is none. Raises if the graph is bad."""
        found = self._lower(tuple(self._recipe.required), None, (), ())
        return found.description if isinstance(found, Question) else found

    def select(self, arrays: Mapping[str, Array], named: Named) -> Variant:
        """For inputs in the recipe's order. Raises the error of the first step that they do not fit."""
        variant = self._attempted(arrays, named, ())
        variant = variant or self._attempted(arrays, named, tuple(pair for pair in named if pair[1] == 1))
        variant = variant or self._answered(arrays, named, named, tuple(array.shape for array in arrays.values()))
        assert variant is not None, "with no name left, every condition is decided"
        return variant

    def _attempted(self, arrays: Mapping[str, Array], named: Named, fixed: Named) -> Variant | None:
        try:
            return self._answered(arrays, named, fixed, None)
        except USER_ERRORS:
            return None  # the last attempt raises it again, in terms of the real sizes

    def _answered(
        self, arrays: Mapping[str, Array], named: Named, fixed: Named, shapes: Shapes | None
    ) -> Variant | None:
        answers: tuple[bytes, ...] = ()
        while isinstance(found := self._lower(tuple(arrays), shapes, fixed, answers), Question):
            given = list(arrays.values())
            if isinstance(found.source, int):
                answers += (given[found.source].tobytes(),)
            elif found.source.fits(named):
                answers += (found.source.run(given, named, {})[0].tobytes(),)
            else:
                return None
        return found if isinstance(found, Variant) and found.fits(named) else None


def _lower(
    recipe: Recipe,
    precision: Precision,
    given: tuple[str, ...],
    shapes: Shapes | None,
    fixed: Named,
    answers: tuple[bytes, ...],
) -> Variant | Question | str:
    """For the inputs that are `given`, with these shapes or else their declared ones."""
    scope = Scope(precision, dict(fixed), answers)
    chosen: Sequence[Shape | None] = shapes or [recipe.inputs[name].shape for name in given]
    try:
        return Variant(scope, recipe.lower(scope, dict(zip(given, chosen, strict=True))))
    except NeedsValue as need:
        if not all(isinstance(size, int) for size in need.node.shape):
            return str(need)
        source = list(scope.inputs).index(need.node) if need.node in scope.inputs else Variant(scope, [need.node])
        return Question(source, str(need))
    except NeedsSizes as need:
        return str(need)
    except USER_ERRORS as error:
        if scope.has_guessed and scope.names:
            return str(error)
        raise
