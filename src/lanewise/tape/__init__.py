"""The tape of a call: all that it read, wrote and called, in order, as steps that the C extension can repeat."""

from lanewise.runtime._native import ABSENT
from lanewise.tape.roster import Roster
from lanewise.tape.steps import ANY_SIZE, Operand, Progress, Raised, Record, Register, Window, value_of
from lanewise.tape.tape import LAZY_IMPORT, Tape

__all__ = [
    "ABSENT",
    "ANY_SIZE",
    "LAZY_IMPORT",
    "Operand",
    "Progress",
    "Raised",
    "Record",
    "Register",
    "Roster",
    "Tape",
    "Window",
    "value_of",
]
