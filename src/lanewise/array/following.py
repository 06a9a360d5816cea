"""What a trace tells while a function is being differentiated. `lanewise.gradient` listens."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from lanewise.array.origin import Origin
from lanewise.array.storage import Storage
from lanewise.ir import Node
from lanewise.tape import Operand, Register


class Follower(Protocol):
    """A value is *active* if it depends on an argument that is being differentiated."""

    retained: dict[Node, None]
    """The leaves that the way back will read. Their memory is copied before it is overwritten."""
    has_lent: bool
    """Whether other code has been given an active value to keep."""

    def is_exposed(self) -> bool:
        """Whether other code has been given an active value, or can reach one."""

    def is_active(self, value: object) -> bool:
        """Of a node, a storage or a stand-in."""

    def link(self, leaf: Node, origin: Node) -> None:
        """The leaf has the value of that node."""

    def before_evaluation(self, storages: Iterable[Storage]) -> dict[Storage, Node]:
        """Gives the values to which their new leaves are to be linked."""

    def parameter(self, symbol: Any, leaf: Node) -> Node:
        """The node for a symbol's number."""

    def step(
        self, run: Callable[..., Any], function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], manner: Any
    ) -> Any:
        """`run` takes the other four, and does the step."""

    def leaving(self, value: object, operand: Operand, is_kept: bool) -> None:
        """A stand-in has become the operand of a step."""

    def arriving(self, register: Register, origin: Origin, take: Callable[[Register, Origin], object]) -> object:
        """The stand-in for a real value. `take` gives the usual one."""

    def is_hidden_in(self, container: Any) -> bool:
        """Whether a container from outside holds an active value."""

    def refuse(self, value: object, what: str) -> None:
        """Raises if the value is active, since `what` is about to lose its derivative."""
