"""The record of an operator. One decorated `def` is the public function and all that the project knows about it.

The `def` has the signature that users see. Its parameters of type `Tensor` are the operands and the rest are options.
Its body builds the operator's graph, and never sees `out`, which the front ends handle.
"""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable, Sequence
from operator import index
from typing import Any, ClassVar, Generic, NamedTuple, ParamSpec, Self, TypeAlias, TypedDict, Unpack

import numpy as np

from lanewise.ir import DType, Node, dtypes
from lanewise.ops.derivatives import Partials
from lanewise.ops.promotion import Varying

Tensor: TypeAlias = Node | Any
"""To a caller: an array, a number, or a value of `jit` or of a `Graph`. To an operator's body: a node."""
Out: TypeAlias = Any
"""The array that receives the result, or None."""
Signature = ParamSpec("Signature")

OPERATORS: dict[str, Operator[...]] = {}
LOWERINGS: dict[object, Operator[...]] = {}
"""By NumPy's callable, and by the name of a function of `scipy.special`."""

_NUMBERS: dict[object, tuple[Callable[[Any], float], str, bool]] = {
    int: (index, "an integer", False),
    int | None: (index, "an integer", True),
    float: (float, "a number", False),
    float | None: (float, "a number", True),
}
"""By an option's annotation: how to read it, what to call it, and whether it may be None."""


class Kind(enum.Enum):
    ELEMENTWISE = "element-wise"
    REDUCTION = "reduction"
    NORMALISATION = "normalisation"
    LAYOUT = "layout"


class Bound(NamedTuple):
    """The largest error in float32 and float64, in ULP of `max(|result|, floor)`."""

    ulp: float
    floor: float = 0
    float64: float | None = None
    """A tighter bound for float64."""

    def ulp_in(self, dtype: DType) -> float:
        return self.float64 if self.float64 is not None and dtype == np.float64 else self.ulp


ELEMENTARY = Bound(1.5, float64=1)


class Facts(TypedDict, total=False):
    """What a decorator may state. `Operator` says what each means."""

    numpy: Callable[..., Any] | tuple[Callable[..., Any], ...]
    scipy: str
    onnx: str
    types: tuple[DType, ...]
    bound: Bound
    reference: Callable[..., Any]
    checks_data: bool
    derivative: Partials


class Call(NamedTuple):
    """A user's arguments, sorted. `build(*operands, **options)` takes them once each array has become a node."""

    operands: tuple[Any, ...]
    """With None for an optional one that is absent."""
    options: dict[str, Any]
    out: Out


