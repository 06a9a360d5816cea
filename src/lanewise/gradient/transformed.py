"""A jitted function that exists only as a trace: it has no plain form for Python to run."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.ir import Precision
from lanewise.jitted.jit import Jitted, Stopped


class Transformed(Jitted[..., Any]):
    """A gradient or a pullback. Its kernels report no floating-point errors, whatever `np.errstate` says."""

    def __init__(
        self, function: Callable[..., object], precision: Precision = "accurate", strict: bool = False
    ) -> None:
        super().__init__(function, precision, strict)
        self._subject, self._ignores_errors = self._subject._replace(adds_out=False), True

    def _trace(self, stopped: Stopped | None, /, *args: object, **kwargs: object) -> object:
        with np.errstate(all="ignore"):
            return super()._trace(stopped, *args, **kwargs)

    def __reduce__(self) -> tuple[object, ...]:
        return Transformed, (self._subject.function, self._subject.precision, self._subject.strict)
