"""Pre- and post-processing graphs as exporters write them. `python -m benchmarks.pipelines` checks and times them."""

import importlib
import pkgutil

from benchmarks.pipelines import families
from benchmarks.pipelines.catalogue import PIPELINES

for _family in pkgutil.iter_modules(families.__path__):
    importlib.import_module(f"{families.__name__}.{_family.name}")

__all__ = ["PIPELINES"]
