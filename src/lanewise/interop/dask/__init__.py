"""Calls with Dask's arrays. What stays within a chunk is fused into stages; all the rest is Dask's own.

The modules that import Dask are loaded at the first such call.
"""

import sys
from typing import Any

from lanewise.jitted.call import Subject
from lanewise.jitted.report import Report


class OnDask:
    def takes(self, value: Any) -> bool:
        return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))

    def call(self, jitted: Any, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        from lanewise.interop.dask.recorder import Recorder

        return Recorder(subject).run(args, kwargs)

    def explain(self, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Report:
        from lanewise.interop.dask.recorder import Recorder

        return Recorder(subject).explain(args, kwargs)
