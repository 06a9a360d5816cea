"""Lets threads share a long scatter. Its chunks follow from the shapes alone, so no result depends on the threads.

One that folds into a small table gives each chunk a table of its own, and folds those in order afterwards. One that
packs first counts what each chunk selects, which says where the next one begins.
"""

from collections.abc import Iterator
from dataclasses import replace

from lanewise import ir
from lanewise.ir import Affine, Node, Program, Size, affine, dtypes, sizes
from lanewise.ir.dtypes import INT64
from lanewise.ir.stage import PACK, Access, Buffer, Chunks, Stage, Step, readdress
from lanewise.ir.tensors import neutral
from lanewise.passes.axes import coalesced, runs_of_axes
from lanewise.passes.parallel import parallel_axes, shares_well
from lanewise.targets import Grain

TERMS_FOR_AN_ENTRY = 8
"""The least terms in a chunk for each entry of its table, so that to clear and fold the table costs little."""
LEAST_ISOLATED = 1 << 17
"""A scatter of no more terms stays in its base."""
_TABLES_APART = 64
"""Tables begin at multiples of so many elements, so that no two chunks write to one cache line."""


def isolate_scatters(program: Program) -> Program:
    """Gives a long scatter a new table, which is then folded into its base. Two into one array can so share a loop."""
    return program.rewritten(_isolated) if any(node.op == "scatter" for node in program.nodes) else program


def _isolated(node: Node) -> Node:
    if node.op != "scatter" or not _has_any_order(node.attr, node):
        return node
    base, value, *indices = node.args
    is_uniform, terms = base.op == "view" and not base.args[0].shape, sizes.estimate_count(value.shape)
    if is_uniform or terms <= LEAST_ISOLATED or not _is_small(sizes.product(node.shape), terms):
        return node
    nothing = neutral(node.attr, node.dtype)
    table = ir.scatter(ir.broadcast_to(nothing, node.shape), value, indices, node.attr)
    folded = ir.primitive(node.attr, base, table)
    return ir.update(base, folded, affine.identity(node.ndim), ir.differ(table, nothing))


def _has_any_order(fold: str | None, node: Node) -> bool:
    """Whether a fold may be done in parts. A float product may not, since its parts could leave the range."""
    return fold not in (None, PACK) and not (fold == "multiply" and dtypes.is_float(node.dtype))


def _is_small(entries: Size, terms: int) -> bool:
    return 0 < 2 * TERMS_FOR_AN_ENTRY * sizes.estimate(entries) <= terms


def _entries(store: Node) -> Size:
    """The elements of a scatter's table. For an input, whose size is not known, it is 0."""
    return store.attr.buffer.size // store.dtype.itemsize  # type: ignore[no-any-return]


def has_small_tables(stage: Stage) -> bool:
    """Whether each of a stage's scatters could be done in chunks."""
    terms, scatters = sizes.estimate_count(stage.extents), (x for x in stage.stores if x.attr.reach is not None)
    return all(_has_any_order(x.attr.fold, x) and _is_small(_entries(x), terms) for x in scatters)


def split_scatters(steps: list[Step], grain: Grain) -> list[Step]:
    """Cuts into chunks the scatters and packs that have too few parallel axes for threads."""
    result: list[Step] = []
    for step in steps:
        is_serial = isinstance(step, Stage) and step.scatters and not shares_well(step, parallel_axes(step), grain)
        if isinstance(step, Stage) and is_serial and (step.packs or has_small_tables(step)):
            split = _packed_in_chunks if step.packs else _folded_in_chunks
            result += split(coalesced(step, runs_of_axes(step)), f"chunks{len(result)}", grain)
        else:
            result.append(step)
    return result


def _cut(stage: Stage, axis: int, least: Size, grain: Grain) -> tuple[Size, Size]:
    """The length and the number of chunks that have `least` points or more."""
    extent, row = stage.extents[axis], sizes.product(n for k, n in enumerate(stage.extents) if k != axis)
    rows = sizes.ceil_div(sizes.maximum(least, grain.least_chunk), sizes.maximum(row, 1))
    length = sizes.maximum(sizes.maximum(rows, sizes.ceil_div(extent, grain.most_chunks)), 1)
    length = sizes.ceil_div(length, 1024) * 1024 if axis == len(stage.extents) - 1 else length
    return length, sizes.maximum(sizes.ceil_div(extent, length), 1)


def _folded_in_chunks(stage: Stage, name: str, grain: Grain) -> Iterator[Stage]:
    scatters = [store for store in stage.stores if store.attr.reach is not None]
    pitch: Size = 0
    for store in scatters:
        pitch = sizes.maximum(pitch, sizes.ceil_div(_entries(store), _TABLES_APART) * _TABLES_APART)
    axis = max(range(len(stage.extents)), key=lambda k: min(sizes.estimate(stage.extents[k]), grain.most_chunks))
    length, count = _cut(stage, axis, TERMS_FOR_AN_ENTRY * pitch, grain)
    tables = {x: Buffer(f"{name}_{k}", None, count * pitch * x.dtype.itemsize) for k, x in enumerate(scatters)}

    for store, table in tables.items():
        access = Access(table, affine.along(0, 1, store.dtype.itemsize), store.dtype)
        yield Stage(
            (count * pitch,), (Node("store", (neutral(store.attr.fold, store.dtype),), store.dtype, (), access),)
        )
    stores = tuple([readdress(x, x.attr._replace(buffer=tables[x])) if x in tables else x for x in stage.stores])
    yield replace(stage, stores=stores, chunks=Chunks(axis, length, pitch, frozenset(tables.values())))
    for store, table in tables.items():
        dtype, itemsize = store.dtype, store.dtype.itemsize
        part = Node("load", (), dtype, (), Access(table, Affine(0, (pitch * itemsize, itemsize)), dtype))
        access = store.attr._replace(address=Affine(0, (0, itemsize)), reach=(0, 0))
        yield Stage((count, _entries(store)), (Node("store", (part,), dtype, (), access),))


def _packed_in_chunks(stage: Stage, name: str, grain: Grain) -> Iterator[Stage]:
    (store,), rank = stage.stores, len(stage.extents)
    length, count = _cut(stage, 0, 0, grain)
    counts, ends = (Buffer(f"{name}_{k}", None, count * INT64.itemsize) for k in range(2))
    chunks, own, each = Chunks(0, length, 1, frozenset({counts, ends})), affine.fixed(0, rank), affine.along(0, 1, 8)

    def load(buffer: Buffer, address: Affine) -> Node:
        return Node("load", (), INT64, (), Access(buffer, address, INT64))

    total = Node("reduce", (ir.cast(store.args[1], INT64),), INT64, (), Access(counts, own, INT64, fold="add"))
    yield Stage(stage.extents, (total,), frozenset(range(rank)), chunks)
    running = Node("scan", (load(counts, each),), INT64, (), Access(ends, each, INT64, fold="add"))
    yield Stage((count,), (running,), frozenset({0}))
    jump = (load(ends, own) - load(counts, own)) * store.dtype.itemsize
    yield replace(stage, stores=(store.with_args((*store.args, jump)),), chunks=chunks)
