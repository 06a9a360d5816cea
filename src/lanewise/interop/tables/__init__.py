"""pandas's and xarray's objects under `jit`. A *table* is one of either library's: arrays of numbers, and labels.

A step takes a real table apart. Its arrays become lazy ones, its *form* (its class, axes and attributes' keys) is
guarded, and its *labels* (names, indexes and attributes' values) stay in a register. An operation is then done twice:
on the lazy arrays by a rule of ours, and by the library on *models*, which are tiny tables of the same form. That tells
the result's form, its dtypes and where each label comes from. A step puts a result together when other code needs it.
"""

from lanewise.interop.tables.extension import Tables

__all__ = ["Tables"]
