"""NumPy's functions on complex arrays under `jit`, in graphs, and in compiled loops."""

import cmath

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same, assert_same_outcome, outcome
from tests.calls import define, traces
from tests.fuzz.source import quietly
from tests.graph.exported import OK, Exported
from tests.lowerings.expressions import EXACT, ON_FLOATS, ROUNDED, check

FUSED = """
    x * y + 2j, x / (v + 0.5), -x, x.conj(), np.conj(x[0, 0, 0]), x**2, x**-1, x**3, m * 1j, i + x, x == y, x < y
    x.real, x.imag, (x * y).real + 1, x[::-1, 1].imag * 2, x[0, 0, 0].imag, np.isnan(x), np.isfinite(x), np.isreal(x)
    np.asarray(v[1]).imag + 0, np.angle(v[2] * 2), np.real(v[0]), v[:1].imag.sum(), x[:0].imag + 1, x.T.imag.T * y.real
    setattr(x, "real", y.imag), setattr(y, "imag", 2), x.imag.__imul__(2), x.real.__setitem__(m, 0)
    (z := x + 1), setattr(z, "imag", x.real), z * 2, (e := np.empty((2000, 3), x.dtype)).real.fill(1), e.imag.fill(2), e
    (x + 1).ravel().view(x.real.dtype), (x.real.ravel() * 2).view((x + 1).dtype) * 1j
    x.__imul__(y), y.__itruediv__(v + 9), x.__setitem__(slice(1, None), x[:-1]), v.__setitem__(0, 1 - 2j)
    x.__setitem__(m, x[m] ** 2 + y[m]), y.__setitem__(~m, 1j), v[i], w.__setitem__((i[0], 0), v), x[m].sum()
    x[m], (x * y)[~m] + 1, x[m[..., 0]], np.add.at(v, i, x[0]), np.subtract.at(w, (i[0], 1), y[0, 0]), x.T[m.T]
    np.convolve(x.ravel(), v), np.correlate(x.ravel(), v, "same"), np.correlate(v, x.real.ravel(), "full")
    x.astype(np.complex64), x.astype(">c16"), x.astype(bool), x.real.astype(complex), np.array([v[0], 1j, 2])
    np.concatenate([x, y.real]), np.roll(x, 1, 1), np.pad(w, 1, constant_values=1j), np.where(m, x, 1j), np.tril(w)
    x.sum(), x.sum(0), x.mean(-1), x.var(1), x.std(), np.nanmean(np.where(m, x, np.nan), 0), x.var(where=m), x.cumsum(1)
    x @ w, np.vdot(x, y), np.vecdot(x, y), np.vecmat(v, w), np.dot(x, 2j), np.einsum("ijk,ijk->j", x, y.conj())
    np.linalg.norm(x), np.linalg.norm(x, axis=0), np.angle(x), abs(x), np.sign(x), np.isclose(x, y), np.polyval(v, x)
    np.exp(1j * x.real), np.sqrt(x), np.log(x + 9), np.tanh(x / 7), 1j**i, (x + 9) ** 0.3, np.round(x / 3, 1)
    np.nan_to_num(np.where(m, x, complex(np.nan, np.inf))), np.full_like(x, 1j), x.argmax(0), np.count_nonzero(x)
"""


def arguments(dtype, arrange=np.asarray):
    """Whole numbers, whose sums are exact in any order."""
    rng, shapes = np.random.default_rng(0), [(4, 5, 3), (4, 5, 3), (3,), (3, 3)]
    x, y, v, w = (arrange((rng.integers(-4, 5, (*shape, 2)) @ [1, 1j]).astype(dtype)) for shape in shapes)
    return x, y, arrange(rng.random(x.shape) < 0.6), v, w, rng.integers(-3, 3, (5, 3))


@pytest.mark.parametrize("expression", FUSED.strip().splitlines())
@pytest.mark.parametrize(
    "inputs",
    [lambda: arguments(complex), lambda: arguments(">c8", lambda x: np.asfortranarray(x)[::-1])],
    ids=["plain", "swapped and strided"],
)
def test_it_fuses(expression, inputs):
    assert check(expression.strip(), inputs, tolerance=8) is None


@pytest.mark.slow
@pytest.mark.parametrize("expression", EXACT + ROUNDED + ON_FLOATS)
def test_any_function_gives_numpys_result_or_error(expression):
    check(expression, lambda: arguments(complex), tolerance=64, strict=False)


@pytest.mark.parametrize("expression", ["z.astype(float)", "np.zeros(5000).__setitem__(..., z)", "z.sum(dtype=float)"])
def test_dropping_imaginary_parts_warns_in_every_call(expression):
    function = lw.jit(define(f"def f(z): return {expression}"))
    for _ in range(2):
        with pytest.warns(np.exceptions.ComplexWarning):
            function(np.full(5000, 1j))


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_threads_share_a_long_selection_and_a_long_scatter(dtype):
    def gridded(z, cell, grid):
        np.add.at(grid, cell, z * 2j)
        return (z * z)[cell > 9], grid

    rng = np.random.default_rng(0)
    z, cell = (rng.integers(-4, 5, (300_000, 2)) @ [1, 1j]).astype(dtype), rng.integers(0, 30, 300_000)
    assert_same(lw.jit(gridded, strict=True)(z, cell, z[:33].copy()), gridded(z, cell, z[:33].copy()))


