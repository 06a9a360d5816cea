"""Where paths meet. Each brings its own values, and one set of variables must stand for them all.

A scalar may have another type on each path, and is then an `Either`. An array that was made on the way is moved into a
common variable. An older one keeps its place, since other names may reach it. So paths on which a name means different
old arrays do not merge: they go on as *versions*, and the code that follows is traced for each.
"""

from __future__ import annotations

from collections.abc import Hashable

from lanewise import ir
from lanewise.body.code import Path, Refusal
from lanewise.body.memory import Place
from lanewise.body.outlines import Outline, Position, Values, cell_for, is_same, kinds_of, move, outline
from lanewise.body.trace import BodyTrace
from lanewise.ir import Node
from lanewise.ir.dtypes import INT8
from lanewise.ir.loops import Block, If, Leave, Statement

MOST_VERSIONS = 6
TOO_MANY_VERSIONS = "a variable holds arrays of too many different shapes, or too many different arrays"


def dispatched(trace: BodyTrace, path: Path, selector: Node | None, count: int) -> list[Path]:
    """Parts a path into one for each value of the selector, from 0 on."""
    paths = []
    for number in range(count - 1):
        assert selector is not None
        trace.code.path, sides = path, (list[Statement](), list[Statement]())
        path.statements.append(If(trace.code.computed(ir.equal(selector, number)), *sides))
        paths.append(path.fork(sides[0]))
        path = path.fork(sides[1])
    return [*paths, path]


class Join:
    """The end of a block. Paths are traced within it, and arrive with their values."""

    def __init__(self, trace: BodyTrace) -> None:
        trace.memory.flush()
        self._trace, self._before, self._older = trace, trace.code.path, trace.memory.storage_count
        self._label, self._arrivals = next(trace.code.labels), list[tuple[Path, Outline]]()
        self.inside = self._before.fork([])
        self._block = Block(self._label, self.inside.statements)
        trace.code.path = self.inside

    def arrive(self, values: Values) -> None:
        """Ends the current path here, with these values."""
        self._trace.memory.flush()
        self._arrivals.append((self._trace.code.path, outline(self._trace, values, self._older)))

    def mark(self) -> int:
        """A point to which `undo` can take the arrivals back."""
        return len(self._arrivals)

    def undo(self, mark: int) -> None:
        del self._arrivals[mark:]

    def close(self) -> list[tuple[Path, dict[Hashable, object]]]:
        """Merges the paths that have arrived. Gives for each version the path that goes on, and its values."""
        trace, code, before = self._trace, self._trace.code, self._before
        before.statements.append(self._block)
        versions: dict[Hashable, list[tuple[Path, Outline]]] = {}
        for arrival in self._arrivals:
            versions.setdefault(arrival[1].form, []).append(arrival)
        if len(versions) > MOST_VERSIONS:
            raise Refusal(TOO_MANY_VERSIONS)
        selector = code.scalar(code.variable(INT8)) if len(versions) > 1 else None
        results = []
        for number, arrivals in enumerate(versions.values()):
            first = arrivals[0][1]
            cells = {key: self._cell([each.holes[key] for _, each in arrivals]) for key in first.holes}
            code.path = arrivals[0][0]
            results.append(first.fill(cells))
            for path, each in arrivals:
                code.path = path
                move(trace, cells, each.holes)
                code.assign({} if selector is None else {selector: ir.constant(number, INT8)})
                path.statements.append(Leave(self._label))
        paths = dispatched(trace, before, selector, len(versions)) if versions else []
        for path, arrivals in zip(paths, versions.values(), strict=True):
            (one, _), *others = arrivals
            path.anchor, path.latest = (
                mine if all(getattr(other, name) is mine for other, _ in others) else None
                for name, mine in (("anchor", one.anchor), ("latest", one.latest))
            )
            if not others:
                path.known, path.equal = one.known, one.equal
        code.path = Path([])
        return list(zip(paths, results, strict=True))

    def _cell(self, values: list[object]) -> object:
        if all(is_same(values[0], each) for each in values):
            return values[0]
        is_scalar = type(values[0]) not in (Position, Place)
        return cell_for(self._trace, values[0], [*dict.fromkeys(k for x in values if is_scalar for k in kinds_of(x))])
