"""The weights that turn a spectrum into mel bands. They are computed on the host, and are a constant of the plan."""

import math

import numpy as np

from lanewise.ir import Node
from lanewise.onnx.operators.elementwise import scalar
from lanewise.onnx.registry import Call, lowers
from lanewise.onnx.tensors import dtype_of

MOST_WEIGHTS = 1 << 26


@lowers("MelWeightMatrix")
def mel_weights(
    call: Call, bands: Node, dft_length: Node, rate: Node, lower: Node, upper: Node, *, output_datatype: int
) -> Node:
    """A column for each band: a triangle over the bins of the spectrum, from one neighbour's peak to the other's."""
    given = {"num_mel_bins": bands, "dft_length": dft_length, "sample_rate": rate}
    count, length, hertz = (call.integers(scalar(node, role), role)[0] for role, node in given.items())
    edges = {"lower_edge_hertz": lower, "upper_edge_hertz": upper}
    low, high = (float(call.scope.read(scalar(node, role), role)) for role, node in edges.items())
    bins = length // 2 + 1
    if min(count, length, hertz) < 1 or bins * count > MOST_WEIGHTS:
        raise ValueError(f"it cannot have {count} bands of a DFT of {length} samples at a rate of {hertz}")
    if not 0 <= low <= high < math.inf or (length + 1) * high // hertz > bins:
        raise ValueError(f"the edges {low} and {high} must rise from 0 to half of the sample rate {hertz}")

    first, last = (2595 * math.log10(1 + edge / 700) for edge in (low, high))
    mels = first + np.arange(count + 2) * ((last - first) / (count + 2))
    frequencies = 700 * (10 ** (mels / 2595) - 1)
    frequencies[0] = low  # the way back from mels may round it into the bin below
    peaks = (length + 1) * frequencies // hertz
    left, centre, right, k = peaks[:-2], peaks[1:-1], peaks[2:], np.arange(bins)[:, None]
    slopes = np.where(
        k < centre, (k - left) / np.maximum(centre - left, 1), (right - k) / np.maximum(right - centre, 1)
    )
    return call.scope.constant(np.where(k == centre, 1, np.maximum(slopes, 0)).astype(dtype_of(output_datatype)))
