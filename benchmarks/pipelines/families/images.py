"""Around a vision model: resizing, cropping and normalising before it, and decoding after it."""

import numpy as np

from benchmarks.pipelines.catalogue import Input, from_torch, integers

_PHOTO = {"image": Input(("height", "width", 3), integers(256, np.uint8))}
_PLANES = {"images": Input(("batch", 3, "height", "width"), integers(256, np.uint8))}
_SIZES = {"height": 375, "width": 250}, {"height": 720, "width": 1280}
_BATCHES = {"batch": 3, "height": 375, "width": 250}, {"batch": 2, "height": 480, "width": 640}
_ROUNDED_POSITIONS = 3e-4
"""ONNX Runtime has a position in float32, which is off by 1e-4 at 1,000, and neighbours here differ by all they can."""


def _normalised(torch, x, mean=(0.485, 0.456, 0.406), deviation=(0.229, 0.224, 0.225)):
    return (x - torch.tensor(mean).view(1, 3, 1, 1)) / torch.tensor(deviation).view(1, 3, 1, 1)


@from_torch(_PHOTO, _SIZES, _ROUNDED_POSITIONS)
def imagenet(torch, image):
    x = image.permute(2, 0, 1)[None].float() / 255
    x = torch.nn.functional.interpolate(x, (256, 256), mode="bilinear")
    return _normalised(torch, x[..., 16:240, 16:240])


@from_torch(_PLANES, _BATCHES, _ROUNDED_POSITIONS)
def imagenet_batch(torch, images):
    return _normalised(torch, torch.nn.functional.interpolate(images.float(), (224, 224), mode="bilinear") / 255)


@from_torch(_PHOTO, _SIZES, _ROUNDED_POSITIONS, exporters=("dynamo",))  # the other has no antialiasing
def imagenet_antialiased(torch, image):
    x = image.permute(2, 0, 1)[None].float() / 255
    height, width = x.shape[2:]
    short = torch.sym_min(height, width)
    height, width = height * 256 // short, width * 256 // short
    x = torch.nn.functional.interpolate(x, (height, width), mode="bilinear", antialias=True)
    top, left = (height - 224) // 2, (width - 224) // 2
    return _normalised(torch, x[..., top : top + 224, left : left + 224])


@from_torch({"image": Input((3, "height", "width"), integers(256, np.uint8))}, _SIZES, _ROUNDED_POSITIONS)
def imagenet_squeezed(torch, image):
    x = torch.nn.functional.interpolate(image.float().unsqueeze(0), (256, 256), mode="bilinear").squeeze(0)
    return _normalised(torch, x[:, 16:240, 16:240] / 255)


_CLIP = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


@from_torch(_PHOTO, _SIZES, _ROUNDED_POSITIONS)
def clip(torch, image):
    x = torch.nn.functional.interpolate(image.permute(2, 0, 1)[None].float(), (224, 224), mode="bicubic")
    return _normalised(torch, x.clamp(0, 255) / 255, *_CLIP)


@from_torch(_PLANES, _BATCHES, _ROUNDED_POSITIONS, exporters=("dynamo",))
def clip_antialiased(torch, images):
    x = torch.nn.functional.interpolate(images.float(), (224, 224), mode="bicubic", antialias=True)
    return _normalised(torch, x.clamp(0, 255) / 255, *_CLIP)


@from_torch(_PHOTO, _SIZES, _ROUNDED_POSITIONS)
def letterbox(torch, image):
    x = image.permute(2, 0, 1)[None].float()
    height, width = x.shape[2:]
    if torch.is_tensor(height):  # TorchScript's tracer
        scale = torch.minimum(640 / height, 640 / width)
        height, width = (height * scale).round().long(), (width * scale).round().long()
    else:
        scale = torch.sym_min(640 / height, 640 / width)
        height, width = torch.sym_int(height * scale + 0.5), torch.sym_int(width * scale + 0.5)
    x = torch.nn.functional.interpolate(x, (height, width), mode="bilinear")
    top, left = (640 - height) // 2, (640 - width) // 2
    return torch.nn.functional.pad(x, (left, 640 - width - left, top, 640 - height - top), value=114.0) / 255


@from_torch(_PLANES, _BATCHES, _ROUNDED_POSITIONS)
def letterbox_on_canvas(torch, images):
    batch, _, height, width = images.shape
    longer = torch.maximum(height, width) if torch.is_tensor(height) else torch.sym_max(height, width)
    height, width = height * 640 // longer, width * 640 // longer
    top, left = (640 - height) // 2, (640 - width) // 2
    canvas = torch.full((batch, 3, 640, 640), 0.447)
    resized = torch.nn.functional.interpolate(images / 255, (height, width), mode="bilinear")
    canvas[:, :, top : top + height, left : left + width] = resized
    return canvas


def _coarse_logits(rng, shape):
    """With few digits, so that no rounding decides between two classes."""
    return rng.integers(-2048, 2048, shape).astype(np.float32) / 256


_MAPS = {"batch": 2, "height": 9, "width": 13}, {"batch": 1, "height": 64, "width": 80}


@from_torch({"logits": Input(("batch", 21, "height", "width"), _coarse_logits)}, _MAPS)
def segmentation(torch, logits):
    return torch.nn.functional.interpolate(logits, scale_factor=8, mode="bilinear").argmax(1)


@from_torch({"logits": Input(("batch", 8, "height", "width"))}, _MAPS, 2e-5)
def instance_masks(torch, logits):
    return torch.nn.functional.interpolate(logits, (375, 500), mode="bilinear", align_corners=True).sigmoid()


@from_torch({"labels": Input(("batch", 1, "height", "width"), integers(21, np.uint8))}, _MAPS)
def label_map(torch, labels):
    return torch.nn.functional.interpolate(labels.float(), (375, 500), mode="nearest").long()


@from_torch({"head": Input(("batch", 255, "height", "width"))}, (_MAPS[0], {"batch": 1, "height": 80, "width": 80}))
def yolo_decode(torch, head):
    batch, _, height, width = head.shape
    y = head.view(batch, 3, 85, height, width).permute(0, 1, 3, 4, 2).contiguous().sigmoid()
    rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    anchors = torch.tensor([[10.0, 13], [16, 30], [33, 23]]).view(1, 3, 1, 1, 2)
    y[..., 0:2] = (y[..., 0:2] * 2 - 0.5 + torch.stack([columns, rows], 2).float()) * 8
    y[..., 2:4] = (y[..., 2:4] * 2) ** 2 * anchors
    return y.view(batch, -1, 85)


@from_torch({"rows": Input(("batch", "anchors", 85))}, ({"batch": 2, "anchors": 300}, {"batch": 1, "anchors": 8400}))
def yolo_corners(torch, rows):
    y = rows.clone()
    y[..., 0] = rows[..., 0] - rows[..., 2] / 2
    y[..., 1] = rows[..., 1] - rows[..., 3] / 2
    y[..., 2] = rows[..., 0] + rows[..., 2] / 2
    y[..., 3] = rows[..., 1] + rows[..., 3] / 2
    y[..., 5:] *= rows[..., 4:5]
    return y


@from_torch({"heat": Input(("batch", 20, "height", "width"))}, (_MAPS[0], {"batch": 1, "height": 128, "width": 128}))
def heat_map_peaks(torch, heat):
    return heat.sigmoid() * (torch.nn.functional.max_pool2d(heat, 3, 1, 1) == heat)
