"""One call on tables, as a rule sees it."""

from __future__ import annotations

import abc
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Unsupported
from lanewise.array.stand_in import Symbol, type_of
from lanewise.capture.world import World
from lanewise.interop.tables.labels import Form, Label, Labels, Original, is_unchanged, new_original
from lanewise.interop.tables.table import DTYPES, Library, Owner, Table
from lanewise.ir import Array, DType
from lanewise.runtime._native import as_tuple

MODEL_LENGTH = 2
"""The length of each axis of a model. An array of length 1 would pass for a scalar."""


class Trivial(Unsupported):
    """Raised by a rule when the library only makes a view, so that its own call is no fallback."""


class Operation(abc.ABC):
    """The operands of one call, and the means to ask the library about it.

    Any method raises `Unsupported` to leave the call to the library.
    """

    def __init__(
        self,
        world: World,
        library: Library,
        labels: Labels,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> None:
        self.world, self.trace, self.library, self.labels = world, world.trace, library, labels
        self.function, self._call = function, (tuple(args), dict(kwargs))
        self.tables: list[Table] = [each for each in leaves(self._call) if type(each) is Table]
        self._meanings: dict[int, object] = {}
        """By the `id` of a symbol: what the call on models gets in its place."""
        self._originals: dict[int, tuple[Original, Label]] = {}
        """By the `id` of a model's index or coordinate: its state before the call, and the label it stands for."""

    @abc.abstractmethod
    def model_of(self, table: Table) -> object:
        """A tiny real table with that form. Its axes are numbered, and its other labels are `Label`s."""

    @abc.abstractmethod
    def label_of(self, value: object) -> Label:
        """The label that an index or a coordinate of a model stands for."""

    @abc.abstractmethod
    def originals_in(self, form: Form) -> list[Label]:
        """The form's labels that are `Original`s, in the order in which `take_apart` lists them."""

    def known(self, value: object) -> Any:
        """The real value of an option, such as an axis. A replay holds only for this value."""
        if any(isinstance(each, LazyArray | Table) for each in leaves(value)):
            raise Unsupported("an option is an array")
        symbols = [each for each in leaves(value) if type(each) is Symbol]
        self._meanings |= {id(each): self.trace.known(each) for each in symbols}
        return mapped(lambda each: self._meanings.get(id(each), each), value)

    def holds(self, test: object) -> bool:
        """Computes and guards a test on data that seldom changes its answer.

        Unlike a branch, it keeps no loop from being unrolled.
        """
        return self.trace.tape.ask(operator.truth, *self.trace.reals([test], shares=False))

    def as_label(self, value: object) -> None:
        """Notes that an argument ends as a name or an attribute, whatever its value."""
        if type(value) is Symbol and not self.trace.is_active(value):
            self._meanings[id(value)] = Label(self.labels, self.trace.tape.call(as_tuple, value._register), 0)
        elif value is not None and type(value) not in (str, int, float, bool):
            raise Unsupported("a label is no string or number")

    def on_models(self) -> Any:
        """The library's result for the call on models.

        If it raises, it will do so on the real tables too, in its own words.
        """
        args, kwargs = mapped(self._sample, self._call)
        try:
            with np.errstate(all="ignore"):
                result = self.function(*args, **kwargs)
        except Exception as error:
            raise Unsupported("the library refuses it") from error
        require(all(each.is_unchanged(operator.eq) for each, _ in self._originals.values()), "it changes an operand")
        return result

    def _model(self, table: Table) -> object:
        labels, world = self.originals_in(table.form), self.world
        if not table.is_real and (world.boundary.era or world.effects):
            for label in labels:
                require(world.tape.ask(is_unchanged, label.source, label.position), "a shared label has changed")
        model = self.model_of(table)
        originals = [each for each in self.library.take_apart(model)[1] if type(each) is Original]
        self._originals |= {id(each.value): (each, label) for each, label in zip(originals, labels, strict=True)}
        return model

    def _sample(self, value: Any) -> object:
        """What the call on models gets for an operand."""
        if type(value) is Table:
            return self._model(value)
        if isinstance(value, LazyArray):
            return value.dtype.type(1) if type(value) is LazyScalar else tiny(value.ndim, value.dtype)
        if type(value) is not Symbol:
            return value
        if id(value) in self._meanings:
            return self._meanings[id(value)]
        return value._kind(math.nan if is_nan(value) else 1) if is_number(value) else self.known(value)

    def described(self, model: object) -> tuple[Form, list[DType]]:
        """The form of a model that the library has returned, and its arrays' dtypes."""
        if type(model) not in self.library.kinds:
            raise Unsupported("the result is no table")
        form, values, arrays = self.library.take_apart(model)
        labels = [self._label(value) for value in values]
        return mapped(lambda x: labels[x] if type(x) is int else x, form), [array.dtype for array in arrays]

    def _label(self, value: object) -> Label:
        if type(value) is Label:
            return value
        if type(value) is Original:
            shared = self._originals.get(id(value.value))
            return shared[1] if shared else Label(self.labels, self.trace.tape.call(new_original), 0)
        return self.labels.constant(value) if value is None or type(value) in _CONSTANTS else self.label_of(value)

    def replace(self, table: Table, result: Table) -> Table:
        """Gives `table` the result's contents, for an operation in place."""
        if table.arrays[0]._storage is not result.arrays[0]._storage:
            table.owner = Owner()
        if table.family is not None:
            table.family.remove(table)
        table.form, table.arrays = result.form, result.arrays
        return table


_CONSTANTS = (str, int, float, bool)


def tiny(rank: int, dtype: DType) -> Array:
    """A model's array. No operation on it divides by zero, and as a condition it has both values."""
    return np.resize(np.array([True, False] if dtype.kind == "b" else [1, 2], dtype), (MODEL_LENGTH,) * rank)


def with_labels(form: Form, models: Mapping[int, object]) -> tuple[Form, list[object]]:
    """The form and the labels that `put_together` takes to make a model.

    `models` has, by the `id` of each label that is an axis or an original, what stands for it.
    """
    values: list[object] = []

    def position(label: object) -> object:
        if type(label) is not Label:
            return label
        values.append(models.get(id(label), label))
        return len(values) - 1

    return mapped(position, form), values


def is_number(value: object) -> bool:
    """Whether the value is one number, of a type that tables have."""
    kind = value.dtype.type if type(value) is LazyScalar else type_of(value)
    return kind in (bool, int, float) or (issubclass(kind, np.number | np.bool_) and np.dtype(kind) in DTYPES)


def is_nan(value: object) -> bool:
    """Whether a Python or NumPy number is NaN. False for one that only a kernel could tell."""
    if type(value) is LazyScalar or not issubclass(type_of(value), float | np.floating):
        return False
    return value.satisfies(math.isnan) if type(value) is Symbol else math.isnan(value)  # type: ignore[arg-type]


def require_elementwise(ufunc: Any, operands: Sequence[object]) -> None:
    require(len(operands) == ufunc.nin and ufunc.nout == 1 and ufunc.signature is None, "it is not element-wise")
    require(ufunc.types and not ufunc.types[0].endswith("O"), "it calls Python")


def require(condition: object, reason: str) -> None:
    """Declines the call unless the condition holds. `reason` says what is wrong otherwise."""
    if not condition:
        raise Unsupported(reason)
