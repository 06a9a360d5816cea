"""What the passes over one loop share."""

from collections import Counter
from collections.abc import Callable, Mapping

from lanewise import ir
from lanewise.ir import Node, Program, Size, sizes
from lanewise.ir.loops import Assign, Body, Statement, Statements, Variable, greatest, used_by, walk
from lanewise.ir.plan import Plan
from lanewise.passes.loops.tidy import assignment

_SPARE_BYTES = 1 << 22


class Context:
    def __init__(self, body: Body, bound: Callable[[Size], Size], compile: Callable[[Program], Plan]) -> None:
        """`bound` puts the node's sizes in the place of the body's names for them."""
        self.body, self._compile = body, compile
        self.variables = {
            name: Variable(dtype, None if capacity is None else bound(capacity))
            for name, (dtype, capacity) in body.variables.items()
        }
        self.limits = {name: bound(limit) for name, limit in body.limits.items()}
        self.operators: dict[str, None] = {}
        self.rare: list[Statement] = []
        """Loops that run only once a check has failed."""
        self._plans: dict[object, Plan] = {}
        self._uses: Counter[str] = Counter()

    def plan(self, assign: Assign) -> Plan:
        """The plan of a statement's program. Equal programs are compiled once."""
        if (key := assign.program.fingerprint()) not in self._plans:
            self._plans[key] = self._compile(assign.program)
        return self._plans[key]

    def greatest(self, size: Size) -> Size:
        return greatest(size, self.limits)

    def fits(self, assign: Assign) -> bool:
        """Whether the memory that a statement needs between its kernels is not much more than that of its inputs."""
        given = sum(sizes.product(node.shape) * node.dtype.itemsize for node in assign.program.inputs)
        needed = self.greatest(self.plan(assign).workspace)
        return sizes.estimate(needed) <= sizes.estimate(self.greatest(given)) + _SPARE_BYTES

    def scalar(self, value: Node, inputs: Mapping[Node, str]) -> tuple[str, Assign]:
        """A new variable, and the statement that gives it this value."""
        self.variables[name := f".v{len(self.variables)}"] = Variable(value.dtype)
        target = ir.placeholder(value.dtype, ())
        return name, assignment({**inputs, target: name}, {target: value})

    def count_uses(self, statements: Statements) -> None:
        self._uses = _uses(statements) + Counter(self.body.operands)

    def private_to(self, statement: Statement) -> set[str]:
        """The variables that only this statement uses, as of the last `count_uses`."""
        return {name for name, count in _uses([statement]).items() if self._uses[name] == count}


def _uses(statements: Statements) -> Counter[str]:
    return Counter(name for each in walk(statements) for name in used_by(each))
