import functools
import gc
import inspect
import weakref
from typing import NamedTuple

import numpy as np
import pytest
import scipy.special

import lanewise as lw
from tests.agreement import assert_same
from tests.calls import X, replaying, traces


@lw.jit
def affine(x, scale=2.0, *, shift=1.0):
    """Scales and shifts."""
    return x * scale + shift


class Layer:
    def __init__(self, scale):
        self.scale = scale

    @lw.jit(strict=True)
    def forward(self, x):
        return np.maximum(x * self.scale + 1, 3)

    @lw.jit
    @classmethod
    def named(cls, x):
        return cls.__name__, x + 1

    @staticmethod
    @lw.jit
    def free(x):
        return x + 2


class Pair(NamedTuple):
    low: np.ndarray
    high: np.ndarray


def test_looks_like_the_function():
    assert (affine.__name__, affine.__doc__) == ("affine", "Scales and shifts.")
    assert list(inspect.signature(affine).parameters) == ["x", "scale", "shift"]


def test_takes_keywords_and_defaults():
    for _ in range(2):
        assert_same(affine(X), X * 2 + 1)
        assert_same(affine(X, 3.0), X * 3 + 1)
        assert_same(affine(X, shift=3.0), X * 2 + 3)
        assert_same(affine(X, scale=3.0), X * 3 + 1)
        assert_same(affine(shift=X, x=1.0), 2 + X)
    with pytest.raises(TypeError, match=r"affine.*'x'"):
        affine()


def test_refuses_bad_options():
    with pytest.raises(ValueError, match=r"precision.*'quick'"):
        lw.jit(precision="quick")
    with pytest.raises(TypeError, match="function, not str"):
        lw.jit("fast")


def test_precision_reaches_the_kernel():
    x = np.full(8, 4097, np.float32)
    square_less = lambda a, b: a * a - b  # noqa: E731
    assert lw.jit(square_less)(x, x * x)[0] == 0
    assert lw.jit(square_less, precision="fast").explain(x, x).kernels[0].launch.kernel.precision == "fast"


def test_methods():
    layer = Layer(2.0)
    for layer.scale in (2.0, 5.0, X + 1):
        assert_same(layer.forward(X), np.maximum(X * layer.scale + 1, 3))
    report = layer.forward.explain(X)
    assert (len(report.kernels), report.replayed) == (1, True)
    assert_same(Layer.forward(layer, X), layer.forward(X))
    assert_same((layer.named(X), layer.free(X)), (("Layer", X + 1), X + 2))


@pytest.mark.parametrize(
    "function",
    [np.sqrt, np.cumsum, lw.relu, scipy.special.softmax, functools.partial(np.clip, a_min=1, a_max=3), affine],
    ids=["ufunc", "numpy", "operator", "scipy", "partial", "jitted"],
)
def test_takes_any_callable(function):
    assert_same(replaying(function, X)(X), function(X), tolerance=4)


def test_takes_bound_methods_and_callable_objects():
    class Scale:
        by = 2

        def __call__(self, x):
            return x * self.by

    scale = Scale()
    for compiled in (lw.jit(scale, strict=True), lw.jit(scale.__call__, strict=True)):
        for scale.by in (2, 3):
            assert_same(compiled(X), X * scale.by)


def test_a_jitted_helper_fuses_into_its_caller():
    outer = replaying(lambda x: affine(x) - affine(x, 3.0, out=np.empty(6)), X)
    assert_same(outer(X), -X + 0.0)
    assert len(outer.explain(X).kernels) == 1


def test_nested_arguments_and_results():
    def step(state, pairs):
        return {"sum": state["w"][0] + pairs[0].low, "rest": [Pair(pairs[0].high, -state["w"][0]), None, "text", 3]}

    arguments = {"w": [X + 1]}, (Pair(X * 2, X * 3),)
    compiled = replaying(step, *arguments)
    assert_same(compiled(*arguments), step(*arguments))
    assert compiled(*arguments)["rest"][0].low is arguments[1][0].high
    assert compiled(*arguments)["rest"] is not compiled(*arguments)["rest"]


def test_containers_keep_their_identity():
    def update(state):
        state["w"] *= 2
        return state

    state = {"w": (w := X.copy())}
    assert replaying(update, state)(state) is state
    assert state["w"] is w
    assert_same(w, X * 8)


def test_changes_to_containers_are_kept_even_when_the_function_raises():
    def change(state, history):
        state["w"] = state.pop("v") + 1
        history.append((state["w"].sum(), history))
        raise KeyError("late")

    compiled = lw.jit(change, strict=True)
    for _ in range(2):
        state, history = {"v": X, "u": 1}, [X]
        with pytest.raises(KeyError, match="late"):
            compiled(state, history)
        assert_same(state, {"u": 1, "w": X + 1})
        assert_same(history[1][0], np.float64(21))
        assert history[0] is X
        assert history[1][1] is history


