"""Decides when a function is better off without tracing.

Costs and savings are estimated from counts and never from a clock, so a program takes the same paths at every run.
All are in nanoseconds.
"""

import collections
import math
import sys

from lanewise.ir import Node, sizes
from lanewise.jitted.call import TracedCall

_CALL = 250_000
_OPERATION = 30_000
"""These are twice what a loop of small calls shows, since a large kernel drives the tracer out of the cache."""
_EVALUATION = 80_000
_VALUE_SURVEYED = 3_000
_NAME_READ = 400
_PLANNING = 6
"""How many times dearer a trace is when the passes have to run."""
_NUMPY_OPERATION = 600
_NUMPY_BYTE = 0.065
_NUMPY_SLOW_ELEMENT = 1.5
"""For each element of a mask or an index, and of rows too short for NumPy's loops."""
_SLOW_IN_NUMPY = frozenset({"where", "gather", "scatter", "scan"})
_NUMPY_MATH_BYTE = 0.3
"""For each byte that `exp` and its like give."""
_SELECTED_SHARE = 0.25
"""Kernels work on all the elements, and NumPy on those that a mask selects."""
_KERNEL_BYTE = 0.025
_CACHED_OPERATION = 13_000_000
"""Bytes. The arrays of smaller operations stay in cache, where both NumPy and kernels are this much quicker:"""
_CACHED_SHARE = 0.25

_REPLAYABLE_TRACES = 32
"""How many in a row may fail to pay. They are an investment, which later calls usually repay."""
_OTHER_TRACES = 2
_PLAIN_TIME_PER_RETRY = 50
_CALLS_BETWEEN_SURVEYS = 1000


class Ledger:
    def __init__(self) -> None:
        self.verdict: str | None = None
        """Why small calls take the ordinary path."""
        self._obstacle: str | None = None
        self._debt = 0.0
        """The losses so far, with each trace's as a share of its cost."""
        self._saving_per_replay = 0.0
        self._recent: collections.deque[int] = collections.deque(maxlen=64)

    def enter_obstacle(self, obstacle: str) -> int:
        """As `enter`, for a call that could not be traced. Looking again at every call would be slow."""
        is_again, self._obstacle = obstacle == self._obstacle, obstacle
        if is_again:
            self.verdict = obstacle
        return _CALLS_BETWEEN_SURVEYS if is_again else 0

    def enter(self, call: TracedCall, replays: int) -> int:
        """How many calls like this one should now take the ordinary path. `replays` counts those since the last."""
        counts, self._obstacle = call.trace.counts, None
        cost = _cost(call) * (1 if counts.elements in self._recent else _PLANNING)
        self._recent.append(counts.elements)
        allowance = _OTHER_TRACES if call.replay is None else _REPLAYABLE_TRACES
        numpy_time = _numpy_time(call)
        gain = (numpy_time - _kernel_time(call)) / cost
        owed = max(self._debt - replays * self._saving_per_replay, 0)
        self._debt = min(owed + 1, allowance) if gain < 1 else max(owed + 1 - gain, 0)
        self._saving_per_replay = numpy_time / cost
        if self._debt < allowance and not call.trace.gave_up:
            return 0
        if call.replay is None:
            self.verdict = verdict_on(call) or "its shapes change at every call"
            self._debt = 0  # larger calls are judged afresh
            return sys.maxsize
        self.verdict = "its shapes or numbers change too often for tracing to pay"
        return math.ceil(_PLAIN_TIME_PER_RETRY / self._saving_per_replay)


def verdict_on(call: TracedCall) -> str | None:
    """Why it would not pay to trace such a call again and again."""
    if call.trace.gave_up:
        return call.trace.gave_up
    pays = _numpy_time(call) - _kernel_time(call) >= _cost(call)
    return None if pays else "tracing it at every call costs more than it saves"


def _cost(call: TracedCall) -> float:
    counts = call.trace.counts
    outside = call.survey.effort * _VALUE_SURVEYED + call.scope.reads * _NAME_READ
    return _CALL + counts.operations * _OPERATION + counts.evaluations * _EVALUATION + outside


def _numpy_time(call: TracedCall) -> float:
    nodes = [node for program in call.trace.programs for node in program.nodes]
    moving = _numpy_bytes(call) * _NUMPY_BYTE * _share(call)
    computing = sum(_bytes(node) for node in nodes if node.op == "apply") * _NUMPY_MATH_BYTE
    computing *= _SELECTED_SHARE if call.trace.has_selections else 1
    return (call.trace.counts.operations + 1) * _NUMPY_OPERATION + moving + computing + sum(map(_slowness, nodes))


def _slowness(node: Node) -> float:
    shape = node.args[0].shape if node.op == "reduce" else node.shape
    has_short_rows = node.op in ("view", "reduce") and len(shape) > 1 and shape[-1] in (2, 3, 4)
    if node.op == "update" and len(node.args) == 3:
        return sizes.estimate_count(node.args[2].shape) * _NUMPY_SLOW_ELEMENT
    return sizes.estimate_count(shape) * _NUMPY_SLOW_ELEMENT if has_short_rows or node.op in _SLOW_IN_NUMPY else 0


def _kernel_time(call: TracedCall) -> float:
    moved = sum(_bytes(node) for program in call.trace.programs for node in (*program.inputs, *program.roots))
    return moved * _KERNEL_BYTE * _share(call)


def _numpy_bytes(call: TracedCall) -> int:
    floats = [node for program in call.trace.programs for node in program.nodes if node.dtype.kind == "f"]
    return call.trace.counts.elements * max([4, *(node.dtype.itemsize for node in floats if node.shape)])


def _share(call: TracedCall) -> float:
    return _CACHED_SHARE if _numpy_bytes(call) < _CACHED_OPERATION * call.trace.counts.operations else 1


def _bytes(node: Node) -> int:
    return sizes.estimate_count(node.shape) * node.dtype.itemsize
