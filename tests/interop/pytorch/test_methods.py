"""A method that tensors and ndarrays share has PyTorch's result, or is refused, or is one that PyTorch refuses."""

import contextlib
import itertools

import numpy as np
import pytest

import lanewise as lw
from lanewise.interop.pytorch.methods import DISPUTES
from tests.agreement import leaves
from tests.interop.pytorch.paths import PATHS, compiled, ordinary

torch = pytest.importorskip("torch")

X = np.array([[1.0, -2, 4], [3, 0, 9]])
SHARED = [name for name in dir(np.ndarray) if name[0] != "_" and hasattr(torch.Tensor, name)]
POSITIONAL = [(), (0,), (1,), (-1,), (2,), ((),), ((1, 0),), ((3, 2),), (0, 1), (1, 0), (2, 1), (1, True), (0, 1, 0)]
POSITIONAL += [(np.array([0, 2]),), (X[1],), (np.array([0, 2]), np.array([7.0, 8.0]))]
CALLS = [(args, {}) for args in POSITIONAL]
CALLS += [((), named) for named in ({"axis": 0}, {"axis": -1, "keepdims": True}, {"decimals": 1}, {"min": 0.5})]


def values_of(function, *args):
    """None if the call is refused."""
    with contextlib.suppress(TypeError, ValueError, IndexError, RuntimeError, AttributeError):
        return [np.asarray(each).copy() for each in leaves([function(*args), args[0]])]
    return None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in SHARED if name not in ("device", "dtype", "imag")])
def test_every_shared_name(name):
    def use(x, args, kwargs):
        found = getattr(x, name)
        return found(*args, **kwargs) if callable(getattr(np.ndarray, name)) else found

    if name in DISPUTES and DISPUTES[name].applies is None:
        use = eval(f"lambda x, args, kwargs: x.{name}", {"__name__": __name__})
    accepted = 0
    for x, (args, kwargs) in itertools.product((X, X[0], X[None], X[0, :1]), CALLS):
        args = tuple(torch.tensor(each) if isinstance(each, np.ndarray) else each for each in args)
        theirs = values_of(use, torch.tensor(x), args, kwargs)
        ours = values_of(ordinary(use), torch.tensor(x), args, kwargs)
        accepted += theirs is not None
        if theirs is not None and ours is not None:
            assert [a.shape for a in ours] == [a.shape for a in theirs], (x.shape, args, kwargs)
            for got, wanted in zip(ours, theirs, strict=True):
                np.testing.assert_allclose(got, wanted, err_msg=str((x.shape, args, kwargs)))
    assert accepted


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    ("function", "spelling"),
    [
        (lambda x: x.std(-1), "np.std(x, axis, ddof=1)"),
        (lambda x: np.exp(x[0]).var(), "np.var(x, axis)"),
        (lambda x: (x + 1).transpose(0, 1), "np.swapaxes"),
        (lambda x: np.where(x > 0, x, 0).max(1), "np.max(x, axis)"),
        (lambda x: lw.relu(x).T.min(axis=1, keepdims=True), "np.argmin"),
        (lambda x: x.size, "np.size(x)"),
        (lambda x: x[x > 0].size, "np.shape(x)"),
        (lambda x: [row.std() for row in x], "np.std"),
        (lambda x: x.repeat(2, 1), "np.tile"),
        (lambda x: np.sort(x).nonzero(), "np.argwhere"),
        (lambda x: x.sort(), "np.sort"),
        (lambda x: x.view(3, 2), "np.reshape"),
    ],
)
def test_a_disputed_method_is_refused(function, spelling, path):
    with pytest.raises(TypeError, match="PyTorch and NumPy read") as refusal:
        path(function)(torch.tensor(X))
    assert spelling in str(refusal.value)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.max(), x.sum(1), x.mean(axis=0, keepdims=True), x.transpose(1, 0), x.T, x.flatten()),
        lambda x: (x.std(ddof=1), x.max((0, 1)), x.repeat(2, axis=0), x.repeat(2), x.view(np.int64), x.transpose()),
        lambda x: (np.std(x, -1), np.max(x, 1), np.size(x), np.transpose(x, (0, 1)), np.repeat(x, 2, 1)),
        lambda x: (np.nonzero(x), np.sort(x), np.median(x), np.nanstd(x), np.unique(x), np.tile(x, (2, 1))),
        lambda x: np.random.default_rng(0).permutation(x),
    ],
)
def test_calls_with_one_meaning_work(function, path):
    for got, wanted in zip(leaves(path(function)(torch.tensor(X))), leaves(function(X)), strict=True):
        assert type(got) in (torch.Tensor, int)
        np.testing.assert_allclose(got, wanted)


