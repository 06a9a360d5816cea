"""Stack probes: a function with a large frame touches each of its pages in turn.

Windows grows a stack only by the next page, and elsewhere a large frame could jump over the stack's guard page.
LLVM writes the probes inline, except for Windows, where it calls a function of the C library. An object defines that
function itself, so that it needs no library. It is given as machine code, since it has a calling convention of its own.
"""

INLINE = '"probe-stack"="inline-asm"'
"""The function attribute that asks for inline probes."""

# fmt: off
_X86_64 = (  # rax has the frame's size, and every register is preserved
    "51"              #     push rcx
    "48f7d8"          #     neg  rax
    "31c9"            #     xor  ecx, ecx
    "4881e900100000"  # 1:  sub  rcx, 4096
    "84440c10"        #     test [rsp + rcx + 16], al
    "4839c1"          #     cmp  rcx, rax
    "7ff0"            #     jg   1b
    "48f7d8"          #     neg  rax
    "59"              #     pop  rcx
    "c3"              #     ret
)
_AARCH64 = (  # x15 has the frame's size in units of 16 bytes, and x16 and x17 are free
    "f0030091"  #     mov  x16, sp
    "11120fcb"  #     sub  x17, x16, x15, lsl 4
    "100640d1"  # 1:  sub  x16, x16, 4096
    "1f0240f9"  #     ldr  xzr, [x16]
    "1f0211eb"  #     cmp  x16, x17
    "a8ffff54"  #     b.hi 1b
    "c0035fd6"  #     ret
)
# fmt: on


def _function(name: str, code: str) -> str:
    """LLVM puts a function's `prologue` bytes at its entry. `weak` lets modules that each have it be linked."""
    data = bytes.fromhex(code)
    escaped = "\\" + data.hex("\\")
    return (
        f'define weak hidden void @{name}() naked nounwind prologue [{len(data)} x i8] c"{escaped}" {{ unreachable }}'
    )


WINDOWS_X86_64 = _function("___chkstk_ms", _X86_64)
WINDOWS_AARCH64 = _function("__chkstk", _AARCH64)
