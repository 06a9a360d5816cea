"""Trigonometric functions of `pi * x`, whose reduction is exact."""

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math.polynomial import horner

# sin(pi * r) / pi = r + r**3 * _SINE(r**2)
_SINE = {
    FLOAT32: (-1.6449332, 0.81171274, -0.19042017, 0.024664281),
    FLOAT64: (
        -1.6449340668482262, 0.8117424252833281, -0.19075182412113406, 0.026147847799913273, -0.002346080847790986,
        0.00014842761749806098, -6.971550524880134e-06, 2.444811361441345e-07,
    ),
}  # fmt: skip


def past_whole(x: Node) -> Node:
    """`x` less the nearest whole number."""
    return x - ir.rint(x)


def sine_over_pi(r: Node) -> Node:
    """`sin(pi * r) / pi`, for `|r| <= 1/2` or a little more."""
    square = r * r
    return ir.fma(r, square * horner(square, _SINE[r.dtype]), r)
