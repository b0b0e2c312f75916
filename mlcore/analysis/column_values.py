"""Summaries of a column's values, such as the choices and increments of input widgets."""

import math
from typing import Any

import pandas as pd

from mlcore.cache import cached
from mlcore.run import PreparedData, Run
from mlcore.runtime.value_parsing import format_cell

MAX_FREQUENT_CATEGORIES = 500
MAX_ORDINAL_CATEGORIES = 50
STEPS_PER_STD = 5


def compute_missing_rate(column_profile: pd.DataFrame) -> float:
    """Return the fraction of a table's values that are missing, from its `build_column_profile`."""
    return float(column_profile["gaps"].mean())


def list_frequent_values(values: pd.Series, max_count: int) -> list[Any]:
    """Return up to `max_count` distinct `values`, the most frequent first."""
    return list(values.value_counts().index[:max_count])


def list_categories(values: pd.Series) -> list[str]:
    return sorted(map(format_cell, values.dropna().unique()))


def list_orderable_columns(prepared_data: PreparedData) -> list[str]:
    """Return the categorical features with few enough categories to be ordered manually."""
    inputs = prepared_data.train_set.inputs
    return [
        feature.name
        for feature in prepared_data.features
        if feature.column_type == "categorical"
        and inputs[feature.name].nunique() <= MAX_ORDINAL_CATEGORIES
    ]


@cached
def list_frequent_categories(run: Run, column: str) -> list[Any]:
    return list_frequent_values(run.prepared_data.train_set.inputs[column], MAX_FREQUENT_CATEGORIES)


@cached
def count_categories(run: Run, column: str) -> int:
    """Return the number of categories in the training rows, or 0 if `column` is not categorical."""
    if run.prepared_data.table.feature_types[column] != "categorical":
        return 0
    return int(run.prepared_data.train_set.inputs[column].nunique())


@cached
def compute_input_step(run: Run, column: str) -> float:
    """Return a round increment for the numeric `column`: 1 for integers, else a fraction of its std."""
    values = run.prepared_data.train_set.inputs[column]
    step = values.std() / STEPS_PER_STD
    if values.dtype.kind == "i" or math.isnan(step) or step == 0:
        return 1.0
    return float(f"{step:.1g}")


@cached
def get_row_values(run: Run, row_number: int) -> dict[str, Any]:
    """Return the table row at `row_number`, which counts from 1."""
    return run.prepared_data.table.frame.iloc[[row_number - 1]].to_dict("records")[0]
