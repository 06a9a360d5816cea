"""How a compiled loop is called. Its `Driver` is one function that does its scalar work and starts its kernels.

    bool driver(char *const *table, const int64_t *numbers, Run *run, char *scratch)

The function returns false if it was interrupted. `run` lends it the thread pool, and may be null: see
`runtime/native/pool.h`.
"""

from lanewise.ir.kernel import Kernel
from lanewise.ir.loops import Driver

TASKS_OF_A_DRIVER = -1
"""The task count that tells the runtime that a launch is a driver's."""
STATE, WORKSPACE = "state", "workspace"
"""Variables of every driver: the loop node's value, and the memory for what passes between a statement's kernels."""


def is_scalar_work(kernel: Kernel | Driver) -> bool:
    """Whether a kernel has no loops, so that the driver can do its work in registers."""
    return isinstance(kernel, Kernel) and not any(nest.loops for nest in kernel.nests)
