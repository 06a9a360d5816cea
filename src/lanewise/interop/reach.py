"""Looks ahead of a call, for the libraries whose code or arrays a function may reach.

It goes by the names in the code, so it also finds what a branch that is not taken would use. It runs none of that code.
"""

import dis
import functools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType

import numpy as np

from lanewise.capture.ownership import is_own, package_of
from lanewise.jitted import Jitted
from lanewise.runtime._native import cell_value

_DATA = frozenset({type(None), bool, int, float, complex, str, bytes, np.ndarray})


class Reach:
    def __init__(self, roots: Iterable[object], home: frozenset[str]) -> None:
        self.packages: set[str] = set()
        self._home = home
        self._names: set[str] = set()
        self._namespaces: list[Mapping[str, object]] = []
        """Of the modules, classes and objects that were met. Any name may be an attribute of any of them."""
        seen: dict[int, object] = {}
        pending = list(roots)
        while pending:
            while pending:
                if type(value := pending.pop()) not in _DATA and id(value) not in seen:
                    seen[id(value)] = value
                    pending += self._parts(value)
            found = (each[name] for each in self._namespaces for name in self._names if name in each)
            pending = [value for value in found if type(value) not in _DATA and id(value) not in seen]

    def _parts(self, value: object) -> Iterator[object]:
        if isinstance(value, ModuleType):
            if self._is_followed(value.__name__.partition(".")[0]):
                self._namespaces.append(vars(value))
        elif isinstance(value, FunctionType):
            yield vars(value).get("__wrapped__")
            if self._is_followed(package_of(value)):
                yield from self._parts_of_function(value)
        elif isinstance(value, type):
            for base in value.__mro__:
                if self._is_followed(package_of(base)):
                    self._namespaces.append(vars(base))
                    yield from (member for name, member in vars(base).items() if name.startswith("__"))
        elif isinstance(value, Jitted | staticmethod | classmethod):
            yield value.__wrapped__
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, functools.partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, property):
            yield from (value.fget, value.fset)
        else:
            yield from self._parts_of_object(value)

    def _parts_of_function(self, function: FunctionType) -> Iterator[object]:
        names, imports = _names_in(function.__code__)
        self._names |= names
        self.packages |= imports
        yield from (function.__defaults__, function.__kwdefaults__, *map(cell_value, function.__closure__ or ()))
        yield from map(function.__globals__.get, names)

    def _parts_of_object(self, value: object) -> Iterator[object]:
        kind = type(value)
        if kind.__module__ == "builtins":  # a compiled function says whose it is
            self.packages.add(package_of(value))
        else:
            yield kind
        if isinstance(value, dict | list | tuple | set | frozenset | deque):
            items = value.values() if isinstance(value, dict) else value
            yield from () if _DATA.issuperset(map(type, items)) else items
        if kind.__dictoffset__:
            self._namespaces.append(vars(value))
        if hasattr(kind, "__slots__"):
            members = (each for base in kind.__mro__ for each in vars(base).values())
            slots = [each.__name__ for each in members if type(each) is MemberDescriptorType]
            self._namespaces.append({name: getattr(value, name, None) for name in slots})

    def _is_followed(self, package: str) -> bool:
        self.packages.add(package)
        return is_own(package, self._home)


@functools.lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """Those of globals and attributes, with the strings that `getattr` may be given, and the packages it imports."""
    names = {*code.co_names, *(each for each in code.co_consts if isinstance(each, str))}
    imports = {each.argval.partition(".")[0] for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME"}
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    return frozenset(names.union(*[each[0] for each in inner])), frozenset(imports.union(*[each[1] for each in inner]))
