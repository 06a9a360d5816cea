"""Records a loop once, runs it as one node, and brings the frame to where it ended."""

from __future__ import annotations

import ast
import contextlib
import functools
import traceback
from collections.abc import Hashable
from typing import Any

from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves
from lanewise.array.registry import Unsupported
from lanewise.body.code import Refusal
from lanewise.body.joins import Join
from lanewise.body.trace import BodyTrace
from lanewise.capture import scopes
from lanewise.capture.iteration import Iteration, itself
from lanewise.capture.loops import resumption
from lanewise.capture.loops.branches import RESULT
from lanewise.capture.loops.expressions import Activation
from lanewise.capture.loops.inlining import CalleeError
from lanewise.capture.loops.plain import Ending, by_python, run_plainly
from lanewise.capture.loops.repeating import SHORT_LOOP, Loops
from lanewise.capture.loops.series import rounds_of, series_of
from lanewise.capture.loops.slots import Slots
from lanewise.capture.loops.unrolled import MOST_ROUNDS_ON_SIZES
from lanewise.capture.loops.world import Findings
from lanewise.capture.procedure import LoopSite
from lanewise.capture.variables import Variables
from lanewise.ir.loops import CompileFailure, variables_in
from lanewise.runtime.debug import debug_log
from lanewise.tape import ABSENT

_RETURNED, _FINISHED = "returned", "finished"
_FAULT = "from here on, a loop raises, or needs what compiled code lacks, such as an integer of more than 64 bits"
_RESUMED = "it needs what compiled code lacks, such as a large integer; so Python runs the rest"


def run(frame: Variables, site: LoopSite, iterable: object, is_long: bool) -> Ending | str | None:
    """Records the loop and runs it as compiled code.

    If that cannot be done it gives the reason, and if the loop is better unrolled it gives None. Nothing has then
    happened. `is_long` says that the loop has been unrolled for many rounds already.
    """
    world, series = frame.world, None if iterable is ABSENT else series_of(iterable, set())
    if isinstance(site.node, ast.For) and (series is None or _has_iterators(frame)):
        return None
    if world.trace.are_errors_watched():
        return f"{site.place}: loop: the program asks for floating-point errors, which kernels do not report"
    findings = Findings(Slots(world))
    while True:
        known = findings.extent
        with contextlib.closing(Loops(world, BodyTrace(world.trace), findings)) as walker:
            try:
                with walker.trace.recording():
                    before = _recorded(walker, frame, site, series)
            except (Exception, Refusal) as error:
                if log := debug_log():
                    log(f"the loop at {site.place} is not compiled", "".join(traceback.format_exception(error)))
                if len(findings.slots.found) > known[0]:
                    continue
                name = str(error) if type(error) is CalleeError else type(error).__name__
                reason = str(error) if isinstance(error, Refusal | Unsupported) else f"it raises {name}"
                return f"{walker.line or site.place}: loop: {reason}"
            if before is None or (not is_long and _only_counts(walker, site, series)):
                return None
            if findings.extent == known:
                world.effort += walker.effort
                walker.watch()
                try:
                    outcome = walker.exits.run(walker.trace.code.statements, _fault_of)
                except CompileFailure as failure:
                    return f"{site.place}: loop: {failure}"
                except (MemoryError, OverflowError):
                    return f"{site.place}: loop: there is no memory for the largest arrays that a round could make"
                return _ended(frame, site, findings.slots, before, outcome)


def _only_counts(walker: Loops, site: LoopSite, series: object) -> bool:
    """Whether the loop only does a little arithmetic on sizes. If it is unrolled, its results can still be sizes."""
    code = walker.trace.code
    used = variables_in(code.statements) & code.variables.keys()
    is_on_integers = all(code.variables[x].capacity is None and code.variables[x].dtype.kind in "bi" for x in used)
    if not site.is_straight or not is_on_integers or any(isinstance(code.given.get(x), LazyArray) for x in used):
        return False
    return series is None or walker.is_at_most(walker.length, MOST_ROUNDS_ON_SIZES)


