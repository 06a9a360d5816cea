import argparse
import collections
import math
import re
import time

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from lanewise.graph import ExportError
from lanewise.graph.export import interface
from lanewise.graph.regions.description import Description
from tests.graph.compared import compared, compiled
from tests.graph.exported import BAD_DATA, BAD_SIZES, OK, Exported
from tests.graph.functions import AUDIO, FUNCTIONS, GREY, IMAGE

GAINS = {"5": 2.0, "1031": 3.0}
TOTAL, SEEN = np.zeros(3), []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_ordinary_function_agrees_with_numpy_in_a_run_and_in_c(name, tmp_path):
    compared(*FUNCTIONS[name], tmp_path)


def first_or_all(x):
    try:
        return x[10] * x
    except IndexError:
        return x


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + 1 if len(x) % 37 == 3 else x,
        lambda x: x * 2 if len(x) in (5, 7, 64) else x,
        lambda x: x * 2 if len(x) in {5, 7, 64} else x,
        lambda x: x[: sorted([len(x) // 2, 9])[0]],
        lambda x: x[: int(math.sqrt(len(x))) ** 2].reshape(int(math.sqrt(len(x))), -1),
        lambda x: np.concatenate([x, np.zeros(next(n for n in (70, 80, 90, 9999) if n >= len(x)) - len(x))]),
        lambda x: x * np.indices(x.shape)[0],
        first_or_all,
    ],
)
def test_a_question_about_a_size_is_answered_anew_at_each(function, tmp_path):
    compared(function, [AUDIO], [(1031,), *((n,) for n in range(1, 100))], tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_a_product_of_stacks_has_numpys_type_at_every_size(dtype):
    runtime = compiled(lambda x: x @ x.mT, ((2, 3, "n", 8), dtype))
    for x in (np.ones((2, 3, n, 8), dtype) for n in (1, 20)):
        np.testing.assert_array_equal(runtime.run({"x0": x})["y0"], x @ x.mT, strict=True)


def test_a_copy_at_some_sizes_is_a_view_at_others(tmp_path):
    def bump(x):
        y = x * 1
        z = y.T.reshape(-1)
        z += 1
        return y

    compared(bump, [GREY], [(3, 4), (1, 4), (4, 1), (1, 1), (0, 2)], tmp_path)


def test_text_that_shows_a_size_is_exact_where_it_decides(tmp_path):
    runtime = compiled(lambda x: x * GAINS.get(f"{len(x)}", 1.0), AUDIO)
    assert [runtime.run({"x0": np.ones(n, "f")})["y0"][0] for n in (1031, 5, 6)] == [3, 2, 1]
    with pytest.raises(ExportError, match=r"test_functions.py:\d+: .* needs the size n as a number"):
        runtime.export(tmp_path, "f")


def test_python_numbers_keep_their_meaning():
    runtime = compiled(lambda x: [round(float(x), digits) for digits in (0, 2, 3)], ((), "f8"))
    for x in (2.675, 0.125, -0.375, 1.005, 2.5, 0.0005, 1e300, 0.285, -1e-9):
        assert [*runtime.run({"x0": x}).values()] == [round(x, digits) for digits in (0, 2, 3)]
    runtime = compiled(lambda x: int(x) * int(x), ((), "i8"))
    assert runtime.run({"x0": 2**31})["y0"] == 2**62
    with pytest.raises(OverflowError, match="int64"):
        runtime.run({"x0": 2**32})


@pytest.mark.parametrize(
    ("function", "dtype", "good", "bad"),
    [
        (lambda x: float(x) ** 0.5, "f8", 4.0, -4.0),
        (lambda x: float(x) ** 2, "f8", 3.0, 1e200),
        (lambda x: math.sin(x), "f8", 0.0, math.inf),
        (lambda x: math.lgamma(x), "f8", 1.0, -2.0),
        (lambda x: 1 << int(x), "i8", 62, -1),
        (lambda x: 2**62 >> int(x), "i8", 70, -1),
        (lambda x: -int(x), "i8", 2**63 - 1, -(2**63)),
        (lambda x: int(x) + 1, "i8", 2**63 - 2, 2**63 - 1),
    ],
)
def test_a_run_raises_where_python_gives_no_such_number(function, dtype, good, bad):
    runtime = compiled(function, ((), dtype))
    assert runtime.run({"x0": good})["y0"] == function(good)
    with pytest.raises((ValueError, OverflowError)):
        runtime.run({"x0": bad})


def test_what_the_function_reads_is_taken_when_it_is_called():
    settings = {"short": np.float32([2]), "long": np.float32([3])}
    runtime = compiled(lambda x: x * settings["short" if len(x) < 4 else "long"], AUDIO)
    settings["short"][0] = settings["long"][0] = 0
    assert [runtime.run({"x0": np.ones(n, "f")})["y0"][0] for n in (2, 9)] == [2, 3]


def test_a_librarys_object_is_taken_when_the_function_is_called():
    pd = pytest.importorskip("pandas")
    model, counts, table = argparse.Namespace(gain=np.float32([2])), collections.Counter(a=3), pd.Series([5.0])

    def scaled(x):
        return x * model.gain * counts["a"] * table.to_numpy("f") * (1 if len(x) < 4 else 2)

    runtime = compiled(scaled, AUDIO)
    model.gain[0] = counts["a"] = table.iloc[0] = 0
    model.gain = np.float32([7])
    assert [runtime.run({"x0": np.ones(n, "f")})["y0"][0] for n in (2, 9)] == [30, 60]


@lw.jit
def bump(x):
    x += 1


def test_a_write_to_an_argument_changes_the_value_but_not_the_input():
    g = lw.Graph()
    x = g.input("x", *AUDIO)
    g.output("before", x * 1)
    bump(x)
    g.output("after", x)
    given = np.float32([1, 2])
    assert [y.tolist() for y in (*g.compile().run({"x": given}).values(), given)] == [[1, 2], [2, 3], [1, 2]]


@pytest.mark.parametrize("views", [lambda x: (x, x[1:]), lw.jit(lambda x: (y := x * 2, y[1:]))])
def test_a_write_through_another_view_is_never_lost(views):
    whole, part = views(lw.Graph().input("x", *AUDIO))
    bump(part)
    with pytest.raises(TypeError, match="wrote to another view"):
        whole + 1


def test_a_write_to_what_is_a_view_at_some_sizes_is_never_lost():
    g = lw.Graph()
    x = g.input("x", *AUDIO)
    bump(y := lw.jit(lambda x: x if len(x) == 5 else x * 2)(x))
    g.output("y", x + y)
    assert g.compile().run({"x": [1, 1]})["y"].tolist() == [4, 4]
    with pytest.raises(TypeError, match="a view only at some sizes"):
        g.compile().run({"x": np.ones(5, "f")})


def accumulates(x):
    TOTAL[:] += x[:3]


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: x[x > 0], "np.where"),
        (lambda x: np.sort(x), "no operator for sort.*outside"),
        (lambda x: x[: int(x[0])], "a fixed number of elements"),
        (lambda x: [1, 2][int(x[0])], "keep it an array"),
        (lambda x: x + np.random.rand(), "make its result an input"),
        (lambda x: x * time.time(), "make its result an input"),
        (lambda x: SEEN.append(x), "keeps no state"),
        (lambda x: x if x[0] > 0 else x[1:], "make them alike"),
        (lambda x: x * sum(k for k in range(len(x))), "whole arrays"),
        (accumulates, "keeps no state"),
    ],
)
def test_a_refusal_has_the_line_and_what_to_do(function, advice, tmp_path):
    with pytest.raises(ExportError, match=advice) as refusal:
        compiled(function, AUDIO).export(tmp_path, "f")
    line = int(re.search(r"test_functions.py:(\d+): ", str(refusal.value))[1])
    assert line - function.__code__.co_firstlineno in (0, 1)
    assert not (TOTAL.any() or SEEN or [*tmp_path.iterdir()])


