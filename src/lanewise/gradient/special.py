"""The decompositions of special functions that have no kernel, in those that have one."""

import math
from collections.abc import Callable

import numpy as np

from lanewise import ops
from lanewise.gradient.decompositions import decomposes, floats
from lanewise.ir import Array


def _gamma(x: Array) -> Array:
    size: Array = np.exp(ops.gammaln(x))
    return np.where((x < 0) & (np.floor(x) % 2 == 1), -size, size)


def _beta(a: Array, b: Array) -> object:
    return np.sign(_gamma(a)) * np.sign(_gamma(b)) * np.sign(_gamma(a + b)) * np.exp(ops.betaln(a, b))


def _box_cox(logarithm: Array, power: Array) -> object:
    """`expm1(power * logarithm) / power`, by its series near a power of 0, where the derivative would cancel."""
    t = power * logarithm
    return logarithm * np.where(abs(t) < 1e-3, 1 + t / 2 * (1 + t / 3 * (1 + t / 4 * (1 + t / 5))), np.expm1(t) / t)


def _relative_entropy(x: Array, y: Array) -> Array:
    entropy: Array = -ops.entr(x) - ops.xlogy(x, y)
    return entropy


_FORMULAS: dict[str, Callable[..., object]] = {
    "gamma": _gamma,
    "loggamma": ops.gammaln,
    "beta": _beta,
    "i0": np.i0,
    "i1": lambda x: ops.i1e(x) * np.exp(abs(x)),
    "log_expit": lambda x: -ops.softplus(-x),
    "rel_entr": _relative_entropy,
    "kl_div": lambda x, y: _relative_entropy(x, y) - x + y,
    "huber": lambda delta, r: np.where(abs(r) <= delta, r * r / 2, delta * (abs(r) - delta / 2)),
    "pseudo_huber": lambda delta, r: r * r / (1 + np.hypot(1, r / delta)),
    "boxcox": lambda x, power: _box_cox(np.log(x), power),
    "boxcox1p": lambda x, power: _box_cox(np.log1p(x), power),
}

for _key, _formula in [(math.gamma, _gamma), *((f"special.{name}", each) for name, each in _FORMULAS.items())]:
    decomposes(_key)(lambda trace, *args, formula=_formula: formula(*floats(trace, *args)))
