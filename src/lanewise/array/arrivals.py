"""The layout of a NumPy array that comes into a trace: fixed at first, and named where it has been seen to change."""

from collections.abc import Hashable
from typing import NamedTuple

from lanewise.array.history import History
from lanewise.array.layout import Layout
from lanewise.array.named import NamedSizes
from lanewise.ir import Array
from lanewise.ir.guarded import is_named
from lanewise.runtime._native import measure
from lanewise.tape import ANY_SIZE, Register


class _Stride(NamedTuple):
    """A stride that is `factor` times the extent of another axis, which is that one's stride times its length.

    With no axis, the stride has a name of its own.
    """

    axis: int | None
    factor: int = 1


class _Pattern(NamedTuple):
    """Which lengths and strides of an array are named."""

    named: tuple[bool, ...]
    """For each axis, whether its length is named."""
    strides: tuple[tuple[int, _Stride], ...]
    """The strides that are not fixed, by axis, each after the one that it follows from."""


def layout_on_arrival(
    sizes: NamedSizes, register: Register, history: History, key: Hashable, is_computed: bool
) -> Layout:
    """The guarded layout of an array that enters the trace. Sizes that have changed under this `key` are named.

    A computed array that is new to the history was a constant before sizes were named. So its sizes follow from the
    named ones, and count as changing at once.
    """
    is_suspect = is_computed and bool(sizes)
    return _guarded(sizes, register, sizes.tape.note(lambda: _pattern(register.value, history, key, is_suspect)))


def layout_again(sizes: NamedSizes, register: Register, before: Layout) -> Layout:
    """The guarded layout of an array that other code may have changed in place. Named sizes stay named."""
    named = [*map(is_named, before.shape)], [*map(is_named, before.strides)]

    def pattern() -> _Pattern | None:
        array: Array = register.value
        return _explained(array, *named) if array.ndim == len(before.shape) else None

    return _guarded(sizes, register, sizes.tape.note(pattern))


def _pattern(array: Array, history: History, key: Hashable, is_suspect: bool) -> _Pattern | None:
    shape, strides = (
        [
            not history.is_unchanged((key, part, array.ndim, axis), number, is_suspect)
            for axis, number in enumerate(numbers)
        ]
        for part, numbers in (("shape", array.shape), ("strides", array.strides))
    )
    return _explained(array, shape, strides)


def _explained(array: Array, is_changing: list[bool], steps_change: list[bool]) -> _Pattern | None:
    """The pattern of an array whose changing lengths and strides are flagged, or None if all stay fixed.

    Lengths of 0 and 1 stay fixed: they broadcast, and leave their strides free.
    """
    named = tuple([changes and size > 1 for changes, size in zip(is_changing, array.shape, strict=True)])
    strides: dict[int, _Stride] = {}
    inner: int | None = None
    for axis in sorted(range(array.ndim), key=lambda k: (abs(array.strides[k]), array.shape[k] > 1, -k)):
        if not (stride := array.strides[axis]):
            continue
        reach = 0 if inner is None else array.strides[inner] * array.shape[inner]
        follows = inner is not None and (named[inner] or inner in strides) and reach != 0 and stride % reach == 0
        if follows and (abs(stride) == abs(reach) or steps_change[axis]):
            strides[axis] = _Stride(inner, stride // reach)
        elif steps_change[axis] and abs(stride) > array.itemsize:
            strides[axis] = _Stride(None)
        inner = axis if array.shape[axis] > 1 else inner
    return _Pattern(named, tuple(strides.items())) if any(named) or strides else None


def _guarded(sizes: NamedSizes, register: Register, pattern: _Pattern | None) -> Layout:
    """Guards that the array has this pattern, and gives its layout."""
    tape = sizes.tape
    if pattern is None:
        _, offset, dtype, shape, strides, writeable = tape.geometry(register)
        return Layout(offset, shape, strides, dtype, writeable)
    _, _, dtype, fixed_shape, fixed_strides, writeable = tape.geometry(register, pattern.named, dict(pattern.strides))
    measures, rank = tape.call(measure, register), len(fixed_shape)
    lengths = [sizes.of_field(measures, k, 2) if n == ANY_SIZE else n for k, n in enumerate(fixed_shape)]
    steps = list(fixed_strides)
    for axis, (inner, factor) in pattern.strides:
        steps[axis] = sizes.of_field(measures, rank + axis)
        if inner is not None and steps[axis] == (expected := factor * steps[inner] * lengths[inner]):
            steps[axis] = expected
    return Layout(0, tuple(lengths), tuple(steps), dtype, writeable)
