"""Turns the tensor graph into stages, one for each stored node. Views become addresses and vanish."""

from collections.abc import Sequence

from lanewise import ir
from lanewise.ir import Affine, IndexMap, Node, Program, Shape, Size, affine, sizes
from lanewise.ir.dtypes import INT64
from lanewise.ir.rewrite import Interner
from lanewise.ir.stage import PACK, Access, Buffer, Footprint, Stage, Step
from lanewise.passes import overlap
from lanewise.passes.placement import Place
from lanewise.passes.timeline import Timeline


def lower(program: Program, stored: Sequence[Node], parameters: Sequence[Node]) -> list[Step]:
    """The steps that compute the `stored` nodes in their order, and then put the results in their places."""
    timeline = Timeline(program, set(stored))
    block = Buffer("parameters", len(program.inputs) + len(program.outputs), holds_parameters=True)
    for position, node in enumerate(parameters):
        timeline.define(node, Place(block, Affine(8 * position, ())))

    for node in stored:
        if node.op == "reshape":
            timeline.define_reshape(node)
            continue
        place = timeline.placement.places[node]
        if node.op == "call":
            timeline.call(node, place)
        elif node.op == "loop":
            results = [each for each in program.nodes if each.op == "after" and each.args[1] is node]
            _loop(timeline, node, place, results)
        elif node.op in ("reduce", "scan"):
            _fold(timeline, node, place)
        elif node.op in ("update", "scatter"):
            _copy(timeline, node.args[0], place)
            _write_region(timeline, node, place)
        elif node.op == "pack":
            _pack(timeline, node, place)
        elif node.op == "after":
            continue
        elif node.op != "input":
            _copy(timeline, node, place)
        timeline.define(node, place)
    for node, place in timeline.placement.results:
        if not timeline.was_defined_at(node, place):
            _copy(timeline, node, place)
    return timeline.steps()


def _copy(timeline: Timeline, node: Node, place: Place) -> None:
    """Adds a stage that computes a node into `place`, unless it is there already."""
    if node.op != "empty" and not timeline.was_defined_at(node, place):
        _store(timeline, Access(*place, node.dtype), node)


def _loop(timeline: Timeline, node: Node, place: Place, results: Sequence[Node]) -> None:
    """Adds a loop. It works in the memory of its results, so the operands that it writes are first copied there."""
    placement = timeline.placement
    places = {result.attr: placement.places[result] for result in results}
    places |= {k: placement.temporary(node.args[k]) for k in node.attr.body.written if k not in places}
    for position, home in places.items():
        _copy(timeline, node.args[position], home)
    timeline.loop(node, places, place)
    for result in results:
        timeline.define(result, places[result.attr])


def _store(timeline: Timeline, access: Access, value: Node, *mask: Node) -> None:
    if 0 not in value.shape:
        access = access._replace(address=access.address.within(value.shape))
        body = _Body(timeline, value.shape, Footprint(access, value.shape, True))
        args = tuple(map(body.element, (value, *mask)))
        timeline.append(Stage(value.shape, (Node("store", args, value.dtype, (), access),)))


def _fold(timeline: Timeline, node: Node, place: Place) -> None:
    source, (op, axes) = node.args[0], node.attr
    if 0 in source.shape:
        return
    folded = frozenset(axes if node.op == "reduce" else [axes])
    kept = [affine.along(k, source.ndim) for k in range(source.ndim) if k not in folded or node.op == "scan"]
    access = Access(place.buffer, place.address.after(kept, source.ndim), node.dtype, fold=op)
    args = tuple(map(_Body(timeline, source.shape).element, node.args))
    timeline.append(Stage(source.shape, (Node(node.op, args, node.dtype, (), access),), folded))


def _write_region(timeline: Timeline, node: Node, place: Place) -> None:
    _, value, *indices = node.args
    if node.op == "update":
        _store(timeline, Access(place.buffer, place.address.after(node.attr, value.ndim), node.dtype), *node.args[1:])
    elif 0 not in value.shape:
        anywhere = Footprint(Access(*place, node.dtype, reach=(0, 0)), node.shape, True)
        body = _Body(timeline, value.shape, anywhere)
        access, jump = body.indexed(node, place, [body.element(index) for index in indices])
        # Coordinates too may name an element twice.
        access = access._replace(reach=access.reach or (0, 0), fold=node.attr)
        timeline.append(Stage(value.shape, (Node("store", (body.element(value), *jump), node.dtype, (), access),)))


