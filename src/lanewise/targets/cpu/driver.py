"""The function that drives a loop: it does the scalar work, launches the kernels, and looks for interrupts."""

from collections.abc import Mapping, Sequence

from lanewise.ir import Node
from lanewise.ir.driver import STATE, is_scalar_work
from lanewise.ir.kernel import Kernel
from lanewise.ir.loops import (
    Block,
    Driver,
    Exit,
    If,
    Leave,
    Repeat,
    Skew,
    Start,
    Statement,
    Statements,
    varies,
    walk,
    words_of,
)
from lanewise.ir.stage import ADDRESSED, WRITES
from lanewise.targets.cpu import scalars
from lanewise.targets.cpu.forwarding import forwarded
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.cpu.machine import Machine
from lanewise.targets.cpu.scalars import Address, Carry
from lanewise.targets.cpu.variables import SCRATCH, Variables
from lanewise.targets.llvm import OPTIMISED, Builder, Module, Value, integer

FUEL = 1 << 20
"""About the nanoseconds between two looks for an interrupt."""
STRIP = 1 << 12
"""A loop of scalars takes this many rounds with no look."""
UNROLL, LONGEST_UNROLLED = 4, 128
"""A short round that branches is written out this often, so that fewer jumps are taken. Its length is in nodes."""
LEAST_SHARED_WORK = 8_000_000
"""In picoseconds. A launch with less work is called directly, and not offered to the thread pool."""

FUEL_OF_A_THREAD = 1 << 25
"""A thread that runs shared rounds cannot look for an interrupt, so its tasks give up after so much fuel."""

_RUN = Value("%run", "ptr")
_STAGE_BYTES = 40

Symbols = Mapping[Kernel | Driver, str]


def write_driver(module: Module, machine: Machine, driver: Driver, name: str, symbols: Symbols) -> None:
    writer = _Writer(module, machine, driver, symbols)
    builder, attributes = writer.builder, f'{OPTIMISED} "no-builtins" #0'
    if driver.counter is None:
        writer.statements(driver.statements)
        builder.do("unreachable")
        builder.begin("stop")
        builder.do("ret i1 false")
        builder.finish(f"zeroext i1 @{name}(ptr %table, ptr %numbers, ptr %run, ptr %scratch) {attributes}")
    else:
        writer.tasks(driver.counter)
        builder.do("ret void")
        builder.begin("stop")
        writer.give_up()
        builder.do("ret void")
        builder.finish(
            f"internal void @{name}(ptr %table, ptr %numbers, i64 %begin, i64 %end, ptr %scratch) {attributes}"
        )


