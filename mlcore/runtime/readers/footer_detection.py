"""Remove blank rows, repeated headers, footer rows and empty trailing columns."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ..formatting import format_count, quote_value
from ..schema import Column
from ..value_parsing import UniqueValues, format_cell
from .column_names import deduplicate_names, match_names
from .header_detection import HEAD_ROWS, is_number_or_date

MAX_FOOTER_ROWS = 30
TOTAL_LABEL_PATTERN = re.compile(
    r"(?:(?:grand|genel|ara|sub)[- ]?)?"
    r"(?:totals?|totale|totaal|toplam[iı]?|summe|sum|gesamt)\b[:.]?",
    re.IGNORECASE,
)
MEAN_LABEL_PATTERN = re.compile(r"(?:genel )?(?:average|mean|ortalama)[:.]?", re.IGNORECASE)
_MAX_SUMMED_COLUMNS = 12
_MIN_DATA_ROWS = 2  # Footer detection leaves at least this many rows.
_MIN_SUMMED_VALUES = 3  # The sum or mean of fewer values can match by coincidence.
_MIN_ROWS_WITHOUT_TOTAL_LABEL = 5  # In a shorter table, only an exact label confirms a sum.
_SUM_TOLERANCE = 1e-5
_MIN_TAIL_SUM_RATIO = 0.99  # Allows for rounding.


def trim_rows(
    frame: pd.DataFrame, names: Sequence[str], footer: int | None, input_names: Sequence[str] = ()
) -> tuple[pd.DataFrame, int, list[str]]:
    """Return the data rows, the number of removed footer rows, and notes.

    For new rows, `input_names` are the model's input columns.
    """
    notes = []
    first_column = _convert_to_text(frame.iloc[:, 0])
    blank_rows = _find_matching_rows(frame, first_column, [""] * frame.shape[1])
    frame = frame.drop(index=blank_rows) if len(blank_rows) else frame
    if len(frame) and (interior_blank_count := int((blank_rows < frame.index[-1]).sum())):
        notes.append(f"Skipped {format_count(interior_blank_count, 'blank row')}.")
    if len(names) > 1 and any(names) and not all(map(is_number_or_date, filter(None, names))):
        repeated_header_rows = _find_matching_rows(frame, first_column, names)
        if len(repeated_header_rows):
            frame = frame.drop(index=repeated_header_rows)
            row_count = format_count(len(repeated_header_rows), "row")
            notes.append(f"Skipped {row_count} repeating the column names.")
    if footer is None:
        column_names = deduplicate_names(names)[0]
        matches = match_names(list(input_names), column_names).values()
        footer = count_footer_rows(frame, [column_names.index(name) for name in matches])
    if footer:
        first_footer_row = _get_row_text(frame, -min(footer, len(frame))) if len(frame) else []
        first_footer_cell = next(filter(None, first_footer_row), "")
        notes.append(
            f"Skipped {format_count(footer, 'row')} of totals or notes at the end, starting with "
            f"{quote_value(first_footer_cell, max_length=40)}."
        )
        frame = frame.iloc[:-footer]
    return frame, footer, notes


def count_used_columns(frame: pd.DataFrame, names: Sequence[str]) -> int:
    """Return the number of columns, excluding trailing columns that are empty and unnamed."""
    width = len(names)
    while (
        width > 1
        and not names[width - 1]
        and (_convert_to_text(frame.iloc[:, width - 1]) == "").all()
    ):
        width -= 1
    return width


def _convert_to_text(column: pd.Series) -> pd.Series:
    return column.astype("str").str.strip().fillna("")


def _get_row_text(frame: pd.DataFrame, row_index: int) -> list[str]:
    return ["" if pd.isna(cell) else format_cell(cell).strip() for cell in frame.iloc[row_index]]


def _find_matching_rows(
    frame: pd.DataFrame, first_column: pd.Series, expected_values: Sequence[str]
) -> pd.Index:
    """Return the index labels of the rows that equal `expected_values`.

    Most rows differ in `first_column`, so few are compared in full.
    """
    row_labels = first_column.index[(first_column == expected_values[0]).to_numpy()]
    if len(frame) < len(first_column) and len(row_labels):
        row_labels = row_labels[row_labels.isin(frame.index)]
    for column_index, expected_value in enumerate(expected_values[1:], start=1):
        if row_labels.empty:
            break
        values = _convert_to_text(frame.iloc[:, column_index].loc[row_labels])
        row_labels = row_labels[(values == expected_value).to_numpy()]
    return row_labels


def count_footer_rows(frame: pd.DataFrame, input_indices: Sequence[int] = ()) -> int:
    """Return the number of trailing notes and totals.

    A row with a value in every column of `input_indices` can be scored, so its label alone does
    not make it a footer: its inputs must hold the sums or the mean of the rows above.
    """
    footer_count = 0
    while footer_count < min(MAX_FOOTER_ROWS, len(frame) - _MIN_DATA_ROWS):
        remaining = frame.iloc[: len(frame) - footer_count]
        last_row = _get_row_text(remaining, -1)
        is_complete = bool(input_indices) and all(last_row[index] for index in input_indices)
        if not (_is_note(remaining) or _is_total(remaining, input_indices if is_complete else ())):
            break
        footer_count += 1
    return footer_count


def _is_note(frame: pd.DataFrame) -> bool:
    """Return whether the last row is a single-cell note below a multi-column table."""
    row = _get_row_text(frame, -1)
    nonempty_indices = [column_index for column_index, cell in enumerate(row) if cell]
    if (
        len(nonempty_indices) != 1
        or len(row) < 2
        or is_number_or_date(text := row[nonempty_indices[0]])
    ):
        return False
    tail = frame.iloc[-HEAD_ROWS:-1]
    values_above = _convert_to_text(tail.iloc[:, nonempty_indices[0]])
    if (values_above == text).any():
        return False
    if (multi_value_mask := tail.notna().sum(axis=1) > 1).any():
        values_above = values_above[multi_value_mask]
    is_separated = frame.index[-1] - frame.index[-2] > 1
    has_more_words = len(text.split()) > max(len(cell.split()) for cell in values_above) + 1
    has_note_prefix = bool(re.match(r"[*#(`]|\w+ ?: ", text))
    return bool(
        is_separated
        or has_more_words
        or has_note_prefix
        or values_above.map(is_number_or_date).mean() > 0.5
    )


def _is_total(frame: pd.DataFrame, input_indices: Sequence[int]) -> bool:
    """Return whether the last row has a total label, or holds the sums of the rows above.

    With `input_indices`, a label does not suffice, and only those columns are summed.
    """
    row = _get_row_text(frame, -1)
    label_index, label = next((index, cell) for index, cell in enumerate(row) if cell)
    if is_number_or_date(label):
        if label_index == 0:
            return False
    elif (_convert_to_text(frame.iloc[-HEAD_ROWS:-1, label_index]) == label).any():
        return False
    is_label_sufficient = not input_indices
    is_exact_label = bool(TOTAL_LABEL_PATTERN.fullmatch(label))
    if is_label_sufficient and is_exact_label:
        return True
    numeric_indices = [
        index
        for index, cell in enumerate(row)
        if is_number_or_date(cell) and (not input_indices or index in input_indices)
    ]
    columns = [frame.iloc[:, index] for index in numeric_indices[:_MAX_SUMMED_COLUMNS]]
    if MEAN_LABEL_PATTERN.fullmatch(label):
        if any(_evaluate_last_value(_is_mean, column) for column in columns):
            return True
        previous_row = _get_row_text(frame, -2)
        return is_label_sufficient and any(map(TOTAL_LABEL_PATTERN.fullmatch, previous_row))

    has_total_label = bool(TOTAL_LABEL_PATTERN.match(label))
    columns_at_maximum = [
        column for column in columns if _evaluate_last_value(_is_maximum, column.iloc[-HEAD_ROWS:])
    ]
    if is_label_sufficient and has_total_label and len(columns_at_maximum) == len(columns) > 1:
        return True
    sum_count = sum(map(_is_last_value_sum, columns_at_maximum))
    min_sum_count = 1 if has_total_label else 2
    return sum_count >= min_sum_count and (
        is_exact_label or len(frame) >= _MIN_ROWS_WITHOUT_TOTAL_LABEL
    )


def _is_last_value_sum(column: pd.Series) -> bool:
    # A row counter also ends on its maximum, so test the tail before the whole column.
    tail = column.iloc[-HEAD_ROWS:]
    if len(tail) < len(column) and not _evaluate_last_value(_is_at_least_sum, tail):
        return False
    return _evaluate_last_value(_is_sum, column)


def _is_maximum(last_value: float, values_above: np.ndarray) -> bool:
    return last_value >= values_above.max()


def _is_at_least_sum(last_value: float, values_above: np.ndarray) -> bool:
    return last_value >= _MIN_TAIL_SUM_RATIO * values_above.sum()


def _is_sum(last_value: float, values_above: np.ndarray) -> bool:
    return math.isclose(last_value, values_above.sum(), rel_tol=_SUM_TOLERANCE)


def _is_mean(last_value: float, values_above: np.ndarray) -> bool:
    tolerance = 0.5 if last_value.is_integer() else 0.05  # Rounding to 0 or 1 decimals.
    return math.isclose(last_value, values_above.mean(), abs_tol=tolerance)


def _evaluate_last_value(predicate: Callable[[float, np.ndarray], bool], column: pd.Series) -> bool:
    """Return whether `predicate(last_value, values_above)` is true with either decimal mark."""
    unique_values = UniqueValues.from_series(column)
    for decimal in ".," if unique_values.text.str.contains("[.,]").any() else ".":
        column_schema = Column("", "number", decimal, units=("$", "€", "£", "₺", "TL", "%"))
        numbers = unique_values.parse(column_schema)[0].to_numpy()
        values_above = numbers[:-1][~np.isnan(numbers[:-1])]
        if np.count_nonzero(values_above) >= _MIN_SUMMED_VALUES and predicate(
            numbers[-1], values_above
        ):
            return True
    return False
