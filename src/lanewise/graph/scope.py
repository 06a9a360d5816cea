"""One lowering of a graph to nodes: what is known of each value, and what has been assumed on the way."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise import ir, ops
from lanewise.graph.folding import fold
from lanewise.graph.regions import derived
from lanewise.graph.regions.conditions import Condition, memory_conditions, typical
from lanewise.graph.regions.path import Path
from lanewise.graph.through_floats import sizes_in
from lanewise.ir import Array, Node, Precision, Size, sizes
from lanewise.ir.dtypes import INT32
from lanewise.ops.requirements import Fault

MOST_AXES = 64
"""NumPy's limit."""
MOST_ELEMENTS = 1 << 56
"""The largest tensor. It keeps every offset in bytes within an int64."""


class NeedsSizes(Exception):
    """The lowering cannot be stated over named sizes. It goes through once they are numbers."""


class NeedsValue(Exception):
    """The lowering depends on the value of `node`, which depends on inputs."""

    def __init__(self, node: Node, message: str) -> None:
        super().__init__(message)
        self.node = node


class Unusual(Exception):
    """At the sample sizes the lowering must start again, with this name as a number."""

    def __init__(self, name: str) -> None:
        self.name = name


class Check(NamedTuple):
    """A fault that depends on data. A run raises it if the scalar `flag` comes out true."""

    flag: Node
    fault: Fault


def escaped(text: str) -> str:
    """The text with its braces doubled, since a fault's message is a format string."""
    return text.replace("{", "{{").replace("}", "}}")


