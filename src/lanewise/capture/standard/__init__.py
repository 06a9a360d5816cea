"""The functions of Python's own that look at the structure of their arguments, and so must understand stand-ins.

Each gives `NotImplemented` to leave its call to the usual way.
"""

from lanewise.capture.standard import consumers, iterators, objects, spelled
from lanewise.capture.standard.registry import HANDLERS

__all__ = ["HANDLERS", "consumers", "iterators", "objects", "spelled"]
