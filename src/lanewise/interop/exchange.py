"""Swaps another library's arrays for ones that a function can be traced on, and swaps them back afterwards."""

from collections.abc import Callable
from typing import Any

from lanewise.jitted.containers import apply_changes, are_identical, is_container, items_of, rebuilt


class Exchange:
    """For one call. What went in comes out as the same object, and changes to lists and dicts reach the caller's."""

    def __init__(self, inward: Callable[[Any], Any], outward: Callable[[Any], Any]) -> None:
        """Each converts one value that is no container, and gives back as it is what does not concern it."""
        self._inward, self._outward = inward, outward
        self._inner: dict[int, Any] = {}
        self._outer: dict[int, tuple[Any, Any]] = {}
        """By the `id` of each inner value: that value, to keep the `id` taken, and what the caller has for it."""
        self._lent: list[tuple[Any, Any, list[Any]]] = []

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        positional, named = [*map(self.inward, args)], {name: self.inward(value) for name, value in kwargs.items()}
        try:
            return self.outward(function(*positional, **named))
        finally:
            for outer, inner, before in self._lent:
                if not are_identical(before, after := items_of(inner)):
                    apply_changes(outer, items_of(outer), [*map(self.outward, after)])

    def inward(self, value: Any) -> Any:
        if id(value) not in self._inner:
            if is_container(value):
                inner = rebuilt(value, items := [*map(self.inward, items_of(value))])
                self._lent += [] if isinstance(value, tuple) else [(value, inner, items)]
            else:
                inner = self._inward(value)
            self._inner[id(value)], self._outer[id(inner)] = inner, (inner, value)
        return self._inner[id(value)]

    def outward(self, value: Any) -> Any:
        if id(value) not in self._outer:
            is_nested = is_container(value)
            outer = rebuilt(value, [*map(self.outward, items_of(value))]) if is_nested else self._outward(value)
            self._outer[id(value)] = value, outer
        return self._outer[id(value)][1]
