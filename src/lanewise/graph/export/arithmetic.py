"""Writes the LLVM IR that computes sizes when an exported function is called, with a check for every overflow."""

import functools
from collections.abc import Sequence

import numpy as np

from lanewise.graph.regions.conditions import Condition
from lanewise.graph.regions.derived import GREATEST, Derived, Formula
from lanewise.ir import Size
from lanewise.ir.sizes import Atom

_FLOATS = {4: ("float", "f32"), 8: ("double", "f64")}
_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv", "negative": "fneg"}
_ARITHMETIC |= {"less": "fcmp olt", "less_equal": "fcmp ole", "equal": "fcmp oeq", "not_equal": "fcmp une"}
_INTRINSICS = {"abs": "fabs", **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "rint")}}

DECLARATIONS = [
    *(f"declare {kind} @llvm.{op}.{bits}({kind})" for op in _INTRINSICS.values() for kind, bits in _FLOATS.values()),
    *(f"declare {{i64, i1}} @llvm.{op}.with.overflow.i64(i64, i64)" for op in ("sadd", "smul")),
    *(f"declare i64 @llvm.{op}.i64(i64, i64)" for op in ("smin", "smax")),
]


class Body:
    """The instructions of a function whose first arguments are the named sizes. Nothing that it computes can trap."""

    def __init__(self, names: Sequence[str]) -> None:
        self.lines: list[str] = []
        self.arguments = [f"i64 %size{position}" for position in range(len(names))]
        self._values: dict[Atom | Size, str] = {name: f"%size{position}" for position, name in enumerate(names)}
        self._faults = [self.emit(f"icmp slt i64 {self._values[name]}, 0") for name in names]
        """The flags of negative sizes and overflows that no branch has tested yet."""

    def emit(self, instruction: str) -> str:
        """Appends an instruction, and gives the register of its result."""
        register = f"%v{len(self.lines)}"
        self.lines.append(f"{register} = {instruction}")
        return register

    def size(self, size: Size) -> str:
        if isinstance(size, int):
            if not -(2**63) <= size < 2**63:
                self._faults.append("true")
                return "0"
            return str(size)
        if size not in self._values:
            products = [
                self.checked("smul", [*map(self._atom, atoms), *([] if atoms and factor == 1 else [self.size(factor)])])
                for atoms, factor in size.terms.items()
            ]
            self._values[size] = self.checked("sadd", products)
        return self._values[size]

    def test(self, condition: Condition) -> str:
        predicate = {"<=": "sle", "==": "eq", "!=": "ne"}[condition.relation]
        return self.emit(f"icmp {predicate} i64 {self.size(condition.left)}, {self.size(condition.right)}")

    def any(self, flags: Sequence[str]) -> str:
        return functools.reduce(lambda a, b: self.emit(f"or i1 {a}, {b}"), flags, "false")

    def function(self, result: str, name: str, arguments: Sequence[str]) -> str:
        """The whole definition. The module must define the attributes `#0`."""
        head = f"define {result} @{name}({', '.join([*self.arguments, *arguments])}) #0 {{"
        return "\n".join([head, *self.lines, "}"])

    def return_if_unfit(self, result: str) -> None:
        """Writes a return of `result`, taken if any size so far was negative or overflowed."""
        self.return_if(self._faults, result)
        self._faults = []

    def return_if(self, faults: Sequence[str], result: str) -> None:
        """Writes a return of `result`, taken if any of the flags is true."""
        fault = self.any(faults)
        label = len(self.lines)
        self.lines += [f"br i1 {fault}, label %fail{label}, label %go{label}", f"fail{label}:", f"ret {result}"]
        self.lines.append(f"go{label}:")

    def checked(self, op: str, operands: Sequence[str]) -> str:
        """The sum ("sadd") or the product ("smul") of the operands. An overflow is noted for `return_if_unfit`."""
        result = operands[0]
        for operand in operands[1:]:
            pair = self.emit(f"call {{i64, i1}} @llvm.{op}.with.overflow.i64(i64 {result}, i64 {operand})")
            self._faults.append(self.emit(f"extractvalue {{i64, i1}} {pair}, 1"))
            result = self.emit(f"extractvalue {{i64, i1}} {pair}, 0")
        return result

    def _atom(self, atom: Atom) -> str:
        if isinstance(atom, Derived) and atom not in self._values:
            self._values[atom] = self._whole_part(atom.formula)
        if not isinstance(atom, str) and atom not in self._values:
            left, right = self.size(atom.left), self.size(atom.right)
            self._values[atom] = (
                self._floor_div(left, right)
                if atom.op == "div"
                else self.emit(f"call i64 @llvm.s{atom.op}.i64(i64 {left}, i64 {right})")
            )
        return self._values[atom]

    def _whole_part(self, formula: Formula) -> str:
        """A float formula's value as an integer, clamped between 0 and `GREATEST`. NaN gives 0."""
        value = self._formula(formula)
        if formula.dtype.kind == "b":
            return self.emit(f"zext i1 {value} to i64")
        kind = _FLOATS[formula.dtype.itemsize][0]
        for predicate, limit in (("ogt", _literal(0)), ("olt", _literal(GREATEST))):
            is_inside = self.emit(f"fcmp {predicate} {kind} {value}, {limit}")
            value = self.emit(f"select i1 {is_inside}, {kind} {value}, {kind} {limit}")
        return self.emit(f"fptosi {kind} {value} to i64")

    def _formula(self, formula: Formula) -> str:
        op, dtype, operands = formula
        if op == "constant":
            return _literal(dtype.type(operands[0]))
        if op == "size":
            return self.emit(f"sitofp i64 {self.size(operands[0])} to {_FLOATS[dtype.itemsize][0]}")
        (kind, bits), values = _FLOATS[operands[0].dtype.itemsize], [*map(self._formula, operands)]
        if op == "cast":
            wider = dtype.itemsize == 8
            return self.emit(f"{'fpext' if wider else 'fptrunc'} {kind} {values[0]} to {_FLOATS[dtype.itemsize][0]}")
        if op in _INTRINSICS:
            return self.emit(f"call {kind} @llvm.{_INTRINSICS[op]}.{bits}({kind} {values[0]})")
        if op in _ARITHMETIC:
            return self.emit(f"{_ARITHMETIC[op]} {kind} {', '.join(values)}")
        first, second = values
        is_beyond = self.emit(f"fcmp {'ogt' if op == 'maximum' else 'olt'} {kind} {first}, {second}")
        wins = self.any([is_beyond, self.emit(f"fcmp uno {kind} {first}, {first}")])
        return self.emit(f"select i1 {wins}, {kind} {first}, {kind} {second}")

    def _floor_div(self, dividend: str, divisor: str) -> str:
        """Python's `//`, but 0 for a divisor of 0.

        A dividend that is the least integer counts as an overflow, since its division by -1 would trap.
        """
        is_least = self.emit(f"icmp eq i64 {dividend}, {-(2**63)}")
        self._faults.append(is_least)
        is_zero = self.emit(f"icmp eq i64 {divisor}, 0")
        is_undefined = self.emit(f"or i1 {is_least}, {is_zero}")
        dividend = self.emit(f"select i1 {is_undefined}, i64 0, i64 {dividend}")
        divisor = self.emit(f"select i1 {is_undefined}, i64 1, i64 {divisor}")
        quotient = self.emit(f"sdiv i64 {dividend}, {divisor}")
        remainder = self.emit(f"srem i64 {dividend}, {divisor}")
        signs_differ = self.emit(f"ashr i64 {self.emit(f'xor i64 {remainder}, {divisor}')}, 63")
        is_exact = self.emit(f"icmp eq i64 {remainder}, 0")
        return self.emit(f"add i64 {quotient}, {self.emit(f'select i1 {is_exact}, i64 0, i64 {signs_differ}')}")


def _literal(number: float | np.floating) -> str:
    """LLVM writes a float of either width as the bits of a double."""
    return f"0x{int(np.float64(number).view(np.uint64)):016X}"
