"""Keeps few large temporaries alive at once, however many terms an expression has.

Fused whole, `total += np.cumsum(x * k)` in an unrolled loop would compute every running sum before it added any. So the
partial total is stored after each few terms, and as soon as they are there. `merge` and `group` would undo that,
so they work on one phase at a time.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from lanewise.ir import Node, Program, Size, sizes
from lanewise.ir.stage import Buffer, Step
from lanewise.ir.writes import chain_of_stores

MOST_WAITING = 4
"""The number of temporaries that may wait for one stage, however large they are."""
FREE_BYTES = 1 << 24
"""Any number of temporaries may wait if together they take no more than this."""


def relieve(program: Program, stored: set[Node]) -> list[Node]:
    """The nodes to store, which include `stored`, in the order in which to compute them."""
    stored, partials = set(stored), set[Node]()
    lasting = {*program.inputs, *program.roots}.union(*(chain_of_stores(*write) for write in program.writes))
    reads: dict[Node, frozenset[Node]] = {}

    def reads_of(*operands: Node) -> frozenset[Node]:
        return frozenset[Node]().union(*([each] if each in stored else reads[each] for each in operands))

    def waiting(*operands: Node) -> list[Size]:
        return [_bytes(each) for each in reads_of(*operands) - lasting]

    def are_crowded(*operands: Node) -> bool:
        return len(reads_of(*operands)) > MOST_WAITING and _is_crowd(waiting(*operands), MOST_WAITING, FREE_BYTES)

    def store_if_it_frees(node: Node) -> None:
        if node not in stored and _total(waiting(node)) >= 2 * sizes.estimate(_bytes(node)) > 0:
            stored.add(node)
            partials.add(node)

    for node in program.nodes:
        if len(node.args) > 1 and are_crowded(*node.args):
            for arg in sorted(node.args, key=lambda arg: -len(waiting(arg))):
                if are_crowded(*node.args):
                    store_if_it_frees(arg)
        reads[node] = reads_of(*node.args)
        if node.op == "reshape" and reads[node] <= lasting:
            lasting.add(node)
    if are_crowded(*program.roots):  # a result that is a view would be copied last of all
        for root in program.roots:
            store_if_it_frees(root)
    in_order = [node for node in program.nodes if node in stored]
    return [*_frugally(in_order, reads, partials)] if partials else in_order


def phases(steps: Sequence[Step]) -> list[list[Step]]:
    """Cuts the steps into runs, within which alone steps may be joined. Each run can reuse the earlier ones' memory."""
    counts = Counter(access.buffer for access in {each.access for step in steps for each in step.footprints})
    # One that is written and read in the same way is likely to end up in a register, or as a tile in cache.
    uses = [{b for (b, *_), _, _ in step.footprints if b and b.position is None and counts[b] > 1} for step in steps]
    last_use = {buffer: time for time, buffers in enumerate(uses) for buffer in buffers}
    if not _is_crowd([buffer.size for buffer in last_use], MOST_WAITING, 2 * FREE_BYTES):
        return [list(steps)]
    runs: list[list[Step]] = [[]]
    met, freed = set[Buffer](), list[Size]()
    for time, (step, buffers) in enumerate(zip(steps, uses, strict=True)):
        if buffers - met and _is_crowd(freed, 1, FREE_BYTES // 2):
            runs, freed = [*runs, []], []
        runs[-1].append(step)
        met |= buffers
        freed += [buffer.size for buffer in buffers if last_use[buffer] == time]
    return runs


def _bytes(node: Node) -> Size:
    return sizes.product(node.shape) * node.dtype.itemsize


def _total(counts: Collection[Size]) -> int:
    return sum(map(sizes.estimate, counts))


def _is_crowd(counts: Collection[Size], most: int, free: int) -> bool:
    """Whether temporaries of these sizes take more than `free` bytes, and more than `most` of the largest would."""
    if len(counts) <= most or (total := _total(counts)) <= free:
        return False
    return most * sizes.estimate(functools.reduce(sizes.maximum, counts)) < total


def _frugally(nodes: Sequence[Node], reads: dict[Node, frozenset[Node]], partials: set[Node]) -> Iterator[Node]:
    """The nodes in an order that keeps few alive: depth first, from the longest chain of partial results.

    Partial results and reductions come as soon as their operands are there.
    """
    depths: dict[Node, tuple[int, int]] = {}
    eager: defaultdict[Node, list[Node]] = defaultdict(list)
    for position, node in enumerate(nodes):
        depths[node] = (node in partials) + max((depths[each][0] for each in reads[node]), default=0), -position
        if node in partials or node.op == "reduce":
            for each in reads[node]:
                eager[each].append(node)
    done: set[Node] = set()
    stack = sorted(nodes, key=lambda node: (node.op == "input", depths[node]))
    while stack:
        if missing := reads[stack[-1]] - done:
            stack.append(max(missing, key=depths.__getitem__))
        elif (node := stack.pop()) not in done:
            done.add(node)
            yield node
            stack += [each for each in reversed(eager[node]) if reads[each] <= done]
