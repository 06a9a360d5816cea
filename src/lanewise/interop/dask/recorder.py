"""One call of a function on Dask's arrays. It builds Dask's graph, and computes nothing that Dask would not."""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, cast

import dask
import dask.array as da
import numpy as np
from dask.array.core import handle_out

from lanewise.array import operands
from lanewise.array.locations import user_line
from lanewise.array.registry import Unsupported, name_of
from lanewise.array.tracer import Trace
from lanewise.interop.dask.conversions import AS_ARRAY, Conversion, gives_views, targets_of
from lanewise.interop.dask.deferred import Deferred
from lanewise.interop.dask.rules import Fuser
from lanewise.interop.dask.spellings import for_dask, for_numpy, for_stage
from lanewise.interop.dask.stage import Stage, Step
from lanewise.interop.dask.values import Use, Value, layer, steps_to, with_operands
from lanewise.interop.exchange import Exchange
from lanewise.jitted.call import Subject
from lanewise.jitted.explain import title_of
from lanewise.jitted.report import Report
from lanewise.jitted.restore import restore
from lanewise.jitted.scope import Scope
from lanewise.jitted.survey import Survey
from lanewise.ops import Operator

DEEPEST_STAGE = 128
"""A longer run of steps is cut into several stages, which keeps each within what `jit` will trace."""


