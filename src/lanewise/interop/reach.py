"""Looks ahead of a call, for whether a function may reach a library's code or arrays.

It goes by the names in the code, so it also finds what a branch that is not taken would use. It runs none of that code.
All that it reads is guarded, so a later call only replays the guards.
"""

import dis
import functools
import operator
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from lanewise.capture.ownership import is_own, package_of
from lanewise.ir import dtypes
from lanewise.jitted import Jitted
from lanewise.runtime._native import ABSENT, Dispatcher, Replay, cell_value
from lanewise.tape import LAZY_IMPORT
from lanewise.tape.steps import Operation

DATA = frozenset({type(None), bool, int, float, complex, str, bytes, np.ndarray, *(each.type for each in dtypes.ALL)})
"""Values of these types lead nowhere."""
_MOST_REPLAYS = 16
_COLLECTIONS = (dict, list, tuple, set, frozenset, deque)


class Reach(Dispatcher):
    """Called with a function and its arguments, it says whether they lead to one of the packages."""

    def __init__(self, packages: Iterable[str], home: frozenset[str]) -> None:
        self._packages = frozenset(each for each in packages if not is_own(each, home))
        self._home, self._ignores_errors = home, True

    def _trace(self, stopped: object, /, *roots: object) -> bool:
        guards = _Guards(roots)
        answer = not self._packages.isdisjoint(_Walk(guards, self._home).packages())
        self._replays = (guards.replay(answer), *self._replays[: _MOST_REPLAYS - 1])
        return answer


class _Read(NamedTuple):
    """A value that `_Guards` has read, and its register."""

    register: int
    value: Any


class _Guards:
    """A tape of reads alone. They may be done twice, so it needs none of a `Tape`'s means to catch up."""

    def __init__(self, roots: tuple[object, ...]) -> None:
        self.roots = [_Read(*each) for each in enumerate(roots)]
        self._steps: list[Any] = []
        self._constants: list[object] = []
        self._registers = len(roots)

    def call(self, function: Callable[..., object], *args: object) -> _Read:
        value = function(*[each.value if type(each) is _Read else each for each in args])
        return self._read(value, Operation.CALL, function, *args)

    def attribute(self, holder: object, name: str) -> _Read:
        return self.call(getattr, holder, name, None)

    def item(self, namespace: Any, name: str) -> _Read:
        """Of a dict that is a constant, or that was read."""
        items = namespace.value if type(namespace) is _Read else namespace
        if type(items) is not dict:
            return self.call(_item, namespace, name)
        return self._read(items.get(name, ABSENT), Operation.LOOKUP, namespace, name)

    def kind(self, read: _Read) -> type:
        self._add(Operation.TYPE, read, type(read.value))
        return type(read.value)

    def same(self, read: _Read, other: _Read | None = None) -> Any:
        self._add(Operation.SAME, read, other or read.value)
        return read.value

    def equal(self, read: _Read) -> Any:
        self._add(Operation.EQUAL, read, read.value)
        return read.value

    def replay(self, answer: bool) -> Replay:
        self._add(Operation.RETURN, answer)
        steps, constants = tuple(self._steps), tuple(self._constants)
        return Replay(len(self.roots), (), self._registers, constants, steps, (0,) * len(steps), len(steps), None)

    def _read(self, value: object, operation: Operation, *operands: object) -> _Read:
        self._add(operation, *operands)
        self._registers += 1
        return _Read(self._registers - 1, value)

    def _add(self, operation: Operation, *operands: object) -> None:
        numbers = []
        for each in operands:
            numbers.append(each.register if type(each) is _Read else ~len(self._constants))
            self._constants += [] if type(each) is _Read else [each]
        self._steps.append((operation, self._registers, tuple(numbers), (), (), ()))


