import itertools

import numpy as np
import pytest
from scipy import special

import lanewise as lw
from lanewise.array.memory import Memory
from lanewise.lowerings import borrowed
from tests.agreement import outcome
from tests.array.tracing import Traced
from tests.fuzz.source import quietly
from tests.lowerings.expressions import EXACT, ON_FLOATS, ROUNDED, check, function_of


def arguments(dtype, arrange):
    rng = np.random.default_rng(0)
    x, y, v, w = (arrange(rng.normal(0, 3, shape).astype(dtype)) for shape in [(4, 5, 3), (4, 5, 3), 3, (3, 3)])
    return x, y, arrange(rng.random(x.shape) < 0.6), v, w, rng.integers(-3, 3, (5, 3))


def contiguous_floats():
    return arguments(np.float32, np.asarray)


def reversed_fortran_integers():
    return arguments(np.int16, lambda x: np.asfortranarray(x)[::-1])


def long_longs():
    return arguments(np.longlong, np.asarray)


SLOW_INPUTS = [pytest.param(inputs, marks=pytest.mark.slow) for inputs in (reversed_fortran_integers, long_longs)]
EACH_INPUT = pytest.mark.parametrize("inputs", [contiguous_floats, *SLOW_INPUTS])


@EACH_INPUT
@pytest.mark.parametrize("expression", EXACT)
def test_the_result_is_numpys_exactly(expression, inputs):
    assert check(expression, inputs) is None


@EACH_INPUT
@pytest.mark.parametrize("expression", ROUNDED)
def test_the_result_is_numpys_but_for_rounding(expression, inputs):
    assert check(expression, inputs, tolerance=64) is None


@pytest.mark.parametrize("expression", ON_FLOATS)
def test_scipys_normalisations_fuse(expression):
    assert check(expression, contiguous_floats, tolerance=8) is None


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("np.roll(x, i[:2, 0], (0, 1))", "needs the values"),
        ("np.repeat(v, abs(i[0]))", "size of the result depends on data"),
        ("x.reshape(6, 10) @ y.reshape(10, 6)", "matrix product"),
        ("np.einsum(x, [0, 1, 2], [0])", "subscripts are lists"),
        ("np.asarray(i, 'm8[s]')", "timedelta64"),
        ("np.digitize(x, [3, 2, 1])", "not increasing"),
        ("np.searchsorted(np.linspace(0, 1, 10**5), v)", "longer than the search"),
        ("np.interp(x, [0, 1], [1, 2], period=3)", "these arguments"),
        ("np.mean(x, dtype=int)", "not a float"),
        ("np.mean(x, 0, out=np.zeros((5, 3)))", "out= differs"),
        ("np.pad(v, 1, lambda *_: None)", "not a plain array"),
        ("np.putmask(x, m, v)", "repeated"),
        ("np.diff(x, append=np.ma.masked_array(np.ones((4, 5, 1)))).data", "MaskedArray"),
        ("special.logsumexp(x, b=-abs(y))", "negative"),
        ("x.flat.__setitem__(i, v), list(y.flat), y.flat == 0, np.asarray(y.flat)", "not a plain array"),
        ("np.put(x, i, v)", "repeated"),
        ("np.signbit(np.sum(-abs(x * 0), initial=-0.0))", "-0.0"),
        ("np.equal(i, 2**300, casting='equiv')", "int too"),
    ],
)
def test_what_is_not_handled_is_left_to_numpy_with_a_reason(expression, reason):
    assert check(expression, contiguous_floats, tolerance=8, strict=False) is None
    assert reason in lw.jit(function_of(expression)).explain(*contiguous_floats()).fallbacks[0]


