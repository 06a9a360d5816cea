"""A call with tensors that require gradients is one node of PyTorch's autograd. Both ways are jitted functions."""

import functools
import sys
import weakref
from collections.abc import Sequence
from typing import Any

from lanewise.array.operands import leaves, mapped
from lanewise.capture.call import Subject
from lanewise.capture.world import Traced, World
from lanewise.gradient.arguments import Seeds, following
from lanewise.gradient.residuals import detached
from lanewise.gradient.transformed import Transformed
from lanewise.gradient.trees import taken_apart
from lanewise.interop.host import uses_library
from lanewise.interop.pytorch.tensors import Tensor, check_not_traced, hidden_from_dynamo, is_tensor
from lanewise.jitted.adapters import Function, adapter_for
from lanewise.ops import Operator
from lanewise.report import Report

_FORWARD: weakref.WeakKeyDictionary[Function, tuple[Subject, Transformed]] = weakref.WeakKeyDictionary()


class WithAutograd:
    def takes(self, value: object) -> bool:
        return is_tensor(value) and value.requires_grad and sys.modules["torch"].is_grad_enabled()

    def call(self, jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        return hidden_from_dynamo(_call)(jitted, subject, args, kwargs)

    def explain(self, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> Report:
        """Of the way forward."""
        with sys.modules["torch"].no_grad():
            adapter = adapter_for(args, kwargs)
            assert adapter is not None
            return adapter.explain(subject, args, kwargs)


def _requires_grad(value: object) -> bool:
    return is_tensor(value) and value.requires_grad


def _call(jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    values = list(leaves((args, kwargs)))
    inputs = list({id(each): each for each in values if _requires_grad(each)}.values())
    if (subject.adds_out or isinstance(subject.function, Operator)) and kwargs.get("out") is not None:
        raise TypeError(f"{subject.name}: out= cannot be used with tensors that require gradients")
    if not subject.strict and uses_library(subject, [each for each in values if not is_tensor(each)], inputs[0]):
        return subject.call_plainly(*args, **kwargs)
    for tensor in inputs:
        check_not_traced(tensor)
    if _FORWARD.get(jitted, (None,))[0] is not subject:
        forward = Transformed(
            Traced(functools.partial(_record, subject), subject.name), subject.precision, subject.strict
        )
        forward._subject = forward._subject._replace(home=subject.home)
        _FORWARD[jitted] = subject, forward
    holders = tuple([k for k, each in enumerate([*args, *kwargs.values()]) if any(map(_requires_grad, leaves(each)))])
    node = _Node(functools.partial(_FORWARD[jitted][1], holders, tuple(inputs), *args, **kwargs))
    outputs = iter(_function().apply(node, *inputs))
    if any(is_tensor(x) and not any(x is old for old in values) for x in leaves((args, kwargs))):
        raise TypeError(f"{subject.name} stores a tensor in an argument, where it would have no gradient; return it")
    return mapped(lambda each: next(outputs) if each is _TENSOR else each, node.result)


def _record(subject: Subject, world: World, holders: Any, inputs: Any, /, *args: object, **kwargs: object) -> object:
    """`holders` has the positions of the arguments that are among the `inputs`, or hold any."""
    given, inputs = [*args, *kwargs.values()], list(world.iterate(inputs))
    borrowed = [each._storage for each in world.boundary.lazies_in(given) if each._storage.is_derived]
    with following(world) as follower:
        seeds = Seeds(world, follower, subject.name)
        copies: dict[int, Any] = {id(each): seeds.argument(each, "a tensor") for each in inputs}
        before = [each._storage.value for each in copies.values()]
        for position in world.trace.known(holders):
            tree, parts = taken_apart(world, given[position], "an argument")
            given[position] = tree.filled(world, iter([copies.get(id(each), each) for _, each in parts]))
        result = subject.record(world, given[: len(args)], dict(zip(kwargs, given[len(args) :], strict=True)))
        after = [follower.origin_of(each._storage.value) for each in copies.values()]
        if after != before or any(map(follower.is_active, borrowed)):
            raise TypeError(f"{subject.name} writes to a tensor in a way that autograd would miss; write to a copy")
        del copies, given
        return result, *detached(world, seeds, result, borrowed)


_TENSOR = object()
"""In a tree, where a tensor was."""


class _Node:
    """What one call keeps for the way back, but for tensors, which autograd keeps and watches."""

    def __init__(self, forward: functools.partial[Any]) -> None:
        self._forward = forward

    def forward(self, context: Any) -> tuple[Tensor, ...]:
        result, self._pullback, residuals = vars(self).pop("_forward")()
        context.set_materialize_grads(False)
        context.save_for_backward(*filter(is_tensor, residuals))
        self._residuals = [_TENSOR if is_tensor(each) else each for each in residuals]
        self.result = mapped(lambda each: _TENSOR if is_tensor(each) else each, result)
        return tuple(filter(is_tensor, leaves(result)))

    def backward(self, saved: Sequence[Tensor], cotangents: Sequence[Any]) -> tuple[object, ...]:
        if sys.modules["torch"].is_grad_enabled():
            raise RuntimeError("a jitted function has no second derivative in PyTorch; return `lw.grad` of it instead")
        tensors, given = iter(saved), (x if x is None else x.resolve_conj().resolve_neg() for x in cotangents)
        residuals = tuple([next(tensors) if each is _TENSOR else each for each in self._residuals])
        found = self._pullback(residuals, mapped(lambda each: next(given) if each is _TENSOR else None, self.result))
        return tuple([each if is_tensor(each) else None for each in found])


@functools.cache
def _function() -> Any:
    def forward(context: Any, node: _Node, *inputs: Tensor) -> tuple[Tensor, ...]:
        context.node = node
        return node.forward(context)

    def backward(context: Any, *cotangents: Tensor | None) -> tuple[object, ...]:
        return None, *context.node.backward(context.saved_tensors, cotangents)

    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Lanewise", (sys.modules["torch"].autograd.Function,), members)
