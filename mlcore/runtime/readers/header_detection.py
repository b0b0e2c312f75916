"""Detect the header and the first data row among the first rows of a file."""

import itertools
import re
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..exceptions import InputError
from ..formatting import format_count
from ..messages import OptionName
from ..value_parsing import VALUE_MISSING_PATTERN, compute_case_keys

HEAD_ROWS = 200
MAX_TITLE_ROWS = 30
Row = Sequence[str]

_VALUE_LENGTH_LIMIT = 40  # A cell of this many characters is not a number or a date.
_TYPE_SAMPLE_ROWS = 40
_MAX_METADATA_CELLS = 2  # A key and a value, as in "Exported:, 2024-01-31".
_MIN_SEQUENCE_NAMES = 5  # This many evenly spaced integers are column names.
_HEADER_LABEL_FLAGS = [True, False, False, False]  # A row of labels above three rows of values.
_MAX_HEADER_PATTERN_RATE = 0.2  # The fraction of data cells that may match the header's pattern.

_MISSING_MARKER = re.compile(VALUE_MISSING_PATTERN, re.IGNORECASE)
_NUMBER_OR_DATE = re.compile(
    r"[-+−($€£₺¥% ]*[.,]?\d[-+\d.,'’:/\sTZeE]*(?:[$€£₺%]|\s?TL|\s[A-Za-z]{1,3})?\)?"
    r"|\d\d?[- ][^\W\d]{3,9}[- ]\d{2,4}|[^\W\d]{3,9} \d\d?, \d{4}"
)
_BRACKETED = re.compile(r"\(.+\)|\[.+\]")
# Values that can name a numeric column: years; dates, ranges and measurements such as 5 km.
_NUMERIC_HEADER_PATTERNS = (
    re.compile(r"(?:19|20)\d\d"),
    re.compile(r"(?![-+\d.,]+[eE][-+]?\d+$).*(?:\d[-/:]\d|[^\W\d]|\d\.\d\d?\.\d).*"),
)


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]  # Verbatim, so they may be blank or duplicated.
    header_index: int | None  # The index of the header row.
    data_start_index: int  # The index of the first row below the header.
    notes: tuple[str, ...] = ()
    last_header_row: tuple[str, ...] = ()  # The last row of a multi-row header.


def is_number_or_date(cell: str) -> bool:
    """Return whether `cell` has the format of a number or a date."""
    return len(cell) < _VALUE_LENGTH_LIMIT and bool(_NUMBER_OR_DATE.fullmatch(cell))


def is_text_value(cell: str) -> bool:
    return not is_number_or_date(cell) and not _MISSING_MARKER.fullmatch(cell)


def detect_layout(
    head: Sequence[Row], header: int | None, expected_names: Collection[str] = ()
) -> Layout:
    """Return the column names and the position of the data in `head`, the first rows of a file.

    `header` is the user's 1-based header row. `expected_names` are the training column names.
    """
    width = max(map(len, head), default=0)
    rows = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in head]
    if not any(map(any, rows)):
        raise InputError("The file is empty. Expected a header and at least one data row.")
    if header:
        if header > len(rows):
            raise InputError(
                t"Row {header} is not among the file's first {format_count(len(rows), 'row')}. "
                t"Set {OptionName('header')} to {len(rows)} or less."
            )
        if not head[header - 1]:
            raise InputError(
                t"Row {header} is blank. Set {OptionName('header')} to the row of the column names."
            )
        return Layout(tuple(rows[header - 1]), header - 1, header)
    if header == 0 and not set(expected_names) & set(rows[0]):
        return Layout(("",) * width, None, 0)

    sample = _HeadSample(rows, [len(row) for row in head])
    header_start = _find_row_with_names(rows, expected_names)
    if header_start is None:
        header_start = sample.find_first_wide_row()
        if not sample.is_header(header_start):
            notes = (
                *_describe_title_rows(rows[:header_start]),
                "No row of column names was found; they are numbered.",
            )
            return Layout(("",) * width, None, header_start, notes)
    return _resolve_header_rows(sample, header_start)


