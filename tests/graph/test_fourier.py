"""NumPy's Fourier transforms on a graph's values, in a run and in an exported object."""

import numpy as np
import pytest
from numpy import fft
from numpy.lib.stride_tricks import sliding_window_view

import lanewise as lw
from lanewise.graph import ExportError
from tests.graph.compared import compiled, sample
from tests.graph.exported import OK, Exported


def spectrogram(x):
    return np.abs(fft.rfft(sliding_window_view(x, 20)[::8] * np.hanning(20).astype(x.dtype), n=24)) ** 2


def filtered(x):
    return fft.irfft(fft.rfft(x) * np.exp(-fft.rfftfreq(len(x))), len(x))


def loss(x):
    spectrum = fft.rfft(x, 5, norm="ortho") * np.array([1, 2j, 1 - 1j])
    return (fft.irfft(spectrum, 4) ** 3).sum() + (fft.ifft(fft.fft(x, 3) ** 2).real ** 2).sum()


@pytest.mark.parametrize(
    ("function", "shape", "dtype"),
    [
        (spectrogram, ("n",), "float32"),
        (filtered, ("n",), "float64"),
        (lambda x: fft.ifft(fft.fft(x, axis=0, norm="ortho")[1:], 3, 0, "forward"), (6, "n"), "int16"),
        (lambda x: fft.irfft2(fft.rfftn(x, (-1, 6), (1, 2))), ("n", 3, 5), "float32"),
        (lw.grad(loss), ("n", 4), "float64"),
    ],
)
def test_it_agrees_with_numpy(function, shape, dtype, tmp_path):
    runtime = compiled(function, (shape, dtype))
    exported = Exported(runtime, tmp_path)
    for size in (61, 20):
        x = sample([size if n == "n" else n for n in shape], dtype)
        wanted, (status, (in_c,)) = function(x), exported.run({"x0": x})
        assert status == OK
        for got in (runtime.run({"x0": x})["y0"], in_c):
            bound = 50 * np.finfo(wanted.dtype).eps * np.abs(wanted).max()
            np.testing.assert_allclose(got, wanted, rtol=0, atol=bound, strict=True)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: fft.rfft(x + 1j), TypeError, "not supported for the input types"),
        (lambda x: fft.fft(x, 0), ValueError, "must be positive"),
        (lambda x: fft.fft(x, axis=1), IndexError, "out of"),
        (lambda x: fft.fft(x, norm="unit"), ValueError, "Invalid norm"),
        (lambda x: fft.fft(x, (x > 0).sum()), ExportError, "depend"),
    ],
)
def test_a_bad_call_is_refused(function, error, message):
    with pytest.raises(error, match=message):
        compiled(function, (("n",), "float32"))
