"""scikit-learn's projections."""

from benchmarks.pipelines.catalogue import Input, from_sklearn

_ROWS = {"rows": Input(("count", 64))}
_SIZES = {"count": 300}, {"count": 20_000}


@from_sklearn(_ROWS, _SIZES)
def pca(rows):
    from sklearn.decomposition import PCA

    return PCA(16, whiten=True, random_state=0).fit(rows)
