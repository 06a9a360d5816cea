"""Makes one statement of a loop whose rounds are independent. Its kernels then vectorise and thread over the rounds.

A branch becomes a select, and a store within one gets a mask. If the loop has checks, they are first made for all
rounds together, and should any fail, the loop runs as it was.
"""

from __future__ import annotations

from collections import Counter

from lanewise import ir
from lanewise.ir import Node, Size, sizes
from lanewise.ir.dtypes import BOOL
from lanewise.ir.guarded import are_same
from lanewise.ir.loops import (
    Assign,
    Block,
    Exit,
    If,
    Leave,
    Repeat,
    Statement,
    Statements,
    Variable,
    varies,
    walk,
    with_parts,
)
from lanewise.ir.node import ELEMENTWISE
from lanewise.ir.program import sizes_of
from lanewise.ir.writes import chain_of_stores
from lanewise.passes.loops.batching import Declined, batched, size_node
from lanewise.passes.loops.context import Context
from lanewise.passes.loops.independence import are_independent, region_of
from lanewise.passes.loops.tidy import assignment

FEWEST_ROUNDS = 12
"""The fewest rounds of a loop of scalars that repay a launch."""
MOST_IN_A_BRANCH = 32
"""The most elements of an array within a branch. A select does a branch's work in every round, however few take it."""
_ALWAYS, _NEVER = ir.constant(True, BOOL), ir.constant(False, BOOL)


def vectorise_rounds(statements: Statements, context: Context) -> Statements:
    context.count_uses(statements)
    scalar, limits, fits = context.scalar, context.limits, context.fits

    def replaced(repeat: Repeat) -> list[Statement]:
        if repeat.count is None:
            raise Declined
        count, before = sizes.maximum(repeat.count, 0), list[Statement]()
        if varies(count):
            if repeat.counter not in limits:
                raise Declined
            name, naming = scalar(ir.size_value(count), {})
            count, before, limits[name] = sizes.named(name), [naming], limits[repeat.counter] + 1
        private = context.private_to(repeat)
        lengths, rest = _with_lengths_apart(repeat, private & limits.keys())
        whole = _Round(private, context.variables)
        whole.repeat(rest, count)
        inputs = {node: name for name, node in whole.inputs.items()}
        work = assignment(inputs, {whole.inputs[name]: value for name, value in whole.values.items()})
        is_short = whole.is_scalar and not varies(count) and sizes.hint(count) < FEWEST_ROUNDS
        if not whole.values or is_short or not fits(work):
            raise Declined
        fast: list[Statement] = [work]
        if whole.fault is not _NEVER:
            flag, checking = scalar(whole.fault, inputs)
            if not fits(checking):
                raise Declined
            context.rare += walk([repeat])
            fast = [checking, If(flag, [repeat], [work])]
        fast[:0] = lengths
        if isinstance(count, int):
            return fast if count > 0 else []
        has_rounds, testing = scalar(ir.size_value(count) > 0, {})
        return [*before, testing, If(has_rounds, fast)]

    def visited(part: Statements) -> Statements:
        result: list[Statement] = []
        for statement in part:
            try:
                result += replaced(statement) if isinstance(statement, Repeat) else [with_parts(statement, visited)]
            except Declined:
                result.append(with_parts(statement, visited))
        return result

    return visited(statements)


def _with_lengths_apart(repeat: Repeat, names: set[str]) -> tuple[list[Statement], Repeat]:
    """Takes out the statements that give a name the same length in each round, as in `x[i + 1 :, j]` over `j`."""
    inside = list(walk([repeat]))
    writes = Counter(name for each in inside if type(each) is Assign for name in each.writes)
    moving = {*writes, *(each.counter for each in inside if type(each) is Repeat)}
    lengths, body, read = list[Statement](), list(repeat.body), set[str]()
    for position, each in enumerate(repeat.body):
        if type(each) is not Assign:
            break
        inputs, read = dict(zip(each.program.inputs, each.variables, strict=True)), read | each.names
        read |= {inputs[node] for node in ir.topological(each.writes.values()) if node.op == "input"}
        steady = {
            target: value
            for target, value in each.program.writes
            if inputs[target] in names - read and writes[inputs[target]] == 1
            if value.op == "size" and moving.isdisjoint(sizes.names(value.attr))
        }
        if steady:
            lengths.append(assignment(inputs, steady))
            body[position] = assignment(inputs, {x: value for x, value in each.program.writes if x not in steady})
    return lengths, Repeat(repeat.counter, repeat.count, body)


def _both(first: Node, second: Node) -> Node:
    return second if first is _ALWAYS else first if first is _NEVER or second is _ALWAYS else first & second


def _either(first: Node, second: Node) -> Node:
    return second if first is _NEVER else first if second is _NEVER else first | second


def _is_fixed(count: Size) -> bool:
    return not varies(count) and (not isinstance(count, int) or count > 0)


