"""What a graph with named sizes takes for granted. Kernels check nothing, so these are checked before any runs."""

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias

from lanewise.graph.regions import derived
from lanewise.ir import IndexMap, Node, Shape, Size, sizes
from lanewise.ir.evaluation import evaluator

RELATIONS = {"<=": operator.le, "==": operator.eq, "!=": operator.ne}


class Condition(NamedTuple):
    """A comparison of two sizes."""

    left: Size
    relation: Literal["<=", "==", "!="]
    right: Size

    @property
    def gap(self) -> Size:
        return self.right - self.left

    @property
    def names(self) -> set[str]:
        """The inputs' names that it depends on."""
        return derived.given_names(sizes.names(self.gap))

    def negated(self) -> "Condition":
        if self.relation == "<=":
            return Condition(self.right + 1, "<=", self.left)
        return self._replace(relation="!=" if self.relation == "==" else "==")

    def verdict(self) -> bool | None:
        """Whether it holds at all sizes or at none. None where that depends on them."""
        gap = self.gap
        if self.relation == "<=":
            return True if sizes.provably_le(0, gap) else False if sizes.provably_le(gap, -1) else None
        is_decided = gap == 0 or sizes.provably_le(gap, -1) or sizes.provably_le(1, gap)
        return (gap == 0) == (self.relation == "==") if is_decided else None

    def holds(self, named: Mapping[str, int]) -> bool:
        return bool(RELATIONS[self.relation](derived.evaluate(self.left, named), derived.evaluate(self.right, named)))

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"


Region: TypeAlias = tuple[Condition, ...]
"""The sizes that meet all these conditions."""


def membership(region: Region) -> Callable[[Mapping[str, int]], bool]:
    """Tests whether sizes lie in the region, far faster than its conditions do one by one."""
    gaps = tuple(condition.gap for condition in region)
    evaluate, relations = evaluator(gaps), [RELATIONS[condition.relation] for condition in region]
    names = set().union(*map(sizes.names, gaps))

    def holds(named: Mapping[str, int]) -> bool:
        return all(map(operator.call, relations, itertools.repeat(0), evaluate(derived.completed(named, names))))

    return holds


def memory_conditions(node: Node) -> Iterator[Condition]:
    """The conditions under which computing `node` stays inside its operands."""
    for size in node.shape:
        yield Condition(0, "<=", size)
    match node.op:
        case "view":
            yield from _inside(node.attr, node.shape, node.args[0].shape)
        case "update":
            yield from _inside(node.attr, node.args[1].shape, node.shape)
        case "reshape":
            (source,) = node.args
            counts = [sizes.product(x.shape) for x in (source, node)]
            if source.dtype.itemsize != node.dtype.itemsize:
                counts = [counts[0] * source.dtype.itemsize, counts[1] * node.dtype.itemsize]
            yield Condition(counts[0], "==", counts[1])
        case "gather" | "scatter":
            indexed = node.shape if node.op == "gather" else node.args[1].shape
            for size in node.args[0].shape:
                if size not in indexed and not sizes.provably_le(1, size):
                    yield Condition(sizes.minimum(1, sizes.product(indexed)), "<=", size)


def _inside(index: IndexMap, domain: Shape, shape: Shape) -> Iterator[Condition]:
    if 0 in domain:
        return
    for (offset, steps), size in zip(index, shape, strict=True):
        least = greatest = offset
        for step, extent in zip(steps, domain, strict=True):
            if step == 0:
                continue
            if typical(step) < 0:
                yield Condition(step, "<=", 0)
                least += step * (extent - 1)
            else:
                yield Condition(0, "<=", step)
                greatest += step * (extent - 1)
        yield Condition(0, "<=", least)
        yield Condition(greatest + 1, "<=", size)


def plain_name(size: Size) -> str | None:
    """The name, if `size` is just a name."""
    name = min(sizes.names(size), default=None)
    return name if name is not None and size == sizes.named(name) else None


def typical(size: Size) -> int:
    """The size's value when all its names are large."""
    return sizes.evaluate(size, dict.fromkeys(sizes.names(size), sizes.TYPICAL))
