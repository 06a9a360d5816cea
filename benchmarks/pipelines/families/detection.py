"""What follows a detector: the number of results depends on the data."""

import numpy as np

from benchmarks.pipelines.catalogue import Input, from_torch, normal, uniform


def _predictions(rng, shape):
    """For each anchor a centre, a size, and the logits of 80 classes. The boxes gather around 40 objects.

    Some scenes have many more detections than others.
    """
    objects = uniform(rng, (40, 4)) * np.float32([640, 640, 150, 150]) + 20
    rows = 1.4 * normal(rng, shape) - np.float32(rng.uniform(5.6, 6.4))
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


def _nms(torch, boxes, scores, limit):
    """One class of one image, with no bound on the count. PyTorch has no such operator, so each exporter is told."""
    inputs = boxes[None], scores[None, None], torch.tensor([2**63 - 1]), torch.tensor([limit])
    if not torch.jit.is_tracing():
        unknown = torch.nonzero(scores).shape[0]
        return torch.onnx.ops.symbolic("NonMaxSuppression", inputs, dtype=torch.int64, shape=(unknown, 3))[:, 2]

    class Suppression(torch.autograd.Function):
        forward = staticmethod(lambda context, *inputs: torch.zeros(2, 3, dtype=torch.int64))
        symbolic = staticmethod(lambda graph, *inputs: graph.op("NonMaxSuppression", *inputs))

    return Suppression.apply(*inputs)[:, 2]


@from_torch(_ANCHORS, _SIZES)
def threshold_top_k_nms(torch, predictions):
    boxes, scores, labels = _decoded(torch, predictions)
    scores, chosen = scores.topk(1000)
    is_kept = scores > 0.15
    scores, chosen = scores[is_kept], chosen[is_kept]
    boxes, labels = boxes[chosen], labels[chosen]
    kept = _nms(torch, boxes, scores, 0.5)
    return boxes[kept], scores[kept], labels[kept]
