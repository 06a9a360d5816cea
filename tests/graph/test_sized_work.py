"""Work on sizes alone, which `jit` leaves to Python or NumPy, and which a graph must hold as nodes."""

import dataclasses
import math

import numpy as np
import pytest

from lanewise.graph import ExportError
from lanewise.graph.export import entry
from tests.graph.compared import compared, compiled
from tests.graph.functions import AUDIO, GREY

LENGTHS = [(n,) for n in (1000, 0, 1, 2, 3, 4, 7, 8, 9, 10, 33, 64, 65)]


@dataclasses.dataclass(slots=True)
class Gain:
    level: object


GAIN = Gain(np.float32([2]))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * np.eye(len(x), k=1) + np.identity(len(x)) + np.tri(len(x), k=-1),
        lambda x: (x * np.fft.fftfreq(len(x), 0.5), np.fft.rfftfreq(len(x))),
        lambda x: x * np.kaiser(len(x), 5.0) * np.blackman(len(x)),
        lambda x: (np.mgrid[: len(x), 0:1:3j], np.ogrid[1 : len(x) : 2, :2], np.mgrid[: len(x)]),
        lambda x: (np.arange(0, len(x) / 3, 0.25), np.arange(len(x), 2, -3)),
        lambda x: (np.correlate(x, [1, 2, 3, 4], "same"), np.convolve(x, [1, 2, 3, 4], "same")),
        lambda x: np.interp(np.arange(-1, 5, 0.5), np.arange(len(x)), x, right=3),
        lambda x: np.split(x, 2),
        lambda x: np.array_split(x, 3),
        lambda x: x[: np.prod([len(x) // 4, 2])],
        lambda x: x[: int(np.where(len(x) > 8, len(x) * 0.5, 3))],
        lambda x: x[: np.int32(len(x)) // 2 + (np.int32(len(x)) & 1)],
        lambda x: x[: int(np.float32(len(x) / 3) + 0.5)],
        lambda x: x[int(2.5 - len(x) / 3) :],
        lambda x: x[: np.array([1, len(x) // 2])[1]],
        lambda x: np.pad(x, (0, 2 ** math.ceil(math.log2(min(len(x), 64))))),
        lambda x: x[: 1 << min(len(x), 40).bit_length() - 1],
        lambda x: x * np.sort(np.arange(min(len(x), 3)) * -1.0).sum(),
        lambda x: x * len(str(min(len(x), 12))),
        lambda x: Gain(x * GAIN.level),
    ],
)
def test_it_agrees_with_numpy_in_a_run_and_in_c(function, tmp_path):
    compared(function, [AUDIO], LENGTHS, tmp_path)


def crop(x):
    top, left = (len(x) - 8) // 2, (x.shape[1] - 8) // 2
    return x[top : top + 8, left : left + 8] * 2


def test_the_cases_of_a_crop_share_their_plans(tmp_path, monkeypatch):
    render, counts = entry.render, []
    monkeypatch.setattr(entry, "render", lambda *args: counts.append(len(args[1])) or render(*args))
    compared(crop, [GREY], [(20, 20), *np.ndindex(10, 10)], tmp_path)
    assert counts[0] <= 12


def test_a_plan_for_one_column_does_not_serve_wider_rows(tmp_path):
    def first(x):
        return x[:, 0] * 2 if x.shape[1] in (1, 5, 6) else x[:, 0] * 3

    compared(first, [GREY], [(20, 20), *np.ndindex(4, 8)], tmp_path)


def test_a_header_says_when_cases_are_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr("lanewise.graph.export.cases.MOST_CASES", 3)
    _, header = compiled(lambda x: x + 1, GREY).export(tmp_path, "f")
    assert "accepted where:\n *   h >= 2\n *   w >= 2\n * The others have too many cases" in header.read_text()


def test_an_object_with_too_many_cases_takes_each_empty_input(tmp_path, monkeypatch):
    monkeypatch.setattr("lanewise.graph.export.cases.MOST_CASES", 40)
    inputs = [((name,), np.float32) for name in "abcdef"]
    compared(
        lambda *parts: np.concatenate(parts), inputs, [(5,) * 6, *map(tuple, 5 - 5 * np.eye(6, dtype=int))], tmp_path
    )


def test_an_output_has_one_type_at_all_sizes(tmp_path):
    runtime = compiled(lambda x: x.astype(float) if len(x) == 5 else x, AUDIO)
    with pytest.raises(ExportError, match="float32, but float64 where n = 5"):
        runtime.export(tmp_path, "f")
