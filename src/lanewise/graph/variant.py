"""One of the programs that a graph lowers to, and how it runs."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from lanewise import ir, runtime
from lanewise.graph import sameness
from lanewise.graph.regions import derived
from lanewise.graph.scope import Scope
from lanewise.ir import Array, Node, Size, sizes
from lanewise.ops.requirements import Fault

RECENT_SIZES = 256

Named: TypeAlias = tuple[tuple[str, int], ...]
"""The value of each named size."""
Shapes: TypeAlias = tuple[tuple[int, ...], ...]
"""The shape of each input that is given."""


class Variant:
    """A program for one region of sizes.

    Its inputs are the graph's and then its constants, and its outputs end with its checks' flags.
    """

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
        """Gives the named sizes of a run, together with those that are derived from them."""
        self._prepared: dict[tuple[int, ...], tuple[runtime.Executable, bytes]] = {}

    def prepared(self, written: tuple[int, ...] = ()) -> tuple[runtime.Executable, bytes]:
        """The executable and its parameter block.

        The results at the positions `written` go to further inputs, not to new arrays.
        """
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
        """The error for a check that has failed. Only such a run pays for finding the value at fault."""
        program = ir.Program(self.program.inputs, (fault.condition, fault.culprit))
        executable = runtime.prepare(program, self.precision)
        values = executable.run((*arrays, *self.constants), program.parameter_block(), self.sizes(named))
        error, listed = fault.exception(*values), ", ".join(f"{name} = {size}" for name, size in named)
        return fault.kind(f"{error} (where {listed})") if named else error
