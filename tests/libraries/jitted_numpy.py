"""The `numpy` that NumPy's test modules import: each public function runs under `lw.jit`.

SciPy's test modules likewise get a `scipy.special`, in which the ufuncs that have a lowering do.

NumPy's own code and `numpy.testing` keep the real module, so what checks a result is not what is being tested.
"""

import builtins
import collections
import functools
import re
import types

import numpy as np

import lanewise as lw
from lanewise import ops
from tests.agreement import public_kind

MOST_CALLS = 24
"""Of one function in one test. Later ones go to NumPy, or the tests that loop over every dtype would take hours."""
_MODULES = ("numpy", "numpy.fft", "numpy.linalg", "numpy.lib.stride_tricks")
_MODULES += ("numpy.polynomial.chebyshev", "numpy.polynomial.legendre", "numpy.polynomial.polynomial")
_FUNCTION_TYPES = (types.FunctionType, types.BuiltinFunctionType, type(np.sum), np.ufunc)
_UFUNC_METHODS = ("reduce", "accumulate", "outer")
_TEST_MODULE = re.compile(r".*/(numpy|scipy)/.*tests/test_\w+\.py")

calls = collections.Counter()
"""Of each function in the present test."""


def _is_public(value):
    name = getattr(value, "__name__", "_") if type(value) in _FUNCTION_TYPES else "_"
    if type(value) is np.ufunc and ops.lookup(name):
        return True
    return not name.startswith("_") and any(vars(_import(m, fromlist="*")).get(name) is value for m in _MODULES)


def _in_numpys_words(error, function, args, kwargs):
    """Lanewise raises NumPy's kinds of exception with messages of its own, and the tests match NumPy's."""
    try:
        function(*args, **kwargs)
    except Exception as expected:
        if isinstance(error, public_kind(expected)):
            return expected
    return error


class Function:
    """It passes for the real function, which tests also inspect, compare and use as a key."""

    def __init__(self, real):
        self._real = real

    def __call__(self, /, *args, **kwargs):
        function = self._real
        calls[function] += 1
        if calls[function] > MOST_CALLS:
            return function(*args, **kwargs)
        try:
            # A new function at each call is always traced, whatever earlier calls have cost.
            return lw.jit(lambda args, kwargs: function(*args, **kwargs))(args, kwargs)
        except Exception as error:
            ours = error
        raise _in_numpys_words(ours, function, args, kwargs)

    def __getattribute__(self, name):
        real = object.__getattribute__(self, "_real")
        if name == "_real":
            return real
        return Function(getattr(real, name)) if name in _UFUNC_METHODS else getattr(real, name)

    def __eq__(self, other):
        return other is self or other == self._real

    def __hash__(self):
        return hash(self._real)

    def __repr__(self):
        return repr(self._real)


class Module(types.ModuleType):
    def __getattribute__(self, name):
        value = getattr(object.__getattribute__(self, "real"), name)
        is_inner = type(value) is types.ModuleType and value.__name__.partition(".")[0] in ("numpy", "scipy")
        return _stand_in(value) if is_inner or _is_public(value) else value

    def __setattr__(self, name, value):
        setattr(object.__getattribute__(self, "real"), name, value)


@functools.cache
def _stand_in(real):
    if type(real) is not types.ModuleType:
        return Function(real)
    module = Module(real.__name__)
    object.__setattr__(module, "real", real)
    return module


_import = builtins.__import__


def import_for_tests(name, globals=None, locals=None, fromlist=(), level=0):
    """For `builtins.__import__`. Compiled code passes a list as `fromlist`, which an import statement never does."""
    module = _import(name, globals, locals, fromlist, level)
    test = type(fromlist) is not list and _TEST_MODULE.match((globals or {}).get("__file__") or "")
    return _stand_in(module) if test and name.partition(".")[0] == test[1] else module
