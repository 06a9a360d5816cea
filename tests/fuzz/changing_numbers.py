"""The calls of `calls.py`, with numbers that are arguments and change from call to call, and so are symbols."""

import ast
import math
from random import Random

import numpy as np
from scipy import special

import lanewise as lw
from tests.agreement import assert_same, assert_same_outcome, outcome, sharing
from tests.fuzz.arrays import describe
from tests.fuzz.calls import random_arguments
from tests.fuzz.source import define, noting, quietly
from tests.lowerings import expressions

QUICK = 12

EXACT = """
    x + 0.5, 0.5 - x, x * 0.5, x / 0.5, 0.5 / x, x // 0.5, x % 0.5, x > 0.5, x == 0.5, x[0, 0, 0] * 0.5, m * 0.5
    x + 2, 2 - x, x * 2, x // 2, x % 2, x < 2, x != 2, i << 2, i & 2, m + 2, x.max() + 2, np.add(x, 2, dtype="f4")
    x * (0.5 + 1j), x / complex(1.5, 0.5), np.where(m, 0.5 * 1j, x), np.full_like(x, 0.5 * 1j, complex), x == 0.5 + 0j
    np.maximum(x, 0.5), np.fmin(0.5, x), np.copysign(x, 0.5), np.heaviside(x, 0.5), np.fmod(x, 0.5), divmod(x, 0.5)
    np.add(x, 0.5, out=y), np.multiply(x, 0.5, out=y, where=m), x.__iadd__(0.5), np.add.outer(v, [0.5, 1.5])
    np.clip(x, 0.5, 1.5), x.clip(0.5), np.clip(x, None, 0.5), np.clip(0.5, x, y), x.clip(max=2), np.clip(x, 1, 3)
    np.where(m, x, 0.5), np.where(m, 0.5, 1.5), np.where(m, 2, x), np.where(0.5, x, y), np.where(m, 1, 2)
    np.select([m, x > 0], [0.5, y], 1.5)
    np.choose(m, [0.5, x])
    np.piecewise(x, [m], [0.5, 1.5])
    np.nan_to_num(x, nan=0.5, posinf=1.5)
    np.isclose(x, 0.5), np.isclose(x, y, 0.5, 1.5), np.allclose(x, y, atol=0.5), np.array_equal(x, 0.5)
    np.full(x.shape, 0.5) * x, np.full(v.shape, 0.5, x.dtype), np.full(v.shape, 2)
    np.full_like(x, 0.5)
    x.fill(0.5), y.fill(2)
    x.__setitem__(0, 0.5), y.__setitem__(m, 0.5), v.__setitem__(i, 0.5), w.__setitem__(..., 2)
    np.copyto(x, 0.5, where=m)
    np.putmask(x, m, 0.5)
    np.put(x, i, 0.5)
    np.place(x, m, 0.5)
    np.fill_diagonal(w, 0.5)
    np.put_along_axis(x, i[None, :, :1], 0.5, -1)
    np.add.at(v, i, 0.5)
    np.array([v[0], 0.5]), np.asarray([[0.5, 1.5], v[:2]]), np.array([0.5, 2]) * v[0], np.array([v[0], 0.5], x.dtype)
    np.concatenate([v, [0.5]]), np.append(v, 0.5), np.concatenate([[0.5, 2], v])
    np.hstack([v, 0.5]), np.stack([v[0], 0.5])
    np.r_[0.5, v]
    np.insert(v, 0, 0.5)
    np.pad(x, 1, constant_values=0.5), np.pad(v, 1, constant_values=(0.5, 1.5))
    np.diff(v, prepend=0.5)
    np.max(x, initial=0.5), x.min(0, initial=0.5, where=m)
    np.searchsorted(np.sort(v), 0.5)
    np.searchsorted([0.5, 1.5], x)
    np.digitize(x, [0.5, np.inf])
    np.isin(x, [0.5, 1.5])
    np.gradient(x, 0.5, axis=-1)
    np.polyval([0.5, 1.5], x), np.polyval(v, 0.5)
    np.polynomial.polynomial.polyval(x, [0.5, 1.5])
    np.outer(v, [0.5, 1.5]), np.cross(x[..., [0, 1, 0]], [0.5, 1.5, 2.5])
    np.result_type(x, 0.5), np.result_type(x, 2), np.broadcast_to(0.5, x.shape) + x, np.atleast_1d(0.5) + x
    x * np.float32(0.5), x * np.sqrt(0.5), x * math.exp(0.5), x * np.asarray(0.5), x * np.ones(v.shape) * 0.5
    np.histogram(i, 4, (-0.5, 1.5))[0]
    np.quantile(i, 0.5)
"""
ROUNDED = """
    abs(x) ** 0.5, 1.5 ** x, np.power(abs(x), 1.5), x ** 2, np.hypot(x, 0.5), np.arctan2(0.5, x), np.logaddexp(x, 0.5)
    np.linspace(0.5, 1.5, len(v)) * v, np.linspace(0.5, v, 4)
    np.arange(len(v)) * 0.5 + v
    np.sum(x, initial=0.5)
    np.var(x, ddof=0.5)
    np.average(x[..., :2], -1, [0.5, np.pi])
    np.trapezoid(x, dx=0.5)
    np.interp(x, [0.5, np.pi], [1.5, 2.5])
    np.interp(x, [-1, 1], v[:2], 0.5, 1.5)
    np.interp(0.5, np.arange(len(v)), v)
    np.linalg.norm(x, 1.5, -1)
    np.dot(x, 0.5), x[..., :2] @ [0.5, 1.5], np.inner(0.5, x)
    np.einsum("ijk,->ij", x, 0.5)
    np.convolve(v, [0.5, 1.5])
    np.pad(v * 1.0, 1, "linear_ramp", end_values=0.5)
    np.unwrap(i * 1.0, period=7.3)
    special.logsumexp(x + 30, b=0.5)
    special.xlogy(0.5, abs(x) + 1), special.expit(x * 0.5)
    special.gammaln(abs(x) + 0.5), special.i0e(x * 0.5)
"""
OWN_EXACT, OWN_ROUNDED = ([line.strip() for line in text.strip().splitlines()] for text in (EXACT, ROUNDED))

