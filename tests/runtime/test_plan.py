"""Bound plans, on a kernel written by hand."""

import sys

import numpy as np
import pytest

from lanewise.runtime._native import BoundPlan
from tests.runtime.handwritten import INT64, check, launch, plan, vector


def test_no_tasks_means_no_call():
    check(plan(0), 0)  # the kernel does one task before it looks at the end of its range


@pytest.mark.parametrize(
    "arrays", [(), (np.arange(5),), (np.arange(8)[::2],), (np.arange(4.0),), (np.arange(4, dtype=">i8"),), ([1] * 4,)]
)
def test_refuses_inputs_that_it_was_not_compiled_for(arrays):
    with pytest.raises(ValueError, match=r"input 0|takes 1 array"):
        plan(4).run(arrays, b"")


def test_refuses_to_write_to_a_read_only_input():
    x = np.arange(4)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="input 1"):
        BoundPlan((vector(4), vector(4, written=True)), (), 0, (launch(4, 0),)).run((x, x), b"")


def test_host_calls_see_every_position_of_the_table():
    def to_workspace(workspace, output, parameter):
        assert (workspace.ctypes.data % 64, output.flags.writeable) == (8, False)
        np.add(output, parameter, out=workspace)

    workspace = vector(4, 3, written=True, offset=8)
    steps = (
        launch(4, 10**9),
        (to_workspace, (workspace, vector(4, 1), (2, 0, INT64, (), (), False))),
        (np.copyto, (vector(4, 1, written=True), workspace)),
    )
    seconds = np.zeros(3)
    (result,) = BoundPlan((vector(4),), (vector(4),), 40, steps).run((np.arange(4),), np.int64(100).tobytes(), seconds)
    assert result.tolist() == [101, 104, 107, 110]
    assert seconds.all()


def test_a_host_call_may_raise_and_keep_its_arrays():
    def fail(workspace):
        workspace[:] = 7
        raise KeyError(workspace)

    x = np.arange(4)
    references = sys.getrefcount(x)
    bound = BoundPlan((vector(4),), (), 1 << 23, ((fail, (vector(1 << 20, 2, written=True),)),))
    with pytest.raises(KeyError) as caught:
        bound.run((x,), b"")
    check(plan(1 << 20), 1 << 20)
    assert (caught.value.args[0] == 7).all()
    assert sys.getrefcount(x) == references


@pytest.mark.parametrize(("outputs", "workspace"), [((vector(4), vector(1 << 55)), 0), ((), 1 << 58), ((), 2**63 - 1)])
def test_a_failed_allocation_raises(outputs, workspace):
    with pytest.raises(MemoryError):
        BoundPlan((), outputs, workspace, ()).run((), b"")
    assert np._core.multiarray.get_handler_name() == "default_allocator"
