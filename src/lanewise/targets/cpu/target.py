"""The kernel's function: the loop over tasks, each of which runs every nest on its tile."""

from dataclasses import dataclass

from lanewise.ir.kernel import Kernel
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.cpu.machine import Machine
from lanewise.targets.cpu.nest import write_nest
from lanewise.targets.llvm import Builder, Module, Value


@dataclass(frozen=True)
class Cpu(Machine):
    def render(self, kernel: Kernel, name: str) -> str:
        module = Module(name)
        builder = Builder(module)
        frame = Frame(builder, self)

        def task(number: Value) -> None:
            frame.enter_tile(kernel.grid, number)
            for nest in kernel.nests:
                write_nest(frame, nest)

        builder.repeat(Value("%begin", "i64"), Value("%end", "i64"), 1, task)
        bypasses = [
            store.attr.bypass for nest in kernel.nests for store in nest.stores if store.attr.bypass is not None
        ]
        if bypasses and (fence := self.store_fence):
            is_used = builder.binary("icmp ne", frame.number(bypasses[0]), 0)
            builder.branch(is_used, lambda: builder.effect(fence))
        builder.do("ret void")
        builder.finish(f"void @{name}(ptr %table, ptr %numbers, i64 %begin, i64 %end, ptr %scratch) #0")
        bits = 8 * self.register_bytes
        module.add(f'attributes #0 = {{ nounwind "min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}" }}')
        return str(module)
