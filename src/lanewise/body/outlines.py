"""A path's values as a form with holes, and the variables that take the holes of several paths."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves
from lanewise.array.selection import is_open
from lanewise.array.storage import Access, Storage
from lanewise.body.code import Refusal
from lanewise.body.facts import Bounds
from lanewise.body.memory import Place, moves, place_of
from lanewise.body.trace import BodyTrace
from lanewise.ir import DType, Node, Size, dtypes
from lanewise.ir.dtypes import INT8, INT64
from lanewise.ir.loops import varies
from lanewise.tape import ABSENT

Values: TypeAlias = Mapping[Hashable, object]


@dataclass(frozen=True, eq=False)
class Either:
    """A scalar whose type depends on the path. `tag` is the position of its value among the `options`."""

    tag: LazyArray
    options: Sequence[object]


@dataclass(frozen=True)
class Constant:
    """The kind of a value that needs no variable: None, a string, or the absence of a value."""

    value: object


Kind: TypeAlias = type | Constant
"""The class of a number, or else the very value."""


def kind_of(value: object) -> Kind | None:
    """The kind of a scalar, or None for any other value."""
    kind = value.__class__
    if kind in (int, float, complex, bool) or (issubclass(kind, np.generic) and np.dtype(kind) in dtypes.ALL):
        return kind
    return Constant(value) if value is None or value is ABSENT or type(value) is str else None


def kinds_of(value: object) -> list[Kind]:
    """The kinds that a scalar or an `Either` may have. Any other value has none."""
    return [kind for each in (value.options if type(value) is Either else [value]) if (kind := kind_of(each))]


class Outline(NamedTuple):
    """A path's values, as a form with holes. Paths of one form can merge."""

    form: Hashable
    holes: dict[Hashable, object]
    """What may differ between such paths: scalars, `Position`s, and the storages of new arrays."""
    fill: Callable[[Mapping[Hashable, object]], dict[Hashable, object]]
    """Gives the values with other contents in the holes."""


class Position(NamedTuple):
    """The offset of a view in elements, or its length."""

    size: Size
    limit: Size | None
    is_length: bool


def outline(trace: BodyTrace, values: Values, older: int) -> Outline:
    """The outline of a path's values. A storage whose serial number is above `older` is new, and so is a hole."""
    holes: dict[Hashable, object] = {}
    seen: dict[int, Hashable] = {}
    facts = trace.facts

    def plain(shape: Sequence[Size]) -> tuple[Size, ...]:
        return tuple(map(facts.plain, shape))

    def form(key: Hashable, value: Any) -> Hashable:
        if type(value) is Either or kind_of(value) is not None:
            holes[key] = value
            return "scalar"
        if _has_parts(trace, value):
            if type(value) is list and seen.setdefault(id(value), key) != key:
                return "as", seen[id(value)]
            return type(value), *(form((key, k), item) for k, item in enumerate(value))
        if type(array := trace.adopted(value)) is not LazyArray:
            if is_open(value) and value._lanes.whole._storage.serial > older:
                raise Refusal("a selection by a mask is still needed after a branch or a round")
            return id(value)
        if seen.setdefault(id(array), key) != key:
            return "as", seen[id(array)]
        place = place_of(array)
        offset, shape, strides, *rest = array._layout
        if place.serial > older and seen.setdefault(id(place), key) == key:
            holes[key, "storage"] = place
        if place.serial > older and moves(place.frame):
            return seen[id(place)], plain(place.frame.shape), plain((offset, *shape, *strides)), *rest
        is_new = place.serial > older
        home = (seen[id(place)], plain(place.frame.shape), plain(place.layout.strides)) if is_new else place.name
        holes[key, "offset"] = Position(facts.plain(place.position(offset)), None, False)
        for axis, size in enumerate(plain(shape)):
            if varies(size):
                holes[key, "length", axis] = Position(size, facts.limit(size), True)
        lengths = tuple([None if varies(size) else size for size in plain(shape)])
        return home, lengths, plain(strides), *rest, array._base is None, id(trace.originals.get(id(array)))

    def fill(new: Mapping[Hashable, Any]) -> dict[Hashable, object]:
        made: dict[int, object] = {}

        def filled(key: Hashable, value: object) -> object:
            if key in holes:
                return new[key]
            if type(array := trace.adopted(value)) is not LazyArray:
                return value
            if id(array) not in made:
                made[id(array)] = moved(key, array)
            return made[id(array)]

        def moved(key: Hashable, array: LazyArray) -> LazyArray:
            old = place_of(array)
            place, layout = new.get((seen.get(id(old)), "storage"), old), array._layout
            if (key, "offset") in holes:
                shape = [
                    facts.inside(new[key, "length", k].size) if (key, "length", k) in holes else n
                    for k, n in enumerate(layout.shape)
                ]
                offset = facts.inside(new[key, "offset"].size * old.frame.dtype.itemsize - old.start)
                layout = layout._replace(offset=offset, shape=tuple(shape))
            if place is old and plain((layout.offset, *layout.shape)) == plain((array._layout.offset, *array.shape)):
                return array
            base = None if array._base is None else LazyArray(trace, place, place.layout)
            return LazyArray(trace, place, layout, base)

        return {key: _rebuilt(trace, key, value, filled, made) for key, value in values.items()}

    return Outline(tuple([(key, form(key, value)) for key, value in values.items()]), holes, fill)


