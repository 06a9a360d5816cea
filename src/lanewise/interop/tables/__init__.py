"""pandas's and xarray's objects under `jit`. A *table* is either's: arrays of numbers, and labels.

A step takes a real table apart. Its arrays become lazy ones, its form is guarded, and its labels stay in a register.
An operation is done twice: on the lazy arrays by a rule of ours, and on tiny models by the library, which tells the
result's form, its dtypes and where each label comes from. A step puts a result together when other code needs it.
"""

from lanewise.interop.tables.extension import Tables

__all__ = ["Tables"]
