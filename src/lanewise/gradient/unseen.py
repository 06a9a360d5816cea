"""What unknown code may have done to the arrays that it can reach."""

from collections.abc import Mapping, Sequence
from types import FunctionType, MethodType

from lanewise.array.dispatch import Dispatch
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.stand_in import Private, StandIn
from lanewise.array.storage import Storage
from lanewise.capture.ownership import is_own, package_of
from lanewise.capture.values import Closure
from lanewise.gradient.lending import Lending
from lanewise.ir import Array, Node
from lanewise.tape import value_of


class Watching(Lending):
    """Finds out, around a call of unknown code, which arrays have lost their derivative."""

    def __init__(self, trace: Dispatch, home: frozenset[str]) -> None:
        super().__init__(trace)
        self._home = home

    def _watch(self, lazies: Sequence[LazyArray]) -> dict[Storage, Node]:
        """The active arrays that the callee can reach, with their values now, which are copied before it runs."""
        storages = [each._storage for each in lazies if type(each) is not LazyScalar]
        self.trace.memory.evaluate([*storages, *self.trace.memory.unwritten])
        watched = {each: each.source for each in (*storages, *self.shared()) if self.is_active(each)}
        self.retain(watched.values())
        self.has_lent |= bool(watched)
        return watched

    def _after_unknown(
        self,
        function: object,
        given: Sequence[object],
        operands: Sequence[StandIn],
        watched: Mapping[Storage, Node],
        reason: str,
    ) -> None:
        """Marks the arrays that the callee has changed, or may have filled with active values, as lost."""
        trace, real = self.trace, value_of(getattr(function, "_register", function))
        for storage, before in watched.items():
            views = [
                trace.memory.device.view(trace.tape, x.attr.memory, x.attr.layout) for x in (before, storage.source)
            ]
            if not trace.tape.ask(_are_equal, *views):
                self.lose(storage, reason)
            elif storage.source is not before:
                self.link(storage.source, before)
        if self.has_lent:
            self.suspect(reason)
            package = (
                "lanewise"
                if isinstance(function, Private)
                else trace.tape.note(lambda: package_of(getattr(real, "func", real)))
            )
            may_call_back = any(isinstance(x, Closure) or x.__class__ in (FunctionType, MethodType) for x in given)
            is_users = may_call_back or package == "lanewise" or is_own(package, self._home)
            self.suspects_names |= is_users
            if is_users:
                reachable = [each for each in self.shared() if each.layout.writeable]
            else:
                reachable = trace.memory.with_aliases(writable(operands))
            for storage in dict.fromkeys(each for each in reachable if is_users or each not in watched):
                self.lose(storage, reason)


def writable(operands: Sequence[StandIn]) -> list[Storage]:
    return [
        x._storage
        for x in operands
        if isinstance(x, LazyArray) and type(x) is not LazyScalar and x._layout.writeable and not x._storage.is_constant
    ]


def _are_equal(first: Array, second: Array) -> bool:
    return bool(first.tobytes() == second.tobytes())
