"""The work that every engine is timed on, each written once against a NumPy-like namespace `xp`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import float16, float32, float64

GROUPS = ("fused", "similar", "single", "call")


class Workload(NamedTuple):
    group: str
    function: Callable
    inputs: Callable[[np.random.Generator], tuple[np.ndarray, ...]]
    threads: int = 2
    tolerance: float = 1e-4
    """The largest error, as a share of the largest of NumPy's values."""


WORKLOADS: dict[str, Workload] = {}


def normal(rng, shape, dtype=float32, scale=1.0):
    return (rng.standard_normal(shape, dtype=float32) * scale).astype(dtype)


def uniform(rng, shape, low, high, dtype=float32):
    return rng.uniform(low, high, shape).astype(dtype)


def in_group(group, inputs, **options):
    def register(function):
        WORKLOADS[function.__name__] = Workload(group, function, inputs, **options)
        return function

    return register


fused, similar = partial(in_group, "fused"), partial(in_group, "similar")


@fused(lambda rng: (np.exp(normal(rng, (8, 80, 3000), scale=6)),))
def log_mel(xp, power):
    level = xp.log10(xp.maximum(power, 1e-10))
    level = xp.maximum(level, xp.max(level, axis=(1, 2), keepdims=True) - 8.0)
    return (level + 4.0) / 4.0


def prelu(xp, x, slope):
    return xp.maximum(x, 0.0) + slope * xp.minimum(x, 0.0)


for name, dtype, tolerance in (("prelu_nchw", float32, 1e-4), ("prelu_nchw_f16", float16, 2e-3)):
    WORKLOADS[name] = Workload(
        "fused",
        prelu,
        lambda rng, dtype=dtype: (normal(rng, (4, 64, 112, 112), dtype), uniform(rng, (64, 1, 1), 0, 0.5, dtype)),
        tolerance=tolerance,
    )


@fused(lambda rng: (normal(rng, (8, 56, 56, 144)), normal(rng, (8, 56, 56, 144))))
def add_clamp_pool(xp, a, b):
    return xp.mean(xp.clip(a + b, 0.0, 6.0), axis=(1, 2), keepdims=True)


@fused(lambda rng: (normal(rng, (8, 28, 28, 240)),))
def squeeze_excite(xp, x):
    y = x * xp.clip(x + 3.0, 0.0, 6.0) / 6.0
    return y * xp.sigmoid(xp.mean(y, axis=(1, 2), keepdims=True))


@fused(lambda rng: (normal(rng, (1024, 1536)), normal(rng, 1536)))
def bias_gelu(xp, x, bias):
    return xp.gelu(x + bias)


@fused(lambda rng: (normal(rng, (512, 4096)), normal(rng, (512, 4096))))
def swiglu(xp, gate, up):
    return gate * xp.sigmoid(gate) * up


@fused(lambda rng: (normal(rng, (4, 12, 197, 197), scale=8), (rng.random((4, 1, 1, 197)) < 0.1) * float32(-1e4)))
def masked_softmax(xp, scores, mask):
    return xp.softmax(scores * 0.125 + mask)


@fused(lambda rng: (normal(rng, (2048, 768)), normal(rng, (2048, 768)), normal(rng, 768), normal(rng, 768)))
def add_layer_norm(xp, x, skip, weight, bias):
    return xp.layer_norm(x + skip, weight, bias)


@fused(
    lambda rng: (rng.integers(0, 256, (1080, 1920, 3), np.uint8), uniform(rng, 3, 0.4, 0.5), uniform(rng, 3, 0.2, 0.3))
)
def image_to_chw(xp, image, mean, std):
    return xp.transpose((xp.astype(image, float32) / 255.0 - mean) / std, (2, 0, 1))


@fused(lambda rng: tuple(rng.integers(-128, 128, 1 << 22, np.int8) for _ in range(2)), tolerance=0.008)
def requantized_add(xp, a, b):
    total = (xp.astype(a, float32) - 3.0) * 0.021 + (xp.astype(b, float32) + 5.0) * 0.034
    return xp.astype(xp.clip(xp.round(total / 0.043) + 1.0, -128.0, 127.0), np.int8)


@fused(lambda rng: (*(normal(rng, 1 << 21) for _ in range(3)), uniform(rng, 1 << 21, 0.1, 1)))
def adam_step(xp, weight, grad, m, v):
    m = 0.9 * m + 0.1 * grad
    v = 0.999 * v + 0.001 * grad * grad
    return weight - 1e-3 * m / (xp.sqrt(v) + 1e-8), m, v


@fused(
    lambda rng: tuple(uniform(rng, 1 << 20, a, b, float64) for a, b in ((5, 30), (1, 100), (0.25, 10))), tolerance=1e-11
)
def black_scholes_f64(xp, spot, strike, years):
    spread = 0.3 * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + 0.065 * years) / spread
    n1, n2 = (0.5 + 0.5 * xp.erf(d * 0.7071067811865476) for d in (d1, d1 - spread))
    return spot * n1 - strike * xp.exp(-0.02 * years) * n2


