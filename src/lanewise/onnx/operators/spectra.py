"""Fourier transforms. Framing, windows and padding fuse with what comes before."""

from lanewise import ir
from lanewise.graph.regions.conditions import Condition
from lanewise.ir import Affine, Node, Size, affine
from lanewise.onnx.operators.elementwise import scalar
from lanewise.onnx.registry import Call, flag, lowers
from lanewise.ops import fourier
from lanewise.ops.promotion import widened
from lanewise.ops.requirements import require_equal
from lanewise.ops.shapes import checked_axis


@lowers("DFT")
def dft(
    call: Call, x: Node, length: Node | None = None, axis: Node | int | None = None, *, inverse: int, onesided: int
) -> Node:
    is_inverse, is_one_sided = flag(inverse, "inverse"), flag(onesided, "onesided")
    x = _with_parts(call, x, 1 if is_one_sided and not is_inverse else None)
    (given,) = call.integers(scalar(axis, "axis"), "axis") if isinstance(axis, Node) else [-2 if axis is None else axis]
    if (chosen := checked_axis("DFT", given, x.shape)) == x.ndim - 1:
        raise ValueError(f"axis cannot be {given}: the last one has the real and imaginary parts")
    order = [*(k for k in range(x.ndim - 1) if k != chosen), chosen, x.ndim - 1]
    x, is_to_real = ir.permute(x, order), is_inverse and is_one_sided
    usual = 2 * (x.shape[-2] - 1) if is_to_real else x.shape[-2]
    count = _positive(call, usual if length is None else length, "dft_length")
    result = fourier.transform(x, count, is_inverse, is_one_sided, call.label)
    return ir.permute(result, [order.index(k) for k in range(x.ndim)])


@lowers("STFT")
def stft(
    call: Call, x: Node, step: Node, window: Node | None = None, length: Node | None = None, *, onesided: int
) -> Node:
    """PyTorch's exporters leave out a real signal's axis of parts."""
    is_one_sided = flag(onesided, "onesided")
    if x.ndim not in (2, 3):
        raise ValueError(f"the signal must have a batch axis, samples and their parts, but its shape is {x.shape}")
    if window is not None and window.ndim != 1:
        raise ValueError(f"the window must be 1-D, but its shape is {window.shape}")
    x = _with_parts(call, x if x.ndim == 3 else ir.reshape(x, (*x.shape, 1)), 1 if is_one_sided else None)
    batch, samples, parts = x.shape
    usual = samples if window is None else window.shape[0]
    hop = _positive(call, step, "frame_step")
    width = _positive(call, usual if length is None else length, "frame_length")
    call.scope.require(Condition(width, "<=", samples), f"a frame of {width} is longer than the signal of {samples}")
    shape = (batch, (samples - width) // hop + 1, width, parts)
    frames = ir.view(x, shape, (affine.along(0, 4), Affine(0, (0, hop, 1, 0)), affine.along(3, 4)))
    if window is not None:
        require_equal(usual, width, f"the window has {usual} values, but frame_length is {width}")
        frames = frames * ir.view(widened(window), shape, (affine.along(2, 4),))
    return fourier.transform(frames, width, False, is_one_sided, call.label)


def _with_parts(call: Call, x: Node, only: int | None) -> Node:
    """The signal with a last axis of fixed length: 1 if it is real, and 2 if it is complex. `only` demands the 1."""
    if x.ndim < 2:
        raise ValueError(f"the input needs an axis of samples and one of parts, but its shape is {x.shape}")
    parts = x.shape[-1]
    if only is None and call.scope.path.decide(Condition(parts, "==", 2)):
        return widened(ir.slice_axis(x, x.ndim - 1, 0, 2))
    wanted = "1, or 2 for complex numbers" if only is None else "1, since only a real signal has a one-sided spectrum"
    call.scope.require(Condition(parts, "==", 1), f"the shape is {x.shape}, but the last axis must be {wanted}")
    return widened(ir.slice_axis(x, x.ndim - 1, 0, 1))


def _positive(call: Call, given: Node | Size, role: str) -> Size:
    (size,) = call.sizes(scalar(given, role), role) if isinstance(given, Node) else [given]
    call.scope.require(Condition(1, "<=", size), f"{role} must be positive, not {size}")
    return size
