"""The type inferred from one column, before evidence from the other columns is used."""

from dataclasses import dataclass

import pandas as pd

from ..schema import Column
from ..value_parsing import UniqueValues

_MAX_INVALID_RATE = 0.1
_MIN_COUNT_FOR_ONE_INVALID = 5  # From this many values, one invalid value is always tolerated.


@dataclass(frozen=True)
class ColumnInference:
    column: Column
    unique_values: UniqueValues | None = None
    values: pd.Series | None = None  # The typed values, if no parsing remains.
    candidate_formats: tuple[str, ...] = ()  # Decimal marks or date orders that fit equally well.
    example: str = ""
    fallback_format: str | None = None  # The format to use if the file has no other evidence.


def has_few_invalid_values(invalid_count: float, total_count: float) -> bool:
    """Return whether `invalid_count` of `total_count` is few enough for a numeric or date type."""
    max_invalid_count = _MAX_INVALID_RATE * total_count
    if total_count >= _MIN_COUNT_FOR_ONE_INVALID:
        max_invalid_count = max(max_invalid_count, 1)
    return invalid_count <= max_invalid_count and invalid_count < total_count
