"""Whether floating-point errors may pass in silence, as they do in kernels. If not, a call must run in NumPy.

This file has our one use of NumPy's private names. The C extension caches the answer until the settings change.
"""

import importlib
import sys
import warnings

import numpy as np

NUMPY_STATE = getattr(importlib.import_module("numpy._core.umath"), "_extobj_contextvar", None)
"""The context variable that `np.errstate` sets. In a NumPy without it, the answer cannot be cached."""
FILTERS_ARE_LOCAL = bool(getattr(sys.flags, "context_aware_warnings", False))
"""Whether each thread may have warning filters of its own. The answer cannot be cached then either."""


def errstate_is_quiet() -> bool:
    """Whether `np.errstate` asks for no more than a warning of any error."""
    return set(np.geterr().values()) <= {"ignore", "warn"}


def _warnings_are_errors() -> bool:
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
    return errstate_is_quiet() and not _warnings_are_errors()
