"""The five-row rule: no exported value describes a group of fewer than `MIN_GROUP_ROWS` rows."""

import math
from typing import Any

import numpy as np
import pandas as pd

MIN_GROUP_ROWS = 5
MAX_FEW_CATEGORIES = 16
MAX_SMALL_TABLE_CATEGORIES = 8
BOUND_DIGITS = 2  # The significant digits of a column's range that its bounds keep.
STEP_DECIMALS = 6  # Removes floating-point error, which would move a bound by a whole step.


def count_named_categories(values: pd.Series) -> pd.Series:
    """Return the row count of each category that a model may name, the most frequent first.

    The missing value identifies no one, so it is always included. Rare categories are pooled, unless
    the table is so small that a few of them hold most of its rows.
    """
    counts = values.value_counts(dropna=False)
    is_rare = (counts < MIN_GROUP_ROWS) & counts.index.notna()
    is_small_table = (
        len(counts) <= MAX_SMALL_TABLE_CATEGORIES and counts[is_rare].sum() > len(values) / 2
    )
    return counts if is_small_table else counts[~is_rare]


def list_named_categories(values: pd.Series) -> list[Any]:
    """Return the categories of `count_named_categories`, without the missing value."""
    return count_named_categories(values).index.dropna().tolist()


def compute_inner_bounds(values: np.ndarray) -> tuple[Any, Any]:
    """Return the fifth smallest and the fifth largest of `values`, which have no NaN."""
    offset = min(MIN_GROUP_ROWS - 1, (len(values) - 1) // 2)
    indices = [offset, len(values) - 1 - offset]
    low, high = np.partition(values, indices)[indices]
    return low, high


def compute_public_bounds(values: np.ndarray) -> tuple[float, float]:
    """Return the range of `values`, which have no NaN, without revealing an extreme row.

    The minimum and the maximum are rounded outward. An outlier moves a bound by at most the
    width of the inner range.
    """
    inner_low, inner_high = compute_inner_bounds(values)
    width = float(inner_high - inner_low)
    if not 0 < width < math.inf:
        is_shared = np.count_nonzero(values == inner_low) >= MIN_GROUP_ROWS
        bound = float(inner_low if is_shared else f"{inner_low:.{BOUND_DIGITS}g}")
        return bound, bound
    decimals = BOUND_DIGITS - 1 - math.floor(math.log10(width))
    step = 10.0**-decimals
    low = np.floor(round(max(values.min(), inner_low - width) / step, STEP_DECIMALS)) * step
    high = np.ceil(round(min(values.max(), inner_high + width) / step, STEP_DECIMALS)) * step
    return round(float(low), decimals), round(float(high), decimals)
