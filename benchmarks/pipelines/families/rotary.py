"""Rotary embeddings whose cosines and sines are looked up by position."""

import numpy as np

from benchmarks.pipelines.catalogue import Input, from_torch, integers

_INPUTS = {"query": Input(("batch", 16, "length", 64)), "positions": Input(("batch", "length"), integers(2048))}
_SIZES = {"batch": 2, "length": 7}, {"batch": 1, "length": 512}
_ANGLES = np.arange(2048)[:, None] / 10_000 ** (np.arange(32) / 32)
_HALVES = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
_WHOLES = [np.tile(table, 2) for table in _HALVES]


@from_torch(_INPUTS, _SIZES)
def rotary_table(torch, query, positions):
    cosines, sines = (torch.from_numpy(table)[positions].unsqueeze(1) for table in _WHOLES)
    return query * cosines + torch.cat([-query[..., 32:], query[..., :32]], -1) * sines


@from_torch(_INPUTS, _SIZES, opset=23, exporters=("dynamo",))
def rotary_operator(torch, query, positions):
    return torch.onnx.ops.rotary_embedding(query, *map(torch.from_numpy, _HALVES), positions)


@from_torch(_INPUTS, _SIZES)
def rotary_interleaved(torch, query, positions):
    cosines, sines = (torch.from_numpy(table)[positions].unsqueeze(1) for table in _HALVES)
    even, odd, turned = query[..., ::2], query[..., 1::2], torch.empty_like(query)
    turned[..., ::2] = even * cosines - odd * sines
    turned[..., 1::2] = even * sines + odd * cosines
    return turned
