"""Finds common calls that a rule would decline, by one look at the dtypes. To take the operands apart costs more."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lanewise.array.registry import Method
from lanewise.array.stand_in import type_of
from lanewise.capture.world import Outside, World
from lanewise.tape import value_of

_FOR_FLOATS = {np.round, round, *map(Method, ("round", "replace"))}
_ARITHMETIC = {getattr(operator, name) for name in "add sub mul floordiv mod pow".split()}  # noqa: SIM905
_FOR_ONE_DTYPE = {getattr(operator, name) for name in "neg abs lt le gt ge eq ne".split()}  # noqa: SIM905
_FOR_ONE_DTYPE |= _FOR_FLOATS | set(map(Method, "abs clip cumsum diff fillna isna notna where".split()))  # noqa: SIM905


def is_declined(world: World, key: object, args: Sequence[Any]) -> bool:
    if type(table := args[0]) is not Outside:
        return False
    if table._kind is pd.Series and key in _FOR_FLOATS:
        test = _has_no_floats
    elif table._kind is pd.DataFrame and (key in _FOR_ONE_DTYPE or (key in _ARITHMETIC and type_of(args[-1]) is int)):
        test = _has_several_dtypes
    else:
        return False
    return world.tape.note(lambda: test(value_of(table._register))) and world.tape.ask(test, table._register)


def _has_no_floats(table: Any) -> bool:
    return bool(table._values.dtype.kind != "f")


def _has_several_dtypes(table: Any) -> bool:
    return len({block.values.dtype for block in table._mgr.blocks}) > 1
