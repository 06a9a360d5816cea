"""Everyday NumPy jobs, written the way applications write them. `python -m benchmarks.programs` times them."""

from benchmarks.programs import audio, detection, finance, geoscience, image, learning, simulation
from benchmarks.programs.catalogue import PROGRAMS

__all__ = ["PROGRAMS", "audio", "detection", "finance", "geoscience", "image", "learning", "simulation"]