@fused(lambda rng: tuple(uniform(rng, 1 << 20, -1.5, 1.5, float64) for _ in range(4)), tolerance=1e-11)
def haversine_f64(xp, lat1, lon1, lat2, lon2):
    a, b = xp.sin((lat2 - lat1) * 0.5), xp.sin((lon2 - lon1) * 0.5)
    return 12742.0 * xp.arcsin(xp.sqrt(a * a + xp.cos(lat1) * xp.cos(lat2) * b * b))


@fused(lambda rng: (normal(rng, 1 << 24, float64), normal(rng, 1 << 24, float64)), tolerance=1e-11)
def axpby_128mb_f64(xp, a, b):
    return 2.0 * a + 3.0 * b


@fused(lambda rng: (normal(rng, (1024, 1, 3)), normal(rng, (1, 2048, 3))))
def nearest_distance(xp, a, b):
    d = a - b
    return xp.sqrt(xp.min(xp.sum(d * d, axis=(2,), keepdims=False), axis=(1,), keepdims=False))


@similar(lambda rng: (normal(rng, (256, 4096)), normal(rng, (256, 1024))))
def lstm_cell(xp, gates, cell):
    enter, forget, new, leave = (gates[:, k : k + 1024] for k in range(0, 4096, 1024))
    cell = xp.sigmoid(forget) * cell + xp.sigmoid(enter) * xp.tanh(new)
    return xp.sigmoid(leave) * xp.tanh(cell), cell


@similar(lambda rng: (normal(rng, (3000, 600)), normal(rng, 600)))
def gated_tanh(xp, x, bias):
    x = x + bias
    return xp.tanh(x[:, 0:300]) * xp.sigmoid(x[:, 300:600])


@similar(
    lambda rng: (*(normal(rng, (8, 56, 56, 96), float16) for _ in range(2)), *normal(rng, (2, 96), float16)),
    tolerance=2e-3,
)
def scale_add_relu_f16(xp, x, skip, scale, shift):
    return xp.maximum(x * scale + shift + skip, 0.0)


@similar(lambda rng: (normal(rng, (16, 240, 28, 28), float16), *normal(rng, (2, 240, 1, 1), float16)), tolerance=4e-3)
def hardswish_nchw_f16(xp, x, scale, shift):
    y = x * scale + shift
    return y * xp.clip(y + 3.0, 0.0, 6.0) / 6.0


@similar(lambda rng: (normal(rng, (20_000, 100)) + 2,))
def standardize_columns(xp, x):
    centred = x - xp.mean(x, axis=(0,), keepdims=True)
    return centred / xp.sqrt(xp.mean(centred * centred, axis=(0,), keepdims=True) + 1e-5)


@similar(lambda rng: (normal(rng, (2048, 1000), float64),), tolerance=1e-11)
def column_range_f64(xp, x):
    return xp.max(x, axis=(0,), keepdims=False) - xp.min(x, axis=(0,), keepdims=False)


@similar(lambda rng: (normal(rng, (64, 100), scale=3),), threads=1)
def small_softmax(xp, x):
    return xp.softmax(x)


@similar(lambda rng: (normal(rng, (64, 32_000), scale=3),))
def log_softmax(xp, x):
    shifted = x - xp.max(x, axis=(1,), keepdims=True)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis=(1,), keepdims=True))


@similar(lambda rng: (normal(rng, (2, 32, 10, 4096)), *normal(rng, (2, 32, 10, 1))))
def group_norm_silu(xp, x, weight, bias):
    centred = x - xp.mean(x, axis=(2, 3), keepdims=True)
    y = centred / xp.sqrt(xp.mean(centred * centred, axis=(2, 3), keepdims=True) + 1e-5) * weight + bias
    return y * xp.sigmoid(y)


@similar(lambda rng: (uniform(rng, (720, 1280, 3), 0, 1), uniform(rng, 3, 0.1, 0.6)))
def rgb_to_gray(xp, image, weights):
    return xp.sum(image * weights, axis=(2,), keepdims=False)


# One function, one thread, in cache: the quality of the vector math alone.
for dtype, suffix, tolerance in ((float32, "", 1e-4), (float64, "_f64", 1e-11)):
    for name in ("exp", "log", "tanh", "sigmoid", "erf", "gelu", "sin"):
        low = 0.01 if name == "log" else -6.0
        WORKLOADS[name + suffix] = Workload(
            "single",
            lambda xp, x, name=name: getattr(xp, name)(x),
            lambda rng, low=low, dtype=dtype: (uniform(rng, 1 << 17, low, 6.0, dtype),),
            threads=1,
            tolerance=tolerance,
        )

# So little data that only the cost of a call shows.
WORKLOADS["call_16"] = Workload(
    "call", lambda xp, a, b: xp.maximum(a * b + 1.0, 0.0), lambda rng: (normal(rng, 16), normal(rng, 16)), threads=1
)