@pytest.mark.parametrize("path", [compiled, ordinary])
def test_numpys_arrays_in_the_same_call_keep_their_methods(path):
    result = path(lambda x, w: x * (w + 1).std() + X.size + w.max(1)[0])(torch.tensor(X), X)
    np.testing.assert_allclose(result, X * X.std() + 6 + 4)


def spread_of_rows(x):
    return sum(row.std() for row in x * 2)


def spread_in_the_last_round(x):
    y = x * 2
    for k in range(30_000):
        total = y.std() if k == 29_999 else y[0, 0] + 1
    return total


@pytest.mark.parametrize("function", [spread_of_rows, spread_in_the_last_round])
def test_python_refuses_it_on_an_array_that_a_kernel_has_computed(function):
    with pytest.raises(TypeError, match="PyTorch and NumPy read"):
        lw.jit(function)(torch.ones(100, 3))


def test_a_function_without_source_tells_tensors_from_arrays():
    spread = lw.jit(eval("lambda x: x.std()", {"__name__": __name__}))
    assert spread(X) == X.std()
    with pytest.raises(TypeError, match="PyTorch and NumPy read"):
        spread(torch.tensor(X))


@pytest.mark.parametrize("path", PATHS)
def test_a_jitted_helper_refuses_it_too(path):
    with pytest.raises(TypeError, match="PyTorch and NumPy read"):
        path(lw.jit(lambda x: (x + 1).std()))(torch.tensor(X))


def test_a_replay_for_numpys_arrays_does_not_serve_tensors():
    spread = lw.jit(lambda x: x.std(-1))
    for _ in range(2):
        np.testing.assert_allclose(spread(X), X.std(-1))
        with pytest.raises(TypeError, match="PyTorch and NumPy read"):
            spread(torch.tensor(X))


def test_every_index_has_pytorchs_result_or_is_refused():
    x = np.arange(16.0).reshape(2, 2, 2, 2)
    entries = [0, slice(None), None, ..., [1, 0], np.array([True, False])]
    pick, refused = ordinary(lambda x, index: x[index]), 0
    for index in itertools.chain(*(itertools.product(entries, repeat=count) for count in (3, 4))):
        if (numpys := values_of(lambda x, index: x[index], x, index)) is not None:
            theirs = torch.tensor(x)[tuple(torch.tensor(e) if isinstance(e, np.ndarray) else e for e in index)]
            if (ours := values_of(pick, torch.tensor(x), index)) is not None:
                np.testing.assert_array_equal(ours[0], theirs, str(index), strict=True)
            else:  # unless the axis that moves has length 1, or changes places with such axes alone
                assert not np.array_equal(numpys[0], theirs) or 1 in theirs.shape, index
                refused += 1
    assert refused


@pytest.mark.parametrize("path", PATHS)
def test_an_index_with_two_meanings_is_refused(path):
    def assign(x, value):
        x[0, :, [1, 0]] = value

    x = torch.zeros(2, 2, 2)
    for function in (lambda x: (x + 1)[0, :, [1, 0]], lambda x: assign(x, np.eye(2))):
        with pytest.raises(TypeError, match=r"x\[0\]\[:, indices\]"):
            path(function)(x)
    path(lambda x: assign(x, 1))(x)
    assert x.sum() == 4
