"""`np.asarray(x)` stays lazy, but it and what is computed from it stand for ndarrays, which have views and writes.

A write that no other array could see gives a new value, as in Dask. At any other, the array is computed, as it would
have been without `jit`, and it and its views are NumPy's from then on.
"""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable

import dask.array as da
import numpy as np

from lanewise.array import callees, operands
from lanewise.array.registry import Method
from lanewise.array.views import PYTHON_VIEWS
from lanewise.interop.dask.stage import Step
from lanewise.ir import Array
from lanewise.ops import Operator

AS_ARRAY = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray)

_VIEW_METHODS = ("conj", "conjugate", "diagonal", "ravel", "reshape", "squeeze", "swapaxes", "transpose", "view")
_VIEWS: tuple[object, ...] = (
    *PYTHON_VIEWS, *map(Method, _VIEW_METHODS), getattr, np.asarray_chkfinite, np.asfortranarray, np.broadcast_arrays,
    np.broadcast_to, np.diag, np.imag, np.linalg.diagonal, np.linalg.matrix_power, np.linalg.matrix_transpose,
    np.polyder, np.polyint, np.real, np.real_if_close, np.require, np.trim_zeros,
)  # fmt: skip
_WRITERS = (operator.setitem, np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask)


class Conversion:
    """The ndarray that one deferred array stands for."""

    def __init__(self, base: Conversion | None, make: Callable[..., Array]) -> None:
        """`make` computes the array, or for a view takes it from the array of `base`."""
        self.real: Array | None = None
        self._base, self._make = base, make
        self._views: weakref.WeakSet[Conversion] = weakref.WeakSet()
        if base is not None:
            base._views.add(self)

    @property
    def is_shared(self) -> bool:
        """Whether the array is a view, or has one."""
        return self._base is not None or bool(self._views)

    def realise(self) -> Array:
        """Computes the ndarray, and all its views.

        They are taken before anything is written, since a reshape may turn out to be a copy.
        """
        if self.real is None:
            if self._base is None:
                self._spread(self._make())
            else:
                self._base.realise()
        assert self.real is not None
        return self.real

    def _spread(self, real: Array) -> None:
        self.real = real
        for view in list(self._views):
            view._spread(view._make(real))


def gives_views(step: Step) -> bool:
    """Whether NumPy's result may share memory with an operand."""
    function, args, kwargs = step
    if function is operator.getitem:
        items = args[1] if type(args[1]) is tuple else (args[1],)
        return all(item is None or item is ... or isinstance(item, int | np.integer | slice) for item in items)
    if function is np.einsum:
        return len(args) == 2
    if function is np.diff:
        return kwargs.get("n", args[1] if args[1:] else 1) == 0
    return function.is_view if isinstance(function, Operator) else function in _VIEWS or kwargs.get("copy") is False


def is_numpys_alone(step: Step) -> bool:
    """Whether the call needs an attribute that Dask's arrays lack, or writes other than to its `targets_of`."""
    if step.function is np.nan_to_num and not step.kwargs.get("copy", step.args[1] if step.args[1:] else True):
        return True
    if not targets_of(step) and _has_positional_out(step):
        return True
    if isinstance(step.function, Method):
        return not hasattr(da.Array, step.function.name)
    return step.function is getattr and not hasattr(da.Array, str(step.args[1]))


def _has_positional_out(step: Step) -> bool:
    function, args, _ = step
    place = next((k for k in range(1, len(args)) if callees.may_write(function, args[: k + 1], {})), None)
    return place is not None and not isinstance(args[place], int | None)


def targets_of(step: Step) -> list[object]:
    """The arrays that a call writes to."""
    function, args, kwargs = step
    owner = getattr(function, "__self__", None)
    if function in _WRITERS or (isinstance(owner, np.ufunc) and function == owner.at):
        return list(args[:1])
    return [out for out in operands.leaves(kwargs.get("out")) if out is not None]
