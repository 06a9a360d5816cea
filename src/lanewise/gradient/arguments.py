"""Starts a differentiation, and turns arguments into seeds and cotangents into gradients."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lanewise import ir
from lanewise.adjoint.regions import zeros
from lanewise.array.history import twin_of
from lanewise.array.layout import Order, common_order
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.locations import user_line
from lanewise.array.placement import RAW
from lanewise.array.registry import FallbackError
from lanewise.array.stand_in import Symbol
from lanewise.capture.world import World
from lanewise.gradient.steps import Follower
from lanewise.gradient.trees import Tree, taken_apart
from lanewise.ir import Node
from lanewise.ir.dtypes import is_inexact
from lanewise.ir.marks import ARE_LEFT


@contextlib.contextmanager
def following(world: World) -> Iterator[Follower]:
    """Follows active values while it lasts. Differentiations that nest share one follower.

    The trace is strict meanwhile, since a call that is left to NumPy may have no derivative.
    """
    trace = world.trace
    if not trace.memory.device.makes_arrays:
        raise FallbackError(f"{user_line()}: these arrays have no derivatives; compute them into NumPy's first")
    outer = trace.memory.follower
    trace.memory.follower = follower = outer if isinstance(outer, Follower) else Follower(trace, world.home)
    token, was_strict, trace.strict = ARE_LEFT.set(True), trace.strict, True
    follower.depth += 1
    try:
        with trace.memory.holding():
            yield follower
        if follower.refusal is not None:
            raise FallbackError(follower.refusal)
    finally:
        follower.depth -= 1
        ARE_LEFT.reset(token)
        trace.memory.follower, trace.strict = outer, was_strict


class Form(NamedTuple):
    """What a gradient takes from its argument, besides the shape and the dtype."""

    kind: type
    """`float`, `complex`, `LazyScalar` or `LazyArray`."""
    order: Order = None


def node_of(follower: Follower, value: object) -> Node | None:
    """The node of a float or complex number, or of an array of those. None for any other value."""
    value = follower.adopted(follower.trace.current_form(value))
    if isinstance(value, LazyArray | np.generic):
        is_float = value.dtype in RAW and is_inexact(value.dtype.newbyteorder("="))
    else:
        is_float = value.__class__ in (float, complex)
    return follower.trace.read(value) if is_float else None


def described(value: object) -> str:
    if isinstance(value, LazyArray) and type(value) is not LazyScalar:
        return f"an array of {value.dtype} with shape {value.shape}"
    return "None" if value is None else f"of type {value.__class__.__name__}"


def seeded(follower: Follower, name: str, path: str, value: object) -> tuple[object, Node, Form]:
    """What the function gets in an argument's place, its seed and its form.

    The function gets a copy, so the caller's value stays as it is.
    """
    trace = follower.trace
    if (node := node_of(follower, value)) is None:
        raise TypeError(
            f"{name}: {path} is {described(value)}, but a derivative is taken by floats or arrays of floats"
        )
    seed, trace.is_derived = follower.seed(node), True
    if value.__class__ not in (float, complex):
        is_scalar = isinstance(value, np.generic)
        form = Form(LazyScalar) if is_scalar else Form(LazyArray, common_order(follower.adopted(value)))
        return trace.new(seed, form.order, scalar=is_scalar), seed, form
    if trace.only_collects:
        return trace.call(value.__class__, trace.new(seed, scalar=True)), seed, Form(value.__class__)
    symbol = Symbol(trace, trace.tape.call(twin_of, *trace.reals([value], shares=False)), value.__class__, True, True)
    follower.link_value(symbol, seed)
    return symbol, seed, Form(value.__class__)


def gradients(
    follower: Follower, seeds: list[Node], forms: list[Form], cotangents: list[Node | None]
) -> Sequence[object]:
    """The gradients as lazy values. Python's numbers are still scalars, so that all can be computed together."""
    follower.trace.is_derived = True
    return [
        follower.trace.new(
            zeros(seed.shape, seed.dtype) if cotangent is None else ir.cast(cotangent, seed.dtype),
            form.order,
            scalar=form.kind is not LazyArray,
        )
        for seed, form, cotangent in zip(seeds, forms, cotangents, strict=True)
    ]


def as_numbers(world: World, values: Sequence[object], forms: list[Form], others: object) -> Sequence[object]:
    """Turns the gradients by Python's numbers into such numbers. `others` are computed in the same kernels."""
    if any(form.kind in (float, complex) for form in forms) and not world.trace.only_collects:
        world.trace.memory.evaluate(each._storage for each in world.boundary.lazies_in([values, others]))
    pairs = zip(values, forms, strict=True)
    return [world.trace.call(form.kind, x) if form.kind in (float, complex) else x for x, form in pairs]


class Seeds:
    """The arguments that one call is differentiated by."""

    def __init__(self, world: World, follower: Follower, name: str) -> None:
        self._world, self.follower, self._name = world, follower, name
        self.nodes: list[Node] = []
        self.forms: list[Form] = []
        self.trees: list[Tree] = []

    def argument(self, value: object, path: str) -> object:
        tree, leaves = taken_apart(self._world, value, path)
        found = [seeded(self.follower, self._name, *leaf) for leaf in leaves]
        self.nodes += [node for _, node, _ in found]
        self.forms += [form for _, _, form in found]
        self.trees.append(tree)
        return tree.filled(self._world, iter([value for value, _, _ in found]))

    @property
    def tree(self) -> Tree:
        return Tree(tuple, tuple(range(len(self.trees))), tuple(self.trees))
