"""Runs a program in NumPy, a node at a time. It is the reference that tests compare compiled code with."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lanewise.ir import sizes
from lanewise.ir.affine import IndexMap
from lanewise.ir.dtypes import Array
from lanewise.ir.loop_interpreter import run_loop
from lanewise.ir.node import Node
from lanewise.ir.program import Precision, Program
from lanewise.ir.semantics import OPERATIONS, compute
from lanewise.ir.tensors import fold_identity
from lanewise.ir.writes import STORING, chain_of_stores


def interpret(
    program: Program, arrays: Sequence[Array], named: Mapping[str, int] | None = None, precision: Precision = "accurate"
) -> list[Array]:
    """Runs a program: does its writes to `arrays`, and gives its outputs. Sums are in NumPy's order, not ours."""
    given = dict(zip(program.inputs, arrays, strict=True))
    values = {node: array.copy() for node, array in given.items()}
    left: dict[Node, list[Array]] = {}
    with np.errstate(all="ignore"):
        for node in program.nodes[len(given) :]:
            args = [values[arg] for arg in node.args]
            if node.op == "loop":
                left[node] = [arg.copy() for arg in args]
                values[node] = run_loop(node, left[node], named or {}, partial(interpret, precision=precision))
            elif node.op == "after":
                values[node] = left[node.args[1]][node.attr]
            else:
                values[node] = _value(node, args, named or {}, precision == "fast")
    for target, value in program.writes:
        if chain := chain_of_stores(target, value):
            _store(given[target], values[value], chain, values, named or {})
        elif value is not target:
            given[target][...] = values[value]
    return [values[node].copy() for node in program.outputs]


def _value(node: Node, args: list[Array], named: Mapping[str, int], fast: bool) -> Array:
    shape = tuple(sizes.evaluate(size, named) for size in node.shape)
    match node.op:
        case "size":
            return np.array(sizes.evaluate(node.attr, named), node.dtype)
        case "iota":
            return np.arange(shape[0], dtype=node.dtype)
        case "empty":
            return np.zeros(shape, node.dtype)
        case "view":
            return np.broadcast_to(args[0][_positions(node.attr, shape, named)], shape)
        case "reshape":
            return args[0].ravel().view(node.dtype).reshape(shape)
        case "reduce":
            fold: Any = OPERATIONS[node.attr[0]]
            initial = fold_identity(node.attr[0], node.dtype)
            return np.asarray(fold.reduce(args[0], node.attr[1], node.dtype, initial=initial))
        case "scan":
            fold = OPERATIONS[node.attr[0]]
            return np.asarray(fold.accumulate(args[0], node.attr[1], node.dtype))
        case "scatter" if node.attr is not None:
            return _folded(node.attr, args[0], *_region(node, args, named))
        case "update" | "scatter":
            return _assigned(args[0], *_region(node, args, named))
        case "gather":
            return np.asarray(args[0][_clamped(args[1:], args[0].shape, shape)])
        case "pack":
            return _assigned(np.zeros(shape, node.dtype), (np.arange(np.count_nonzero(args[1])),), args[0][args[1]])
        case "call":
            result = np.empty(shape, node.dtype)
            node.attr.run(*args, out=result)
            return result
    return np.broadcast_to(compute(node, args, fast), shape)


def _store(
    array: Array, value: Array, chain: list[Node], values: Mapping[Node, Array], named: Mapping[str, int]
) -> None:
    """Copies those parts of `value` that the chain has stored to. A part is as small as the chain's least element."""
    part = np.dtype(f"u{min(8, array.itemsize, *(node.dtype.itemsize for node in chain))}")
    is_stored = np.zeros((*array.shape, array.itemsize // part.itemsize), bool)
    for node in chain:
        if node.op == "after":
            is_stored |= (values[node][..., None].view(part) != values[node.args[0]][..., None].view(part)).reshape(
                is_stored.shape
            )
        elif node.op in STORING:
            positions, stored = _region(node, [values[arg] for arg in node.args], named)
            if stored.size:
                is_stored.reshape(*values[node].shape, -1)[positions] = True
    np.copyto(array[..., None].view(part), value[..., None].view(part), where=is_stored)


def _region(node: Node, args: list[Array], named: Mapping[str, int]) -> tuple[tuple[Array, ...], Array]:
    """The positions that an update or a scatter stores to, and the values."""
    base, value, *rest = args
    if node.op == "scatter":
        return _clamped(rest, base.shape, value.shape), value
    positions = _positions(node.attr, value.shape, named)
    return (tuple(position[rest[0]] for position in positions), value[rest[0]]) if rest else (positions, value)


def _positions(index: IndexMap, shape: tuple[int, ...], named: Mapping[str, int]) -> tuple[Array, ...]:
    grid = np.indices(shape, sparse=True)
    positions = (
        sizes.evaluate(offset, named) + sum(sizes.evaluate(s, named) * i for s, i in zip(steps, grid, strict=True))
        for offset, steps in index
    )
    return tuple(np.broadcast_to(position, shape) for position in positions)


def _clamped(indices: list[Array], limits: tuple[int, ...], shape: tuple[int, ...]) -> tuple[Array, ...]:
    return tuple(np.broadcast_to(np.clip(i, 0, n - 1), shape) for i, n in zip(indices, limits, strict=True))


def _folded(op: str, base: Array, positions: tuple[Array, ...], value: Array) -> Array:
    fold: Any = OPERATIONS[op]
    result = np.array(base)
    fold.at(result[None], (np.zeros(value.size, int), *(position.ravel() for position in positions)), value.ravel())
    return result


def _assigned(base: Array, positions: tuple[Array, ...], value: Array) -> Array:
    result = base.copy()
    if positions:
        result[tuple(position.ravel() for position in positions)] = value.ravel()
    elif value.size:
        result[()] = value.ravel()[-1]
    return result
