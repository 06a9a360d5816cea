"""Losses, layers, optimisers and sampling."""

import math

import numpy as np
from scipy import special

from benchmarks.programs.catalogue import normal32, program


@program(lambda rng: (normal32(rng, 2048, 1000, scale=3.0), rng.integers(0, 1000, 2048), 0.1))
def cross_entropy(logits, labels, smoothing=0.0):
    """Compute a label-smoothed classification loss and its gradient."""
    n, classes = logits.shape
    shifted = logits - logits.max(axis=1)[:, np.newaxis]
    log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    loss = -(1 - smoothing) * log_p[np.arange(n), labels] - smoothing * log_p.mean(axis=1)
    gradient = np.exp(log_p) - smoothing / classes
    gradient[np.arange(n), labels] -= 1 - smoothing
    gradient /= n
    return loss, gradient


def _mixture(rng):
    samples, weights = rng.normal(size=(10000, 13)), rng.dirichlet(np.ones(16))
    return samples, weights, rng.normal(size=(16, 13)), rng.uniform(0.5, 2, (16, 13))


@program(_mixture)
def mixture_responsibilities(samples, weights, means, variances):
    """Run the expectation step of a diagonal Gaussian mixture."""
    features = samples.shape[1]
    distance = np.sum((samples[:, np.newaxis, :] - means) ** 2 / variances, axis=2)
    joint = np.log(weights) - 0.5 * (features * np.log(2 * np.pi) + np.log(variances).sum(axis=1) + distance)
    evidence = special.logsumexp(joint, axis=1)
    return evidence, np.exp(joint - evidence[:, np.newaxis])


def _rotary_inputs(rng):
    angles = np.outer(np.arange(512), 10000.0 ** (-np.arange(64) / 64)).astype(np.float32)
    return normal32(rng, 1, 512, 32, 128), 1 + normal32(rng, 128, scale=0.1), np.cos(angles), np.sin(angles)


@program(_rotary_inputs)
def normalize_and_rotate_queries(q, gain, cos, sin, eps=1e-6):
    """Apply RMS normalisation and rotary position embedding to attention queries."""
    q = gain * q / np.sqrt(np.mean(q**2, axis=-1, keepdims=True) + eps)
    pairs = q.reshape(*q.shape[:-1], -1, 2)
    even, odd = pairs[..., 0], pairs[..., 1]
    cos, sin = np.expand_dims(cos, (0, 2)), np.expand_dims(sin, (0, 2))
    return np.stack([even * cos - odd * sin, odd * cos + even * sin], axis=-1).reshape(q.shape)


@program(lambda rng: (normal32(rng, 32, 32000, scale=3.0), rng.poisson(0.02, (32, 32000)).astype(np.int32), 0.8, 1.2))
def sampling_distribution(logits, counts, temperature, penalty, banned=(0, 1)):
    """Prepare the next-token probabilities and their running total for sampling."""
    logits = logits.copy()
    if penalty != 1.0:
        seen = counts > 0
        logits[seen] = np.where(logits[seen] > 0, logits[seen] / penalty, logits[seen] * penalty)
    logits[:, list(banned)] = -np.inf
    logits /= max(temperature, 1e-5)
    p = np.exp(logits - np.max(logits, axis=-1, keepdims=True))
    p /= p.sum(axis=-1, keepdims=True)
    return p, np.cumsum(p, axis=-1, dtype=np.float64)


def _packed_blocks(rng):
    scales = rng.uniform(0.002, 0.02, (131072, 1)).astype(np.float16)
    return np.hstack([scales.view(np.uint8), rng.integers(0, 256, (131072, 16), dtype=np.uint8)]), (1024, 4096)


@program(_packed_blocks)
def dequantize_four_bit(blocks, shape):
    """Expand blocks of one half-precision scale and thirty-two 4-bit weights."""
    header, payload = np.split(blocks, [2], axis=1)
    scale = header.view(np.float16).astype(np.float32)
    codes = np.concatenate([payload & 0x0F, payload >> 4], axis=1).astype(np.int8) - 8
    return (scale * codes).reshape(shape)


@program(lambda rng: (normal32(rng, 32, 256, 384), (np.arange(256) < rng.integers(1, 257, (32, 1))).astype(np.int64)))
def pool_sentence_embeddings(tokens, attention_mask):
    """Average the real tokens of each sentence and scale the result to unit length."""
    mask = np.broadcast_to(np.expand_dims(attention_mask, -1), tokens.shape).astype(tokens.dtype)
    pooled = np.sum(tokens * mask, 1) / np.clip(mask.sum(1), a_min=1e-9, a_max=None)
    return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)


@program(lambda rng: tuple(normal32(rng, 12, 512, 64) for _ in range(3)), fallbacks=2)
def causal_attention(q, k, v):
    """Attend to earlier positions. NumPy does the two matrix products."""
    length = q.shape[-2]
    scores = q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])
    scores = np.where(np.tril(np.ones((length, length), dtype=bool)), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return (weights / weights.sum(-1, keepdims=True)) @ v


def _optimizer_state(rng):
    shapes = {"embedding": (4000, 256), "hidden": (256, 1024), "bias": (1024,)}
    weights, gradients = ({name: normal32(rng, *shape) for name, shape in shapes.items()} for _ in range(2))
    return weights, gradients, {name: [0.1 * g, 0.01 * g * g] for name, g in gradients.items()}, 10


@program(_optimizer_state)
def clipped_adamw_inplace(weights, gradients, moments, step, rate=1e-3, betas=(0.9, 0.999), decay=0.01):
    """Clip the gradients by their joint norm and update every weight."""
    norm = np.sqrt(sum(np.sum(g * g) for g in gradients.values()))
    scale = np.minimum(1.0, 1.0 / (norm + 1e-6))
    for name, weight in weights.items():
        gradient, (mean, square) = gradients[name] * scale, moments[name]
        mean += (1 - betas[0]) * (gradient - mean)
        square += (1 - betas[1]) * (gradient**2 - square)
        weight *= 1 - rate * decay
        weight -= rate * (mean / (1 - betas[0] ** step)) / (np.sqrt(square / (1 - betas[1] ** step)) + 1e-8)
    return norm


@program(lambda rng: (normal32(rng, 4096, 512), normal32(rng, 4096, 512), 1 + normal32(rng, 512, scale=0.1)))
def batch_norm_backward(upstream, x, gain, eps=1e-5):
    """Propagate a gradient through batch normalisation."""
    inverse = 1.0 / np.sqrt(np.var(x, axis=0) + eps)
    normal = (x - np.mean(x, axis=0)) * inverse
    bias_gradient, gain_gradient = upstream.sum(axis=0), (upstream * normal).sum(axis=0)
    return gain * inverse * (upstream - (bias_gradient + normal * gain_gradient) / len(x)), gain_gradient, bias_gradient


@program(lambda rng: (normal32(rng, 2048, 2048, scale=0.02),))
def quantize_blocks(weights, block=32):
    """Pack weights into blocks of one half-precision scale and thirty-two signed bytes."""
    blocks = weights.reshape(-1, block)
    scale = abs(blocks).max(axis=1, keepdims=True) / 127
    with np.errstate(divide="ignore"):
        codes = np.round(blocks * np.where(scale == 0, 0, 1 / scale))
    return np.concatenate([scale.astype(np.float16).view(np.uint8), codes.astype(np.int8).view(np.uint8)], axis=1)
