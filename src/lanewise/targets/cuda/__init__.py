"""NVIDIA GPUs. A kernel becomes the program of one thread (`simt.py`), which is rendered for NVPTX."""

from dataclasses import dataclass

from lanewise.ir import Node
from lanewise.ir.kernel import Kernel
from lanewise.targets import half
from lanewise.targets.cuda.lower import lower
from lanewise.targets.cuda.render import render
from lanewise.targets.target import Grain, Target

ARCHITECTURES = (75, 80)
"""The compute capabilities that we write PTX for. We use nothing newer, and the driver compiles for later GPUs."""


@dataclass(frozen=True)
class Cuda(Target):
    grain = Grain(
        small=1 << 13,
        strip=128,  # a warp's 16-byte loads
        many_tiles=256,  # two blocks for each multiprocessor of a large GPU
        largest_tile=1 << 15,
        reused_bytes=48 << 10,  # all the blocks that run at once share the second-level cache
        streamed_bytes=64 << 10,  # about five turns of a block over three arrays
        most_chunks=1024,
        least_chunk=1 << 13,
        has_firm_budget=True,
    )

    def has_instruction(self, node: Node) -> bool:
        return node.attr.function in half.INSTRUCTIONS

    def render(self, kernel: Kernel, name: str) -> str:
        return render(lower(kernel), name)


def cuda(capability: int) -> Cuda:
    """The target for a GPU of this compute capability, in tenths: 75 is 7.5."""
    usable = [architecture for architecture in ARCHITECTURES if architecture <= capability]
    if not usable:
        raise RuntimeError(f"Lanewise needs a GPU of compute capability 7.5 or later, and this has {capability / 10}")
    # PTX 8.1 raised the room for a kernel's arguments from 4 to 32 KB.
    return Cuda(f"sm_{usable[-1]}", "nvptx64-nvidia-cuda", f"sm_{usable[-1]}", "+ptx81")
