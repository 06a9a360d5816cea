"""Whether this Python itself runs under QEMU, as in `make test-arm`."""

import os
import shlex

EMULATOR = shlex.split(os.environ.get("LANEWISE_TEST_EMULATOR", ""))
"""What to put before a command that was compiled for this Python's CPU. Without emulation it is empty."""
