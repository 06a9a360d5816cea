"""What a call can read, as it was when the call was made.

The function is traced again for other sizes, perhaps much later and down another branch. So all that its code names is
copied at once, and the traces read the copies.
"""

import collections
import contextlib
import copy
import dis
import enum
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from lanewise.capture.ownership import is_own, package_of
from lanewise.jitted import Jitted
from lanewise.runtime._native import cell_value, class_member, own_attribute
from lanewise.tape import ABSENT, LAZY_IMPORT, Operand, Register, Tape, value_of

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, type(...)})
_MAPPINGS = (dict, collections.OrderedDict, collections.defaultdict, collections.Counter)
_TABLE_PACKAGES = ("pandas", "xarray")
_DEFAULTS = ("__defaults__", "__kwdefaults__")


class Snapshot:
    """Copies of the data that a call can reach, and the entries of the namespaces that it can read."""

    def __init__(self, home: frozenset[str], replace: Callable[[object], object]) -> None:
        """`replace` gives what is to stand for a value that is no container, or else the value itself."""
        self._home, self._replace = home, replace
        self._copies: dict[int, tuple[object, object]] = {}
        """Each value that was met and its copy, by the `id` of either."""
        self._entries: dict[int, dict[str, object]] = {}
        """The entries of each namespace, class, cell, function and library's object that was met, by its `id`."""
        self._attributes: set[str] = set()
        self._holders: dict[int, dict[str, object]] = {}
        """The entries that are read as attributes. Any attribute in any code may be one of them."""
        self.library_objects: list[object] = []
        """Instances of other packages' classes. They are not copied, but their attributes are."""

    def taken(self, value: Any) -> Any:
        """The copy of a value, once all that can be reached from it has one too."""
        found, count = self._copy(value), 0
        while count != (count := len(self._copies)):
            for entries in list(self._holders.values()):
                for name in [name for name in entries if name in self._attributes or name.startswith("__")]:
                    self._copy(entries[name])
        return found

    def has(self, value: object) -> bool:
        """Whether the value was there before the call."""
        return id(value) in self._copies or isinstance(value, ModuleType | type)

    def entry(self, holder: object, name: str, present: Callable[[], object]) -> object:
        """What the holder had under that name. One that the snapshot has not met gives what is `present`."""
        entries = self._entries.get(id(holder))
        return present() if entries is None else self.taken(entries.get(name, ABSENT))

    def _noted(self, holder: object, entries: Mapping[str, object]) -> dict[str, object]:
        self._copies.setdefault(id(holder), (holder, holder))
        if id(holder) not in self._entries:
            self._entries[id(holder)] = dict(entries)
        return self._entries[id(holder)]

    def _copy(self, value: Any) -> Any:
        if type(value) in _ATOMS:
            return value
        if id(value) not in self._copies:
            self._paired(value, value)
            self._paired(value, self._new(value))
        return self._copies[id(value)][1]

    def _paired(self, value: object, made: Any) -> Any:
        self._copies[id(value)], self._copies[id(made)] = (value, made), (made, made)
        return made

    def _new(self, value: Any) -> object:
        kind = type(value)
        if kind in (np.ndarray, np.memmap):
            array = np.array(value, order="K")
            array.flags.writeable = False
            return array
        if isinstance(value, np.ndarray) or (package_of(kind) in _TABLE_PACKAGES and hasattr(kind, "__array__")):
            return value.copy()
        if kind is slice:
            return slice(*map(self._copy, (value.start, value.stop, value.step)))
        if kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_make") and self._copy(kind)):
            return tuple.__new__(kind, map(self._copy, value))
        if kind in (list, set, collections.deque):
            items = self._paired(value, copy.copy(value))
            for position, item in enumerate(() if kind is set else value):
                items[position] = self._copy(item)
            return items
        if kind in _MAPPINGS:
            mapping = self._paired(value, copy.copy(value))
            for key, item in value.items():
                mapping[key] = self._copy(item)
            return mapping
        if kind is MethodType:
            return MethodType(self._copy(value.__func__), self._copy(value.__self__))
        if isinstance(value, functools.partial):
            return functools.partial(self._copy(value.func), *self._copy(value.args), **self._copy(value.keywords))
        if isinstance(value, ModuleType | type | FunctionType | Jitted | property | staticmethod | classmethod):
            for part in self._parts(value):
                self._copy(part)
            return value
        if (kind is SimpleNamespace or self._is_own(kind)) and not isinstance(value, enum.Enum):
            return self._instance(value)
        if kind.__dictoffset__ and package_of(kind) != "lanewise":
            self._holders[id(value)] = self._noted(value, vars(value))
            self.library_objects.append(value)
        return self._replace(value)

    def _is_own(self, code: object) -> bool:
        return is_own(package_of(code), self._home)

    def _parts(self, code: object) -> Iterator[object]:
        """Notes the entries of a module, a class or a function, which stays itself, and gives what they lead to."""
        if isinstance(code, ModuleType):
            if is_own(code.__name__.partition(".")[0], self._home):
                self._holders[id(code)] = self._noted(vars(code), vars(code))
        elif isinstance(code, type):
            members = {name: member for base in reversed(code.__mro__) for name, member in vars(base).items()}
            if self._is_own(code):
                self._holders[id(code)] = self._noted(code, members)
                yield from code.__bases__
        elif isinstance(code, property):
            yield from (code.fget, code.fset)
        elif not isinstance(code, FunctionType):
            yield code.__wrapped__  # type: ignore[attr-defined]
        elif self._is_own(code):
            names, attributes = _names_in(code.__code__)
            self._attributes |= attributes
            yield from map(self._noted(code.__globals__, code.__globals__).get, names)
            yield from self._noted(code, {name: getattr(code, name) for name in _DEFAULTS}).values()
            yield from (self._noted(cell, {"": cell_value(cell)})[""] for cell in code.__closure__ or ())

    def _instance(self, value: object) -> object:
        """A copy of an object of the user's, or the object itself if it cannot be copied safely."""
        kind = self._copy(type(value))
        if hasattr(kind, "__del__"):  # the death of a copy would close what the original still uses
            return value
        try:
            made = self._paired(
                value, (SimpleNamespace if isinstance(value, SimpleNamespace) else object).__new__(kind)
            )
        except TypeError:  # it has a compiled base class
            return value
        if kind.__dictoffset__:
            vars(made).update({name: self._copy(item) for name, item in vars(value).items()})
        for member in [member for base in kind.__mro__ for member in vars(base).values()]:
            if type(member) is MemberDescriptorType and member.__name__ != "__dict__":
                with contextlib.suppress(AttributeError):  # an empty slot
                    member.__set__(made, self._copy(member.__get__(value)))
        return made


