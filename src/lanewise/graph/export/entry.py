"""Writes each program's three functions as LLVM IR: its workspace size, its output shapes, and its run.

The export's name, which is an identifier, is the only text of the user's in that IR.

The caller's workspace holds the plan's, then one thread's scratch memory, then a flag for each check on data.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.graph.export.arithmetic import DECLARATIONS, Body
from lanewise.graph.export.interface import Interface, Status
from lanewise.graph.regions.conditions import Condition
from lanewise.graph.variant import Variant
from lanewise.ir import Node, Size, sizes
from lanewise.ir.loops import Driver
from lanewise.ir.plan import ALIGNMENT, Launch

_KERNEL_TYPES = "ptr, ptr, i64, i64, ptr"


class Entry(NamedTuple):
    """One of an object's programs."""

    number: int
    variant: Variant
    workspace: Size
    launches: Sequence[tuple[str, Launch]]
    """Each step, with its kernel's symbol."""


def render(interface: Interface, entries: Sequence[Entry]) -> str:
    symbols: dict[bytes, str] = {}
    functions = []
    for entry in entries:
        blocks = [array.tobytes() for array in entry.variant.constants] + [entry.variant.program.parameter_block()]
        data = [symbols.setdefault(block, f"@data.{len(symbols)}") for block in blocks]
        functions += [_workspace_size(interface, entry), _output_shapes(interface, entry), _run(interface, entry, data)]
    kernels = dict.fromkeys(symbol for entry in entries for symbol, _ in entry.launches)
    return "\n".join(
        [
            *DECLARATIONS,
            *(f'declare void @"{symbol}"({_KERNEL_TYPES})' for symbol in kernels),
            *(_data(symbol, block) for block, symbol in symbols.items()),
            *functions,
        ]
    )


def _data(symbol: str, block: bytes) -> str:
    escaped = "\\" + block.hex("\\") if block else ""
    return f'{symbol} = private constant [{len(block)} x i8] c"{escaped}", align {ALIGNMENT}'


def _function(interface: Interface, entry: Entry, position: int, body: Body) -> str:
    name = f"{interface.functions[position]}.{entry.number}"
    return body.function("i32" if position else "i64", name, interface.arguments[position])


def _arrays(interface: Interface, entry: Entry) -> list[Node]:
    return [*entry.variant.program.inputs[: len(interface.inputs)], *entry.variant.results]


def _aligned(size: Size) -> Size:
    return sizes.ceil_div(size, ALIGNMENT) * ALIGNMENT


def _workspace_size(interface: Interface, entry: Entry) -> str:
    """The function for the workspace's size. It checks every size that the other two use for overflow."""
    body, (_, variant, workspace, launches) = Body(interface.sizes), entry
    for node in _arrays(interface, entry):
        for size in (*node.shape, sizes.product(node.shape)):
            body.size(size)
    scratch = "0"
    for _, launch in launches:
        for size in (*launch.numbers, launch.tasks):
            body.size(size)
        scratch = body.emit(f"call i64 @llvm.smax.i64(i64 {scratch}, i64 {body.size(launch.scratch)})")
    total = body.checked("sadd", [scratch, body.size(_aligned(workspace) + len(variant.faults) + ALIGNMENT)])
    contradicts = _contradicts_header(interface, variant, body)
    body.return_if_unfit("i64 -1")
    body.return_if([contradicts], "i64 -1")
    body.lines.append(f"ret i64 {total}")
    return _function(interface, entry, 0, body)


def _contradicts_header(interface: Interface, variant: Variant, body: Body) -> str:
    """Whether the header gives a shape for these sizes that an output does not have."""
    if not interface.usual.is_whole or not (differences := interface.differences(variant.results)):
        return "false"
    flag = body.any([body.test(Condition(own, "!=", listed)) for own, listed in differences])
    for clause in interface.usual.clauses:
        flag = body.emit(f"and i1 {flag}, {body.any([*map(body.test, clause)])}")
    return flag


def _checked_body(interface: Interface, entry: Entry) -> tuple[Body, str]:
    """The start of a function that returns `BAD_SIZES` for sizes that do not fit, and the workspace's size in it."""
    body = Body(interface.sizes)
    needed = body.emit(f"call i64 @{interface.functions[0]}.{entry.number}({', '.join(body.arguments)})")
    body.return_if([body.emit(f"icmp slt i64 {needed}, 0")], f"i32 {Status.BAD_SIZES}")
    return body, needed