@pytest.mark.parametrize(
    "expression",
    [
        "np.array([x, v])",
        "np.array([v, 1])",
        "np.array(x, float, copy=False)",
        "np.array(x.T, order='C', copy=0)",
        "np.array([v[0] * np.nan], int)",
        "np.asarray_chkfinite(x / 0)",
        "np.zeros((-1, 5000))",
        "np.arange(2**64)",
        "np.add.outer(*[v.reshape(3, *[1] * 32)] * 2)",
        "np.sqrt(x.astype('>f4'), casting='no')",
        "np.full((5000, 2), v)",
        "np.full_like(i, 2**70)",
        "np.full_like(x, 3, device='gpu')",
        "np.full_like(x, 3, colour='red')",
        "np.asarray(x, device='gpu')",
        "np.array(x, float, copy=np._CopyMode.NEVER)",
        "np.broadcast_to(x, (3,))",
        "np.moveaxis(x, 3, 0)",
        "np.split(x, 3)",
        "np.concatenate([x, v])",
        "np.concatenate([x, x[:, 1:]])",
        "np.concatenate([x, y], out=y)",
        "np.concatenate([x, y], dtype=int)",
        "np.stack([x, x[1:]])",
        "np.repeat(x, -1)",
        "np.repeat(x, [1, 2], axis=0)",
        "np.tile(x, -1)",
        "np.pad(x, -1, 'edge')",
        "np.pad(x, 1.5, 'edge')",
        "np.pad(x, 1, 'mirror')",
        "np.pad(x[:0], 1, 'wrap')",
        "np.where(m, x)",
        "np.where(m, x, i.T)",
        "np.clip(x, 0)",
        "np.clip(x, 0, 1, out=i)",
        "np.choose(i, [1, 2])",
        "np.copyto(i, x[0])",
        "np.copyto(v, x)",
        "np.copyto(np.broadcast_to(v, (2, 3)), 0)",
        "np.take(v, i * 2)",
        "np.take(v, x)",
        "np.put(v, [0, 3], 1)",
        "x.flat[i * 40]",
        "np.unravel_index(i, (2, 2))",
        "np.delete(v, 3)",
        "np.take_along_axis(x, i[None] + 3, -1)",
        "np.max(x[:0])",
        "np.nanmax(x[:0])",
        "np.argmax(x, (0, 1))",
        "np.nanargmax(x * np.nan)",
        "np.sum(x, 3)",
        "np.mean(x, (0, 0))",
        "np.mean(x, ddof=1)",
        "np.var(x, ddof=1, correction=1)",
        "np.cumsum(x, 3)",
        "np.average(x, weights=0 * y)",
        "np.gradient(x[:1])",
        "x @ y",
        "x @ v[:2]",
        "x @ 2",
        "np.einsum('ij,j', w, v[:2])",
        "special.softmax(x, axis=3)",
    ],
)
def test_a_bad_call_raises_what_numpy_raises(expression):
    assert check(expression, contiguous_floats) is not None


@pytest.mark.parametrize(
    ("expression", "name"), [("x.sum(3)", "sum"), ("np.cumsum(x, 3)", "cumsum"), ("np.mean(x, 0, out=v)", "mean")]
)
def test_an_error_names_the_call_and_the_shapes(expression, name):
    with pytest.raises(ValueError, match=rf"^{name} of shape \(4, 5, 3\)"):
        lw.jit(function_of(expression))(*contiguous_floats())


@pytest.mark.parametrize(
    "expression",
    [
        "np.linspace(1, x.max(), 5, endpoint=False) * 4",
        "np.cross([1, 2, 3], v), np.cross(np.arange(3.0), x)",
        "np.insert(np.arange(3.0), 1, v[0]), np.select([m], [1.5]), np.polyval(v, np.arange(3.0))",
        "np.vander(v), np.kron(np.eye(2), w), np.unwrap(x), np.diag(v), np.block([[v, 1]])",
    ],
)
def test_the_arrays_that_numpys_source_makes_do_not_end_a_replay(expression):
    assert check(expression, contiguous_floats, tolerance=8) is None
    assert lw.jit(function_of(expression)).explain(*contiguous_floats()).replayed


