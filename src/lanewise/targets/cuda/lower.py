"""Lowers a kernel to the program of one thread. Blocks stride over the tasks, and meet at a barrier after each nest."""

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import UINT32
from lanewise.ir.kernel import Kernel, Nest
from lanewise.ir.stage import PACK
from lanewise.targets.cuda.folds import shuffled
from lanewise.targets.cuda.frame import Frame
from lanewise.targets.cuda.layout import Loops
from lanewise.targets.cuda.rows import Rows
from lanewise.targets.cuda.scope import Scope, from_memory, space_of, to_memory
from lanewise.targets.cuda.simt import BLOCK, BLOCKS, THREAD, THREADS, WARP, Nodes, ThreadProgram, Writer, integer


def lower(kernel: Kernel) -> ThreadProgram:
    """The program of each thread, for a kernel whose math functions have been expanded."""
    writer = Writer()
    frame = Frame(writer, kernel.grid)

    def task(number: Node, _: Nodes) -> None:
        frame.enter_tile(number)
        for nest in kernel.nests:
            _write_nest(frame, nest)
            if len(kernel.nests) > 1:  # also after the last, as the next task uses the same scratch
                writer.barrier()

    writer.loop((BLOCK, frame.tasks, BLOCKS), task)
    return writer.finish()


def _write_nest(frame: Frame, nest: Nest) -> None:
    if any(store.attr.fold == PACK for store in nest.stores):
        raise NotImplementedError("a GPU packs no selection, since its plans have fixed sizes")
    if nest.scatters:
        _scatter(frame, nest)
    elif not nest.loops:
        frame.writer.branch(ir.equal(THREAD, 0), lambda: Scope(frame, nest).write_stores())
    else:
        Rows(frame, nest).write()


def _scatter(frame: Frame, nest: Nest) -> None:
    """Writes a scatter that keeps the order of its points.

    Warps take turns. Of a warp's threads that have the same address, only the last one writes.
    """
    writer, scope, points = frame.writer, Scope(frame, nest), Loops(frame, nest, [*range(len(nest.loops))])
    # Only scatters that fold share a loop with other work. One that assigns complex numbers has a store for each part.
    stores = [store for store in nest.stores if store.attr.fold is not None] or [*nest.stores]
    plain = [store for store in nest.stores if store not in stores]

    def destinations(point: Node) -> Nodes:
        """The address and the value for each store."""
        inner = scope.inside(points.indices(point))
        inner.write({store: inner.lanes(store.args[0]) for store in plain})
        return [each for store in stores for each in (*inner.addresses(store), *inner.lanes(store.args[0]))]

    def turn(start: Node, _: Nodes) -> None:
        point, nowhere = start + THREAD, [x for store in stores for x in (integer(-1), ir.constant(0, store.dtype))]
        pairs = writer.branch(point < points.count, lambda: destinations(point), lambda: nowhere)
        peers = [*map(writer.match, pairs[::2])]

        def write() -> None:
            for each in zip(stores, pairs[::2], pairs[1::2], peers, strict=True):
                _write(writer, *each)

        def warp(first: Node, _: Nodes) -> None:
            writer.branch(ir.equal(THREAD & -WARP, first), write)
            writer.barrier()

        writer.loop((0, ir.minimum(points.count - start, THREADS), WARP), warp)

    writer.loop((0, points.count, THREADS), turn)


def _write(writer: Writer, store: Node, address: Node, value: Node, peers: Node) -> None:
    """Stores or folds one warp's values. The whole warp takes part.

    `peers` is the mask of the lanes with the same address. A lane with no point has the address -1.
    """
    wins = ir.not_equal(address, -1) & ir.equal(peers >> ir.convert(THREAD & (WARP - 1), UINT32), 1)
    result, space = value, space_of(store)

    def add_lane(lane: Node, totals: Nodes) -> Nodes:
        folded = ir.primitive(store.attr.fold, totals[0], shuffled(writer, value, lane))
        return [ir.where(ir.equal(peers >> ir.convert(lane, UINT32) & 1, 1), folded, totals[0])]

    if store.attr.fold is not None:
        raw = to_memory(value)
        (old,) = writer.branch(wins, lambda: writer.load(space, address, raw.dtype), lambda: [raw])
        (result,) = writer.loop((0, WARP, 1), add_lane, [from_memory(old, store.dtype)])
    writer.branch(wins, lambda: writer.store(space, address, [to_memory(result)]))
