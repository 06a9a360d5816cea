"""Exports an image preprocessing graph for `main.c` to call.

    python examples/export/export.py build
    cc examples/export/main.c build/preprocess.o -I build -o build/main && build/main 480 640

For Arm, add `aarch64` to the first command and use `aarch64-linux-gnu-gcc` in the second.
"""

import sys

import numpy as np

import lanewise as lw

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def preprocessing() -> lw.Runtime:
    """From interleaved bytes to normalised planes, and each plane's mean."""
    g = lw.Graph()
    image = g.input("image", ("height", "width", 3), np.uint8)
    planes = ((image.astype(np.float32) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)
    g.output("planes", planes)
    g.output("means", planes.mean(axis=(1, 2)))
    return g.compile()


if __name__ == "__main__":
    folder = sys.argv[1] if len(sys.argv) > 1 else "build"
    target = sys.argv[2] if len(sys.argv) > 2 else None
    print("wrote", *preprocessing().export(folder, "preprocess", target))
