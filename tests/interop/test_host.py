from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from tests.processes import run_script


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@lw.jit(strict=True)
def affine(x, y):
    return np.maximum(x * y + 1, 0)


@pytest.mark.parametrize("name", ["int8", "uint8", "int64", "float16", "bfloat16", "float32", "float64"])
def test_tensors_come_back_as_tensors(torch, name):
    x = torch.arange(12).reshape(3, 4).to(getattr(torch, name))
    for given in (x, x.T, x[:, ::2], x[0, 0], x[:0], x[:1].expand(3, 4)):
        for _ in range(2):
            torch.testing.assert_close(lw.jit(lambda a: a * a + a)(given), given * given + given, rtol=0, atol=0)
        torch.testing.assert_close(lw.add(given, given), given + given, rtol=0, atol=0)


def test_a_second_call_is_replayed(torch):
    x = torch.ones(100)
    affine(x, x * 2)
    traces = lw.stats().traces
    assert affine(x, x * 3).tolist() == [4] * 100
    assert lw.stats().traces == traces
    assert len(affine.explain(x, x).kernels) == 1


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_nothing_is_copied(torch, name):
    @lw.jit
    def double_a_column(x):
        x[:, 1] *= 2
        return x, x[1]

    x, out = torch.ones(2, 3, dtype=getattr(torch, name)), torch.zeros(2, 3, dtype=getattr(torch, name))
    same, row = double_a_column(x)
    assert same is x
    assert row.data_ptr() == x[1].data_ptr()
    assert x.tolist() == [[1, 2, 1]] * 2
    assert lw.negative(x, out=out) is out
    assert out.tolist() == [[-1, -2, -1]] * 2
    assert lw.jit(lambda a: a + a)(x, out=out) is out
    assert out.tolist() == [[2, 4, 2]] * 2
    assert lw.reshape(x, (3, 2)).data_ptr() == x.data_ptr()


def test_scalars_reversed_views_and_numpy_operands_give_tensors(torch):
    x = torch.arange(3.0)
    results = lw.jit(lambda a, b: {"sum": a.sum(), "back": a[::-1], "mixed": [a + b], "size": np.size(a)})(
        x, np.ones(3, "f4")
    )
    wanted = {"sum": x.sum(), "back": x.flip(0), "mixed": [x + 1], "size": 3}
    torch.testing.assert_close(results, wanted)
    torch.testing.assert_close(lw.concat([x, x]), torch.cat([x, x]))
    torch.testing.assert_close(lw.broadcast_to(x, (2, 3)), x.expand(2, 3))


def test_changes_to_a_dict_of_tensors_reach_the_caller(torch):
    @lw.jit
    def step(state, gradient, log):
        state["mean"] = state["mean"] * 0.5 + gradient
        log.append(gradient.sum())

    kept, log = torch.ones(2), []
    state = {"mean": torch.ones(4), "kept": kept}
    step(state, torch.ones(4), log)
    assert state["kept"] is kept
    torch.testing.assert_close((state["mean"], log), (torch.full((4,), 1.5), [torch.tensor(4.0)]))


def test_a_gradient_is_never_cut(torch):
    x = torch.ones(3, requires_grad=True)
    assert all(y.requires_grad for y in (affine(x, x), lw.exp(x), lw.stack([x, x])))
    with pytest.raises(TypeError, match="require gradients"):
        lw.exp(x.detach(), out=x)
    with torch.no_grad():
        assert affine(x, x).tolist() == [2, 2, 2]


