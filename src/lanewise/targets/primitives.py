"""The primitives as LLVM instructions that every back end has, for scalars and vectors alike."""

from lanewise.ir import DType, dtypes
from lanewise.targets.llvm import Builder, Value, element_type, integer

# fmt: off
_INSTRUCTIONS = {
    # for floats, signed integers, and unsigned ones or bool
    "add": ("fadd", "add", "add"),
    "subtract": ("fsub", "sub", "sub"),
    "multiply": ("fmul", "mul", "mul"),
    "divide": ("fdiv", "", ""),
    "quotient": ("", "sdiv", "udiv"),
    "equal": ("fcmp oeq", "icmp eq", "icmp eq"),
    "not_equal": ("fcmp une", "icmp ne", "icmp ne"),
    "less": ("fcmp olt", "icmp slt", "icmp ult"),
    "less_equal": ("fcmp ole", "icmp sle", "icmp ule"),
    "and": ("", "and", "and"),
    "or": ("", "or", "or"),
    "xor": ("", "xor", "xor"),
    "shift_left": ("", "shl", "shl"),
    "shift_right": ("", "ashr", "lshr"),
}
_INTRINSICS = {
    "maximum": ("maximum", "smax", "umax"),
    "minimum": ("minimum", "smin", "umin"),
    "abs": ("fabs", "abs", ""),
    "rint": ("roundeven", "", ""),
    "count_ones": ("", "ctpop", "ctpop"),
    "count_leading_zeros": ("", "ctlz", "ctlz"),
    **{name: (name, "", "") for name in ("sqrt", "fma", "copysign", "floor", "ceil", "trunc")},
}
# fmt: on


def primitive(builder: Builder, op: str, dtype: DType, *args: Value) -> Value:
    """Writes the primitive `op` on operands of type `dtype`."""
    x, kind = args[0], {"f": 0, "i": 1}.get(dtype.kind, 2)
    if op == "where":
        return builder.select(*args)
    if op == "negative":
        return builder.assign(f"fneg {x}" if kind == 0 else f"sub {x.type} zeroinitializer, {x.name}", *x[1:])
    if op == "not":
        return builder.binary("xor", x, -1)
    if dtype == dtypes.BOOL and op in ("maximum", "minimum"):
        return builder.binary("or" if op == "maximum" else "and", *args)
    if op in _INSTRUCTIONS:
        result = builder.binary(_INSTRUCTIONS[op][kind], *args)
        return _frozen(builder, result) if op.startswith("shift") and args[1].name.startswith("%") else result
    name = _INTRINSICS[op][kind]
    return builder.overloaded(name, *args, *[integer(0, "i1")] * (name in ("abs", "ctlz")))


def convert(builder: Builder, x: Value, source: DType, result: DType) -> Value:
    """Writes a conversion between types. A float that does not fit the integer type gives an unspecified value."""
    element, is_signed = element_type(result), source.kind == "i"
    if source.kind == "f" and result.kind == "f":
        return builder.convert("fpext" if result.itemsize > source.itemsize else "fptrunc", x, element)
    if source.kind == "f":
        return _frozen(builder, builder.convert("fptosi" if result.kind == "i" else "fptoui", x, element))
    if result.kind == "f":
        return builder.convert("sitofp" if is_signed else "uitofp", x, element)
    return builder.convert(
        "trunc" if result.itemsize < source.itemsize else "sext" if is_signed else "zext", x, element
    )


def _frozen(builder: Builder, x: Value) -> Value:
    """Makes a result that may be LLVM's poison an unspecified value. Poison would spread to all that depends on it."""
    return builder.assign(f"freeze {x}", x.element, x.lanes)
