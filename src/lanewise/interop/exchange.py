"""Swaps another library's arrays for ones that a function can work on, and swaps them back afterwards."""

from collections.abc import Callable, Mapping, Sequence

from lanewise.interop.containers import Container, apply_changes, are_identical, is_container, items_of, rebuilt


class Exchange:
    """For one call. What went in comes out as the same object, and changes to lists and dicts reach the caller's."""

    def __init__(self, inward: Callable[[object], object], outward: Callable[[object], object]) -> None:
        """Each converts one value that is no container, and gives back as it is what does not concern it."""
        self._inward, self._outward = inward, outward
        self._inner: dict[int, object] = {}
        self._outer: dict[int, tuple[object, object]] = {}
        """By the `id` of each inner value: that value, to keep the `id` taken, and what the caller has for it."""
        self._lent: list[tuple[list[object] | dict[object, object], Container, list[object]]] = []

    def call(self, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]) -> object:
        positional, named = [*map(self.inward, args)], {name: self.inward(value) for name, value in kwargs.items()}
        try:
            return self.outward(function(*positional, **named))
        finally:
            for outer, inner, before in self._lent:
                if not are_identical(before, after := items_of(inner)):
                    apply_changes(outer, [*map(self.outward, after)])

    def inward(self, value: object) -> object:
        if id(value) not in self._inner:
            inner = self._inner[id(value)] = value  # for a container that leads back to itself
            if not is_container(value):
                inner = self._inward(value)
            else:
                inner = rebuilt(value, items := [*map(self.inward, items_of(value))])
                self._lent += [] if isinstance(value, tuple) else [(value, inner, items)]
            self._inner[id(value)], self._outer[id(inner)] = inner, (inner, value)
        return self._inner[id(value)]

    def outward(self, value: object) -> object:
        if id(value) not in self._outer:
            self._outer[id(value)] = value, value
            if is_container(value):
                self._outer[id(value)] = value, rebuilt(value, [*map(self.outward, items_of(value))])
            else:
                self._outer[id(value)] = value, self._outward(value)
        return self._outer[id(value)][1]
