"""A long loop that cannot be recorded, but whose rounds are worth it. Each of them is a jitted call.

So a loop that prints, appends or calls a library still fuses its work and compiles its inner loops, and neither its
first call nor its tape grows with its length.
"""

import ast
import functools
import itertools
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import NamedTuple

from lanewise.capture import scopes
from lanewise.capture.procedure import Definition, LoopSite, made_up
from lanewise.capture.standard.registry import handles
from lanewise.capture.world import World

_ITEM, _ONCE = ".item", ".once"
_GOES_ON, _BREAKS, _RUNS_OUT = ".goes on", ".breaks", ".runs out"
"""The first item of a round's result, unless that is what the function returns."""


class Round(NamedTuple):
    """A function of the item and the variables, which gives how the round ended and those that it may have changed."""

    definition: Definition
    taken: tuple[str, ...]
    given: tuple[str, ...]


@functools.lru_cache(maxsize=256)
def round_of(site: LoopSite) -> Round | None:
    """None if its variables may be unbound when it ends, or may be read once it has raised."""
    procedure, node = site.procedure, site.node
    if any(isinstance(each, ast.Try | ast.Delete) for each in scopes.nodes_of(procedure.tree.body)):
        return None
    live = procedure.liveness.at_head[node] | procedure.liveness.after[node]
    taken = tuple([name for name in site.variables if name in live])
    given = tuple([name for name in taken if name in site.assigned])

    def ending(how: str) -> ast.stmt:
        return ast.Return(ast.Tuple([ast.Constant(how), *map(scopes.load, given)], ast.Load()))

    first = (
        ast.Assign([node.target], scopes.load(_ITEM))
        if isinstance(node, ast.For)
        else ast.If(ast.UnaryOp(ast.Not(), node.test), [ending(_RUNS_OUT)], [])
    )
    once = ast.For(scopes.store(_ONCE), ast.Tuple([ast.Constant(0)], ast.Load()), node.body, [ending(_GOES_ON)])
    body = [
        *map(ast.Nonlocal, ([name] for name in site.cells)),
        *map(ast.Global, ([x] for x in sorted(procedure.globals))),
    ]
    parameters = scopes.parameters_named([_ITEM, scopes.LOCALS, *taken])
    tree = scopes.function(procedure.code.co_name, parameters, [*body, first, once, ending(_BREAKS)], node)
    return Round(
        made_up(scopes.compiled(tree, site.cells, procedure.code, procedure.code.co_qualname), tree), taken, given
    )


def call_first(function: Callable[..., object], /, *args: object) -> object:
    """What is jitted. The function is an argument, since each call of the loop's own has other cells."""
    return function(*args)


@handles(call_first)
def _call_first(world: World, function: object, /, *args: object) -> object:
    return world.call(function, *args)


def run_rounds(
    each: Round,
    jitted: Callable[..., object],
    function: FunctionType,
    state: dict[str, object],
    items: Iterable[object] | None,
) -> object:
    """It leaves the state as `scopes.rest_of_loop` does."""
    how = _RUNS_OUT
    for item in itertools.repeat(None) if items is None else items:
        result = jitted(function, item, None, *map(state.__getitem__, each.taken))
        if (
            type(result) is not tuple
            or not result
            or type(result[0]) is not str
            or result[0] not in (_GOES_ON, _BREAKS, _RUNS_OUT)
        ):
            return result
        state.update(zip(each.given, result[1:], strict=True))
        if (how := result[0]) != _GOES_ON:
            break
    state[scopes.ENDING] = how != _BREAKS
    return None
