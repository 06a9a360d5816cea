import wave

import numpy as np
import pytest
from PIL import Image
from scipy import signal
from scipy.io import wavfile

from examples import demo


def tone(rate, seconds=0.25):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)


def write_pcm(path, samples, rate, width):
    codes = np.round(samples * 2 ** (8 * width - 1)).astype("<i8") + (128 if width == 1 else 0)
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], width, rate, 0, "NONE", ""))
        file.writeframes(codes.reshape(-1, 1).view(np.uint8)[:, :width].tobytes())


def test_the_default_run_prints_both_times_and_saves_a_picture(tmp_path, capsys):
    demo.main(["--picture", str(tmp_path / "demo.png")])
    printed = capsys.readouterr().out
    assert printed.count("lw.jit") == printed.count("the results agree") == 2
    with Image.open(tmp_path / "demo.png") as picture:
        assert np.asarray(picture).std() > 30


def test_one_pixel_and_one_window_of_silence_are_enough(tmp_path):
    image, wav, picture = (tmp_path / name for name in ("pixel.png", "silence.wav", "demo.png"))
    Image.new("L", (1, 1)).save(image)
    wavfile.write(wav, 16000, np.zeros(400, np.int16))
    demo.main(["--image", str(image), "--wav", str(wav), "--picture", str(picture)])
    assert picture.exists()


def test_a_disagreement_is_noticed():
    offsets = iter(range(100))
    with pytest.raises(AssertionError):
        demo.race("drifts", lambda x: x + next(offsets), np.zeros(4))


def test_features_match_scipys_short_time_transform():
    samples = demo.read_audio(demo.SPEECH)
    transform = signal.ShortTimeFFT(signal.get_window("hann", 400), hop=160, fs=16000)
    power = transform.spectrogram(samples.astype(float), p0=0, p1=len(samples) // 160, padding="even")
    features = demo.audio_features(samples, demo.periodic_hann(), demo.mel_filters())
    np.testing.assert_allclose(features, demo.log_mel(demo.mel_filters() @ power), atol=1e-3)


def test_mel_filters_have_unit_area_and_reach_the_highest_frequency():
    filters = demo.mel_filters()
    assert filters.shape == (80, 201)
    np.testing.assert_allclose(filters[40:].sum(axis=1) * 40, 1, atol=0.1)
    assert filters[-1, -2] > 0


@pytest.mark.parametrize(("rate", "width", "channels"), [(16000, 1, 1), (8000, 2, 1), (44100, 3, 2), (48000, 4, 6)])
def test_every_pcm_format_gives_the_same_samples(tmp_path, rate, width, channels):
    write_pcm(tmp_path / "tone.wav", np.tile(tone(rate)[:, None], channels), rate, width)
    np.testing.assert_allclose(demo.read_audio(tmp_path / "tone.wav")[50:-50], tone(16000)[50:-50], atol=5e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floating_point_samples_are_not_scaled(tmp_path, dtype):
    wavfile.write(tmp_path / "tone.wav", 16000, tone(16000).astype(dtype))
    np.testing.assert_array_equal(demo.read_audio(tmp_path / "tone.wav"), tone(16000).astype(np.float32))


@pytest.mark.parametrize(
    ("image", "wanted"),
    [
        (Image.new("L", (3, 2), 90), (90, 90, 90)),
        (Image.new("1", (3, 2), 1), (255, 255, 255)),
        (Image.new("I;16", (3, 2), 90 << 8), (90, 90, 90)),
        (Image.new("RGBA", (3, 2), (10, 20, 30, 255)), (10, 20, 30)),
        (Image.new("RGBA", (3, 2), (10, 20, 30, 0)), (255, 255, 255)),
        (Image.new("RGB", (3, 2), (10, 20, 30)).quantize(), (10, 20, 30)),
    ],
)
def test_every_image_mode_gives_rgb(tmp_path, image, wanted):
    image.save(tmp_path / "image.png")
    np.testing.assert_array_equal(demo.read_image(tmp_path / "image.png"), np.full((2, 3, 3), wanted))


@pytest.mark.parametrize(
    ("option", "write", "message"),
    [
        ("--wav", lambda path: None, "No such file"),
        ("--wav", lambda path: path.write_text("not audio"), "cannot read .* WAV file"),
        ("--wav", lambda path: path.write_bytes(demo.SPEECH.read_bytes()[:30]), "cannot read .* WAV file"),
        ("--wav", lambda path: wavfile.write(path, 16000, np.zeros(0, np.int16)), "less than one window"),
        ("--wav", lambda path: wavfile.write(path, 48000, np.zeros(1000, np.int16)), "lasts 20.8 ms"),
        ("--wav", lambda path: wavfile.write(path, 16000, np.full(800, np.nan)), "NaN"),
        ("--image", lambda path: path.write_text("not a picture"), "cannot read .* image"),
        ("--image", lambda path: path.write_bytes(demo.PHOTOGRAPH.read_bytes()[:9000]), "truncated"),
        ("--image", lambda path: Image.new("F", (2, 2)).save(path, "TIFF"), "32-bit pixels"),
    ],
)
def test_a_bad_file_gets_a_clear_error(tmp_path, option, write, message):
    write(tmp_path / "input")
    with pytest.raises(SystemExit, match=message):
        demo.main([option, str(tmp_path / "input"), "--picture", str(tmp_path / "demo.png")])


def test_the_picture_never_overwrites_an_input(tmp_path):
    Image.new("L", (2, 2)).save(tmp_path / "demo.png")
    with pytest.raises(SystemExit, match="overwrite"):
        demo.main(["--image", str(tmp_path / "demo.png"), "--picture", str(tmp_path / "demo.png")])