def test_a_long_product_is_left_to_blas_unless_work_feeds_it():
    matrix, vector = np.full((80, 80), 1 + 2j), np.full(80, 1j)
    for product, is_left in [(lambda m, v: v @ m + 1, True), (lambda m, v: v @ m.conj() + 1, False)]:
        assert bool(lw.jit(product).explain(matrix, vector).fallbacks) == is_left
        assert_same(lw.jit(product)(matrix, vector), product(matrix, vector))
        assert_same(lw.jit(product, strict=True)(matrix, vector), product(matrix, vector))


def test_a_number_that_changes_is_a_parameter():
    def mix(z, gain):
        z[0] = gain
        return z * gain + np.where(z.real > 0, gain, z / (2 * gain))

    compiled, z = lw.jit(mix, strict=True), np.linspace(-1, 1 + 2j, 50, dtype=np.complex64)
    gains = [1 + 2j, 2 - 1j, 0.5j, 3 + 0j, -1j]
    assert [traces(compiled, z.copy(), gain) for gain in gains] == [1, 1, 0, 0, 0]
    with quietly():
        for gain in (*gains, complex(np.nan, 1), complex(1, np.inf)):
            assert_same(compiled(z.copy(), gain), mix(z.copy(), gain), 1)


def test_pythons_complex_times_a_float64_is_pythons():
    def rotated(x):
        return 1j * x.sum(), x.sum() * 1j, x.astype(np.complex64) * (1j * x[1])

    assert_same(lw.jit(rotated)(np.arange(4.0)), rotated(np.arange(4.0)))


LOOPS = [
    "z = z * z / 8 + c", "z = z**2 / 9 - 1j / (k + 1)", "z = complex(z.imag, k) - z.conjugate() * x[k]",
    "z = cmath.exp(1j * x[k]) * z + cmath.phase(z)", "z += abs(c * k) + cmath.sqrt(k - 5)", "z = 1 / (k - 7 + 0j)",
    "z = z * c + y[k]", "z = y[k] ** 2 / c if z.real > 0 else z + y[k].conj()", "z = complex(y[k]) + y[k].item()",
    "y[k] = y[k - 1] * c + np.exp(1j * k)", "y.imag[k] += y.real[k - 1]", "y[k:] *= y[k].real / 9 + 1j",
    "z = z + np.vdot(y[:k], y[:k])", "y[abs(y) < k] += c", "w[k] += w[k - 1] @ w[k - 2] / 9", "z = np.complex64(z) * c",
    "z = z + np.angle(y[k]) + np.asarray(y[k]).imag",
    "u = w[k] * c; u.imag = u.real.T; y[k] = u[k % 3, 1] + u.imag[0, 1]",
    "u = np.array(y[k]); u.imag += 1; z = z + u", "u = y[:k] * 2; z = z + u.imag.sum() - u.real[::-1][:1].sum()",
    "y.view(float)[k + 1] += y[k].real", "u = w[k].imag; u *= 2; y[k] = u[0, 0]",
]  # fmt: skip


@pytest.mark.parametrize("statement", LOOPS)
def test_a_loop_is_compiled(statement):
    function = define(
        f"def f(x, y, w, c):\n z = 0\n for k in range(len(x)):\n  {statement}\n return z, y, w", cmath=cmath
    )
    compiled, x = lw.jit(function), np.linspace(0, 2, 20)
    is_exact = not any(name in statement for name in ("cmath", "exp", "vdot", "@", "abs", "*=", "angle", "sum"))
    for c in (0.25 + 0.5j, 0.5 - 0.25j, 0.75j):
        ours, theirs = ((x, x * (1 - 3j), np.full((20, 3, 3), 0.1 + 0.2j), c) for _ in range(2))
        loops = lw.stats().loops
        assert_same_outcome(outcome(compiled, *ours), outcome(function, *theirs), 0 if is_exact else 64)
        assert lw.stats().loops > loops or c != 0.25 + 0.5j, compiled.explain(*ours)


def test_a_graph_takes_and_gives_them(tmp_path):
    @lw.jit
    def shifted(z):
        total = 0j
        for k in range(len(z)):
            total = total * 0.5j + z[k]
        return z * np.exp(-2j * np.pi / len(z) * np.arange(len(z))) + total

    graph = lw.Graph()
    z = graph.input("z", ("n",), np.complex128)
    graph.output("shifted", shifted(z))
    graph.output("matched", np.correlate(z, [1j, 2], "same"))
    graph.output("parts", lw.exp(z * 1j).imag + (z.conj() ** 2).real)
    runtime = graph.compile()
    exported = Exported(runtime, tmp_path)
    for length in (30, 50):
        z = np.linspace(-1, 2j, length)
        wanted = {"shifted": shifted.__wrapped__(z), "parts": np.exp(z * 1j).imag + (z.conj() ** 2).real}
        wanted["matched"] = np.correlate(z, [1j, 2], "same")
        assert_same(dict(sorted(runtime.run({"z": z}).items())), dict(sorted(wanted.items())), 16)
        assert_same(exported.run({"z": z}), (OK, [*runtime.run({"z": z}).values()]))


@pytest.mark.parametrize("initial", [complex(-0.0, -0.0), complex(0.0, -0.0), np.complex64(complex(-0.0, 1.0))])
def test_a_sum_keeps_the_negative_zeros_of_its_initial_value(initial):
    def total(z):
        return np.add.reduce(z, initial=initial)

    z = np.full(5, complex(-0.0, -0.0))
    assert lw.jit(total)(z).tobytes() == total(z).tobytes()
