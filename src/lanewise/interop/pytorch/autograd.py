"""Makes a call with tensors that require gradients one node of autograd. Forward and backward are jitted functions."""

import functools
import sys
from typing import Any

from lanewise.array.operands import leaves, mapped
from lanewise.capture.call import Subject
from lanewise.capture.world import Traced, World
from lanewise.gradient.arguments import Seeds, following
from lanewise.gradient.residuals import detached
from lanewise.gradient.transformed import Transformed
from lanewise.gradient.trees import taken_apart
from lanewise.interop.host import uses_library
from lanewise.interop.pytorch.lender import terms_for
from lanewise.interop.pytorch.tensors import Tensor, check_not_traced, hidden_from_dynamo, is_tensor
from lanewise.jitted.adapters import Function, adapter_for
from lanewise.ops import Operator
from lanewise.report import Report

_NESTS = (tuple, list, dict, slice)


class WithAutograd:
    """The adapter for tensors that require gradients."""

    def takes(self, value: object) -> bool:
        return is_tensor(value) and value.requires_grad and sys.modules["torch"].is_grad_enabled()

    def call(self, jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        return hidden_from_dynamo(_call)(jitted, subject, args, kwargs)

    def explain(self, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> Report:
        """The report of the forward pass."""
        with sys.modules["torch"].no_grad():
            adapter = adapter_for(args, kwargs)
            assert adapter is not None
            return adapter.explain(subject, args, kwargs)


def _requires_grad(value: object) -> bool:
    return is_tensor(value) and value.requires_grad


def _call(jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    values = list(leaves((args, kwargs)))
    inputs = list({id(each): each for each in values if _requires_grad(each)}.values())
    others = [each for each in values if not is_tensor(each)]
    is_as_written = uses_library(jitted, subject, others, inputs[0])
    if is_as_written and not subject.strict:
        _check_no_out(subject, kwargs)
        return subject.call_plainly(*args, **kwargs)
    for tensor in inputs:
        check_not_traced(tensor)
    if (record := jitted._adapted.get(WithAutograd)) is None:
        forward = Transformed(
            Traced(functools.partial(_record, subject), subject.name), subject.precision, subject.strict
        )
        forward._subject = forward._subject._replace(home=subject.home)
        record = jitted._adapted[WithAutograd] = functools.partial(_add_node, subject, forward)
    if not is_as_written:
        jitted._lender = terms_for(jitted, subject)._replace(record=record)
    return record(inputs, *args, **kwargs)


def _check_no_out(subject: Subject, kwargs: dict[str, object]) -> None:
    if kwargs.get("out") is not None and (subject.adds_out or isinstance(subject.function, Operator)):
        raise TypeError(f"{subject.name}: out= cannot be used with tensors that require gradients")


def _add_node(subject: Subject, forward: Transformed, inputs: list[Tensor], /, *args: Any, **kwargs: Any) -> object:
    """Makes the call as a node of autograd. `inputs` has each tensor argument that requires a gradient, once."""
    _check_no_out(subject, kwargs)
    holders, nested, tensor = [], [], sys.modules["torch"].Tensor
    for position, value in enumerate((*args, *kwargs.values())):
        if issubclass(type(value), tensor):
            if value.requires_grad:
                holders.append(position)
        elif isinstance(value, _NESTS):
            nested.append(value)
            if any(map(_requires_grad, leaves(value))):
                holders.append(position)
    before = nested and {id(each): each for each in (*leaves(nested), *args, *kwargs.values())}
    node = _Node(functools.partial(forward, tuple(holders), tuple(inputs), *args, **kwargs))
    outputs = _function().apply(node, *inputs)
    if before and any(is_tensor(each) and id(each) not in before for each in leaves(nested)):
        raise TypeError(f"{subject.name} stores a tensor in an argument, where it would have no gradient; return it")
    if node.result is _TENSOR:
        return outputs[0]
    remaining = iter(outputs)
    return mapped(lambda each: next(remaining) if each is _TENSOR else each, node.result)


def _record(subject: Subject, world: World, holders: Any, inputs: Any, /, *args: object, **kwargs: object) -> object:
    """Traces the forward pass, and gives its result, its pullback and the residuals that this needs.

    `holders` has the positions of the arguments that are among the `inputs`, or hold any.
    """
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
"""Marks the place of a tensor in a result, or among the residuals."""


class _Node:
    """What one call keeps for the backward pass, other than tensors. Autograd keeps those, and watches them."""

    __slots__ = ("forward", "pullback", "residuals", "result")
    pullback: Transformed
    residuals: list[object]
    result: object

    def __init__(self, forward: functools.partial[Any]) -> None:
        self.forward = forward


@functools.cache
def _function() -> Any:
    """Our subclass of `torch.autograd.Function`. It is made on first use, since PyTorch is never imported."""
    torch = sys.modules["torch"]
    tensor = torch.Tensor

    def forward(context: Any, node: _Node, *inputs: Tensor) -> tuple[Tensor, ...]:
        result, node.pullback, residuals = node.forward()
        del node.forward
        context.node = node
        context.set_materialize_grads(False)
        context.save_for_backward(*[each for each in residuals if issubclass(type(each), tensor)])
        node.residuals = [_TENSOR if issubclass(type(each), tensor) else each for each in residuals]
        if type(result) is tensor:
            node.result = _TENSOR
            return (result,)
        node.result = mapped(lambda each: _TENSOR if is_tensor(each) else each, result)
        return tuple(filter(is_tensor, leaves(result)))

    def backward(context: Any, *cotangents: Any) -> tuple[object, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("a jitted function has no second derivative in PyTorch; return `lw.grad` of it instead")
        node, saved = context.node, iter(context.saved_tensors)
        residuals = tuple([next(saved) if each is _TENSOR else each for each in node.residuals])
        given = [each if each is None else each.resolve_conj().resolve_neg() for each in reversed(cotangents)]
        if node.result is _TENSOR:
            cotangent = given[0]
        else:
            cotangent = mapped(lambda each: given.pop() if each is _TENSOR else None, node.result)
        return None, *[each if issubclass(type(each), tensor) else None for each in node.pullback(residuals, cotangent)]

    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Lanewise", (torch.autograd.Function,), members)
