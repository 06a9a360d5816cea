"""The parameters at which a lowering takes an integer for an element, and not for an option such as an axis."""

import functools
import inspect
from collections.abc import Callable

_NAMES = frozenset(
    """a A a1 a2 append arr array arrays arys b bins c choicelist choices default discont dx element first fp
    funclist initial key left mean nan neginf object operands p period posinf prepend right second start stop
    test_elements to_begin to_end tup v val values varargs weights x xp y""".split()  # noqa: SIM905
)


def takes_elements(body: Callable[..., object], key: int | str) -> bool:
    """Whether the lowering with this body takes elements at that position or keyword."""
    if isinstance(key, str):
        return key in _NAMES
    names, rest = _positional_names(body)
    return (names[key] if key < len(names) else rest) in _NAMES


@functools.cache
def _positional_names(body: Callable[..., object]) -> tuple[list[str], str | None]:
    """The names of a call's positional parameters, and that of its `*args`."""
    parameters = [each for each in inspect.signature(body).parameters.values() if each.name != "trace"]
    names = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
    return names, next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), None)
