"""Graphs that are defined once and run at any size.

A graph is kept as a `Recipe` of steps. Lowering it in a `Scope` gives a program and the conditions on its sizes.
`Variants` keeps those programs and picks one for each run; `export` renders the general one as an object file.
"""

from lanewise.graph.builder import Graph
from lanewise.graph.export import ExportError
from lanewise.graph.runtime import Runtime
from lanewise.graph.value import Value

__all__ = ["ExportError", "Graph", "Runtime", "Value"]
