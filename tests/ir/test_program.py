import numpy as np
import pytest

from lanewise import ir
from lanewise.ir.dtypes import FLOAT32, INT32
from lanewise.ir.interpreter import interpret
from lanewise.ir.printer import format_program
from lanewise.ir.verifier import MalformedProgram, verify


def scaled(number, make=ir.parameter):
    x = ir.placeholder(FLOAT32, (2, 3))
    return ir.Program((x,), (ir.reduce("add", x * make(number, FLOAT32), [1]),))


def test_printing():
    assert format_program(scaled(2)).splitlines() == [
        "%0: float32[2, 3] = input strides [12, 4]",
        "%1: float32[] = parameter 2.0",
        "%2: float32[2, 3] = multiply(%0, %1)",
        "%3: float32[2] = reduce add(%2) along (1,)",
        "return %3",
    ]


def test_the_fingerprint_ignores_parameters_but_not_constants():
    assert scaled(2).fingerprint() == scaled(3).fingerprint()
    assert scaled(0.0, ir.constant).fingerprint() != scaled(-0.0, ir.constant).fingerprint()


def test_every_node_reads_an_input_as_it_was_before_the_writes():
    x = ir.placeholder(INT32, (3,))
    shifted = ir.update(x, ir.slice_axis(x, 0, 0, 2), ir.slab(1, 0, 1))
    array = np.array([1, 2, 3], np.int32)
    (doubled,) = interpret(ir.Program((x,), (x + x,), ((x, shifted),)), [array])
    assert (array.tolist(), doubled.tolist()) == ([1, 1, 2], [2, 4, 6])


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ir.slice_axis(x, 0, 2, 3),
        lambda x: ir.slice_axis(x, 0, 1, 3, -1),
        lambda x: ir.update(x, x, ir.slab(1, 0, 1)),
        lambda x: ir.reshape(x, (5,)),
        lambda x: ir.gather(x, [ir.cast(x, INT32)]),
        lambda x: ir.reduce("xor", x, [0]),
        lambda x: x + ir.placeholder(FLOAT32, (4,)),
        lambda x: ir.Node("add", (x, ir.cast(x, INT32)), FLOAT32, (4,)),
    ],
)
def test_the_verifier_refuses(build):
    x = ir.placeholder(FLOAT32, (4,))
    with pytest.raises(MalformedProgram):
        verify(ir.Program((x,), (build(x),)))
