"""The spellings of special functions that have no kernel, in those that have one."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise import ops
from lanewise.gradient.spellings import floats, spells


def _gamma(x: Any) -> Any:
    return np.where((x < 0) & (np.floor(x) % 2 == 1), -1, 1) * np.exp(ops.gammaln(x))


def _beta(a: Any, b: Any) -> Any:
    return np.sign(_gamma(a)) * np.sign(_gamma(b)) * np.sign(_gamma(a + b)) * np.exp(ops.betaln(a, b))


def _box_cox(logarithm: Any, power: Any) -> Any:
    """Near a power of 0 the quotient's derivative would cancel."""
    t = power * logarithm
    return logarithm * np.where(abs(t) < 1e-3, 1 + t / 2 * (1 + t / 3 * (1 + t / 4 * (1 + t / 5))), np.expm1(t) / t)


def _relative_entropy(x: Any, y: Any) -> Any:
    return -ops.entr(x) - ops.xlogy(x, y)


_FORMULAS: dict[str, Callable[..., Any]] = {
    "gamma": _gamma,
    "loggamma": ops.gammaln,
    "beta": _beta,
    "i0": lambda x: ops.i0e(x) * np.exp(abs(x)),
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
    spells(_key)(lambda trace, *args, formula=_formula: formula(*floats(trace, *args)))
