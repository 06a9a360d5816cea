"""How the function's own sets were made. The order of a set follows from that, and not from its items alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class _Earlier:
    """In place of an operand: what the log has made under this number."""

    number: int


_Entry: TypeAlias = tuple[int, Callable[..., object], tuple[object, ...], bool]
"""The number of a set, a call, and whether that gives the set or else changes it."""


class SetLog:
    """The calls that made and changed the function's own sets."""

    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._numbers: dict[int, tuple[object, int]] = {}
        """Each set and its number, by its `id`. This keeps the set alive."""

    def apply(self, function: Callable[..., object], *operands: object, changes: bool = False) -> object:
        """Does and logs a call that gives a new set, or `changes` its first operand. It gets no list or iterator."""
        noted = tuple([_Earlier(self._number(each)) if type(each) in (set, dict) else each for each in operands])
        try:
            result = function(*operands)
        except BaseException:
            if changes:  # perhaps in part
                del self._numbers[id(operands[0])]
            raise
        if changes:
            self._entries.append((self._number(operands[0]), function, noted, False))
        elif type(result) is set:
            self._note(result, function, noted)
        return result

    def recipe(self, items: object) -> tuple[object, ...]:
        """A function and its arguments, which make the set again."""
        needed, entries = {number := self._number(items)}, []
        for entry in reversed(self._entries):
            if entry[0] in needed:
                entries.append(entry)
                needed.update(each.number for each in entry[2] if type(each) is _Earlier)
        return _made_again, number, tuple(entries[::-1])

    def _number(self, items: object) -> int:
        if type(items) is dict:
            return self._note(items, dict.fromkeys, (tuple(items),))
        assert type(items) is set
        return self._numbers[id(items)][1] if id(items) in self._numbers else self._note(items, set, (tuple(items),))

    def _note(self, made: object, function: Callable[..., object], operands: tuple[object, ...]) -> int:
        number = len(self._entries)
        if type(made) is set:
            self._numbers[id(made)] = made, number
        self._entries.append((number, function, operands, True))
        return number


def _made_again(wanted: int, entries: tuple[_Entry, ...]) -> object:
    made: dict[int, object] = {}
    for number, function, operands, gives in entries:
        result = function(*[made[each.number] if type(each) is _Earlier else each for each in operands])
        if gives:
            made[number] = result
    return made[wanted]
