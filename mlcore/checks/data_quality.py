"""Data quality checks, whose findings exclude no column but qualify the scores."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlcore.data.privacy import MIN_GROUP_ROWS, list_named_categories
from mlcore.findings import Finding, FindingCode, Suggestion
from mlcore.runtime.formatting import (
    format_count,
    format_names,
    format_percent,
    join_items,
    quote_value,
)
from mlcore.runtime.messages import Message, OptionName
from mlcore.tasks.classification import Classification

SENTINEL_VALUES = (-99999, -9999, -999, -99, 999, 9999, 99999, 999999)
MIN_RECOMMENDED_ROWS = 200
MIN_RECOMMENDED_CLASS_ROWS = 10
MIN_ROWS_PER_COLUMN = 3
MAX_IMBALANCE_RATIO = 10
HIGH_MISSING_RATE = 0.4
MIN_OUTLIER_CHECK_ROWS = 20
OUTLIER_RANGE_FACTOR = 10  # A multiple of the range between the 5th and 95th percentiles.
MIN_SENTINEL_DISTANCE = 50
MAX_CORRELATION_ROWS = 2_000
REDUNDANT_CORRELATION = 0.995
MIN_NORM = 1e-300  # Prevents division by zero.


def check_row_count(row_count: int, column_count: int) -> Iterator[Finding]:
    if row_count < max(MIN_RECOMMENDED_ROWS, MIN_ROWS_PER_COLUMN * column_count):
        yield Finding(
            FindingCode.FEW_ROWS,
            "medium",
            f"There are only {row_count:,} training rows for {format_count(column_count, 'column')}, so "
            "scores will be uncertain.",
            "Read the intervals rather than the scores, and gather more rows if you can.",
            evidence={"rows": row_count, "columns": column_count},
        )


def check_class_balance(task: Classification, y_true: np.ndarray) -> Iterator[Finding]:
    counts = pd.Series(np.bincount(y_true, minlength=len(task.classes)), index=task.class_names)
    rare_counts = counts[counts < MIN_RECOMMENDED_CLASS_ROWS]
    if len(rare_counts):
        class_list = join_items(
            f"{quote_value(name)} ({count})" for name, count in rare_counts.items()
        )
        message = f"Some classes have too few training rows to learn or judge: {class_list}."
        if (rare_counts == 1).any():
            message += " A class with one row is always trained on, and never scored."
        yield Finding(
            FindingCode.RARE_CLASS,
            "medium",
            message,
            "Gather more rows of them, or filter them out.",
            (task.target,),
            {"smallest": int(counts.min())},
        )
    elif counts.min() < counts.max() / MAX_IMBALANCE_RATIO:
        minority_rate = counts.min() / counts.sum()
        yield Finding(
            FindingCode.IMBALANCE,
            "low",
            f"Only {format_percent(minority_rate)} of the training rows are "
            f"{quote_value(counts.idxmin())}, so accuracy looks good even without a model.",
            "Judge by precision and recall, against the baseline.",
            (task.target,),
            {"share": float(minority_rate)},
        )


def check_missing_rates(inputs: pd.DataFrame) -> Iterator[Finding]:
    missing_rates = inputs.isna().mean().sort_values(ascending=False)
    if len(high_rates := missing_rates[missing_rates > HIGH_MISSING_RATE]):
        descriptions = (
            f"{quote_value(name)} ({format_percent(rate)})" for name, rate in high_rates.items()
        )
        yield Finding(
            FindingCode.MANY_GAPS,
            "low",
            f"Many training rows have a gap in {join_items(descriptions)}.",
            "Check that new rows will be filled in the same way.",
            tuple(high_rates.index),
            {"largest_share": float(high_rates.max())},
        )


def check_extreme_values(numeric_inputs: pd.DataFrame) -> Iterator[Finding]:
    """Yield findings for sentinel values, such as -999, and for extreme outliers."""
    outlier_columns = []
    for name, column in numeric_inputs.items():
        values = column.dropna().to_numpy(dtype="float64")
        if len(values) < MIN_OUTLIER_CHECK_ROWS:
            continue
        if sentinel_finding := _detect_sentinel_value(str(name), values):
            yield sentinel_finding
            continue
        low, high = np.quantile(values, [0.05, 0.95])
        margin = OUTLIER_RANGE_FACTOR * (high - low)
        if margin and (values.min() < low - margin or values.max() > high + margin):
            outlier_columns.append(str(name))
    if outlier_columns:
        yield Finding(
            FindingCode.OUTLIERS,
            "low",
            f"A few values of {format_names(outlier_columns)} lie far out: over ten times the width "
            "of the middle 90% of rows beyond it.",
            "Check them for slips of typing or units. Tree models are little affected.",
            tuple(outlier_columns),
            {"columns": len(outlier_columns)},
        )


def _detect_sentinel_value(name: str, values: np.ndarray) -> Finding | None:
    for sentinel_value in {values.min(), values.max()} & set(SENTINEL_VALUES):
        other_values = values[values != sentinel_value]
        count = len(values) - len(other_values)
        if count < 2 or not len(other_values):
            continue
        distance = np.abs(other_values - sentinel_value).min()
        if distance > max(np.ptp(other_values) / 2, MIN_SENTINEL_DISTANCE):
            return Finding(
                FindingCode.STAND_IN,
                "medium",
                f"{quote_value(name)} is {sentinel_value:.0f} in {format_percent(count / len(values))} of "
                "its training rows, far from its other values. That may mean 'unknown'.",
                Message(
                    t"If it does, add {sentinel_value:.0f} to the {OptionName('gaps')} option."
                ),
                (name,),
                {"value": float(sentinel_value), "share": count / len(values)},
                suggestions=(Suggestion("gaps", f"{sentinel_value:.0f}"),),
            )
    return None


def check_redundant_columns(
    numeric_inputs: pd.DataFrame, categorical_inputs: pd.DataFrame
) -> Iterator[Finding]:
    ranks = numeric_inputs.head(MAX_CORRELATION_ROWS).rank()
    centered = (ranks - ranks.mean()).fillna(0).to_numpy(dtype="float64")
    scaled = centered / np.maximum(np.linalg.norm(centered, axis=0), MIN_NORM)
    correlated_indices = np.argwhere(np.triu(np.abs(scaled.T @ scaled) > REDUNDANT_CORRELATION, 1))
    pairs = [
        (numeric_inputs.columns[first], numeric_inputs.columns[second])
        for first, second in correlated_indices
    ]
    first_name_by_codes: dict[bytes, str] = {}
    for name, column in categorical_inputs.items():
        first_name = first_name_by_codes.setdefault(pd.factorize(column)[0].tobytes(), name)
        if first_name != name:
            pairs.append((first_name, name))
    if pairs:
        pair_texts = (f"{quote_value(first)} with {quote_value(second)}" for first, second in pairs)
        pair_list = join_items(pair_texts, max_items=4)
        yield Finding(
            FindingCode.NEAR_IDENTICAL,
            "low",
            f"Some columns carry nearly the same information: {pair_list}.",
            "Each may look less important than it is. Drop one of a pair for clearer explanations.",
            tuple(dict.fromkeys(name for pair in pairs for name in pair)),
            {"pairs": len(pairs)},
        )


def check_rare_categories(categorical_inputs: pd.DataFrame) -> Iterator[Finding]:
    """Yield a finding for the categories that the encoders pool."""
    row_counts = {
        name: int(values.count() - values.isin(list_named_categories(values)).sum())
        for name, values in categorical_inputs.items()
    }
    row_counts = {name: row_count for name, row_count in row_counts.items() if row_count}
    if row_counts:
        columns = join_items(
            f"{quote_value(name)} ({format_count(row_count, 'row')})"
            for name, row_count in row_counts.items()
        )
        yield Finding(
            FindingCode.RARE_CATEGORIES,
            "low",
            f"Categories with under {MIN_GROUP_ROWS} training rows are pooled, so that the model "
            f"names none of them: in {columns}.",
            "They are predicted like a category that training did not see.",
            tuple(row_counts),
            {"largest_share": max(row_counts.values()) / len(categorical_inputs)},
        )
