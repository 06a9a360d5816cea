"""Lanewise compiles element-wise operators and reductions into fused, vectorised, threaded machine code."""

from lanewise.ops.catalogue import *
