"""Records the expressions of a loop's body."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from lanewise.array.lazy import LazyArray
from lanewise.body.code import Refusal
from lanewise.body.joins import Join
from lanewise.body.outlines import Either
from lanewise.capture import attributes, scopes
from lanewise.capture.loops.branches import Branches
from lanewise.capture.rewrite import OPERATORS
from lanewise.capture.variables import Variables
from lanewise.ir import Node
from lanewise.tape import ABSENT


@dataclass(eq=False)
class Running:
    """A loop whose body is being recorded."""

    node: ast.For | ast.While
    series: object
    breaks: Join
    number: object = None
    """The number of the round."""
    end_round: Callable[[], None] = lambda: None
    """Sends the current path to the next round."""


@dataclass(eq=False)
class Activation:
    """A function that is running: the loop's own, or one that its body calls."""

    scope: Variables
    own: frozenset[str]
    """The variables that nothing else can reach."""
    statement: ast.stmt
    caller: Activation | None = None
    saved: dict[Hashable, object] = field(default_factory=dict)
    """The values of its variables, while it waits for a call."""
    call: ast.Call | None = None
    """The call expression that is being recorded, if an inlined function's result would be its value."""
    is_resumable: bool = True
    """Whether Python could take over in the middle of it."""
    returns: Join | None = None
    loops: list[Running] = field(default_factory=list)


