"""Times the calls of a model or a function."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import typer

from lanewise import runtime


def shown(function: Callable[..., object], args: Sequence[Any], kwargs: Mapping[str, Any], runs: int) -> float:
    """Shows the times, and gives their median."""
    first, *later = times(function, args, kwargs, runs + 1)
    typer.echo(f"first run, with compiling: {first:.3f} ms")
    typer.echo(f"{runs} runs: median {statistics.median(later):.3f} ms, best {min(later):.3f} ms")
    typer.echo(f"threads: {runtime.get_num_threads()}")
    return statistics.median(later)


def times(function: Callable[..., object], args: Sequence[Any], kwargs: Mapping[str, Any], runs: int) -> list[float]:
    """In milliseconds. An array that the function writes to is restored before each call."""
    given = [each for each in (*args, *kwargs.values()) if isinstance(each, np.ndarray)]
    saved, found = [(array, array.copy()) for array in given], []
    for _ in range(runs):
        start = time.perf_counter()
        function(*args, **kwargs)
        found.append((time.perf_counter() - start) * 1e3)
        saved = [pair for pair in saved if len(found) > 1 or pair[0].tobytes() != pair[1].tobytes()]
        for array, copy in saved:
            array[...] = copy
    return found
