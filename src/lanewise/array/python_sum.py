"""Python's built-in `sum` as nodes, for the loops and graphs in which no Python runs.

From Python 3.12 it adds floats with Neumaier's compensation, and from 3.14 complex numbers and the integers among them.
"""

import itertools
import sys
from collections.abc import Callable, Iterable, Sequence

from lanewise import ir, ops
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT64, is_complex

_COMPENSATES_ALL = sys.version_info >= (3, 14)
_COMPENSATED: dict[type, tuple[type, ...]] = {float: (bool, int, float)} if sys.version_info >= (3, 12) else {}
"""For each class of the total so far, the classes of the items that keep its compensation going."""
_COMPENSATED |= {complex: (bool, int, float, complex)} if _COMPENSATES_ALL else {}


def python_sum(
    items: Iterable[object],
    start: object,
    add: Callable[[object, object], object],
    read: Callable[[object], Node],
    number: Callable[[Node], object],
) -> object:
    """`sum(items, start)`. `read` gives the node of a Python number, and `number` does the reverse."""
    total, rest = start, list(items)
    while rest:
        kinds = _COMPENSATED.get(total.__class__, ())
        count = len([*itertools.takewhile(kinds.__contains__, (each.__class__ for each in rest))])
        if count > 1:
            total, rest = number(_compensated(read(total), [*map(read, rest[:count])])), rest[count:]
        else:
            total = add(total, rest.pop(0))
    return total


def _compensated(total: Node, terms: Sequence[Node]) -> Node:
    if is_complex(total.dtype):
        real = _compensated(ir.real(total), [ir.real(x) if is_complex(x.dtype) else x for x in terms])
        return ir.make_complex(real, _compensated(ir.imag(total), [ir.imag(x) for x in terms if is_complex(x.dtype)]))
    error = ir.constant(0, FLOAT64)
    for term in terms:
        x, before = ir.cast(term, FLOAT64), total
        total = before + x
        if term.dtype == FLOAT64 or _COMPENSATES_ALL:
            error += ir.where(abs(before) >= abs(x), (before - total) + x, (x - total) + before)
    return ir.where(ops.isfinite.build(error) & ir.not_equal(error, 0), total + error, total)
