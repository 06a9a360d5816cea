"""Renders kernels as loops over explicit vectors, for any CPU."""

from lanewise.targets.cpu.target import Cpu

__all__ = ["Cpu"]
