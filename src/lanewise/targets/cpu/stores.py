"""Writes a nest's stores at one turn of its loops: plain, masked, packed or scattered."""

from collections.abc import Iterator

from lanewise.ir import Node
from lanewise.ir.kernel import Stream
from lanewise.ir.stage import PACK, jumps_of, mask_of
from lanewise.targets.cpu.masked import store_masked
from lanewise.targets.cpu.packed import store_packed
from lanewise.targets.cpu.scatter import scatter
from lanewise.targets.cpu.scope import Scope
from lanewise.targets.llvm import Value, integer


def write_stores(scope: Scope) -> None:
    """All but the reduces and scans. Interleaved channels are stored together."""
    together: dict[Stream, list[Node]] = {}
    for store in scope.nest.stores:
        if store.op == "store":
            together.setdefault(store.attr.stream, []).append(store)
    for stream, stores in together.items():
        first, address, jumps = stores[0], scope.addresses[stream], jumps_of(stores[0])
        step = scope.lane_step(stream) if stream.steps else first.dtype.itemsize
        if first.attr.fold == PACK:
            _write_packed(scope, first, scope.jumped(address, jumps))
        elif any(mask_of(store) is not None for store in stores):
            _write_masked(scope, stores, address, step)
        elif first.attr.fold is not None or (jumps and scope.is_vector(jumps[0])):
            _write_scattered(scope, first, address, step)
        else:
            _write_plain(scope, stores, scope.jumped(address, jumps), step)


def _write_plain(scope: Scope, stores: list[Node], address: Value, step: int | Value) -> None:
    bypass = None
    if (slot := stores[0].attr.bypass) is not None and scope.frame.machine.store_fence:
        bypass = scope.builder.binary("icmp ne", scope.frame.number(slot), 0)
    members = {store.attr.member: scope.vector(store.args[0]) for store in stores}
    scope.memory(stores[0]).store(address, step, members, bypass)


def _write_scattered(scope: Scope, store: Node, address: Value, step: int | Value) -> None:
    memory, value, jumps, fold = scope.memory(store), store.args[0], jumps_of(store), store.attr.fold
    if jumps and scope.is_vector(jumps[0]):
        scatter(memory, address, step, scope.values[jumps[0]], scope.values[value], fold)
    elif step == memory.itemsize:  # no two lanes meet
        (old,) = memory.load(address := scope.jumped(address, jumps), step)
        new = memory.machine.primitive(scope.builder, fold, store.dtype, old, scope.vector(value))
        memory.store(address, step, {0: new})
    else:
        scatter(memory, scope.jumped(address, jumps), step, None, scope.values[value], fold)


def _write_packed(scope: Scope, store: Node, address: Value) -> None:
    def values() -> Value:
        return scope.computing(_guarded(scope, [store])).vector(store.args[0])

    store_packed(scope.memory(store), address, scope.cursors[store], scope.vector(store.args[1]), values)


def _write_masked(scope: Scope, stores: list[Node], address: Value, step: int | Value) -> None:
    def values() -> dict[int, Value]:
        inner = scope.computing(_guarded(scope, stores))
        return {store.attr.member: inner.vector(store.args[0]) for store in stores}

    every, members = integer(1, "i1", scope.span.lanes), {store.attr.member: mask_of(store) for store in stores}
    masks = {member: every if mask is None else scope.vector(mask) for member, mask in members.items()}
    store_masked(scope.memory(stores[0]), address, step, masks, values)


def _guarded(scope: Scope, stores: list[Node]) -> Iterator[Node]:
    """The nodes that are computed only once one of these stores has a lane selected."""
    return (node for store in stores if store in scope.guards for node in scope.guards[store].nodes)