def test_what_is_left_in_objects_is_real():
    class Record:
        def __init__(self, value):
            self.value = value

    def remember(record, x):
        record.value = [x + 1]
        return Record(x.sum())

    record = Record(None)
    assert_same([lw.jit(remember, strict=True)(record, X).value, record.value], [np.float64(15), [X + 1]])


def test_replays_give_views_scalars_and_memory_order():
    def parts(x):
        doubled = x.T * 2
        return x, x[1:, ::-1], doubled, doubled[0], x.sum(), x.max(keepdims=True).reshape(())

    x = np.arange(12.0).reshape(3, 4)
    compiled = replaying(parts, x.copy())
    got = compiled(x)
    assert_same(got, parts(x))
    assert got[0] is x
    assert np.shares_memory(got[1], x)
    assert np.shares_memory(got[2], got[3])


@pytest.mark.parametrize("strict", [True, False])
def test_out(strict):
    calls = []
    compiled = lw.jit(lambda a, b: (calls.append(1), (a + b, a - b))[1], strict=strict)
    for _ in range(4):
        a, b = X + 1, X * 3
        got = compiled(a, b, out=(b, a))
        assert (got[0] is b, got[1] is a) == (True, True)
        assert_same([b, a], [X * 4 + 1, 1 - X * 2])
    assert (len(calls), traces(compiled, a, b, out=(b, a))) == (4, 0)


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize(
    ("out", "error"),
    [(np.zeros(5), ValueError), (X, ValueError), (np.zeros(6, int), TypeError), ([0] * 6, TypeError), ((), ValueError)],
)
def test_a_bad_out_is_refused_before_anything_is_written(strict, out, error):
    calls = []

    @lw.jit(strict=strict)
    def bump(x):
        calls.append(1)
        x += 1
        return x * 0.5

    for _ in range(3):
        bump(X.copy())
    x = X.copy()
    with pytest.raises(error, match="bump"):
        bump(x, out=out)
    assert_same(x, X.copy())


def test_out_is_replayed_and_may_be_the_functions_own():
    out = np.zeros(6, np.float32)
    assert replaying(lambda x: x + 1, X, out=out)(X + 1, out=out) is out
    assert_same(out, (X + 2).astype(np.float32))
    assert_same(lw.jit(lambda x, out: x + out)(X, out=X), X * 2)


def test_strict_names_the_fallback():
    with pytest.raises(lw.FallbackError, match=r"test_jit.py:\d+: sort"):
        lw.jit(lambda x: np.sort(x) + 1, strict=True)(X)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("make", [lambda: np.ma.masked_greater(X, 3), lambda: np.matrix([[1, 2], [3, 4]])])
def test_arrays_with_a_meaning_of_their_own_take_the_ordinary_path(make):
    x = make()
    for function, argument in [(lambda y: (y[0] * y[0]).sum(0), [x]), (lambda y: (x * x + y).sum(0), X[1:2])]:
        assert repr(lw.jit(function)(argument)) == repr(function(argument))
        assert type(x).__name__ in lw.jit(function).explain(argument).fallbacks[0]
        with pytest.raises(lw.FallbackError, match=type(x).__name__):
            lw.jit(function, strict=True)(argument)


def test_memmaps(tmp_path):
    x, out = (np.memmap(tmp_path / name, np.float64, "w+", shape=6) for name in "ab")
    x[:] = X
    replaying(lambda x: x * 2, x, out=out)(x, out=out)
    out.flush()
    assert_same(np.fromfile(tmp_path / "b"), X * 2)


def test_generators_take_the_ordinary_path():
    def doubles(x):
        yield x * 2

    assert_same(list(lw.jit(doubles)(X)), [X * 2])


def test_five_hundred_arguments():
    arrays = [X + k for k in range(500)]
    assert_same(replaying(lambda *xs: sum(xs), *arrays)(*arrays), sum(arrays))


def test_keeps_neither_arguments_nor_itself_alive():
    x = X.copy()
    compiled = replaying(lambda x: x + 1, x)
    argument, function = weakref.ref(x), weakref.ref(compiled)
    gc.disable()
    try:
        y = X + 1.0
        references = [weakref.ref(y), weakref.ref(compiled(y[1:]))]
        del y
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()
    del x, compiled
    gc.collect()
    assert (argument(), function()) == (None, None)


def test_out_and_where_pass_through_keywords():
    def negate(x, **options):
        return np.negative(x, **options)

    compiled = lw.jit(negate, strict=True)
    for _ in range(3):
        assert compiled(X, out=np.full(6, 7.0), where=X > 3).tolist() == [7, 7, 7, 7, -4, -5]
    assert traces(compiled, X, out=np.full(6, 7.0), where=X > 3) == 0


def test_a_bound_method_equals_itself_and_has_its_docstring():
    class Model:
        @lw.jit
        def step(self):
            """Advances."""

    model = Model()
    assert {model.step: 1}[model.step] == 1
    assert model.step != Model().step
    assert model.step.__doc__ == "Advances."