FLOATS = [0.25, 0.5, 1.0, 2.0, 3.0, -1.5]
RARE_FLOATS = [0.0, -0.0, 0.1, math.nan, math.inf, 1e10, 1e-50, 300.0]


class Parameters(ast.NodeTransformer):
    """Replaces the numbers that it `chooses` by `n0`, `n1` and so on."""

    def __init__(self, chooses):
        self.chooses, self.values = chooses, []

    def visit_Constant(self, node):
        if type(node.value) not in (int, float) or not self.chooses(node.value):
            return node
        self.values.append(node.value)
        return ast.Name(f"n{len(self.values) - 1}")


def with_parameters(expression, chooses):
    """The function, its text, and the numbers that it had."""
    parameters = Parameters(chooses)
    body = ast.unparse(parameters.visit(ast.parse(expression)))
    names = "".join(f", n{k}" for k in range(len(parameters.values)))
    text = f"def function(x, y, m, v, w, i{names}):\n    return {body}\n"
    return define(text, {"np": np, "math": math, "special": special}), text, parameters.values


def changed(random, number, is_exact):
    if type(number) is float:
        return random.choice(FLOATS + RARE_FLOATS * is_exact)
    return number + random.choice([1, 1, -1])


def check(seed):
    random = Random(-seed)
    listed = expressions.EXACT + expressions.ROUNDED + expressions.ON_FLOATS
    expression = random.choice(random.choice([listed, OWN_EXACT + OWN_ROUNDED]))
    is_exact = expression in expressions.EXACT + OWN_EXACT
    if expression not in listed:  # one that NumPy refuses would hide the others
        body = ast.parse(expression, mode="eval").body
        expression = ast.unparse(random.choice(getattr(body, "elts", [body])))
    share = 0 if "np.empty" in expression else 0.4  # with another index, some of its elements would stay unset
    function, text, values = with_parameters(
        expression, lambda number: type(number) is float or random.random() < share
    )
    kinds = {float: [float, float, np.float32, np.float64], int: [int, int, np.int64, np.int16]}
    jitted, types = lw.jit(function), [random.choice(kinds[type(value)]) for value in values]
    tolerance = 0 if is_exact else 256
    for call in range(4):
        numbers = [changed(random, value, is_exact) if call in (0, 3) else value for value in values]
        numbers = [kind(number) for kind, number in zip(types, numbers, strict=True)]
        ours, theirs = random_arguments(seed, is_exact), random_arguments(seed, is_exact)
        with quietly(), noting(*map(describe, "xymvwi", ours), f"# call {call} with {numbers}", text):
            got, wanted = outcome(jitted, *ours, *numbers), outcome(function, *theirs, *numbers)
            assert_same_outcome(got, wanted, tolerance)
            assert_same(ours, theirs, tolerance)
            assert sharing(ours, got[0]) == sharing(theirs, wanted[0]), "memory is shared differently"
