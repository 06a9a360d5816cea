"""A program as text, one node a line."""

from collections.abc import Mapping

from lanewise.ir.node import Node
from lanewise.ir.program import Program


def format_node(node: Node, names: Mapping[Node, str]) -> str:
    """The right-hand side of a node's line, given the names of its operands."""
    operands = ", ".join(names[arg] for arg in node.args)
    match node.op:
        case "apply":
            return f"{node.attr}({operands})"
        case "constant" | "parameter" | "size":
            return f"{node.op} {node.attr}"
        case "input":
            return f"input strides {list(node.attr)}"
        case "view":
            return f"{operands}{list(node.attr)}"
        case "update":
            return f"{names[node.args[0]]} with {list(node.attr)} = {names[node.args[1]]}"
        case "reduce" | "scan":
            return f"{node.op} {node.attr[0]}({operands}) along {node.attr[1]}"
        case "call" | "rarely":
            return f"{node.op} {node.attr}({operands})"
    return f"{node.op}({operands})"


def format_program(program: Program) -> str:
    names = {node: f"%{position}" for position, node in enumerate(program.nodes)}
    lines = [f"{names[node]}: {node.dtype}{list(node.shape)} = {format_node(node, names)}" for node in program.nodes]
    lines += [f"write {names[value]} into {names[target]}" for target, value in program.writes]
    if program.outputs:
        lines.append(f"return {', '.join(names[node] for node in program.outputs)}")
    return "\n".join(lines)