@pytest.mark.slow
@pytest.mark.parametrize("lazy", "xymvwi")
def test_no_lowering_writes_lazy_values_into_a_plain_array_of_its_own(lazy, monkeypatch):
    """One argument is lazy. The others are plain, so that NumPy's source has plain arrays to make more from."""
    plain, targets, write_plain = dict(zip("xymvwi", contiguous_floats(), strict=True)), [], Memory.write_plain

    def spy(memory, array, node):
        targets.append(array)
        write_plain(memory, array, node)

    def call(x):
        return eval(expression, {"np": borrowed._Module(np), **plain, lazy: x})

    monkeypatch.setattr(Memory, "write_plain", spy)
    for expression in EXACT + ROUNDED:
        if "z :=" not in expression and "out=np." not in expression:  # those make a plain target themselves
            with quietly():
                outcome(Traced(call, strict=False), plain[lazy].copy())
            assert all(any(np.shares_memory(x, given) for given in plain.values()) for x in targets), expression


def test_a_dtypes_metadata_stays_with_its_own_arrays():
    marked = np.dtype("f4", metadata={"unit": "m"})
    convert = lw.jit(lambda x: (x.astype(marked), np.asarray(x, marked), x.astype("f4")), strict=True)
    assert [y.dtype.metadata for y in convert(np.ones(3, "f4"))] == [marked.metadata, marked.metadata, None]


def test_long_long_and_int64_have_replays_of_their_own():
    double = lw.jit(lambda x: (x + x, x.sum(), x[1]), strict=True)
    for code in "lqlqQLilIL":  # on Windows the twins are `intc` and `int32`
        x = np.arange(9, dtype=code)
        assert [result.dtype.char for result in double(x)] == [code, x.sum().dtype.char, code]


@pytest.mark.parametrize("function", [lambda x: x.repeat(2), lambda x: x.T + 1, lambda x: x.astype(">f8").flatten()])
def test_a_new_array_can_be_resized(function):
    jitted, x = lw.jit(function, strict=True), np.arange(9000.0).reshape(3, -1)
    for _ in range(2):
        got, wanted = jitted(x), function(x)
        got.resize(40_000, refcheck=False)
        wanted.resize(40_000, refcheck=False)
        np.testing.assert_array_equal(got, wanted)


def test_a_view_keeps_a_new_array_of_another_order_alive():
    jitted, x = lw.jit(lambda x: ((y := x.T + 1)[1:], y), strict=True), np.arange(9000.0).reshape(3, -1)
    views = [jitted(x + k)[0] for k in range(3)]
    for k, view in enumerate(views):
        np.testing.assert_array_equal(view, x.T[1:] + k + 1)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_weighted_logsumexp_has_scipys_nans_and_infinities(dtype):
    scores = [-np.inf, 1, 88.5, 89, 709.5, 710, np.inf, np.nan]
    a, b = np.array([*itertools.product(itertools.product(scores, repeat=2), [(0, 0), (0, 2)])], dtype).swapaxes(0, 1)
    function = lw.jit(lambda a, b: special.logsumexp(a, 1, b), strict=True)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(function(a, b), special.logsumexp(a, 1, b), rtol=1e-6, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize(
    "view", [lambda a: a, lambda a: a[:, ::2], lambda a: a.swapaxes(0, 1), lambda a: a[:, :, None]]
)
def test_a_stack_times_one_matrix_is_numpys_product(dtype, view):
    a, b = view((np.arange(480) % 7).astype(dtype).reshape(5, 8, 12)), (np.arange(108) % 5).astype(dtype).reshape(12, 9)
    compiled, wanted = lw.jit(lambda a, b: a @ b), a @ b
    for got in (compiled(a, b), compiled(a, b)):
        assert np.array_equal(got, wanted) and (got.dtype, got.strides, got.base) == (dtype, wanted.strides, None)
    assert ": matmul: no side" in compiled.explain(a, b).fallbacks[0]
