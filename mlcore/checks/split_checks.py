"""Checks of the train/test split."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mlcore.checks.duplicate_rows import find_near_duplicates
from mlcore.checks.identifiers import ID_NAME_PATTERN, is_fractional
from mlcore.data.profiling import bin_column
from mlcore.findings import Finding, FindingCode, Suggestion, build_suggestions
from mlcore.runtime.formatting import format_names, format_percent, quote_value
from mlcore.runtime.messages import Message, OptionName

HIGH_OVERLAP_RATE = 0.05
SHIFT_BIN_COUNT = 5
SHIFT_SIGNIFICANCE_LEVEL = 0.01  # Across all columns, with a Bonferroni correction.
MIN_SHIFT_DISTANCE = 0.1
MIN_SUGGESTED_GROUPS = 20
MAX_GROUP_UNIQUE_RATE = 0.9
MAX_IGNORED_DATE_COUNT = 9  # A column with so few distinct dates prompts no time split.
MIN_DATED_RATE = 0.95
MAX_TIME_SUGGESTIONS = 3


def check_split_overlap(
    codes: np.ndarray, train_indices: np.ndarray, test_indices: np.ndarray, description: str
) -> Iterator[Finding]:
    """Yield a finding if, in a predefined split, test rows have the `codes` of training rows."""
    if overlap_count := int(np.isin(codes[test_indices], codes[train_indices]).sum()):
        yield Finding(
            FindingCode.SPLIT_OVERLAP,
            "high" if overlap_count > HIGH_OVERLAP_RATE * len(test_indices) else "medium",
            f"In the given split, {overlap_count:,} of {len(test_indices):,} held-out rows "
            f"{description}, which flatters the scores.",
            "Mend the split, or let mlcore make one.",
            evidence={"rows": overlap_count},
        )


def compute_distribution_shift(
    reference: pd.Series, current: pd.Series, column_type: str, bin_count: int
) -> tuple[float, float]:
    """Return the total variation distance of the binned samples, and its chi-square p-value."""
    values = pd.concat([reference, current], ignore_index=True)
    codes = bin_column(values, column_type, bin_count).cat.codes.to_numpy()
    counts = np.array(
        [
            np.bincount(sample_codes, minlength=codes.max() + 1)
            for sample_codes in np.split(codes, [len(reference)])
        ]
    )
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    p_value = chdtrc(max(counts.shape[1] - 1, 1), ((counts - expected) ** 2 / expected).sum())
    distance = np.abs(np.diff(counts / counts.sum(axis=1, keepdims=True), axis=0)).sum() / 2
    return float(distance), float(p_value)


def check_split_shift(
    frame: pd.DataFrame,
    column_types: Mapping[str, str],
    train_indices: np.ndarray,
    test_indices: np.ndarray,
) -> Iterator[Finding]:
    """Yield a finding for columns with a significant and large shift between train and test."""
    shifted_columns = []
    for name, column_type in column_types.items():
        distance, p_value = compute_distribution_shift(
            frame[name].iloc[train_indices],
            frame[name].iloc[test_indices],
            column_type,
            bin_count=SHIFT_BIN_COUNT,
        )
        if p_value < SHIFT_SIGNIFICANCE_LEVEL / len(column_types) and distance > MIN_SHIFT_DISTANCE:
            shifted_columns.append(name)
    if shifted_columns:
        yield Finding(
            FindingCode.SPLIT_SHIFT,
            "medium",
            f"The two sides of the given split differ in {format_names(shifted_columns)}.",
            "Held-out scores then describe rows like the held-out ones, and may differ from "
            "cross-validation.",
            tuple(shifted_columns),
            {"columns": len(shifted_columns)},
        )


def check_random_split(frame: pd.DataFrame, column_types: Mapping[str, str]) -> Iterator[Finding]:
    """Yield findings that indicate that a random split would inflate the scores."""
    yield from _check_repeated_identifiers(frame, column_types)
    yield from _check_near_duplicates(frame, column_types)
    yield from _check_date_columns(frame, column_types)


def _check_repeated_identifiers(
    frame: pd.DataFrame, column_types: Mapping[str, str]
) -> Iterator[Finding]:
    for name, column_type in column_types.items():
        column = frame[name]
        if column_type != "date" and ID_NAME_PATTERN.search(name) and not is_fractional(column):
            unique_count = column.nunique()
            if MIN_SUGGESTED_GROUPS <= unique_count <= MAX_GROUP_UNIQUE_RATE * column.count():
                yield Finding(
                    FindingCode.SUGGEST_GROUP,
                    "medium",
                    f"Rows share values of {quote_value(name)}, {column.count() / unique_count:.1f} "
                    "on average, so a random split puts the same one on both sides.",
                    Message(
                        t"To score the model on ones that it has not met, split with {OptionName('group')}."
                    ),
                    (name,),
                    {"groups": unique_count},
                    suggestions=(Suggestion("group", name),),
                )


def _check_near_duplicates(
    frame: pd.DataFrame, column_types: Mapping[str, str]
) -> Iterator[Finding]:
    # Rows that differ only in the target cannot inflate a score.
    if (near_duplicates := find_near_duplicates(frame)) and near_duplicates[0] in column_types:
        name, fraction = near_duplicates
        yield Finding(
            FindingCode.NEAR_COPIES,
            "medium",
            f"{format_percent(fraction)} of the training rows match another row in everything but "
            f"{quote_value(name)}. A random split puts such rows on both sides, which flatters "
            "the scores.",
            Message(
                t"Split with {OptionName('group')} on a column that names the case, or drop this "
                t"one so that they count once."
            ),
            (name,),
            {"share": fraction},
        )


def _check_date_columns(frame: pd.DataFrame, column_types: Mapping[str, str]) -> Iterator[Finding]:
    date_columns = [
        name
        for name, column_type in column_types.items()
        if column_type == "date"
        and frame[name].nunique() > MAX_IGNORED_DATE_COUNT
        and frame[name].notna().mean() > MIN_DATED_RATE
    ]
    if date_columns:
        yield Finding(
            FindingCode.SUGGEST_TIME,
            "low",
            f"The rows are dated by {format_names(date_columns)}, and a random split lets the model "
            "learn from later rows than it is scored on.",
            Message(t"If it is to predict the future, split with {OptionName('time')}."),
            tuple(date_columns),
            suggestions=build_suggestions("time", date_columns[:MAX_TIME_SUGGESTIONS]),
        )
