"""Work on constants. NumPy does it while the function is traced, and a replay starts from the result."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from lanewise.array.history import is_value_type
from lanewise.array.incoming import is_numeric
from lanewise.array.layout import address, is_dense, layout_of
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Unsupported
from lanewise.array.tracer import Trace

MOST_CONSTANT_BYTES = 1 << 25
"""What one tape may keep. Further arrays are made anew in each call."""

_IMMUTABLE = (type(None), bool, type(...), type, np.dtype, np.finfo, np.iinfo, range, frozenset)


def fold(
    trace: Trace, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object], writes: bool
) -> object:
    """Calls the function on constants now, and gives its result with lazy constants for the arrays.

    It raises `Unsupported`, with nothing changed, for a result that cannot be kept.
    """
    operands = list(leaves((args, kwargs)))
    lazies = [x for x in operands if isinstance(x, LazyArray)]
    for storage in [lazy._storage for lazy in lazies] if writes else ():
        storage.is_uniform = False
        if storage.has_been_read and isinstance(storage.memory, np.ndarray):
            storage.settle(storage.memory.copy("K"))
    reals = {id(lazy): trace.peek(lazy) for lazy in lazies}
    given = mapped(lambda x: reals.get(id(x), x), (tuple(args), dict(kwargs))) if lazies else (args, kwargs)
    result = function(*given[0], **given[1])
    originals = {id(reals[id(lazy)]): lazy for lazy in lazies}
    plain = [x for x in operands if type(x) is np.ndarray]

    def take_back(value: object) -> object:
        if id(value) in originals:
            return originals[id(value)]
        if type(value) is not np.ndarray:
            if is_value_type(type(value)) or isinstance(value, _IMMUTABLE) or any(value is x for x in operands):
                return value
            raise Unsupported("the result is an object")
        for lazy in lazies if value.base is not None else ():
            whole = lazy._storage.memory
            assert isinstance(whole, np.ndarray)
            if np.may_share_memory(value, whole):
                return lazy.with_layout(layout_of(value, address(value) - address(whole)))
        if any(value is x or np.may_share_memory(value, x) for x in plain):
            return value
        is_small = trace.memory.constant_bytes + value.nbytes <= MOST_CONSTANT_BYTES or value.size <= 1
        if not writes and not (is_small and is_numeric(value.dtype) and is_dense(layout_of(value))):
            raise Unsupported("the result is no small and dense array of numbers")
        return trace.constant(value)

    if isinstance(result, tuple) and type(result) is not tuple:
        raise Unsupported("the result is a namedtuple")
    return mapped(take_back, result)
