"""Runs a test's script in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

PRELUDE = "import os, signal, sys, threading, time\nimport numpy as np\nimport lanewise as lw\n"


def run_script(folder, text, **environment):
    """Gives the finished process, which must have succeeded."""
    script = folder / "script.py"
    script.write_text(PRELUDE + textwrap.dedent(text))
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path, **environment}
    process = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, f"exit status {process.returncode}\n{process.stdout}{process.stderr}"
    return process
