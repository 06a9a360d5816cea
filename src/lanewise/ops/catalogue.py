"""Every operator, by its public name. Importing a family's module is what registers its operators."""

from typing import TYPE_CHECKING

from lanewise.ops.activations import *
from lanewise.ops.arithmetic import *
from lanewise.ops.complex_numbers import *
from lanewise.ops.conversions import *
from lanewise.ops.division import *
from lanewise.ops.exponentials import *
from lanewise.ops.joining import *
from lanewise.ops.logic import *
from lanewise.ops.normalisation import *
from lanewise.ops.order import *
from lanewise.ops.padding import *
from lanewise.ops.pooling import *
from lanewise.ops.powers import *
from lanewise.ops.predicates import *
from lanewise.ops.record import OPERATORS
from lanewise.ops.rectifiers import *
from lanewise.ops.reductions import *
from lanewise.ops.representation import *
from lanewise.ops.resizing import *
from lanewise.ops.rounding import *
from lanewise.ops.special_functions import *
from lanewise.ops.trigonometry import *
from lanewise.ops.views import *

if not TYPE_CHECKING:  # a type checker follows the imports above, and cannot read a computed list
    __all__ = list(OPERATORS)
    globals().update(OPERATORS)  # in case a later family imported something else by an operator's name