def test_a_raise_on_data_is_a_check_in_each_run(tmp_path):
    runtime = compiled(FUNCTIONS["cleaned"][0], *FUNCTIONS["cleaned"][1])
    arrays = {"x0": np.full((2, 10), np.nan, "f")}
    with pytest.raises(ValueError, match=r"functions.py:\d+: a score is not finite"):
        runtime.run(arrays)
    assert Exported(runtime, tmp_path).run(arrays)[0] == BAD_DATA


def centre_square(x):
    (h, w), side = x.shape[:2], min(x.shape[:2])
    return x[(h - side) // 2 : (h + side) // 2, (w - side) // 2 : (w + side) // 2]


@pytest.mark.parametrize(
    ("function", "inputs", "wanted"),
    [
        (
            lambda x: FUNCTIONS["centre_crop"][0](x, 224),
            [IMAGE],
            ["out_y0: float32[224, 224, 3]", "h >= 224", "w >= 224"],
        ),
        (centre_square, [IMAGE], ["out_y0: uint8[min(h, w), min(h, w), 3]"]),
        (lambda x: x.reshape(-1, 2)[3], [AUDIO], ["out_y0: float32[2]", "n >= 8", "n % 2 == 0"]),
    ],
)
def test_the_header_reads_as_a_person_would_write_it(function, inputs, wanted, tmp_path):
    _, header = compiled(function, *inputs).export(tmp_path, "f")
    assert re.findall(r"^ \*   (?!in_)(.*)", header.read_text(), re.MULTILINE) == wanted


def test_an_object_never_writes_a_shape_that_its_header_denies(tmp_path, monkeypatch):
    """The header's conditions come from a search, which here is made to miss the sizes with another shape."""
    monkeypatch.setattr(interface, "described", lambda *_: Description([]))
    exported = Exported(compiled(lambda x: np.tile(x, 2) if len(x) == 5 else x, AUDIO), tmp_path)
    assert [exported.run({"x0": np.ones(n, "f")})[0] for n in (4, 5, 6)] == [OK, BAD_SIZES, OK]


def test_a_header_writes_a_size_that_is_rounded_up_without_negatives(tmp_path):
    _, header = compiled(lambda x: np.pad(x, (0, -len(x) % 4)).reshape(-1, 4), AUDIO).export(tmp_path, "f")
    assert "out_y0: float32[(n + 3) // 4, 4]" in header.read_text()
