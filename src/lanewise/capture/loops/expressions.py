"""Evaluates the expressions of a loop's body. Where a test depends on the round, both sides are recorded."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from types import FunctionType

import numpy as np

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Unsupported
from lanewise.body.code import Path, Refusal
from lanewise.body.joins import TOO_MANY_VERSIONS, Join, dispatched
from lanewise.body.outlines import Either
from lanewise.capture import attributes, scopes
from lanewise.capture.loops.world import BodyWorld
from lanewise.capture.rewrite import OPERATORS
from lanewise.capture.values import Bound, Closure
from lanewise.capture.variables import Variables
from lanewise.capture.world import Outside
from lanewise.ir import Node
from lanewise.tape import ABSENT

RESULT = ".result"


class Ended(BaseException):
    """No path goes on from here."""


@dataclass(eq=False)
class Running:
    """A loop whose body is being recorded."""

    node: ast.For | ast.While
    series: object
    breaks: Join
    number: object = None
    """Of the round."""
    end_round: Callable[[], None] = lambda: None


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
    is_resumable: bool = True
    """Whether Python could take over in the middle of it."""
    has_called: bool = False
    """Whether that call has led to a function of the user's before, as one of a class leads to several."""
    returns: Join | None = None
    loops: list[Running] = field(default_factory=list)