class _Walk:
    """A search through all that the roots may lead to.

    An object is guarded by its class and its parts, so that no replay keeps it alive and another like it passes.
    """

    def __init__(self, guards: _Guards, home: frozenset[str]) -> None:
        self._guards, self._home = guards, home
        self._met: list[str] = []
        self._names: dict[str, None] = {}
        self._namespaces: list[tuple[Callable[[str], _Read | None], set[str]]] = []
        """For each module, class and object that was met: how to look a name up, and the names tried so far.

        Any name in the code may belong to any of them.
        """

    def packages(self) -> Iterator[str]:
        """The package of each thing that is met, as the search goes on."""
        guards, seen = self._guards, dict[int, _Read]()
        pending = deque(guards.roots)
        while pending or (pending := deque(self._attributes())):
            if guards.kind(read := pending.popleft()) in DATA or type(read.value) is object:
                continue
            if id(read.value) in seen:
                guards.same(read, seen[id(read.value)])
            else:
                seen[id(read.value)] = read
                pending += self._parts(read)
            yield from self._met
            self._met.clear()

    def _attributes(self) -> Iterator[_Read]:
        for find, tried in self._namespaces:
            yield from filter(None, [find(name) for name in self._names if name not in tried])
            tried.update(self._names)

    def _parts(self, read: _Read) -> Iterator[_Read]:
        guards, value = self._guards, read.value
        if getattr(value, "__class__", None) is not type(value):  # a proxy, which `isinstance` sees through
            guards.same(guards.attribute(read, "__class__"))
        if isinstance(value, ModuleType):
            if self._is_followed(guards.same(read).__name__.partition(".")[0]):
                self._namespaces.append((functools.partial(guards.item, vars(value)), set()))
        elif type(value) is LAZY_IMPORT:  # only its text names the module, and to follow it would run the import
            self._met += re.findall(r"'(\w+)", guards.equal(guards.call(repr, read)))
        elif isinstance(value, FunctionType):
            yield from self._parts_of_function(read)
        elif isinstance(value, type):
            yield from self._parts_of_class(guards.same(read))
        elif isinstance(value, Jitted | staticmethod | classmethod):
            yield guards.attribute(read, "__wrapped__")
        elif isinstance(value, MethodType):
            yield from [guards.attribute(read, name) for name in ("__func__", "__self__")]
        elif isinstance(value, functools.partial):
            yield from [guards.attribute(read, name) for name in ("func", "args", "keywords")]
        elif isinstance(value, property):
            yield from [guards.attribute(read, name) for name in ("fget", "fset")]
        else:
            yield from self._parts_of_object(read)

    def _parts_of_function(self, function: _Read) -> Iterator[_Read]:
        guards = self._guards
        yield guards.item(guards.attribute(function, "__dict__"), "__wrapped__")
        namespace = guards.same(guards.attribute(function, "__globals__"))
        if not self._is_followed(package_of(function.value)):
            return
        names, imports = _names_in(code := guards.same(guards.attribute(function, "__code__")))
        self._names |= dict.fromkeys(names)
        self._met += imports
        yield from [guards.attribute(function, name) for name in ("__defaults__", "__kwdefaults__")]
        if code.co_freevars:
            cells = guards.attribute(function, "__closure__")
            for position in range(len(code.co_freevars)):
                yield guards.call(cell_value, guards.call(operator.getitem, cells, position))
        yield from [guards.item(namespace, name) for name in names]

    def _parts_of_class(self, kind: type) -> Iterator[_Read]:
        guards = self._guards
        bases = [base for base in kind.__mro__ if self._is_followed(package_of(base))]
        if bases:
            guards.same(guards.attribute(kind, "__mro__"))
        for members in map(vars, bases):
            names = frozenset(guards.equal(guards.call(tuple, members)))

            def find(name: str, members: Any = members, names: frozenset[str] = names) -> _Read | None:
                return guards.call(operator.getitem, members, name) if name in names else None

            self._namespaces.append((find, special := {name for name in names if name.startswith("__")}))
            yield from filter(None, map(find, special))

    def _parts_of_object(self, read: _Read) -> Iterator[_Read]:
        guards, kind = self._guards, type(read.value)
        if kind.__module__ != "builtins":
            yield guards.call(type, read)
        elif callable(read.value):  # a compiled function says whose it is
            guards.equal(guards.attribute(read, "__module__"))
            self._met.append(package_of(read.value))
        if isinstance(read.value, _COLLECTIONS):
            items = guards.call(_objects_in, read)
            yield from [guards.call(operator.getitem, items, k) for k in range(guards.equal(guards.call(len, items)))]
        if kind.__dictoffset__:
            guards.kind(attributes := guards.call(vars, read))
            self._namespaces.append((functools.partial(guards.item, attributes), set()))
        if hasattr(kind, "__slots__"):
            members = (each for base in kind.__mro__ for each in vars(base).values())
            slots = {each.__name__ for each in members if type(each) is MemberDescriptorType}
            self._namespaces.append((lambda name: guards.attribute(read, name) if name in slots else None, set()))

    def _is_followed(self, package: str) -> bool:
        """Notes that the package was met, and says whether its code is the user's, which is searched."""
        self._met.append(package)
        return is_own(package, self._home)


def _item(namespace: Any, name: str) -> object:
    return namespace[name] if name in namespace else ABSENT  # noqa: SIM401


def _objects_in(collection: Any) -> tuple[object, ...]:
    """The items that are not `DATA`, also within tuples, lists and dicts.

    A log of numbers may thus grow and fail no guard.
    """
    found: list[object] = []
    pending, seen = [collection], set()
    for each in pending:
        items = each.values() if isinstance(each, dict) else each
        for item in () if DATA.issuperset(map(type, items)) else items:
            if type(item) not in DATA and id(item) not in seen:
                seen.add(id(item))
                (pending if type(item) in (tuple, list, dict) else found).append(item)
    return tuple(found)


@functools.lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The names that the code uses, and the packages that it imports.

    The names are those of globals and attributes, and the strings that `getattr` may be given.
    """
    names = {*code.co_names, *(each for each in code.co_consts if isinstance(each, str))}
    imports = {each.argval.partition(".")[0] for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME"}
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    return frozenset(names.union(*[each[0] for each in inner])), frozenset(imports.union(*[each[1] for each in inner]))
