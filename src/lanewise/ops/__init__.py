"""The operators, one record each, in a module for each family. `record.py` says what a record holds."""

import numpy as np

from lanewise.ops.catalogue import *
from lanewise.ops.elementwise import Elementwise as Elementwise
from lanewise.ops.record import OPERATORS as OPERATORS
from lanewise.ops.record import Kind as Kind
from lanewise.ops.record import Operator as Operator
from lanewise.ops.record import lookup as lookup
from lanewise.ops.requirements import Requirements as Requirements

PARTS: dict[np.ufunc, tuple[Elementwise[...], ...]] = {
    np.divmod: (floor_divide, remainder),
    np.frexp: (frexp_mantissa, frexp_exponent),
    np.modf: (fractional_part, integral_part),
}
"""For a ufunc with two results, the operator that builds each."""