class Scope:
    """The state of one lowering: its inputs, constants and checks, and the path that its sizes take."""

    def __init__(
        self, path: Path, precision: Precision = "accurate", fixed: Iterable[str] = (), answers: Iterable[bytes] = ()
    ) -> None:
        """The sizes that are `fixed` are numbers. `answers` are the values that earlier attempts needed."""
        self.path = path
        self.precision = precision
        self.named = {name: path.values[name] for name in fixed}
        """The sizes that are fixed."""
        self.names: set[str] = set()
        """The names of the sizes that are not fixed."""
        self.inputs: dict[Node, str] = {}
        self.constants: dict[Node, Array] = {}
        self.checks: list[Check] = []
        self.has_guessed = False
        """Whether something was assumed that a valid graph need not satisfy."""
        self._questions_before = 0
        self._answers = iter(answers)
        self._trusted: set[Node] = set()
        self._values: dict[Node, Array | None] = {}

    def input(self, name: str, dtype: ir.DType, shape: ir.Shape) -> Node:
        node = ir.placeholder(dtype, tuple(sizes.substitute(size, self.named) for size in shape))
        self.inputs[node] = name
        self.names.update(*map(sizes.names, node.shape))
        return node

    def constant(self, array: Array) -> Node:
        """A node for the array, which is kept and not copied."""
        if array.size == 1:
            return ir.broadcast_to(ir.parameter(array.flat[0], array.dtype), array.shape)
        node = ir.placeholder(array.dtype, array.shape)
        self.constants[node] = self._values[node] = np.require(array, requirements=["C", "A"])
        return node

    def size(self, size: Size | str) -> Size:
        """A size that was written down before this lowering began, with the fixed names filled in."""
        if not isinstance(size, str | sizes.Expression):
            return operator.index(size)
        size = sizes.named(size) if isinstance(size, str) else size
        ready = {name for name in sizes.names(size) if derived.given_names([name]) <= self.named.keys()}
        found = sizes.substitute(size, derived.completed(self.named, ready))
        if unknown := derived.given_names(sizes.names(found)) - self.names - self.named.keys():
            raise ValueError(f"no input has a size named {min(unknown)!r}")
        return found

    def require(self, condition: Condition, message: str) -> None:
        """Raises at the sizes that make the condition false."""
        if not self.path.decide(condition):
            raise ValueError(message)

    def assume(self, condition: Condition) -> None:
        """Picks the usual case of several. Sizes that make it false get a lowering of their own."""
        self.has_guessed |= condition.verdict() is None
        if not self.path.decide(condition):
            self._start_again(condition)
            raise NeedsSizes(f"{condition} is not the usual case")

    def equate(self, left: Size, right: Size, message: str) -> None:
        """Requires two sizes to be equal. If one is 1 instead, the lowering starts again with it as a number."""
        self.has_guessed = True
        if not self.path.decide(Condition(left, "==", right)):
            for size in (left, right):
                if not isinstance(size, int) and self.path.decide(is_one := Condition(size, "==", 1)):
                    self._start_again(is_one)  # it may broadcast
            raise ValueError(message)

    def _start_again(self, cause: Condition) -> None:
        """Asks for a new lowering with the least of the condition's names fixed, if any is still free."""
        if names := cause.names - self.named.keys():
            raise Unusual(min(names, key=lambda name: (self.path.values[name], name)))

    def lower(self, build: Callable[[], Sequence[Node]], label: str) -> list[Node]:
        """The nodes of one step, with what its operators require noted and what is known of its results folded in."""
        self._questions_before = self.path.questions
        with ops.Requirements(lambda left, right: self.path.decide(Condition(left, "<=", right))) as requirements:
            results = build()
        for equality in requirements.equalities:
            self.equate(*equality)
        for fault in requirements.faults:
            self.forbid(fault, label)
        return [self._folded(node) for node in results]

    @property
    def has_just_asked(self) -> bool:
        """Whether the latest step has asked about sizes. If not, other sizes are unlikely to cure its error."""
        return self.path.questions > self._questions_before

    def trust(self, nodes: Iterable[Node]) -> None:
        """Exempts nodes from the checks of bounds, because the path already keeps them inside their operands."""
        self._trusted.update(nodes)

    def known(self, root: Node) -> Array | None:
        """The value, if it follows from constants and sizes alone. See `folding` for its form."""
        stack = [root]
        while stack:
            node = stack[-1]
            if node in self._values:
                stack.pop()
            elif pending := [arg for arg in node.args if arg not in self._values]:
                stack += pending
            else:
                self._values[node] = self._admit(node)
        return self._values[root]

    def read(self, node: Node, role: str) -> Array:
        """The value of a node that decides a shape.

        If it takes fixed sizes or a run's data to know it, this raises `NeedsSizes` or `NeedsValue`.
        """
        known = self.known(node)
        if known is not None:
            return known
        sources = [repr(self.inputs[leaf]) for leaf in ir.topological([node]) if leaf in self.inputs]
        if self.names and not sources:
            if (found := sizes_in(node, self.path, self.known)) is not None:
                return found
            raise NeedsSizes(f"{role} cannot be written as an expression of the named sizes")
        answer = next(self._answers, None)
        if answer is None:
            raise NeedsValue(node, f"{role} is read at run time from {', '.join(sources) or 'a large constant'}")
        value = self._values[node] = np.frombuffer(answer, node.dtype).reshape(node.shape)
        return value

    def operand(self, node: Any) -> Any:
        """A known scalar as a number, on which operators specialise: `x ** 2`."""
        return node.attr if isinstance(node, Node) and node.op == "parameter" else node

    def forbid(self, fault: Fault, label: str = "") -> None:
        """Raises the fault now if it is known to hold.

        Otherwise it becomes a condition on sizes, or a check of each run.
        """
        flag = ops.any.build(fault.condition)
        known = self.known(flag)
        if known is not None and known.dtype == object:
            self.require(Condition(known.item(), "==", 0), fault.message)
        elif known is None:
            prefix = f"{escaped(label)}: " if label else ""
            self.checks.append(Check(flag, fault._replace(message=prefix + fault.message)))
        elif known:
            raise fault.exception(np.asarray(self.known(fault.condition), bool), np.asarray(self.known(fault.culprit)))

    def _admit(self, node: Node) -> Array | None:
        """Checks that a new node stays inside its operands, and gives its value if that can be folded."""
        if node.op not in ir.node.ELEMENTWISE:
            self._require_safe(node)
        operands = [value for arg in node.args if (value := self._values[arg]) is not None]
        value = fold(node, operands, self.precision) if len(operands) == len(node.args) else None
        if value is not None and value.dtype == object and node.dtype == INT32:
            for element in value.flat:  # an expression does not wrap
                self.assume(Condition(sizes.maximum(element, -element), "<=", np.iinfo(INT32).max))
        return value

    def _require_safe(self, node: Node) -> None:
        if node.ndim > MOST_AXES:
            raise ValueError(f"a tensor may have {MOST_AXES} axes, not {node.ndim}")
        for condition in () if node in self._trusted else memory_conditions(node):
            if not self.path.decide(condition):
                self._start_again(condition)  # it need not hold for a tensor that is empty
                raise ValueError(f"the sizes do not fit: {condition} is false for shape {node.shape}")
        if not self.path.decide(Condition(sizes.product(n for n in node.shape if n != 0), "<=", MOST_ELEMENTS)):
            raise ValueError(f"a tensor of shape {node.shape} is too large")

    def _folded(self, node: Node) -> Node:
        """The node, or a constant or a size in its place if its value is known."""
        value = self.known(node)
        if value is None or not node.args:
            return node
        if value.dtype == object:
            if value.size != 1:
                return node
            result = ir.broadcast_to(ir.cast(ir.size_value(value.item()), node.dtype), node.shape)
        elif node.op == "view" and value.size > typical(sizes.product(node.args[0].shape)):
            return node  # a broadcast is cheaper left as one
        else:
            result = self.constant(value)
        return result
