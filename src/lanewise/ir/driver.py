"""How a compiled loop is called. Its `Driver` is one function that does its scalar work and starts its kernels.

    bool driver(char *const *table, const int64_t *numbers, Run *run, char *scratch)

It gives false if it was interrupted. `run` (see `runtime/native/pool.h`) lends it the thread pool, and may be null.
"""

from lanewise.ir.kernel import Kernel
from lanewise.ir.loops import Driver

TASKS_OF_A_DRIVER = -1
"""Marks its launch."""
STATE, WORKSPACE = "state", "workspace"
"""Two more variables: the node's value, and the memory for what passes between the kernels of one statement."""


def is_scalar_work(kernel: Kernel | Driver) -> bool:
    """Then the driver does it in its own registers."""
    return isinstance(kernel, Kernel) and not any(nest.loops for nest in kernel.nests)