def _fault_of(outcome: object) -> str | None:
    """What an exported loop says where Python would have taken over."""
    return f"{_place(outcome)}: {_FAULT}" if type(outcome) is list else None


def _place(point: resumption.Point) -> str:
    level = point[-1][0]
    return f"{level.scope.procedure.code.co_filename}:{level.statement.lineno}"


def _has_iterators(frame: Variables) -> bool:
    """Whether a variable holds an iterator. The loop may then be drawing from one that is used elsewhere too."""
    values = [*frame.values.values(), *(getattr(cell, "value", None) for cell in frame.cells.values())]
    return any(isinstance(each, Iteration) and each is not frame.values.get(scopes.ITERATOR) for each in leaves(values))


def _recorded(walker: Loops, frame: Variables, site: LoopSite, series: object) -> dict[Hashable, object] | None:
    """Records the loop and its exits. Gives the values from before it, or None if it is short enough to unroll."""
    trace, node, procedure = walker.trace, site.node, frame.procedure
    walker.activation = Activation(frame, procedure.variables - procedure.cells, node)
    if isinstance(node, ast.For):
        walker.length = count = rounds_of(walker, trace, series).length
        if site.can_be_short and walker.is_at_most(count, SHORT_LOOP):
            return None
    live = procedure.liveness.before[node]
    with trace.hoisting():
        before: dict[Hashable, object] = {
            name: frame[name] if name in live and frame.has(name) else ABSENT for name in site.assigned
        }
        before |= {number: slot.read(frame.world) for number, slot in enumerate(walker.slots.found)}
    walker.values, walker.activation.returns = dict(before), (returns := Join(trace))
    endings = [(_FINISHED, *state) for state in walker.loop(node, series)]
    endings += [(_RETURNED, *state) for state in returns.close()]
    for ending, trace.code.path, values in endings:
        trace.code.path.statements.append(walker.exits.add((ending, values)))
    if walker.fixed_exit:
        walker.line = walker.fixed_exit
        raise Refusal("only other code can change this test, so Python must read it in each round")
    return before


def _ended(frame: Variables, site: LoopSite, slots: Slots, before: dict[Hashable, object], outcome: Any) -> Ending:
    """Stores the variables and slots that the loop has left, and lets Python go on if a check has failed."""
    is_resumed = type(outcome) is list
    values, last_values = (outcome[0][1], outcome[-1][1]) if is_resumed else (outcome[1], outcome[1])
    for name in site.assigned:
        frame.values[name] = values.get(name, ABSENT)
    for number, slot in enumerate(slots.found):
        if (value := last_values[number]) is not before[number] and value is not ABSENT:
            slot.write(frame.world, value)
    if is_resumed:
        return _resumed(frame, site, outcome)
    if outcome[0] == _RETURNED:
        return Ending(has_returned=True, result=values[RESULT], has_run_out=False)
    return Ending(has_returned=False, result=None, has_run_out=values.get(RESULT, False))


def _resumed(frame: Variables, site: LoopSite, point: resumption.Point) -> Ending:
    """Has Python run the rest of the loop, from a point that may lie within functions that it has called."""
    (first, _, loops), *called = point
    world, inner = frame.world, []
    for level, values, inner_loops in called:
        scope = level.scope
        code = resumption.code_of_function(scope.procedure, level.statement, level.call)
        if world.dry_run is not None:
            world.dry_run.isolate_globals(scope.namespace, code)
        variables = tuple([(name, x) for name, x in values.items() if type(name) is str and x is not ABSENT])
        cells = tuple([scope.cells[name] for name in code.co_freevars])
        inner.append((code, functools.partial(itself, scope.namespace), cells, variables, tuple(inner_loops)))
    code = resumption.code_of_loop(site, first.statement, first.call)
    reason = f"{_place(point)}: loop: {_RESUMED}"
    return by_python(frame, site, code, run_plainly, (resumption.resumption, tuple(loops), *inner), reason)
