"""What is left of a huge angle after its whole turns: Payne and Hanek's reduction, in floating point and on vectors.

An angle is `whole * 2**(stride * k)`, where `whole` is an integer. Only the fraction of `2**(stride * k) / (2 * pi)`
matters to the product, and a table holds its leading digits for each `k`, in four limbs.
"""

import functools

import numpy as np

from lanewise import ir
from lanewise.ir import DType, Node, dtypes
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math.bits import fraction_bits
from lanewise.math.extended import DoubleWord, fast_two_sum, two_product

# The fraction of 1 / (2 * pi), 32 bits an entry.
_TURNS_PER_RADIAN = {
    FLOAT32: (683565275, 2475754826, 2131351028, 2102212464, 920167782, 1326507024, 2140428522),
    FLOAT64: (
        683565275, 2475754826, 2131351028, 2102212464, 920167782, 1326507024, 2140428522, 4155437400, 1841896334,
        2425582776, 26364858, 2188665991, 1065843399, 743074255, 3122695549, 1269748001, 979835913, 2904022928,
        1315206542, 1624559229, 656480226, 4018031118, 3355321855, 4152452611, 4224435298, 3598883655, 3679297459,
        3388129901, 3553726425, 2811755147, 1565126321, 4210654302, 3477196413, 3801392314, 2600392684, 1206081346,
        360762385, 3206470378, 4231261960,
    ),
}  # fmt: skip
_LIMBS = 4
# As long as four limbs allow: no float32 is within 2**-32 turns of a right angle, and no float64 within 2**-64.
_STRIDE_LOG2 = {FLOAT32: 3, FLOAT64: 5}


@functools.cache
def _limb_tables(dtype: DType) -> list[tuple[float, ...]]:
    """For each limb, its value at `k = 0, 1, ..., -1`. Limb `i` is a signed multiple of `2**(-width * (i + 1))`."""
    limits, stride, words = np.finfo(dtype), 1 << _STRIDE_LOG2[dtype], _TURNS_PER_RADIAN[dtype]
    width, digits = int(limits.nmant), functools.reduce(lambda total, word: total << 32 | word, words)
    rows = []
    for k in (*range(limits.maxexp // stride - 1), -1):
        rest = (digits >> 32 * len(words) - stride * k - width * _LIMBS - 1) + 1 >> 1
        limbs = []
        for place in range(_LIMBS, 0, -1):
            rest, limb = divmod(rest + (1 << width - 1), 1 << width)
            limbs.append((limb - (1 << width - 1)) * 2.0 ** (-width * place))
        rows.append(limbs[::-1])
    return list(zip(*rows, strict=True))


def _fraction(x: Node) -> Node:
    return x - ir.rint(x)


def turns(angle: Node) -> tuple[Node, DoubleWord]:
    """`angle / (2 * pi)` less a whole number, as an exact part within 1/2 and a part below 2**-14 to add to it.

    Defined for a finite angle of at least 2**15 (float64: 2**20) in size.
    """
    fraction, unsigned = fraction_bits(angle), dtypes.unsigned_like(angle.dtype)
    bits, position = ir.bitcast(abs(angle), unsigned), fraction + _STRIDE_LOG2[angle.dtype]
    k = bits - angle.dtype.type(2.0**fraction).view(unsigned) >> position
    whole = ir.copysign(ir.bitcast(bits - (k << position), angle.dtype), angle)
    first, second, third, fourth = (two_product(whole, ir.lookup(t, k, angle.dtype)) for t in _limb_tables(angle.dtype))
    # In each of these sums the first operand has no digit below the second's last place, which keeps it exact.
    coarse = fast_two_sum(_fraction(first.high) + _fraction(first.low), _fraction(second.high))
    fine = fast_two_sum(coarse.low + second.low, third.high)
    return _fraction(coarse.high), DoubleWord(fine.high, fine.low + (third.low + fourth.high))
