"""Speech front ends."""

import numpy as np

from benchmarks.pipelines.catalogue import Input, from_torch


def mel_filters(bands, length, rate):
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz and logarithmic from there."""
    growth = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(rate / 2000) / growth, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(growth * (mels - 15)))
    low, middle, high = edges[:-2, None], edges[1:-1, None], edges[2:, None]
    hertz = np.fft.rfftfreq(length, 1 / rate)
    triangles = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle)).clip(0)
    return (triangles * 2 / (high - low)).astype(np.float32)


_AUDIO = {"audio": Input(("batch", "samples"))}
_SIZES = {"batch": 3, "samples": 4321}, {"batch": 1, "samples": 480_000}
_ROUNDED_SPECTRUM = 3e-4
"""ONNX Runtime's STFT leaves it 2.2e-4 from the result in float64."""


def _log_mel(torch, power):
    decades = (torch.from_numpy(mel_filters(80, 400, 16_000)) @ power).clamp(min=1e-10).log10()
    return (torch.maximum(decades, decades.max() - 8) + 4) / 4


@from_torch(_AUDIO, _SIZES, _ROUNDED_SPECTRUM)
def whisper(torch, audio):
    """The older exporter takes no complex tensors, so both get pairs."""
    pairs = torch.stft(audio, 400, 160, window=torch.hann_window(400), return_complex=False)
    return _log_mel(torch, (pairs[:, :, :-1] ** 2).sum(-1))


@from_torch(_AUDIO, _SIZES, _ROUNDED_SPECTRUM, exporters=("dynamo",))
def whisper_complex(torch, audio):
    spectrum = torch.stft(audio, 400, 160, window=torch.hann_window(400), return_complex=True)
    return _log_mel(torch, spectrum[..., :-1].abs() ** 2)
