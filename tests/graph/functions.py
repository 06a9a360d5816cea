"""Ordinary pre- and post-processing, as people write it in NumPy. Each comes with its inputs and with sizes to try."""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

import lanewise as lw

FUNCTIONS = {}
IMAGE, GREY = (("h", "w", 3), np.uint8), (("h", "w"), np.float32)
AUDIO, PCM, STEREO = (("n",), np.float32), (("n",), np.int16), (("n", 2), np.float32)
BOXES, SCORES = (("n", 4), np.float32), (("n", 10), np.float32)
PHOTOS = [(97, 130), (64, 41), (40, 40), (1, 50), (2, 1), (0, 5)]
CLIPS = [(3000,), (401,), (400,), (37,), (2,), (1,), (0,)]
ROWS = [(300,), (7,), (1,), (0,)]

MEAN, STD = np.array([0.485, 0.456, 0.406]), (0.229, 0.224, 0.225)
PALETTE = np.random.default_rng(0).integers(0, 256, (10, 3), dtype=np.uint8)
ANCHORS = [[10, 13], [16, 30], [33, 23]]
CONFIG = {"size": 32, "scale": 1 / 255, "order": (2, 0, 1)}
TO_YCBCR = np.float32([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])


def on(sizes, *inputs):
    def register(function):
        FUNCTIONS[function.__name__] = function, inputs, sizes
        return function

    return register


# Images


@on(PHOTOS, IMAGE)
def normalise(image):
    x = image.astype(np.float32) * CONFIG["scale"]
    for channel in range(3):
        x[..., channel] -= MEAN[channel]
        x[..., channel] /= STD[channel]
    return x.transpose(CONFIG["order"])[None]


@on([*PHOTOS, (32, 32), (31, 33), (20, 60)], IMAGE)
def centre_crop(image, size=32):
    h, w, _ = image.shape
    top, left = (h - size) // 2, (w - size) // 2
    return image[top : top + size, left : left + size] / np.float32(255)