class Operator(Generic[Signature]):
    """A public operator. Calling it builds nodes, goes to the trace of a lazy operand, or runs at once."""

    run_at_once: ClassVar[Callable[[Operator[...], tuple[Any, ...], dict[str, Any]], Any]]
    """Runs an operator on plain arrays. The layer that has `jit` sets it."""
    is_view: ClassVar[bool] = False
    """Whether NumPy answers with a view, which `reference` then makes."""

    def __init__(self, body: Callable[Signature, Node], kind: Kind, **facts: Unpack[Facts]) -> None:
        functools.update_wrapper(self, body)
        self.body: Callable[..., Node] = body
        self.name = body.__name__
        self.kind = kind
        numpy = facts.get("numpy", ())
        self.numpy = numpy if isinstance(numpy, tuple) else (numpy,)
        """The NumPy functions of the same meaning."""
        self.scipy = facts.get("scipy")
        """The name of the function of `scipy.special` of the same meaning."""
        self.onnx = facts.get("onnx")
        """The ONNX operator whose inputs are the operands and whose attributes are the options."""
        self.types = facts.get("types", dtypes.ALL if kind is Kind.LAYOUT else dtypes.REAL)
        """The types that it computes in. Promotion may bring others to one of them."""
        self.bound = facts.get("bound")
        """The error bound, or None where the result has the reference's bits, the order of sums aside."""
        self.reference = facts.get("reference", self.numpy[0] if self.numpy else None)
        """The same function in NumPy, or None to use SciPy's. With a bound, it is given float64."""
        self.checks_data = facts.get("checks_data", False)
        """Whether `build` may report a `Fault`."""
        self.derivative = facts.get("derivative")
        """The partials of an element-wise operator. Without them, the nodes of the body are differentiated."""

        self.signature = inspect.signature(body)
        parameters = self.signature.parameters.values()
        self.operand_names = tuple(p.name for p in parameters if p.annotation in (Tensor, Tensor | None))
        self.takes_sequence = next(iter(parameters)).annotation == Sequence[Tensor]
        self._operands_lead = tuple(self.signature.parameters)[: len(self.operand_names)] == self.operand_names
        required = sum(parameter.default is parameter.empty for parameter in parameters)
        self._operands_suffice = self._operands_lead and required <= len(self.operand_names)
        self._number_options = {p.name: _NUMBERS[p.annotation] for p in parameters if p.annotation in _NUMBERS}
        OPERATORS[self.name] = self
        LOWERINGS.update({key: self for key in (*self.numpy, self.scipy) if key is not None})

    def __call__(self, *args: Signature.args, **kwargs: Signature.kwargs) -> Any:
        values: Sequence[Any] = (*args, *kwargs.values()) if kwargs else args
        if self.takes_sequence:
            values = [item for value in values for item in (value if isinstance(value, list | tuple) else [value])]
        for value in values:
            if type(value) is Node:
                operands, options, _ = self.bind(args, kwargs)
                return self.build(*operands, **options)
            if hasattr(type(value), "__lanewise_operator__"):
                return value.__lanewise_operator__(self, args, kwargs)
        return self._on_arrays(args, kwargs)

    def _on_arrays(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return Operator.run_at_once(self, args, kwargs)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        if not kwargs and len(args) == len(self.operand_names) and self._operands_suffice:
            return Call(args, {}, None)
        try:
            options = self.signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None
        out = options.pop("out", None)
        if self.takes_sequence:
            arrays = options.pop(next(iter(options)))
            if not hasattr(arrays, "__len__"):
                raise TypeError(f"{self.name}: the arrays must be in a list or a tuple, not a {type(arrays).__name__}")
            return Call(tuple(arrays), options, out)
        return Call(tuple([options.pop(name, None) for name in self.operand_names]), options, out)

    def build(self, *operands: Any, **options: Any) -> Node:
        """The graph of this operator on nodes, NumPy scalars, and Python numbers, whose types are weak."""
        if dtypes.COMPLEX128 not in self.types and (refused := [*filter(_is_complex, operands)]):
            raise self.refusal(*(getattr(x, "dtype", complex) for x in refused))
        if options:
            options = self._with_plain_numbers(options)
        if self.takes_sequence:
            return self.body(operands, **options)
        if self._operands_lead:
            return self.body(*operands, **options)
        return self.body(**dict(zip(self.operand_names, operands, strict=False)), **options)

    def _with_plain_numbers(self, options: dict[str, Any]) -> dict[str, Any]:
        """An option that is declared as an int or a float reaches the body as one."""
        for name in options.keys() & self._number_options.keys():
            (convert, wanted, is_optional), value = self._number_options[name], options[name]
            is_changing = convert is float and isinstance(value, Varying) and isinstance(value, float | np.floating)
            if not is_changing and (value is not None or not is_optional):
                try:
                    options[name] = convert(value)
                except (TypeError, ValueError):
                    raise TypeError(f"{self.name}: {name} must be {wanted}, not {value!r}") from None
        return options

    def checked(self, dtype: DType) -> DType:
        if dtype not in self.types:
            raise self.refusal(dtype)
        return dtype

    def refusal(self, *given: object) -> TypeError:
        names = " and ".join(dict.fromkeys(getattr(kind, "__name__", None) or str(kind) for kind in given))
        return TypeError(f"{self.name} does not take {names}; it takes {describe(self.types)}")

    def __get__(self, *_: object) -> Self:
        """With this, `help` takes an operator for a function and shows its signature."""
        return self

    def __reduce__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<operator lanewise.{self.name}>"


def _is_complex(operand: object) -> bool:
    return dtypes.is_complex(operand.dtype) if type(operand) is Node else isinstance(operand, complex | np.complex64)


def operator(kind: Kind, **facts: Unpack[Facts]) -> Callable[[Callable[Signature, Node]], Operator[Signature]]:
    """Declares an operator whose body is given its operands as they come, and checks them itself."""
    return lambda body: Operator(body, kind, **facts)


def later(name: str, *operands: Node) -> Node:
    """Builds the operator of this name, for a derivative that needs one which is defined further on."""
    return OPERATORS[name].build(*operands)


def lookup(function: object) -> Operator[...] | None:
    """The operator that a NumPy function, or the name of a function of `scipy.special`, lowers to."""
    return LOWERINGS.get(function)


def describe(types: tuple[DType, ...]) -> str:
    """The types in words, such as "bool, integers"."""
    words, left = [], set(types)
    for word, group in [
        ("all types", dtypes.ALL),
        ("real types", dtypes.REAL),
        ("bool", (dtypes.BOOL,)),
        ("integers", dtypes.INTEGERS),
        ("floats", dtypes.FLOATS),
        ("complex", dtypes.COMPLEX),
        *((str(dtype), (dtype,)) for dtype in types),
    ]:
        if left.issuperset(group):
            words.append(word)
            left.difference_update(group)
    return ", ".join(words)
