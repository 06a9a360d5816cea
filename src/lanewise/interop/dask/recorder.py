"""Does operations on deferred arrays. It builds Dask's graph, and computes nothing that Dask would not."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from lanewise.array import operands
from lanewise.array.locations import user_line
from lanewise.array.registry import Method, Unsupported, name_of
from lanewise.interop.dask.conversions import AS_ARRAY, Conversion, gives_views, is_numpys_alone, targets_of
from lanewise.interop.dask.deferred import Deferred
from lanewise.interop.dask.rules import Fuser
from lanewise.interop.dask.spellings import for_dask, for_numpy, for_stage, with_out
from lanewise.interop.dask.stage import Step
from lanewise.interop.dask.values import Layers, Value, with_operands
from lanewise.ir import Array
from lanewise.ops import Operator
from lanewise.runtime._native import call_exchanged

DEEPEST_STAGE = 128
"""A longer run of steps is cut into several stages, which keeps each quick to compile."""

_GEOMETRY = ("shape", "dtype", "ndim", "chunks")


class Recorder:
    """Does each operation of one call: in a stage if a rule allows, and else by Dask's own function."""

    def __init__(self, layers: Layers) -> None:
        self.left_to_dask: list[str] = []
        self._layers, self._fuser = layers, Fuser(layers.array_of)
        self._shared: dict[int, Deferred] = {}
        """The deferred array for each of Dask's arrays that other code has, by that array's `id`."""

    # Dask's own arrays

    def deferred(self, value: object) -> object:
        """The deferred array for one of Dask's that other code has. Any other value stays as it is."""
        if not isinstance(value, da.Array):
            return value
        if id(value) not in self._shared:
            self._shared[id(value)] = self._new(Value.of(value))
            self._shared[id(value)].share(value)
        return self._shared[id(value)]

    def share(self, deferred: Deferred) -> da.Array:
        """Dask's array for a deferred one, to be given to other code."""
        self._shared[id(array := deferred.share())] = deferred
        return array

    def publish(self) -> None:
        """Lets other code see what has been assigned to the arrays that it has."""
        for deferred in self._shared.values():
            deferred.share()

    def finished(self, value: object) -> object:
        """What the caller gets for a part of the function's result."""
        value = _current(value)
        return self.share(value) if type(value) is Deferred else value

    # Operations

    def call(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
        step = Step(function, *operands.mapped(_current, (args, kwargs)))
        given = [leaf for leaf in operands.leaves(step[1:]) if type(leaf) is Deferred]
        if not given:
            return function(*step.args, **step.kwargs)
        function, args, kwargs = step = with_out(step)
        first = given[0] if args and args[0] is given[0] else None
        if first is not None and function is getattr and args[1] in _GEOMETRY:
            return getattr(first.value, str(args[1]))
        targets = targets_of(step)
        conversions = [each.conversion for each in given if each.conversion is not None]
        if conversions and (is_numpys_alone(step) or not all(_can_stay_lazy(function, each) for each in targets)):
            return self._in_numpy(step, conversions)
        if function in AS_ARRAY and first is not None and kwargs.keys() <= {"dtype", "copy", "order"}:
            return self._as_array(function, first, *args[1:], **kwargs)
        if len(conversions) < len(given):
            return self._record(step)
        try:
            return self._record(step._replace(kwargs={**kwargs})) if targets else self._on_converted(step, conversions)
        except (NotImplementedError, TypeError, ValueError, IndexError):  # NumPy takes more than Dask does
            if isinstance(function, Operator):
                raise
        return self._in_numpy(step, conversions)

    def _in_numpy(self, step: Step, conversions: list[Conversion]) -> object:
        """Computes the converted operands, and makes the call on the ndarrays."""
        for conversion in conversions:
            conversion.realise()
        return self.call(step.function, *step.args, **step.kwargs)

    def _on_converted(self, step: Step, conversions: list[Conversion]) -> object:
        """Makes a call that only reads, and whose deferred operands all stand for ndarrays. So do its results."""
        (function, args, kwargs), is_view = step, gives_views(step)
        if is_view and not (len(conversions) == 1 and args and type(args[0]) is Deferred):
            return self._in_numpy(step, conversions)
        result = self._record(for_numpy(step))
        kinds = set(map(type, operands.leaves(result)))
        # Dask may have computed a copy, and a list is one that other code could come to see.
        if (is_view and np.ndarray in kinds) or (type(result) is list and da.Array in kinds):
            return self._in_numpy(step, conversions)
        positions = itertools.count()

        def converted(leaf: object) -> object:
            position = next(positions)
            if type(leaf := self.deferred(leaf)) is not Deferred:
                return leaf
            if not is_view or not leaf.value.ndim:
                return self._converted(leaf.value)
            take = functools.partial(_take_view, Step(function, args[1:], kwargs), position)
            return Deferred(self._layers, leaf.value, Conversion(conversions[0], take))

        return operands.mapped(converted, result)

    def _as_array(self, function: Callable[..., Array], x: Deferred, dtype: object = None, **options: object) -> object:
        if not x.value.is_plain:  # NumPy drops a mask, and a sparse chunk refuses
            return function(self._layers.array_of(x.value), dtype, **options)
        order = "C" if function is np.ascontiguousarray else options.get("order")
        if dtype is not None and dtype != x.value.dtype:
            return self._converted(self._value(Method("astype"), x, dtype), order)
        if x.conversion is None or options.get("copy", function is np.array):
            return self._converted(x.value, order)
        if order in (None, "K"):
            return x
        return Deferred(self._layers, x.value, Conversion(x.conversion, functools.partial(function, **options)))

    def _converted(self, value: Value, order: Any = None) -> Deferred:
        deferred = self._new(value)
        deferred.conversion = Conversion(None, lambda: np.array(self._layers.array_of(deferred.value), order=order))
        return deferred

    def _new(self, value: Value) -> Deferred:
        return Deferred(self._layers, value)

    def _value(self, function: Callable[..., object], *args: object) -> Value:
        result = self.call(function, *args)
        assert type(result) is Deferred
        return result.value

    def _record(self, step: Step) -> object:
        function, args, kwargs = step
        if function is operator.setitem and type(target := args[0]) is Deferred and _is_masked_fill(target, *args[1:]):
            target.value = self._value(np.where, args[1], np.array(args[2], target.value.dtype), target)
            return None
        if isinstance(function, Operator | np.ufunc) and kwargs.get("out") is not None and "where" not in kwargs:
            return self.deliver(name_of(function), kwargs.pop("out"), lambda: self.call(function, *args, **kwargs))
        try:
            return self._new(self._fuser.fuse(with_operands(for_stage(step), self._operand)))
        except Unsupported as reason:
            if getattr(function, "__module__", None) != "builtins" and function is not operator.truth:
                self.left_to_dask.append(f"{user_line()}: {name_of(function)}: {reason}")
        return self._in_dask(
            functools.partial(for_dask, function) if isinstance(function, Operator) else function, step
        )

    def deliver(self, name: str, out: object, compute: Callable[[], object]) -> object:
        """Assigns the results of `compute` to the deferred arrays in `out`."""
        outs = out if isinstance(out, tuple) else (out,)
        if any(type(each) is not Deferred for each in outs):
            raise TypeError(f"{name}: the result is a Dask array, so out must be one too; or use its `store` method")
        leaves = map(_current, operands.leaves(result := compute()))
        results = [each if type(each) is Deferred else self._new(Value.of(da.asarray(each))) for each in leaves]
        shapes = [[each.value.shape for each in arrays] for arrays in (outs, results)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"{name}: out has the shapes {shapes[0]}, but the results have {shapes[1]}")
        dtypes = [target.value.dtype for target in outs]
        for each, dtype in zip(results, dtypes, strict=True):
            if not np.can_cast(each.value.dtype, dtype, "same_kind"):
                raise TypeError(f"{name}: cannot cast the output from {each.value.dtype} to {dtype}")
        values = [self._value(Method("astype"), *pair) for pair in zip(results, dtypes, strict=True)]
        for target, value in zip(outs, values, strict=True):
            target.value = value
        remaining = iter(outs)
        return operands.mapped(lambda _: next(remaining), result)

    def _operand(self, operand: object) -> object:
        """A deferred operand's value. Its stage is ended if it is too deep, or has other annotations."""
        if type(operand) is not Deferred:
            return operand
        if operand.value.depth >= DEEPEST_STAGE or operand.value.annotations != dask.get_annotations():
            self._layers.array_of(operand.value)
        return operand.value

    def _in_dask(self, function: Callable[..., object], step: Step) -> object:
        """Calls the function on Dask's own arrays. It may change them in place, as an assignment does."""
        lent: list[tuple[Deferred, da.Array]] = []

        def inward(value: object) -> object:
            if type(value) is not Deferred:
                return value
            lent.append((value, self._layers.array_of(value.value).copy()))
            return lent[-1][1]

        result = call_exchanged(inward, lambda value: value, function, *step.args, **step.kwargs)
        for deferred, array in lent:
            if not deferred.value.is_that_of(array):
                deferred.value = Value.of(array)
        if type(result) is list:
            return [self.share(each) if type(each) is Deferred else each for each in result]
        return self._new(Value.of(result)) if isinstance(result, da.Array) else result


def _current(value: object) -> object:
    if type(value) is not Deferred:
        return value
    value.refresh()
    return value if value.conversion is None or value.conversion.real is None else value.conversion.real


def _can_stay_lazy(function: Callable[..., object], target: object) -> bool:
    """Whether the function can write to the target by giving it a new value."""
    if type(target) is not Deferred or target.conversion is None:
        return type(target) is Deferred
    is_assignment = function is operator.setitem or isinstance(function, Operator | np.ufunc)
    return is_assignment and not target.conversion.is_shared


def _take_view(step: Step, position: int, base: Array) -> Array:
    view: Array = [*operands.leaves(step.function(base, *step.args, **step.kwargs))][position]
    return view


def _is_masked_fill(target: Deferred, index: object, value: object) -> bool:
    is_mask = type(index) is Deferred and index.value.dtype == bool and index.value.shape == target.value.shape
    return is_mask and target.value.is_plain and np.isscalar(value)
