"""Writes tiled groups down as a plan: a step for each, and room in the workspace for what passes between them."""

from collections.abc import Callable
from dataclasses import replace

from lanewise.ir import Precision, Program, Size, sizes
from lanewise.ir.dtypes import UINT8
from lanewise.ir.loops import CompileFailure
from lanewise.ir.plan import HostCall, Launch, Plan, Window
from lanewise.ir.stage import Buffer, HostStage, LoopStage, Opaque
from lanewise.passes import estimates
from lanewise.passes.allocate import allocate
from lanewise.passes.loops import compile_loop
from lanewise.passes.parametrise import Homes, KernelWriter
from lanewise.passes.tile import Tiled
from lanewise.targets import Grain


def schedule(
    program: Program,
    steps: list[Tiled | Opaque],
    grain: Grain,
    precision: Precision,
    compile: Callable[[Program], Plan],
) -> Plan:
    """The plan of these steps. `compile` compiles the statements of loops."""
    offsets, size = allocate([[b for b in _shared_buffers(step) if b.position is None] for step in steps])
    workspace = len(program.inputs) + len(program.outputs) + 1

    def locate(buffer: Buffer) -> tuple[int, Size]:
        return (workspace, offsets[buffer]) if buffer.position is None else (buffer.position, 0)

    planned: list[Launch | HostCall] = []
    total = size
    for step in steps:
        homes: Homes = {buffer: locate(buffer) for buffer in _shared_buffers(step)}
        if isinstance(step, LoopStage):
            windows, spare = _windows(step, homes), Window(workspace, size, UINT8, (), ())
            operands, state = windows[: len(step.node.args)], windows[-1]
            try:
                launch, needed = compile_loop(step.node.attr, operands, state, spare, compile)
            except Exception as error:
                raise CompileFailure.because_of(error) from error
            reads, writes = _buffer_names(step, homes)
            planned.append(replace(launch, reads=reads, writes=writes))
            total = sizes.maximum(total, size + needed)
        else:
            planned.append(_launch(step, homes, grain, precision) if isinstance(step, Tiled) else _call(step, homes))
    return Plan(len(program.inputs), tuple((node.dtype, node.shape) for node in program.outputs), total, tuple(planned))


def _shared_buffers(step: Tiled | Opaque) -> list[Buffer]:
    """The buffers that a step uses outside the threads' scratch memory."""
    scratch = step.scratch if isinstance(step, Tiled) else ()
    return [buffer for (buffer, *_), _, _ in step.footprints if buffer and buffer not in scratch]


def _launch(group: Tiled, homes: Homes, grain: Grain, precision: Precision) -> Launch:
    traffic = estimates.traffic(group)
    writer = KernelWriter(group, homes, grain, traffic)
    kernel = writer.kernel(precision)
    return Launch(
        kernel,
        tuple(writer.numbers),
        writer.tasks,
        writer.scratch_size,
        estimates.work(group, traffic),
        traffic,
        estimates.operators(group),
        *_buffer_names(group, homes),
    )


def _windows(step: Opaque, homes: Homes) -> list[Window]:
    return [
        Window(homes[buffer][0], homes[buffer][1] + address.offset, dtype, shape, address.steps)
        for (buffer, address, dtype, *_), shape, _ in step.footprints
    ]


def _call(step: HostStage, homes: Homes) -> HostCall:
    *operands, result = _windows(step, homes)
    return HostCall(step.function, tuple(operands), result, *_buffer_names(step, homes))


def _buffer_names(step: Tiled | Opaque, homes: Homes) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the arrays whose earlier contents a step reads, and of those that it writes."""
    reads: dict[str, None] = {}
    writes: dict[str, None] = {}
    for (buffer, *_), _, is_write in step.footprints:
        if buffer and buffer in homes and not buffer.holds_parameters and buffer.name not in writes:
            (writes if is_write else reads)[buffer.name] = None
    return tuple(reads), tuple(writes)
