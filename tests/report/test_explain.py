from xml.etree import ElementTree

import numpy as np
import pytest

import lanewise as lw
from lanewise.report.report import Times
from tests.calls import X


def test_reports_kernels():
    report = lw.jit(lambda a, b: a * b + 1).explain(X, b=2.0)
    (kernel,) = report.kernels
    assert "fmul" in kernel.llvm
    assert "mul" in kernel.asm
    assert (report.fallbacks, report.replayed) == ([], True)
    assert str(report).splitlines()[:2] == [report.note, "<lambda>(float64[6], b=2.0): 1 kernel, no fallbacks"]
    assert report.note.startswith("Replayed")


def test_a_captured_array_does_not_stop_the_replay():
    table = np.ones(6)
    assert lw.jit(lambda x: x + table).explain(X).replayed


def test_lists_every_fallback_even_of_a_strict_function():
    def spectrum(x):
        ordered = np.sort(x * 2)
        return np.argsort(ordered + 1)

    report = lw.jit(spectrum, strict=True).explain(X)
    line = spectrum.__code__.co_firstlineno
    assert [text.split(": ")[:2] for text in report.fallbacks] == [
        [f"{__file__}:{line + 1}", "sort"],
        [f"{__file__}:{line + 2}", "argsort"],
    ]
    assert "Left to NumPy" in str(report)


@pytest.mark.parametrize("dtype", ["datetime64[D]", "<U1", "object"])
def test_names_a_dtype_that_has_no_kernels(dtype):
    def count_changes(labels):
        count = 0
        for i in range(1, len(labels)):
            count += labels[i] != labels[i - 1]
        return count

    labels = (np.arange(100) % 3).astype(dtype)
    for function in (lambda labels: labels[::-1], count_changes):
        assert f"no kernels for {dtype}" in lw.jit(function).explain(labels).fallbacks[0]


def test_says_when_a_length_depends_on_data():
    assert "depends on data" in lw.jit(lambda x: np.unique(x // 2) * 2).explain(X).fallbacks[-1]


def test_draws_itself_with_the_users_text_escaped():
    def scale(x, label):
        return x / x.max(), x.T + x.sum(0)[:, None]

    report = lw.jit(scale).explain(np.ones((700, 900)), "<script>&")
    page = ElementTree.fromstring(report._repr_html_())
    texts = [element.text for element in page.findall(".//{*}text")]
    assert "<script>&" in page.find("pre").text
    assert sum(text.startswith("kernel") for text in texts) == len(report.kernels)
    assert {"input 0", "output 0", "output 1", "float64[700, 900]"} <= set(texts)
    assert len(page.findall(".//{*}path")) >= len(report.kernels) + 2


def test_repeated_kernels_and_fallbacks_are_folded():
    def rounds(x):
        for _ in range(30):
            x = np.sort(x * 2 + 1)
        return x

    report = lw.jit(rounds).explain(X)
    assert (len(report.kernels), len(report.fallbacks)) == (30, 30)
    assert str(report).count("(30 times)") == 2
    assert len(str(report).splitlines()) == 6


def test_times_the_function_beside_numpy_on_copies():
    def bump(x):
        x += 1

    times = lw.jit(bump).explain(x := X.copy()).time()
    assert min(times) > 0
    assert "with jit and" in repr(times)
    assert x.tolist() == X.tolist()


def test_times_can_be_printed_in_any_code_page():
    assert repr(Times(plain=2e-3, jitted=5e-6)).encode("cp932") == b"5 us with jit and 2 ms without: 400x"


def test_says_that_floating_point_errors_leave_the_call_to_numpy():
    with np.errstate(divide="raise"):
        report = lw.jit(lambda x: 1 / x).explain(X + 1)
    assert (report.replayed, report.kernels) == (False, [])
    assert "np.errstate" in report.fallbacks[0]


def test_raises_what_the_function_raises():
    with pytest.raises(IndexError):
        lw.jit(lambda x: x[9]).explain(X)


def test_takes_a_wrapper_that_passes_attributes_on():
    class Wrapper:
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

    wrapper = Wrapper([])
    lw.jit(lambda x, log: log.append(x.sum())).explain(X, wrapper)
    assert wrapper.inner == []


def test_gives_the_bytes_of_a_kernel_but_none_for_a_loop():
    def total(x):
        result = 0.0
        for each in x:
            result = result * 0.5 + each
        return result

    assert "  kernel 1: loop, " in str(lw.jit(total).explain(np.ones(100)))
    assert "  kernel 1 (1 MB): " in str(lw.jit(lambda x: -x).explain(np.ones(62_490)))
