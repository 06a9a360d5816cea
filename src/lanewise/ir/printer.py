"""Programs, stages and kernels as text, one node a line."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from lanewise.ir.affine import Affine
from lanewise.ir.kernel import Kernel, Site
from lanewise.ir.loops import Assign, Block, Driver, Exit, If, Leave, Repeat, Skew, Start, Statements
from lanewise.ir.node import Node
from lanewise.ir.plan import Launch, Plan
from lanewise.ir.program import Program
from lanewise.ir.sizes import Shape
from lanewise.ir.stage import ADDRESSED, WRITES, Access, HostStage, LoopStage, Step, jumps_of, mask_of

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
        case "scatter" if node.attr is not None:
            return f"scatter {node.attr}({operands})"
        case "call" | "rarely":
            return f"{node.op} {node.attr}({operands})"
        case "loop":
            body, bound = node.attr.body, zip(node.attr.names, node.attr.values, strict=True)
            given = [f"{name} = {names[arg]}" for name, arg in zip(body.operands, node.args, strict=True)]
            head = f"loop({', '.join([*given, *(f'{name} = {size}' for name, size in bound)])}):"
            return "\n".join([head, *format_statements(body.statements)])
    return f"{node.op}({operands})"


def format_statements(statements: Statements) -> list[str]:
    lines: list[str] = []
    for statement in statements:
        match statement:
            case Assign(program, variables):
                names = {node: f"%{position}" for position, node in enumerate(program.nodes)}
                names |= zip(program.inputs, variables, strict=True)
                lines += [_definition(node, names) for node in program.nodes[len(variables) :]]
                lines.append(
                    f"{', '.join(statement.writes)} = {', '.join(map(names.__getitem__, statement.writes.values()))}"
                )
            case Start():
                lines += [f"with table {', '.join(statement.table)}:"]
                if isinstance(kernel := statement.kernel, Driver):
                    lines += [f"  for {kernel.counter} < {statement.tasks} on threads:"]
                    lines += [f"  {line}" for line in format_statements(kernel.statements)]
                else:
                    lines += [f"  {line}" for line in _format_kernel(kernel, statement.numbers)]
            case Skew(counter, count, body):
                lines += [f"for {counter} < {count} in diagonals:", *format_statements(body)]
            case Repeat(counter, count, body):
                lines += [f"for {counter}{'' if count is None else f' < {count}'}:", *format_statements(body)]
            case If(condition, then, otherwise):
                lines += [f"if {condition}:", *format_statements(then), *["else:"] * bool(otherwise)]
                lines += format_statements(otherwise)
            case Block(label, body):
                lines += [f"block {label}:", *format_statements(body)]
            case Leave(label):
                lines.append(f"leave block {label}")
            case Exit(code, scalars):
                lines.append(f"exit {', '.join([str(code), *scalars])}")
    return [f"  {line}" for line in lines]


def _definition(node: Node, names: Mapping[Node, str]) -> str:
    return f"{names[node]}: {node.dtype}{list(node.shape)} = {format_node(node, names)}"


def format_program(program: Program) -> str:
    names = {node: f"%{position}" for position, node in enumerate(program.nodes)}
    lines = [_definition(node, names) for node in program.nodes]
    lines += [f"write {names[value]} into {names[target]}" for target, value in program.writes]
    if program.outputs:
        lines.append(f"return {', '.join(names[node] for node in program.outputs)}")
    return "\n".join(lines)


def format_step(step: Step) -> str:
    if isinstance(step, LoopStage):
        return f"loop over {', '.join(_format_access(footprint.access) for footprint in step.footprints)}"
    if isinstance(step, HostStage):
        *operands, result = (_format_access(footprint.access) for footprint in step.footprints)
        return f"{result} = call {step.function}({', '.join(operands)})"
    axes = (f"i{axis} < {n}{' folded' * (axis in step.folded)}" for axis, n in enumerate(step.extents))
    return "\n".join([f"for {', '.join(axes)}:", *_format_body(step.nodes, _format_access)])


def format_launch(launch: Launch) -> str:
    """The kernel, with the launch's numbers in their slots."""
    if isinstance(launch.kernel, Driver):
        return "\n".join([f"loop with numbers {list(launch.numbers)}:", *format_statements(launch.kernel.statements)])
    return "\n".join(_format_kernel(launch.kernel, launch.numbers))


def _format_kernel(kernel: Kernel, numbers: Shape) -> list[str]:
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
    return lines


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
            yield f"  {place} = {f'{node.op} {node.attr.fold} ' * bool(node.attr.fold)}{names[node.args[0]]}{where}"
