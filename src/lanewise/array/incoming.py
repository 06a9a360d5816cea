"""Makes stand-ins of the real values that come into a trace, with a guard on all that those take for granted."""

from __future__ import annotations

import collections
import operator
import sys
import weakref
from collections.abc import Callable

import numpy as np

from lanewise.array.arrivals import layout_again, layout_on_arrival
from lanewise.array.device import Arrival
from lanewise.array.history import History, is_fixed, is_value_type, twin_of
from lanewise.array.layout import Layout, has_names, may_overlap_itself
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.new_classes import Unguarded, may_be_new
from lanewise.array.origin import Lengths, Origin
from lanewise.array.stand_in import Held, StandIn, Symbol
from lanewise.array.storage import Access, Storage
from lanewise.array.tracer import Trace
from lanewise.ir import Array, DType, dtypes
from lanewise.ir.guarded import Guarded, expression_of
from lanewise.runtime._native import is_new
from lanewise.tape import Operand, Register

LONGEST_TUPLE = 64
"""A tuple with more items is not taken apart."""
LARGE_ARRAY = 1 << 20
"""In elements. Work on so many repays a new trace, should its length need one."""

_SINGLETONS = frozenset({type(None), bool, type(...), type(NotImplemented), np.bool_})


class Incoming:
    """Wraps real values, and remembers them, so that the same object always gets the same stand-in."""

    def __init__(self, trace: Trace, history: History) -> None:
        self._trace, self._tape, self._memory, self._history = trace, trace.tape, trace.memory, history
        self.wrap: Callable[[Register, type, Origin], object] = lambda register, kind, _: Held(trace, register, kind)
        """Makes the stand-in for anything but a number, a string, a tuple or an array. The recorder sets it."""
        self.era = 0
        """How many calls of unknown code have been made."""
        self.has_new_classes = False
        self.lengths: Lengths = {1: 1}
        """The lengths of the axes of the arrays that have come in."""
        self.recent: list[Storage] = []
        """Storages of this call's making, kept a while for when other code gives their array back."""
        self._given: list[Storage] = []
        self._storages: weakref.WeakValueDictionary[int, Storage] = weakref.WeakValueDictionary()
        """The storage of each real array, by the number of its register."""
        self._registers: dict[int, int] = {}
        """The number of each real array's register, by its `id`."""
        self._counterparts: dict[int, tuple[object, object]] = {}
        """By its `id`: a value of the trace's, and the register or the held value that the world has for it."""
        self._paths: collections.Counter[str] = collections.Counter()

    def take(self, register: Register, origin: Origin) -> object:
        """The stand-in or the constant that the function gets for the value in this register."""
        if self.has_new_classes and self._tape.ask(may_be_new, register):
            return self.wrap(register, Unguarded, origin)
        follower = self._memory.follower
        return self._take(register, origin) if follower is None else follower.arriving(register, origin, self._take)

    def _take(self, register: Register, origin: Origin) -> object:
        kind = self._tape.kind(register)
        if kind in _SINGLETONS and (kind is not np.bool_ or origin.operands is None):
            return self._tape.same(register)
        if self._memory.device.holds(kind):
            arrival = Arrival(register, kind, origin.is_derived, origin.is_host, origin.operands is not None)
            register, kind, is_derived, is_host, _ = self._memory.device.incoming(self._tape, arrival)
            if not self._memory.device.makes_arrays:
                return Symbol(self._trace, register, kind, True, is_derived)
            return self._array(register, kind, origin._replace(is_derived=is_derived, is_host=is_host))
        if is_value_type(kind):
            is_computed = origin.operands is not None or (
                origin.from_data and issubclass(kind, float | complex | np.inexact)
            )
            if is_computed or not self._is_unchanged(register, origin):
                return Symbol(self._trace, register, kind, is_computed and origin.from_data)
            return self._paired(twin_of(self._tape.equal(register)), register)
        if kind is tuple:
            return self._tuple(register, origin)
        if kind is slice:
            parts = [self._tape.call(getattr, register, name) for name in ("start", "stop", "step")]
            return self._paired(slice(*[self.take(part, origin) for part in parts]), register)
        return self.wrap(register, kind, origin)

    def _is_unchanged(self, register: Register, origin: Origin) -> bool:
        key = self._key(origin)
        return self._tape.note(lambda: is_fixed(register.value) and self._history.is_unchanged(key, register.value))

    def _key(self, origin: Origin) -> tuple[str, int]:
        self._paths[origin.path] += 1
        return origin.path, self._paths[origin.path]

    def _tuple(self, register: Register, origin: Origin) -> object:
        tape, follower = self._tape, self._memory.follower
        if origin.operands is None and not (follower and follower.has_lent) and self._is_unchanged(register, origin):
            return self._paired(twin_of(tape.equal(register)), register)
        length = tape.call(len, register)
        if tape.ask(operator.gt, length, LONGEST_TUPLE):
            return self.wrap(register, tuple, origin)
        items = [tape.call(operator.getitem, register, k) for k in range(tape.equal(length))]
        return self._paired(tuple([self.take(item, origin.then(f"[{k}]")) for k, item in enumerate(items)]), register)

    def _paired(self, value: object, counterpart: object) -> object:
        self._counterparts[id(value)] = value, counterpart
        return value

    def _array(self, register: Register, kind: type, origin: Origin) -> StandIn:
        tape = self._tape
        if (number := tape.note(lambda: self._number_of(register.value))) is not None:
            storage = self._storages[number]
            known, layout, reference = storage.arrays[number]
            tape.same_as(register, known)
            lazy = reference()
            if not isinstance(lazy, LazyArray):
                lazy = self._standing_for(known, LazyArray(self._trace, storage, layout))
                lazy._era = storage.eras[number]
            return self.refreshed(lazy)
        if origin.lengths is not None and not self._is_steady(register, origin.lengths):
            return self._unsteady(register, kind, origin._replace(from_data=True))
        if self._memory.device.names_sizes:
            layout = layout_on_arrival(
                self._trace.sizes, register, self._history, self._key(origin), origin.operands is not None
            )
            if origin.operands is not None and self._trace.sizes.of_data:
                self._trace.sizes.note_data(layout.shape)
        else:
            layout = self._memory.device.geometry(tape, register)
        if layout.dtype.names is not None:  # they can be changed in place
            tape.equal(tape.call(getattr, layout.dtype, "names"))
        self._trace.assume(f"the dtype or the number of axes of `{origin.path}`", (layout.dtype, len(layout.shape)))
        if not is_numeric(layout.dtype):
            return self._unsteady(register, kind, origin)
        is_private = origin.operands is not None and tape.ask(is_new, register, *origin.operands)
        if origin.operands and not is_private:
            self.share_all(origin.operands)
        return self._adopt(register, layout, kind, origin, is_private and not may_overlap_itself(layout))

    def _is_steady(self, array: Register, lengths: Lengths) -> bool:
        """Whether a result is worth a lazy array: it is large, or has only known lengths.

        The test is made of steps that run no Python, which a small call would feel.
        """
        tape = self._tape
        named = [self._trace.sizes.register_of(size) for size in lengths.values() if type(size) is Guarded]
        fixed = frozenset(size for size in lengths if type(size) is int)
        if named:
            return tape.ask(_is_steady, array, fixed, *named)
        is_known = tape.call(frozenset.issuperset, fixed, tape.call(getattr, array, "shape"))
        return tape.ask(operator.or_, is_known, tape.call(operator.ge, tape.call(getattr, array, "size"), LARGE_ARRAY))

    def _unsteady(self, register: Register, kind: type, origin: Origin) -> Symbol:
        """Leaves an array to NumPy, as a symbol."""
        if origin.operands and not self._tape.ask(is_new, register, *origin.operands):
            self.share_all(origin.operands)
        return Symbol(self._trace, register, kind, origin.from_data, origin.is_derived)

    def _adopt(self, register: Register, layout: Layout, kind: type, origin: Origin, is_private: bool) -> LazyArray:
        """Makes a storage and a lazy array for a real array that the trace has not seen before."""
        storage = Storage.over(register, layout, Access.PRIVATE if is_private else Access.SHARED)
        storage.is_derived, storage.is_host = origin.is_derived, origin.is_host
        storage.kind = kind if issubclass(kind, np.ndarray) else np.ndarray
        self._memory.add(storage)
        if origin.lengths is None:
            self.lengths.update({expression_of(size): size for size in layout.shape})
        is_made = self.era or origin.operands is not None or origin.lengths is not None
        if is_made or self._tape.note(lambda: id(register.value) in self._registers):  # stored, dropped and read again
            self._memory.new_bytes += self._memory.bytes_behind([(register, layout)])
            self.recent += [] if is_private else [storage]
        else:
            self._given.append(storage)
        return self._standing_for(register, LazyArray(self._trace, storage, layout))

    def _number_of(self, array: object) -> int | None:
        """The number of the register in which the trace already has this very array, if any."""
        number = self._registers.get(id(array), -1)
        storage = self._storages.get(number)
        return number if storage is not None and storage.arrays[number][0].value is array else None

    def _standing_for(self, register: Register, lazy: LazyArray) -> LazyArray:
        """Notes that the lazy array stands for the real one in this register."""
        lazy._real, lazy._era = register, self.era
        lazy._storage.arrays[register.number] = register, lazy._layout, weakref.ref(lazy)
        lazy._storage.eras.setdefault(register.number, self.era)
        self._storages[register.number], self._registers[id(register.value)] = lazy._storage, register.number
        return lazy

    def refreshed(self, lazy: LazyArray) -> LazyArray:
        """Guards the array's layout again if unknown code has run, which may have changed its shape or memory."""
        if lazy._real is None or lazy._era == self.era or type(lazy) is LazyScalar:
            return lazy
        real, storage = lazy._real, lazy._storage
        lazy._era = storage.eras[real.number] = self.era
        if has_names(lazy._layout):
            layout = layout_again(self._trace.sizes, real, lazy._layout)
        else:
            layout = self._memory.device.geometry(self._tape, real)
        if (layout.size and layout[1:] != lazy._layout[1:]) or layout.shape != lazy._layout.shape:
            self.rebind(lazy, real, layout)
        return lazy

    def rebind(self, lazy: LazyArray, real: Register, layout: Layout) -> None:
        """Moves a lazy array to a new storage, after its real array has got this layout in place."""
        storage = lazy._storage
        if self._memory.follower is not None:
            self._memory.follower.refuse(storage, "an array is given another shape in place")
        self._memory.evaluate([storage])
        self._memory.share(storage)
        fresh = self._tape.call(_itself, real)  # the same array, in a register that the new storage has alone
        origin = Origin("", storage.is_derived, is_host=storage.is_host)
        lazy._storage, lazy._layout = self._adopt(fresh, layout, storage.kind, origin, False)._storage, layout
        lazy._base = None
        self._standing_for(fresh, lazy)

    def share_all(self, arrays: tuple[Operand, ...]) -> None:
        for array in arrays:
            if type(array) is Register and (storage := self._storages.get(array.number)) is not None:
                self._memory.share(storage)

    def close(self) -> None:
        for table in (self._counterparts, self.recent, self._given):
            table.clear()
        del self._trace

    def tidy(self) -> None:
        """Forgets the values that the function has dropped, so that their memory is freed."""
        self.recent.clear()
        pairs = self._counterparts
        while dropped := [key for key, entry in pairs.items() if sys.getrefcount(entry[0]) <= _LEAST_COUNT]:
            for key in dropped:  # a tuple among them may be all that holds another
                del pairs[key]


_LEAST_COUNT = (lambda entry: sys.getrefcount(entry[0]))(([], None))


def is_numeric(dtype: DType) -> bool:
    """Whether arrays of this dtype become lazy arrays. Records do, because their fields may be numbers."""
    return dtype.kind in "biufc" or dtype == dtypes.BFLOAT16 or (dtype.names is not None and not dtype.hasobject)


def _itself(value: object) -> object:
    return value


def _is_steady(array: Array, lengths: frozenset[int], *named: int) -> bool:
    return lengths.union(named).issuperset(array.shape) or array.size >= LARGE_ARRAY