def _resolve_header_rows(sample: _HeadSample, header_start: int) -> Layout:
    """Return the layout of a header that includes row `header_start`, and may span several rows."""
    rows = sample.rows
    header_end = header_start + 1
    while header_end < len(rows) - 1 and sample.is_second_header(header_end):
        header_end += 1
    header_rows = rows[header_start:header_end]
    for offset, row in enumerate(header_rows):
        if _has_all_names(row, header_rows):
            notes = _describe_title_rows(rows[: header_start + offset])
            if unit_row_count := header_end - header_start - offset - 1:
                notes += (
                    f"Skipped {format_count(unit_row_count, 'row')} of units below the names.",
                )
            return Layout(tuple(row), header_start + offset, header_end, notes)
    while (
        header_start
        and sample.count_cells(header_start - 1) > 1
        and sample.is_label_row(header_start - 1)
    ):
        header_start -= 1
    header_rows = rows[header_start:header_end]
    notes = _describe_title_rows(rows[:header_start])
    if len(header_rows) > 1:
        notes += (f"Merged the names from {len(header_rows)} header rows.",)
    names = _merge_header_rows(header_rows)
    return Layout(names, header_start, header_end, notes, tuple(header_rows[-1]))


class _HeadSample:
    """The first rows of a file, and the indices of its numeric and date columns."""

    def __init__(self, rows: list[list[str]], row_lengths: list[int]) -> None:
        self.rows = rows
        self.row_lengths = row_lengths
        self.nonempty_indices = [index for index, row in enumerate(rows) if any(row)]
        max_title_count = min(len(self.nonempty_indices) // 2, MAX_TITLE_ROWS)
        data_rows = [rows[index] for index in self.nonempty_indices[max_title_count:]]
        self.median_cell_count = statistics.median_high(sum(map(bool, row)) for row in data_rows)
        self.value_column_indices = [
            column_index
            for column_index, values in enumerate(zip(*data_rows[:_TYPE_SAMPLE_ROWS], strict=True))
            if sum(map(is_number_or_date, values)) > sum(map(is_text_value, values))
        ]

    def get_value_cells(self, index: int) -> list[str]:
        """Return the cells of row `index` in the numeric and date columns."""
        return [self.rows[index][column_index] for column_index in self.value_column_indices]

    def count_cells(self, index: int) -> int:
        return sum(map(bool, self.rows[index]))

    def is_wide_row(self, index: int) -> bool:
        """Return whether row `index` has enough nonempty cells to belong to the table."""
        cell_count = self.count_cells(index)
        later_indices = self.nonempty_indices[self.nonempty_indices.index(index) + 1 :]
        if later_indices:
            next_index = later_indices[0]
            typical_length = self.row_lengths[later_indices[len(later_indices) // 2]]
            is_longer = self.row_lengths[index] > self.row_lengths[next_index] == typical_length
            if (
                is_longer
                and self.is_label_row(next_index)
                and all(self.rows[next_index][:typical_length])
            ):
                return False  # A comment line that contains delimiters.
            is_first_row = index == self.nonempty_indices[0]
            if self.median_cell_count <= 2 and is_first_row and cell_count == 1:
                # With two columns, a single name above the data is a header with a blank name.
                if self.value_column_indices:
                    return not self.is_label_row(next_index)
                return not (self.rows[index][0] and self.count_cells(next_index) == 2)
        return (
            cell_count >= min(2, self.median_cell_count) and cell_count > self.median_cell_count / 2
        )

    def is_label_row(self, index: int) -> bool:
        """Return whether row `index` has text, and no number or date, in the value columns."""
        values = self.get_value_cells(index)
        return any(map(is_text_value, values)) and not any(map(is_number_or_date, values))

    def find_first_wide_row(self) -> int:
        all_wide_indices = filter(self.is_wide_row, self.nonempty_indices)
        wide_indices = list(itertools.islice(all_wide_indices, MAX_TITLE_ROWS))
        wide_indices = wide_indices or self.nonempty_indices[:MAX_TITLE_ROWS]
        first_index = wide_indices[0]
        label_flags = list(map(self.is_label_row, wide_indices[: len(_HEADER_LABEL_FLAGS)]))
        if label_flags == _HEADER_LABEL_FLAGS or not self.value_column_indices:
            return first_index
        # Metadata rows can be as wide as a narrow table. Prefer a complete row of names that is
        # wider than them, or follows a blank row.
        for index in wide_indices[1:]:
            max_count_above = max(map(self.count_cells, range(index)))
            if max_count_above > _MAX_METADATA_CELLS:
                break
            cell_count = self.count_cells(index)
            is_separated = (
                not self.count_cells(index - 1) and self.rows[index] != self.rows[first_index]
            )
            has_names = all(map(is_text_value, self.get_value_cells(index)))
            is_complete = cell_count >= self.median_cell_count
            if has_names and is_complete and (is_separated or cell_count > max_count_above):
                return index
        return first_index

    def flag_recurring_cells(self, index: int) -> list[bool]:
        """Return, for each nonempty cell outside the value columns, whether a later row has it."""
        later_rows = [row for row in self.rows[index + 1 :] if row != self.rows[index]]
        value_indices = set(self.value_column_indices)
        return [
            any(row[column_index] == cell for row in later_rows)
            for column_index, cell in enumerate(self.rows[index])
            if cell and column_index not in value_indices
        ]

    def is_header(self, index: int) -> bool:
        candidate_names = self.get_value_cells(index)
        if any(map(is_text_value, candidate_names)):
            return True
        if numeric_names := list(filter(is_number_or_date, candidate_names)):
            rows_below = self.rows[index + 1 :]
            columns = [
                [row[column_index] for row in rows_below]
                for column_index in self.value_column_indices
            ]
            named_columns = [
                column
                for cell, column in zip(candidate_names, columns, strict=True)
                if is_number_or_date(cell)
            ]
            are_names = _are_column_names(numeric_names, named_columns)
            return are_names and not any(self.flag_recurring_cells(index))
        recurrence_flags = self.flag_recurring_cells(index)
        return sum(recurrence_flags) <= len(recurrence_flags) / 2

    def is_second_header(self, index: int) -> bool:
        if not self.is_label_row(index):
            return False
        row = self.rows[index]
        if all(_BRACKETED.fullmatch(cell) for cell in row if cell):
            return True
        label_indices = [
            column_index
            for column_index in self.value_column_indices
            if is_text_value(row[column_index])
        ]
        later_rows = [other_row for other_row in self.rows[index + 1 :] if other_row != row]
        if any(
            other_row[column_index] == row[column_index]
            for other_row in later_rows
            for column_index in label_indices
        ):
            return False  # The label is a data value, such as "unknown".
        recurrence_flags = self.flag_recurring_cells(index)
        return not any(recurrence_flags) and (len(label_indices) > 1 or not recurrence_flags)


def _are_column_names(names: list[str], columns: list[list[str]]) -> bool:
    """Return whether numeric or date `names` label `columns`, as 0, 1, 2 or years do."""
    if len(set(names)) < len(names) or not columns[0]:
        return False
    for pattern in _NUMERIC_HEADER_PATTERNS:
        if all(map(pattern.fullmatch, names)):
            match_flags = [
                bool(pattern.fullmatch(cell)) for column in columns for cell in column if cell
            ]
            return sum(match_flags) < _MAX_HEADER_PATTERN_RATE * len(match_flags)
    if len(names) < 2 or not all(cell.isdecimal() for cell in names):
        return False
    numbers = [int(cell) for cell in names]
    steps = {current - previous for previous, current in itertools.pairwise(numbers)}
    if len(names) == 2:
        return numbers == [0, 1] and not all(map(list.__contains__, columns, names, strict=False))
    has_no_integers = not any(cell.isdecimal() for column in columns for cell in column)
    is_long_sequence = len(steps) == 1 and len(names) >= _MIN_SEQUENCE_NAMES
    is_counter = steps == {1} and numbers[0] <= 1
    return min(steps) > 0 and (is_long_sequence or is_counter or has_no_integers)


def _find_row_with_names(rows: list[list[str]], expected_names: Collection[str]) -> int | None:
    keys = {compute_case_keys(name)[1] for name in expected_names}
    for index, row in enumerate(rows[:MAX_TITLE_ROWS] if keys else []):
        if keys <= {compute_case_keys(cell)[1] for cell in row}:
            return index
    return None


def _has_all_names(row: Row, header_rows: Sequence[Row]) -> bool:
    names = [cell for cell in row if cell]
    covers_all_columns = all(
        cell or not any(other_row[column_index] for other_row in header_rows)
        for column_index, cell in enumerate(row)
    )
    return covers_all_columns and len(set(names)) == len(names)


def _merge_header_rows(header_rows: Sequence[Row]) -> tuple[str, ...]:
    """Join a multi-row header. A label spans columns up to the next label above or beside it."""
    names = []
    path = [""] * len(header_rows)
    for column_labels in zip(*header_rows, strict=True):
        level = next((level for level, cell in enumerate(column_labels) if cell), 0)
        path[level:] = column_labels[level:]
        labels = [label for label in path if label]
        names.append(labels[0] if len(labels) == 1 else " ".join(" ".join(labels).split()))
    return tuple(names)


def _describe_title_rows(rows: Sequence[Row]) -> tuple[str, ...]:
    title_count = sum(map(any, rows))
    if not title_count:
        return ()
    return (f"Skipped {format_count(title_count, 'title row')} above the table.",)