@functools.lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The code's globals; and its attributes, with the strings that `getattr` may be given."""
    names = {each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    attributes = {*code.co_names, *(each for each in code.co_consts if isinstance(each, str))}
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    return frozenset(names).union(*[pair[0] for pair in inner]), frozenset(attributes).union(*[p[1] for p in inner])


class SnapshotTape(Tape):
    """A tape that reads names from the snapshot, and keeps no steps."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(())
        self.snapshot = snapshot
        self._at_start = {id(each): dict(vars(each)) for each in snapshot.library_objects}
        """An attribute that differs from these has been set during the trace, so it is not the snapshot's."""
        self.abandon("it builds a graph")

    def holding(self, value: object) -> Register:
        return self._register(value)

    def lookup(self, namespace: dict[str, object], name: str) -> Register:
        value: Any = self.snapshot.entry(namespace, name, lambda: namespace.get(name, ABSENT))
        return self.holding(self.snapshot.taken(value.resolve()) if type(value) is LAZY_IMPORT else value)

    def call(
        self,
        function: Any,
        *operands: Operand,
        keywords: tuple[str, ...] = (),
        commits: bool = False,
        within: Sequence[object] = (),
    ) -> Register:
        holder, *rest = [*map(value_of, operands)] or [None]
        if function is cell_value:
            cell: CellType = holder.__closure__[rest[0]] if rest else holder
            return self.holding(self.snapshot.entry(cell, "", lambda: cell_value(cell)))
        if function is class_member or (function is getattr and type(holder) is FunctionType and rest[0] in _DEFAULTS):
            return self.holding(self.snapshot.entry(holder, rest[0], lambda: function(holder, rest[0])))
        if function is own_attribute and id(holder) in self._at_start:
            present = own_attribute(holder, rest[0])
            if present is self._at_start[id(holder)].get(rest[0], ABSENT):
                return self.holding(self.snapshot.entry(holder, rest[0], lambda: present))
        return super().call(function, *operands, keywords=keywords, commits=commits, within=within)
