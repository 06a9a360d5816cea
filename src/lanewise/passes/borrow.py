"""Keeps a temporary in the memory of the output that replaces it element for element.

A softmax then writes its exponentials into the result and scales them there: less memory, and less of it in cache.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import product

from lanewise.ir import sizes
from lanewise.ir.stage import Buffer, Stage, Step
from lanewise.passes.axes import runs_of_axes
from lanewise.passes.cost import is_slight
from lanewise.passes.overlap import is_same_element
from lanewise.passes.vectorise import SHORT_ROW


def borrow_outputs(steps: list[Step]) -> list[Step]:
    first: dict[Buffer | None, Step] = {}
    last: dict[Buffer | None, Step] = {}
    for step in steps:
        for access, _, _ in step.footprints:
            first.setdefault(access.buffer, step)
            last[access.buffer] = step
    on_host = {access.buffer for step in steps if not isinstance(step, Stage) for access, _, _ in step.footprints}

    homes: dict[Buffer | None, Buffer] = {}
    for stage in steps:
        for guest, output in _replacements(stage) if isinstance(stage, Stage) else ():
            is_free = guest not in homes and guest not in on_host and output not in homes.values()
            if is_free and last[guest] is stage is first[output]:
                homes[guest] = output

    def rehoused(step: Step) -> Step:
        if not isinstance(step, Stage) or not any(access.buffer in homes for access, _, _ in step.footprints):
            return step
        return step.with_accesses(lambda access: access._replace(buffer=homes.get(access.buffer, access.buffer)))

    return [rehoused(step) for step in steps]


def _replacements(stage: Stage) -> Iterator[tuple[Buffer, Buffer]]:
    """Each temporary that the stage reads only where it writes an output, with that output."""
    runs = runs_of_axes(stage)
    row = sizes.estimate_count(stage.extents[axis] for run in runs[-1:] for axis in run)
    if len(runs) > 1 and row <= SHORT_ROW and not is_slight(stage.extents):
        return  # in place, the load of each short row would wait for the store of the last
    counts = Counter(access.buffer for access, _, _ in stage.footprints)
    alone = [footprint for footprint in stage.footprints if counts[footprint.access.buffer] == 1]
    for read, write in product(alone, alone):
        guest, output = read.access.buffer, write.access.buffer
        if guest is None or output is None or read.writes or not write.writes:
            continue
        fits = guest.position is None and output.position is not None and guest.size == output.size
        if fits and is_same_element(read._replace(access=read.access._replace(buffer=output)), write):
            yield guest, output
