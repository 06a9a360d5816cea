"""Decides for each operation of a body whether it is hoisted out of the loop, lowered, or refused.

One whose operands are all scalars from outside is left to the trace around the loop: it is done once, by Python, and so
has the same bits before and after a number has become a symbol. The others go through the usual lowerings.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from lanewise.array import callees
from lanewise.array.boundary import Origin
from lanewise.array.dispatch import Manner
from lanewise.array.layout import stride_order
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Numbers, Unsupported, find, name_of
from lanewise.array.stand_in import Held, Private, Symbol
from lanewise.array.tracer import MOST_TERMS_FOR_AN_ELEMENT
from lanewise.body import indexing, numbers
from lanewise.body.code import Refusal
from lanewise.body.values import ValueTrace
from lanewise.ir import Array
from lanewise.ir.guarded import expression_of
from lanewise.tape import Operand

_LARGEST_SMALL_PRODUCT = 1 << 15
"""A matrix product of so many terms takes about as long as a call of BLAS from Python."""
_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray, np.asarray_chkfinite)


class BodyTrace(ValueTrace):
    """The complete trace of a body. Where another trace would make a step, this one hoists it or refuses the loop."""

    def call(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
        args, kwargs = mapped(self.adopted, self.exposed((args, kwargs)))
        operands = list(leaves((args, kwargs)))
        lowering, _ = find(function, args)
        if not any(map(self.is_varying, operands)) and not (lowering and lowering.creates and not self.is_busy):
            return self._hoisted(function, args, kwargs)
        if self._is_operating:
            return self._dispatch(function, args, kwargs)
        self._check_index(function, args)
        try:
            return self._attempted(lambda: self._dispatch(function, args, kwargs), function, operands)
        except Refusal:
            if any(map(self.is_varying, operands)):
                raise
        return self._hoisted(function, args, kwargs)

    def _hoisted(self, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]) -> object:
        """Has the trace around the loop make a pure call, once."""
        is_plain = all(not isinstance(x, Held | Private) or type(x) is Symbol for x in leaves((args, kwargs)))
        if arrays := [x for x in leaves((args, kwargs)) if type(x) is Symbol and x.is_array]:
            self.refuse(function, self.why_not_lazy(arrays))
        if not is_plain or not callees.is_pure(function) or callees.may_write(function, args, kwargs):
            self.refuse(function, "Lanewise cannot compile it")
        with self.hoisting():
            result = self.outer.call(function, *args, **kwargs)
        return mapped(self._fresh, result)

    def _fresh(self, value: object) -> object:
        """Copies a hoisted result into an array of the body's, since each round must get its own."""
        if type(value) is Symbol and value.is_array:
            raise Refusal("it makes an array whose length depends on data")
        if not isinstance(value, LazyArray) or type(value) is LazyScalar:
            return value
        array = self.own(value)
        return self.new(self.read(array), stride_order(array.shape, array.strides), dtype=array.dtype)

    def _dispatch(self, function: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, object]) -> object:
        try:
            if not kwargs and (result := numbers.calculated(self, function, args)) is not NotImplemented:
                return result
            if function in (operator.getitem, operator.setitem) and type(args[0]) is LazyArray:
                array, index = indexing.resolved(self, *args[:2])
                if index is None and function is operator.getitem:
                    return array
                if index == () and np.ndim(args[2:] and args[2]) and function is operator.setitem:
                    raise Unsupported("an array is assigned to one element")
                args = array, ... if index is None else index, *args[2:]
            lowering, arguments = find(function, args)
            if lowering is None or lowering.calls_back:
                raise Unsupported("Lanewise has no kernel for it")
            if not lowering.is_elementwise and lowering.numbers is Numbers.VALUES and function is not operator.setitem:
                if function in _CONVERSIONS and _needs_range_check(*arguments[:2], dtype=kwargs.get("dtype")):
                    raise Unsupported("NumPy checks that the number fits the dtype")
                arguments = (*mapped(self.as_scalar, arguments[:1]), *arguments[1:])
            call = mapped(lambda x: self.adopted(x, scalars=True), (arguments, kwargs))
            if any(isinstance(x, Held | Private) and (type(x) is not Symbol or x.is_array) for x in leaves(call)):
                raise Unsupported("an operand is not a plain array")
            return self._lowered(function, lowering, self._fixed(lowering, call))
        except Unsupported as reason:
            if self.lanes is not None:
                raise
            self.refuse(function, str(reason))

    def is_worth_contracting(self, terms: int, moved: Sequence[int]) -> bool:
        if any(
            self.facts.proves(MOST_TERMS_FOR_AN_ELEMENT * expression_of(count) - expression_of(terms), True)
            for count in moved
        ):
            return True
        return self.facts.proves(_LARGEST_SMALL_PRODUCT - expression_of(terms))

    def as_scalar(self, value: object) -> object:
        """A number that varies, as the NumPy scalar that it would be in an array."""
        return self.new(self.read(value), scalar=True) if type(value) is Symbol and self.is_varying(value) else value

    def refuse(self, function: object, reason: str | None) -> NoReturn:
        raise Refusal(f"{name_of(function)}: {reason or 'Lanewise cannot compile it'}")

    def step(
        self,
        function: object,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        manner: Manner,
        reason: str | None = None,
        origin: Origin | None = None,
        is_steady: bool = False,
        reports_exception: bool = False,
    ) -> object:
        if manner is not Manner.PURE or any(map(self.is_varying, leaves((args, kwargs)))):
            self.refuse(function, reason or ("it has an effect" if manner is not Manner.PURE else None))
        with self.hoisting():
            return mapped(self._fresh, self.outer.step(function, args, kwargs, manner, reason, origin, is_steady))

    def reals(self, values: Sequence[object], shares: bool) -> list[Operand]:
        if shares or any(map(self.is_varying, leaves(list(values)))):
            raise Refusal("Python needs a value that changes from round to round")
        with self.hoisting():
            return self.outer.reals(values, shares)

    def current_form(self, value: object) -> object:
        return self.adopted(self.boundary.current(value))

    def peek(self, array: LazyArray) -> Array:
        raise Unsupported("it needs the values of an array")

    def value_of(self, scalar: LazyArray) -> object:
        return self.peek(scalar)

    def are_errors_watched(self) -> bool:
        return False

    def end_operation(self) -> None:
        """Does nothing: a body holds no memory, and nothing in it falls back."""


def _needs_range_check(value: object = None, *given: Any, dtype: Any) -> bool:
    """Whether `np.array(value, dtype)` checks the range of a Python number, which a cast of an array would not."""
    dtype = given[0] if given else dtype
    if dtype is None or np.dtype(dtype).kind not in "iu":
        return False
    kinds = {each._kind for each in leaves(value) if type(each) is Symbol}
    return float in kinds or (int in kinds and np.dtype(dtype) != np.int64)
