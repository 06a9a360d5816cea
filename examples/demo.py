"""Runs an image job and an audio job through plain NumPy and through `lw.jit`, compares them and draws the results."""

import argparse
import functools
import struct
import sys
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from matplotlib import cbook
from matplotlib.figure import Figure
from PIL import Image, ImageOps
from scipy.io import wavfile
from scipy.signal import resample_poly

import lanewise as lw

Array: TypeAlias = np.ndarray[Any, Any]

PHOTOGRAPH = Path(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
SPEECH = Path(__file__).parent / "data" / "speech.wav"

MEAN = np.array([0.485, 0.456, 0.406], np.float32)  # ImageNet's statistics
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
SLOPES = np.array([0.1, 0.25, 0.4], np.float32)

RATE, WINDOW, HOP, BANDS = 16000, 400, 160, 80  # Whisper's
HIGHEST_RATE = 768000


def image_features(pixels: Array, slopes: Array) -> tuple[Array, Array]:
    """Normalises a photograph to NCHW, applies a PReLU to each channel, clamps, and pools each channel."""
    x = ((pixels.astype(np.float32) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[np.newaxis]
    x = np.where(x >= 0, x, slopes[:, np.newaxis, np.newaxis] * x)
    x = np.clip(x, -0.5, 2.0)
    # In float32 NumPy would add these strided axes one element at a time, and drift on a large photograph.
    return x, x.mean(axis=(2, 3), dtype=np.float64)


def log_mel(power: Array) -> Array:
    level = np.log10(np.maximum(power, 1e-10))
    scaled: Array = (np.maximum(level, level.max() - 8) + 4) / 4
    return scaled


def audio_features(samples: Array, window: Array, filters: Array) -> Array:
    """Whisper's log-mel features. Under `lw.jit` NumPy still does the FFT and the filter product."""
    padded = np.pad(samples, WINDOW // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP][:-1]
    spectrum = np.fft.rfft(frames * window)
    return log_mel(filters @ (spectrum.real**2 + spectrum.imag**2).T)


def periodic_hann() -> Array:
    return np.hanning(WINDOW + 1)[:-1].astype(np.float32)


def mel_filters() -> Array:
    """Triangles of unit area on Slaney's scale: 15 mels evenly up to 1 kHz, then 27 for each factor of 6.4."""
    mels = np.linspace(0, 15 + 27 * np.log(RATE / 2 / 1000) / np.log(6.4), BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    frequencies = np.fft.rfftfreq(WINDOW, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(frequencies, hertz, (0, 2 / np.ptp(hertz), 0)) for hertz in corners], np.float32)


class BadInput(Exception):
    """A file that the demo cannot use."""


def read_image(path: Path) -> Array:
    """The picture as a viewer shows it, in 8-bit RGB: upright, and on white where it is transparent."""
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise BadInput(f"cannot read {path} as an image: {error}") from error
    if image.mode in ("I", "F"):
        raise BadInput(f"{path} has 32-bit pixels, whose range is unknown; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):  # Pillow would clip these, not scale them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image.convert("RGBA")).convert("RGB"))


def read_audio(path: Path) -> Array:
    """One channel of float32 at 16 kHz, with full scale at 1."""
    try:
        rate, stored = wavfile.read(path)
    # The last three are what SciPy raises for a header that is cut short or makes no sense.
    except (OSError, ValueError, struct.error, UnboundLocalError, ZeroDivisionError) as error:
        raise BadInput(f"cannot read {path} as a PCM or floating-point WAV file: {error}") from error
    if not 0 < rate <= HIGHEST_RATE:
        raise BadInput(f"{path} has a sample rate of {rate} Hz; it must be between 1 and {HIGHEST_RATE}")
    if len(stored) * RATE < WINDOW * rate:
        raise BadInput(f"{path} lasts {1000 * len(stored) / rate:.1f} ms, less than one window of 25 ms")
    if not np.isfinite(stored).all():
        raise BadInput(f"{path} has samples that are NaN or infinite")
    samples = stored.reshape(len(stored), -1).mean(axis=1, dtype=np.float64)
    if stored.dtype.kind != "f":
        full_scale = 2 ** (8 * stored.itemsize - 1)
        samples = samples / full_scale - (stored.dtype.kind == "u")  # 8-bit samples are centred on 128
    return np.asarray(resample_poly(samples, RATE, rate), np.float32)


def race(title: str, job: Callable[..., Any], *args: Array) -> Any:
    """Runs the job both ways, checks that they agree, prints the best time of each and returns Lanewise's result."""
    compiled = lw.jit(job)
    wanted, got = job(*args), compiled(*args)
    pairs = list(zip(got, wanted, strict=True)) if isinstance(got, tuple) else [(got, wanted)]
    for ours, numpys in pairs:
        np.testing.assert_allclose(ours, numpys, rtol=0, atol=1e-5, strict=True)
    plain, fused = (min(timeit.repeat(functools.partial(f, *args), number=1, repeat=9)) for f in (job, compiled))
    difference = max(np.abs(ours - numpys).max() for ours, numpys in pairs)
    print(title)
    print(f"  NumPy {plain * 1e3:.2f} ms, lw.jit {fused * 1e3:.2f} ms: {plain / fused:.1f}x")
    print(f"  the results agree (largest difference {difference:.1e})")
    return got


def draw(pixels: Array, activations: Array, pooled: Array, features: Array) -> Figure:
    figure = Figure(figsize=(11, 7), layout="constrained")
    axes = figure.subplot_mosaic([["photograph", "red", "green", "blue"], ["audio"] * 4])
    axes["photograph"].imshow(pixels)
    axes["photograph"].set(title="Photograph", xticks=[], yticks=[])
    for name, channel, mean in zip(("red", "green", "blue"), activations[0], pooled[0], strict=True):
        shown = axes[name].imshow(channel, cmap="gray", vmin=-0.5, vmax=2)
        axes[name].set(title=f"{name.capitalize()}, pooled to {mean:.3f}", xticks=[], yticks=[])
    figure.colorbar(shown, ax=axes["blue"], label="after PReLU and clamp")
    seconds = features.shape[1] * HOP / RATE
    shown = axes["audio"].imshow(features, cmap="magma", origin="lower", aspect="auto", extent=(0, seconds, 0, BANDS))
    axes["audio"].set(title="Whisper's log-mel features", xlabel="seconds", ylabel="mel band")
    figure.colorbar(shown, ax=axes["audio"], label="scaled level")
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", type=Path, default=PHOTOGRAPH, help="default: a photograph from matplotlib")
    parser.add_argument("--wav", type=Path, default=SPEECH, help="default: a clip of synthesised speech")
    parser.add_argument("--picture", type=Path, default="demo.png", help="where to draw (default: %(default)s)")
    options = parser.parse_args(argv)
    try:
        pixels, samples = read_image(options.image), read_audio(options.wav)
    except BadInput as error:
        sys.exit(f"error: {error}")
    if options.picture.exists() and any(map(options.picture.samefile, (options.image, options.wav))):
        sys.exit(f"error: the picture would overwrite the input {options.picture}")

    height, width, _ = pixels.shape
    title = f"{options.image.name} ({width} x {height}): normalise to NCHW, PReLU, clamp, pool"
    activations, pooled = race(title, image_features, pixels, SLOPES)
    title = f"{options.wav.name} ({len(samples) / RATE:.1f} s): log-mel features, with NumPy's FFT and filter product"
    features = race(title, audio_features, samples, periodic_hann(), mel_filters())

    try:
        draw(pixels, activations, pooled, features).savefig(options.picture)
    except (OSError, ValueError) as error:
        sys.exit(f"error: cannot save {options.picture}: {error}")
    print(f"Saved {options.picture}")


if __name__ == "__main__":
    main()
