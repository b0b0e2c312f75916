"""Detect identifier columns, and other columns without predictive information."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlcore.data.privacy import MAX_FEW_CATEGORIES, MIN_GROUP_ROWS
from mlcore.findings import Finding, FindingCode
from mlcore.runtime.formatting import quote_value
from mlcore.runtime.messages import Message, OptionName

# A price index is a measurement and NO is a gas, so those words match only in some positions.
ID_NAME_PATTERN = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|key|kimlik|sıra)$|[\W_](?:no|nr)\.?$|^id[\W_]"
    r"|^(?:index|idx|unnamed: 0)$)|[a-z]Id$|[a-z]ID$|^[A-Z]ID$"
)
MEASUREMENT_NAME_PATTERN = re.compile(
    r"(?<![a-z])(?:year|yıl|yil|age|yaş|date|tarih|day|month|time(?:stamp)?|epoch|at|amount|tutar"
    r"|price|fiyat|revenue|income|gelir|sales|salary|cost|value|budget|population|bytes)s?(?![a-z])"
)
MIN_IDENTIFIER_ROWS = 8
MIN_HIGH_CARDINALITY = 20
MAX_TEXT_SAMPLE_ROWS = 1000
MIN_FREE_TEXT_SPACES = 4  # The mean per value.
FREE_TEXT_UNIQUE_RATE = 0.5
IDENTIFIER_UNIQUE_RATE = 0.7
# A text column with many missing values is judged by its other values.
SPARSE_IDENTIFIER_UNIQUE_RATE = 0.9
MIN_SPARSE_IDENTIFIER_VALUES = 30
# An integer column without an identifier's name must be a counter or an account number.
INTEGER_IDENTIFIER_UNIQUE_RATE = 0.99
MIN_CONSECUTIVE_VALUES = 30
CONSECUTIVE_VALUES_PER_DUPLICATE = 10
MAX_ROWS_PER_IDENTIFIER = 12
MIN_ACCOUNT_NUMBER = 1e8
MIN_NAMED_RATE = 0.15  # Of a text column's values, in categories that are frequent enough to name.
KEEP_REMEDY = Message(t"If it does describe the rows, bring it back with {OptionName('keep')}.")


def detect_unusable_column(column: pd.Series, column_type: str) -> Finding | None:
    """Return a finding that excludes `column` if it is empty, constant, free text or an identifier."""
    name = str(column.name)
    non_missing_count = int(column.count())
    unique_count = int(column.nunique())
    evidence = {"rows": len(column), "filled": non_missing_count, "distinct": unique_count}

    def build_finding(code: FindingCode, reason: str) -> Finding:
        remedy = KEEP_REMEDY if unique_count > 1 else ""
        message = f"{quote_value(name)} {reason}."
        return Finding(code, "low", message, remedy, (name,), evidence, left_out=True)

    if not non_missing_count:
        return build_finding(FindingCode.EMPTY, "is empty in every training row")
    if unique_count == 1 and non_missing_count == len(column):
        return build_finding(FindingCode.CONSTANT, "is the same in every training row")
    if column_type == "date" or non_missing_count < MIN_IDENTIFIER_ROWS:
        return None
    cardinality_text = f"{unique_count:,} different values in {len(column):,} training rows"
    if is_free_text(column, unique_count):
        return build_finding(FindingCode.FREE_TEXT, f"is free text, with {cardinality_text}")
    if is_identifier(column, unique_count):
        return build_finding(
            FindingCode.IDENTIFIER,
            f"names rows rather than describes them, with {cardinality_text}",
        )
    return None


def check_identifier_target(target: pd.Series) -> Iterator[Finding]:
    if target.count() >= MIN_IDENTIFIER_ROWS and is_identifier(target, target.nunique()):
        yield Finding(
            FindingCode.IDENTIFIER_TARGET,
            "medium",
            f"{quote_value(target.name)} seems to name rows rather than measure them, so "
            "predicting it may mean nothing.",
            "Make sure that it is the column to predict.",
            (str(target.name),),
        )


def is_free_text(column: pd.Series, unique_count: int) -> bool:
    if not pd.api.types.is_string_dtype(column):
        return False
    if unique_count < max(MIN_HIGH_CARDINALITY, FREE_TEXT_UNIQUE_RATE * column.count()):
        return False
    space_counts = column.dropna().head(MAX_TEXT_SAMPLE_ROWS).str.count(" ")
    return bool(space_counts.mean() >= MIN_FREE_TEXT_SPACES)


def is_identifier(column: pd.Series, unique_count: int) -> bool:
    if pd.api.types.is_string_dtype(column):
        return _is_text_identifier(column, unique_count)
    is_number = pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)
    return is_number and not is_fractional(column) and _is_integer_identifier(column, unique_count)


def _has_identifier_name(column: pd.Series) -> bool:
    return bool(ID_NAME_PATTERN.search(str(column.name)))


def _is_text_identifier(column: pd.Series, unique_count: int) -> bool:
    non_missing_count = column.count()
    return (
        unique_count > IDENTIFIER_UNIQUE_RATE * len(column)
        or unique_count
        > max(SPARSE_IDENTIFIER_UNIQUE_RATE * non_missing_count, MIN_SPARSE_IDENTIFIER_VALUES)
        or (_has_identifier_name(column) and _is_high_cardinality(unique_count, non_missing_count))
        or _is_mostly_rare(column, unique_count)
    )


def _is_integer_identifier(column: pd.Series, unique_count: int) -> bool:
    non_missing_count = column.count()
    if _has_identifier_name(column):
        return _is_high_cardinality(unique_count, non_missing_count)
    if unique_count < max(INTEGER_IDENTIFIER_UNIQUE_RATE * non_missing_count, MIN_IDENTIFIER_ROWS):
        return False
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(column.name)).lower()
    if MEASUREMENT_NAME_PATTERN.search(spaced_name):
        return False
    # Measurements this dense would have duplicates. Sequentially assigned numbers have none.
    sorted_values = np.unique(column.dropna().to_numpy())
    consecutive_count = np.count_nonzero(np.diff(sorted_values) == 1)
    duplicate_penalty = CONSECUTIVE_VALUES_PER_DUPLICATE * (non_missing_count - unique_count)
    if consecutive_count > min(unique_count / 2, MIN_CONSECUTIVE_VALUES) + duplicate_penalty:
        return True
    has_fixed_length = len(f"{sorted_values[0]:.0f}") == len(f"{sorted_values[-1]:.0f}")
    return bool(sorted_values[0] >= MIN_ACCOUNT_NUMBER and has_fixed_length)


def is_fractional(column: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(column) and bool((column.dropna() % 1 != 0).any())


def _is_high_cardinality(unique_count: int, non_missing_count: int) -> bool:
    """Return whether few rows have each value, unlike a categorical shop or product number."""
    return unique_count > IDENTIFIER_UNIQUE_RATE * non_missing_count or (
        unique_count >= MIN_HIGH_CARDINALITY
        and non_missing_count / unique_count <= MAX_ROWS_PER_IDENTIFIER
    )


def _is_mostly_rare(values: pd.Series, unique_count: int) -> bool:
    """Return whether nearly every value occurs in few rows, as e-mail addresses or names do.

    The few values that happen to reach `MIN_GROUP_ROWS` would identify a person, and have no
    predictive value.
    """
    if unique_count <= MAX_FEW_CATEGORIES or unique_count * MIN_GROUP_ROWS < values.count():
        return False
    counts = values.value_counts(dropna=False)
    return bool(counts[counts >= MIN_GROUP_ROWS].sum() < MIN_NAMED_RATE * counts.sum())