def _output_shapes(interface: Interface, entry: Entry) -> str:
    body, _ = _checked_body(interface, entry)
    for number, shape in enumerate(interface.shapes(entry.variant.results)):
        values = [f"i64 {body.size(size)}" for size in shape]
        is_null = body.emit(f"icmp eq ptr %shape{number}, null")
        body.lines += [f"br i1 {is_null}, label %after{number}, label %store{number}", f"store{number}:"]
        _store(body, f"%shape{number}", values)
        body.lines += [f"br label %after{number}", f"after{number}:"]
    body.lines.append(f"ret i32 {Status.OK}")
    return _function(interface, entry, 1, body)


def _run(interface: Interface, entry: Entry, data: Sequence[str]) -> str:
    """The function that checks the memory and calls the kernels. `data` names the constants, then the parameters."""
    _, variant, workspace, launches = entry
    body, needed = _checked_body(interface, entry)
    nodes = _arrays(interface, entry)
    arrays = [f"%array{number}" for number in range(len(nodes))]
    faults = [body.emit(f"icmp slt i64 %capacity, {needed}"), body.emit("icmp eq ptr %workspace, null")]
    for array, node in zip(arrays, nodes, strict=True):
        has_elements = body.emit(f"icmp ne i64 {body.size(sizes.product(node.shape))}, 0")
        faults.append(body.emit(f"and i1 {has_elements}, {body.emit(f'icmp eq ptr {array}, null')}"))
    body.return_if(faults, f"i32 {Status.BAD_MEMORY}")

    negated = body.emit(f"sub i64 0, {body.emit('ptrtoint ptr %workspace to i64')}")
    start = _offset(body, "%workspace", body.emit(f"and i64 {negated}, {ALIGNMENT - 1}"))
    scratch = _offset(body, start, body.size(_aligned(workspace)))
    flags = [_offset(body, "%workspace", body.emit(f"sub i64 {needed}, {k + 1}")) for k in range(len(variant.faults))]
    *constants, parameters = data
    input_count = len(interface.inputs)
    table = [*arrays[:input_count], *constants, *arrays[input_count:], *flags, parameters, start]
    _store(body, "%table", [f"ptr {pointer}" for pointer in table])

    for symbol, launch in launches:
        _store(body, "%numbers", [f"i64 {body.size(number)}" for number in launch.numbers])
        if isinstance(launch.kernel, Driver):
            body.emit(f'call zeroext i1 @"{symbol}"(ptr %table, ptr %numbers, ptr null, ptr {scratch})')
            continue
        tasks = body.size(launch.tasks)
        label = len(body.lines)
        has_tasks = body.emit(f"icmp sgt i64 {tasks}, 0")
        body.lines += [f"br i1 {has_tasks}, label %launch{label}, label %after{label}", f"launch{label}:"]
        body.lines.append(f'call void @"{symbol}"(ptr %table, ptr %numbers, i64 0, i64 {tasks}, ptr {scratch})')
        body.lines += [f"br label %after{label}", f"after{label}:"]
    raised = [body.emit(f"icmp ne i8 {body.emit(f'load i8, ptr {flag}')}, 0") for flag in flags]
    body.return_if(raised, f"i32 {Status.BAD_DATA}")
    body.lines.append(f"ret i32 {Status.OK}")

    most_numbers = max((len(launch.numbers) for _, launch in launches), default=0)
    body.lines[:0] = [f"%table = alloca [{len(table)} x ptr]", f"%numbers = alloca [{most_numbers} x i64]"]
    return _function(interface, entry, 2, body)


def _offset(body: Body, pointer: str, offset: str) -> str:
    return body.emit(f"getelementptr i8, ptr {pointer}, i64 {offset}")


def _store(body: Body, array: str, values: Sequence[str]) -> None:
    """Stores typed values, of eight bytes each, at the start of the array."""
    for position, value in enumerate(values):
        body.lines.append(f"store {value}, ptr {_offset(body, array, str(8 * position))}")
