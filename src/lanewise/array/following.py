"""The hooks that a trace calls while a function is being differentiated. `lanewise.gradient` implements them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from lanewise.array.origin import Origin
from lanewise.array.storage import Storage
from lanewise.ir import Node
from lanewise.tape import Operand, Register


class Follower(Protocol):
    """Keeps track of *active* values: those that depend on an argument that is being differentiated."""

    retained: dict[Node, None]
    """The leaves that the backward pass will read. Their memory is copied before it is overwritten."""
    has_lent: bool
    """Whether other code has been given an active value to keep."""

    def is_exposed(self) -> bool:
        """Whether other code has been given an active value, or can reach one."""

    def is_active(self, value: object) -> bool:
        """Whether a node, a storage or a stand-in is active."""

    def link(self, leaf: Node, origin: Node) -> None:
        """Notes that the leaf reads the stored value of `origin`."""

    def before_evaluation(self, storages: Iterable[Storage]) -> dict[Storage, Node]:
        """The values of the active storages, to which their new leaves are to be linked once they are computed."""

    def parameter(self, symbol: Any, leaf: Node) -> Node:
        """The node for a symbol's number."""

    def step(
        self, run: Callable[..., Any], function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], manner: Any
    ) -> Any:
        """Does a step by calling `run` with the other four arguments, and links its results to its operands."""

    def leaving(self, value: object, operand: Operand, is_kept: bool) -> None:
        """Notes that a stand-in has become the operand of a step."""

    def arriving(self, register: Register, origin: Origin, take: Callable[[Register, Origin], object]) -> object:
        """The stand-in for a real value. `take` gives the usual one."""

    def is_hidden_in(self, container: Any) -> bool:
        """Whether a container from outside holds an active value."""

    def refuse(self, value: object, what: str) -> None:
        """Raises if the value is active, since `what` is about to lose its derivative."""
