"""The trace of a call on a graph's values. It runs no kernel: the nodes that it collects are its result."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from lanewise import ir, ops
from lanewise.array.boundary import Origin
from lanewise.array.device import Host
from lanewise.array.dispatch import Dispatch, Manner
from lanewise.array.history import History
from lanewise.array.lazy import LazyArray
from lanewise.array.locations import user_line
from lanewise.array.named import is_integer
from lanewise.array.operands import leaves
from lanewise.array.registry import Unsupported
from lanewise.array.selection import is_open
from lanewise.array.stand_in import StandIn, Symbol
from lanewise.array.storage import Storage
from lanewise.graph.refusal import Refusal
from lanewise.graph.scope import Scope, escaped
from lanewise.graph.tracing import declined, nodes, refusals
from lanewise.graph.tracing.formulas import Elements, NoFormula
from lanewise.graph.tracing.operands import prepared
from lanewise.graph.tracing.parts import AllNamed, NoMemory, PassingBoundary
from lanewise.graph.tracing.snapshot import SnapshotTape
from lanewise.ir import Array, DType, Node
from lanewise.ir.dtypes import BOOL, INT64
from lanewise.ir.guarded import is_named
from lanewise.ops.requirements import Fault
from lanewise.tape import Operand

MOST_TESTS = 256
"""The most tests on data in one trace."""


class Refused(BaseException):
    """Carries a refusal through the user's `except Exception`, which could otherwise hide it."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class Test(NamedTuple):
    """A question about data, and the answer that this trace takes."""

    condition: Node
    answer: bool
    line: str
    is_ours: bool
    """Whether a lowering asked, to find out whether it applies."""


