"""The backward pass, as further work of the same trace. Its nodes fuse with each other, and with the forward pass."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import cast

from lanewise import ir
from lanewise.adjoint.loops import LoopAdjoint
from lanewise.adjoint.rules import Cotangents, cotangent_type
from lanewise.adjoint.sweep import Links as Origins
from lanewise.adjoint.sweep import NoDerivative, Sweep
from lanewise.array.lazy import LazyArray
from lanewise.array.locations import user_line
from lanewise.array.operands import mapped
from lanewise.array.registry import FallbackError, Unsupported
from lanewise.gradient import filters, formulas, products, solvers, special, transforms  # noqa: F401  # their rules
from lanewise.gradient.deriving import Slot, Stepped
from lanewise.gradient.links import Links
from lanewise.gradient.pullbacks import Back
from lanewise.ir import Array, Node, Size
from lanewise.ops.derivatives import summed_to

_MOST_PENDING = 256
"""After so many nodes, the backward pass evaluates where the forward pass did, so that its kernels repeat too."""


def pull_back(
    follower: Links, seeds: Sequence[Node], results: Sequence[tuple[Node, Node]], links: Origins
) -> list[Node | None]:
    """The cotangents of the seeds, from pairs of a result and its cotangent. None is zero."""
    follower.retain(node for pair in results for node in pair)
    try:
        return _Backward(follower, seeds, links).run(results)
    except NoDerivative as error:
        reason = str(error)
    raise FallbackError(reason if ": " in reason else f"{user_line()}: {reason}")


class _Backward(Sweep):
    """A sweep that also goes through loops and steps, and may evaluate on the way."""

    def __init__(self, follower: Links, seeds: Sequence[Node], links: Origins) -> None:
        super().__init__(seeds, links)
        self._follower, self._trace = follower, follower.trace
        self._of_loops: dict[Node, dict[str, Node]] = {}
        self._pending = 0

    def visit(self, node: Node) -> None:
        self._pending += 1
        if node.op == "bound" and node.shape and self._pending > _MOST_PENDING:
            for each in [x for x, total in self.totals.items() if total.additions]:
                self.add(each, self.take(each))
            with self._as_arrays() as arrays:
                self._trace.memory.evaluate(each._storage for each in arrays.values())
            self._pending = 0
        if node.op == "loop":
            del self.totals[node]
            self._loop(node)
        elif node.op in ("after", "ended"):
            loop = node.args[-1]
            name = node.attr if node.op == "ended" else loop.attr.body.operands[node.attr]
            given, cotangent = self._of_loops.setdefault(loop, {}), self.take(node)
            given[name] = given[name] + cotangent if name in given else cotangent
            self.add(loop, [])
        else:
            super().visit(node)

    @contextlib.contextmanager
    def _as_arrays(self) -> Iterator[dict[Node, LazyArray]]:
        """Holds the cotangents so far as lazy arrays, so that an evaluation stores those that it computes."""
        wholes = {node: total.whole for node, total in self.totals.items() if total.whole is not None}
        arrays = {node: self._follower.array_of(whole) for node, whole in wholes.items()}
        yield arrays
        for node, array in arrays.items():
            self.totals[node].whole = self._trace.read(array)

    def _loop(self, node: Node) -> None:
        trace = self._trace

        def measure(counts: Node) -> list[Size]:
            array = trace.new(counts)
            return [trace.named(trace.call(int, each)) for each in array]

        active = [position for position, arg in enumerate(node.args) if arg in self.active]
        adjoint = LoopAdjoint(node, active, self._of_loops.pop(node), None if trace.only_collects else measure)
        for arg, cotangent in zip(node.args, adjoint.cotangents(), strict=False):
            self.add(arg, cotangent)

    def pullback(self, node: Node, cotangent: Node) -> Cotangents:
        if type(step := node.attr) is not Stepped:
            return super().pullback(node, cotangent)
        trace, array_of, (result, *operands) = self._trace, self._follower.array_of, node.args
        values = [each.attr if each.op == "object" else array_of(each) for each in operands]
        args, kwargs = mapped(lambda x: values[x.position] if type(x) is Slot else x, step.arguments)
        back, found = Back(trace, cast(Array, array_of(cotangent)), cast(Array, array_of(result)), step.output, 0), {}
        with self._as_arrays():
            for position, slot in enumerate(step.arguments[0]):
                if type(slot) is Slot and operands[slot.position] in self.active:
                    try:
                        found[slot.position] = step.rule(back._replace(position=position), *args, **kwargs)
                    except Unsupported as refusal:
                        raise NoDerivative(f"{step.line} has no derivative here: {refusal}") from None
        nodes = {k: ir.cast(trace.read(each), cotangent_type(operands[k].dtype)) for k, each in found.items()}
        return [None, *(summed_to(nodes[k], x.shape) if k in nodes else None for k, x in enumerate(operands))]
