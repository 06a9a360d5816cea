"""Writes a thread's program as LLVM IR for the NVPTX back end."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from lanewise.ir import DType, Node, topological
from lanewise.ir.kernel import Routine
from lanewise.targets import half, primitives
from lanewise.targets.cuda import simt
from lanewise.targets.llvm import Builder, Module, Value, element_type, integer, literal, type_name

_SPECIAL_REGISTERS = {"thread": "tid.x", "block": "ctaid.x", "blocks": "nctaid.x"}
_SHARED = Value("@shared", "ptr addrspace(3)")


def render(program: simt.ThreadProgram, name: str) -> str:
    module = Module(name)
    module.add(f"{_SHARED.name} = external addrspace(3) global [0 x i8], align {simt.VECTOR_BYTES}")
    builder = Builder(module)
    _Renderer(builder, {}, {}).block(program.body)
    builder.do("ret void")
    parameters = ", ".join(f"i64 %argument{position}" for position in range(program.argument_count))
    builder.finish(f'ptx_kernel void @{name}({parameters}) convergent nounwind "nvvm.maxntid"="{simt.THREADS}"')
    return str(module)


class _Renderer:
    """Renders one block of statements. Inner blocks are rendered by recursion, since they nest only a few deep."""

    def __init__(self, builder: Builder, known: dict[Node, Value], routines: dict[Routine, str]) -> None:
        self.builder, self.known, self.routines = builder, known, routines

    def block(self, block: simt.Block) -> list[Value]:
        for statement in block.statements:
            self.statement(statement)
        return self.values(block.results)

    def inner(self, block: simt.Block, given: Iterable[tuple[Node, Value]] = ()) -> list[Value]:
        return _Renderer(self.builder, self.known | dict(given), self.routines).block(block)

    def statement(self, statement: simt.Statement) -> None:
        builder = self.builder
        match statement:
            case simt.Compute(nodes):
                self.values(nodes)
            case simt.Load(space, address, results):
                loaded = self.load(self.pointer(space, address), results[0].dtype, len(results))
                self.define(results, loaded)
            case simt.Store(space, address, nodes):
                values = self.values(nodes)
                whole = builder.vector(values) if len(values) > 1 else values[0]
                builder.do(
                    f"store {whole}, {self.pointer(space, address)}, align {len(nodes) * nodes[0].dtype.itemsize}"
                )
            case simt.Shuffle(members, value, source, result):
                args = [*self.values([members, value, source]), integer(simt.WARP - 1, "i32")]
                self.known[result] = builder.intrinsic("nvvm.shfl.sync.idx.i32", args, "i32")
            case simt.Match(value, result):
                args = [integer(-1, "i32"), *self.values([value])]
                self.known[result] = builder.intrinsic("nvvm.match.any.sync.i64", args, "i32")
            case simt.Barrier():
                builder.effect("nvvm.barrier.cta.sync.aligned.all", [integer(0, "i32")])
            case simt.Loop(bounds, initial, counter, carried, body, results):
                start, stop, step = self.values(bounds)

                def turn(index: Value, values: list[Value]) -> list[Value]:
                    return self.inner(body, zip((counter, *carried), (index, *values), strict=True))

                self.define(results, builder.loop(start, stop, step, turn, self.values(initial)))
            case simt.Branch(condition, then, otherwise, results):
                (test,) = self.values([condition])
                record = builder.branch(test, lambda: self.record(then), lambda: self.record(otherwise))
                for k, node in enumerate(results):
                    self.known[node] = builder.assign(f"extractvalue {record}, {k}", element_type(node.dtype))

    def define(self, registers: simt.Nodes, values: Sequence[Value]) -> None:
        self.known.update(zip(registers, values, strict=True))

    def record(self, block: simt.Block) -> Value | None:
        """Renders a block, and packs its results into one struct, since a branch gives only one value."""
        values = self.inner(block)
        record = Value("poison", f"{{{', '.join(value.type for value in values)}}}")
        for position, value in enumerate(values):
            record = self.builder.assign(f"insertvalue {record}, {value}, {position}", record.element)
        return record if values else None

    def pointer(self, space: simt.Space, address: Node) -> Value:
        (value,) = self.values([address])
        if space == "shared":
            return self.builder.assign(f"getelementptr i8, {_SHARED}, {value}", _SHARED.element)
        return self.builder.convert("inttoptr", value, "ptr addrspace(1)" if space == "global" else "ptr")

    def load(self, pointer: Value, dtype: DType, count: int = 1) -> list[Value]:
        element, lanes = element_type(dtype), count * (count > 1)
        text = f"load {type_name(element, lanes)}, {pointer}, align {count * dtype.itemsize}"
        whole = self.builder.assign(text, element, lanes)
        return [self.builder.lane(whole, lane) for lane in range(lanes)] or [whole]

    def values(self, nodes: simt.Nodes) -> list[Value]:
        for node in topological(nodes, self.known):
            self.known[node] = self.value(node, [self.known[arg] for arg in node.args])
        return [self.known[node] for node in nodes]

    def value(self, node: Node, args: list[Value]) -> Value:
        builder = self.builder
        match node.op:
            case "constant":
                return literal(node.attr, 0)
            case "argument":
                return Value(f"%argument{node.attr}", "i64")
            case "thread" | "block" | "blocks":
                register = builder.intrinsic(f"nvvm.read.ptx.sreg.{_SPECIAL_REGISTERS[node.op]}", [], "i32")
                return builder.convert("zext", register, "i64")
            case "shared":
                return builder.convert("ptrtoint", builder.convert("addrspacecast", _SHARED, "ptr"), "i64")
            case "apply":
                return half.INSTRUCTIONS[node.attr.function](builder, node, *args)
            case "convert":
                return primitives.convert(builder, args[0], node.args[0].dtype, node.dtype)
            case "bitcast":
                return builder.convert("bitcast", args[0], element_type(node.dtype))
            case "lookup":
                size = node.dtype.itemsize
                entry = builder.convert("zext", builder.binary("and", args[0], len(node.attr) // size - 1), "i64")
                pointer = builder.advance(builder.module.constant(node.attr), builder.binary("mul", entry, size))
                return self.load(pointer, node.dtype)[0]
            case "rarely":
                return builder.branch(args[0], lambda: self.call(node.attr, args[2:]), lambda: args[1], is_rare=True)
        return primitives.primitive(builder, node.op, node.args[-1].dtype, *args)

    def call(self, routine: Routine, args: list[Value]) -> Value:
        """Calls a math function's rare path, which is written once for the module."""
        element = element_type(routine.result.dtype)
        if routine not in self.routines:
            self.routines[routine] = name = f"@{self.builder.module.prefix}.{routine.name}{len(self.routines)}"
            builder = Builder(self.builder.module)
            known = {node: Value(f"%x{k}", element_type(node.dtype)) for k, node in enumerate(routine.arguments)}
            parameters = ", ".join(map(str, known.values()))
            builder.do(f"ret {_Renderer(builder, known, self.routines).values([routine.result])[0]}")
            builder.finish(f"internal {element} {name}({parameters}) cold noinline nounwind")
        return self.builder.assign(f"call {element} {self.routines[routine]}({', '.join(map(str, args))})", element)
