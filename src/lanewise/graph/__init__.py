"""Graphs that are defined once and run at any size.

A graph is kept as a `Recipe` of steps. To *lower* it is to build its nodes in a `Scope`, at sample sizes. That gives a
program and the *region* of sizes that the program serves. `Variants` keeps those programs and picks one for each run;
`export` finds them all, for an object file. `regions` has the conditions on sizes. `tracing` makes steps of NumPy code,
with the lowerings that `jit` has.
"""

from lanewise.graph.builder import Graph
from lanewise.graph.refusal import ExportError
from lanewise.graph.runtime import Runtime
from lanewise.graph.value import OnGraph, Value
from lanewise.jitted.adapters import ADAPTERS

ADAPTERS.insert(0, OnGraph())

__all__ = ["ExportError", "Graph", "Runtime", "Value"]
