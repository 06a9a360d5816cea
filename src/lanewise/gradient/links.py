"""Keeps a trace's graph whole. Where work has been done, the leaf that reads its result is linked to its nodes."""

from collections.abc import Iterable
from typing import Any, cast

from lanewise import ir
from lanewise.adjoint.sweep import in_order, sources, unknown
from lanewise.array import placement
from lanewise.array.dispatch import Dispatch
from lanewise.array.layout import Layout
from lanewise.array.lazy import LazyArray
from lanewise.array.locations import user_line
from lanewise.array.registry import FallbackError, Unsupported
from lanewise.array.selection import is_open
from lanewise.array.stand_in import Symbol
from lanewise.array.storage import Access, Storage
from lanewise.ir import Node
from lanewise.ir.marks import identity, marked
from lanewise.tape import Register

ADVICE = "write it with operations that have one, or give it `lw.stop_gradient(x)`"


class Links:
    """The links from leaves to the nodes that computed them, and which nodes are active."""

    def __init__(self, trace: Dispatch) -> None:
        self.trace = trace
        self.links: dict[Node, Node] = {}
        self.retained: dict[Node, None] = {}
        self.refusal: str | None = None
        """The first refusal's message. It is raised again at the end, since the function may have caught it."""
        self._numbers: dict[int, Node] = {}
        """By register: what each active symbol was computed from."""
        self._active: set[Node] = set()
        self._walked: set[Node] = set()

    def seed(self, value: Node) -> Node:
        """A node with the same value, by which a derivative can be taken."""
        self._active.add(node := marked(value, [value], identity))
        return node

    def is_active(self, value: object) -> bool:
        if type(value) is Symbol and self.trace.only_collects:
            value = value._size is None and value._register.value
        elif type(value) is Symbol:
            return value._size is None and value._register.number in self._numbers
        elif isinstance(value, LazyArray):
            value = value._lanes.whole if is_open(value) else value.settled()
            return self.is_active(value._storage if isinstance(value, LazyArray) else value)
        elif isinstance(value, Storage):
            value = value.value if value.pending is not None or value.has_been_read else None
        if type(value) is not Node:
            return False
        for node in in_order([value], self.links, self._active):
            if node.op == "unknown" or not self._active.isdisjoint(sources(node, self.links)):
                self._active.add(node)
        return value in self._active

    def refuse(self, value: object, what: str) -> None:
        if self.is_active(value):
            if self.trace.is_busy:
                raise Unsupported(what)
            refusal = f"{user_line()}: {what}, which loses its derivative"
            if self.trace.inner is None:
                self.refusal = self.refusal or refusal
            raise FallbackError(refusal)

    def retain(self, roots: Iterable[Node]) -> None:
        """Notes that the backward pass may read these nodes, so the memory of their leaves must keep its values."""
        pending = list(roots)
        while pending:
            if (node := pending.pop()) not in self._walked:
                self._walked.add(node)
                pending += node.args
                if node.op == "bound":
                    self.retained[node] = None

    def link(self, leaf: Node, origin: Node) -> None:
        if self.is_active(origin):
            self.retain([origin])
            self.links[leaf] = origin
            self._active.add(leaf)

    def origin_of(self, node: Node) -> Node:
        """The node that a chain of links ends at."""
        while node in self.links:
            node = self.links[node]
        return node

    def before_evaluation(self, storages: Iterable[Storage]) -> dict[Storage, Node]:
        values = {each: each.value for each in storages if each.value.op != "loop" and self.is_active(each)}
        self.retain(values.values())
        return values

    def link_value(self, value: LazyArray | Symbol, origin: Node) -> None:
        """Links a number or a new array that a step has given to a node, which has its shape."""
        if type(value) is Symbol:
            if self.is_active(origin):
                self.retain([origin])
                self._numbers[value._register.number] = origin
                for leaf in value._nodes.values():
                    self.link(leaf, ir.cast(origin, leaf.dtype))
                value._nodes.clear()
            return
        storage, layout = value._storage, value._layout
        if 0 not in layout.shape:
            place = placement.placement(storage.frame, layout)
            assert place is not None
            origin = ir.cast(origin, placement.supported(layout.dtype))
            blank = ir.empty(storage.frame.shape, storage.frame.dtype)
            self.link(storage.source, placement.written(blank, place, layout, origin))
            storage.is_host = False

    def lose(self, value: Storage | Symbol, reason: str) -> None:
        """The symbol or the storage now has a value whose derivative we do not know."""
        if not isinstance(value, Storage):
            self.link_value(value, unknown(ir.dtypes.FLOAT64, (), reason))
        elif value.frame.dtype.kind not in "biu" or not value.layout.dtype.isnative:
            value.settle()
            self.link(value.source, unknown(value.frame.dtype, value.frame.shape, reason))
            value.is_host = False

    def parameter(self, symbol: Symbol, leaf: Node) -> Node:
        if not self.is_active(symbol):
            return leaf
        leaf = leaf if leaf.op == "symbol" else marked(leaf, [], lambda *_: ())  # a loop would compile a NaN in
        self.link(leaf, ir.cast(self._numbers[symbol._register.number], leaf.dtype))
        return leaf

    def array_of(self, node: Node) -> LazyArray:
        """The node as an array that is to be read at once. It shares the memory that holds the node, if any does."""
        trace, leaf = self.trace, node.args[0] if node.op == "view" else node
        if leaf.op != "bound" or not node.shape or 0 in node.shape:
            trace.is_derived = True
            return trace.new(node, scalar=True)
        memory, layout = leaf.attr.memory, leaf.attr.layout
        storage = Storage.over(memory, layout, Access.PRIVATE if type(memory) is Register else Access.CONSTANT)
        storage.is_derived, storage.is_host = True, False
        whole = LazyArray(trace, trace.memory.add(storage), layout._replace(offset=0))
        if self.is_active(leaf):
            self.link_value(whole, leaf)
        index = node.attr if node.op == "view" else ir.affine.identity(node.ndim)
        address: Any = ir.Affine(0, layout.strides).after(index, node.ndim)
        return whole.with_layout(Layout(address.offset, cast(Any, node.shape), address.steps, node.dtype))
