"""Times an RMSNorm of one token on PyTorch's tensors, where the cost of the call is nearly all."""

import timeit

import numpy as np
import torch

import lanewise as lw

WIDTH = 4096


@lw.jit
def rms_norm(x, weight):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-5) * weight


def eager(x, weight):
    return torch.nn.functional.rms_norm(x, (WIDTH,), weight, 1e-5)


class Idle(torch.autograd.Function):
    """What any node that is written in Python costs."""

    @staticmethod
    def forward(context, x, weight):
        context.save_for_backward(x, weight)
        return torch.empty_like(x)

    @staticmethod
    def backward(context, cotangent):
        return tuple(map(torch.empty_like, context.saved_tensors))


def report(name, **calls):
    rounds = [[timeit.timeit(call, number=200) / 200 for call in calls.values()] for _ in range(15)]
    best = zip(calls, np.min(rounds, axis=0), strict=True)
    print(f"{name:22}" + ", ".join(f"{engine} {seconds * 1e6:.1f} µs" for engine, seconds in best))


def main():
    x, weight, cotangent = torch.randn(1, WIDTH), torch.randn(WIDTH), torch.randn(1, WIDTH)
    halves, arrays = (x.bfloat16(), weight.bfloat16()), (x.numpy(), weight.numpy())
    leaves = x.clone().requires_grad_(), weight.clone().requires_grad_()

    def step(function):
        return lambda: torch.autograd.grad(function(*leaves), leaves, cotangent)

    torch.testing.assert_close(rms_norm(x, weight), eager(x, weight))
    torch.testing.assert_close(step(rms_norm)(), step(eager)(), rtol=1e-4, atol=1e-4)
    report("NumPy's arrays", Lanewise=lambda: rms_norm(*arrays))
    report("float32", Lanewise=lambda: rms_norm(x, weight), eager=lambda: eager(x, weight))
    report("bfloat16", Lanewise=lambda: rms_norm(*halves), eager=lambda: eager(*halves))
    report("forward and backward", Lanewise=step(rms_norm), eager=step(eager), idle=step(Idle.apply))


if __name__ == "__main__":
    main()
