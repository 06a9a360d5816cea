"""Loads and stores of one vector, whole or in part, at any stride. None touches a byte beyond its last element."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lanewise.ir import DType, dtypes
from lanewise.targets.cpu.machine import Machine
from lanewise.targets.llvm import Builder, Value, element_type, integer, integers

CACHE_LINE = 64
WORD = 4


class Span(NamedTuple):
    """The lanes of one turn of a vector loop."""

    lanes: int
    active: Value | None = None
    """How many of them are inside the array, unless all are."""
    is_main: bool = False
    """Whether this loop does most of a long row."""


class Memory:
    """Accesses to elements of one dtype, for one span."""

    def __init__(self, builder: Builder, machine: Machine, dtype: DType, span: Span) -> None:
        self.builder, self.machine, self.dtype = builder, machine, dtype
        self.lanes, self.active, self.is_main = span
        self.itemsize = dtype.itemsize
        self.element = "i8" if dtype == dtypes.BOOL else element_type(dtype)

    def load(self, address: Value, step: int | Value, members: tuple[int, ...] = (0,)) -> list[Value]:
        """One vector for each member: the elements that many places after each lane's address."""
        builder, factor = self.builder, abs(step) // self.itemsize if isinstance(step, int) else 0
        if isinstance(step, int) and step > 0 and self.active is None and (gap := factor - 1 - max(members)):
            return self._load_short_of(gap, address, step, members)
        if isinstance(step, int) and step > 0:
            wide = self._load_run(address, factor * self.lanes, self._run_length(factor, max(members)))
            vectors = [builder.shuffle(wide, range(member, wide.lanes, factor)) for member in members]
        elif isinstance(step, int) and self.active is None and factor - 1 in members:
            wide = builder.load(builder.advance(address, step * (self.lanes - 1)), self.element, factor * self.lanes)
            vectors = [builder.shuffle(wide, reversed(range(member, wide.lanes, factor))) for member in members]
        else:
            firsts = (builder.advance(address, member * self.itemsize) for member in members)
            vectors = [self._load_strided(first, step, self.lanes, self.active) for first in firsts]
        return [self._to_register(vector) for vector in vectors]

    def store(
        self, address: Value, step: int | Value, members: Mapping[int, Value], bypass: Value | None = None
    ) -> None:
        """The reverse of `load`. Where `bypass` holds, whole cache lines are written with non-temporal stores."""
        builder, vectors = self.builder, {member: self.to_memory(value) for member, value in members.items()}
        factor = step // self.itemsize if isinstance(step, int) else 0
        if factor == len(vectors) or (factor > 0 and self.machine.can_mask(self.itemsize)):
            wide = interleaved(builder, [vectors.get(member, vectors[min(vectors)]) for member in range(factor)])
            written = [k % factor in vectors for k in range(wide.lanes)]
            self._store_run(wide, address, written, self._run_length(factor, factor - 1), bypass)
        elif isinstance(step, int) and -factor == len(vectors) and self.active is None:
            reverse = {member: builder.shuffle(value, reversed(range(self.lanes))) for member, value in members.items()}
            self.store(builder.advance(address, step * (self.lanes - 1)), -step, reverse)
        else:
            for member, vector in vectors.items():
                self._store_strided(vector, builder.advance(address, member * self.itemsize), step, self.active)

    def prefetch(self, address: Value, step: int) -> None:
        for distance in range(0, step * self.lanes, CACHE_LINE):
            self.prefetch_line(self.builder.advance(address, distance))

    def prefetch_line(self, address: Value) -> None:
        self.builder.effect("prefetch.p0", [address, *(integer(flag, "i32") for flag in (0, 3, 1))])

    def gather(self, address: Value, step: int | Value, jumps: Value) -> Value:
        """Each lane's element from its own address plus its jump, in bytes."""
        builder, lanes = self.builder, integers(range(self.lanes), "i64")
        if step != 0:
            if self.active is not None:  # idle lanes repeat the last one that is inside
                lanes = builder.overloaded(
                    "smin", lanes, builder.splat(builder.binary("sub", self.active, 1), self.lanes)
                )
            jumps = builder.binary("add", jumps, builder.binary("mul", lanes, builder.splat(_value(step), self.lanes)))
        addresses, result = builder.advance(address, jumps), Value("poison", self.element, self.lanes)
        args = [addresses, integer(1, "i1", self.lanes), result]
        name = f"masked.gather.{result.suffix}.{addresses.suffix}"
        return self._to_register(builder.intrinsic(name, args, self.element, self.lanes))

    def load_into_words(self, address: Value, step: int, members: tuple[int, ...]) -> list[Value]:
        """`load`, for interleaved bytes that will be widened. One shuffle a register gives each a word of its own."""
        builder, size, length = self.builder, self.machine.register_bytes, step * (self.lanes - 1) + max(members) + 1
        if self.active is not None or step > WORD or length < size or self.machine.loads_channels:
            return self.load(address, step, members)
        words: list[list[Value]] = [[] for _ in members]
        for first in range(0, step * self.lanes, step * size // WORD):
            start = min(first, length - size)
            run = builder.load(builder.advance(address, start), "i8", size)
            for found, member in zip(words, members, strict=True):
                order = (size if k % WORD else first - start + member + k // WORD * step for k in range(size))
                spread = builder.shuffle(run, order, run._replace(name="zeroinitializer"))
                found.append(builder.convert("bitcast", spread, "i32", size // WORD))
        return [builder.convert("trunc", builder.concatenate(found), "i8") for found in words]

    def _load_short_of(self, gap: int, address: Value, step: int, members: tuple[int, ...]) -> list[Value]:
        """`load`, where `gap` unwanted elements follow the last member.

        The array may end with that member, so the second half of the lanes is read from `gap` places earlier.
        """
        builder, half, factor = self.builder, self.lanes // 2, step // self.itemsize
        if not half:
            return self.load(address, integer(step), members)
        places = {0: address, gap: builder.advance(address, step * half - gap * self.itemsize)}
        runs = {shift: builder.load(place, self.element, factor * half) for shift, place in places.items()}
        halves = ([builder.shuffle(x, range(k + shift, x.lanes, factor)) for shift, x in runs.items()] for k in members)
        return [self._to_register(builder.concatenate(each)) for each in halves]

    def _run_length(self, factor: int, last_member: int) -> Value | None:
        """How many elements lie from the first to the last that is wanted, unless the span is whole."""
        if self.active is None or factor == 1:
            return self.active
        return self.builder.binary("sub", self.builder.binary("mul", self.active, factor), factor - 1 - last_member)

    def _load_run(self, address: Value, lanes: int, length: Value | None) -> Value:
        builder = self.builder
        if length is None:
            return builder.load(address, self.element, lanes)
        if self.machine.can_mask(self.itemsize):
            zeros = Value("zeroinitializer", self.element, lanes)
            args = [address, first_lanes(builder, self.machine, length, lanes), zeros]
            return builder.intrinsic(f"masked.load.{zeros.suffix}.p0", args, self.element, lanes)
        return builder.branch(
            builder.binary("icmp eq", length, lanes),
            lambda: builder.load(address, self.element, lanes),
            lambda: self._load_strided(address, self.itemsize, lanes, length),
        )

    def _store_run(
        self, wide: Value, address: Value, written: list[bool], length: Value | None, bypass: Value | None
    ) -> None:
        builder = self.builder
        if length is None and all(written):
            self._store_whole(wide, address, bypass)
        elif length is not None and all(written) and bypass is not None and self.is_main:
            builder.branch(
                builder.binary("icmp eq", length, wide.lanes),
                lambda: self._store_whole(wide, address, bypass),
                lambda: self._store_run(wide, address, written, length, None),
            )
        elif self.machine.can_mask(self.itemsize):
            mask = integers([*map(int, written)], "i1")
            if length is not None:
                inside = first_lanes(builder, self.machine, length, wide.lanes)
                mask = inside if all(written) else builder.binary("and", mask, inside)
            builder.effect(f"masked.store.{wide.suffix}.p0", [wide, address, mask])
        else:
            assert length is not None
            builder.branch(
                builder.binary("icmp eq", length, wide.lanes),
                lambda: builder.store(wide, address),
                lambda: self._store_strided(wide, address, self.itemsize, length),
            )

    def _store_whole(self, wide: Value, address: Value, bypass: Value | None) -> None:
        builder = self.builder
        if bypass is None or wide.lanes * self.itemsize % CACHE_LINE:
            builder.store(wide, address)
            return
        misalignment = builder.binary("and", builder.convert("ptrtoint", address, "i64"), CACHE_LINE - 1)
        builder.branch(
            builder.binary("icmp ult", misalignment, builder.convert("zext", bypass, "i64")),
            lambda: builder.do(f"store {wide}, {address}, align {CACHE_LINE}, !nontemporal !{{i32 1}}"),
            lambda: builder.store(wide, address),
        )

    def _load_strided(self, address: Value, step: int | Value, lanes: int, length: Value | None) -> Value:
        builder = self.builder
        if length is None:
            return builder.vector([builder.load(each, self.element) for each in self.addresses(address, step, lanes)])
        buffer = self.spilled(Value("zeroinitializer", self.element, lanes), self.itemsize)
        self.copy(address, step, buffer, self.itemsize, length)
        return builder.load(buffer, self.element, lanes)

    def _store_strided(self, vector: Value, address: Value, step: int | Value, length: Value | None) -> None:
        if length is not None:
            self.copy(self.spilled(vector, self.itemsize), self.itemsize, address, step, length)
            return
        for position, each in enumerate(self.addresses(address, step, vector.lanes)):
            self.builder.store(self.builder.lane(vector, position), each)

    def addresses(self, address: Value, step: int | Value, lanes: int) -> list[Value]:
        addresses = [address]
        while len(addresses) < lanes:
            addresses.append(self.builder.advance(addresses[-1], step))
        return addresses

    def copy(
        self, source: Value, source_step: int | Value, target: Value, target_step: int | Value, length: Value
    ) -> None:
        builder = self.builder

        def copy_element(_: Value, addresses: list[Value]) -> list[Value]:
            builder.store(builder.load(addresses[0], self.element), addresses[1])
            return [builder.advance(addresses[0], source_step), builder.advance(addresses[1], target_step)]

        builder.loop(integer(0), length, 1, copy_element, [source, target])

    def spilled(self, vector: Value, itemsize: int) -> Value:
        """The address of a copy of the vector on the stack."""
        buffer = self.builder.stack(vector.lanes * itemsize)
        self.builder.store(vector, buffer)
        return buffer

    def _to_register(self, vector: Value) -> Value:
        return self.builder.binary("icmp ne", vector, 0) if self.dtype == dtypes.BOOL else vector

    def to_memory(self, vector: Value) -> Value:
        return self.builder.convert("zext", vector, self.element)


def interleaved(builder: Builder, parts: Sequence[Value]) -> Value:
    """The first lane of each part, then the second of each, and so on."""
    count, lanes = len(parts), parts[0].lanes
    return builder.shuffle(builder.concatenate(parts), (k % count * lanes + k // count for k in range(count * lanes)))


def first_lanes(builder: Builder, machine: Machine, count: Value, lanes: int) -> Value:
    """A mask of the first `count` lanes."""
    if machine.has_mask_registers and lanes in (8, 16, 32):
        bits = builder.binary("xor", builder.binary("shl", integer(-1), count), -1)
        return builder.convert("bitcast", builder.convert("trunc", bits, f"i{lanes}"), "i1", lanes)
    return builder.binary(
        "icmp slt", integers(range(lanes), "i32"), builder.splat(builder.convert("trunc", count, "i32"), lanes)
    )


def _value(step: int | Value) -> Value:
    return integer(step) if isinstance(step, int) else step
