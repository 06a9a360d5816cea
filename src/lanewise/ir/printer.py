"""Programs, stages and kernels as text, one node a line."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from lanewise.ir.affine import Affine
from lanewise.ir.kernel import Site
from lanewise.ir.node import Node
from lanewise.ir.plan import Launch, Plan
from lanewise.ir.program import Program
from lanewise.ir.stage import ADDRESSED, WRITES, Access, HostStage, Step, jumps_of, mask_of

Printable: TypeAlias = Program | list[Step] | Plan


def to_text(form: Printable) -> str:
    if isinstance(form, Program):
        return format_program(form)
    if isinstance(form, Plan):
        return "\n".join(format_launch(s) if isinstance(s, Launch) else f"call {s.function}" for s in form.steps)
    return "\n".join(map(format_step, form))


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
            base, value, *mask = (names[arg] for arg in node.args)
            return " where ".join([f"{base} with {list(node.attr)} = {value}", *mask])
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


def format_step(step: Step) -> str:
    if isinstance(step, HostStage):
        *operands, result = (_format_access(footprint.access) for footprint in step.footprints)
        return f"{result} = call {step.function}({', '.join(operands)})"
    axes = (f"i{axis} < {n}{' folded' * (axis in step.folded)}" for axis, n in enumerate(step.extents))
    return "\n".join([f"for {', '.join(axes)}:", *_format_body(step.nodes, _format_access)])


def format_launch(launch: Launch) -> str:
    """The kernel, with the launch's numbers in their slots."""
    numbers, kernel = launch.numbers, launch.kernel

    def format_site(site: Site) -> str:
        base, offset, _, steps, *_ = site.stream
        address = Affine(numbers[offset], tuple(0 if slot is None else numbers[slot] for slot in steps))
        memory = f"table{numbers[base]}" if isinstance(base, int) else base or ""
        member, transposed = f".{site.member}" * bool(site.member), " transposed" * site.stream.is_transposed
        return f"{memory}[{address}]{member}{transposed}"

    tiles = (f"{numbers[axis.extent]} by {numbers[axis.tile]}" for axis in kernel.grid)
    lines = [f"for each tile of [{', '.join(tiles)}]:"]
    for nest in kernel.nests:
        loops = []
        for axis, (extent, grid, folded) in enumerate(nest.loops):
            factors = [] if grid is None else [f"tile{grid}"]
            factors += [] if factors and numbers[extent] == 1 else [str(numbers[extent])]
            loops.append(f"i{axis} < {'*'.join(factors)}{' folded' * folded}")
        lines.append(f"  for {', '.join(loops)} in vectors:")
        lines += [f"  {line}" for line in _format_body(nest.nodes, format_site)]
    return "\n".join(lines)


def _format_access(access: Access) -> str:
    return f"{access.buffer or ''}[{access.address}]"


def _format_body(nodes: list[Node], format_place: Callable[[Any], str]) -> Iterator[str]:
    names = {node: f"%{position}" for position, node in enumerate(nodes)}
    for node in nodes:
        if node.op not in ADDRESSED:
            yield f"  {names[node]}: {node.dtype} = {format_node(node, names)}"
            continue
        place = " + ".join([format_place(node.attr), *(names[jump] for jump in jumps_of(node))])
        if node.op not in WRITES:
            yield f"  {names[node]}: {node.dtype} = {node.op} {place}"
        else:
            where = "" if (mask := mask_of(node)) is None else f" where {names[mask]}"
            yield f"  {place} = {f'{node.op} {node.attr.fold} ' * (node.op != 'store')}{names[node.args[0]]}{where}"
