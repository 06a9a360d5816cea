"""erfinv and ndtri.

With `w = -log(1 - x**2)`, `(erfinv(x) / x)**2` is `w` plus a gentle curve. The far tail, which a uniform sample seldom
reaches, is out of line and starts from the distance to the end, which ndtri knows better than `x` does.
"""

import math

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math.logarithm import log
from lanewise.math.rational import curve

CENTRE = 12.0
"""The `w` at which the tail begins."""
TAIL_ORIGIN = 3.5
# (erfinv(x) / x)**2 = w + _CENTRE(w)
_CENTRE = {
    FLOAT32: (
        (12.0, 0.7853982),
        (0.5887667, -0.011448183, 0.013007143, 0.00024317832, 5.6396406e-05),
        (1.0, 0.10675616, 0.03763025, 0.003392559, 0.00033036972, 1.732008e-05),
    ),
    FLOAT64: (
        (12.0, 0.7853981633974483),
        (
            0.5887664832879435, -0.015216584535512112, 0.02709333807026263, -0.00040778227149413255,
            0.0004173889288975066, -5.016955617875552e-07, 2.2144548404986684e-06, 2.317577510872859e-08,
            4.2339502777445906e-09, 5.569082828989482e-11, 2.3997417768622718e-12,
        ),
        (
            1.0, 0.10035291473208043, 0.0607541584311538, 0.0051831495174585055, 0.001236109712038808,
            8.623629034376187e-05, 9.782030888752533e-06, 5.35795976102279e-07, 3.186145714533897e-08,
            1.1898070374756388e-09, 3.5001660215345006e-11, 6.549793427895143e-13,
        ),
    ),
}  # fmt: skip
# erfinv(1 - exp(-t**2)) = t + _TAIL(t - TAIL_ORIGIN)
_TAIL = {
    FLOAT32: (
        (7.0, -0.26569727),
        (-0.036491994, -0.015432215, -0.00089918624),
        (1.0, 0.55957925, 0.08914804, 0.0034825727),
    ),
    FLOAT64: (
        (24.0, -0.2656972659267818),
        (
            -0.036492158036371874, -0.0321063492239863, -0.010480187398370148, -0.0015834715228022866,
            -0.00011395196808601053, -3.6840179977552927e-06, -4.5805352353755335e-08, -1.4857600284943764e-10,
        ),
        (
            1.0, 1.016531782943288, 0.4141093841990291, 0.08585827155525297, 0.00955766265604383, 0.000558338951660585,
            1.5737067970030634e-05, 1.8008468853333514e-07, 5.605373665951387e-10,
        ),
    ),
}  # fmt: skip


@ir.Function
def _tail(gap: Node, x: Node, *, stretch: int) -> Node:
    t = ir.sqrt(-log.body(gap))
    shortfall = curve(t - TAIL_ORIGIN, _TAIL[x.dtype])
    return ir.copysign(ir.fma(t, math.sqrt(stretch), shortfall * math.sqrt(stretch)), x)


def _inverse(x: Node, complement: Node, gap: Node, stretch: int) -> Node:
    """`sqrt(stretch) * erfinv(x)`, given `1 - x**2` and `1 - |x|`."""
    w = -log.body(complement)
    square = w + curve(w, _CENTRE[x.dtype])
    centre = x * ir.sqrt(square if stretch == 1 else square * stretch)
    return ir.rarely(w > CENTRE, _tail(gap, x, stretch=stretch), centre)


@ir.Function
def erfinv(x: Node) -> Node:
    """x times the root of w plus a rational function, for w = -log(1 - x²). The far tail has one of its own."""
    return _inverse(x, ir.fma(-x, x, 1), 1 - abs(x), 1)


@ir.Function
def ndtri(p: Node) -> Node:
    """As erfinv of 2 p - 1, with the log taken of 4 p (1 - p), which keeps the digits of a small p."""
    double = 2 * p
    return _inverse(double - 1, ir.fma(-double, double, 4 * p), ir.where(p < 0.5, double, 2 - double), 2)
