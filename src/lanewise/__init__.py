"""Lanewise compiles element-wise operators and reductions into fused, vectorised, threaded machine code."""

from lanewise import interop as interop
from lanewise.array.registry import FallbackError as FallbackError
from lanewise.gradient import grad as grad
from lanewise.gradient import value_and_grad as value_and_grad
from lanewise.gradient import vjp as vjp
from lanewise.graph import Graph as Graph
from lanewise.graph import Runtime as Runtime
from lanewise.jitted.jit import jit as jit
from lanewise.ops.catalogue import *
from lanewise.runtime import get_num_threads as get_num_threads
from lanewise.runtime import set_num_threads as set_num_threads
from lanewise.runtime import stats as stats

__version__ = "0.2.0"
