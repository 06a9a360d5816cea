"""`lw.grad`, `lw.value_and_grad` and `lw.vjp`."""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from lanewise import ir
from lanewise.adjoint.rules import cotangent_type
from lanewise.capture.standard.registry import handles
from lanewise.capture.values import Partial
from lanewise.capture.world import Traced, World
from lanewise.gradient.arguments import Seeds, as_numbers, described, following, gradients, node_of
from lanewise.gradient.backward import pull_back
from lanewise.gradient.residuals import detached
from lanewise.gradient.steps import Follower
from lanewise.gradient.transformed import Transformed
from lanewise.ir import Node, Precision
from lanewise.jitted.jit import Jitted, JittedMethod, home_of

Positions: TypeAlias = int | Sequence[int]


def grad(function: Callable[..., Any], argnums: Positions = 0, has_aux: bool = False) -> Jitted[..., Any]:
    """A jitted function that gives the gradient of `function`'s scalar result by the arguments at `argnums`.

    An argument may be an array, a float, or tuples, lists and dicts of those, and its gradient has the same structure,
    shapes and dtypes. For a tuple of positions it gives a tuple. With `has_aux`, `function` returns `(value, aux)`, and
    the result is `(gradient, aux)`. A call with no derivative on the way to the value raises `FallbackError`.
    """
    return _jitted("grad", function, argnums, has_aux)


def value_and_grad(function: Callable[..., Any], argnums: Positions = 0, has_aux: bool = False) -> Jitted[..., Any]:
    """As `grad`, but the result is `(value, gradient)`, or with `has_aux` it is `((value, aux), gradient)`."""
    return _jitted("value_and_grad", function, argnums, has_aux)


def vjp(function: Callable[..., Any], /, *args: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Calls `function(*args)` once, and gives its result and a pullback.

    The pullback takes a cotangent with the result's structure and shapes, and gives a tuple with a gradient for each
    argument. It may be called any number of times, and later changes to the arrays do not reach it.
    """
    _check_callable("vjp", function)
    inner = _unwrapped(function)
    key: Any = function if isinstance(function, Jitted) else getattr(inner, "__code__", type(inner))
    pair: tuple[Any, Any] = _forward(key, *_options(function), home_of(inner))(function, *args)
    return pair


def _check_callable(name: str, function: object) -> None:
    if not callable(function):
        raise TypeError(f"{name} takes a function, not {function.__class__.__name__}")


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return function.func if isinstance(function, JittedMethod) else function


def _options(function: Callable[..., Any]) -> tuple[Precision, bool]:
    inner = _unwrapped(function)
    return (inner._subject.precision, inner._subject.strict) if isinstance(inner, Jitted) else ("accurate", False)


def _positions(name: str, argnums: Positions) -> int | tuple[int, ...]:
    try:
        return tuple(map(operator.index, argnums)) if isinstance(argnums, Sequence) else operator.index(argnums)
    except TypeError:
        raise TypeError(f"{name}: argnums must be an integer or a tuple of integers, not {argnums!r}") from None


def _jitted(name: str, function: Callable[..., Any], argnums: Positions, has_aux: bool) -> Transformed:
    _check_callable(name, function)
    record = functools.partial(_gradient, name, _positions(name, argnums), bool(has_aux))
    title = f"{name}({getattr(function, '__name__', type(function).__name__)})"
    return Transformed(Traced(record, title, function), *_options(function))


@handles(grad, value_and_grad, with_function=True)
def _within_a_trace(
    kind: Callable[..., object], world: World, function: object, argnums: Positions = 0, has_aux: object = False
) -> Partial:
    """`grad` or `value_and_grad`, called by a function that is itself being traced."""
    argnums = _positions(
        kind.__name__, world.trace.known(tuple(world.iterate(argnums)) if isinstance(argnums, Sequence) else argnums)
    )
    return Partial(world, _derivative(kind.__name__, argnums, bool(has_aux)), (function,), {})


@functools.lru_cache(maxsize=256)
def _derivative(name: str, argnums: int | tuple[int, ...], has_aux: bool) -> Transformed:
    """A jitted gradient that takes the function to differentiate as its first argument."""
    return Transformed(Traced(functools.partial(_gradient, name, argnums, has_aux), name))


@functools.lru_cache(maxsize=256)
def _forward(key: Hashable, precision: Precision, strict: bool, home: frozenset[str]) -> Transformed:
    """The jitted forward pass of `vjp`. Each function has its own, under `key`, so that its calls replay."""
    jitted = Transformed(Traced(_vjp, "vjp"), precision, strict)
    jitted._subject = jitted._subject._replace(home=home)
    return jitted


def _gradient(
    name: str,
    argnums: int | tuple[int, ...],
    has_aux: bool,
    world: World,
    function: object,
    /,
    *args: object,
    **kwargs: object,
) -> object:
    """Traces a call of the function, and then its backward pass."""
    positions = (argnums,) if isinstance(argnums, int) else argnums
    if any(not -len(args) <= k < len(args) for k in positions):
        raise TypeError(f"{name}: argnums is {argnums}, but the call has {len(args)} positional arguments")
    if len({k % len(args) for k in positions}) < len(positions):
        raise ValueError(f"{name}: argnums {argnums} names an argument twice")
    with following(world) as follower:
        seeds, given = Seeds(world, follower, name), list(args)
        for k in positions:
            given[k] = seeds.argument(args[k], f"argument {k % len(args)}")
        result = world.call(function, *given, **kwargs)
        value, aux = _with_aux(world, name, result) if has_aux else (result, None)
        node = _scalar(follower, name, value)
        results = [] if node is None else [(node, ir.constant(1, cotangent_type(node.dtype)))]
        found = gradients(follower, seeds.nodes, seeds.forms, pull_back(follower, seeds.nodes, results, follower.links))
    found = as_numbers(world, found, seeds.forms, (value if name != "grad" else None, aux))
    gradient = (seeds.trees[0] if isinstance(argnums, int) else seeds.tree).filled(world, iter(found))
    if name == "grad":
        return (gradient, aux) if has_aux else gradient
    return (value, aux) if has_aux else value, gradient


def _with_aux(world: World, name: str, result: object) -> list[object]:
    if not isinstance(result, tuple | list) or len(parts := list(world.iterate(result))) != 2:
        raise TypeError(f"{name}: with has_aux the function must return a pair, but its result is {described(result)}")
    return parts


def _scalar(follower: Follower, name: str, value: object) -> Node | None:
    if type(value) is int:
        return None
    if (node := node_of(follower, value)) is None or node.shape or node.dtype.kind == "c":
        hint = "sum it, or use `lw.vjp`" if isinstance(value, np.ndarray) else "use has_aux for further results"
        raise TypeError(f"{name}: the function must return a real scalar, but its result is {described(value)}; {hint}")
    return node


@handles(vjp)
def _vjp(world: World, function: object, /, *args: object) -> object:
    with following(world) as follower:
        seeds = Seeds(world, follower, "vjp")
        result = world.call(function, *[seeds.argument(x, f"argument {k}") for k, x in enumerate(args)])
        pullback, residuals = detached(world, seeds, result)
    return result, Partial(world, pullback, (residuals,), {})
