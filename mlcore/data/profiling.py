"""Profile columns, and bin them with readable labels."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from mlcore.runtime.formatting import format_number
from mlcore.runtime.table import Table
from mlcore.runtime.value_parsing import format_cell

MISSING_LABEL = "(missing)"
OTHER_LABEL = "(other)"
MAX_HISTOGRAM_BARS = 16
SUMMARY_CATEGORY_COUNT = 3
MAX_SUMMARY_LENGTH = 44
MIN_COMMA_NUMBER = 10_000  # The smallest integer that is formatted with a thousands separator.
MAX_UNBINNED_VALUES = 7


def to_float_array(column: pd.Series) -> np.ndarray:
    """Return `column` as floats, with dates in seconds and NaN for missing values."""
    if pd.api.types.is_datetime64_any_dtype(column):
        column = (column - pd.Timestamp(0, tz=column.dt.tz)).dt.total_seconds()
    return column.to_numpy(dtype="float64", na_value=np.nan)


def format_value_label(value: Any) -> str:
    """Format `value` for a label or a sentence."""
    if pd.isna(value):
        return MISSING_LABEL
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if isinstance(value, float | np.floating) and not float(value).is_integer():
        return format_number(float(value))
    is_large = isinstance(value, int | float | np.number) and abs(float(value)) >= MIN_COMMA_NUMBER
    return f"{value:,.0f}" if is_large else format_cell(value)


def format_value_labels(*values: Any) -> list[str]:
    """Format `values` consistently. Alone, a four-digit number has no comma, as it may be a year."""
    is_large = any(
        pd.api.types.is_number(value) and abs(value) >= MIN_COMMA_NUMBER for value in values
    )
    return [f"{value:,.0f}" if is_large else format_value_label(value) for value in values]


def build_column_profile(table: Table) -> pd.DataFrame:
    """Return a row per column: its type, missing rate, distinct count, range and histogram."""
    records = []
    for name, column in table.frame.items():
        column_type = table.feature_types[name]
        non_missing = column.dropna()
        counts = non_missing.value_counts(sort=column_type == "categorical")
        if non_missing.empty:
            summary = "empty"
            histogram = []
        elif column_type == "categorical":
            summary = _format_top_categories(counts.index)
            histogram = counts.iloc[:MAX_HISTOGRAM_BARS].tolist()
        else:
            summary = " to ".join(map(format_value_label, (non_missing.min(), non_missing.max())))
            bar_count = min(MAX_HISTOGRAM_BARS, len(counts))
            histogram = np.histogram(to_float_array(non_missing), bar_count)[0].tolist()
        missing_rate = 1 - len(non_missing) / len(column)
        records.append((name, column_type, missing_rate, len(counts), summary, histogram))
    return pd.DataFrame(records, columns=["column", "kind", "gaps", "distinct", "values", "shape"])


def _format_top_categories(categories: pd.Index) -> str:
    text = " · ".join(map(format_value_label, categories[:SUMMARY_CATEGORY_COUNT]))
    if len(categories) > SUMMARY_CATEGORY_COUNT:
        text += " …"
    return text if len(text) <= MAX_SUMMARY_LENGTH else text[: MAX_SUMMARY_LENGTH - 1] + "…"


def bin_column(
    column: pd.Series, column_type: str, bin_count: int = 4, max_categories: int = 12
) -> pd.Series:
    """Return `column` as an ordered categorical, with a category for missing values.

    Numbers and dates are cut into `bin_count` quantile bins. Categories are limited to the most
    frequent, `max_categories` in all.
    """
    counts = column.value_counts()
    if column_type == "categorical" or len(counts) <= max(bin_count, MAX_UNBINNED_VALUES):
        needs_other_label = len(counts) > max_categories
        top_values = counts.index[: max_categories - 1 if needs_other_label else max_categories]
        top_values = top_values if column_type == "categorical" else top_values.sort_values()
        codes = top_values.get_indexer(column)
        codes[codes < 0] = len(top_values)
        labels = [format_cell(value) for value in top_values.astype(object)] + [OTHER_LABEL]
    else:
        edges = compute_bin_edges(column, bin_count)
        codes = np.searchsorted(to_float_array(edges), to_float_array(column), side="left")
        edge_labels = [format_value_label(edge) for edge in edges]
        inner_labels = [f"over {low} to {high}" for low, high in itertools.pairwise(edge_labels)]
        labels = [f"up to {edge_labels[0]}", *inner_labels, f"over {edge_labels[-1]}"]
    codes = np.where(column.isna(), len(labels), codes)
    # Labels can collide, as when a category is itself named "(other)".
    label_codes, unique_labels = pd.factorize(np.array([*labels, MISSING_LABEL], dtype=object))
    bins = pd.Categorical.from_codes(label_codes[codes], unique_labels, ordered=True)
    return pd.Series(bins.remove_unused_categories(), index=column.index, name=column.name)


def compute_bin_edges(column: pd.Series, bin_count: int) -> pd.Series:
    quantiles = np.linspace(0, 1, bin_count + 1)[1:-1]
    return column.quantile(quantiles, interpolation="lower").map(_round_edge).drop_duplicates()


def _round_edge(edge: Any) -> Any:
    """Round a bin edge as its label does, so that the label is exact."""
    if isinstance(edge, pd.Timestamp):
        return edge.floor("min")
    return edge if float(edge).is_integer() else float(f"{edge:.4g}")
