"""A finished body becomes a node of the trace around it, which runs at once. Its values then become that trace's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from lanewise import ir, runtime
from lanewise.array.layout import Layout, dense, is_dense, stride_order
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.operands import mapped
from lanewise.array.registry import Method
from lanewise.array.selection import Selection, is_open
from lanewise.array.storage import Access, Storage
from lanewise.body.memory import Place, moves, place_of, span_of
from lanewise.body.outlines import Either
from lanewise.body.trace import BodyTrace
from lanewise.ir import Node, Size, affine, dtypes, loops, sizes
from lanewise.ir.guarded import expression_of
from lanewise.ir.loops import (
    FAILURES_TO_BEGIN,
    Assign,
    Body,
    CompileFailure,
    Exit,
    Repeat,
    Statements,
    is_variable,
    walk,
)
from lanewise.ops.requirements import Fault
from lanewise.tape import Register

T = TypeVar("T")


class Run:
    """One run of a body. It builds the loop's node and evaluates it, unless the outer trace is a graph's."""

    def __init__(self, trace: BodyTrace, statements: Statements, places: list[Place], faults: frozenset[int]) -> None:
        """`places` are the body's arrays that are needed afterwards, and `faults` the exits that a graph refuses."""
        self._trace, self._outer, code = trace, trace.outer, trace.code
        outer, facts = self._outer, trace.facts
        used, names = _mentioned(statements)
        used |= {place.name for place in places}
        written = {name for each in walk(statements) if type(each) is Assign for name in each.writes}
        if not outer.only_collects:  # an interrupt must find the earlier writes done
            outer.memory.evaluate(outer.memory.unwritten)
        outer.is_derived, held = False, len(outer.memory.held)
        self._arrays = {place.name: self._memory_for(place) for place in places}
        given: dict[str, object] = {name: each for name, each in code.given.items() if name in used} | self._arrays
        flats = {
            name: self._flat(x, name in written)
            for name, x in given.items()
            if code.variables[name].capacity is not None
        }
        operands = {name: x if type(x) is Node else outer.read(flats.get(name, x)) for name, x in given.items()}
        variables = {name: each for name, each in code.variables.items() if name in used}
        limits = {
            name: limit
            for name in sorted(names)
            if is_variable(name) and (limit := facts.limit(sizes.named(name))) is not None
        }
        for size in (*limits.values(), *(each.capacity or 0 for each in variables.values())):
            names |= sizes.names(size)
        bound = {name: facts.outside(sizes.named(name)) for name in sorted(names) if not is_variable(name)}
        are_unseen = not outer.tape.has_handlers and not code.has_open_exit
        unseen = [
            name
            for name, x in given.items()
            if are_unseen and name in written and _storage_of(x).access is not Access.SHARED
        ]
        body = Body(statements, variables, tuple(operands), limits, frozenset(unseen), faults)
        self._node = node = loops.loop(body, list(operands.values()), bound)
        targets = {position: flats[body.operands[position]] for position in body.written}
        before = {each._storage: each._storage.value for each in targets.values()}
        for position, target in targets.items():
            outer.write(target, loops.after(node, position))
        self._state = outer.new(node)
        del outer.memory.held[held:]  # or each array that it has read would be copied before its next write
        if not outer.only_collects:
            self._evaluate({self._state._storage: ir.empty(node.shape, node.dtype)} | before)
        runtime.COUNTERS.loops += 1
        outer.counts.operations += 1
        outer.counts.loops += 1

    def _evaluate(self, before: dict[Storage, Node]) -> None:
        """Runs the loop. If it fails, each storage that it has not written gets its value from `before`."""
        memory, tape = self._outer.memory, self._outer.tape
        try:
            memory.evaluate(before)
        except BaseException as failure:
            for storage in [each for each in before if each.pending is not None]:
                storage.assign(before[storage])
            if isinstance(failure, FAILURES_TO_BEGIN):
                memory.programs.pop()
                if not tape.has_raised(failure):  # so no replay would raise it
                    tape.abandon(f"a loop cannot begin: {failure}")
            raise

    def _memory_for(self, place: Place) -> LazyArray:
        """The outer trace's array for one of the body's. One whose shape changes gets the most that it can need."""
        outer, outside, layout = self._outer, self._trace.facts.outside, place.layout
        if moves(place.frame):
            capacity = outside(self._trace.code.variables[place.name].capacity or 0)
            return outer.new(ir.empty((capacity,), place.frame.dtype))
        shape, strides = (tuple(map(outside, part)) for part in (layout.shape, layout.strides))
        empty = ir.empty(shape, layout.dtype.newbyteorder("="))
        return outer.new(empty, stride_order(shape, strides), dtype=layout.dtype)

    def _flat(self, given: object, is_written: bool) -> LazyArray:
        """All of a storage's memory, with one axis. The gaps between its elements are never written."""
        outer = self._outer
        storage = _storage_of(given)
        span = span_of(storage)
        is_plain = is_dense(storage.frame) and (storage.layout.dtype.isnative or storage.layout.dtype.kind in "iu")
        if not is_plain and outer.memory.follower is not None and (is_written or outer.is_active(storage)):
            raise CompileFailure("its derivative needs an array in native byte order that has no gaps")
        if not is_dense(storage.frame):
            outer.memory.evaluate([storage])
            outer.memory.vary(storage)
            if is_written:
                outer.memory.before_write(storage)
                storage.is_host = False
            part = storage.part(span)
            part.access, part.is_derived = Access.PRIVATE, storage.is_derived
            storage = part
        return LazyArray(outer, storage, span)

    def exit_taken(self, codes: list[int], faults: dict[int, str]) -> int:
        """The code of the exit that the loop took, which is guarded. In a graph, the `faults` raise their messages."""
        outer, tape = self._outer, self._outer.tape
        if not outer.only_collects:
            if len(codes) == 1 and not faults:
                return codes[0]
            return int(tape.equal(tape.call(np.ndarray.item, self._state._storage.memory, 0)))
        code = outer.new(ir.view(outer.read(self._state), (), (affine.fixed(0, 0),)), scalar=True)
        for number, message in faults.items():
            is_taken = ir.equal(outer.read(code), number)
            outer.finds_fault(Fault(is_taken, is_taken, ValueError, message.replace("{", "{{").replace("}", "}}")))
        if not codes:
            raise ValueError(next(iter(faults.values()), "a loop has no end"))
        return self._among(code, codes)

    def _among(self, number: object, options: Sequence[int]) -> int:
        """Which of the options the number is. Each comparison is a guard, or in a graph a test on data."""
        return next((each for each in options[:-1] if number == each), options[-1])

    def values(self, ending: Exit, values: object) -> object:
        """The values that an exit leaves, as the outer trace's."""
        words = loops.words_of([self._trace.code.variables[name].dtype for name in ending.scalars])
        self._positions = dict(zip(ending.scalars, words, strict=False))
        self._made: dict[object, Any] = {}
        return mapped(self._value, values, made={})

    def _once(self, key: object, make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        made: T = self._made[key]
        return made

    def _value(self, value: object) -> object:
        if type(value) is Either:
            tag = place_of(value.tag)
            return self._value(value.options[self._among(self._item(tag.name), range(len(value.options)))])
        if getattr(value, "_trace", None) is not self._trace:
            return value
        return self._once(id(value), lambda: self._moved_out(value))

    def _moved_out(self, value: Any) -> object:
        outer = self._outer
        if not issubclass(type(value), LazyArray):
            is_size = value._size is not None
            return outer.exposed(self._size(value._size)) if is_size else self._item(value._register._storage.name)
        if is_open(value):
            whole, mask, _ = value._lanes
            return Selection(outer, value._lanes._replace(whole=self._value(whole), mask=self._value(mask)))
        if (original := self._trace.originals.get(id(value))) is not None:
            return original
        place, (offset, shape, strides, dtype, writeable) = value._storage, value._layout
        if type(value) is LazyScalar:
            return LazyScalar(outer, self._scalar(place.name), dense((), dtype))
        layout = Layout(self._size(offset), (*map(self._size, shape),), (*map(self._size, strides),), dtype, writeable)
        if place.outer is not None:
            return self._trace.original_of(place).with_layout(layout)
        if not place.frame.shape:
            return LazyArray(outer, self._once(place, lambda: self._scalar(place.name)), layout)
        whole = self._arrays[place.name]
        return whole if value._base is None and not moves(place.frame) else whole.with_layout(layout)

    def _scalar(self, name: str) -> Storage:
        """The storage of a variable's last value, with its link for derivatives."""
        storage, follower = self._exit_value(name), self._outer.memory.follower
        if follower is not None and dtypes.is_inexact(storage.frame.dtype):
            follower.link(storage.value, Node("ended", (self._node,), storage.frame.dtype, (), name))
        return storage

    def _exit_value(self, name: str) -> Storage:
        outer, layout = self._outer, dense((), self._trace.code.variables[name].dtype)
        if outer.only_collects:
            part = dtypes.part_of(layout.dtype)
            first, count = 8 * self._positions[name] // part.itemsize, layout.dtype.itemsize // part.itemsize
            fields = ir.reinterpret(outer.read(self._state), part, (self._state.nbytes // part.itemsize,))
            parts = [ir.view(fields, (), (affine.fixed(first + k, 0),)) for k in range(count)]
            return outer.new(parts[0] if count == 1 else ir.make_complex(*parts))._storage
        state = self._state._storage.memory
        assert type(state) is Register
        view = outer.memory.device.view(outer.tape, state, layout._replace(offset=8 * self._positions[name]))
        storage = outer.memory.add(Storage.over(view, layout, Access.PRIVATE))
        storage.is_derived = self._state._storage.is_derived
        return storage

    def _item(self, name: str) -> Any:
        """A variable's last value as Python's number."""

        def item() -> object:
            storage = self._scalar(name)
            return self._outer.call(Method("item"), LazyArray(self._outer, storage, storage.layout))

        return self._once(name, item)

    def _size(self, size: Size) -> Any:
        expression, facts = expression_of(size), self._trace.facts
        names = sorted(sizes.names(expression))
        values = {
            x: self._outer.named(self._item(x)) if is_variable(x) else facts.outside(sizes.named(x)) for x in names
        }
        return sizes.substitute(expression, values)


def _storage_of(given: object) -> Storage:
    storage = given._storage if isinstance(given, LazyArray) else given
    assert isinstance(storage, Storage)
    return storage


def _mentioned(statements: Statements) -> tuple[set[str], set[str]]:
    """The variables that the statements use, and the names in their sizes."""
    names: set[str] = set()
    for each in walk(statements):
        if type(each) is Assign:
            names |= each.names
        elif type(each) is Repeat and each.count is not None:
            names |= sizes.names(each.count)
    return loops.variables_in(statements), names
