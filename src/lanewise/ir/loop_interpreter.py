"""Runs the body of a loop in NumPy, a statement at a time."""

import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from lanewise.ir import sizes
from lanewise.ir.dtypes import INT64, Array
from lanewise.ir.loops import Assign, Block, Exit, If, Leave, Loop, Repeat, Statements
from lanewise.ir.node import Node
from lanewise.ir.program import Program

Interpreter = Callable[[Program, Sequence[Array], Mapping[str, int]], object]


def run_loop(node: Node, operands: Sequence[Array], named: Mapping[str, int], interpret: Interpreter) -> Array:
    """Runs a `loop` node, does its writes to the operands, and gives its value."""
    loop: Loop = node.attr
    bound = {name: sizes.evaluate(size, named) for name, size in zip(loop.names, loop.values, strict=True)}
    memory = {
        name: np.zeros(1 if capacity is None else sizes.evaluate(capacity, bound), dtype)
        for name, (dtype, capacity) in loop.body.variables.items()
    }
    memory |= {name: array.reshape(-1) for name, array in zip(loop.body.operands, operands, strict=True)}

    def values(names: set[str]) -> dict[str, int]:
        return {name: bound[name] if name in bound else int(memory[name][0]) for name in names}

    def run(statements: Statements) -> Leave | Exit | None:
        for statement in statements:
            jump = None
            match statement:
                case Assign(program, variables):
                    now = values(statement.names)
                    shapes = [[sizes.evaluate(size, now) for size in each.shape] for each in program.inputs]
                    parts = zip(variables, shapes, strict=True)
                    interpret(
                        program,
                        [memory[name][: np.prod(shape, dtype=int)].reshape(shape) for name, shape in parts],
                        now,
                    )
                case If(condition, then, otherwise):
                    jump = run(then if memory[condition][0] else otherwise)
                case Block(label, body):
                    jump = None if (jump := run(body)) == Leave(label) else jump
                case Repeat(counter, count, body):
                    rounds = None if count is None else max(sizes.evaluate(count, values(sizes.names(count))), 0)
                    for memory[counter][0] in itertools.islice(itertools.count(), rounds):
                        if jump := run(body):
                            break
                case Leave() | Exit():
                    jump = statement
            if jump:
                return jump
        return None

    ending = run(loop.body.statements)
    assert isinstance(ending, Exit)
    data = b"".join([INT64.type(ending.code).tobytes(), *(memory[x].tobytes().ljust(8, b"\0") for x in ending.scalars)])
    return np.frombuffer(data.ljust(8 * sizes.evaluate(node.shape[0], {}), b"\0"), INT64)
