"""Spectrograms, levels and codecs."""

import math

import numpy as np

from benchmarks.programs.catalogue import normal32, program


def triangular_filters(bands, bins):
    edges = np.geomspace(1, bins / 8, bands + 2) * 8 - 8
    rows = [np.interp(np.arange(bins), edges[i : i + 3] + np.arange(-1, 2), (0, 1, 0)) for i in range(bands)]
    return np.array(rows, dtype=np.float32)


@program(lambda rng: (normal32(rng, 480000, scale=0.1), triangular_filters(80, 201)), fallbacks=2)
def log_mel_spectrogram(audio, filters, n_fft=400, hop=160):
    """Compute the log-mel features of thirty seconds of speech."""
    window = np.hanning(n_fft + 1)[:-1].astype(np.float32)
    audio = np.pad(audio, n_fft // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(audio, n_fft)[::hop]
    power = np.abs(np.fft.rfft(frames * window, axis=-1)[:-1]) ** 2
    features = np.log10(np.clip(filters @ power.T, 1e-10, None))
    features = np.maximum(features, features.max() - 8)
    return (features / 4 + 1).astype(np.float32)


@program(lambda rng: (np.exp(normal32(rng, 1025, 2600, scale=4.0)),))
def power_to_decibels(power, reference=np.max, floor=1e-10, dynamic_range=80.0):
    """Express a power spectrogram in decibels below its peak."""
    power = np.asarray(power)
    if floor <= 0:
        raise ValueError("floor must be positive")
    if np.iscomplexobj(power):
        power = np.abs(power)
    level = reference(power) if callable(reference) else abs(reference)
    db = 10 * np.log10(np.maximum(power, floor))
    db -= 10 * np.log10(np.maximum(level, floor))
    if dynamic_range is not None:
        db = np.maximum(db, db.max() - dynamic_range)
    return db


@program(lambda rng: (normal32(rng, 2_000_000, scale=0.3),))
def mu_law_round_trip(audio, levels=256):
    """Compand a signal, and expand the companded signal again."""
    mu = levels - 1
    audio = np.clip(audio, -1, 1)
    companded = np.sign(audio) * np.log1p(mu * np.abs(audio)) / math.log1p(mu)
    return companded, np.sign(companded) * ((1 + mu) ** np.abs(companded) - 1) / mu


@program(lambda rng: (normal32(rng, 960000, scale=0.1),))
def frame_statistics(audio, length=1024, hop=256, emphasis=0.97):
    """Measure the level, the crest factor and the zero-crossing rate of each frame."""
    audio = np.append(audio[0], audio[1:] - emphasis * audio[:-1])
    frames = np.lib.stride_tricks.sliding_window_view(audio, length)[::hop]
    level = np.sqrt(np.mean(np.square(frames), axis=1))
    crossings = np.count_nonzero(np.diff(np.signbit(frames), axis=1), axis=1)
    return {"level": 20 * np.log10(level + 1e-9), "crest": np.abs(frames).max(1) / level, "rate": crossings / length}


@program(lambda rng: (np.exp(normal32(rng, 1025, 2000)), 22050))
def spectral_shape(magnitude, rate, share=0.85):
    """Compute the centroid, bandwidth, flatness and roll-off of each column of a spectrogram."""
    frequency = np.linspace(0, rate / 2, len(magnitude)).reshape(-1, 1)
    weight = magnitude / np.linalg.norm(magnitude, ord=1, axis=0, keepdims=True)
    centroid = np.sum(frequency * weight, axis=0)
    bandwidth = np.sum(weight * np.abs(frequency - centroid) ** 2, axis=0) ** 0.5
    flatness = np.exp(np.mean(np.log(magnitude), axis=0)) / np.mean(magnitude, axis=0)
    energy = np.cumsum(magnitude, axis=0)
    roll_off = np.nanmin(np.where(energy < share * energy[-1], np.nan, 1) * frequency, axis=0)
    return centroid, bandwidth, flatness, roll_off


@program(lambda rng: (rng.integers(-20000, 20000, (1_000_000, 2), dtype=np.int16), 4800))
def master_to_mono(pcm, fade):
    """Mix stereo down, remove the offset, normalise the peak and fade both ends."""
    mono = (pcm.astype(np.float32) / np.iinfo(pcm.dtype).max).mean(axis=1)
    mono -= mono.mean()
    peak = np.max(np.abs(mono))
    if peak > 0:
        mono *= 0.9 / peak
    ramp = np.linspace(0, 1, fade, dtype=mono.dtype)
    mono[:fade] *= ramp
    mono[-fade:] *= ramp[::-1]
    return mono
