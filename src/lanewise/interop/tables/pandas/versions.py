"""pandas's options, and where pandas 2 differs from pandas 3."""

import pandas as pd
from pandas._config.config import _global_config
from pandas.core import nanops

from lanewise.capture.world import World

IS_PANDAS_2 = pd.__version__.startswith("2.")
_MODE, _FUTURE = _global_config["mode"], _global_config["future"]


def options() -> tuple[object, ...]:
    """The options that can change a result. The first two decide whether a reduction gives a Python number."""
    return _FUTURE.get("python_scalars"), nanops._USE_BOTTLENECK, is_infinity_missing()


def is_infinity_missing() -> bool:
    return IS_PANDAS_2 and bool(_MODE["use_inf_as_na"])


def copies_on_write(world: World) -> bool:
    return not IS_PANDAS_2 or world.tape.ask(_is_copy_on_write_set)


def _is_copy_on_write_set() -> bool:
    return _MODE["copy_on_write"] is True
