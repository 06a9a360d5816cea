"""The public functions of an object, as LLVM IR. Each passes its arguments on to the program for its sizes."""

from collections.abc import Sequence

from lanewise.graph.export.arithmetic import Body
from lanewise.graph.export.interface import Interface, Status
from lanewise.graph.regions.conditions import Region

_WORD = 64


def render(interface: Interface, regions: Sequence[tuple[Region, int]]) -> str:
    """The three public functions. `regions` pairs each region of sizes with the number of its program."""
    numbers = sorted({number for _, number in regions})
    refusals = "i64 -1", f"i32 {Status.BAD_SIZES}", f"i32 {Status.BAD_SIZES}"
    signatures = zip(interface.functions, interface.arguments, refusals, strict=True)
    return "\n".join([_choose(interface, regions), *(_forwarder(interface, numbers, *each) for each in signatures)])


def _choose(interface: Interface, regions: Sequence[tuple[Region, int]]) -> str:
    """The function that gives the number of the program for its sizes, or -1 if there is none.

    It tests the general region first. Then it tests each condition of the others once, and keeps the answers as bits.
    """
    (general, first), *others = regions
    body = Body(interface.sizes)
    body.return_if_unfit("i32 -1")
    unmet = [body.emit(f"xor i1 {body.test(condition)}, true") for condition in general]
    body.return_if_unfit("i32 -1")
    body.return_if([body.emit(f"xor i1 {body.any(unmet)}, true")], f"i32 {first}")

    places = {each: k for k, each in enumerate(dict.fromkeys(each for region, _ in others for each in region))}
    words = ["0"] * -(-len(places) // _WORD)
    for condition, place in places.items():
        bit = body.emit(f"shl i64 {body.emit(f'zext i1 {body.test(condition)} to i64')}, {place % _WORD}")
        words[place // _WORD] = body.emit(f"or i64 {words[place // _WORD]}, {bit}")
    body.return_if_unfit("i32 -1")
    for region, number in others:
        needed, unmet = sum(1 << places[condition] for condition in set(region)), []
        for position, word in enumerate(words):
            if mask := (needed >> _WORD * position) % 2**_WORD:
                unmet.append(body.emit(f"icmp ne i64 {body.emit(f'and i64 {word}, {mask}')}, {mask}"))
        body.return_if([body.emit(f"xor i1 {body.any(unmet)}, true")], f"i32 {number}")
    body.lines.append("ret i32 -1")
    return body.function("i32", "program.for.sizes", [])


def _forwarder(interface: Interface, numbers: Sequence[int], name: str, arguments: Sequence[str], refusal: str) -> str:
    """The public function `name`, which calls the chosen program's own, or returns the typed value `refusal`."""
    body, kind = Body(interface.sizes), refusal.split()[0]
    number = body.emit(f"call i32 @program.for.sizes({', '.join(body.arguments)})")
    targets = " ".join(f"i32 {k}, label %program{k}" for k in numbers)
    body.lines += [f"switch i32 {number}, label %none [{targets}]", "none:", f"ret {refusal}"]
    for k in numbers:
        body.lines.append(f"program{k}:")
        result = body.emit(f"call {kind} @{name}.{k}({', '.join([*body.arguments, *arguments])})")
        body.lines.append(f"ret {kind} {result}")
    return body.function(kind, name, arguments)
