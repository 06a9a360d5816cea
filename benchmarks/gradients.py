"""Races gradients: `lw.value_and_grad` beside JAX's, and training steps in PyTorch beside `torch.compile`.

A peer that is not installed is left out. A time is the best of 45 calls, in three rounds, with the engines in turn.
"""

import argparse
import importlib.util
import resource
import statistics
import time
import timeit

import numpy as np

import lanewise as lw


def mixture(np, p, x):
    terms = p[2] - p[1] - 0.5 * ((x[:, None] - p[0]) / np.exp(p[1])) ** 2
    top = terms.max(axis=1)
    return -(top + np.log(np.exp(terms - top[:, None]).sum(axis=1))).sum()


def normalised_gate(np, x, gain):
    y = x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * gain
    return (y * y / (1 + np.exp(-y))).sum()


def denoise(np, u, image):
    variation = np.sqrt((u[1:, :-1] - u[:-1, :-1]) ** 2 + (u[:-1, 1:] - u[:-1, :-1]) ** 2 + 1e-4)
    return ((u - image) ** 2).sum() + 0.1 * variation.sum()


def particles(np, x, charge):
    squared = ((x[:, None] - x) ** 2).sum(-1) + 0.01
    return (charge[:, None] * charge / np.sqrt(squared)).sum()


def rosenbrock(np, x, b):
    return (100 * b[1:] * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def logistic_regression(np, w, x):
    scores = x @ w
    return np.logaddexp(0, -scores * np.sign(x[:, 0])).mean() + 0.01 * (w * w).sum()


def cross_entropy(np, scores, bias):
    shifted = scores + bias - (scores + bias).max(axis=1, keepdims=True)
    return (np.log(np.exp(shifted).sum(axis=1)) - shifted[:, 0]).mean()


def perceptron(np, w, x):
    return (np.tanh(np.tanh(x @ w / 16) @ w / 16) ** 2).mean()


LOSSES = {
    mixture: ("d", (3, 8), (100_000,)),
    normalised_gate: ("f", (1024, 1024), (1024,)),
    denoise: ("f", (1024, 1024), (1024, 1024)),
    particles: ("d", (700, 3), (700,)),
    rosenbrock: ("d", (100,), (100,)),
    logistic_regression: ("d", (50,), (50_000, 50)),
    cross_entropy: ("f", (1024, 1000), (1000,)),
    perceptron: ("f", (256, 256), (1024, 256)),
}
"""The gradient is by the first argument."""


def best_times(*calls):
    return [
        *map(
            min,
            zip(*([min(timeit.repeat(call, number=1, repeat=15)) for call in calls] for _ in range(3)), strict=True),
        )
    ]


def report(name, ours, peer, theirs):
    print(f"{name:22}{ours * 1e6:9,.0f} µs, {peer} {theirs * 1e6:9,.0f} µs: {theirs / ours:.2f}x", flush=True)
    return theirs / ours


def beside_jax(function, dtype, *shapes):
    import jax

    jax.config.update("jax_enable_x64", True)
    args = [np.random.default_rng(seed).standard_normal(shape, dtype) for seed, shape in enumerate(shapes)]
    held = [*map(jax.numpy.asarray, args)]
    ours = lw.value_and_grad(lambda *args: function(np, *args))
    theirs = jax.jit(jax.value_and_grad(lambda *args: function(jax.numpy, *args)))
    calls = lambda: ours(*args), lambda: jax.block_until_ready(theirs(*held))
    for found, wanted in zip(*(call() for call in calls), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=0, atol=np.abs(wanted).max() * (1e-3 if dtype == "f" else 1e-9))
    mine, peer = best_times(*calls)
    return report(function.__name__, mine, "JAX", peer)


def swiglu(gate, up):
    return gate * lw.sigmoid(gate) * up


def rms_norm(x, weight):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-5) * weight


def beside_torch(function):
    """Forward and backward, on 4 million float32 elements."""
    import torch

    functional = torch.nn.functional
    if function is swiglu:
        plain, second = lambda gate, up: functional.silu(gate) * up, torch.randn(1024, 4096)
    else:
        plain, second = lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-5), torch.randn(4096)
    args, cotangent = (torch.randn(1024, 4096).requires_grad_(), second.requires_grad_()), torch.randn(1024, 4096)
    engines = lw.jit(function), torch.compile(plain)
    calls = [lambda engine=engine: torch.autograd.grad(engine(*args), args, cotangent) for engine in engines]
    torch.testing.assert_close(*(call() for call in calls), rtol=1e-4, atol=1e-3)
    mine, peer = best_times(*calls)
    return report(function.__name__, mine, "torch.compile", peer)


def reaction_diffusion(u, rate, steps):
    u = u.copy()
    for _ in range(steps):
        inner = u[1:-1, 1:-1]
        spread = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * inner
        inner += 0.2 * spread + rate * inner * (1 - inner)
    return (u * u).sum()


def long_loop():
    """10,000 steps on a field of 256 x 256. It must run first, since it reads the peak memory of the process."""
    field, seconds = np.random.default_rng(0).random((256, 256)), []
    for engine in (lw.jit(reaction_diffusion), lw.grad(reaction_diffusion, (0, 1))):
        engine(field, 1e-4, 10_000)
        start = time.perf_counter()
        engine(field, 1e-4, 10_000)
        seconds.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"10,000 steps: value {seconds[0]:.2f} s, gradient {seconds[1]:.2f} s; the process peaks at {peak:.0f} MB")


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gradients", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=["loop", "jax", "torch"], default=["loop", "jax", "torch"])
    parts = [part for part in parser.parse_args(argv).only if part == "loop" or importlib.util.find_spec(part)]
    if "loop" in parts:
        long_loop()
    if "jax" in parts:
        leads = [beside_jax(function, *inputs) for function, inputs in LOSSES.items()]
        print(f"{statistics.geometric_mean(leads):.2f}x JAX as a geometric mean, least {min(leads):.2f}x")
    if "torch" in parts:
        for function in (swiglu, rms_norm):
            beside_torch(function)


if __name__ == "__main__":
    main()