def _pack(timeline: Timeline, node: Node, place: Place) -> None:
    shape, reach = node.args[0].shape, (0, node.shape[0] * node.dtype.itemsize)
    if 0 not in shape:
        access = Access(place.buffer, affine.fixed(place.address.offset, len(shape)), node.dtype, reach, PACK)
        args = tuple(map(_Body(timeline, shape).element, node.args))
        timeline.append(Stage(shape, (Node("store", args, node.dtype, (), access),)))


def _is_surely_inside(index: Node, size: Size) -> bool:
    """Whether an index needs no clamping by its type alone, as a byte in a table of 256."""
    narrow = index.args[0].dtype if index.op == "cast" else INT64
    return narrow.kind == "u" and sizes.provably_le(1 << 8 * narrow.itemsize, size)


class _Body:
    """Builds the scalar graph of one stage, which is about to write `pending`."""

    def __init__(self, timeline: Timeline, extents: Shape, pending: Footprint | None = None) -> None:
        self.timeline, self.extents, self.pending = timeline, extents, pending
        self.intern = Interner()
        self.elements: dict[tuple[Node, IndexMap], Node] = {}

    def element(self, root: Node) -> Node:
        """The element of `root` at the stage's own index."""
        start = root, affine.canonical(affine.identity(root.ndim), root.shape)
        stack: list[tuple[Node, IndexMap]] = [start]
        while stack:
            node, index = stack[-1]
            operands = self._operands(node, index)
            if missing := [operand for operand in operands if operand not in self.elements]:
                stack.extend(reversed(missing))
            elif stack.pop() not in self.elements:
                scalar = self._scalar(node, index, tuple([self.elements[operand] for operand in operands]))
                self.elements[node, index] = self.intern(scalar)
        return self.elements[start]

    def _operands(self, node: Node, index: IndexMap) -> list[tuple[Node, IndexMap]]:
        if self.timeline.is_defined(node):
            return []
        if node.op == "view":
            return [(node.args[0], affine.compose(node.attr, index, len(self.extents)))]
        return [(arg, index if arg.shape else ()) for arg in node.args[node.op == "gather" :]]

    def _scalar(self, node: Node, index: IndexMap, args: tuple[Node, ...]) -> Node:
        if self.timeline.is_defined(node):
            return Node("load", (), node.dtype, (), self.timeline.read(node, index, self.extents, self.pending))
        match node.op:
            case "view":
                return args[0]
            case "iota":
                return self._index(index[0])
            case "size":
                return self._number(node.attr)
            case "empty":
                return ir.constant(0, node.dtype)
            case "gather":
                source = node.args[0]
                access, jump = self.indexed(source, self.timeline.read_whole(source, self.pending), args)
                return Node("load", jump, node.dtype, (), access)
        return Node(node.op, args, node.dtype, (), node.attr)

    def _index(self, value: Affine) -> Node:
        return self.intern(Node("index", (), INT64, (), Access(None, value, INT64)))

    def _number(self, size: Size) -> Node:
        return self._index(affine.fixed(size, len(self.extents)))

    def indexed(self, array: Node, place: Place, indices: Sequence[Node]) -> tuple[Access, tuple[Node, ...]]:
        """The access to `array[indices]`, and its jump if it has one. Plain coordinates join the address."""
        fixed: list[Affine] = []
        jumps: list[Node] = []
        least: Size = 0
        greatest: Size = 0
        for index, size, step in zip(indices, array.shape, place.address.steps, strict=True):
            if self._is_coordinate(index, size):
                fixed.append(index.attr.address)
                continue
            fixed.append(affine.fixed(0, len(self.extents)))
            if not _is_surely_inside(index, size):
                index = ir.minimum(ir.maximum(index, 0), self._number(size - 1))
            jumps.append(index * (array.dtype.itemsize if step == array.dtype.itemsize else self._number(step)))
            last = step * (size - 1)
            if sizes.provably_le(0, step):
                greatest += last
            else:
                least, greatest = least + sizes.minimum(last, 0), greatest + sizes.maximum(last, 0)
        access = Access(place.buffer, place.address.after(fixed, len(self.extents)), array.dtype)
        if not jumps:
            return access, ()
        return access._replace(reach=(least, greatest)), (sum(jumps[1:], jumps[0]),)

    def _is_coordinate(self, index: Node, size: Size) -> bool:
        """Whether an index is an affine function of the stage's axes that stays in range."""
        bounds = overlap.window(Footprint(index.attr, self.extents, False)) if index.op == "index" else None
        return (
            bounds is not None
            and sizes.provably_le(0, bounds[0])
            and sizes.provably_le(bounds[1] - INT64.itemsize, size - 1)
        )
