"""A jitted function as a node of PyTorch's autograd."""

import numpy as np
import pytest

import lanewise as lw

torch = pytest.importorskip("torch")


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape))).requires_grad_()


@lw.jit
def rms_norm(x, weight):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-5) * weight


def recurrence(x, rate):
    y = x.copy()
    for i in range(1, len(y)):
        y[i] += np.tanh(y[i - 1]) * rate
    return y


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda a, b: a * lw.sigmoid(a) * b, [(3, 5), (5,)]),
        (rms_norm, [(3, 5), (5,)]),
        (lambda a, b: (np.sort(a @ b), a, np.argmax(a)), [(6, 6), (6, 6)]),
        (recurrence, [(12, 2), ()]),
    ],
)
def test_it_passes_gradcheck(function, shapes):
    assert torch.autograd.gradcheck(lw.jit(function), [leaf(*shape) for shape in shapes])


def test_so_do_operators_and_complex_numbers():
    assert torch.autograd.gradcheck(lw.softmax, [leaf(2, 3)])
    assert torch.autograd.gradcheck(lw.jit(lambda z: np.exp(z) * abs(z)), [leaf(3, dtype=torch.complex128)])


def test_tensors_in_containers_keywords_and_twice():
    x, y = leaf(3), leaf(4)
    function = lw.jit(lambda p, *, scale, again: {"sum": p["x"][0] * again * scale, "count": 3, "unused": p["y"] * 2})
    result = function({"x": [x], "y": y}, scale=torch.full((3,), 2.0), again=x)
    assert (result["count"], type(result["sum"].grad_fn).__name__) == (3, "LanewiseBackward")
    result["sum"].sum().backward()
    assert torch.equal(x.grad, 4 * x)
    assert not y.grad.any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_module_trains_as_pytorch_s_own_does(dtype):
    class Norm(torch.nn.RMSNorm):
        def forward(self, x):
            return rms_norm(x, self.weight).to(dtype)

    weights, tolerance = [], 1e-5 if dtype == torch.float32 else 0.05
    for kind in (Norm, torch.nn.RMSNorm):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(8, 8), kind(8, 1e-5)).to(dtype)
        optimiser = torch.optim.SGD(model.parameters(), 0.1)
        for rows in (4, 5, 6, 7):
            before = lw.stats().traces
            optimiser.zero_grad()
            (model(torch.randn(rows, 8, dtype=dtype)) - 1).square().mean().backward()
            optimiser.step()
        assert lw.stats().traces == before
        weights.append(list(model.parameters()))
    torch.testing.assert_close(*weights, rtol=tolerance, atol=tolerance)


def test_an_input_that_changes_before_the_way_back_is_noticed():
    x, table = leaf(3) * 1, np.ones(3)
    function = lw.jit(lambda x, table: x * x * table)
    y = function(x, table)
    table[:] = 0
    assert torch.equal(torch.autograd.grad(y.sum(), x, retain_graph=True)[0], 2 * x)
    x.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


def doubles(x):
    x *= 2
    return x


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: lw.jit(doubles)(x), "writes to a tensor"),
        (lambda x: lw.jit(lambda x, y: np.copyto(y, x))(x, torch.zeros(3, dtype=x.dtype)), "writes to a tensor"),
        (lambda x: lw.jit(lambda x, kept: kept.append(x * 2))(x, []), "stores a tensor"),
        (lambda x: lw.exp(x, out=torch.zeros(3, dtype=x.dtype)), "out="),
        (lambda x: torch.autograd.grad(lw.exp(x).sum(), x, create_graph=True), "second derivative"),
        (lambda x: torch.jit.trace(lambda x: lw.exp(x), x), "tracing"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_autograd_would_miss_is_refused(call, message):
    with pytest.raises((TypeError, RuntimeError), match=message):
        call(leaf(3))


def test_a_function_that_is_written_for_pytorch_keeps_its_own_autograd():
    x = leaf(3)
    lw.jit(lambda x: torch.sin(x).sum())(x).backward()
    assert torch.equal(x.grad, x.cos())


def test_torch_compile_calls_it_as_it_is():
    x, weight = leaf(2, 4), leaf(4)
    compiled = torch.compile(lambda x: rms_norm(x.sin(), weight).cos().sum(), backend="eager")
    plain = torch.nn.functional.rms_norm(x.sin(), (4,), weight, 1e-5).cos().sum()
    torch.testing.assert_close(*(torch.autograd.grad(loss, (x, weight)) for loss in (compiled(x), plain)))
