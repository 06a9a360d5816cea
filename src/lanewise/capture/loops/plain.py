"""Hands the rest of a loop to Python, as one step of the tape."""

import functools
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any, TypeAlias

from lanewise.array.boundary import Origin
from lanewise.array.dispatch import Manner
from lanewise.array.stand_in import Held
from lanewise.capture import scopes
from lanewise.capture.procedure import LoopSite
from lanewise.capture.values import make_function
from lanewise.capture.variables import Unread, Variables
from lanewise.tape import ABSENT

Runner: TypeAlias = Callable[[FunctionType, dict[str, object], Any], object]
"""Runs the rest of a loop. It takes the plain function for that, the variables and the items."""


class Ending:
    """How a loop has ended. To the instrumented code it is a loop with no rounds left."""

    def __init__(self, has_returned: bool, result: object, has_run_out: object) -> None:
        self._has_returned, self._result, self._has_run_out = has_returned, result, has_run_out

    def __iter__(self) -> Iterator[object]:
        return iter(())

    def goes_on(self) -> bool:
        return False

    def finish(self) -> bool:
        return self._has_returned

    def result(self) -> object:
        result, self._result = self._result, None
        return result

    def has_run_out(self) -> bool:
        return bool(self._has_run_out)


def run_plainly(function: FunctionType, state: dict[str, object], items: object) -> object:
    """The `Runner` that just calls the function, which is made by `scopes.rest_of_loop`."""
    return function(state, locals, items)


def by_python(
    frame: Variables,
    site: LoopSite,
    code: CodeType,
    runner: Runner,
    items: tuple[object, ...],
    reason: str,
    is_certain: bool = False,
) -> Ending:
    """Records the step in which Python runs the rest of a loop, and gives how that ended.

    `items` is a function and its arguments, which give what the code goes over. Unless the step `is_certain` to be a
    fallback, it may be there only to raise an error, and is reported only if it does not.
    """
    world = frame.world
    names = [name for name in site.variables if frame.has(name)]
    values = [frame[name] for name in names]
    cells = tuple([frame.cells[name] for name in code.co_freevars])
    lazies = [*world.boundary.lazies_in((values, cells, items))]
    origin = Origin("", any(x._storage.is_derived for x in lazies), world.trace.lengths((), lazies), from_data=True)
    with world.boundary.for_untraced_code():
        state = world.tape.call(dict, *world.trace.reals([tuple(zip(names, values, strict=True))], True)[:1])
    del values, lazies
    frame.values.update({x: Unread(state, origin._replace(path=f"{x} after {site.place}")) for x in site.assigned})
    world.boundary.tidy()
    dry_run = world.dry_run
    if dry_run is not None:
        dry_run.isolate_globals(frame.namespace, code)
    run = functools.partial(_run, runner, code, frame.namespace, None if dry_run is None else dry_run.copy)
    operands = Held(world.trace, state, dict), cells, *items
    world.trace.fallbacks += [reason] * is_certain
    result = world.trace.step(run, operands, {}, Manner.UNKNOWN, origin=origin._replace(path=site.place))
    world.trace.fallbacks += [reason] * (not is_certain)
    ending = world.tape.same(world.tape.call(dict.get, state, scopes.ENDING, ABSENT))
    return Ending(ending is ABSENT, result, ending is True)


def _run(
    runner: Runner,
    code: CodeType,
    namespace: dict[str, object],
    copy: Callable[[CellType], Any] | None,
    state: dict[str, object],
    cells: tuple[CellType, ...],
    make: Callable[..., object],
    *args: object,
) -> object:
    """The step itself. In a dry run, `copy` isolates the cells."""
    if copy is not None:
        cells = tuple(map(copy, cells))
    return runner(make_function(code, namespace, cells), state, make(*args))
