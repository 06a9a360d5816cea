"""Where the rounds of a loop meet: the path from before it, and those that come back."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.stand_in import Symbol
from lanewise.body.code import Refusal
from lanewise.body.joins import MOST_VERSIONS, TOO_MANY_VERSIONS
from lanewise.body.memory import Place, place_of
from lanewise.body.outlines import (
    Constant,
    Either,
    Kind,
    Position,
    Values,
    cell_for,
    is_same,
    kind_of,
    kinds_of,
    move,
    outline,
)
from lanewise.body.trace import BodyTrace
from lanewise.ir import Size
from lanewise.ir.dtypes import INT8


class Head:
    """The start of a round, which is traced before the paths that come back to it are known.

    A value is taken to stay the same until a round brings another. The head `is_too_narrow` then, and the body is
    traced again with a variable for that value.
    """

    def __init__(self, trace: BodyTrace, widths: dict[Hashable, list[Kind]]) -> None:
        """`widths` has the holes that are known to change, each with the kinds that it may have."""
        self._trace, self._older, self._widths = trace, trace.memory.storage_count, widths
        self._versions: dict[Hashable, tuple[int, dict[Hashable, object]]] = {}
        self._first_variable = len(trace.code.variables)
        self.selector = trace.code.scalar(trace.code.variable(INT8))
        self.values: list[dict[Hashable, object]] = []
        """The values at the start of each version."""
        self.reached: set[int] = set()
        """The versions that a round leads to."""
        self.is_too_narrow = self._has_begun = False

    def arrive(self, values: Values) -> None:
        """Moves the current path's values into the variables of their version, which may be a new one."""
        trace = self._trace
        trace.memory.flush()
        form, holes, fill = outline(trace, values, self._older)
        if any(type(each) is Place and self._is_inner(each.frame.size) for each in holes.values()):
            raise Refusal("an array whose length changes is kept for the next round")
        if form not in self._versions:
            if len(self._versions) == MOST_VERSIONS:
                raise Refusal(TOO_MANY_VERSIONS)
            cells = {key: self._cell(key, value) for key, value in holes.items()}
            self._versions[form] = len(self.values), cells
            self.values.append(fill(cells))
        elif not self._takes(self._versions[form][1], holes):
            self.is_too_narrow = True
            return
        number, cells = self._versions[form]
        self.reached |= {number} if self._has_begun else set()
        self._has_begun = True
        move(trace, cells, holes)
        trace.code.assign({self.selector: ir.constant(number, INT8)})

    def _is_inner(self, size: Size) -> bool:
        """Whether the size depends on a variable that was made within this loop."""
        names = ir.sizes.names(self._trace.facts.plain(size))
        return any(name.startswith(".") and int(name[1:]) >= self._first_variable for name in names)

    def _cell(self, key: Hashable, value: object) -> object:
        """What holds this hole at the start of a round: new variables, or the value itself if it does not change."""
        if type(value) is Place:
            return cell_for(self._trace, value, ())
        if type(value) is Position:
            return cell_for(self._trace, value, ()) if key in self._widths or self._is_inner(value.size) else value
        if self._has_begun and (type(value) is Either or self._trace.is_varying(value)):
            self._widths.setdefault(key, [])
        if key not in self._widths:
            return value
        return cell_for(self._trace, value, [*dict.fromkeys([*kinds_of(value), *self._widths[key]])])

    def _takes(self, cells: Mapping[Hashable, object], holes: Mapping[Hashable, object]) -> bool:
        """Whether the cells can hold these values. For those that cannot, it notes what they must hold."""
        fits = True
        for key, cell in cells.items():
            if is_same(cell, value := holes[key]) or type(cell) is Place:
                continue
            kinds = [] if type(cell) is Position else kinds_of(value)
            is_variable = self._is_inner(cell.size) if type(cell) is Position else key in self._widths
            if not is_variable or (kinds and not {*kinds} <= {*kinds_of(cell)}) or (kinds and not self._is_cell(cell)):
                self._widths[key], fits = [*dict.fromkeys([*self._widths.get(key, ()), *kinds])], False
        return fits

    def _is_cell(self, scalar: object) -> bool:
        """Whether the scalar is a variable that this head has made."""
        if type(kind_of(scalar)) is Constant:
            return True
        held: object = scalar.tag if type(scalar) is Either else scalar
        held = held._register if type(held) is Symbol and held._trace is self._trace else held
        if not isinstance(held, LazyArray) or held._trace is not self._trace:
            return False
        return int(place_of(held).name[1:]) >= self._first_variable