class Expressions(BodyWorld):
    activation: Activation
    choices = 0
    """How many tests within this expression the path has passed."""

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

    def defined(self, value: object) -> object:
        """Python raises the error of a variable that turns out to have no value."""
        if type(value) is not Either or not any(each is ABSENT for each in value.options):
            return value
        position = next(k for k, each in enumerate(value.options) if each is ABSENT)
        self.trace.forbid(ir.equal(self.trace.read(value.tag), position))
        rest = [each for each in value.options if each is not ABSENT]
        return rest[0] if len(rest) == 1 else Either(value.tag, [rest[0] if x is ABSENT else x for x in value.options])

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
                for part, item in zip(parts, items := list(self.iterate(value)), strict=len(items) != len(parts)):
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

        def fill(clauses: list[ast.comprehension], items: object) -> None:
            for item in self.iterate(items):
                self.bind(clauses[0].target, item)
                if any(type(self.test(each)) is not bool for each in clauses[0].ifs):
                    raise Refusal("the length of a list depends on data")
                if all(self.test(each) for each in clauses[0].ifs):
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
        left, right, op = (
            given[0] if given else self.value(node.left),
            self.value(node.comparators[position]),
            node.ops[position],
        )
        if isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn):
            result = (
                self.operate("is_", left, right)
                if isinstance(op, ast.Is | ast.IsNot)
                else self.operate("contains", right, left)
            )
            result = self.operate("xor", result, True) if isinstance(op, ast.IsNot | ast.NotIn) else result
        else:
            result = self.operate(OPERATORS[type(op)], left, right)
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
        activation.call, activation.has_called = node, False
        try:
            return self.call(function, *args, **kwargs)
        finally:
            activation.call = before

    # Tests

    def test(self, node: ast.expr) -> Node | bool:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return not holds if type(holds := self.test(node.operand)) is bool else ~holds
        if not isinstance(node, ast.BoolOp):
            return self.holds(self.value(node))
        others = node.values[1] if len(node.values) == 2 else ast.BoolOp(node.op, node.values[1:])
        sides = [lambda: self.as_bool(self.test(others)), lambda: isinstance(node.op, ast.Or)]
        return self.holds(self.choose(self.test(node.values[0]), *sides[:: 1 if isinstance(node.op, ast.And) else -1]))

    def holds(self, value: object) -> Node | bool:
        return self.truth(self.operate("truth", value) if type(value) is Either else value)

    def sides(self, condition: Node) -> tuple[Join, list[Path]]:
        """The block of a branch, and its paths for true and for false."""
        flag = self.trace.new(condition, scalar=True)
        join = Join(self.trace)
        return join, dispatched(self.trace, join.inside, self.trace.read(flag), 2)[::-1]

    def choose(self, condition: Node | bool, then: Callable[[], object], otherwise: Callable[[], object]) -> object:
        if type(condition) is bool:
            return then() if condition else otherwise()
        return self._merged(*self.sides(condition), [then, otherwise], [False, False])

    def for_each_kind(self, function: Callable[..., object], *operands: object) -> object:
        either = next((each for each in leaves(operands) if type(each) is Either), None)
        if either is None or _takes_any(function, operands):
            return function(*operands)

        def with_option(option: object) -> object:
            return self.for_each_kind(function, *mapped(lambda each: option if each is either else each, operands))

        if (common := self._as_one(either, operands)) is not None:
            return with_option(common)
        join = Join(self.trace)
        paths = dispatched(self.trace, join.inside, self.trace.read(either.tag), len(either.options))
        sides = [functools.partial(with_option, option) for option in either.options]
        return self._merged(join, paths, sides, [option is None for option in either.options])

    def _as_one(self, either: Either, operands: Sequence[object]) -> object:
        """Where arithmetic with NumPy's floats brings each option to the same type, it needs no branch."""
        others = [each for each in operands[1:] if each is not either]
        if (
            len(operands) != 3
            or operands[0] not in _ARITHMETIC
            or len(others) != 1
            or not isinstance(others[0], LazyArray)
        ):
            return None
        kinds: list[type] = [each.__class__ for each in either.options]
        if not all(kind in (int, float, complex, bool) or issubclass(kind, np.number) for kind in kinds):
            return None
        dtype, *rest = {np.result_type(kind(0), others[0].dtype) for kind in kinds}
        if rest or dtype.kind not in "fc" or (complex in kinds and others[0].dtype.kind != "c"):
            return None
        tag, nodes = self.trace.read(either.tag), [ir.cast(self.trace.read(each), dtype) for each in either.options]
        pick = lambda rest, k: ir.where(ir.equal(tag, k), nodes[k], rest)  # noqa: E731
        return self.trace.new(functools.reduce(pick, range(1, len(nodes)), nodes[0]), scalar=True)

    def _merged(
        self, join: Join, paths: Sequence[Path], sides: Sequence[Callable[[], object]], are_rare: Sequence[bool]
    ) -> object:
        """Work on None is rare, as a test that came before has usually ruled it out."""
        before = self.values
        self.choices += 1
        try:
            for path, side, is_rare in zip(paths, sides, are_rare, strict=True):
                self.trace.code.path, self.values = path, dict(before)
                self.unless_it_raises(lambda side=side: self._arrive_with(join, side()), is_rare)  # type: ignore[misc]
        finally:
            self.choices -= 1
        return self.go_on(join, before)

    def _arrive_with(self, join: Join, result: object) -> None:
        join.arrive(self.slot_values() | {RESULT: result})

    def go_on(self, join: Join, before: dict[Hashable, object]) -> object:
        """For a join in the middle of an expression. Gives its result."""
        if len(versions := join.close()) != 1:
            raise Refusal(TOO_MANY_VERSIONS) if versions else Ended
        ((self.trace.code.path, values),) = versions
        result = values.pop(RESULT)
        self.values = before | values
        return result

    def unless_it_raises(self, side: Callable[[], object], is_rare: bool) -> None:
        """A side of a branch that raises is left to Python. So is a rare one that cannot be recorded."""
        path = self.trace.code.path
        anchor, count = path.anchor, len(path.statements)
        try:
            side()
        except Ended:
            pass
        except (Exception, Refusal) as error:
            if isinstance(error, Refusal | Unsupported) and not is_rare:
                raise
            del path.statements[count:]
            self.trace.code.path, path.anchor, self.trace.code.has_open_exit = path, anchor, True
            self.leave()

    def leave(self) -> None:
        self.trace.memory.forget()
        self.trace.code.path.statements.append(self.trace.code.leave())


_ARITHMETIC = ("add", "sub", "mul", "truediv", "iadd", "isub", "imul", "itruediv", "lt", "le", "gt", "ge")


def _takes_any(function: Callable[..., object], operands: Sequence[object]) -> bool:
    """The user's own functions may do anything with such a value, or nothing."""
    callee = operands[0] if getattr(function, "__name__", "") == "_call" else None
    callee = callee.function if type(callee) is Bound else callee
    return type(callee) is Closure or (isinstance(callee, Outside) and callee._kind is FunctionType)
