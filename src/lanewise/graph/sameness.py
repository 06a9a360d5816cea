"""Proves that two programs compute the same, where some of their sizes are known.

NumPy's rules ask whether a size is 0 or 1 at every turn, so such sizes get a lowering of their own. Mostly it is just
the general one with the numbers filled in, and then the general plan serves them.
"""

import functools
import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence

from lanewise import ir
from lanewise.graph.regions.conditions import Condition, memory_conditions, plain_name
from lanewise.graph.regions.path import Path
from lanewise.graph.scope import MOST_ELEMENTS
from lanewise.ir import Array, Node, Program, Size, sizes
from lanewise.ir.rewrite import Interner


def filling_in(path: Path) -> Callable[[Size], Size]:
    """A function that gives each size in the simplest form that it has all along the path."""
    points = path.points()
    values: dict[str, Size] = {name: value for size, value in points.items() if (name := plain_name(size))}
    for size, value in points.items():
        first, last = min(names := sizes.names(size)), max(names)
        if not value and size == sizes.named(first) - sizes.named(last) and last not in values:
            values = {name: sizes.substitute(each, {last: sizes.named(first)}) for name, each in values.items()}
            values[last] = values.get(first, sizes.named(first))
    gaps = [sizes.substitute(size, values) - value for size, value in points.items()]
    zeros = [gap for gap in gaps if not isinstance(gap, int)]

    @functools.cache
    def filled(size: Size) -> Size:
        size = sizes.substitute(size, values)
        return next((rest for zero in zeros for rest in (size - zero, size + zero) if isinstance(rest, int)), size)

    return filled


def digest(array: Array) -> Hashable:
    return array.dtype, array.shape, hashlib.blake2b(array.tobytes()).digest()


def are_same(programs: Sequence[tuple[Program, Sequence[Array]]], filled: Callable[[Size], Size]) -> bool:
    """Whether the programs are one, once their sizes are `filled`.

    Each comes with its constants, which are its last inputs.
    """
    ends = [(*each.inputs[: len(each.inputs) - len(constants)], *each.outputs) for each, constants in programs]
    if len({tuple(tuple(map(filled, node.shape)) for node in nodes) for nodes in ends}) > 1:
        return False
    interned, leaves = Interner(), dict[Hashable, Node]()
    forms = []
    for general, constants in programs:
        program, count = general.with_sizes(filled), len(general.inputs) - len(constants)
        keys = dict(zip(program.inputs, [*range(count), *map(digest, constants)], strict=True))
        new: dict[Node, Node] = {}
        for node in program.nodes:
            if node.op == "empty" or 0 in node.shape or node in keys:
                key = ("empty", node.dtype, node.shape) if node.op == "empty" or 0 in node.shape else keys[node]
                new[node] = leaves.setdefault(key, node)
            else:
                new[node] = interned(_plainest(node, new))
        forms.append([new[node] for node in program.outputs])
    return all(form == forms[0] for form in forms)


def is_safe(program: Program, path: Path, filled: Callable[[Size], Size]) -> bool:
    """Whether the program stays inside its arrays. The path then keeps to the sizes that give the same answer."""
    needs = [condition for node in program.nodes for condition in memory_conditions(node)]
    needs += [Condition(sizes.product(node.shape), "<=", MOST_ELEMENTS) for node in program.nodes]
    return all(path.decide(Condition(0, each.relation, filled(each.gap))) for each in dict.fromkeys(needs))


def rounds_in_any_order(program: Program) -> bool:
    """Whether the program reduces floats, which another plan may take in another order."""
    return any(
        node.op == "reduce" and node.dtype.kind not in "biu" and 0 not in node.args[0].shape for node in program.nodes
    )


def _plainest(node: Node, new: Mapping[Node, Node]) -> Node:
    """The node on its new operands, in the form that it would have had with plain numbers from the start."""
    args = tuple([new[arg] for arg in node.args])
    match node.op:
        case "parameter":
            return ir.constant(node.attr, node.dtype)
        case "size" if isinstance(node.attr, int) and abs(node.attr) < 2**63:
            return ir.constant(node.attr, node.dtype)
        case "cast" if args[0].op == "constant" and args[0].dtype.kind == "i" and node.dtype.kind == "f":
            return ir.constant(args[0].attr, node.dtype)
        case "view":
            return ir.view(args[0], node.shape, node.attr)
        case "reshape" if node.dtype == args[0].dtype:
            return ir.reshape(args[0], node.shape)
        case "update":
            return args[0] if 0 in args[1].shape else ir.update(args[0], args[1], node.attr, *args[2:])
    return node.with_args(args)
