"""Decodes bytecode as a graph of steps, without the details that differ between layouts and releases of Python.

The proof rests on this file, so each rewrite here keeps the meaning exactly.
"""

import dis
import itertools
import re
import sys
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

IS_KNOWN_BYTECODE = sys.version_info < (3, 16)
"""A later release may give an opcode another meaning, which would make the proof wrong."""

_VARIANT = re.compile("_BORROW|_CHECK$|_FORWARD|_BACKWARD|_NO_INTERRUPT|^INTRINSIC_")
_IDLE = {"NOP", "NOT_TAKEN", "EXTENDED_ARG", "RESUME", "PRECALL", "JUMP"}
_FINAL = {"RETURN_VALUE", "RAISE_VARARGS", "RERAISE"}
_NAMED = {*dis.hasname, *dis.haslocal, *dis.hasfree, *dis.hascompare}
_FLAG_BITS = {"LOAD_GLOBAL": 1, "LOAD_SUPER_ATTR": 3}  # what shares an argument with the index of a name
_FLAG_BITS |= {"LOAD_ATTR": int(sys.version_info >= (3, 12)), "IMPORT_NAME": 3 * (sys.version_info >= (3, 15))}


@dataclass(eq=False, slots=True)
class Step:
    """One instruction, with a single spelling for all its variants, and the steps that can follow it.

    A `BRANCH` goes to its first successor on a true value. Its argument says, for each successor, whether the value
    stays on the stack. An exception goes to `handler`, and `unwinding` is the rest of its exception table's entry.
    """

    op: str
    argument: Any
    position: dis.Positions
    flags: int = 0
    successors: list["Step"] = field(default_factory=list)
    handler: "Step | None" = None
    unwinding: tuple[int, bool] | None = None

    @property
    def next(self) -> "Step":
        return self.successors[0].first

    @property
    def first(self) -> "Step":
        """The first step from here on that does something."""
        step = self
        for _ in range(1000):
            if step.op != "NOP":
                return step
            step = step.successors[0]
        raise ValueError("an endless loop that does nothing")


def decode(code: CodeType) -> list[Step]:
    """The steps in the order of the bytecode, from the entry on."""
    bytecode = dis.Bytecode(code)
    instructions, steps, at = list(bytecode), list[Step](), dict[int, list[Step]]()
    for each in instructions:
        position, flags = each.positions or dis.Positions(), (each.arg or 0) & _FLAG_BITS.get(each.opname, 0)
        at[each.offset] = [Step(op, argument, position, flags) for op, argument in _expand(each, code)]
        steps += at[each.offset]
    for step, following in itertools.pairwise(steps):
        step.successors = [] if step.op in _FINAL else [following]
    for each in instructions:
        if each.opcode in dis.hasjrel:
            step, target = at[each.offset][-1], at[each.argval][0]
            step.successors = [target] if step.op == "NOP" else [*step.successors, target]
            if re.search("IF_(TRUE|NONE)", each.opname):
                step.successors.reverse()
    for entry in vars(bytecode)["exception_entries"]:
        for step in (step for offset in range(entry.start, entry.end, 2) for step in at.get(offset, ())):
            step.handler, step.unwinding = at[entry.target][0], (entry.depth, entry.lasti)
    for previous, each in itertools.pairwise(instructions):
        if sys.version_info >= (3, 13) and each.opname.startswith("POP_JUMP"):  # cannot raise, so may lack a handler
            for step in at[each.offset]:
                step.handler, step.unwinding = at[previous.offset][0].handler, at[previous.offset][0].unwinding
    for step in reversed(steps):
        _fuse_into_branch(step)
    return steps


def _expand(instruction: dis.Instruction, code: CodeType) -> list[tuple[str, object]]:
    """The steps of an instruction, as their operations and arguments, with values in place of indices."""
    opcode, number, text = instruction.opcode, instruction.arg or 0, instruction.argrepr
    op = _VARIANT.sub("", text if instruction.opname == "CALL_INTRINSIC_1" else instruction.opname)
    value = code.co_consts[number] if opcode in dis.hasconst else instruction.argval if opcode in _NAMED else number
    match op:
        case "LOAD_FAST_LOAD_FAST" | "STORE_FAST_LOAD_FAST" | "STORE_FAST_STORE_FAST":
            return list(zip(re.findall("[A-Z]+_FAST", op), instruction.argval, strict=True))
        case "LOAD_SMALL_INT" | "LOAD_COMMON_CONSTANT":
            return [("LOAD_CONST", number if op == "LOAD_SMALL_INT" else vars(dis)["_common_constants"][number])]
        case "LOAD_ASSERTION_ERROR":
            return [("LOAD_CONST", AssertionError)]
        case "RETURN_CONST":
            return [("LOAD_CONST", value), ("RETURN_VALUE", 0)]
        case "BINARY_OP" | "BINARY_SUBSCR":
            return [("BINARY_OP", text or "[]")]
        case "COMPARE_OP" if text.startswith("bool"):
            return [(op, value), ("TO_BOOL", 0)]
        case "IS_OP" | "CONTAINS_OP":
            return [("COMPARE_OP", "is" if op == "IS_OP" else "in"), *[("UNARY_NOT", 0)] * number]
        case "POP_JUMP_IF_NONE" | "POP_JUMP_IF_NOT_NONE":
            return [("LOAD_CONST", None), ("COMPARE_OP", "is"), ("BRANCH", (False, False))]
        case "POP_JUMP_IF_TRUE" | "POP_JUMP_IF_FALSE" | "JUMP_IF_TRUE_OR_POP" | "JUMP_IF_FALSE_OR_POP":
            return [("BRANCH", (op.endswith("TRUE_OR_POP"), op.endswith("FALSE_OR_POP")))]
    return [("NOP" if op in _IDLE else op, None if opcode in dis.hasjrel else value)]


def _fuse_into_branch(step: Step) -> None:
    """Folds a `bool`, a `not`, a copy of the tested value or a pop of it into the neighbouring branch."""
    if step.op in ("TO_BOOL", "UNARY_NOT", "COPY") and (user := step.next).handler is step.handler:
        is_plain_branch = user.op == "BRANCH" and not any(user.argument)
        if step.op == "TO_BOOL" and (is_plain_branch or user.op == "UNARY_NOT"):
            step.op = "NOP"
        elif step.op == "UNARY_NOT" and is_plain_branch:
            step.op, step.argument, step.successors = "BRANCH", user.argument, user.successors[::-1]
        elif (step.op, step.argument) == ("COPY", 1) and is_plain_branch:
            step.op, step.argument, step.successors = "BRANCH", (True, True), user.successors
    if step.op == "BRANCH" and any(step.argument):
        sides = [(stays, side.first) for stays, side in zip(step.argument, step.successors, strict=True)]
        step.argument = tuple(stays and side.op != "POP_TOP" for stays, side in sides)
        step.successors = [side.next if stays and side.op == "POP_TOP" else side for stays, side in sides]
