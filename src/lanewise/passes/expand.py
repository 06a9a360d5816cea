"""Replaces functions and casts in a kernel by primitives, but for those that the target has an instruction for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lanewise.ir import Node, constant, semantics, topological
from lanewise.ir.function import Application, Expansion, Function, expansion, shortcut_expansion
from lanewise.ir.kernel import Kernel, Routine
from lanewise.ir.loops import Driver, Start, Statements, with_parts
from lanewise.ir.node import ELEMENTWISE
from lanewise.ir.rewrite import Interner, rewrite
from lanewise.math.conversion import expand_cast
from lanewise.math.fma import emulated_fma
from lanewise.passes.peephole import divide_samples, exact_peephole, fast_peephole
from lanewise.targets import Target

_cast = Function(expand_cast)


def expand_driver(driver: Driver, target: Target) -> Driver:
    """Expands each kernel of a loop. They share their routines."""
    routines: dict[Application, Routine] = {}
    new: dict[Kernel | Driver, Kernel | Driver] = {}

    def expanded(statements: Statements) -> Statements:
        return tuple(
            [replace(x, kernel=new[x.kernel]) if type(x) is Start else with_parts(x, expanded) for x in statements]
        )

    for each in dict.fromkeys(driver.kernels):
        new[each] = (
            expand(each, target, routines)
            if isinstance(each, Kernel)
            else replace(each, statements=expanded(each.statements))
        )
    return replace(driver, statements=expanded(driver.statements))


def expand(kernel: Kernel, target: Target, routines: dict[Application, Routine] | None = None) -> Kernel:
    """The kernel after the peephole rewrites, with only primitives and the target's own instructions left."""
    is_fast, routines = kernel.precision == "fast", {} if routines is None else routines
    nests = []
    for nest in kernel.nests:
        stores = fast_peephole(nest) if is_fast else nest.stores
        stores = rewrite(topological(stores), stores, divide_samples) if target.has_fma else stores
        stores = rewrite(topological(stores), stores, exact_peephole)
        nests.append(replace(nest, stores=_Expander(target, is_fast, routines).expand(stores)))
    return replace(kernel, nests=tuple(nests))


class _Expander:
    """Inlines functions and folds constants. It recurses only as deeply as the math library's functions nest."""

    def __init__(self, target: Target, is_fast: bool, routines: dict[Application, Routine]) -> None:
        self.target, self.is_fast, self.routines = target, is_fast, routines
        self.intern = Interner()

    def expand(self, roots: Sequence[Node]) -> tuple[Node, ...]:
        return rewrite(topological(roots), roots, self.rule)

    def rule(self, node: Node) -> Node:
        if node.op in ELEMENTWISE and all(arg.op == "constant" for arg in node.args):
            value = semantics.compute(node, [np.asarray(arg.attr) for arg in node.args], self.is_fast)
            return self.intern(constant(value.flat[0], node.dtype))
        if node.op == "apply" and not self.target.has_instruction(node):
            return self.apply(node.attr, node.args)
        if node.op == "cast":
            application = Application(_cast, (node.args[0].dtype,), (("dtype", node.dtype),))
            return self.inline(expansion(application), node.args)
        if node.op == "fma" and not self.target.has_fma:
            return self.inline(expansion(emulated_fma(*node.args).attr), node.args)
        if node.op == "rarely":
            node = Node(node.op, node.args, node.dtype, (), self.routine(node.attr))
        return self.intern(node)

    def apply(self, application: Application, args: Sequence[Node]) -> Node:
        function, body = application.function, expansion(application, self.is_fast)
        shortcut = None if self.is_fast and function.fast_body is not function.body else function.shortcut_body
        if shortcut is None or any(node.op == "apply" and self.target.has_instruction(node) for node in body.nodes):
            return self.inline(body, args)
        choice = self.inline(shortcut_expansion(application, shortcut), args)
        return self.intern(Node(choice.op, choice.args, choice.dtype, (), choice.attr._replace(is_general=True)))

    def inline(self, body: Expansion, args: Sequence[Node]) -> Node:
        new = dict(zip(body.arguments, args, strict=True))
        for node in body.nodes:
            new[node] = self.rule(node.rebuilt(new))
        return new[body.result]

    def routine(self, application: Application) -> Routine:
        if application not in self.routines:
            body = expansion(application, self.is_fast)
            result = _Expander(self.target, self.is_fast, self.routines).inline(body, body.arguments)
            self.routines[application] = Routine(application.function.name, body.arguments, result)
        return self.routines[application]
