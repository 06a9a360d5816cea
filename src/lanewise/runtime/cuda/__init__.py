"""Runs plans on NVIDIA GPUs, through the driver alone. Memory and streams are the caller's."""

from lanewise.runtime.cuda.driver import CudaError, Device, device
from lanewise.runtime.cuda.plan import DevicePlan, bind

__all__ = ["CudaError", "Device", "DevicePlan", "bind", "device"]