class _Round:
    """Statements as one graph over the values that the variables had before them."""

    def __init__(self, private: set[str], variables: dict[str, Variable], around: _Round | None = None) -> None:
        """The `private` variables are not used outside the loop."""
        self._private, self._variables = private, variables
        self.inputs: dict[str, Node] = {} if around is None else around.inputs
        self.values: dict[str, Node] = {} if around is None else dict(around.values)
        self.fault, self.is_scalar = _NEVER, True
        self._active, self._left = _ALWAYS, dict[int, Node]()
        self._written: set[str] = set()
        self._read_first: set[str] = set()
        self._counters: set[str] = set()
        self._gone: set[str] = set()
        """The variables that hold what the last round of an inner loop left, which no node computes."""

    def _value(self, name: str, like: Node | None = None) -> Node:
        if name in self._gone:
            raise Declined
        self._read_first |= {name} - self._written
        if name in self.values:
            value = self.values[name]
        else:
            dtype = self._variables[name].dtype
            value = self.inputs.setdefault(name, ir.placeholder(dtype, () if like is None else like.shape))
        if like is not None and not are_same(value.shape, like.shape):
            raise Declined
        return value

    def block(self, statements: Statements) -> None:
        """Adds statements to the graph. `_active` is the condition under which a round gets to each."""
        for statement in statements:
            match statement:
                case Assign():
                    self._assign(statement)
                case If(condition, [Exit()], []):
                    holds = self._value(condition)
                    if not any(node.op == "view" for node in ir.topological([holds])):
                        raise Declined  # it may be what keeps a view inside its array
                    self.fault = _either(self.fault, _both(self._active, holds))
                case If(condition, then, otherwise):
                    before, holds, ends = self._active, self._value(condition), []
                    for side, body in ((holds, then), (~holds, otherwise)):
                        self._active = start = _both(before, side)
                        self.block(body)
                        ends.append((start, self._active))
                    self._active = before if all(a is b for a, b in ends) else _either(ends[0][1], ends[1][1])
                case Block(label, body):
                    before, self._left[label] = self._active, _NEVER
                    self.block(body)
                    ended = _either(self._active, self._left.pop(label))
                    leaves = {each.label for each in walk(body) if type(each) is Leave}
                    self._active = before if leaves.isdisjoint(self._left) else ended
                case Leave(label) if label in self._left:
                    self._active, self._left[label] = _NEVER, _either(self._left[label], self._active)
                case Repeat(_, count) if count is not None and self._active is _ALWAYS and _is_fixed(count):
                    self.repeat(statement, sizes.maximum(count, 0))
                case _:
                    raise Declined

    def _assign(self, assign: Assign) -> None:
        program = assign.program
        needed = set(ir.topological(assign.writes.values()))
        new = {x: self._value(name, x) for x, name in zip(program.inputs, assign.variables, strict=True) if x in needed}
        if not assign.names.isdisjoint(self._counters):
            raise Declined
        named = {name: self._value(name) for name in sorted(assign.names) if name in self.values or name in self._gone}
        self._read_first |= assign.names - self._written
        for node in program.nodes[len(program.inputs) :]:
            new[node] = _with_names(node.rebuilt(new), named)
            self.is_scalar &= not node.shape or node.op == "update"
            is_work = node.op == "view" or node.op in ELEMENTWISE
            if self._active is not _ALWAYS and is_work and sizes.estimate(sizes.product(node.shape)) > MOST_IN_A_BRANCH:
                raise Declined
        targets = dict(zip(assign.variables, program.inputs, strict=True))
        for name, value in assign.writes.items():
            if name not in self._private:
                self.values[name] = self._stored(targets[name], value, new)
            elif name in self.values and self._active is not _ALWAYS:
                self.values[name] = ir.where(self._active, new[value], self._value(name, value))
            else:
                self.values[name] = new[value]
            self._written.add(name)

    def _stored(self, target: Node, value: Node, new: dict[Node, Node]) -> Node:
        """The updates that lead from an array to its new value, masked to the rounds that are active."""
        chain = chain_of_stores(target, value)
        if target.ndim != 1 or not chain or any(node.op != "update" for node in chain):
            raise Declined
        result = new[target]
        for node in chain:
            _, stored, *given = new[node].args
            active = [ir.broadcast_to(self._active, stored.shape)] * (self._active is not _ALWAYS)
            masks = [given[0] & active[0]] if given and active else [*given, *active]
            result = ir.update(result, stored, node.attr, *masks) if active else new[node]
        return result

    def repeat(self, repeat: Repeat, count: Size) -> None:
        """Adds all rounds of an inner loop at once."""
        inner = _Round(self._private, self._variables, self)
        inner.block(repeat.body)
        if inner._read_first & inner._written & self._private or inner._written & self._written & self._private:
            raise Declined
        self._read_first |= inner._read_first - self._written
        arrays, shared = sorted(inner._written - self._private), set[Node]()
        nodes = ir.topological([inner.fault, *(inner.values[name] for name in arrays)], self.values.values())
        for name in arrays:
            start = self.values[name] if name in self.values else self.inputs[name]
            stores = chain_of_stores(start, inner.values[name])
            versions = {start, *stores, *(x for x in nodes if x.op == "update" and chain_of_stores(start, x))}
            users = [x for x in nodes if not versions.isdisjoint(x.args)]
            if any(x.op not in ("view", "update") or not versions.isdisjoint(x.args[1:]) for x in users):
                raise Declined
            if not are_independent([*map(region_of, users)], repeat.counter, count, {}):
                raise Declined
            shared |= versions - {start}
        new = batched([inner.fault, *(inner.values[name] for name in arrays)], repeat.counter, count, shared)
        self.values |= {name: new[inner.values[name]] for name in arrays}
        self._written |= inner._written
        self._counters |= {repeat.counter, *inner._counters}
        self._gone |= inner._written & self._private
        fault = new[inner.fault]
        self.fault = _either(self.fault, ir.reduce("or", fault, [0]) if fault.shape else fault)
        self.is_scalar = inner.is_scalar and Repeat not in map(type, walk(repeat.body))


def _with_names(node: Node, values: dict[str, Node]) -> Node:
    """The node with `values` for the names that this round has set. A view that they move becomes a gather."""
    if not values or values.keys().isdisjoint(name for size in sizes_of(node) for name in sizes.names(size)):
        return node
    if node.op == "size":
        return size_node(node.attr, values)
    if node.op != "view" or node.shape:
        raise Declined
    return ir.gather(node.args[0], [size_node(offset, values) for offset, _ in node.attr])
