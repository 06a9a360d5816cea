"""Links a kernel's object file, so that a process with a warm cache need not load LLVM.

The file is ELF on every system. A kernel has no variables, so its code and its constants make one read-only image, in
which only the distances between them are left to fill in. LLVM may turn a driver's loop into a call of `memset` or its
kin, which gets a stub.
"""

import ctypes
import functools
import struct
import sys
from collections.abc import Callable
from typing import NamedTuple

_HEADER = struct.Struct("<18xH20xQ12xH")
"""The machine, and where the sections' headers are and how many."""
_SECTION = struct.Struct("<4xIQ8xQQIIQ8x")
_SYMBOL = struct.Struct("<I2xHQ8x")
"""A symbol's name, its section, and its offset in the section."""
_RELOCATION = struct.Struct("<QIIq")
"""A relocation's offset, type, symbol and addend."""
_WORD = struct.Struct("<I")

_SYMBOL_TABLE, _RELOCATIONS, _UNWINDING = 2, 4, 0x70000001
_WRITABLE, _ALLOCATED = 1, 2
_X86_64, _AARCH64 = 62, 183


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int


def _distance(word: int, target: int, place: int) -> int:
    return (target - place) & 0xFFFFFFFF


def _branch(word: int, target: int, place: int) -> int:
    return word | ((target - place) >> 2) & 0x3FFFFFF


def _page(word: int, target: int, place: int) -> int:
    pages = (target >> 12) - (place >> 12)
    return word | (pages & 3) << 29 | ((pages >> 2) & 0x7FFFF) << 5


def _within_page(scale: int, word: int, target: int, place: int) -> int:
    return word | ((target & 0xFFF) >> scale) << 10


_FIELDS: dict[tuple[int, int], Callable[[int, int, int], int]] = {
    (_X86_64, 2): _distance,  # PC32
    (_X86_64, 4): _distance,  # PLT32
    (_AARCH64, 261): _distance,  # PREL32
    (_AARCH64, 275): _page,  # ADR_PREL_PG_HI21
    (_AARCH64, 277): functools.partial(_within_page, 0),  # ADD_ABS_LO12_NC
    (_AARCH64, 278): functools.partial(_within_page, 0),  # LDST8_ABS_LO12_NC
    (_AARCH64, 284): functools.partial(_within_page, 1),
    (_AARCH64, 285): functools.partial(_within_page, 2),
    (_AARCH64, 286): functools.partial(_within_page, 3),
    (_AARCH64, 299): functools.partial(_within_page, 4),  # LDST128_ABS_LO12_NC
    (_AARCH64, 282): _branch,  # JUMP26
    (_AARCH64, 283): _branch,  # CALL26
}
"""For each type of relocation, what becomes of the 32 bits at its place."""
_CALLS = {(_X86_64, 4), (_AARCH64, 282), (_AARCH64, 283)}
_STUBS = {_X86_64: bytes.fromhex("ff2502000000 cccc"), _AARCH64: bytes.fromhex("50000058 00021fd6")}
"""Stubs that jump to the address stored right after them: `jmp *2(%rip)`, and `ldr x16, .+8; br x16`."""
_C_LIBRARY = "ucrtbase" if sys.platform == "win32" else None
"""Where a stub's function is looked up. None is the whole process."""


def image_of(code: bytes, name: str) -> tuple[bytearray, int]:
    """Machine code that runs from the start of any page, and the offset of the function `name` in it."""
    machine, start, count = _HEADER.unpack_from(code)
    sections = [_Section(*each) for each in _SECTION.iter_unpack(code[start : start + count * _SECTION.size])]

    def content(section: _Section) -> bytes:
        return code[section.offset : section.offset + section.size]

    image, starts = bytearray(), {}
    for number, section in enumerate(sections):
        if section.flags & _ALLOCATED and section.kind != _UNWINDING:
            if section.flags & _WRITABLE:
                raise RuntimeError("a kernel has a variable, or a constant that holds an address")
            image += bytes(-len(image) % max(section.alignment, 1))
            starts[number] = len(image)
            image += content(section)

    table = next(section for section in sections if section.kind == _SYMBOL_TABLE)
    symbols, names = [*_SYMBOL.iter_unpack(content(table))], content(sections[table.link])
    for section in sections:
        if section.kind != _RELOCATIONS or section.info not in starts:
            continue
        for offset, kind, symbol, addend in _RELOCATION.iter_unpack(content(section)):
            label, home, value = symbols[symbol]
            if home in starts:
                target = starts[home] + value
            else:
                address = _address_of(names[label : names.index(0, label)].decode(), (machine, kind) in _CALLS)
                image += bytes(-len(image) % 8)
                target = len(image)
                image += _STUBS[machine] + address.to_bytes(8, "little")
            if (field := _FIELDS.get((machine, kind))) is None:
                raise RuntimeError(f"a kernel has a relocation of type {kind}, which Lanewise does not know")
            place = starts[section.info] + offset
            _WORD.pack_into(image, place, field(_WORD.unpack_from(image, place)[0], target + addend, place))
    wanted = name.encode() + b"\0"
    return image, next(starts[home] + value for label, home, value in symbols if names.startswith(wanted, label))


def _address_of(name: str, is_called: bool) -> int:
    """The address of a function of the C library."""
    if not is_called or (function := getattr(ctypes.CDLL(_C_LIBRARY), name, None)) is None:
        raise RuntimeError(f"a kernel uses `{name}`, which is no function of this process")
    return ctypes.cast(function, ctypes.c_void_p).value or 0
