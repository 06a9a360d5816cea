"""Colour, filters and pre-processing of photographs."""

import numpy as np

from benchmarks.programs.catalogue import normal32, program

SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


WHITE_D65 = (0.9505, 1.0, 1.089)


def _photograph(rng, height=720, width=1280, channels=3):
    return rng.integers(0, 256, (height, width, channels), dtype=np.uint8)


@program(lambda rng: (_photograph(rng, 800, 1066), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
def normalize_image(image, mean, std, rescale=1 / 255, channels_first=True):
    """Turn a decoded photograph into the input of a vision model."""
    if not isinstance(image, np.ndarray):
        raise TypeError(f"expected an array, got {type(image)}")
    if len(mean) != image.shape[-1]:
        raise ValueError("one mean per channel is required")
    if not np.issubdtype(image.dtype, np.floating):
        image = image.astype(np.float32)
    image = image * rescale
    mean = np.array(mean, dtype=image.dtype)
    std = np.array(std, dtype=image.dtype)
    image = (image - mean) / std
    if channels_first:
        image = image.transpose(2, 0, 1)
    return image


def _as_float_image(image):
    image = np.asanyarray(image)
    if image.shape[-1] != 3:
        raise ValueError(f"expected three channels, got shape {image.shape}")
    if image.dtype == np.uint8:
        return image / 255.0
    return image.copy()


@program(lambda rng: (_photograph(rng, 480, 640),))
def rgb_to_lab(rgb):
    """Convert an sRGB image to CIELAB."""
    linear = _as_float_image(rgb)
    bright = linear > 0.04045
    linear[bright] = ((linear[bright] + 0.055) / 1.055) ** 2.4
    linear[~bright] /= 12.92
    f = linear @ SRGB_TO_XYZ.T.astype(linear.dtype) / np.asarray(WHITE_D65)
    knee = 6 / 29
    dark = f <= knee**3
    f[~dark] = np.cbrt(f[~dark])
    f[dark] = f[dark] / (3 * knee**2) + 4 / 29
    fx, fy, fz = f[..., 0], f[..., 1], f[..., 2]
    return np.stack([116 * fy - 16, 500 * (fx - fy), 200 * (fy - fz)], axis=-1)


@program(lambda rng: (rng.random((600, 800, 3)),))
def rgb_to_hsv(rgb):
    """Convert an image to hue, saturation and value."""
    rgb = np.asarray(rgb)
    hsv = np.zeros_like(rgb)
    value, spread = rgb.max(-1), np.ptp(rgb, -1)
    lit = value > 0
    saturation = np.zeros_like(spread)
    saturation[lit] = spread[lit] / value[lit]
    for channel in range(3):
        leads = (rgb[..., channel] == value) & (spread > 0)
        hsv[leads, 0] = 2 * channel + (rgb[leads, (channel + 1) % 3] - rgb[leads, (channel + 2) % 3]) / spread[leads]
    hsv[..., 0] = (hsv[..., 0] / 6) % 1
    hsv[..., 1] = saturation
    hsv[..., 2] = value
    return hsv


@program(lambda rng: (_photograph(rng),))
def sobel_edges(image, threshold=0.25):
    """Find how far each edge's strength exceeds a threshold."""
    grey = np.dot(image[..., :3].astype(np.float32), np.array([0.299, 0.587, 0.114], np.float32)) / 255
    padded = np.pad(grey, 1, mode="edge")
    down = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    across = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    gx, gy = down[:, 2:] - down[:, :-2], across[2:] - across[:-2]
    strength = np.hypot(gx, gy)
    strength /= strength.max()
    return np.maximum(strength - threshold, 0)


@program(lambda rng: (_photograph(rng, channels=4), _photograph(rng, channels=4)))
def alpha_composite(top, bottom):
    """Lay one RGBA image over another."""
    top, bottom = top.astype(np.float32) / 255, bottom.astype(np.float32) / 255
    top_alpha, bottom_alpha = top[..., 3:], bottom[..., 3:]
    alpha = top_alpha + bottom_alpha * (1 - top_alpha)
    colour = top[..., :3] * top_alpha + bottom[..., :3] * bottom_alpha * (1 - top_alpha)
    colour = np.divide(colour, alpha, out=np.zeros_like(colour), where=alpha > 0)
    return (np.dstack([colour, alpha]) * 255).round().astype(np.uint8)


@program(lambda rng: (_photograph(rng), 384, 640))
def resize_bilinear(image, height, width):
    """Resample an image with half-pixel centres."""
    rows, columns = image.shape[:2]
    y = np.clip((np.arange(height) + 0.5) * rows / height - 0.5, 0, rows - 1)
    x = np.clip((np.arange(width) + 0.5) * columns / width - 0.5, 0, columns - 1)
    y0, x0 = np.floor(y).astype(int), np.floor(x).astype(int)
    y1, x1 = np.minimum(y0 + 1, rows - 1), np.minimum(x0 + 1, columns - 1)
    wy, wx = (y - y0)[:, None, None], (x - x0)[None, :, None]
    upper = image[y0][:, x0] * (1 - wx) + image[y0][:, x1] * wx
    lower = image[y1][:, x0] * (1 - wx) + image[y1][:, x1] * wx
    return np.rint(upper * (1 - wy) + lower * wy).astype(image.dtype)


PALETTE = np.stack([np.arange(256), np.arange(256) ** 2 // 255, 255 - np.arange(256)], axis=1).astype(np.uint8)


@program(lambda rng: (np.where(rng.random((1080, 1440)) < 0.05, np.nan, normal32(rng, 1080, 1440)),))
def colorize_depth(depth, missing=(128, 128, 128)):
    """Show a depth map with holes through a colour table."""
    low, high = np.nanmin(depth), np.nanmax(depth)
    level = np.nan_to_num((depth - low) / (high - low))
    colours = PALETTE[(level * 255).astype(np.uint8)]
    colours[np.isnan(depth)] = missing
    return colours


@program(lambda rng: (_photograph(rng, 1080, 1920), 2.2))
def adjust_gamma(image, gamma):
    """Correct the gamma of an 8-bit image by table, and mirror it into BGR order."""
    table = np.round(255 * np.linspace(0, 1, 256) ** (1 / gamma)).astype(np.uint8)
    return np.ascontiguousarray(np.fliplr(np.take(table, image))[..., ::-1])
