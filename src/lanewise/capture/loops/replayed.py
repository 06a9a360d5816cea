"""Replays the rounds of a long loop that cannot be recorded. Each *block* of a few rounds is a jitted call.

So a loop that prints, appends or calls a library still fuses its work and compiles its inner loops, and neither its
first call nor its tape depends on its length.
"""

import ast
import functools
import itertools
import operator
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, NamedTuple, TypeGuard

from lanewise.capture import scopes
from lanewise.capture.iteration import PLAIN_ITERATORS
from lanewise.capture.loops.plain import run_plainly
from lanewise.capture.procedure import Definition, LoopSite, made_up
from lanewise.capture.standard.registry import handles
from lanewise.capture.values import make_function
from lanewise.capture.world import Outside, World
from lanewise.tape import ABSENT

BLOCKS = (16, 4, 1)
"""How many rounds a call may take. Each has its own code, so any count needs only these three."""

_ITEM, _DRAWN, _DRAW, _ONCE = ".item", ".drawn", ".draw", ".once"
_GOES_ON, _BREAKS, _RUNS_OUT = ".goes on", ".breaks", ".runs out"
"""The first item of a block's result, unless that is what the function returns."""


class Pace(NamedTuple):
    """How the rest of a loop is replayed."""

    block: int
    """The most rounds in one call."""
    rounds: int | None
    """After so many, Python runs the others, since they would not pay for a trace each."""


class Carried(NamedTuple):
    """The variables that a block takes, and those that it gives back after how it ended."""

    taken: tuple[str, ...]
    given: tuple[str, ...]


@functools.lru_cache(maxsize=256)
def carried_by(site: LoopSite) -> Carried | None:
    """The variables of a loop's blocks. None if they may be unbound when a round ends, or be read after it raises."""
    procedure, node = site.procedure, site.node
    for each in scopes.nodes_of(procedure.tree.body):
        if isinstance(each, ast.Try | ast.Delete) or (_may_catch(each) and node in ast.walk(each)):
            return None
    live = procedure.liveness.at_head[node] | procedure.liveness.after[node]
    taken = tuple([name for name in site.variables if name in live])
    return Carried(taken, tuple([name for name in taken if name in site.assigned]))


def _may_catch(node: ast.AST) -> bool:
    """Whether it is a `with` that may swallow an exception."""
    callees = [getattr(item.context_expr, "func", None) for item in node.items] if isinstance(node, ast.With) else []
    return any(getattr(each, "attr", None) != "errstate" for each in callees)


@functools.lru_cache(maxsize=768)
def _block(site: LoopSite, carried: Carried, rounds: int) -> Definition:
    """A function that runs so many rounds. It takes the item, or for several rounds the iterator, and the variables."""
    procedure, node = site.procedure, site.node

    def ending(how: str) -> ast.stmt:
        return ast.Return(ast.Tuple([ast.Constant(how), *map(scopes.load, carried.given)], ast.Load()))

    def unless(test: ast.expr) -> ast.stmt:
        return ast.If(ast.UnaryOp(ast.Not(), test), [ending(_RUNS_OUT)], [])

    start: list[ast.stmt]
    if isinstance(node, ast.While):
        start = [unless(node.test)]
    elif rounds == 1:
        start = [ast.Assign([node.target], scopes.load(_ITEM))]
    else:
        start = [
            ast.Assign([scopes.store(_DRAWN)], ast.Call(scopes.load(_DRAW), [scopes.load(_ITEM)], [])),
            unless(scopes.load(_DRAWN)),
            ast.Assign([node.target], ast.Subscript(scopes.load(_DRAWN), ast.Constant(0), ast.Load())),
        ]
    turns, on = ast.Tuple([ast.Constant(0)] * rounds, ast.Load()), [ending(_GOES_ON)]
    if rounds == 1:
        work = [*start, ast.For(scopes.store(_ONCE), turns, node.body, on)]
    else:
        work = [ast.For(scopes.store(scopes.TURN), turns, [*start, *node.body], on)]
    body = [*(ast.Nonlocal([x]) for x in site.cells), *(ast.Global([x]) for x in sorted(procedure.globals))]
    parameters = scopes.parameters_named([_ITEM, _DRAW, *carried.taken])
    tree = scopes.function(procedure.code.co_name, parameters, [*body, *work, ending(_BREAKS)], node)
    return made_up(scopes.as_part(scopes.compiled(tree, site.cells, procedure.code, procedure.code.co_qualname)), tree)


def call_first(function: Callable[..., object], /, *args: object) -> object:
    """The function that is jitted for a loop. The block is an argument, since each run of the loop has other cells."""
    return function(*args)


@handles(call_first)
def _call_first(world: World, function: object, /, *args: object) -> object:
    return world.call(function, *args)


def _draw(iterator: Iterator[object]) -> tuple[object, ...]:
    """The next item, or none."""
    return tuple(itertools.islice(iterator, 1))


@handles(_draw)
def _draw_in_trace(world: World, iterator: Outside) -> tuple[object, ...]:
    """Only an iterator that has `_sources` comes here, so no pending work need be done first."""
    register = world.tape.call(next, iterator._register, ABSENT, commits=True)
    item = world.boundary.take(register, iterator._origin.then("[...]"))
    return () if item is ABSENT else (item,)


def _sources(iterator: Any) -> list[object] | None:
    """The iterators over plain containers that this one draws from. None if it may run code or read an array."""
    if type(iterator) in PLAIN_ITERATORS:
        return [iterator]
    if type(iterator) not in (zip, enumerate):
        return None
    parts = [_sources(each) for each in iterator.__reduce__()[1] if type(each) is not int]
    return None if None in parts else [source for part in parts for source in part or ()]


def _blocks(items: Iterator[object] | None, most: int) -> Iterator[tuple[int, object]]:
    """For each call: the number of its rounds, and its first argument."""
    if items is None:
        yield from itertools.repeat((next(rounds for rounds in BLOCKS if rounds <= most), None))
        return
    sources = _sources(items) if most > 1 else None
    for rounds in BLOCKS[:-1]:
        while sources and rounds <= min(most, *map(operator.length_hint, sources)):
            yield rounds, items
    yield from zip(itertools.repeat(1), items)


def _is_ending(result: Any) -> TypeGuard[tuple[Any, ...]]:
    """Whether a block has given how it ended and its variables, and not what the function returns."""
    has_text = type(result) is tuple and bool(result) and type(result[0]) is str
    return has_text and result[0] in (_GOES_ON, _BREAKS, _RUNS_OUT)


def run_rounds(
    site: LoopSite,
    carried: Carried,
    pace: Pace,
    jitted: Callable[..., object],
    plain: FunctionType,
    state: dict[str, object],
    items: Iterator[object] | None,
) -> object:
    """The `Runner` that calls jitted blocks. It does what `plain` would, which is made of the site's code."""
    how, done, functions = _RUNS_OUT, 0, dict[int, tuple[FunctionType, Definition]]()
    for rounds, first in _blocks(items, pace.block):
        if rounds not in functions:
            block = _block(site, carried, rounds)  # its code is known for as long as it is kept
            functions[rounds] = make_function(block.code, plain.__globals__, plain.__closure__ or ()), block
        result = jitted(functions[rounds][0], first, _draw, *map(state.__getitem__, carried.taken))
        if not _is_ending(result):
            return result
        state.update(zip(carried.given, result[1:], strict=True))
        if (how := result[0]) != _GOES_ON:
            break
        if (done := done + rounds) >= (pace.rounds or done + 1):
            del first, result
            return run_plainly(plain, state, items)
    state[scopes.ENDING] = how != _BREAKS
    return None
