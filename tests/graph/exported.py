"""Calls an exported graph from Python, as a shared library."""

import ctypes
import subprocess
import sys
import uuid

import numpy as np

from tests.targets.foreign import zig

OK, BAD_SIZES, BAD_MEMORY, BAD_DATA = range(4)
GUARD = 256


def shared_library(code):
    """Links the object with no other library. The name is new, since a system loads one path only once."""
    path = code.with_name(f"{uuid.uuid4().hex}.library")
    if sys.platform == "win32":
        exports = [f"/export:graph_{name}" for name in ("output_shapes", "workspace_size", "run")]
        zig("lld-link", "/dll", "/noentry", "/nodefaultlib", *exports, f"/out:{path}", code, folder=code.parent)
    else:
        alone = [] if sys.platform == "darwin" else ["-nostdlib"]  # Apple's linker insists on libSystem
        subprocess.run(["cc", "-shared", *alone, code, "-o", path], check=True)
    return ctypes.CDLL(str(path))


class Exported:
    def __init__(self, runtime, folder):
        code, _ = runtime.export(folder, "graph")
        self.library = shared_library(code)
        self.library.graph_workspace_size.restype = ctypes.c_int64
        self.inputs = {name: declared for name, declared in runtime.inputs.items() if declared.default is None}
        self.results = runtime._segments[-1].variants.general.outcome.results

    def run(self, arrays, shortfall=0):
        """The status and the outputs. Nothing past the workspace may be written."""
        arrays = [np.asarray(arrays[name], order="C") for name in self.inputs]
        pairs = [zip(spec.labels, x.shape, strict=True) for spec, x in zip(self.inputs.values(), arrays, strict=True)]
        sizes = [*{label: ctypes.c_int64(size) for pair in pairs for label, size in pair if label}.values()]
        shapes = [np.zeros(node.ndim, np.int64) for node in self.results]
        if status := self.library.graph_output_shapes(*sizes, *(shape.ctypes for shape in shapes)):
            return status, []
        outputs = [np.empty(shape, node.dtype) for shape, node in zip(shapes, self.results, strict=True)]
        capacity = self.library.graph_workspace_size(*sizes) - shortfall
        workspace = np.full(capacity + GUARD, 0xAB, np.uint8)
        pointers = [array.ctypes for array in (*arrays, *outputs, workspace)]
        status = self.library.graph_run(*sizes, *pointers, ctypes.c_int64(capacity))
        assert (workspace[capacity:] == 0xAB).all()
        return status, outputs
