"""The ways out of a body, each with the values that it leaves."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.array.lazy import LazyScalar
from lanewise.array.operands import leaves
from lanewise.array.selection import Selection, is_open
from lanewise.array.stand_in import Private, Symbol
from lanewise.body.code import Refusal
from lanewise.body.memory import Place, place_of
from lanewise.body.outlines import Either
from lanewise.body.running import Run
from lanewise.body.trace import BodyTrace
from lanewise.ir import Size, sizes
from lanewise.ir.guarded import expression_of
from lanewise.ir.loops import Exit, Statements, is_variable, walk


class Exits:
    """Numbers the exits of one body, and after the run gives the values of the one that was taken."""

    def __init__(self, trace: BodyTrace) -> None:
        self._trace = trace
        self._values: list[object] = []
        self._places: list[dict[Place, None]] = []
        """For each exit: the body's own arrays that are needed afterwards."""

    def add(self, values: object) -> Exit:
        """The statement that ends the loop with these values. They may be nested, and must have no work pending."""
        scalars, places = dict[str, None](), dict[Place, None]()
        pending = list(leaves(values))
        while pending:
            value = pending.pop()
            if type(value) is Either:
                pending += [value.tag, *value.options]
            elif isinstance(value, Private) and any(map(self._trace.is_varying, leaves(value.recipe()))):
                raise Refusal("a method or an iterator of an array is kept in a variable")
            elif getattr(value, "_trace", None) is not self._trace:
                continue
            elif type(value) is Symbol:
                pending += [value._register] if value._size is None else []
                scalars |= dict.fromkeys(() if value._size is None else _variables([value._size]))
            elif type(value) is Selection and value._parent is None and value._lanes is not None:
                pending += value._lanes[:2]
            elif is_open(value):
                raise Refusal("a part of a selection is kept in a variable")
            elif type(value) is LazyScalar:
                scalars[place_of(value).name] = None
            else:
                place, (offset, shape, strides, *_) = value._storage, value._layout
                scalars |= dict.fromkeys(_variables([offset, *shape, *strides]))
                places |= {place: None} if place.outer is None and place.frame.shape else {}
                scalars |= {} if place.frame.shape else {place.name: None}
        self._values.append(values)
        self._places.append(places)
        return Exit(len(self._values) - 1, tuple(scalars))

    def run(self, statements: Statements, fault_of: Callable[[object], str | None]) -> object:
        """Runs the loop, and gives the values of the exit that it took.

        `fault_of` gives a message for each exit that a graph cannot take, and raises there instead.
        """
        exits = {each.code: each for each in walk(statements) if type(each) is Exit}
        places = {place: None for code in exits for place in self._places[code]}
        faults = {code: message for code in exits if (message := fault_of(self._values[code]))}
        run = Run(self._trace, statements, list(places), frozenset(faults))
        code = run.exit_taken([code for code in exits if code not in faults], faults)
        return run.values(exits[code], self._values[code])


def _variables(numbers: list[Size]) -> list[str]:
    return sorted({name for size in numbers for name in sizes.names(expression_of(size)) if is_variable(name)})
