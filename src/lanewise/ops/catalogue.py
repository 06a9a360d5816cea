"""Every operator, by its public name. Importing a family's module is what registers its operators."""

from typing import TYPE_CHECKING

from lanewise.ops.arithmetic import *
from lanewise.ops.logic import *
from lanewise.ops.order import *
from lanewise.ops.predicates import *
from lanewise.ops.record import OPERATORS

if not TYPE_CHECKING:  # a type checker follows the imports above, and cannot read a computed list
    __all__ = list(OPERATORS)
