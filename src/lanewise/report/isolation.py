"""Keeps untraced code from changing anything in a dry run: the globals, cells and classes that it names hold copies."""

import functools
import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CellType, CodeType, FrameType, FunctionType, GeneratorType, ModuleType

from lanewise.capture.ownership import is_own, package_named, package_of
from lanewise.capture.world import IMMUTABLE_TYPE
from lanewise.runtime._native import Dispatcher, cell_value
from lanewise.tape import ABSENT


class Isolation:
    """Puts copies in place of the values that the user's code can find by name, and notes how to put those back."""

    def __init__(
        self, home: frozenset[str], copy: Callable[[object], object], keep: Callable[[Callable[[], object]], None]
    ) -> None:
        """`keep` takes a function that undoes a change."""
        self._home, self._copy, self._keep = home, copy, keep
        self._seen: dict[int, object] = {}
        self._replaced: set[tuple[int, str]] = set()

    def reach(self, values: Iterable[object]) -> None:
        """Isolates all the user's code that a callee can get to from these values."""
        pending = list(values)
        while pending:
            value = pending.pop()
            if gc.is_tracked(value) and id(value) not in self._seen:
                self._seen[id(value)] = value
                pending += self._beyond(value)

    def _beyond(self, value: object) -> Iterable[object]:
        """Isolates one value, and gives those that can be reached from it."""
        if type(value) is FunctionType:
            cells = value.__closure__ or ()
            if not is_own(package_of(value), self._home):  # it may wrap one that is
                return map(cell_value, cells)
            defaults = [self.attribute(value, name) for name in ("__defaults__", "__kwdefaults__", "__dict__")]
            return [*defaults, *cells, *self.named_by(value.__code__, value.__globals__)]
        if type(value) is CellType:
            return () if cell_value(value) is ABSENT else [self.attribute(value, "cell_contents")]
        if type(value) is GeneratorType and value.gi_frame is not None:
            names = value.gi_frame.f_globals
            return self.named_by(value.gi_code, names) if is_own(package_named(names), self._home) else ()
        if issubclass(type(value), type):
            return self._members(value) if is_own(package_of(value), self._home) else ()  # type: ignore[arg-type]
        if issubclass(type(value), Dispatcher):
            return [getattr(value, "__wrapped__", None)]
        return () if issubclass(type(value), ModuleType | FrameType) else gc.get_referents(value)

    def named_by(self, code: CodeType, namespace: dict[str, object]) -> list[object]:
        """What the code may find in its globals, and through them in the user's other modules."""
        names, found = set(_names(code)), list[object]()
        namespaces = [namespace]
        for each in namespaces:
            values = [self._global(each, name) for name in names]
            found += values
            for module in (*values, *map(sys.modules.get, names)):
                is_users = type(module) is ModuleType and is_own(package_named(vars(module)), self._home)
                if is_users and not any(vars(module) is known for known in namespaces):
                    namespaces.append(vars(module))
        return found

    def _global(self, namespace: dict[str, object], name: str) -> object:
        before = namespace.get(name, ABSENT)
        if (id(namespace), name) in self._replaced or name.startswith("__"):
            return before
        self._replaced.add((id(namespace), name))
        if before is ABSENT:
            self._keep(lambda: namespace.pop(name, None))
            return None
        self._keep(functools.partial(namespace.__setitem__, name, before))
        namespace[name] = self._copy(before)
        return namespace[name]

    def _members(self, kind: type) -> list[object]:
        if not kind.__flags__ & IMMUTABLE_TYPE:
            before = dict(vars(kind))
            self._keep(lambda: _put_back(kind, before))
            for name, member in before.items():
                if not name.startswith("__") and (copy := self._copy(member)) is not member:
                    type.__setattr__(kind, name, copy)
        return [*vars(kind).values(), *kind.__bases__]

    def attribute(self, holder: object, name: str) -> object:
        """Replaces an attribute by its copy, and gives that."""
        self._keep(functools.partial(setattr, holder, name, before := getattr(holder, name)))
        setattr(holder, name, copy := self._copy(before))
        return copy


def _put_back(kind: type, members: dict[str, object]) -> None:
    for name in [name for name in vars(kind) if name not in members]:
        type.__delattr__(kind, name)
    for name, member in members.items():
        if vars(kind).get(name, ABSENT) is not member:
            type.__setattr__(kind, name, member)


def _names(code: CodeType) -> Iterator[str]:
    """The names that the code and its nested code use, and their strings too, for `globals()["count"]`."""
    yield from code.co_names
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from _names(constant)
        elif type(constant) is str and constant.isidentifier():
            yield constant
