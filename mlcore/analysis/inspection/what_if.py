"""Default values and training ranges for what-if analysis of a manually edited row."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mlcore.analysis.sampling import (
    sample_train_set,
)
from mlcore.cache import cached
from mlcore.run import Run

NEAREST_ROW_COUNT = 30
MAX_NEIGHBOR_SEARCH_ROWS = 50_000


def _compute_typical_value(run: Run, name: str, values: pd.Series) -> Any:
    if run.prepared_data.table.feature_types[name] == "categorical":
        mode = values.value_counts(dropna=False).index[0]
        return None if pd.isna(mode) else mode
    is_mostly_missing = values.isna().mean() > 0.5
    return None if is_mostly_missing else values.quantile(0.5, interpolation="lower")


@cached
def compute_input_ranges(run: Run) -> dict[str, tuple[Any, Any, Any]]:
    """Return each input's typical value, minimum and maximum in the training rows.

    The bounds are None except for numbers and dates.
    """
    ranges_by_column = {}
    for name, values in run.prepared_data.train_set.inputs.items():
        is_ordered = values.count() and run.prepared_data.table.feature_types[name] != "categorical"
        bounds = (values.min(), values.max()) if is_ordered else (None, None)
        ranges_by_column[name] = (_compute_typical_value(run, name, values), *bounds)
    return ranges_by_column


def find_nearest_rows(run: Run, query_values: Mapping[str, Any]) -> pd.DataFrame:
    """Return the training rows that are nearest to `query_values`."""
    sample = sample_train_set(run, MAX_NEIGHBOR_SEARCH_ROWS).inputs
    distances = pd.Series(0.0, sample.index)
    for name, value in query_values.items():
        column_values = sample[name]
        if pd.isna(value):
            continue
        if run.prepared_data.table.feature_types[name] == "categorical":
            distances += (column_values != value).fillna(True).astype(float)
        elif pd.notna(std := column_values.std()) and std:
            distances += (((column_values - value) / std).astype(float) ** 2).fillna(1)
    return sample.loc[distances.nsmallest(NEAREST_ROW_COUNT, keep="all").index]


def compute_typical_values(run: Run, inputs: pd.DataFrame) -> dict[str, Any]:
    return {name: _compute_typical_value(run, name, values) for name, values in inputs.items()}


def build_typical_row(run: Run) -> dict[str, Any]:
    """Return each column's median or mode, or None where missing values predominate."""
    return {
        name: typical_value for name, (typical_value, _, _) in compute_input_ranges(run).items()
    }


def find_out_of_range_values(run: Run, row: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return the training range of each column whose value in `row` is outside that range."""
    return {
        name: (low, high)
        for name, (_, low, high) in compute_input_ranges(run).items()
        if low is not None and not pd.isna(row.get(name)) and not low <= row[name] <= high
    }