def _has_parts(trace: BodyTrace, value: object) -> bool:
    """Whether the value is a tuple or a list whose items are outlined. A list from outside is taken whole."""
    if type(value) is not list:
        return type(value) is tuple
    return any(type(leaf) is Either or getattr(leaf, "_trace", None) is trace for leaf in leaves(value))


def _rebuilt(
    trace: BodyTrace,
    key: Hashable,
    value: Any,
    change: Callable[[Hashable, object], object],
    made: dict[int, object],
) -> object:
    """Applies `change` to each leaf. `made` has the lists so far, so that one with two names stays one."""
    if not _has_parts(trace, value):
        return change(key, value)
    if id(value) in made:
        return made[id(value)]
    items = [_rebuilt(trace, (key, k), item, change, made) for k, item in enumerate(value)]
    if all(a is b for a, b in zip(items, value, strict=True)):
        return value
    return made.setdefault(id(value), items) if type(value) is list else tuple(items)


def is_same(first: object, second: object) -> bool:
    return first is second or (type(first) is type(second) is Position and first.size == second.size)


def cell_for(trace: BodyTrace, model: object, kinds: Sequence[Kind]) -> object:
    """Makes a *cell*: the variables that can take a hole's values, which are like `model` or of these kinds."""
    code = trace.code
    if type(model) is Position:
        name = code.facts.define(code.variable(INT64), Bounds(0, model.limit, is_length=model.is_length))
        return model._replace(size=name)
    if type(model) is Place:
        return trace.memory.add(Storage(model.layout, model.frame, Access.PRIVATE))

    def option(kind: Kind) -> object:
        if isinstance(kind, Constant):
            return kind.value
        if (dtype := np.dtype(kind)) not in names:
            names[dtype] = code.variable(dtype)
        scalar = trace.scalar_at(names[dtype], dtype)
        return scalar if issubclass(kind, np.generic) else trace.number(scalar)

    names: dict[DType, str] = {}  # `float` and `np.float64` share one, so that their code comes out the same
    options = [*map(option, kinds)]
    return options[0] if len(options) == 1 else Either(trace.scalar_at(code.variable(INT8), INT8), options)


def move(trace: BodyTrace, cells: Mapping[Hashable, object], holes: Mapping[Hashable, Any]) -> None:
    """Adds the statements that bring one path's values to their cells."""
    code, writes, targets = trace.code, dict[Node, Node](), dict[str, Node]()
    for key, cell in cells.items():
        if is_same(cell, value := holes[key]):
            continue
        if type(cell) is Position:
            if cell.limit is not None and not trace.facts.proves(cell.limit - value.size):
                raise Refusal("the length of a view grows from round to round")
            (name,) = ir.sizes.names(cell.size)
            writes[code.scalar(name)] = code.scalar(code.computed(ir.size_value(value.size)))
        elif type(cell) is Place:
            writes[cell.source] = value.source
        else:
            kinds, options = kinds_of(cell), cell.options if type(cell) is Either else [cell]
            positions = [kinds.index(kind) for kind in kinds_of(value)]
            for position, each in zip(positions, value.options if type(value) is Either else [value], strict=True):
                if type(kinds[position]) is not Constant:
                    target = trace.read(options[position])
                    writes[targets.setdefault(target.attr, target)] = _scalar_node(trace, each)
            if type(cell) is Either:
                tags = [ir.constant(position, INT8) for position in positions]
                writes[trace.read(cell.tag)] = selected(trace.read(value.tag), tags) if tags[1:] else tags[0]
    code.assign(writes)


def selected(tag: Node, options: Sequence[Node]) -> Node:
    """`options[tag]`"""
    node = options[0]
    for position, option in enumerate(options[1:], 1):
        node = ir.where(ir.equal(tag, position), option, node)
    return node


def _scalar_node(trace: BodyTrace, value: object) -> Node:
    if type(value) is int and abs(value) >= 2**63:
        raise Refusal("an integer has more than 64 bits")
    return trace.read(value)