class _Writer:
    def __init__(self, module: Module, machine: Machine, driver: Driver, symbols: Symbols) -> None:
        self.builder = builder = Builder(module)
        self._frame, self._symbols, self._driver = Frame(builder, machine), symbols, driver
        self._is_shared = driver.counter is not None
        self._labels: dict[int, str] = {}
        self._carries: dict[int, dict[Node, Carry]] = {}
        self._variables = Variables(self._frame, driver)
        self._fuel = builder.stack(8, 8)
        builder.store(integer(FUEL_OF_A_THREAD if self._is_shared else FUEL), self._fuel)
        self._arguments: dict[int, tuple[Value, Value]] = {}
        for statement in walk(driver.statements):
            if isinstance(statement, Start):
                self._prepare(statement)
            elif isinstance(statement, Repeat | Skew) and statement.count is not None:
                self._variables.load_numbers(statement.count)

    def _prepare(self, start: Start) -> None:
        """Makes room for a launch's table and numbers, and fills in all that stays the same from round to round."""
        builder = self.builder
        for size in (*start.numbers, start.tasks, start.work):
            self._variables.load_numbers(size)
        if is_scalar_work(start.kernel):
            return
        table, numbers = builder.stack(8 * len(start.table), 8), builder.stack(8 * len(start.numbers), 8)
        for position in _touched(start):
            builder.store(self._variables.memory[start.table[position]], builder.advance(table, 8 * position))
        for slot, size in enumerate(start.numbers):
            if not varies(size):
                builder.store(self._variables.size(size), builder.advance(numbers, 8 * slot))
        self._arguments[id(start)] = table, numbers

    def tasks(self, counter: str) -> None:
        builder = self.builder

        def task(index: Value) -> None:
            self._variables.write(counter, index)
            self.statements(self._driver.statements)

        def run() -> None:
            builder.repeat(Value("%begin", "i64"), Value("%end", "i64"), 1, task)

        flag = builder.assign(f"load atomic i8, {self._variables.memory[STATE]} monotonic, align 1", "i8")
        builder.branch(builder.binary("icmp eq", flag, 0), run)

    def give_up(self) -> None:
        self.builder.do(f"store atomic i8 1, {self._variables.memory[STATE]} monotonic, align 1")

    def statements(self, statements: Statements) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, statement: Statement) -> None:
        builder = self.builder
        match statement:
            case Start(Kernel() as kernel) if is_scalar_work(kernel):
                for nest in kernel.nests:
                    scalars.write_scalar_nest(
                        self._frame,
                        nest,
                        lambda stream: self._variables.address(statement, stream),
                        self._carries.get(id(statement), {}),
                    )
            case Start():
                self._launch(statement)
            case If(condition, then, otherwise):
                holds = self._variables.read(condition)
                builder.branch(
                    holds, lambda: self.statements(then), lambda: self.statements(otherwise), _is_check(statement)
                )
            case Block(label, body):
                self._labels[label] = end = builder.fresh("end")
                self.statements(body)
                builder.do(f"br label %{end}")
                builder.begin(end)
            case Leave(label):
                self._end(f"br label %{self._labels[label]}")
            case Exit() if self._is_shared:
                self._end("br label %stop")
            case Exit(code, names):
                builder.store(integer(code), self._variables.memory[STATE])
                for position, name in zip(
                    words_of([self._variables.types[name] for name in names]), names, strict=False
                ):
                    self._variables.save(name, builder.advance(self._variables.memory[STATE], 8 * position))
                self._end("ret i1 true")
            case Repeat():
                self._repeat(statement)
            case Skew():
                self._skew(statement)

    def _end(self, terminator: str) -> None:
        self.builder.do(terminator)
        self.builder.begin(self.builder.fresh("unreached"))

    def _repeat(self, repeat: Repeat) -> None:
        builder, inside = self.builder, list(walk(repeat.body))
        count = integer(2**63 - 1) if repeat.count is None else self._variables.size(repeat.count)
        starts = [each for each in inside if isinstance(each, Start)]
        length = sum(len(nest.nodes) for each in starts for nest in getattr(each.kernel, "nests", ()))
        is_plain = all(is_scalar_work(each.kernel) for each in starts) and not any(
            isinstance(each, Repeat | Skew) for each in inside
        )
        cost = 1 + length // 8
        carried = (
            [(Address(builder.stack(8, 8), True), each) for each in forwarded(repeat, self._variables.registers.keys())]
            if is_plain
            else []
        )
        has_choice = any(isinstance(each, If) and not _is_check(each) for each in inside)

        def turn(index: Value) -> None:
            self._variables.write(repeat.counter, index)
            for register, accesses in carried:
                for each in accesses:
                    self._carries.setdefault(id(each.start), {})[each.node] = Carry(register, index)
            self.statements(repeat.body)
            self._carries.clear()

        def turns(first: Value) -> None:
            for k in range(UNROLL):
                turn(builder.binary("add", first, k))

        def watched(index: Value) -> None:
            self._burn(integer(cost))
            turn(index)

        def strip(first: Value) -> None:
            rounds = builder.overloaded("smin", builder.binary("sub", count, first), integer(STRIP))
            self._burn(builder.binary("mul", rounds, cost))
            rest = first
            if has_choice and length <= LONGEST_UNROLLED:
                rest = builder.binary("add", first, builder.binary("and", rounds, -UNROLL))
                builder.repeat(first, rest, UNROLL, turns)
            builder.repeat(rest, builder.binary("add", first, rounds), 1, turn)

        if is_plain and type(repeat.count) is int and repeat.count <= STRIP:
            builder.repeat(integer(0), count, 1, turn)
        elif is_plain and repeat.count is not None:
            builder.repeat(integer(0), count, STRIP, strip)
        else:
            builder.repeat(integer(0), count, 1, watched)

    def _skew(self, skew: Skew) -> None:
        builder, starts = self.builder, [each for each in skew.body if isinstance(each, Start)]

        def in_diagonals() -> None:
            self._ask_pool(2, self._stages(starts), integer(len(starts)), self._variables.size(skew.count))

        builder.branch(self._has_pool(), in_diagonals, lambda: self._repeat(Repeat(skew.counter, skew.count, starts)))

    def _stages(self, starts: Sequence[Start]) -> Value:
        """The address of these launches, laid out as an array of the C extension's `Stage`."""
        builder, stages = self.builder, self.builder.stack(_STAGE_BYTES * len(starts), 8)
        for position, start in enumerate(starts):
            table, numbers = self._arguments[id(start)]
            self._spill(start)
            fields = (
                Value(f"@{self._symbols[start.kernel]}", "ptr"),
                table,
                numbers,
                *map(self._variables.size, (start.tasks, start.work)),
            )
            for field, value in enumerate(fields):
                builder.store(value, builder.advance(stages, _STAGE_BYTES * position + 8 * field))
        return stages

    def _ask_pool(self, position: int, *args: Value) -> None:
        """Calls one of the function pointers that the `run` struct begins with, and stops the loop on an interrupt.

        For an interrupt the first function gives true, and the others false.
        """
        builder = self.builder
        function = builder.load(builder.advance(_RUN, 8 * position), "ptr").name
        # Not `zeroext`: outside Apple's systems, C on Arm defines only the low byte of a returned bool.
        answer = builder.assign(f"call i1 {function}({', '.join(map(str, (_RUN, *args)))})", "i1")
        builder.branch(builder.binary("xor", answer, int(position > 0)), lambda: self._end("br label %stop"))

    def _burn(self, amount: Value) -> None:
        """Takes from the fuel. Once that is spent, the loop looks for an interrupt, or a shared task gives up."""
        if self._is_shared and not self._driver.may_give_up:
            return
        builder = self.builder
        fuel = builder.binary("sub", builder.load(self._fuel, "i64"), amount)
        builder.store(fuel, self._fuel)

        def refuel() -> None:
            builder.store(integer(FUEL), self._fuel)
            builder.branch(self._has_pool(), lambda: self._ask_pool(0))

        is_spent = builder.binary("icmp slt", fuel, 0)
        builder.branch(is_spent, (lambda: self._end("br label %stop")) if self._is_shared else refuel, is_rare=True)

    def _has_pool(self) -> Value:
        return self.builder.assign(f"icmp ne {_RUN}, null", "i1")

    def _spill(self, start: Start) -> list[str]:
        """Puts the scalars that a kernel uses where it finds them. Gives those that it writes."""
        touched = {start.table[position]: writes for position, writes in _touched(start).items()}
        own = {name: writes for name, writes in touched.items() if self._variables.is_private(name)}
        for name in own:
            self._variables.save(name, self._variables.memory[name])
        return [name for name, writes in own.items() if writes]

    def _launch(self, start: Start) -> None:
        builder, (table, numbers) = self.builder, self._arguments[id(start)]
        for slot, size in enumerate(start.numbers):
            if varies(size):
                builder.store(self._variables.size(size), builder.advance(numbers, 8 * slot))
        written, tasks, work = self._spill(start), self._variables.size(start.tasks), self._variables.size(start.work)

        def alone() -> None:
            builder.do(f"call void @{self._symbols[start.kernel]}({table}, {numbers}, i64 0, {tasks}, {SCRATCH})")

        if self._is_shared or (type(start.work) is int and start.work < LEAST_SHARED_WORK):
            alone()
        else:
            is_shared = builder.binary("and", builder.binary("icmp sge", work, LEAST_SHARED_WORK), self._has_pool())
            builder.branch(is_shared, lambda: self._ask_pool(1, self._stages([start])), alone)
        for name in written:
            self._variables.reload(name)
        nanoseconds = builder.binary("ashr", work, 10)
        builder.store(builder.binary("sub", builder.load(self._fuel, "i64"), nanoseconds), self._fuel)


def _is_check(statement: If) -> bool:
    """Whether the branch only ends the loop, and so is seldom taken."""
    return not statement.otherwise and any(isinstance(last, Exit) for last in statement.then[-1:])


def _touched(start: Start) -> dict[int, bool]:
    """The positions of the table that the kernel uses, and whether it writes there."""
    if isinstance(start.kernel, Driver):
        return {position: not position for position in range(len(start.table))}
    found: dict[int, bool] = {}
    for node in (node for nest in start.kernel.nests for node in nest.nodes if node.op in ADDRESSED):
        if isinstance(base := node.attr.stream.base, int):
            position = start.position(base)
            found[position] = found.get(position, False) or node.op in WRITES
    return found
