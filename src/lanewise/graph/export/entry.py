"""The exported functions, as LLVM IR. No name that a user chose appears in it but the export's own, an identifier.

The caller's workspace holds the plan's, then one thread's scratch memory, then a flag for each check on data.
"""

from collections.abc import Sequence

from lanewise.graph.export.arithmetic import DECLARATIONS, Body
from lanewise.graph.export.interface import Interface, Status
from lanewise.graph.variants import Variant
from lanewise.ir import Size, sizes
from lanewise.ir.plan import ALIGNMENT, Launch

_KERNEL_TYPES = "ptr, ptr, i64, i64, ptr"


def render(interface: Interface, variant: Variant, workspace: Size, launches: Sequence[tuple[str, Launch]]) -> str:
    """`launches` has each step with its kernel's symbol."""
    blocks = [array.tobytes() for array in variant.constants] + [variant.program.parameter_block()]
    return "\n".join(
        [
            *DECLARATIONS,
            *(f'declare void @"{symbol}"({_KERNEL_TYPES})' for symbol in dict(launches)),
            *(_data(f"@data.{number}", block) for number, block in enumerate(blocks)),
            _workspace_size(interface, variant, workspace, [launch for _, launch in launches]),
            _output_shapes(interface),
            _run(interface, variant, workspace, launches),
        ]
    )


def _data(symbol: str, block: bytes) -> str:
    escaped = "\\" + block.hex("\\") if block else ""
    return f'{symbol} = private constant [{len(block)} x i8] c"{escaped}", align {ALIGNMENT}'


def _function(result: str, name: str, arguments: Sequence[str], body: Body) -> str:
    return "\n".join(
        [f"define {result} @{name}({', '.join([*body.arguments, *arguments])}) nounwind {{", *body.lines, "}"]
    )


def _aligned(size: Size) -> Size:
    return sizes.ceil_div(size, ALIGNMENT) * ALIGNMENT


def _workspace_size(interface: Interface, variant: Variant, workspace: Size, launches: Sequence[Launch]) -> str:
    """It computes every size that the others do, so it alone decides whether the sizes fit."""
    body = Body(interface.sizes)
    for condition in variant.conditions:
        body.require(condition)
    for node in (*interface.inputs.values(), *interface.outputs.values()):
        for size in (*node.shape, sizes.product(node.shape)):
            body.size(size)
    scratch = "0"
    for launch in launches:
        for size in (*launch.numbers, launch.tasks):
            body.size(size)
        scratch = body.emit(f"call i64 @llvm.smax.i64(i64 {scratch}, i64 {body.size(launch.scratch)})")
    total = body.checked("sadd", [scratch, body.size(_aligned(workspace) + len(variant.faults) + ALIGNMENT)])
    body.return_if_unfit("i64 -1")
    body.lines.append(f"ret i64 {total}")
    return _function("i64", interface.functions[0], [], body)


def _checked_body(interface: Interface) -> tuple[Body, str]:
    """A function that has returned if the sizes do not fit, and the size of the workspace."""
    body = Body(interface.sizes)
    needed = body.emit(f"call i64 @{interface.functions[0]}({', '.join(body.arguments)})")
    body.return_if([body.emit(f"icmp slt i64 {needed}, 0")], f"i32 {Status.BAD_SIZES}")
    return body, needed


def _output_shapes(interface: Interface) -> str:
    body, _ = _checked_body(interface)
    for number, node in enumerate(interface.outputs.values()):
        values = [f"i64 {body.size(size)}" for size in node.shape]
        is_null = body.emit(f"icmp eq ptr %shape{number}, null")
        body.lines += [f"br i1 {is_null}, label %after{number}, label %store{number}", f"store{number}:"]
        _store(body, f"%shape{number}", values)
        body.lines += [f"br label %after{number}", f"after{number}:"]
    body.lines.append(f"ret i32 {Status.OK}")
    return _function("i32", interface.functions[1], [f"ptr %shape{k}" for k in range(len(interface.outputs))], body)


def _run(interface: Interface, variant: Variant, workspace: Size, launches: Sequence[tuple[str, Launch]]) -> str:
    body, needed = _checked_body(interface)
    nodes = [*interface.inputs.values(), *interface.outputs.values()]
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
    *constants, parameters = (f"@data.{number}" for number in range(len(variant.constants) + 1))
    input_count = len(interface.inputs)
    table = [*arrays[:input_count], *constants, *arrays[input_count:], *flags, parameters, start]
    _store(body, "%table", [f"ptr {pointer}" for pointer in table])

    for symbol, launch in launches:
        _store(body, "%numbers", [f"i64 {body.size(number)}" for number in launch.numbers])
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
    arguments = [*(f"ptr {array}" for array in arrays), "ptr %workspace", "i64 %capacity"]
    return _function("i32", interface.functions[2], arguments, body)


def _offset(body: Body, pointer: str, offset: str) -> str:
    return body.emit(f"getelementptr i8, ptr {pointer}, i64 {offset}")


def _store(body: Body, array: str, values: Sequence[str]) -> None:
    """Typed values of eight bytes each."""
    for position, value in enumerate(values):
        body.lines.append(f"store {value}, ptr {_offset(body, array, str(8 * position))}")