def test_autograd_notices_that_out_has_changed_a_tensor_that_it_saved(torch):
    x = torch.ones(3)
    loss = (torch.ones(3, requires_grad=True) * x).sum()
    lw.exp(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_function_written_for_torch_is_given_tensors(torch):
    x, weight, out = torch.ones(3), torch.full((3,), 2.0, requires_grad=True), torch.empty(3)
    assert lw.jit(lambda a: a.clamp(max=0.5) * weight)(x).grad_fn is not None
    assert lw.jit(lambda a: torch.neg(a))(x, out=out) is out
    assert out.tolist() == [-1] * 3
    assert "Tensor" in lw.jit(lambda a: torch.neg(a)).explain(x).fallbacks[0]
    with pytest.raises(lw.FallbackError):
        lw.jit(lambda a: torch.neg(a), strict=True)(x)


def test_a_tensor_is_found_wherever_the_function_reaches_it(torch):
    weight = torch.full((3,), 2.0, requires_grad=True)

    class Slotted:
        __slots__ = ("weight",)
        shared = (weight,)

        @property
        def double(self):
            return self.weight * 2

    def imports(x):
        from torch import neg

        return neg(x) * 1

    slotted, nested = Slotted(), SimpleNamespace(layers=[{"weight": weight}])
    slotted.weight = weight
    functions = [lambda x: x * nested.layers[0]["weight"], lambda x: x * slotted.double, lambda x, w=weight: x * w]
    inner = lw.jit(lambda x: x * weight)
    functions += [lambda x: x * Slotted.shared[0], lambda x: inner(x) + 1]
    assert all(lw.jit(function)(torch.ones(3)).grad_fn is not None for function in functions)
    assert lw.jit(imports)(torch.ones(3)).tolist() == [-1] * 3


def test_a_global_that_becomes_a_tensor_is_noticed(torch):
    function, weight = lw.jit(lambda x: x * weight), 2.0
    assert function(torch.ones(3)).grad_fn is None
    weight = torch.ones(3, requires_grad=True)
    assert function(torch.ones(3)).grad_fn is not None


def test_a_modules_method_is_given_tensors(torch):
    class Scale(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(3))

        @lw.jit
        def forward(self, x):
            return x * self.weight

    assert Scale()(torch.ones(3)).grad_fn is not None


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_tangent_is_never_cut(torch):
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(TypeError, match="tangent"):
        lw.exp(forward.make_dual(torch.ones(3), torch.ones(3)))


class Foreign:
    """An array that has nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Standard(Foreign):
    def __array_namespace__(self):
        return SimpleNamespace(from_dlpack=lambda array: Standard(np.from_dlpack(array)))


def test_other_dlpack_arrays_come_back_as_their_own_kind():
    x = np.arange(4.0)
    result = affine(Standard(x), 2.0)
    assert type(result) is Standard
    np.testing.assert_array_equal(result.array, x * 2 + 1)
    lw.negative(Foreign(x), out=Foreign(x))
    np.testing.assert_array_equal(lw.abs(Foreign(x)), -x, strict=True)


def test_jax_does_not_truncate_a_result():
    jax = pytest.importorskip("jax")
    large = jax.numpy.full(4, 2**30, np.int32)
    for function in (lw.sum, lw.jit(lambda x: x / 3), lw.jit(lambda x: [x.astype(np.uint64) * 8])):
        with pytest.raises(TypeError, match=r"64 into \w+32, which changes its values.*jax_enable_x64"):
            function(large)
    position = lw.argmax(large)
    assert (isinstance(position, jax.Array), position.dtype, int(position)) == (True, np.int32, 0)
    with jax.enable_x64():
        assert int(lw.sum(large)) == 2**32


def test_bfloat16_is_read_from_a_capsule(torch):
    x = Foreign(torch.arange(6, dtype=torch.bfloat16).reshape(2, 3).T)
    x.dtype = "bfloat16"
    np.testing.assert_array_equal(
        lw.add(x, x), (2 * np.arange(6).reshape(2, 3).T).astype(ml_dtypes.bfloat16), strict=True
    )


def test_no_other_library_is_imported(tmp_path):
    script = """
        lw.jit(lambda x: x + 1)(np.ma.ones(3)), lw.exp(np.ones(3))
        assert not sys.modules.keys() & {"torch", "dask", "pandas", "xarray", "joblib"}
    """
    run_script(tmp_path, script)
