"""Adapters take the calls that have another library's arrays. This is their interface; `lanewise.interop` has them."""

from typing import Any, Protocol, Self

from lanewise.array import operands
from lanewise.array.device import Device
from lanewise.capture.call import Subject
from lanewise.report import Report


class Function(Protocol):
    """What adapters use of a jitted function."""

    _adapted: dict[object, Any]
    """What adapters keep for this function, until it is reloaded."""
    _lender: tuple[object, ...] | None

    def __call__(self, /, *args: Any, **kwargs: Any) -> object: ...

    def on_device(self, device: Device) -> Self: ...


class Adapter(Protocol):
    """Runs and explains the calls on one library's arrays."""

    def takes(self, value: object) -> bool:
        """Whether a call is the adapter's if this is among its arguments."""

    def call(
        self, jitted: Function, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> object: ...

    def explain(self, subject: Subject, args: tuple[object, ...], kwargs: dict[str, object]) -> Report: ...


ADAPTERS: list[Adapter] = []
"""The first adapter that takes any argument gets the call."""


def adapter_for(args: tuple[object, ...], kwargs: dict[str, object]) -> Adapter | None:
    values = operands.foreign_arrays((args, kwargs))
    return next((adapter for adapter in ADAPTERS if any(map(adapter.takes, values))), None) if values else None
