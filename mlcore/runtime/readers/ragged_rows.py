"""Pad, skip or reject rows with too few or too many cells."""

from collections.abc import Mapping

import pandas as pd

from ..exceptions import Undecided
from ..formatting import format_count, join_items
from .header_detection import HEAD_ROWS, is_number_or_date, is_text_value

RaggedRows = Mapping[int, list[str]]
MIN_SYSTEMATIC_ROWS = 3  # This many short rows indicate a writer that omits trailing empty cells.
_MAX_MINORITY_TYPE_RATIO = 0.1  # Above this ratio, a column mixes numbers and text.
SKIP_CHOICE = {"skip": "leave such rows out"}
PAD_CHOICE = {"pad": "read the absent last cells as gaps"}


def resolve_ragged_rows(
    frame: pd.DataFrame, ragged_rows: RaggedRows, strategy: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """Return `frame` with `strategy` applied to `ragged_rows`, and notes.

    `frame` already holds the short rows padded and the long rows truncated. Only rows that lose no
    data that way are kept.
    """
    width = frame.shape[1]
    long_row_count = sum(len(fields) > width for fields in ragged_rows.values())
    short_rows = {}
    long_rows = {}
    for row_number, fields in ragged_rows.items():
        if row_number not in frame.index:
            continue
        if len(fields) <= width:
            short_rows[row_number] = fields
        elif (
            any(map(str.strip, fields[width:]))
            # An empty last cell may be a missing value that an unquoted delimiter shifted right.
            or long_row_count < MIN_SYSTEMATIC_ROWS
            or not _has_matching_types(frame, {row_number: fields})
        ):
            long_rows[row_number] = fields
    if not short_rows and not long_rows:
        return frame, []
    if strategy == "skip":
        row_numbers = sorted([*short_rows, *long_rows])
        note = (
            f"Left out {format_count(len(row_numbers), 'row')} of the wrong length: "
            f"{_format_row_numbers(row_numbers)}."
        )
        return frame.drop(index=row_numbers), [note]
    if long_rows:
        raise Undecided(_describe_ragged_rows(long_rows, width), "ragged", SKIP_CHOICE)
    if strategy is None and (
        len(short_rows) < MIN_SYSTEMATIC_ROWS or not _has_matching_types(frame, short_rows)
    ):
        choices = PAD_CHOICE | SKIP_CHOICE
        raise Undecided(_describe_ragged_rows(short_rows, width), "ragged", choices)
    note = (
        f"{format_count(len(short_rows), 'row')} ended early, and the absent last cells are gaps: "
        f"{_format_row_numbers(list(short_rows))}."
    )
    return frame, [note]


def _has_matching_types(frame: pd.DataFrame, ragged_rows: RaggedRows) -> bool:
    """Return whether `ragged_rows` have numbers and text in the same columns as `frame`."""
    head = frame.head(HEAD_ROWS)
    for column_index in range(frame.shape[1]):
        sample = head.iloc[:, column_index].dropna().str.strip()
        value_count = sum(map(is_number_or_date, sample))
        text_count = sum(map(is_text_value, sample))
        minority_count, majority_count = sorted([value_count, text_count])
        if not majority_count or minority_count > _MAX_MINORITY_TYPE_RATIO * majority_count:
            continue
        is_mismatch = is_text_value if value_count > text_count else is_number_or_date
        if any(
            is_mismatch(fields[column_index].strip())
            for fields in ragged_rows.values()
            if column_index < len(fields)
        ):
            return False
    return True


def _format_row_numbers(row_numbers: list[int]) -> str:
    prefix = "rows " if len(row_numbers) > 1 else "row "
    return prefix + join_items(f"{row_number:,}" for row_number in row_numbers)


def _describe_ragged_rows(ragged_rows: RaggedRows, width: int) -> str:
    row_number, fields = next(iter(ragged_rows.items()))
    count_suffix = f" ({len(ragged_rows):,} such rows)" if len(ragged_rows) > 1 else ""
    return (
        f"Row {row_number:,} has {format_count(len(fields), 'cell')} instead of {width}"
        f"{count_suffix}, so its values may be misaligned with the columns."
    )
