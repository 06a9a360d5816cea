"""Boxes, key points and masks after a vision model."""

import math

import numpy as np
from scipy.special import expit, softmax, xlogy

from benchmarks.programs.catalogue import normal32, program


def random_boxes(rng, count):
    corner = rng.uniform(0, 500, (count, 2))
    return np.hstack([corner, corner + rng.uniform(10, 200, (count, 2))]).astype(np.float32)


@program(lambda rng: (normal32(rng, 4, 8400, 85, scale=0.7), 640, 640))
def decode_anchor_free_inplace(head, height, width, strides=(8, 16, 32)):
    """Turn the raw output of an anchor-free detector into pixel boxes and class scores."""
    cells, steps = [], []
    for stride in strides:
        gx, gy = np.meshgrid(np.arange(width // stride), np.arange(height // stride))
        cells.append(np.column_stack([gx.ravel(), gy.ravel()]))
        steps.append(np.full((gx.size, 1), stride))
    cells, steps = np.concatenate(cells), np.concatenate(steps)
    head[..., 0:2] = (head[..., 0:2] + cells) * steps
    head[..., 2:4] = np.exp(head[..., 2:4]) * steps
    head[..., 4:] = 1 / (1 + np.exp(-head[..., 4:]))
    return head[..., :4], head[..., 4:5] * head[..., 5:]


@program(lambda rng: (random_boxes(rng, 5000), normal32(rng, 5000, 4 * 81), (600, 800)))
def apply_box_deltas(proposals, deltas, image_size, weights=(10.0, 10.0, 5.0, 5.0)):
    """Refine region proposals with per-class regression offsets."""
    if len(proposals) == 0:
        return np.zeros((0, deltas.shape[1]), dtype=deltas.dtype)
    proposals = proposals.astype(deltas.dtype, copy=False)
    w = (proposals[:, 2] - proposals[:, 0])[:, np.newaxis]
    h = (proposals[:, 3] - proposals[:, 1])[:, np.newaxis]
    cx = proposals[:, 0:1] + w * (0.5 + deltas[:, 0::4] / weights[0])
    cy = proposals[:, 1:2] + h * (0.5 + deltas[:, 1::4] / weights[1])
    limit = math.log(1000 / 16)
    half_w = 0.5 * w * np.exp(np.minimum(deltas[:, 2::4] / weights[2], limit))
    half_h = 0.5 * h * np.exp(np.minimum(deltas[:, 3::4] / weights[3], limit))
    boxes = np.zeros(deltas.shape, dtype=deltas.dtype)
    boxes[:, 0::4] = cx - half_w
    boxes[:, 1::4] = cy - half_h
    boxes[:, 2::4] = cx + half_w
    boxes[:, 3::4] = cy + half_h
    boxes[:, 0::2] = boxes[:, 0::2].clip(0, image_size[1] - 1)
    boxes[:, 1::2] = boxes[:, 1::2].clip(0, image_size[0] - 1)
    return boxes


@program(lambda rng: (random_boxes(rng, 2000), random_boxes(rng, 200)))
def pairwise_iou(first, second, eps=1e-7):
    """Measure the overlap of every detection with every labelled box."""

    def area(boxes):
        return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])

    top_left = np.maximum(first[:, None, :2], second[:, :2])
    bottom_right = np.minimum(first[:, None, 2:], second[:, 2:])
    shared = np.clip(bottom_right - top_left, 0, None).prod(axis=2)
    return shared / (area(first)[:, None] + area(second) - shared + eps)


@program(lambda rng: (np.concatenate([random_boxes(rng, 300000), rng.random((300000, 2), np.float32)], 1), (480, 854)))
def undo_letterbox(detections, shape, size=640):
    """Map centre-and-size boxes from the padded model input back to the photograph."""
    gain = min(size / shape[0], size / shape[1])
    boxes = np.copy(detections)
    boxes[:, :2] = detections[:, :2] - detections[:, 2:4] / 2
    boxes[:, 2:4] = detections[:, :2] + detections[:, 2:4] / 2
    boxes[:, [0, 2]] -= (size - shape[1] * gain) / 2
    boxes[:, [1, 3]] -= (size - shape[0] * gain) / 2
    boxes[:, :4] /= gain
    boxes[:, [0, 2]] = boxes[:, [0, 2]].clip(0, shape[1])
    boxes[:, [1, 3]] = boxes[:, [1, 3]].clip(0, shape[0])
    return boxes


@program(lambda rng: (normal32(rng, 48, 17, 64, 48),))
def heatmaps_to_keypoints(heatmaps, threshold=3.5):
    """Locate the peak of each joint's heat map."""
    people, joints, _, width = heatmaps.shape
    flat = heatmaps.reshape((people, joints, -1))
    peak = np.argmax(flat, axis=2)[..., None]
    score = np.take_along_axis(flat, peak, axis=2)
    points = np.tile(peak, (1, 1, 2)).astype(np.float32)
    points[..., 0] %= width
    points[..., 1] //= width
    points *= np.greater(score, threshold)
    return points, expit(score)


@program(lambda rng: (normal32(rng, 21, 384, 384), rng.integers(0, 256, (21, 3), dtype=np.uint8)))
def segmentation_overlay(logits, colours):
    """Pick each pixel's class, with its colour and the entropy of the choice."""
    probability = softmax(logits, axis=0)
    labels = logits.argmax(0)
    return labels.astype(np.uint8), colours[labels], -xlogy(probability, probability).sum(0)


@program(lambda rng: (rng.normal(0, 10, (300000, 3)), np.eye(4) + rng.normal(0, 0.05, (4, 4)), 700.0))
def project_points(points, pose, focal):
    """Move a point cloud into a camera's frame and project it."""
    homogeneous = np.hstack([points, np.ones((len(points), 1))])
    camera = (homogeneous @ pose.T)[:, :3]
    depth = camera[:, 2]
    pixels = focal * camera[:, :2] / np.maximum(depth, 0.1)[:, None] + (640, 360)
    visible = (depth > 0.1) & np.all((pixels >= 0) & (pixels < (1280, 720)), axis=1)
    return pixels, np.linalg.norm(camera, axis=1), visible
