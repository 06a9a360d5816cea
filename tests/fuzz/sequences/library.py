"""Stands for an installed library, whose code `jit` calls and does not follow."""

import sys
from types import ModuleType

_TEXT = """
def write(array):
    array[0] += 1
    return array

def first(array):
    return float(array[0])

def view(array):
    return array[::-1]

def keep(kept, value):
    kept.append(value)
    return value

def stir(kept):
    for value in kept[-3:]:
        if type(value) is list:
            value.append(5)
        elif type(value) is dict:
            value["p"] = 6
        elif hasattr(value, "setflags"):
            value[...] = 7
        elif type(value).__name__ == "function":
            value(1)

def apply(function, value):
    return function(value)

def poke(holder):
    holder.n = 3
    holder.a[1] = 4

def above(value, error):
    if value > 1:
        raise error(value)
    return value
"""

library = sys.modules["fuzzed_library"] = ModuleType("fuzzed_library")
library.__file__ = "site-packages/fuzzed_library.py"
exec(_TEXT, vars(library))
