"""Series and DataFrames of NumPy's numbers. This is imported only once a function has met one."""

import functools

import pandas as pd

from lanewise.array.registry import Method
from lanewise.capture.world import World
from lanewise.interop.tables.pandas import arithmetic, building, forms, methods, reductions, shortcuts, versions
from lanewise.interop.tables.pandas.operation import OnPandas
from lanewise.interop.tables.table import Library, Table, of_array, only_of

if versions.IS_PANDAS_2:
    from pandas.errors import _chained_assignment_method_msg, _chained_assignment_msg
else:
    from pandas.errors.cow import _chained_assignment_method_msg, _chained_assignment_msg


def _values(table: Table) -> object:
    """`.values`: a copy if the columns lie apart, and else a view, which copy-on-write makes read-only."""
    if table.form[forms.IS_SPLIT]:
        return forms.values_of(table).copy("F")
    view = table.arrays[0].view()
    if versions.copies_on_write(table.world):
        view.setflags(write=False)
    return view


def _lost_write(world: World, method: str | None) -> tuple[str, type[Warning]] | None:
    if method not in (None, *_WARNING_METHODS) or not versions.copies_on_write(world):
        return None
    return _chained_assignment_method_msg if method else _chained_assignment_msg, pd.errors.ChainedAssignmentError


_WARNING_METHODS = ("bfill", "clip", "ffill", "fillna", "interpolate", "mask", "replace", "where")
_VIEWS = (
    "T attrs columns copy dtype dtypes empty head iat iloc index loc name ndim rename shape size tail to_numpy values"
)
_SAMPLE = pd.Series([0])

LIBRARY = Library(
    kinds=(pd.Series, pd.DataFrame),
    take_apart=forms.take_apart,
    put_together=forms.put_together,
    are_equal=lambda first, second: bool(first == second),
    options=versions.options,
    operation=OnPandas,
    rules=arithmetic.RULES
    | methods.RULES
    | reductions.RULES
    | {getattr(pd, name): methods.RULES[Method(name)] for name in ("isna", "notna")},
    idioms={Method("assign"): building.assign, Method("pipe"): building.pipe}
    | {kind: functools.partial(building.construct, kind) for kind in (pd.Series, pd.DataFrame)},
    properties={
        "values": _values,
        "index": forms.index_of,
        "name": only_of(pd.Series, lambda table: table.read(table.form[forms.NAME], ".name")),
        "dtype": only_of(pd.Series, of_array("dtype")),
        **{name: of_array(name) for name in ("shape", "ndim", "size")},
    },
    views=frozenset(_VIEWS.split()),
    indexers=frozenset(map(type, (_SAMPLE.iloc, _SAMPLE.iat, _SAMPLE.loc))),
    is_declined=shortcuts.is_declined,
    ignores_copy=pd.__version__.startswith("2.2."),
    lost_write=_lost_write,
    share=forms.share,
)
