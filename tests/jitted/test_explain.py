from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np

import lanewise as lw
from tests.agreement import assert_same
from tests.jitted.calls import X


def test_reports_kernels():
    report = lw.jit(lambda a, b: a * b + 1).explain(X, b=2.0)
    (kernel,) = report.kernels
    assert "fmul" in kernel.llvm
    assert "mul" in kernel.asm
    assert (report.fallbacks, report.replayed) == ([], True)
    assert str(report).splitlines()[0] == "<lambda>(float64[6], b=2.0): 1 kernel, no fallbacks"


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


def test_says_why_a_call_is_not_replayed():
    settings = SimpleNamespace(gain=2)
    for function, culprit in [(lambda x: x * settings.gain, "`settings`"), (lambda x: print(x + 1), "`print`")]:
        report = lw.jit(function).explain(X)
        assert not report.replayed
        assert culprit in report.note


def test_changes_nothing():
    total, history = np.zeros(6), [X]

    def step(state, items):
        state["x"] += 1
        total[:] += state["x"]
        items.append(1)
        history.append(total)

    state, items = {"x": X.copy()}, []
    lw.jit(step).explain(state, items)
    assert_same([state["x"], total, items, history], [X.copy(), np.zeros(6), [], [X]])


def test_leaves_objects_as_they_were():
    def step(state, rng):
        state.count += 1
        state.weights += rng.random(6)

    state, rng = SimpleNamespace(count=0, weights=np.zeros(6)), np.random.default_rng(0)
    lw.jit(step).explain(state, rng)
    assert (state.count, state.weights.any(), rng.random()) == (0, False, np.random.default_rng(0).random())


def test_the_copies_have_the_layout_and_the_overlap_of_the_arguments():
    seen = []
    x = np.ones((4, 6), np.float32)
    lw.jit(lambda a, b: seen.append((a.strides, b.strides, np.shares_memory(a, b)))).explain(x[::-1, ::2], x.T)
    assert seen == [((-24, 8), (4, 24), True)]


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
