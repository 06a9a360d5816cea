"""What a function's code mentions, together with the code nested in it."""

import collections
import dis
import functools
import itertools
from types import CodeType
from typing import Literal, NamedTuple, TypeAlias

Use: TypeAlias = Literal["call", "attribute"]

_SEE_THE_REAL_GLOBALS = frozenset({"globals", "eval", "exec", "__globals__", "f_globals"})
_OPCODES_OF_NOTE = frozenset(
    dis.opmap[name] for name in ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL", "IMPORT_NAME")
)
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_WORDS = {"IS_OP": "is", "DELETE_ATTR": "delattr"}
_CELL_WRITES = frozenset({dis.opmap["STORE_DEREF"], dis.opmap["DELETE_DEREF"]})


class Mentions(NamedTuple):
    globals: tuple[str, ...]
    words: frozenset[str]
    """Attributes, keywords, and strings that could be either. Also "is", "delattr", "__class__" for `type(self)`, and
    "type()" for the type of anything else."""
    imports: tuple[str, ...]
    obstacle: str | None
    """Why a clone with other globals and cells would not behave like the function."""


@functools.lru_cache(maxsize=1024)
def mentions(code: CodeType) -> Mentions:
    used: dict[str, dict[str, None]] = {dis.opname[opcode]: {} for opcode in _OPCODES_OF_NOTE}
    words: set[str] = set()
    writes_a_cell = False
    pending = [(code, frozenset(code.co_freevars))]
    while pending:
        current, outer_cells = pending.pop()
        words.update(current.co_names)
        for instruction, following in itertools.pairwise(dis.get_instructions(current)):
            if instruction.opcode in _OPCODES_OF_NOTE:
                used[instruction.opname][instruction.argval] = None
                if instruction.argval == "type":
                    words.add("__class__" if following.argval == "self" else "type()")
            elif instruction.opname in _WORDS:
                words.add(_WORDS[instruction.opname])
            writes_a_cell |= instruction.opcode in _CELL_WRITES and instruction.argval in outer_cells
        for constant in current.co_consts:
            if isinstance(constant, CodeType):
                pending.append((constant, outer_cells.intersection(constant.co_freevars)))
            words.update(word for word in (constant if type(constant) is tuple else [constant]) if type(word) is str)

    obstacle = None
    if used["STORE_GLOBAL"] or used["DELETE_GLOBAL"] or writes_a_cell:
        obstacle = "assigns to a global or nonlocal name"
    elif used["LOAD_NAME"]:
        obstacle = "defines a class"
    elif peeks := words & _SEE_THE_REAL_GLOBALS:
        obstacle = f"uses `{min(peeks)}`"
    return Mentions((*used["LOAD_GLOBAL"], *used["LOAD_NAME"]), frozenset(words), tuple(used["IMPORT_NAME"]), obstacle)


@functools.lru_cache(maxsize=1024)
def uses(code: CodeType) -> dict[int, Use]:
    """By offset, the loads whose value serves one purpose: in the source, each starts a call or a dotted name."""
    starting: dict[object, list[tuple[tuple[int, int], dis.Instruction]]] = collections.defaultdict(list)
    for instruction in dis.get_instructions(code):
        line, end_line, column, end_column = instruction.positions or (None,) * 4
        if end_line is not None and end_column is not None and instruction.opname.startswith(("LOAD_", "CALL")):
            starting[line, column].append(((end_line, end_column), instruction))
    return {
        first.offset: "call" if second.opname.startswith("CALL") else "attribute"
        for run in starting.values()
        for (end, first), (later_end, second) in itertools.pairwise(run)
        if first.opname in (*_ATTRIBUTE_LOADS, "LOAD_GLOBAL") and end < later_end
        if second.opname.startswith(("CALL", *_ATTRIBUTE_LOADS))
    }
