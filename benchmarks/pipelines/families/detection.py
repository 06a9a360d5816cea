"""What follows a detector: the number of results depends on the data."""

import numpy as np

from benchmarks.pipelines.catalogue import Input, from_torch, normal, uniform


def _predictions(rng, shape):
    """For each anchor a centre, a size, and the logits of 80 classes. The boxes gather around 40 objects."""
    objects = uniform(rng, (40, 4)) * np.float32([640, 640, 150, 150]) + 20
    rows = 1.4 * normal(rng, shape) - 6
    rows[:, :4] = objects[rng.integers(0, 40, shape[0])] + 5 * normal(rng, (shape[0], 4))
    return rows


_ANCHORS = {"predictions": Input(("anchors", 84), _predictions)}
_SIZES = {"anchors": 2100}, {"anchors": 8400}


def _decoded(torch, predictions):
    centres, halves = predictions[:, :2], predictions[:, 2:4] / 2
    scores, labels = predictions[:, 4:].sigmoid().max(1)
    return torch.cat([centres - halves, centres + halves], 1), scores, labels


@from_torch(_ANCHORS, _SIZES)
def threshold(torch, predictions):
    boxes, scores, labels = _decoded(torch, predictions)
    is_kept = scores > 0.2
    return boxes[is_kept], scores[is_kept], labels[is_kept]


@from_torch(_ANCHORS, _SIZES)
def top_k_boxes(torch, predictions):
    boxes, scores, labels = _decoded(torch, predictions)
    best, chosen = scores.topk(300)
    return boxes[chosen], best, labels[chosen]


@from_torch(_ANCHORS, _SIZES)
def threshold_top_k_nms(torch, predictions):
    import torchvision

    boxes, scores, labels = _decoded(torch, predictions)
    scores, chosen = scores.topk(1000)
    is_kept = scores > 0.15
    scores, chosen = scores[is_kept], chosen[is_kept]
    boxes, labels = boxes[chosen], labels[chosen]
    kept = torchvision.ops.nms(boxes, scores, 0.5)
    return boxes[kept], scores[kept], labels[kept]
