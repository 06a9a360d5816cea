"""Series, and DataFrames of one dtype. This is imported only once a function has met one."""

import functools
from collections.abc import Callable

import pandas as pd

from lanewise.array.registry import Method
from lanewise.interop.tables.pandas import arithmetic, building, forms, methods
from lanewise.interop.tables.pandas.operation import OnPandas
from lanewise.interop.tables.steps import pipe
from lanewise.interop.tables.table import Library, Table


def _values(table: Table) -> object:
    if table.form[5]:
        return forms.values_of(table).copy("F")
    view = table.arrays[0].view()
    view.setflags(write=False)
    return view


def _of_array(name: str) -> Callable[[Table], object]:
    return lambda table: table.world.attribute(table.arrays[0], name)


def _only(kind: type, get: Callable[[Table], object]) -> Callable[[Table], object]:
    return lambda table: get(table) if table.__class__ is kind else NotImplemented


_VIEWS = (
    "T attrs columns copy dtype dtypes empty head iat iloc index loc name ndim rename shape size tail to_numpy values"
)
_SAMPLE = pd.Series([0])

LIBRARY = Library(
    kinds=(pd.Series, pd.DataFrame),
    take_apart=forms.take_apart,
    put_together=forms.put_together,
    are_equal=lambda first, second: bool(first == second),
    options=forms.options,
    operation=OnPandas,
    rules=arithmetic.RULES
    | methods.RULES
    | {getattr(pd, name): methods.RULES[Method(name)] for name in ("isna", "notna")},
    idioms={Method("assign"): building.assign, Method("pipe"): pipe}
    | {kind: functools.partial(building.construct, kind) for kind in (pd.Series, pd.DataFrame)},
    properties={
        "values": _values,
        "index": forms.index_of,
        "name": _only(pd.Series, lambda table: table.read(table.form[1], ".name")),
        "dtype": _only(pd.Series, _of_array("dtype")),
        **{name: _of_array(name) for name in ("shape", "ndim", "size")},
    },
    views=frozenset(_VIEWS.split()),
    indexers=frozenset(map(type, (_SAMPLE.iloc, _SAMPLE.iat, _SAMPLE.loc))),
)
