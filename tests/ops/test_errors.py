"""Bad input gets NumPy's kind of exception, with a message that names the operator and the value."""

import re

import numpy as np
import pytest
from numpy.exceptions import AxisError

import lanewise as lw

X, BYTES = np.ones((2, 3, 4), np.float32), np.ones((2, 3, 4), np.uint8)
ERRORS = [
    (lambda: lw.bitwise_and(X, X), TypeError, "bitwise_and does not take float32; it takes bool, integers"),
    (lambda: lw.negative(X > 0), TypeError, "negative does not take bool"),
    (lambda: lw.gelu(BYTES), TypeError, "gelu does not take uint8; it takes floats"),
    (lambda: lw.count_leading_zeros(X), TypeError, "count_leading_zeros does not take float32"),
    (lambda: lw.layer_norm(BYTES), TypeError, "layer_norm does not take uint8"),
    (lambda: lw.exp(np.zeros(3, "m8[s]")), TypeError, "exp: Lanewise has no kernels for timedelta64"),
    (lambda: lw.sum(np.array(["a"])), TypeError, "sum: Lanewise has no kernels for <U1"),
    (lambda: lw.astype(X, object), TypeError, "astype does not take object"),
    (lambda: lw.add(X), TypeError, "add: missing a required argument: 'y'"),
    (lambda: lw.add(X, None), TypeError, "add: an operand must be an array or a number, not NoneType"),
    (lambda: lw.relu(X, alpha=1), TypeError, "relu: got an unexpected keyword argument 'alpha'"),
    (lambda: lw.add(BYTES, 300), OverflowError, "add: Python integer 300 out of bounds for uint8"),
    (
        lambda: lw.add(X, X.T),
        ValueError,
        "add: operands could not be broadcast together with shapes (2, 3, 4) (4, 3, 2)",
    ),
    (lambda: lw.gelu(X, "fast"), ValueError, """gelu: approximate must be "none" or "tanh", not 'fast'"""),
    (lambda: lw.clip(BYTES, 300), OverflowError, "clip: Python integer 300 out of bounds for uint8"),
    (lambda: lw.celu(X, 0), ValueError, "celu: alpha must not be 0"),
    (lambda: lw.elu(X, "big"), TypeError, "elu: alpha must be a number, not 'big'"),
    (lambda: lw.round(X, 1.5), TypeError, "round: decimals must be an integer, not 1.5"),
    (lambda: lw.prelu(X, np.ones(5), 1), ValueError, "prelu: slope has 5 values, but axis 1 of x (2, 3, 4) has 3"),
    (lambda: lw.prelu(X, np.ones(3)), ValueError, "prelu: slope of shape (3,) cannot be broadcast to (2, 3, 4)"),
    (lambda: lw.prelu(X, X, axis=1), ValueError, "prelu: with an axis, slope must be 1-D"),
    (
        lambda: lw.quantize(X, -0.5, 0),
        ValueError,
        "quantize: scale must be positive and finite in float32, but it is -0.5",
    ),
    (lambda: lw.quantize(X, 1e-60, 0), ValueError, "but it is 1e-60"),
    (lambda: lw.quantize(X, np.array([1, -2.5, 1]), 0, axis=1), ValueError, "but it is -2.5"),
    (lambda: lw.dequantize(BYTES, np.nan, 0), ValueError, "dequantize: scale must be positive and finite"),
    (lambda: lw.quantize(X, 1, 200, np.int8), ValueError, "quantize: zero_point 200 is outside the range of int8"),
    (lambda: lw.dequantize(BYTES, 1, np.array([0, -7]), 0), ValueError, "dequantize: zero_point -7 is outside"),
    (lambda: lw.quantize(X, 1, 0.5), TypeError, "quantize: zero_point must be an integer, not 0.5"),
    (lambda: lw.quantize(X, 1, 0, np.float16), TypeError, "not float16"),
    (lambda: lw.dequantize(X, 1, 0), TypeError, "dequantize does not take float32"),
    (lambda: lw.quantize(X, np.ones(2), 0, axis=2), ValueError, "quantize: scale has 2 values, but axis 2 of x"),
    (lambda: lw.quantize(X, X, 0, axis=2, block_size=2), ValueError, "in blocks of 2 needs (2, 3, 2)"),
    (lambda: lw.quantize(X, X, 0, block_size=1), ValueError, "quantize: block_size must be positive and needs an axis"),
    (lambda: lw.sum(X, 3), AxisError, "sum of shape (2, 3, 4): axis 3 is out of bounds"),
    (lambda: lw.mean(X, (0, -3)), ValueError, "mean: repeated axis in (0, -3)"),
    (lambda: lw.argmax(X, (0, 1)), TypeError, "argmax: axis must be an integer, not (0, 1)"),
    (lambda: lw.max(X[:0], 0), ValueError, "max: zero-size array"),
    (lambda: lw.argmin(X[:0]), ValueError, "argmin: zero-size array"),
    (lambda: lw.global_max_pool(X, 3), ValueError, "global_max_pool: x (2, 3, 4) cannot have 3 spatial axes"),
    (lambda: lw.layer_norm(X, np.ones(3)), ValueError, "layer_norm: weight of shape (3,) cannot be broadcast"),
    (lambda: lw.rms_norm(X, eps=-1), ValueError, "rms_norm: eps must not be negative, but it is -1"),
    (
        lambda: lw.reshape(X, (5, -1)),
        ValueError,
        "reshape: cannot reshape an array of shape (2, 3, 4) into shape (5, -1)",
    ),
    (lambda: lw.squeeze(X, 1), ValueError, "squeeze: axis 1 of shape (2, 3, 4) does not have length 1"),
    (lambda: lw.permute_dims(X, (0, 1)), ValueError, "permute_dims: axes (0, 1) do not match the shape (2, 3, 4)"),
    (
        lambda: lw.broadcast_to(X, (3, 4)),
        ValueError,
        "broadcast_to: x of shape (2, 3, 4) cannot be broadcast to (3, 4)",
    ),
    (lambda: lw.concat([X, X.T]), ValueError, "concat: the shapes (2, 3, 4) and (4, 3, 2) differ off axis 0"),
    (lambda: lw.stack([]), ValueError, "stack: need at least one array"),
    (lambda: lw.concat(x for x in X), TypeError, "concat: the arrays must be in a list or a tuple, not a generator"),
    (lambda: lw.pad(X, -1), ValueError, "pad: pad_width -1 has a negative width"),
    (lambda: lw.pad(X[:0], 1, "edge"), ValueError, "pad: the mode 'edge' cannot extend empty axis 0"),
    (lambda: lw.take(X, [0, -4], 1), IndexError, "take: index -4 is out of bounds for axis 1 with size 3"),
    (lambda: lw.take(X, 24), IndexError, "take: index 24 is out of bounds"),
    (lambda: lw.take(X[:0], [0], 0), IndexError, "take: cannot do a non-empty take"),
    (lambda: lw.take(X, [0.5]), TypeError, "take: indices must be integers, not float64"),
]


@pytest.mark.parametrize(("call", "kind", "message"), ERRORS, ids=[message[:40] for *_, message in ERRORS])
def test_message(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()


def test_an_error_in_the_data_writes_nothing():
    out = np.full(2, 7, np.float32)
    with pytest.raises(IndexError):
        lw.take(X, np.array([0, 99]), out=out)
    assert out.tolist() == [7, 7]
