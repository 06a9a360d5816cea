"""ONNX files with damaged bytes or fields. Each must be refused with a message, or load and then run or say why not."""

import random
import traceback

import numpy as np
import onnx

from lanewise.cli.arrays import completed
from lanewise.ir import sizes
from lanewise.onnx import ModelError, load
from lanewise.onnx.registry import STANDARD
from tests.onnx.models import model

QUICK = 300
MOST_ELEMENTS = 100_000
"""A damaged size may ask for any amount of memory and time, so larger cases are loaded but not run."""
NUMBERS = [0, 1, 2, 3, 5, 7, 9, 13, 17, -1, -2, -5, 2**31, -(2**31), 2**63 - 1, -(2**63)]
MODELS = [
    model(
        """(uint8[h, w, 3] x) => (float[1, 3, ?, ?] y) <float[3] m = {1, 2, 3}, int64[1] z = {0},
        int64[8] p = {0, 0, 1, 1, 0, 0, 2, 0}> { f = Cast<to=1>(x)  c = Sub(f, m)  t = Transpose<perm=[2, 0, 1]>(c)
        u = Unsqueeze(t, z)  i = InstanceNormalization<epsilon=0.1>(u, m, m)  y = Pad<mode="reflect">(i, p) }"""
    ),
    model(
        """(float[n, 6] x, int64[2] k) => (y, b) <int64[1] a = {1}, int64[1] e = {-1}, int64 o = {0}, float q = {0.5}> {
        s = Shape(x)  g = Gather(s, o)  r = Range(o, g, g)  v = Concat<axis=0>(e, a)  w = Reshape(x, v)
        l = Slice(w, a, e)  p, t = Split<axis=1, num_outputs=2>(x)  m = Softmax<axis=-1>(p)  h = Gather<axis=1>(m, k)
        b = QuantizeLinear(h, q)  d = ReduceMean<keepdims=0>(l, a)  j = ArgMax<select_last_index=1>(d)
        y = Add(j, r) }"""
    ),
    model(
        """(float[2, 4] x) => (y) <int64[2] r = {2, 1}, float[4] w = {1, 2, 3, 4}> { c = Constant<value=float[1] {2}>()
        t = Tile(x, r)  g = Gemm<transB=1>(t, t, c)  n = LayerNormalization<axis=1>(g, w)  y = local.F<k=0.5>(n) }""",
        functions='<domain: "local", opset_import: ["" : 21]> F <k> (a) => (b) { b = Elu<alpha: float = @k>(a) }',
    ),
]


def _damage_bytes(rng, data):
    start = rng.randrange(len(data))
    end = min(len(data), start + rng.choice([1, 1, 1, 4, 30]))
    middle = rng.choice(
        [b"", rng.randbytes(end - start), bytes([data[start] ^ 1 << rng.randrange(8)]) + data[start + 1 : end]]
    )
    return data[:start] if rng.random() < 0.1 else data[:start] + middle + data[end:]


def _damage_field(rng, proto):
    messages, fields = [proto], []
    for message in messages:
        for field, value in message.ListFields():
            fields.append((message, field, value))
            if field.message_type:
                messages += value if field.is_repeated else [value]
    message, field, value = rng.choice(fields)
    if field.message_type or rng.random() < 0.15:
        if field.is_repeated:
            del value[rng.randrange(len(value))]
        else:
            message.ClearField(field.name)
        return
    names = [name for node in proto.graph.node for name in node.output]
    options = {
        field.CPPTYPE_STRING: [b"", b"edge"] if field.type == field.TYPE_BYTES else ["", "x", *names],
        field.CPPTYPE_FLOAT: [0, -1, np.inf, np.nan],
        field.CPPTYPE_INT64: NUMBERS,
    }.get(field.cpp_type, range(14))
    new = rng.choice(sorted(STANDARD) if field.name == "op_type" else options)
    if field.is_repeated:
        value[rng.randrange(len(value))] = new
    else:
        setattr(message, field.name, new)


def damaged(rng):
    proto = onnx.ModelProto.FromString(rng.choice(MODELS).SerializeToString())
    if rng.random() < 0.3:
        return _damage_bytes(rng, proto.SerializeToString())
    for _ in range(rng.randint(1, 2)):
        _damage_field(rng, proto)
    return proto.SerializeToString()


def _is_small(shapes, named):
    return all(sizes.evaluate(sizes.product(shape), named) <= MOST_ELEMENTS for shape in shapes)


def check(seed):
    rng = random.Random(seed)
    try:
        runtime = load(damaged(rng))
    except ModelError as error:
        _assert_deliberate(error)
        return
    named = {label: rng.choice([1, 4, 7]) for declared in runtime.inputs.values() for label in declared.labels if label}
    if not _is_small([declared.shape or () for declared in runtime.inputs.values()], named):
        return
    try:
        inputs = completed({}, runtime.inputs, [f"{label}={size}" for label, size in named.items()])
        if _is_small([node.shape for node in runtime.explain(inputs).executables[0].program.nodes], named):
            assert list(runtime.run(inputs)) == list(runtime.outputs)
    except (ValueError, TypeError, IndexError) as error:
        _assert_deliberate(error)


def _assert_deliberate(error):
    """The first cause must be a `raise` of ours, or the refusal of a library that we hand the file to."""
    is_read = "cannot read tensor" in str(error)
    while error.__cause__ is not None:
        error = error.__cause__
    last = traceback.extract_tb(error.__traceback__)[-1]
    assert is_read or last.line.startswith("raise") or "lanewise" not in last.filename, (error, last)
