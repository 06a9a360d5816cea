"""Exports a runtime, links it into a C program, and runs that. Arm code runs under qemu on other machines."""

import platform
import shutil
import subprocess

import numpy as np

_MAIN = """\
#include <stdio.h>
#include <stdlib.h>
#include "pipeline.h"

/* The arguments are the named sizes, then the bytes of each array. The arrays come and go through the streams. */
int main(int count, char **words) {{
    enum {{ SIZES = {sizes}, INPUTS = {inputs}, ARRAYS = {arrays} }};
    int64_t n[SIZES + ARRAYS], *bytes = n + SIZES;
    void *arrays[ARRAYS];
    for (int k = 1; k < count; k++) n[k - 1] = atoll(words[k]);
    for (int k = 0; k < ARRAYS; k++) arrays[k] = malloc(bytes[k] + 1);
    for (int k = 0; k < INPUTS; k++) if (fread(arrays[k], 1, bytes[k], stdin) != (size_t)bytes[k]) return 100;
    int64_t capacity = pipeline_workspace_size({size_arguments});
    int status = pipeline_run({run_arguments}, malloc(capacity + 1), capacity);
    for (int k = INPUTS; k < ARRAYS; k++) fwrite(arrays[k], 1, bytes[k], stdout);
    return status;
}}
"""
IS_ARM = platform.machine() == "aarch64"
CAN_RUN_ARM = IS_ARM or all(map(shutil.which, ["aarch64-linux-gnu-gcc", "qemu-aarch64"]))


class Program:
    def __init__(self, runtime, folder, target=None):
        code, _ = runtime.export(folder, "pipeline", target)
        self._inputs = {name: declared for name, declared in runtime.inputs.items() if declared.default is None}
        names = {label for declared in self._inputs.values() for label in declared.labels if label}
        counts = {"sizes": len(names), "inputs": len(self._inputs), "arrays": len(self._inputs) + len(runtime.outputs)}
        sizes, arrays = [f"n[{k}]" for k in range(len(names))], [f"arrays[{k}]" for k in range(counts["arrays"])]
        text = _MAIN.format(size_arguments=", ".join(sizes), run_arguments=", ".join(sizes + arrays), **counts)
        (folder / "main.c").write_text(text)
        is_emulated = target == "aarch64" and not IS_ARM
        compiler = ["aarch64-linux-gnu-gcc", "-static"] if is_emulated else ["cc"]
        subprocess.run([*compiler, folder / "main.c", code, "-o", folder / "main"], check=True)
        self._command = [*["qemu-aarch64"] * is_emulated, folder / "main"]

    def run(self, arrays, like):
        """The outputs, which must have the shapes and dtypes of the arrays in `like`."""
        given = [arrays[name] for name in self._inputs]
        pairs = [zip(each.labels, x.shape, strict=True) for each, x in zip(self._inputs.values(), given, strict=True)]
        sizes = {label: size for pair in pairs for label, size in pair if label}
        numbers = map(str, [*sizes.values(), *(x.nbytes for x in (*given, *like))])
        data = b"".join(x.tobytes() for x in given)
        data = subprocess.run([*self._command, *numbers], input=data, stdout=subprocess.PIPE, check=True).stdout
        starts = np.cumsum([0, *(x.nbytes for x in like)])
        return [np.frombuffer(data, x.dtype, x.size, at).reshape(x.shape) for x, at in zip(like, starts, strict=False)]