class Expressions(Branches):
    """Each `_Name` method records that kind of expression, and gives its value."""

    activation: Activation

    def value(self, node: ast.expr | None) -> object:
        if node is None:
            return None
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            raise Refusal(f"Lanewise cannot compile `{ast.unparse(node)}` in a loop")
        return method(node)

    # Names

    def _Constant(self, node: ast.Constant) -> object:
        return node.value

    def _Name(self, node: ast.Name) -> object:
        name, activation = node.id, self.activation
        if name in self.values:
            value = self.values[name]
        elif activation.caller is not None and name in activation.own:
            value = ABSENT
        else:
            value = self.variable(activation.scope, name)
        if value is ABSENT:
            raise NameError(f"`{name}` has no value")
        return self.taken_in(self.defined(value))

    def bind(self, target: ast.expr, value: object) -> None:
        match target:
            case ast.Name(name) if name in self.activation.own:
                self.values[name] = self.kept(value)
            case ast.Name(name):
                self.store(setattr, self.activation.scope, name, value)
            case ast.Attribute():
                self.set_attribute(self.value(target.value), target.attr, value)
            case ast.Subscript():
                self.operate("setitem", self.value(target.value), self.value(target.slice), value)
            case ast.Tuple(parts) | ast.List(parts) if not any(isinstance(each, ast.Starred) for each in parts):
                for part, item in zip(parts, list(self.iterate(value)), strict=True):
                    self.bind(part, item)
            case _:
                raise Refusal("it unpacks with a star")

    def set_attribute(self, holder: object, name: str, value: object) -> None:
        if type(holder) is LazyArray and name in ("real", "imag") and holder.dtype.kind == "c":
            self.operate("setitem", self.attribute(holder, name), ..., value)
        elif isinstance(holder, LazyArray | Either):
            raise Refusal(f"it sets the `{name}` of an array")
        else:
            attributes.put(self, holder, name, value)

    def _NamedExpr(self, node: ast.NamedExpr) -> object:
        if self.choices:
            raise Refusal("it binds a name on one side of a test")
        self.bind(node.target, value := self.value(node.value))
        return value

    def _Attribute(self, node: ast.Attribute) -> object:
        return self.attribute(self.value(node.value), node.attr)

    def _Subscript(self, node: ast.Subscript) -> object:
        return self.operate("getitem", self.value(node.value), self.value(node.slice))

    def _Slice(self, node: ast.Slice) -> slice:
        return slice(self.value(node.lower), self.value(node.upper), self.value(node.step))

    def _Tuple(self, node: ast.Tuple) -> tuple[object, ...]:
        return tuple(self._spread(node.elts))

    def _List(self, node: ast.List) -> list[object]:
        return self._spread(node.elts)

    def _spread(self, nodes: Sequence[ast.expr]) -> list[object]:
        return [
            x
            for node in nodes
            for x in (self.iterate(self.value(node.value)) if isinstance(node, ast.Starred) else [self.value(node)])
        ]

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> list[object]:
        names, activation = scopes.bound_names([each.target for each in node.generators]), self.activation
        own, hidden = activation.own, {name: self.values[name] for name in names if name in self.values}
        results: list[object] = []

        def passes(test: ast.expr) -> bool:
            if type(holds := self.test(test)) is not bool:
                raise Refusal("the length of a list depends on data")
            return holds

        def fill(clauses: list[ast.comprehension], items: object) -> None:
            for item in self.iterate(items):
                self.bind(clauses[0].target, item)
                if not all(map(passes, clauses[0].ifs)):
                    continue
                if clauses[1:]:
                    fill(clauses[1:], self.value(clauses[1].iter))
                else:
                    results.extend(self._spread([node.elt]))

        first, activation.own = self.value(node.generators[0].iter), own | names
        try:
            fill(node.generators, first)
        finally:
            activation.own, self.values = own, {k: x for k, x in self.values.items() if k not in names} | hidden
        return results

    # Operators and calls

    def _BinOp(self, node: ast.BinOp) -> object:
        return self.operate(OPERATORS[type(node.op)], self.value(node.left), self.value(node.right))

    def _UnaryOp(self, node: ast.UnaryOp) -> object:
        if isinstance(node.op, ast.Not):
            return self.as_bool(self.test(node))
        return self.operate(OPERATORS[type(node.op)], self.value(node.operand))

    def _Compare(self, node: ast.Compare, position: int = 0, *given: object) -> object:
        """From the comparison at `position` of a chain on. Its left operand is `given` unless it is the first."""
        left = given[0] if given else self.value(node.left)
        right, op = self.value(node.comparators[position]), node.ops[position]
        if isinstance(op, ast.Is | ast.IsNot):
            result = self.operate("is_", left, right)
        elif isinstance(op, ast.In | ast.NotIn):
            result = self.operate("contains", right, left)
        else:
            result = self.operate(OPERATORS[type(op)], left, right)
        if isinstance(op, ast.IsNot | ast.NotIn):
            result = self.operate("xor", result, True)
        if position + 1 == len(node.ops):
            return result
        return self.choose(self.holds(result), lambda: self._Compare(node, position + 1, right), lambda: result)

    def _BoolOp(self, node: ast.BoolOp, position: int = 0) -> object:
        first = self.value(node.values[position])
        if position + 1 == len(node.values):
            return first
        sides = [lambda: self._BoolOp(node, position + 1), lambda: first]
        return self.choose(self.holds(first), *sides[:: 1 if isinstance(node.op, ast.And) else -1])

    def _IfExp(self, node: ast.IfExp) -> object:
        return self.choose(self.test(node.test), lambda: self.value(node.body), lambda: self.value(node.orelse))

    def _Call(self, node: ast.Call) -> object:
        match node:
            case ast.Call(ast.Attribute(ast.Name() as name, method), [], []) if (
                type(owner := self.value(name)) is Either
            ):
                return self.for_each_kind(lambda option: self.call(self.attribute(option, method)), owner)
        function, is_lone = self.value(node.func), len(node.args) == 1 and isinstance(node.args[0], ast.GeneratorExp)
        if is_lone and not any(function is each for each in (sum, min, max, tuple, list)):
            raise Refusal("it uses a generator")
        args = [self._ListComp(node.args[0])] if is_lone else self._spread(node.args)  # type: ignore[arg-type]
        if any(each.arg is None for each in node.keywords):
            raise Refusal("it has a call with `**`")
        kwargs = {each.arg or "": self.value(each.value) for each in node.keywords}
        activation, before = self.activation, self.activation.call
        activation.call = node
        try:
            return self.call(function, *args, **kwargs)
        finally:
            activation.call = before

    # Tests

    def test(self, node: ast.expr) -> Node | bool:
        """The truth of an expression. `and`, `or` and `not` give conditions, and not their operands."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return not holds if type(holds := self.test(node.operand)) is bool else ~holds
        if not isinstance(node, ast.BoolOp):
            return self.holds(self.value(node))
        others = node.values[1] if len(node.values) == 2 else ast.BoolOp(node.op, node.values[1:])
        sides = [lambda: self.as_bool(self.test(others)), lambda: isinstance(node.op, ast.Or)]
        return self.holds(self.choose(self.test(node.values[0]), *sides[:: 1 if isinstance(node.op, ast.And) else -1]))

    def holds(self, value: object) -> Node | bool:
        """The truth of a value."""
        return self.truth(self.operate("truth", value) if type(value) is Either else value)
