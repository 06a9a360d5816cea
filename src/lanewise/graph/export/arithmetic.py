"""Size expressions as LLVM IR, with every overflow noticed."""

import functools
from collections.abc import Sequence

from lanewise.graph.conditions import Condition
from lanewise.ir import Size
from lanewise.ir.sizes import Atom

DECLARATIONS = [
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

    def emit(self, instruction: str) -> str:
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

    def require(self, condition: Condition) -> None:
        predicate = "ne" if condition.relation == "==" else "sgt"
        self._faults.append(
            self.emit(f"icmp {predicate} i64 {self.size(condition.left)}, {self.size(condition.right)}")
        )

    def return_if_unfit(self, result: str) -> None:
        """If a size so far was negative or overflowed, or a condition failed."""
        self.return_if(self._faults, result)
        self._faults = []

    def return_if(self, faults: Sequence[str], result: str) -> None:
        """If any of `faults` is true."""
        fault = functools.reduce(lambda a, b: self.emit(f"or i1 {a}, {b}"), faults, "false")
        label = len(self.lines)
        self.lines += [f"br i1 {fault}, label %fail{label}, label %go{label}", f"fail{label}:", f"ret {result}"]
        self.lines.append(f"go{label}:")

    def checked(self, op: str, operands: Sequence[str]) -> str:
        """The operands folded with "sadd" or "smul"."""
        result = operands[0]
        for operand in operands[1:]:
            pair = self.emit(f"call {{i64, i1}} @llvm.{op}.with.overflow.i64(i64 {result}, i64 {operand})")
            self._faults.append(self.emit(f"extractvalue {{i64, i1}} {pair}, 1"))
            result = self.emit(f"extractvalue {{i64, i1}} {pair}, 0")
        return result

    def _atom(self, atom: Atom) -> str:
        if not isinstance(atom, str) and atom not in self._values:
            left, right = self.size(atom.left), self.size(atom.right)
            self._values[atom] = (
                self._floor_div(left, right)
                if atom.op == "div"
                else self.emit(f"call i64 @llvm.s{atom.op}.i64(i64 {left}, i64 {right})")
            )
        return self._values[atom]

    def _floor_div(self, dividend: str, divisor: str) -> str:
        """0 for a divisor of 0. The least integer, whose division by -1 would trap, counts as an overflow."""
        is_least = self.emit(f"icmp eq i64 {dividend}, {-(2**63)}")
        self._faults.append(is_least)
        is_zero = self.emit(f"icmp eq i64 {divisor}, 0")
        is_void = self.emit(f"or i1 {is_least}, {is_zero}")
        dividend = self.emit(f"select i1 {is_void}, i64 0, i64 {dividend}")
        divisor = self.emit(f"select i1 {is_void}, i64 1, i64 {divisor}")
        quotient = self.emit(f"sdiv i64 {dividend}, {divisor}")
        remainder = self.emit(f"srem i64 {dividend}, {divisor}")
        signs_differ = self.emit(f"ashr i64 {self.emit(f'xor i64 {remainder}, {divisor}')}, 63")
        is_exact = self.emit(f"icmp eq i64 {remainder}, 0")
        return self.emit(f"add i64 {quotient}, {self.emit(f'select i1 {is_exact}, i64 0, i64 {signs_differ}')}")
