"""Where a driver keeps a loop's variables. Its scalars lie on the stack, from where LLVM takes them to registers."""

from lanewise.ir import Size, sizes
from lanewise.ir.dtypes import is_complex, part_of
from lanewise.ir.kernel import Stream
from lanewise.ir.loops import Driver, Start
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.cpu.scalars import Address, size_value
from lanewise.targets.llvm import Value

SCRATCH = Value("%scratch", "ptr")


class Variables:
    def __init__(self, frame: Frame, driver: Driver) -> None:
        self._frame, self._builder = frame, (builder := frame.builder)
        self._numbers: dict[str, Value] = {}
        self._given = {home.name for home in driver.homes if home.position is not None}
        self.types = {home.name: home.scalar for home in driver.homes if home.scalar is not None}
        """Of the scalars."""
        self.registers = {
            name: Address(builder.stack(8, 8), True) for name, dtype in self.types.items() if not is_complex(dtype)
        }
        """A complex scalar has none: its parts are found by their addresses."""
        self.memory: dict[str, Value] = {}
        """Where kernels find each variable."""
        for name, dtype, position, offset in driver.homes:
            if position is not None:
                entry = builder.advance(Value("%table", "ptr"), builder.binary("shl", self.size(position), 3))
                self.memory[name] = builder.advance(builder.load(entry, "ptr"), self.size(offset))
                if name in self.registers:
                    self.reload(name)
            elif dtype is None:
                self.memory[name] = builder.advance(SCRATCH, self.size(offset))
            else:
                self.memory[name] = builder.stack(max(dtype.itemsize, 8), 8)

    def size(self, size: Size) -> Value:
        return size_value(self._builder, size, self._named)

    def load_numbers(self, size: Size) -> None:
        """Loads the launch's numbers that a size names here and now, where every later use can see them."""
        for name in sorted(sizes.names(size)):
            if name.startswith("#"):
                self._named(name)

    def _named(self, name: str) -> Value:
        if name in self.registers:
            return self.read(name)
        if name not in self._numbers:
            self._numbers[name] = self._frame.number(int(name[1:]))
        return self._numbers[name]

    def read(self, name: str) -> Value:
        return self.registers[name].load(self._builder, self.types[name])

    def write(self, name: str, value: Value) -> None:
        self.registers[name].store(self._builder, value)

    def reload(self, name: str) -> None:
        """Brings a scalar from memory to its register."""
        self.write(name, Address(self.memory[name]).load(self._builder, self.types[name]))

    def is_private(self, name: str) -> bool:
        """Whether the variable lives in a register, and its memory is out of date until it is saved there."""
        return name in self.registers and name not in self._given

    def save(self, name: str, target: Value) -> None:
        """Writes a scalar, real or complex, to an address."""
        builder = self._builder
        if name in self.registers:
            Address(target).store(builder, self.read(name))
            return
        part = part_of(self.types[name])
        for offset in (0, part.itemsize):
            value = Address(builder.advance(self.memory[name], offset)).load(builder, part)
            builder.store(value, builder.advance(target, offset))

    def address(self, start: Start, stream: Stream) -> Address:
        """Of a stream of a kernel that has no loops."""
        offset = self.size(start.numbers[stream.offset])
        if not isinstance(stream.base, int):
            return Address(offset if stream.base is None else self._builder.advance(SCRATCH, offset))
        name = start.table[start.position(stream.base)]
        return self.registers.get(name) or Address(self._builder.advance(self.memory[name], offset))
