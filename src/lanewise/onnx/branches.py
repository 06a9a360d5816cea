"""ONNX's If. Its condition is read on the host, and only the branch that is taken is lowered.

Exporters mostly branch on a size: TorchScript writes `x.squeeze(0)` as an If.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from lanewise.graph.recipe import Step, lower_steps
from lanewise.graph.regions.conditions import Condition
from lanewise.graph.scope import Scope
from lanewise.ir import Node
from lanewise.onnx.operators.elementwise import scalar
from lanewise.onnx.registry import Call, lowers


class Branch(NamedTuple):
    """One of an If's two graphs."""

    steps: Sequence[Step]
    """Each comes after those that it needs."""
    outputs: Sequence[Hashable]

    @property
    def outer_names(self) -> list[str]:
        """The values that it takes from the graphs around it."""
        own = {key for step in self.steps for key in step.results}
        used = [*(key for step in self.steps for key in step.operands), *self.outputs]
        return [key for key in used if isinstance(key, str) and key not in own]

    def lower(self, scope: Scope, outer: Mapping[Hashable, Node]) -> list[Node]:
        return lower_steps(self.steps, scope, outer, self.outputs)


@lowers("If")
def choose(
    call: Call, condition: Node, *, then_branch: Callable[[], list[Node]], else_branch: Callable[[], list[Node]]
) -> list[Node]:
    (truth,) = call.sizes(scalar(condition, "the condition"), "the condition")
    return (then_branch if call.scope.path.decide(Condition(truth + 0, "!=", 0)) else else_branch)()
