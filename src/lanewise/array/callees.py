"""What is known of the functions that run on real values: which are pure, which write, which give steady shapes."""

import builtins
import cmath
import copy
import functools
import inspect
import math
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import BuiltinMethodType, ModuleType

import ml_dtypes
import numpy as np

from lanewise.array.registry import LOWERINGS, Method
from lanewise.ops import Operator

_NAMES: dict[ModuleType, str] = {
    builtins: """abs all any ascii bin bool bytes chr complex divmod float format frozenset getattr hash hex int len max
        min oct ord pow range repr round setattr slice sorted str sum""",
    copy: "copy deepcopy",
    ml_dtypes: "bfloat16 finfo iinfo",
    np: """arange array asanyarray asarray ascontiguousarray asfortranarray bartlett blackman broadcast_shapes
        diag_indices dtype empty eye finfo full hamming hanning identity iinfo indices isdtype isfortran
        isscalar issubdtype iterable kaiser ndarray ones promote_types require tri tril_indices triu_indices zeros""",
    np.fft: "fftfreq rfftfreq",
    np.lib.array_utils: "normalize_axis_index normalize_axis_tuple",
}
_LISTED = {id(getattr(module, name)) for module, names in _NAMES.items() for name in names.split()}
_LISTED |= {id(value) for module in (cmath, math, operator) for value in vars(module).values() if callable(value)}
_LISTED |= {id(type(indexed).__getitem__) for indexed in (np.mgrid, np.r_, np.s_)}

_ARRAY_FUNCTION = type(np.sum)
_WITH_EFFECTS = ("save", "tofile", "dump")
_TEXT = frozenset({str, repr, format, ascii, np.array2string, np.array_repr, np.array_str})
"""What these make of an array follows the print options of the moment."""
_NUMERICAL: tuple[str, ...] = (
    "scipy.fft",
    "scipy.linalg",
    "scipy.ndimage",
    "scipy.signal",
    "scipy.special",
    "scipy.spatial.distance",
)
_NUMERICAL += ("numpy.polynomial", "scipy.sparse", "scipy.cluster.vq")

_WRITERS = frozenset(
    """at byteswap copyto fill fill_diagonal iadd iand ifloordiv ilshift imatmul imod imul ior ipow irshift isub
    itruediv ixor place put put_along_axis putmask resize setattr setfield setitem shuffle store""".split()  # noqa: SIM905
)
_SORTING_IN_PLACE = frozenset(map(Method, ("sort", "partition")))
_WRITING_OPTIONS = ("out", "overwrite", "inplace", "copy")
_WITHOUT_OUT = (
    np.bincount, np.can_cast, np.datetime_as_string, np.empty_like, np.may_share_memory, np.packbits,
    np.ravel_multi_index, np.result_type, np.shares_memory, np.unpackbits, np.unravel_index, np.where,
)  # fmt: skip
"""These can take a third argument, and before NumPy 2.4 have no signature to say that it is not `out`."""

_STEADY = frozenset(
    """argpartition argsort astype cholesky clip conj conjugate convolve corrcoef correlate cov cumprod cumsum det dot
    eig eigh eigvals eigvalsh einsum fft fft2 fftn histogram histogram2d hfft ifft ifft2 ifftn ihfft inner interp inv
    irfft irfft2 irfftn matrix_power median nanmedian nanpercentile nanquantile partition percentile pinv qr quantile
    rfft rfft2 rfftn searchsorted solve sort svd tensordot vdot""".split()  # noqa: SIM905
)


def is_pure(function: object) -> bool:
    """Whether the function touches nothing but its operands, keeps no hold on them, and is deterministic."""
    if id(function) in _LISTED or isinstance(function, Operator):
        return True
    if isinstance(function, Method):
        return not function.name.startswith(_WITH_EFFECTS)
    if isinstance(function, BuiltinMethodType) and isinstance(function.__self__, np.ufunc):
        return is_pure(function.__self__)
    if isinstance(function, np.ufunc):
        return any(not loop.endswith("O") for loop in function.types) or not function.types  # not `frompyfunc`
    if isinstance(function, _ARRAY_FUNCTION):
        return not function.__name__.startswith(_WITH_EFFECTS)
    if isinstance(function, type):
        return issubclass(function, np.generic) and function.__module__ == "numpy" and function is not np.datetime64
    if isinstance(function, Hashable) and function in LOWERINGS:
        return True
    is_numerical = str(getattr(function, "__module__", "")).startswith(_NUMERICAL)
    return is_numerical and inspect.isfunction(inspect.unwrap(function)) and "workers" not in function.__name__  # type: ignore[arg-type, attr-defined]


def can_be_folded(function: object, args: Sequence[object]) -> bool:
    """Whether a pure function's result on constants may stand for that of every later call."""
    is_text = (isinstance(function, Hashable) and function in _TEXT) or (bool(args) and type(args[0]) in (str, bytes))
    return not is_text or function is np.einsum


def may_write(function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    """Whether this call of a pure function may write to one of its operands."""
    name = function.name if isinstance(function, Method) else getattr(function, "__name__", "")
    if name in _WRITERS or function in _SORTING_IN_PLACE:
        return True
    if any(key.startswith(_WRITING_OPTIONS) and value is not None for key, value in kwargs.items()):
        return True
    return bool(arguments_from_out(function, args))


def arguments_from_out(function: Callable[..., object], args: Sequence[object]) -> Sequence[object]:
    """The positional arguments, from the first one that can ask for a write."""
    if isinstance(function, np.ufunc):
        return args[function.nin :]
    position = _position_of_out(getattr(np, function.name, function) if isinstance(function, Method) else function)
    return args[int(min(position, len(args))) :]


@functools.lru_cache(maxsize=1024)
def _position_of_out(function: Callable[..., object]) -> float:
    """The position of the first parameter that can ask for a write, or infinity if there is none."""
    if id(function) in _LISTED or isinstance(function, type) or function == Method("item"):
        return math.inf
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # compiled code that does not say
        return math.inf if function in _WITHOUT_OUT else 2
    names = [each.name for each in parameters if each.kind is not each.KEYWORD_ONLY]
    if names[:1] in (["args"], ["array"]) and isinstance(function, Method):
        return 2
    return next((k for k, name in enumerate(names) if name.startswith(_WRITING_OPTIONS)), math.inf)


def is_steady(function: object) -> bool:
    """Whether the function gives new arrays whose shapes follow from its operands' shapes, and not their values."""
    name = function.name if isinstance(function, Method) else getattr(function, "__name__", "")
    is_operator = getattr(function, "__module__", None) == "_operator" and name != "getitem"
    is_its_own = isinstance(function, Method) and name in ("conj", "conjugate", "astype")
    return isinstance(function, np.ufunc) or is_operator or (name in _STEADY and not is_its_own)
