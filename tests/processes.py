"""Runs a test's script in a process of its own, and gives such scripts ways to watch and disturb their process."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import psutil

PRELUDE = "import os, signal, sys, threading, time\nimport numpy as np\nimport lanewise as lw\n"


def run_script(folder, text, **environment):
    """Gives the finished process, which must have succeeded."""
    script = folder / "script.py"
    script.write_text(PRELUDE + textwrap.dedent(text), encoding="utf-8")
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path, **environment}
    process = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, f"exit status {process.returncode}\n{process.stdout}{process.stderr}"
    return process


def thread_count():
    """Of this process, with the threads that Python does not know."""
    return psutil.Process().num_threads()


def resident_bytes():
    return psutil.Process().memory_info().rss


def limit_memory(more_bytes):
    """Lets this process's address space grow by no more than that. See `needs_memory_limit`."""
    process = psutil.Process()
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + more_bytes, psutil.RLIM_INFINITY))


def press_ctrl_c(seconds):
    """After that time. On Windows `os.kill` would end the process."""
    threading.Timer(seconds, signal.raise_signal, [signal.SIGINT]).start()