@on([*PHOTOS, (8, 9)], IMAGE)
def crop_by_fraction(image):
    h, w = image.shape[:2]
    rows, columns = int(h * 0.875), int(round(w * 0.875))  # noqa: RUF046
    return image[(h - rows) // 2 :][:rows, :columns]


@on(PHOTOS, IMAGE)
def nearest(image):
    size = CONFIG["size"]
    rows = (np.arange(size) * (image.shape[0] / size)).astype(np.intp)
    columns = np.arange(size) * image.shape[1] // size
    return image[rows[:, None], columns]


@on(PHOTOS, GREY)
def bilinear(x):
    def taps(size):
        position = np.linspace(0, size - 1, 24)
        low = np.floor(position).astype(int)
        return low, np.minimum(low + 1, size - 1), position - low

    (top, bottom, down), (left, right, across) = map(taps, x.shape)
    rows = x[top] * (1 - down[:, None]) + x[bottom] * down[:, None]
    return rows[:, left] * (1 - across) + rows[:, right] * across


@on(PHOTOS, IMAGE)
def shorter_side(image):
    h, w = image.shape[:2]
    scale = 20 / min(h, w)
    rows, columns = (np.minimum((np.arange(round(n * scale)) / scale).astype(int), n - 1) for n in (h, w))
    return image[np.ix_(rows, columns)], scale


@on(PHOTOS, IMAGE)
def letterbox(image):
    h, w = image.shape[:2]
    ratio = min(48 / h, 48 / w)
    rows, columns = int(h * ratio), int(w * ratio)
    small = image[(np.arange(rows) / ratio).astype(int)][:, (np.arange(columns) / ratio).astype(int)]
    canvas, top, left = np.full((48, 48, 3), 114, np.uint8), (48 - rows) // 2, (48 - columns) // 2
    canvas[top : top + rows, left : left + columns] = small
    return canvas, ratio, (left, top)


@on([*PHOTOS, (32, 64), (31, 33)], IMAGE)
def pad_to_multiple(image):
    h, w = image.shape[:2]
    return np.pad(image, ((0, math.ceil(h / 32) * 32 - h), (0, -w % 32), (0, 0)), constant_values=114)


@on(PHOTOS, GREY)
def pad_to_square(x):
    side = max(x.shape)
    square = np.zeros((side, side), x.dtype)
    square[: x.shape[0], : x.shape[1]] = x
    return square


@on(PHOTOS, IMAGE)
def halve(image):
    h, w = image.shape[0] // 2, image.shape[1] // 2
    return image[: 2 * h, : 2 * w].reshape(h, 2, w, 2, 3).mean(axis=(1, 3)).astype(np.float32)


@on([(32, 48), (8, 8), (8, 24), (30, 48)], IMAGE)
def patches(image):
    h, w, c = image.shape
    return image.reshape(h // 8, 8, w // 8, 8, c).swapaxes(1, 2).reshape(-1, 8 * 8 * c)


@on(PHOTOS, GREY)
def sobel(x):
    padded, kernel, total = np.pad(x, 1, mode="edge"), [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.zeros_like(x)
    for i in range(3):
        for j in range(3):
            total += kernel[i][j] * padded[i : i + x.shape[0], j : j + x.shape[1]]
    return np.abs(total)


@on(PHOTOS, IMAGE)
def ycbcr(image):
    return np.einsum("hwc,kc->hwk", image.astype(np.float32), TO_YCBCR) + np.float32([0, 128, 128])


@on(PHOTOS, GREY)
def stretch(x):
    low, high = float(x.min()), float(x.max())
    return ((x - low) / max(high - low, 1e-6) * 255).clip(0, 255)


@on(PHOTOS, GREY)
def standardise(x):
    return (x - x.mean()) / np.maximum(x.std(), 1.0 / math.sqrt(x.size))


@on(PHOTOS, GREY)
def vignette(x):
    h, w = x.shape
    ys, xs = np.ogrid[:h, :w]
    return x * np.exp(-((ys - h / 2) ** 2 + (xs - w / 2) ** 2) / (0.5 * (h**2 + w**2) + 1))


@on(PHOTOS, GREY)
def with_coordinates(x):
    xs, ys = np.meshgrid(np.linspace(-1, 1, x.shape[1]), np.linspace(-1, 1, x.shape[0]))
    return np.stack([x, ys, xs]).astype(np.float32)


@on(PHOTOS, GREY)
def upright(x):
    return np.rot90(x) if x.shape[0] / max(x.shape[1], 1) > 1.25 else x[:, ::-1]


@on(PHOTOS, (("h", "w", 10), np.float32))
def colour_classes(logits):
    return PALETTE[logits.argmax(-1)]


@on(PHOTOS, GREY)
def peak(heat):
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    return np.array([column / heat.shape[1], row / heat.shape[0], heat[row, column]])


class Scale:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, x):
        return x * self.factor


@dataclasses.dataclass
class Pipeline:
    steps: list
    mean: np.ndarray
    flips: bool = True

    @property
    def offset(self):
        return -self.mean.astype(np.float32)

    def prepare(self, image):
        x = image[..., ::-1] if self.flips else image
        for step in self.steps:
            x = step(x)
        return x + self.offset


on(PHOTOS, IMAGE)(
    Pipeline([np.float32, Scale(1 / 255), functools.partial(np.clip, a_min=0.1, a_max=0.9)], MEAN).prepare
)


# Sound


@on(CLIPS, PCM)
def to_float(pcm):
    x = pcm.astype(np.float32)
    x /= 32768
    x -= x.sum() / len(x)
    return x


@on(CLIPS, AUDIO)
def peak_normalise(x):
    top = np.abs(x).max()
    if top > 0.5:
        x = x / top
    return (x * 32767).astype(np.int16)


@on(CLIPS, AUDIO)
def windowed(x):
    return x * np.hanning(len(x)), x * np.hamming(x.size).astype(x.dtype) / len(x) ** 0.5


@on([*CLIPS, (1000,), (999,)], AUDIO)
def pad_or_trim(x, length=1000):
    if len(x) > length:
        return x[:length]
    return np.pad(x, (0, length - len(x)))


@on([*CLIPS, (559,), (560,)], AUDIO)
def frame_energy(x):
    if len(x) < 400:
        raise ValueError(f"{len(x)} samples are too few")
    starts = np.arange(0, len(x) - 400 + 1, 160)
    frames = x[starts[:, None] + np.arange(400)]
    return 10 * np.log10(np.mean(frames**2, axis=1) + 1e-10)


@on(CLIPS, AUDIO)
def centred_frames(x):
    return sliding_window_view(np.pad(x, 200, mode="reflect"), 400)[::160] * np.blackman(400)


@on(CLIPS[:-2], AUDIO)
def resample(x):
    count = int(len(x) * 16000 / 44100)
    return np.interp(np.linspace(0, len(x) - 1, count), np.arange(len(x)), x)


@on(CLIPS, AUDIO)
def fade(x):
    y, length = x.copy(), min(100, len(x) // 2)
    y[:length] *= np.linspace(0, 1, length, endpoint=False)
    y[len(y) - length :] *= np.arange(length, 0, -1) / max(length, 1)
    return y


@on(CLIPS, STEREO)
def mu_law(x, mu=255):
    mono = x.mean(axis=1)
    return np.sign(mono) * np.log1p(mu * np.abs(mono)) / math.log1p(mu)


@on(CLIPS, AUDIO)
def smooth(x):
    return np.convolve(x, np.float32([1, 2, 3, 1]) / 7, "same")


@on(CLIPS, AUDIO)
def features(x):
    crossings = np.count_nonzero(np.diff(np.signbit(x)))
    seconds = np.arange(len(x)) / 16000
    tone = x * np.sin(2 * np.pi * 440 * seconds)
    return {"rms": math.sqrt(float(x @ x) / len(x)), "rate": crossings / len(x), "tone": tone, "count": len(x)}


@on([*CLIPS, (256,), (257,)], AUDIO)
def pad_to_power_of_two(x):
    return np.concatenate([x, np.zeros(2 ** int(np.ceil(np.log2(len(x)))) - len(x), x.dtype)])


@on(ROWS, SCORES)
def deltas(x):
    padded = np.pad(x, ((2, 2), (0, 0)), mode="edge")
    return sum(k * (padded[2 + k : len(padded) - 2 + k] - padded[2 - k : -2 - k]) for k in (1, 2)) / 10


# Detections and sequences


class Detections(NamedTuple):
    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray


@on(ROWS, (("n", 14), np.float32))
def decode(raw, threshold=0.6):
    centres, extents, logits = np.split(raw, [2, 4], axis=1)
    boxes = np.hstack([centres - extents / 2, centres + extents / 2])
    scores, labels = special.expit(logits).max(1), logits.argmax(1)
    labels[scores < threshold] = -1
    return Detections(boxes, np.where(scores < threshold, 0, scores), labels)


@on([(9, 40, 30), (1, 1, 1), (0, 3, 2)], BOXES, IMAGE)
def to_pixels(boxes, image):
    h, w = image.shape[:2]
    scaled = boxes * np.array([w, h, w, h], np.float32)
    scaled[:, [0, 2]] = scaled[:, [0, 2]].clip(0, w - 1)
    np.clip(scaled[:, 1::2], 0, h - 1, out=scaled[:, 1::2])
    return scaled


@on([(9, 5), (1, 4), (6, 1), (3, 3), (0, 2)], BOXES, (("m", 4), np.float32))
def overlap(a, b):
    corners = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    common, areas = corners.clip(0).prod(-1), [np.abs(np.prod(x[:, 2:] - x[:, :2], axis=1)) for x in (a, b)]
    return common / (areas[0][:, None] + areas[1] + 1)


@on([(5, 6), (1, 3), (4, 4)], (("h", "w", 3, 4), np.float32))
def grid_boxes(head):
    ys, xs = np.mgrid[: head.shape[0], : head.shape[1]]
    centres = (special.expit(head[..., :2]) + np.stack([xs, ys], -1)[:, :, None]) / head.shape[1::-1]
    return np.concatenate([centres, np.exp(head[..., 2:]) * ANCHORS], -1).reshape(-1, 4)


@on(ROWS, (("n", 5), np.float32))
def best(rows):
    index = rows[:, 4].argmax()
    return rows[index, :4], int(index), rows[rows[:, 4] > 0, 4].sum()


@on(ROWS, SCORES, (("n",), np.int32))
def cross_entropy(logits, labels):
    logs = logits - special.logsumexp(logits, axis=1, keepdims=True)
    return -logs[np.arange(len(labels)), labels], np.eye(10, dtype=np.float32)[labels]


@on([(3, 7), (1, 5), (4, 1), (2, 2)], (("b", "t", 8), np.float32), (("b",), np.int64))
def masked_mean(x, lengths):
    mask = np.arange(x.shape[1]) < lengths[:, None]
    return (x * mask[..., None]).sum(1) / np.maximum(mask.sum(1, keepdims=True), 1)


@on(ROWS, (("n", 8), np.float32))
def positions(x):
    angles = np.arange(len(x))[:, None] / 10000 ** (np.arange(0, 8, 2) / 8)
    table = np.empty(x.shape)
    table[:, 0::2], table[:, 1::2] = np.sin(angles), np.cos(angles)
    return x * math.sqrt(x.shape[-1]) + table


@on([(30,), (2,), (1,)], (("n", "n"), np.float32))
def causal(scores):
    hidden = np.triu(np.ones(scores.shape, bool), 1)
    return lw.softmax(np.where(hidden, -np.inf, scores / np.sqrt(len(scores))))


@on([(5, 5), (5, 1), (1, 5), (1, 1), (0, 1), (4, 5)], AUDIO, (("m",), np.float32))
def mix(voice, gain):
    return voice * gain + 1


@on(ROWS, SCORES)
def cleaned(x):
    assert x.ndim == 2 and len(x), "no rows"
    if not np.isfinite(x).all():
        raise ValueError("a score is not finite")
    x = x.copy()
    x[x < 0] *= 0.1
    return x / np.average(np.abs(x), axis=0, weights=np.arange(1, len(x) + 1))
