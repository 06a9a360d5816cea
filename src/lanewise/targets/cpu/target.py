"""The kernel's function: the loop over tasks, each of which runs every nest on its tile."""

from dataclasses import dataclass

from lanewise.ir.driver import is_scalar_work
from lanewise.ir.kernel import Kernel
from lanewise.ir.loops import Driver
from lanewise.targets.cpu.driver import write_driver
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.cpu.machine import Machine
from lanewise.targets.cpu.nest import write_nest
from lanewise.targets.llvm import Builder, Module, Value

LONG_CHAIN = 6
"""A kernel with so many fused multiply-adds spends its time in math functions."""
STACK_ALIGNMENT = 16
"""In bytes: what every calling convention gives."""


@dataclass(frozen=True)
class Cpu(Machine):
    def render(self, kernel: Kernel, name: str) -> str:
        module = Module(name)
        self._write(module, kernel, f"void @{name}")
        steps = sum(node.op == "fma" for nest in kernel.nests for node in nest.nodes)
        return self._finished(module, self.interleaving_model if steps >= LONG_CHAIN else None)

    def render_driver(self, driver: Driver, name: str) -> str:
        module, symbols = Module(name), dict[Kernel | Driver, str]()
        for kernel in driver.kernels:
            if kernel not in symbols and not is_scalar_work(kernel):
                symbols[kernel] = symbol = f"{name}.{len(symbols)}"
                if isinstance(kernel, Driver):
                    write_driver(module, self, kernel, symbol, symbols)
                else:
                    self._write(module, kernel, f"internal void @{symbol}")
        write_driver(module, self, driver, name, symbols)
        return self._finished(module)

    def _write(self, module: Module, kernel: Kernel, head: str) -> None:
        builder = Builder(module)
        frame = Frame(builder, self)

        def task(number: Value) -> None:
            frame.enter_tile(kernel.grid, number)
            for nest in kernel.nests:
                write_nest(frame, kernel, nest)

        builder.repeat(Value("%begin", "i64"), Value("%end", "i64"), 1, task)
        bypasses = [
            store.attr.bypass for nest in kernel.nests for store in nest.stores if store.attr.bypass is not None
        ]
        if bypasses and (fence := self.store_fence):
            is_used = builder.binary("icmp ne", frame.number(bypasses[0]), 0)
            builder.branch(is_used, lambda: builder.effect(fence))
        builder.do("ret void")
        builder.finish(f"{head}(ptr %table, ptr %numbers, i64 %begin, i64 %end, ptr %scratch) #0")

    def _finished(self, module: Module, model: str | None = None) -> str:
        bits, tuning = 8 * self.register_bytes, f' "tune-cpu"="{model}"' if model else ""
        widths = f'"min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}"'
        # LLVM spills to a stack of any alignment, and a spill that lies across two pages doubles a loop's time.
        stack = f" alignstack={self.register_bytes}" if self.register_bytes > STACK_ALIGNMENT else ""
        module.add(f"{self.support}\nattributes #0 = {{ nounwind{stack} {self.attributes} {widths}{tuning} }}")
        return str(module)
