"""Cleans up a loop's body. The front end stores every value at each branch, and ends a statement there.

Writes that nothing reads go, and so do jumps to the next statement. Neighbouring statements become one, which fuses.
"""

from collections.abc import Mapping

from lanewise.ir import Node, Program, topological
from lanewise.ir.guarded import are_same
from lanewise.ir.loops import (
    Assign,
    Block,
    Body,
    If,
    Leave,
    Repeat,
    Statement,
    Statements,
    parts_of,
    used_by,
    walk,
    with_parts,
)


def tidy(body: Body) -> Statements:
    kept = {body.operands[position] for position in body.written}
    statements = _Liveness(kept).pruned(_flattened(body.statements), set())[0]
    return _Liveness(kept).pruned(_merged(_flattened(statements)), set())[0]


def read_first(statements: Statements) -> set[str]:
    """The variables whose earlier values may matter to the statements, which must not leave a block around them."""
    written = {name for each in walk(statements) if isinstance(each, Assign) for name in each.writes}
    return _Liveness(written).pruned(statements, set())[1]


def assignment(inputs: Mapping[Node, str], writes: Mapping[Node, Node]) -> Assign:
    """The statement that does these writes. Of `inputs`, which names the variables, it keeps those that it needs."""
    needed = [node for node in topological([*writes, *writes.values()]) if node.op == "input"]
    return Assign(Program(tuple(needed), (), tuple(writes.items())), tuple([inputs[node] for node in needed]))


def _flattened(statements: Statements, ending: frozenset[int] = frozenset()) -> Statements:
    """Drops jumps to the next statement, blocks that nothing leaves, and empty branches.

    `ending` has the labels of the blocks that end where these statements do.
    """
    result: list[Statement] = []
    for position, each in enumerate(statements):
        around = ending if position == len(statements) - 1 and not isinstance(each, Repeat) else frozenset()
        if isinstance(each, Leave) and each.label in around:
            break
        around |= {each.label} if isinstance(each, Block) else set()
        each = with_parts(each, lambda part, around=around: _flattened(part, around))  # type: ignore[misc]
        if isinstance(each, Block) and Leave(each.label) not in (x for x in walk(each.body) if type(x) is Leave):
            result += each.body
        elif not isinstance(each, If) or any(parts_of(each)):
            result.append(each)
    return result


class _Liveness:
    """Drops the writes that nothing reads, but for those to the `kept` variables."""

    def __init__(self, kept: set[str]) -> None:
        self._kept = kept
        self._after: dict[int, set[str]] = {}
        self._at_heads: dict[str, set[str]] = {}

    def pruned(self, statements: Statements, live: set[str]) -> tuple[Statements, set[str]]:
        """The statements without dead writes, and the variables that are live before them, given those live after."""
        result = []
        for each in reversed(statements):
            new, live = self._statement(each, live)
            result += [] if new is None else [new]
        return result[::-1], live

    def _statement(self, statement: Statement, live: set[str]) -> tuple[Statement | None, set[str]]:
        match statement:
            case Assign(program, variables):
                inputs = dict(zip(program.inputs, variables, strict=True))
                writes = {x: value for x, value in program.writes if inputs[x] in live or inputs[x] in self._kept}
                if not (writes := {x: value for x, value in writes.items() if value is not x}):
                    return None, live
                new = statement if len(writes) == len(program.writes) else assignment(inputs, writes)
                read = {inputs[node] for node in topological(writes.values()) if node.op == "input"}
                return new, live.difference(new.writes) | read | new.names
            case If(condition, then, otherwise):
                (then, first), (otherwise, second) = self.pruned(then, live), self.pruned(otherwise, live)
                if not then and not otherwise:
                    return None, live
                return If(condition, then, otherwise), first | second | {condition}
            case Block(label, body):
                self._after[label] = live
                body, live = self.pruned(body, live)
                return Block(label, body), live
            case Repeat(counter, count, body):
                head = self._at_heads.setdefault(counter, set())
                head |= set() if count is None else live
                while not (found := self.pruned(body, set(head)))[1] - {counter} <= head:
                    head |= found[1] - {counter}
                return Repeat(counter, count, found[0]), head | used_by(statement)
            case Leave(label):
                return statement, self._after[label]
        return statement, used_by(statement)


def _merged(statements: Statements) -> Statements:
    result: list[Statement] = []
    for each in statements:
        if type(each) is Assign and result and type(last := result[-1]) is Assign and (both := _joined(last, each)):
            result[-1] = both
        else:
            result.append(with_parts(each, _merged))
    return result


def _joined(first: Assign, second: Assign) -> Assign | None:
    """One statement for two in a row, or None if a size of one depends on what the other writes."""
    if not (second.names.isdisjoint(first.writes) and first.names.isdisjoint(second.writes)):
        return None
    targets = dict(zip(first.variables, first.program.inputs, strict=True))
    new: dict[Node, Node] = {}
    for name, node in zip(second.variables, second.program.inputs, strict=True):
        if not are_same(targets.setdefault(name, node).shape, node.shape):
            return None
        new[node] = first.writes.get(name, targets[name])
    for node in second.program.nodes[len(new) :]:
        new[node] = node.rebuilt(new)
    writes = first.writes | {name: new[value] for name, value in second.writes.items()}
    return assignment({node: name for name, node in targets.items()}, {targets[name]: x for name, x in writes.items()})
