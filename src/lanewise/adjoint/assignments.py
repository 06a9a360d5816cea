"""The adjoints of a loop's assignments. Each variable that carries a derivative has another for its cotangent."""

from collections.abc import Collection, Iterable, Mapping

from lanewise import ir
from lanewise.adjoint.regions import IsAtMost, zeros
from lanewise.adjoint.rules import cotangent_type
from lanewise.adjoint.sweep import Sweep, in_order
from lanewise.ir import Node
from lanewise.ir.dtypes import is_inexact
from lanewise.ir.loops import Assign
from lanewise.passes.loops.tidy import assignment


def carriers(assigns: Iterable[Assign], inputs: Collection[str], results: Collection[str]) -> set[str]:
    """The variables that depend on one of the inputs, and on which one of the results depends."""
    edges = set()
    for assign in assigns:
        names = dict(zip(assign.program.inputs, assign.variables, strict=True))
        for written, value in assign.writes.items():
            edges |= {(names[node], written) for node in in_order([value], {}) if node in names}
    return _reached(inputs, edges) & _reached(results, {(end, start) for start, end in edges})


def _reached(starts: Collection[str], edges: Collection[tuple[str, str]]) -> set[str]:
    found = set(starts)
    while more := {end for start, end in edges if start in found} - found:
        found |= more
    return found


def adjoint_of(assign: Assign, cotangents: Mapping[str, str], is_at_most: IsAtMost) -> Assign | None:
    """The assignment that updates the cotangents, or None if it changes none.

    It reads the variables as they were before the assignment. `cotangents` has the name of each one's cotangent.
    """
    names = dict(zip(assign.program.inputs, assign.variables, strict=True))
    partners = {
        node: ir.placeholder(cotangent_type(node.dtype), node.shape)
        for node, name in names.items()
        if name in cotangents and is_inexact(node.dtype)
    }
    written = {target: value for target, value in assign.program.writes if target in partners}
    if not written:
        return None
    results = [(node, partner) for node, partner in partners.items() if node not in written]
    results += [(value, partners[target]) for target, value in written.items()]
    writes: dict[Node, Node] = {}
    for partner, total in zip(partners.values(), Sweep([*partners], {}, is_at_most).run(results), strict=True):
        if total is not partner:
            writes[partner] = zeros(partner.shape, partner.dtype) if total is None else total
    inputs = names | {partner: cotangents[names[node]] for node, partner in partners.items()}
    return assignment(inputs, writes) if writes else None
