"""scikit-learn's scalers and imputer."""

import numpy as np

from benchmarks.pipelines.catalogue import Input, from_sklearn, normal, uniform


def _with_gaps(rng, shape):
    return np.where(uniform(rng, shape) < 0.1, np.float32("nan"), normal(rng, shape))


_ROWS = {"rows": Input(("count", 30))}
_GAPS = {"rows": Input(("count", 30), _with_gaps)}
_SIZES = {"count": 300}, {"count": 20_000}


@from_sklearn(_ROWS, _SIZES)
def standard_scaler(rows):
    from sklearn.preprocessing import StandardScaler

    return StandardScaler().fit(rows)


@from_sklearn(_ROWS, _SIZES)
def min_max_scaler(rows):
    from sklearn.preprocessing import MinMaxScaler

    return MinMaxScaler(clip=True).fit(rows)


@from_sklearn(_GAPS, _SIZES)
def imputer_scaler_normalizer(rows):
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import Normalizer, RobustScaler

    return make_pipeline(SimpleImputer(strategy="median"), RobustScaler(), Normalizer()).fit(rows)


@from_sklearn(_GAPS, _SIZES)
def column_transformer(rows):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import Binarizer, MaxAbsScaler, StandardScaler

    steps = [(StandardScaler(), [*range(16)]), (MaxAbsScaler(), [29, 17, 20, 23, 24, 16]), (Binarizer(), [18, 19, 21])]
    return make_column_transformer(*((make_pipeline(SimpleImputer(), step), at) for step, at in steps)).fit(rows)
