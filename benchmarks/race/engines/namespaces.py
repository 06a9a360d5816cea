"""The namespaces `xp` that workloads are written against."""

from types import SimpleNamespace

import numpy as np
from scipy.special import erf

COMMON = "abs arcsin astype clip cos exp log log10 max maximum mean min minimum round sin sqrt sum tanh".split()  # noqa: SIM905


def namespace(module, **given):
    """The module's functions, then those that are given. What is left is composed from them."""
    xp = SimpleNamespace(**{name: getattr(module, name, None) for name in COMMON})

    def softmax(x):
        weights = xp.exp(x - xp.max(x, axis=(-1,), keepdims=True))
        return weights / xp.sum(weights, axis=(-1,), keepdims=True)

    def layer_norm(x, weight, bias):
        centred = x - xp.mean(x, axis=(-1,), keepdims=True)
        return centred / xp.sqrt(xp.mean(centred * centred, axis=(-1,), keepdims=True) + 1e-5) * weight + bias

    xp.sigmoid = lambda x: 1.0 / (1.0 + xp.exp(-x))
    xp.gelu = lambda x: 0.5 * x * (1.0 + xp.erf(x * 0.7071067811865476))
    xp.softmax, xp.layer_norm = softmax, layer_norm
    vars(xp).update(given)
    return xp


NUMPY = namespace(np, erf=erf, transpose=lambda x, axes: np.transpose(x, axes).copy())
