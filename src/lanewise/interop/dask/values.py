"""Chunked arrays that may not be in Dask's graph yet, and how the steps that lead to one become a layer of it."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import dask
import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import tokenize

from lanewise.interop.dask.stage import Slot, Stage, Step
from lanewise.ir import DType, Precision

Chunks: TypeAlias = tuple[tuple[float, ...], ...]
"""The sizes along each axis. One that Dask does not know yet is NaN."""
Axes: TypeAlias = tuple[int | None, ...]
"""For each axis of an array, the axis of a result that is split as it is. None if it lies in one chunk."""

_serials = itertools.count()


@dataclass(eq=False)
class Value:
    """A chunked array: one of Dask's, or the result of a step that is in no stage yet."""

    chunks: Chunks
    dtype: DType
    step: Step | None = None
    """The call that makes each chunk, from one chunk of each `Use` among its operands."""
    array: da.Array | None = None
    """Dask's array, once there is one."""
    depth: int = 0
    """The longest run of steps that ends here."""
    meta: object = None
    """An empty chunk, if the chunks are something other than ndarrays, such as masked arrays."""
    annotations: dict[str, object] = field(default_factory=lambda: dict(dask.get_annotations()))
    """What `dask.annotate` had set when the step was taken. All the steps of a stage have the same."""
    serial: int = field(default_factory=_serials.__next__)
    """A number that is greater than that of any operand."""

    @classmethod
    def of(cls, array: da.Array) -> Value:
        meta = meta_from_array(array)
        meta = None if type(meta) in (np.ndarray, np.memmap) or isinstance(meta, np.generic) else meta
        return cls(array.chunks, array.dtype, array=array.copy(), meta=meta)  # assignments change arrays in place

    def is_that_of(self, array: da.Array) -> bool:
        """Whether an array that had this value still has it."""
        return self.array is not None and (array.name, array.chunks) == (self.array.name, self.array.chunks)

    @property
    def is_plain(self) -> bool:
        return self.meta is None

    @property
    def shape(self) -> tuple[float, ...]:
        return tuple(map(sum, self.chunks))

    @property
    def ndim(self) -> int:
        return len(self.chunks)


class Use(NamedTuple):
    """A value as an operand, and how its chunks pair with those of the result."""

    value: Value
    axes: Axes

    @classmethod
    def along(cls, value: Value, axes: Axes) -> Use:
        return cls(
            value, tuple(axis if len(sizes) > 1 else None for axis, sizes in zip(axes, value.chunks, strict=True))
        )

    def through(self, user: Use) -> Use:
        """This operand of a step, with the axes that the step's own value has in `user`."""
        return Use(self.value, tuple(None if axis is None else user.axes[axis] for axis in self.axes))


def uses_of(step: Step) -> list[Use]:
    return [operand for operand in (*step.args, *step.kwargs.values()) if type(operand) is Use]


def with_operands(step: Step, change: Callable[[object], object]) -> Step:
    return Step(step.function, tuple(map(change, step.args)), {k: change(v) for k, v in step.kwargs.items()})


def steps_to(value: Value) -> tuple[tuple[Step, ...], list[Use]]:
    """The steps that make the value from arrays that Dask has, and those arrays.

    One whose chunks are paired in two ways comes twice.
    """
    pending = [Use.along(value, tuple(range(value.ndim)))]
    found = dict.fromkeys(pending)
    while pending:
        user = pending.pop()
        if (step := user.value.step) is not None:
            operands = dict.fromkeys(use.through(user) for use in uses_of(step))
            pending += [use for use in operands if use not in found]
            found |= operands
    order = sorted(found, key=lambda use: (use.value.step is not None, use.value.serial))
    slots = {use: Slot(position) for position, use in enumerate(order)}

    def placed(step: Step, user: Use) -> Step:
        return with_operands(step, lambda operand: slots[operand.through(user)] if type(operand) is Use else operand)

    steps = tuple(placed(use.value.step, use) for use in order if use.value.step is not None)
    return steps, order[: len(order) - len(steps)]


class Layers:
    """Adds the stages of one call to Dask's graph."""

    def __init__(self, precision: Precision, strict: bool) -> None:
        self.stages: list[tuple[Stage, list[Use]]] = []
        self._precision, self._strict = precision, strict

    def array_of(self, value: Value) -> da.Array:
        """Dask's array for a value. Later stages start from it, and do not repeat its steps."""
        if value.array is None:
            steps, sources = steps_to(value)
            stage = Stage(steps, tokenize(steps), self._precision, self._strict and value.is_plain)
            self.stages.append((stage, sources))
            value.array, value.step, value.depth = _layer(stage, sources, value), None, 0
        return value.array


def _layer(stage: Stage, sources: list[Use], value: Value) -> da.Array:
    """Adds the stage to Dask's graph, with one task for each chunk."""
    spare = itertools.count(value.ndim)
    operands: list[object] = []
    for source, axes in sources:
        operands += source.array, tuple(next(spare) if axis is None else axis for axis in axes)
    whole = {axis: sizes for axis, sizes in enumerate(value.chunks) if len(sizes) == 1}
    meta = meta_from_array(np.empty(0) if value.is_plain else value.meta, value.ndim, value.dtype)
    axes = tuple(range(value.ndim))
    array = da.blockwise(stage, axes, *operands, token="lanewise", meta=meta, new_axes=whole, align_arrays=False)
    array.dask.layers[array.name].annotations = value.annotations or None
    return array
