"""Handlers for the built-in and standard functions that look into their arguments, and so must understand stand-ins.

A handler gives `NotImplemented` to leave its call to the usual way.
"""

from lanewise.capture.standard import consumers, iterators, objects, spelled
from lanewise.capture.standard.registry import HANDLERS

__all__ = ["HANDLERS", "consumers", "iterators", "objects", "spelled"]
