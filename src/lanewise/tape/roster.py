"""A weak collection whose members leave at a step of the tape, whenever the garbage collector may run."""

import weakref
from typing import Generic, TypeVar

from lanewise.tape.tape import Tape

T = TypeVar("T")


class Roster(Generic[T]):
    """A weak set whose members die at the same steps in a trace that catches up as in the first one.

    That matters because what a trace computes depends on which arrays are alive.
    """

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._members: dict[int, weakref.ref[T]] = {}

    def add(self, member: T) -> T:
        token, dead = next(self._tape.tokens), self._tape.dead
        self._members[token] = weakref.ref(member, lambda _: dead.append(token))
        if self._tape.is_catching_up:
            self._tape.pinned.append(member)
        return member

    def alive(self) -> list[T]:
        found = [(token, reference()) for token, reference in self._members.items()]
        self._tape.dead += [token for token, member in found if member is None]
        self._tape.collect()
        members = {token: member for token, member in found if member is not None and token not in self._tape.freed}
        self._members = {token: self._members[token] for token in members}
        return list(members.values())
