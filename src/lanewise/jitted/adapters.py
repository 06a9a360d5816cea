"""Where a call with another library's arrays leaves the path for NumPy's. `lanewise.interop` has the adapters."""

from typing import Any, Protocol

from lanewise.array import operands
from lanewise.jitted.call import Subject
from lanewise.jitted.report import Report
from lanewise.runtime._native import call_size

FOREIGN_SIZE = 1 << 61
"""`call_size` gives more than this for another library's array."""


class Adapter(Protocol):
    def takes(self, value: Any) -> bool:
        """Whether a call is the adapter's if this is among its arguments."""

    def call(self, jitted: Any, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    def explain(self, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Report: ...


ADAPTERS: list[Adapter] = []
"""The first that takes any argument gets the call."""


def adapter_for(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Adapter | None:
    if call_size(args, kwargs) < FOREIGN_SIZE:
        return None
    values = [*operands.leaves((args, kwargs))]
    return next((adapter for adapter in ADAPTERS if any(map(adapter.takes, values))), None)
