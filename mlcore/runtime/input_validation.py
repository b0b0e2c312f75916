"""Detect the values of new rows that are unlike the training values."""

import difflib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from .formatting import format_count, format_names, quote_value
from .schema import Column
from .value_parsing import format_cell

RANGE_TOLERANCE = 0.1  # A fraction of the training range, which new rows often exceed slightly.
LARGER_ERRORS_ADVICE = "Expect larger errors in such rows."
MOSTLY_EMPTY = "mostly empty"
EMPTY = "empty"
OUT_OF_RANGE = "out of range"
NEW_CATEGORY = "new category"
# For each caution, its description and its advice.
CAUTION_MESSAGES = {
    MOSTLY_EMPTY: ("most inputs are empty", "Do not rely on the predictions for such rows."),
    EMPTY: ("{} is left empty, which is rare in the training rows", LARGER_ERRORS_ADVICE),
    OUT_OF_RANGE: ("{} is far outside what training saw", LARGER_ERRORS_ADVICE),
    NEW_CATEGORY: ("{} holds a category that training did not see", "Check its spelling."),
}
POOLED_SUFFIX = ", or saw too rarely to learn"
_MIN_TYPO_SIMILARITY = 0.8

# For each caution, a mask of the cells that raise it.
type InputWarnings = dict[str, pd.DataFrame]


class TrainingProfile(BaseModel):
    """Aggregates of the training inputs. The aliases are the keys in schema.json."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    # Columns with almost no missing values.
    complete_columns: list[str] = Field(default=[], alias="filled")
    # Columns in which neither a missing value nor a new category is to be expected.
    stable_columns: list[str] = Field(default=[], alias="dependable")
    # Columns with categories that were too rare to be listed.
    pooled_columns: list[str] = Field(default=[], alias="pooled")
    max_missing_count: int = Field(default=0, alias="most_gaps")
    bounds: dict[str, tuple[float, float]] = Field(default={}, alias="ends")
    # For each mostly complete column, the values to impute when it is missing.
    # Only regression has any, for its prediction intervals.
    imputation_samples: dict[str, list[Any]] = Field(default={}, alias="stand_ins")

    @property
    def bounds_array(self) -> np.ndarray:
        """The lower bound of each column in `bounds`, and in a second row the upper bound."""
        return np.reshape(list(self.bounds.values()), (-1, 2)).T


def compute_missing_mask(inputs: pd.DataFrame) -> pd.DataFrame:
    # The copy consolidates the blocks, without which selecting from a wide table is slow.
    return inputs.isna().copy()


def find_mostly_empty_rows(missing_mask: pd.DataFrame, profile: TrainingProfile) -> np.ndarray:
    mostly_complete_mask = missing_mask[list(profile.imputation_samples)]
    max_missing_count = max(mostly_complete_mask.shape[1] / 2, profile.max_missing_count, 1)
    return (mostly_complete_mask.sum(axis=1) > max_missing_count).to_numpy()


def _find_unusual_missing(missing_mask: pd.DataFrame, profile: TrainingProfile) -> pd.DataFrame:
    """Return the mask of the missing values that the model had almost no examples of."""
    is_mostly_complete = missing_mask.columns.isin(list(profile.imputation_samples))
    has_too_many = missing_mask.loc[:, is_mostly_complete].sum(axis=1) > profile.max_missing_count
    is_complete = missing_mask.columns.isin(profile.complete_columns)
    return missing_mask & (is_complete | np.outer(has_too_many.to_numpy(), is_mostly_complete))


def detect_input_warnings(
    inputs: pd.DataFrame, columns: Iterable[Column], profile: TrainingProfile
) -> InputWarnings:
    numbers = inputs[list(profile.bounds)]
    low, high = profile.bounds_array
    distances = np.abs(numbers.to_numpy(float, na_value=np.nan) - (low + high) / 2)
    is_out_of_range = distances > (0.5 + RANGE_TOLERANCE) * (high - low)
    is_new = {
        column.name: ~inputs[column.name].array.isin([*column.categories, np.nan])
        for column in columns
        if column.value_type == "text"
    }
    missing_mask = compute_missing_mask(inputs)
    is_unusual = _find_unusual_missing(missing_mask, profile)
    is_mostly_empty = find_mostly_empty_rows(missing_mask, profile)[:, None]
    return {
        MOSTLY_EMPTY: is_unusual & is_mostly_empty,
        EMPTY: is_unusual & ~is_mostly_empty,
        OUT_OF_RANGE: pd.DataFrame(is_out_of_range, inputs.index, numbers.columns),
        NEW_CATEGORY: pd.DataFrame(is_new, inputs.index, dtype=bool),
    }


def find_rows_with_caution(input_warnings: InputWarnings, caution: str) -> np.ndarray:
    return input_warnings[caution].any(axis=1).to_numpy()


def describe_input_warnings(
    input_warnings: InputWarnings,
    inputs: pd.DataFrame,
    columns: Iterable[Column],
    profile: TrainingProfile,
) -> list[str]:
    """Return a message for each caution that any row raises."""
    categories = {column.name: column.categories for column in columns}
    messages = []
    for caution, mask in input_warnings.items():
        names = list(mask.columns[mask.any()])
        if not names:
            continue
        template, advice = CAUTION_MESSAGES[caution]
        description = template.format(format_names(names, max_items=5, conjunction="or"))
        if caution == NEW_CATEGORY and set(names) & set(profile.pooled_columns):
            description += POOLED_SUFFIX
        example = inputs.loc[mask[names[0]], names[0]].iloc[0]
        if not pd.isna(example):
            description += f" (the first is {quote_value(format_cell(example))})"
            # In a pooled column, a similar value is more often a rare category than a typo.
            candidates = () if names[0] in profile.pooled_columns else categories[names[0]]
            matches = difflib.get_close_matches(str(example), candidates, 1, _MIN_TYPO_SIMILARITY)
            if matches:
                advice = f"Did you mean {quote_value(matches[0])}?"
        row_count = find_rows_with_caution(input_warnings, caution).sum()
        messages.append(f"In {format_count(row_count, 'row')}, {description}. {advice}")
    return messages


def format_row_cautions(input_warnings: InputWarnings) -> np.ndarray:
    """Return the comma-separated cautions of each row."""
    labels = (
        np.where(find_rows_with_caution(input_warnings, caution), f"{caution}, ", "")
        for caution in input_warnings
    )
    return np.strings.rstrip(sum(labels, np.array("")), ", ")
