"""Whether the program wants to hear of floating-point errors, which kernels do not report.

It has our one use of NumPy's private names. The C extension keeps the answer for as long as that state stays the same.
"""

import importlib
import sys
import warnings

import numpy as np

NUMPY_STATE = getattr(importlib.import_module("numpy._core.umath"), "_extobj_contextvar", None)
"""The variable that `np.errstate` sets. Without it every call has to ask."""
FILTERS_ARE_LOCAL = bool(getattr(sys.flags, "context_aware_warnings", False))


def errstate_is_quiet() -> bool:
    return set(np.geterr().values()) <= {"ignore", "warn"}


def warnings_are_errors() -> bool:
    """Whether a filter may turn a `RuntimeWarning` into an exception."""
    filters = vars(warnings)["_get_filters"]() if FILTERS_ARE_LOCAL else warnings.filters
    for action, message, category, module, line in filters:
        if issubclass(RuntimeWarning, category):
            if action == "error":
                return True
            if message is None and module is None and not line:
                return False
    return False


def is_quiet() -> bool:
    return errstate_is_quiet() and not warnings_are_errors()
