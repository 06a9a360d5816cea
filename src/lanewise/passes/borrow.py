"""Keeps a temporary in the memory of the output that replaces it element for element.

A softmax then writes its exponentials into the result and scales them there: less memory, and less of it in cache.
"""

from lanewise.ir.stage import Buffer, Stage, Step


def borrow_outputs(steps: list[Step]) -> list[Step]:
    first: dict[Buffer | None, Step] = {}
    last: dict[Buffer | None, Step] = {}
    for step in steps:
        for access, _, _ in step.footprints:
            first.setdefault(access.buffer, step)
            last[access.buffer] = step
    hosts = {access.buffer for step in steps if not isinstance(step, Stage) for access, _, _ in step.footprints}

    homes: dict[Buffer | None, Buffer] = {}
    for stage in (step for step in steps if isinstance(step, Stage)):
        for store in stage.stores:
            output = store.attr.buffer
            is_fresh = output.position is not None and first[output] is stage and output not in homes.values()
            if not is_fresh or store.op != "store" or store.args[1:] or store.attr.reach or _count(stage, output) > 1:
                continue
            for access, _, writes in stage.footprints:
                guest = access.buffer
                if (
                    guest is not None
                    and guest.position is None
                    and (guest.size, last[guest], writes) == (output.size, stage, False)
                    and access._replace(buffer=output) == store.attr
                    and _count(stage, guest) == 1
                    and guest not in homes
                    and guest not in hosts
                ):
                    homes[guest] = output
                    break

    def rehoused(step: Step) -> Step:
        if not isinstance(step, Stage) or not any(access.buffer in homes for access, _, _ in step.footprints):
            return step
        return step.with_accesses(lambda access: access._replace(buffer=homes.get(access.buffer, access.buffer)))

    return [rehoused(step) for step in steps]


def _count(stage: Stage, buffer: Buffer) -> int:
    return sum(access.buffer is buffer for access, _, _ in stage.footprints)
