"""Takes nested tuples, lists and dicts apart, and puts others of the same structure together."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lanewise.capture.world import Outside, World

_DEEPEST = 64


@dataclass(frozen=True)
class Tree:
    """A structure without its leaves."""

    kind: type | None = None
    """None for a leaf."""
    keys: tuple[object, ...] = ()
    children: tuple["Tree", ...] = ()

    def filled(self, world: World, leaves: Iterator[object]) -> Any:
        """The structure with the next of these leaves in it."""
        if self.kind is None:
            return next(leaves)
        items = [child.filled(world, leaves) for child in self.children]
        if self.kind is dict:
            return dict(zip(self.keys, items, strict=True))
        return self.kind(items) if self.kind in (list, tuple) else world.call(self.kind, *items)

    def leaves_of(self, world: World, value: object, path: str) -> list[tuple[str, object]]:
        """The leaves of a value that must have this structure, with their paths.

        A list will do for a tuple, and keys may come in any order.
        """
        if self.kind is None:
            return [(path, value)]
        found = _items(world, value)
        if found is None or set(found) != set(self.keys):
            wanted = f"the keys {list(self.keys)}" if self.kind is dict else f"{len(self.keys)} items"
            raise TypeError(f"{path} must be a {self.kind.__name__} with {wanted}")
        pairs = zip(self.keys, self.children, strict=True)
        return [leaf for key, child in pairs for leaf in child.leaves_of(world, found[key], f"{path}[{key!r}]")]


def taken_apart(world: World, value: object, path: str, depth: int = 0) -> tuple[Tree, list[tuple[str, object]]]:
    """The value's structure, and its leaves. Each leaf comes with its path, for messages."""
    if (items := _items(world, value := world.current(value))) is None:
        return Tree(), [(path, value)]
    if depth == _DEEPEST:
        raise TypeError(f"{path[:40]}... is nested more than {_DEEPEST} deep, or holds itself")
    parts = [taken_apart(world, item, f"{path}[{key!r}]", depth + 1) for key, item in items.items()]
    tree = Tree(value.__class__, tuple(items), tuple([child for child, _ in parts]))
    return tree, [leaf for _, leaves in parts for leaf in leaves]


def _items(world: World, value: Any) -> dict[object, object] | None:
    kind, tape = value.__class__, world.tape
    if kind not in (dict, list, tuple) and not (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return None
    if not isinstance(value, Outside):
        return dict(value if kind is dict else enumerate(value))
    if kind is dict:
        keys = tape.equal(tape.call(tuple, value._register))
    else:
        keys = range(tape.equal(tape.call(len, value._register)))
    return {key: world.read(value._origin.then(f"[{key!r}]"), operator.getitem, value, key) for key in keys}
