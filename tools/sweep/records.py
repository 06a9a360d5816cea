"""The largest error that the sweep found for each function, and its input: the one place where they are kept."""

import json
from pathlib import Path
from typing import NamedTuple

from lanewise.ir import DType, Precision, dtypes

PATH = Path(__file__).with_name("records.jsonl")

VARIANTS: tuple[tuple[DType, Precision], ...] = (
    *((dtype, "accurate") for dtype in dtypes.FLOATS),
    (dtypes.FLOAT32, "fast"),
    (dtypes.FLOAT64, "fast"),
)


class Record(NamedTuple):
    function: str
    dtype: str
    precision: str
    error: float
    operands: tuple[float, ...]
    inputs: int
    """How many were tried."""
    peer_error: float | None
    """NumPy's or SciPy's, on the seeded samples."""


def load() -> dict[tuple[str, str, str], Record]:
    """By function, dtype and precision."""
    records = (Record(**json.loads(line)) for line in PATH.read_text().splitlines())
    return {record[:3]: record for record in records}


def save(record: Record) -> None:
    records = load() | {record[:3]: record}
    PATH.write_text("".join(json.dumps(records[key]._asdict()) + "\n" for key in sorted(records)))
