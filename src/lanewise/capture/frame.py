"""One run of an instrumented function. Its code calls these methods for all that it does; see `rewrite.py`."""

from __future__ import annotations

import builtins
import functools
import importlib
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Any

import numpy as np

from lanewise.array.boundary import Origin
from lanewise.array.registry import Method
from lanewise.array.stand_in import Held, Symbol
from lanewise.capture import attributes, keys, operators, patterns, places, sets
from lanewise.capture.containers import for_set
from lanewise.capture.extensions import Postponed
from lanewise.capture.items import contains
from lanewise.capture.iteration import iterate, unrolled
from lanewise.capture.loops import native
from lanewise.capture.loops.plain import Ending
from lanewise.capture.loops.series import series_of
from lanewise.capture.loops.unrolled import Budget, Loop
from lanewise.capture.operands import snapshot
from lanewise.capture.procedure import LoopSite, Procedure
from lanewise.capture.values import Closure, LazyIterable
from lanewise.capture.variables import Variables
from lanewise.capture.world import Outside, World
from lanewise.tape import ABSENT

_CONVERSIONS: dict[int, Callable[[object], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


class Frame(Variables):
    """The variables of a running function, and the hooks that its instrumented code calls."""

    def __init__(
        self,
        world: World,
        procedure: Procedure,
        closure: Closure,
        arguments: tuple[object, ...],
        budget: Budget,
        unrolls: bool,
    ) -> None:
        super().__init__(world, procedure, closure, arguments)
        self._budget, self._unrolls = budget, unrolls
        self.call, self.operate, self.attribute = world.call, world.operate, world.attribute
        self.before_write = world.before_write

    # Places

    def attributes(self, holder: object) -> places.Attributes:
        return places.Attributes(self.world, holder)

    def items(self, holder: object) -> places.Items:
        return places.Items(self.world, holder)

    def variable_place(self, name: str) -> places.Place:
        return places.Place(self.world, self[name], functools.partial(self.__setitem__, name), self.slot(name))

    def attribute_place(self, holder: object, name: str) -> places.Place:
        return places.of_attribute(self.world, holder, name)

    def item_places(self, holder: object) -> places.ItemPlaces:
        return places.ItemPlaces(self.world, holder)

    def augment(self, place: places.Place, name: str, value: object) -> None:
        place.augment(name, value)

    def bind(self, name: str, value: object) -> object:
        """`name := value`"""
        self[name] = value
        return value

    def forget(self, name: str) -> None:
        """Unbinds a variable that may be unbound already, as the end of an `except` clause does."""
        self[name] = None
        del self[name]

    def module(self, name: str, member: str | None, level: int) -> object:
        """`import name`, or `from name import member`."""
        tape = self.world.tape
        operands = name, self.namespace, None, (member,) if member else (), level
        module = tape.same(tape.call(builtins.__import__, *operands, commits=True))
        try:
            return self.attribute(module, member) if member else module
        except AttributeError:
            raise ImportError(f"cannot import name {member!r} from {module.__name__!r}", name=module.__name__) from None

    # Tests and text

    def identical(self, first: object, second: object) -> bool:
        return operators.identical(self.world, first, second)

    def within(self, item: object, container: object) -> bool:
        return contains(self.world, container, item)

    def formatted(self, value: object, conversion: int, specification: object) -> object:
        """A field of an f-string."""
        value = self.call(_CONVERSIONS[conversion], value) if conversion in _CONVERSIONS else value
        return self.call(format, value, "" if specification is None else specification)

    def text(self, *parts: object) -> object:
        """Joins the parts of an f-string."""
        return operators.text(self.world, "".join, parts)

    def template(self, name: str, *parts: object) -> object:
        """A template string or one of its interpolations, by the name of its class."""
        return self.world.unknown(_template, (name, *parts), {}, "a template string holds real values")

    def keywords(self, mapping: object) -> Any:
        """The operand of `**`, as a mapping that Python can unpack."""
        mapping = self.world.outside(mapping) if isinstance(mapping, Postponed) else mapping
        if not isinstance(mapping := self.world.boundary.current(mapping), Outside):
            keys.close_within(self.world, [mapping])
            return mapping
        copy = snapshot(self.world, mapping) if mapping._kind is dict else None
        if copy is None:
            copy = {
                self.world.trace.known(key) if type(key) is Symbol else key: mapping[key]
                for key in self.call(self.attribute(mapping, "keys"))
            }
        return copy

    def entries(self, mapping: object) -> tuple[object, object]:
        """`**mapping` in a dict display: `ABSENT` in place of a key, and a copy of the items as they are now."""
        mapping = self.world.boundary.current(mapping)
        if type(mapping) is dict:
            return ABSENT, keys.copy(self.world, mapping)
        copy = None
        if isinstance(mapping, Outside) and mapping._kind is dict:
            copy = snapshot(self.world, mapping, may_be_open=True)
        return ABSENT, {**self.keywords(mapping)} if copy is None else copy

    def named(self, mapping: object) -> object:
        """`**mapping` in a call, whose keys must be real strings."""
        items = self.keywords(mapping)
        return {self.world.trace.known(key): item for key, item in items.items()} if type(items) is dict else items

    def match(self, question: str, subject: object, *details: object) -> object:
        """Asks the function of that name in `patterns.py`."""
        keys.close_within(self.world, [subject])
        return getattr(patterns, question)(self.world, subject, *details)

    def new_dict(self, *parts: Any) -> object:
        """A dict display, from its keys and values in turn."""
        items: dict[object, object] = {}
        for key, value in zip(parts[::2], parts[1::2], strict=True):
            if key is ABSENT:
                keys.update(self.world, items, value)
            else:
                keys.store(self.world, items, key, value)
        return items

    def new_set(self, display: Callable[..., object], *items: object) -> object:
        """A set display. `display` builds the set from the items."""
        items = tuple([self.world.boundary.current(each) for each in items])
        held = [each._kind for each in items if isinstance(each, Outside) and not sets.is_private(self.world, each)]
        if any(issubclass(kind, set | frozenset | list | dict) for kind in held):
            return self.world.unknown(display, items, {})
        return sets.apply(self.world, display, *items)

    def for_set(self, iterable: object) -> object:
        """`*iterable` in a set display."""
        if (items := for_set(self.world, iterable)) is not None:
            return items
        return iterable if iterable.__class__ in (set, frozenset, dict) else self.world.unknown(list, (iterable,), {})

    # Functions and loops

    def closure(
        self, number: int, defaults: tuple[object, ...] = (), keyword_defaults: Mapping[str, object] | None = None
    ) -> Closure:
        definition = self.procedure.definitions[number]
        cells = tuple([self.cells[name] for name in definition.code.co_freevars])
        return Closure(self.world, definition, self.namespace, cells, defaults, keyword_defaults)

    def annotated(self, closure: Closure, annotator: Closure) -> Closure:
        closure.annotator = annotator
        return closure

    def comprehension(self, number: int, iterable: object) -> object:
        return self.call(self.closure(number), iterate(self.world, iterable))

    def generator(self, number: int, iterable: object, is_unnamed: bool) -> object:
        """A generator expression. One with no name is used up by a single call, and so may run under the trace."""
        generator = LazyIterable(self.world, self.closure(number), iterate(self.world, iterable))
        return generator if is_unnamed else self.world.outside(generator)

    def drawn(self, generator: LazyIterable) -> object:
        """The items of a generator expression that is used up at once."""
        items = unrolled(self.world, generator)
        return iterate(self.world, generator) if items is None else items

    def loop(self, number: int, iterable: object = ABSENT) -> Loop | Ending:
        """Starts a `for` or a `while`. A loop that can be compiled runs whole, and only its `Ending` is left."""
        site, budget = self.procedure.loops[number], self._budget
        if ending := self._compiled(site, iterable, is_long=False):
            return ending
        items = None if iterable is ABSENT else iterate(self.world, iterable)
        return Loop(self, site, budget, items, self._unrolls, lambda: self._compiled(site, ABSENT, is_long=True))

    def _compiled(self, site: LoopSite, iterable: object, is_long: bool) -> Ending | None:
        """Runs the loop as compiled code if that is possible and worth it. Notes the reason if it is not possible."""
        if not site.can_be_left or site in self._budget.refusals or not self.world.trace.memory.device.runs_loops:
            return None
        if iterable is ABSENT or series_of(iterable, set()) is not None:  # or else its body is not read
            keys.close_within(self.world, list(self.world.boundary.open_dicts.values()))
        if isinstance(outcome := native.run(self, site, iterable, is_long), str):
            self._budget.refusals[site] = outcome
            return None
        return outcome

    # Exceptions

    def context(self, manager: object) -> _Context:
        return _Context(self, self.world.guarded(self.world.outside(manager)))

    def throw(self, *operands: object) -> None:
        """`raise`, with an exception and perhaps its cause. Each may be a class."""
        made = [self.call(x) if _needs_call(x) else x for x in operands]
        self.world.exceptions.throw(*made)

    def fail(self, message: object) -> None:
        """Raises the error of a failed `assert`."""
        world = self.world
        world.exceptions.throw(world.tape.call(AssertionError, *world.trace.reals([message], shares=True)))

    def caught(self, error: BaseException) -> object:
        """The stand-in for an exception that the function has caught."""
        return Outside(self.world, self.world.exceptions.real(error), type(error), Origin("an exception"))


def _needs_call(value: object) -> bool:
    """Whether it is an exception class whose constructor may run the user's or a library's code."""
    if isinstance(value, Held) or not isinstance(value, type):
        return False
    return issubclass(value, BaseException) and value.__module__ != "builtins"


def _template(name: str, *parts: object) -> object:
    return getattr(importlib.import_module("string.templatelib"), name)(*parts)


def _fail_to_enter(manager: Any) -> None:
    """Raises the error for an object that is no context manager. Each Python words it differently."""
    with manager:
        pass


class _Context:
    """The context manager of an instrumented `with`. It passes entry and exit on to the user's, under the trace."""

    def __init__(self, frame: Frame, manager: object) -> None:
        self._frame, self._manager, world = frame, manager, frame.world
        self._enter, self._exit = (world.member(manager.__class__, name) for name in ("__enter__", "__exit__"))
        if self._enter is ABSENT or self._exit is ABSENT:
            world.unknown(_fail_to_enter, (manager,), {})

    def __enter__(self) -> object:
        return self._call(self._enter, "__enter__")

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if error is None or self._manager.__class__ is np.errstate:
            self._call(self._exit, "__exit__", None, None, None)
            return False
        held = self._frame.caught(error)
        return bool(self._call(self._exit, "__exit__", kind, held, self._frame.attribute(held, "__traceback__")))

    def _call(self, method: object, name: str, *args: object) -> object:
        world, manager = self._frame.world, self._manager
        if isinstance(manager, Outside) and manager._kind is np.errstate:  # it concerns no array
            world.trace.errors_may_differ = True
            world.tape.call(getattr(np.errstate, name), manager._register, *args, commits=True)
            return None
        if attributes.is_function(method):
            return world.call(method, manager, *args)
        return world.unknown(Method(name), (manager, *args), {})