class GraphTrace(Dispatch):
    """A trace that collects nodes, follows given answers to its tests on data, and refuses what needs a step."""

    only_collects = True

    def __init__(
        self, tape: SnapshotTape, scope: Scope, answers: Sequence[bool], meet: Callable[[object], object]
    ) -> None:
        """`answers` are for its first tests on data. `meet` gives the stand-in for a graph's value or size, or None."""
        super().__init__(tape, Host(), scope.precision, History(), strict=True)
        self.memory = NoMemory(tape, self.memory.device, scope.precision, self.counts)
        self.sizes, self.guards = AllNamed(tape, lambda size: None), scope.path
        self.boundary = PassingBoundary(self, meet)
        self.snapshot = tape.snapshot
        self.holding = tape.holding
        self.tests: list[Test] = []
        self.faults: list[tuple[Fault, int]] = []
        """The faults that a run must check, each with the number of tests before it."""
        self.mask_lines: dict[Storage, str] = {}
        """The line at which each mask first selected, for error messages."""
        self.contracts_all = False
        """Whether a product of any size becomes a sum in a kernel."""
        self._answers, self._elements, self._is_data = answers, Elements(scope.path), nodes.Dependence()
        self._rows = weakref.WeakKeyDictionary[Storage, Storage]()
        """Copies that NumPy would have made views, each with the storage that it was picked from."""
        self._stale = weakref.WeakSet[Storage]()
        """Storages that a write should have changed through such a view, and did not."""

    def refuse(self, reason: str, line: str | None = None) -> NoReturn:
        raise Refused(Refusal(f"{line or user_line()}: {reason}"))

    def need_data(self) -> NoReturn:
        if self.is_busy:
            raise Unsupported("a size or an option depends on data")
        self.refuse(refusals.NEEDS_DATA)

    def is_worth_contracting(self, terms: int, moved: Sequence[int]) -> bool:
        return self.contracts_all or super().is_worth_contracting(terms, moved)

    def has_data(self, value: object) -> bool:
        return any(map(self._has_data_in, leaves(value)))

    def _has_data_in(self, value: Any) -> bool:
        if isinstance(value, LazyArray):
            return is_open(value) or self._is_data(value._storage.value)
        return type(value) is Symbol and value._from_data

    # Operations

    def call(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
        if self.inner is not None:
            return self.inner.call(function, *args, **kwargs)
        given, kwargs, is_picked = prepared(self, function, self.exposed(args), kwargs)
        try:
            result = super().call(function, *given, **kwargs)
        except ValueError as error:
            if "read-only" in str(error) and any(map(self._is_outside, leaves((args[:1], kwargs.get("out"))))):
                self.refuse(f"it writes to an array from outside the call; {refusals.NO_STATE}")
            raise
        if is_open(result):
            self.mask_lines.setdefault(result._lanes.mask._storage, user_line())
        elif is_picked and type(result) is LazyArray and isinstance(source := args[0], LazyArray):
            self._rows[result._storage] = source._storage
        return result

    def _is_outside(self, value: object) -> bool:
        return type(value) is LazyArray and self.snapshot.has(value._storage.memory) and value._storage.is_constant

    def step(
        self,
        function: object,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        manner: Manner,
        reason: str | None = None,
        origin: Origin | None = None,
        is_steady: bool = False,
        reports_exception: bool = False,
    ) -> Any:
        args, kwargs = self.exposed((tuple(args), dict(kwargs)))
        return declined.done(self, function, args, kwargs, manner, reason)

    def reals(self, values: Sequence[object], shares: bool) -> list[Operand]:
        return [self.boundary.real(value, shares) for value in values]

    def read(self, value: Any) -> Node:
        if type(value) is LazyArray and value._storage in self._stale:
            self.refuse("it uses a part that data picked, of an array that has been written since; pick it again here")
        return super().read(value)

    def write(self, target: object, node: Node) -> None:
        super().write(target, node)
        assert isinstance(target, LazyArray)
        self._stale.update(row for row, source in self._rows.items() if source is target._storage)
        if (source := self._rows.get(target._storage)) is not None:
            self._stale.add(source)

    # Numbers

    def number(self, node: Node) -> Any:
        """The Python number for a scalar node of bool, int64, float64 or complex128."""
        if node.dtype == BOOL:
            return self.decide_node(node)
        symbol = Symbol(self, self.holding(node), type(node.dtype.type(0).item()), self._is_data(node))
        size = self.size_of(symbol) if node.dtype == INT64 else None
        return symbol if size is None else self.exposed(size)

    def size_of(self, value: Any) -> Any:
        """An integer as an int or a named size, or None if it has no formula."""
        if type(value) is not Symbol or value._size is not None:
            return value._size if type(value) is Symbol else value
        return None if value._from_data else self._formula(value._register.value)

    def _formula(self, node: Node, index: tuple[int, ...] = ()) -> Any:
        try:
            return None if self._is_data(node) else self._elements(node, index)
        except NoFormula:
            return None

    def parameter(self, symbol: Symbol, dtype: DType) -> Node:
        node = symbol._register.value if symbol._size is None else ir.size_value(symbol._size)
        if dtype.kind in "iu" and dtype != INT64 and node.dtype == INT64:
            low, high = (ir.constant(n, INT64) for n in (np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1)))
            self.forbid((node < low) | (node > high), OverflowError, f"a Python integer is out of bounds for {dtype}")
        return ir.cast(node, dtype)

    def satisfies(self, symbol: Symbol, test: Callable[..., bool], *args: object) -> bool:
        if test is ops.pow.depends_on:  # its short cuts are within the bound of the general way
            return False
        limits = getattr(test, "__self__", None)
        return (
            bool(limits.start <= symbol and symbol < limits.stop) if type(limits) is range else test(self.known(symbol))
        )

    def _known(self, value: object) -> object:
        if type(value) is not Symbol:
            return value
        if value._from_data:
            self.need_data()
        if value._size is not None:
            return operator.index(value._size)
        held = value._register.value
        return held.exact() if value._kind is str else nodes.computed(held).item()

    def _sized(self, value: Any) -> object:
        size = self.size_of(value) if is_integer(value) else None
        return self._known(value) if size is None else size

    def _pin_sizes(self, operands: Iterable[object]) -> None:
        """Pins nothing, since an error is made again for the very sizes of the run that meets it."""

    def peek(self, array: LazyArray) -> Array:
        if self.has_data(array):
            self.need_data()
        if array._storage.is_constant and not any(map(is_named, (array._layout.offset, *array.shape))):
            return super().peek(array) if type(array) is LazyArray else nodes.computed(self.read(array))
        return nodes.computed(self.read(array))

    def value_of(self, scalar: LazyArray) -> Any:
        return self.peek(scalar)[()]

    def plain_integers(self, value: Any) -> object:
        if type(value) is LazyArray and value.ndim == 1 and value.dtype.kind in "iu" and not is_named(value.size):
            found = [self._formula(self.read(value), (k,)) for k in range(min(value.size, 64))]
            if len(found) == value.size and not any(each is None for each in found):
                return found
        return super().plain_integers(value)

    # Tests

    def decide(self, value: StandIn) -> bool:
        if type(value) is Symbol and (value._size is not None or value._kind is str):
            return bool(self.known(value) if value._size is None else value._size)
        if type(value) is not Symbol and not isinstance(value, LazyArray):
            return bool(value._register.value)  # type: ignore[attr-defined]
        node = self.read(value)
        if any(size != 1 for size in node.shape):
            raise ValueError(
                "The truth value of an array of other than one element is ambiguous. Use a.any() or a.all()"
            )
        return self.decide_node(ir.cast(ir.reshape(node, ()), BOOL))

    def decide_node(self, condition: Node) -> bool:
        """The truth of a bool scalar. If data decides it, it becomes a test, and this trace takes one side."""
        if not self._is_data(condition):
            if (answer := self._formula(condition)) is not None:
                return bool(answer)
            if not any(is_named(n) for node in ir.topological([condition]) for n in (*node.shape, node.attr)):
                return bool(nodes.computed(condition))
        if len(self.tests) == MOST_TESTS:
            self.refuse(refusals.ENDLESS_TESTS)
        answer = len(self.tests) < len(self._answers) and self._answers[len(self.tests)]
        self.tests.append(Test(condition, answer, user_line(), self.is_busy))
        return answer

    def finds_fault(self, fault: Fault) -> bool:
        self.faults.append((fault._replace(message=f"{escaped(user_line())}: {fault.message}"), len(self.tests)))
        return False

    def check(self, condition: Node, kind: type[Exception], message: str) -> None:
        """Makes each run raise if the condition holds."""
        self.finds_fault(Fault(condition, condition, kind, escaped(message)))

    def forbid(self, condition: Node, kind: type[Exception], message: str) -> None:
        """As `check`, but a condition on sizes alone is raised now, so that those sizes do not fit."""
        if (holds := self._formula(condition)) is None:
            self.check(condition, kind, message)
        elif holds:
            raise kind(message)
