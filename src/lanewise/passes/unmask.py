"""Turns into a select each masked update that no one else can see. That fuses, and its store suits every CPU.

The updates that keep their mask are those of an input's own memory, where another thread may own the other elements.
"""

from lanewise import ir
from lanewise.ir import Node, Program
from lanewise.ir.writes import chain_of_stores


def unmask(program: Program) -> Program:
    private = {node for node in program.nodes if node.op == "update" and len(node.args) == 3}
    private.difference_update(*(chain_of_stores(target, value) for target, value in program.writes))
    if not private:
        return program
    new: dict[Node, Node] = {}
    for node in program.nodes:
        new[node] = node.rebuilt(new)
        if node in private:
            base, value, mask = new[node].args
            new[node] = ir.update(base, ir.where(mask, value, ir.view(base, value.shape, node.attr)), node.attr)
    return program.with_nodes(new)