class Recorder:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._fuser = Fuser(self.array_of)
        self._stages: list[tuple[Stage, list[Use]]] = []
        self._left_to_dask: list[str] = []

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._with_swapped(self._run_deferred, args, kwargs)

    def explain(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Report:
        self.run(*operands.mapped(lambda value: value.copy() if isinstance(value, da.Array) else value, (args, kwargs)))
        executables, fallbacks = [], []
        for stage, sources in self._stages:
            report = stage.compiled.explain(stage.steps, *(_like_a_chunk(source.value) for source in sources))
            executables += report.executables
            fallbacks += report.fallbacks
        note = [f"On Dask: the kernels run in {len(self._stages)} stage(s), each of one task a chunk."]
        note += [f"Left to Dask: {text}" for text in self._left_to_dask]
        return Report(title_of(self._subject, args, kwargs), executables, fallbacks, False, "\n".join(note))

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Every operation on a `Deferred` comes here, as do a clone's calls of other libraries."""
        args, kwargs = operands.mapped(_real_if_any, (args, kwargs))
        given = [leaf for leaf in operands.leaves((args, kwargs)) if type(leaf) is Deferred]
        if not given:
            return function(*args, **kwargs)
        targets = targets_of(function, args, kwargs)
        conversions = [each.conversion for each in given if each.conversion is not None]
        if conversions and not all(_can_stay_lazy(function, target) for target in targets):
            for conversion in conversions:
                conversion.realise()
            return self.call(function, *args, **kwargs)
        if function in AS_ARRAY and args and args[0] is given[0] and kwargs.keys() <= {"dtype", "copy", "order"}:
            return self._as_array(function, *args, **kwargs)
        if targets or len(conversions) < len(given):
            return self._record(function, args, kwargs)
        return self._on_converted(function, args, kwargs, conversions)

    def _on_converted(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], conversions: list[Conversion]
    ) -> Any:
        """For a call that only reads, and whose deferred operands all stand for ndarrays. So do its results."""
        result = self._record(*for_numpy(Step(function, args, kwargs)))
        is_view = len(conversions) == 1 and bool(args) and type(args[0]) is Deferred and gives_views(function, args)
        if is_view and any(type(leaf) is np.ndarray for leaf in operands.leaves(result)):  # Dask has computed a copy
            conversions[0].realise()
            return self.call(function, *args, **kwargs)
        positions = itertools.count()

        def converted(leaf: Any) -> Any:
            position = next(positions)
            if type(leaf) is not Deferred:
                return leaf
            if not is_view or not leaf.ndim:
                return self._converted(leaf.value)
            view, take = Deferred(self, leaf.value), functools.partial(_take_view, function, args[1:], kwargs, position)
            view.conversion = Conversion(conversions[0], take)
            return view

        return operands.mapped(converted, result)

    def _as_array(self, function: Callable[..., Any], x: Deferred, dtype: Any = None, **options: Any) -> Any:
        if not x.value.is_plain:  # NumPy drops a mask, and a sparse chunk refuses
            return function(self.array_of(x.value), dtype, **options)
        if dtype is not None and dtype != x.dtype:
            return self._converted(x.astype(dtype).value)
        is_same = x.conversion is not None and not options.get("copy", function is np.array)
        return x if is_same else self._converted(x.value)

    def _converted(self, value: Value) -> Deferred:
        deferred = Deferred(self, value)
        deferred.conversion = Conversion(None, lambda: np.array(self.array_of(deferred.value)))
        return deferred

    def held(self, deferred: Deferred) -> Any:
        """Dask's array for it, or NumPy's once that has taken over."""
        return self.array_of(deferred.value) if (real := _real_if_any(deferred)) is deferred else real

    def _record(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if function is operator.setitem and _is_masked_fill(*args):
            target, mask, number = args
            target.value = self.call(np.where, mask, np.array(number, target.dtype), target).value
            return None
        if isinstance(function, Operator | np.ufunc) and kwargs.get("out") is not None and "where" not in kwargs:
            return self._deliver(name_of(function), kwargs.pop("out"), lambda: self.call(function, *args, **kwargs))
        step = with_operands(for_stage(Step(function, args, kwargs)), self._operand)
        try:
            return Deferred(self, self._fuser.fuse(step))
        except Unsupported as reason:
            self._left_to_dask.append(f"{user_line()}: {name_of(function)}: {reason}")
        if isinstance(function, Operator):
            function = functools.partial(for_dask, function)
        return self._in_dask(function, args, kwargs)

    def deferred(self, value: Any) -> Any:
        return Deferred(self, Value.of(value)) if type(value) is not Deferred and isinstance(value, da.Array) else value

    def array_of(self, value: Value) -> Any:
        """Dask's array for a value. Later stages start from it, and do not repeat its steps."""
        if value.array is None:
            steps, sources = steps_to(value)
            stage = Stage(steps, self._subject.precision, self._subject.strict and value.is_plain)
            self._stages.append((stage, sources))
            value.array, value.step, value.depth = layer(stage, sources, value), None, 0
        return value.array

    def capture(self, array: Any, exposed: bool) -> Any:
        """For the clone's scope, to which this is a trace: NumPy's arrays stay as they are."""
        return array

    def _with_swapped(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given: list[tuple[Any, Deferred, Value]] = []

        def inward(array: Any) -> Any:
            if (deferred := self.deferred(array)) is not array:
                given.append((array, deferred, deferred.value))
            return deferred

        result = Exchange(inward, self._in_graph).call(function, args, kwargs)
        for array, deferred, before in given:
            if deferred.value is not before:
                handle_out(array, self.array_of(deferred.value))
        return result

    def _run_deferred(self, /, *args: Any, **kwargs: Any) -> Any:
        subject = self._subject
        if subject.adds_out and (out := kwargs.pop("out", None)) is not None:
            return self._deliver(subject.name, out, lambda: self._run_deferred(*args, **kwargs))
        scope = Scope(cast(Trace, self), Survey([subject.function, *args, *kwargs.values()], subject.home))
        result = None
        try:
            result = scope.hold(subject.function, subject.name)(*args, **kwargs)
        finally:
            result = restore(scope, result, is_rehearsal=False)
            scope.close()
        return result

    def _deliver(self, name: str, out: Any, compute: Callable[[], Any]) -> Any:
        outs = out if isinstance(out, tuple) else (out,)
        if any(type(each) is not Deferred for each in outs):
            raise TypeError(f"{name}: the result is a Dask array, so out must be one too; or use its `store` method")
        results = [*operands.leaves(result := compute())]
        if [np.shape(each) for each in results] != [each.shape for each in outs]:
            shapes = [[np.shape(each) for each in arrays] for arrays in (outs, results)]
            raise ValueError(f"{name}: out has the shapes {shapes[0]}, but the results have {shapes[1]}")
        pairs = [*zip(outs, map(self.deferred, map(_as_dask, results)), strict=True)]
        for target, each in pairs:
            if not np.can_cast(each.dtype, target.dtype, "same_kind"):
                raise TypeError(f"{name}: cannot cast the output from {each.dtype} to {target.dtype}")
        for target, value in [(target, each.astype(target.dtype).value) for target, each in pairs]:
            target.value = value
        remaining = iter(outs)
        return operands.mapped(lambda _: next(remaining), result)

    def _operand(self, operand: Any) -> Any:
        if type(operand := self.deferred(operand)) is not Deferred:
            return operand
        if operand.value.depth >= DEEPEST_STAGE or operand.value.annotations != dask.get_annotations():
            self.array_of(operand.value)
        return operand.value

    def _in_graph(self, value: Any) -> Any:
        value = _real_if_any(value)
        return self.array_of(value.value).copy() if type(value) is Deferred else value

    def _in_dask(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The function may change Dask's arrays in place, as an assignment does."""
        exchange = Exchange(self._in_graph, self.deferred)
        result = exchange.call(function, args, kwargs)
        for leaf in (leaf for leaf in operands.leaves((args, kwargs)) if type(leaf) is Deferred):
            array = exchange.inward(leaf)
            if (array.name, array.chunks) != (leaf.value.array.name, leaf.value.array.chunks):
                leaf.value = Value.of(array)
        return result


def _real_if_any(value: Any) -> Any:
    is_real = type(value) is Deferred and value.conversion is not None and value.conversion.real is not None
    return value.conversion.real if is_real else value


def _can_stay_lazy(function: Callable[..., Any], target: Any) -> bool:
    if type(target) is not Deferred or target.conversion is None:
        return type(target) is Deferred
    is_assignment = function is operator.setitem or isinstance(function, Operator | np.ufunc)
    return is_assignment and not target.conversion.is_shared


def _take_view(function: Callable[..., Any], args: Any, kwargs: Any, position: int, base: Any) -> Any:
    return [*operands.leaves(function(base, *args, **kwargs))][position]


def _is_masked_fill(target: Any, index: Any, value: Any) -> bool:
    is_mask = type(index) is Deferred and index.dtype == bool and index.shape == target.shape
    return is_mask and type(target) is Deferred and target.value.is_plain and np.isscalar(value)


def _as_dask(value: Any) -> Any:
    return value if type(value) is Deferred else da.asarray(value)


def _like_a_chunk(value: Value) -> Any:
    return np.ones([1024 if math.isnan(sizes[0]) else sizes[0] for sizes in value.chunks], value.dtype)
