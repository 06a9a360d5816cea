"""Calls with Dask's arrays. What stays within a chunk is fused into stages; all the rest is Dask's own.

The modules that import Dask are loaded at the first such call.
"""

import sys

from lanewise.capture.call import Subject
from lanewise.jitted.adapters import Function
from lanewise.report import Report


class OnDask:
    """The adapter for Dask's arrays."""

    def takes(self, value: object) -> bool:
        return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))

    def call(self, jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        from lanewise.interop.dask.call import run

        return run(subject, args, kwargs)

    def explain(self, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> Report:
        from lanewise.interop.dask.call import explain

        return explain(subject, args, kwargs)
